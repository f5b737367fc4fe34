// The map of a sample. Like every chart, it returns a function that shows a search's result.

const LABEL_HEIGHT = 20, LETTER_WIDTH = 6.6, PATCH_RADIUS = 45;

async function drawMap(chart, map, topics) {
  const { x, y } = layOut(new Int8Array(fromBase64(map.coordinates).buffer), map.topics);
  const groups = [...new Set(map.topics)].map((id) => {
    const points = [...map.topics.keys()].filter((point) => map.topics[point] === id);
    return { topic: topics.get(id), points, middle: densest(points, x, y) };
  });
  const traces = groups.map(({ topic, points }) => ({
    type: "scatter",
    mode: "markers",
    x: points.map((point) => x[point]),
    y: points.map((point) => y[point]),
    marker: { color: topic.colour, size: map.topics.length > 600 ? 5 : 8, opacity: 0.75 },
    unselected: { marker: { color: "#c9ced6", opacity: 0.3 } },
    hoverinfo: "text",
    hovertext: points.map((point) =>
      [
        `<b>${plain(shortLabel(topic, 50))}</b>`,
        ...wrapped(map.excerpts[point], 56).map(plain),
        `<i>${plain(map.ids[point])}</i>`,
      ].join("<br>"),
    ),
  }));
  const axis = (values) => {
    const low = Math.min(...values), high = Math.max(...values), margin = 0.07 * (high - low) + 0.5;
    return { visible: false, fixedrange: false, range: [low - margin, high + margin] };
  };
  await draw(chart, traces, { height: 670, xaxis: axis(x), yaxis: axis(y) }, ["zoom2d", "pan2d", "resetScale2d"]);

  let labelled = groups;
  const label = () => Plotly.relayout(chart, { annotations: fittingLabels(chart, labelled, x, y) });
  chart.on("plotly_relayout", (change) => "annotations" in change || label());
  chart.on("plotly_click", ({ points }) => groups[points[0].curveNumber].topic.reveal());
  await label();

  return async (found) => {
    // Excerpts are short, so a topic may match by its keywords or number while none of its dots does.
    const isWhole = (topic) => !found.points.size && found.topics.has(topic.id);
    const lit = groups.map(({ topic, points }) =>
      found && [...points.keys()].filter((place) => isWhole(topic) || found.points.has(points[place])),
    );
    labelled = groups.filter((_, place) => !found || lit[place].length);
    await Plotly.restyle(chart, { selectedpoints: lit });
    await label();
  };
}

/** A topic may lie in several patches, and their mean in none of them. */
function densest(points, x, y) {
  const crowding = points.map((point) =>
    points.reduce((sum, other) => sum + 1 / (4 + (x[point] - x[other]) ** 2 + (y[point] - y[other]) ** 2), 0),
  );
  return points[crowding.indexOf(Math.max(...crowding))];
}

/** Larger topics first; a label that finds no free place waits until the reader zooms in. */
function fittingLabels(chart, groups, x, y) {
  const [left, right] = chart.layout.xaxis.range, [bottom, top] = chart.layout.yaxis.range;
  const width = chart.clientWidth - 16, height = chart.clientHeight - 16, taken = [];
  const pixels = (point) => [((x[point] - left) / (right - left)) * width, ((y[point] - bottom) / (top - bottom)) * height];
  return groups.flatMap(({ topic, points, middle }) => {
    const [across, up] = pixels(middle);
    if (across < 0 || across > width || up < 0 || up > height) return [];
    const text = shortLabel(topic, groups.length > 20 ? 14 : 24), half = (widthOf(text) * LETTER_WIDTH) / 2 + 4;
    const centre = Math.max(half, Math.min(width - half, across));
    const isFree = (shift) =>
      taken.every((box) => Math.abs(box.centre - centre) > box.half + half || Math.abs(box.up - up - shift) >= LABEL_HEIGHT);
    // Just above or below a small patch, so as not to hide it.
    const rises = points
      .map(pixels)
      .filter((dot) => Math.abs(dot[0] - across) < half && Math.abs(dot[1] - up) < PATCH_RADIUS)
      .map((dot) => dot[1] - up);
    const shift = [Math.max(...rises) + 15, Math.min(...rises) - 15, 0].find(
      (shift) => isFree(shift) && Math.abs(up + shift - height / 2) < (height - LABEL_HEIGHT) / 2,
    );
    if (shift === undefined) return [];
    taken.push({ centre, half, up: up + shift });
    return {
      x: x[middle],
      y: y[middle],
      xshift: centre - across,
      yshift: shift,
      text: plain(text),
      showarrow: false,
      bgcolor: "rgba(255,255,255,0.88)",
      bordercolor: topic.colour,
    };
  });
}
