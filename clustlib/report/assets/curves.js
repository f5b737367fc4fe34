// The search for the number of topics, and the distribution of anomaly scores.

async function drawSearch(chart, { trials, chosen }) {
  const curve = (name, color, yaxis) => ({
    type: "scatter",
    mode: "lines+markers",
    name,
    yaxis,
    x: trials.map((trial) => trial.clusters),
    y: trials.map((trial) => trial[name]),
    line: { color },
    hovertemplate: `%{x} topics: ${name} %{y:.3f}<extra></extra>`,
  });
  const hasEntropy = "entropy" in trials[0], counts = trials.map((trial) => trial.clusters);
  const span = counts.at(-1) - counts[0];
  await draw(chart, [curve("modularity", BLUE, "y"), ...(hasEntropy ? [curve("entropy", PALETTE[1], "y2")] : [])], {
    height: 280,
    margin: { l: 8, r: 8, t: 24, b: 8 },
    xaxis: { title: { text: "Number of topics" }, ...(span < 10 && { dtick: 1 }) },
    yaxis: { title: { text: "Modularity" }, color: BLUE },
    yaxis2: {
      title: { text: "Entropy" },
      color: PALETTE[1],
      overlaying: "y",
      side: "right",
      tickmode: "auto",
      showgrid: false,
      zeroline: false,
      automargin: true,
      fixedrange: true,
    },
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
