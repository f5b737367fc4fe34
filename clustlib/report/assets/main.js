// Brings the lists to life at once, then draws the charts.

const DRAWINGS = { scores: drawScores, timeline: drawTimeline, map: drawMap, search: drawSearch, tree: drawTree };

/** The listed topics by id. The list is their only copy on the page, so the charts read names from it. */
function readTopics(coloured) {
  const topics = new Map(), articles = document.querySelectorAll(".topic");
  articles.forEach((article, rank) => {
    const id = Number(article.dataset.id), button = article.querySelector("button");
    const colour = coloured ? PALETTE[rank % PALETTE.length] : BLUE;
    const open = (wanted) => button.setAttribute("aria-expanded", !article.classList.toggle("closed", !wanted));
    open(articles.length <= 3);
    button.addEventListener("click", () => open(article.classList.contains("closed")));
    article.style.setProperty("--colour", colour);
    topics.set(id, {
      id,
      colour,
      name: article.querySelector(".name").textContent,
      status: article.querySelector(".status")?.textContent,
      reveal() {
        const list = article.closest(".list");
        open(true);
        list.scrollBy(0, article.getBoundingClientRect().top - list.getBoundingClientRect().top);
        article.scrollIntoView({ block: "nearest" });
      },
    });
  });
  return topics;
}

async function start() {
  const data = JSON.parse(document.getElementById("data").textContent), query = document.getElementById("query");
  const topics = readTopics("map" in data.charts), search = searcher(data, topics), views = [];
  const refresh = () => {
    const found = search(query.value);
    views.forEach((show) => show?.(found));
  };
  let waiting;
  query.addEventListener("input", () => {
    clearTimeout(waiting);
    waiting = setTimeout(refresh, 120);
  });

  const charts = Object.keys(DRAWINGS)
    .filter((name) => name in data.charts)
    .map((name) => [name, document.querySelector(`#${name} .chart`)]);
  const say = (chart, text) => chart.replaceChildren(element("p", "hint", text));
  charts.forEach(([, chart]) => say(chart, "Drawing…"));
  for (const [name, chart] of charts) {
    try {
      if (!window.Plotly) await loadPlotly();
      chart.replaceChildren();
      views.push(await DRAWINGS[name](chart, data.charts[name], topics));
    } catch (error) {
      say(chart, `This browser could not draw the chart: ${error.message}`);
      console.error(error);
    }
  }
  if (query.value) refresh();
  document.body.dataset.drawn = "";
}

start();
