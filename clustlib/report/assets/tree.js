// The topics as a dendrogram, with the leaves on the left.

async function drawTree(chart, tree, topics) {
  const count = tree.topics.length, leaves = [], lines = { x: [], y: [] };
  // Topics tend to lie about equally far apart, so an axis from zero would crowd every join at its end.
  // It still spans a quarter of the way, or chance differences would look like structure.
  const lowest = tree.joins[0][2], highest = tree.joins.at(-1)[2];
  const stem = Math.max(0, Math.min(0.75 * highest, lowest - (highest - lowest) / 3));

  function place(node) {
    if (node < count) return { x: stem, y: leaves.push(topics.get(tree.topics[node])) - 1 };
    const [first, second, x] = tree.joins[node - count], upper = place(first), lower = place(second);
    lines.x.push(upper.x, x, x, lower.x, null);
    lines.y.push(upper.y, upper.y, lower.y, lower.y, null);
    return { x, y: (upper.y + lower.y) / 2 };
  }
  place(2 * count - 2);

  const rows = [...leaves.keys()];
  const traces = [
    { type: "scatter", mode: "lines", ...lines, line: { color: FAINT, width: 1.2 }, hoverinfo: "skip" },
    {
      type: "scatter",
      mode: "markers",
      x: rows.map(() => stem),
      y: rows,
      marker: { color: leaves.map((topic) => topic.colour), size: 11 },
      hoverinfo: "text",
      hovertext: leaves.map((topic) => plain(shortLabel(topic, 80))),
    },
  ];
  const margin = 0.02 * (highest - stem), range = margin ? { range: [stem - margin, highest + margin] } : {};
  await draw(chart, traces, {
    height: Math.max(280, 21 * count + 60),
    xaxis: { title: { text: "Distance between centres" }, showgrid: false, ticks: "outside", ...range },
    yaxis: {
      range: [count - 0.5, -0.5],
      showgrid: false,
      tickvals: rows,
      ticktext: leaves.map((topic) => plain(shortLabel(topic, 32))),
    },
  });
  chart.on("plotly_click", ({ points }) => leaves[points[0].y].reveal());
  return (found) =>
    Plotly.restyle(chart, { selectedpoints: [found && rows.filter((row) => found.topics.has(leaves[row].id))] }, [1]);
}
