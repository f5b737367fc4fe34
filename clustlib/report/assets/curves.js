// The search for the number of topics, and the distribution of anomaly scores.

async function drawSearch(chart, { trials, measure, chosen }) {
  const counts = trials.map((trial) => trial.clusters);
  const curve = {
    type: "scatter",
    mode: "lines+markers",
    x: counts,
    y: trials.map((trial) => trial[measure]),
    line: { color: BLUE },
    hoverinfo: "text",
    hovertext: trials.map((trial) => Object.entries(trial).map((entry) => entry.join(": ")).join("<br>")),
  };
  await draw(chart, [curve], {
    height: 280,
    margin: { l: 8, r: 8, t: 24, b: 8 },
    xaxis: { title: { text: "Number of topics" }, ...(counts.at(-1) - counts[0] < 10 && { dtick: 1 }) },
    yaxis: { title: { text: measure[0].toUpperCase() + measure.slice(1) } },
    ...upright(chosen, `chosen: ${chosen}`),
  });
}

async function drawScores(chart, { edges, counts, threshold }) {
  // Bars are placed by the logarithm, since a logarithmic axis would draw them at unequal widths.
  const logs = edges.map(Math.log2), bins = [...counts.keys()].filter((bin) => counts[bin]);
  const short = (score) => String(Number(score.toPrecision(3)));
  const range = (bin) => {
    if (bin === 0) return `below ${short(edges[1])}`;
    return `${short(edges[bin])} ${bin === counts.length - 1 ? "or more" : `to ${short(edges[bin + 1])}`}`;
  };
  const ticks = edges.map((_, bin) => bin).filter((bin) => bin % 8 === 0);
  const bars = {
    type: "bar",
    x: bins.map((bin) => (logs[bin] + logs[bin + 1]) / 2),
    y: bins.map((bin) => counts[bin]),
    width: 0.9 * (logs.at(-1) - logs.at(-2)),
    marker: { color: bins.map((bin) => (edges[bin] + edges[bin + 1] > 2 * threshold ? RED : BLUE)) },
    hoverinfo: "text",
    hovertext: bins.map((bin) => `Score ${range(bin)}: ${figure(counts[bin])}`),
  };
  await draw(chart, [bars], {
    height: 420,
    margin: { l: 8, r: 8, t: 24, b: 8 },
    xaxis: {
      title: { text: "Score" },
      tickvals: ticks.map((bin) => logs[bin]),
      ticktext: ticks.map((bin) => short(edges[bin])),
    },
    yaxis: { title: { text: "Rows" }, type: "log", dtick: 1, range: [-0.3, Math.log10(Math.max(...counts)) + 0.1] },
    ...upright(Math.log2(threshold), `threshold: ${short(threshold)}`),
  });
}

function upright(x, text) {
  return {
    shapes: [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: INK, width: 1, dash: "dot" } }],
    annotations: [{ x, text, yref: "paper", y: 1, yanchor: "bottom", showarrow: false }],
  };
}
