// A stream: the documents of each window, above a line of shaded cells for each topic.

const TIMELINE_LINES = 28, LINE_HEIGHT = 19, VOLUME_HEIGHT = 64, AXIS_HEIGHT = 50;

async function drawTimeline(chart, timeline, topics) {
  const columns = [...timeline.starts.keys()];
  const ticks = [...new Set([0, 1, 2, 3].map((third) => Math.round((third * (columns.length - 1)) / 3)))];
  const lines = timeline.topics
    .map((id, line) => ({ topic: topics.get(id), sizes: timeline.sizes[line] }))
    .filter(({ topic }) => topic);
  let shown;

  function show(found) {
    shown = lines.filter(({ topic }) => !found || found.topics.has(topic.id)).slice(0, TIMELINE_LINES);
    const cellsHeight = Math.max(1, shown.length) * (shown.length > 16 ? LINE_HEIGHT : 30);
    const split = cellsHeight / (cellsHeight + VOLUME_HEIGHT);
    const volume = {
      type: "bar",
      x: columns,
      y: timeline.totals,
      yaxis: "y2",
      marker: { color: "#aab3bf" },
      hoverinfo: "text",
      hovertext: columns.map((column) => `${timeline.starts[column]}<br>${figure(timeline.totals[column])} in all`),
    };
    return draw(chart, [volume, timelineCells(shown, timeline)], {
      height: cellsHeight + VOLUME_HEIGHT + AXIS_HEIGHT,
      margin: { l: 8, r: 44, t: 8, b: AXIS_HEIGHT - 8 },
      xaxis: {
        range: [-0.5, columns.length - 0.5],
        showgrid: false,
        ticks: "outside",
        tickangle: 0,
        tickvals: ticks,
        ticktext: ticks.map((column) => timeline.starts[column].replace(/ (?=\d\d:)/, "<br>")),
      },
      yaxis: {
        domain: [0, split],
        range: [Math.max(1, shown.length) - 0.5, -0.5],
        showgrid: false,
        ticks: "",
        ticklabelstandoff: 4,
        tickvals: [...shown.keys()],
        ticktext: shown.map(({ topic }) => timelineLabel(topic)),
      },
      yaxis2: { domain: [split + 0.015, 1], fixedrange: true, showgrid: false, zeroline: false, ticklabelstandoff: 4, ...peakTick(timeline) },
    });
  }

  await show(null);
  chart.on("plotly_click", ({ points }) => points[0].curveNumber && shown[points[0].y].topic.reveal());
  return show;
}

function peakTick({ totals }) {
  const peak = Math.max(...totals);
  return { tickvals: [peak / 2], ticktext: [`All documents (peak ${figure(peak)})`] };
}

function timelineLabel({ status, ...topic }) {
  const mark = status === "new" || status === "growing" ? `<span style="color:${RED}"><b>${status}</b></span> ` : "";
  return mark + plain(shortLabel(topic, 26));
}

function timelineCells(lines, { starts, totals }) {
  return {
    type: "heatmap",
    z: lines.map(({ sizes }) => {
      const peak = Math.max(...sizes);
      return sizes.map((size) => size / peak);
    }),
    zmin: 0,
    zmax: 1,
    colorscale: [[0, "#f6f8fa"], [0.001, "#dce7f5"], [1, "#17427d"]],
    showscale: false,
    xgap: starts.length > 60 ? 0 : 1,
    ygap: 2,
    hoverinfo: "text",
    text: lines.map(({ topic, sizes }) => {
      const name = `<b>${plain(shortLabel(topic, 50))}</b>`;
      return sizes.map((size, column) => `${name}<br>${starts[column]}: ${figure(size)} of ${figure(totals[column])}`);
    }),
  };
}
