// What all charts share. The page joins these scripts into one module, with main.js last.

const INK = "#1c2430", FAINT = "#5d6877", GRID = "#e9ecf0", BLUE = "#3b6fb6", RED = "#c0392b";
const PALETTE = [
  BLUE, "#d9730d", "#2e8b57", RED, "#8659b5", "#0f9aa8", "#c94f9c", "#8c6239", "#7f8f12", "#4b5563",
  "#5a9bdc", "#b8900a", "#54ad5f", "#e8705f", "#4f3fa8", "#0b6566", "#8f2456",
];

async function loadPlotly() {
  const packed = new Blob([fromBase64(document.getElementById("plotly").textContent)]);
  const script = document.createElement("script");
  script.textContent = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).text();
  document.head.append(script);
}

function fromBase64(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = letters.charCodeAt(place);
  return bytes;
}

/** Plotly reads its labels as a kind of HTML, so users' text must pass through here. */
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** In the widths of a Latin letter; a Chinese one takes about two. */
function widthOf(text) {
  return [...text].reduce((sum, letter) => sum + (letter.codePointAt(0) >= 0x2e80 ? 2 : 1), 0);
}

/** Lines of at most that width, broken between words or Chinese characters. */
function wrapped(text, width) {
  const lines = [""];
  for (const piece of text.match(/[^\s\u2e80-\u{10ffff}]{1,20}\s*|.\s*/gsu) ?? []) {
    if (lines.at(-1) && widthOf(lines.at(-1) + piece.trimEnd()) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines;
}

function shortLabel(topic, width) {
  const [first, ...rest] = wrapped(topic.name, width);
  return `#${topic.id} ${rest.length ? first.replace(/[,\s]+$/, "") + "…" : first}`;
}

function figure(number) {
  return number.toLocaleString("en");
}

function draw(chart, traces, layout, buttons = []) {
  const axis = { gridcolor: GRID, zeroline: false, automargin: true, fixedrange: true };
  return Plotly.react(
    chart,
    traces,
    {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
      margin: { l: 8, r: 8, t: 8, b: 8 },
      showlegend: false,
      hovermode: "closest",
      hoverlabel: { bgcolor: "white", bordercolor: FAINT, font: { color: INK }, align: "left" },
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    },
    // Buttons are listed, since the default ones link to the library's site.
    { responsive: true, displaylogo: false, displayModeBar: buttons.length > 0, modeBarButtons: [buttons] },
  );
}
