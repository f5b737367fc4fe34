// Search by substring, which needs no word breaks and so suits Chinese. Every term must occur.

const LISTED_DOCUMENTS = 50;

/** Folds case, width and Traditional script one character at a time, so that offsets stay valid for marking. */
function folder(spellings) {
  const letters = [...spellings], folds = new Map();
  for (let place = 0; place < letters.length; place += 2) folds.set(letters[place], letters[place + 1]);
  const foldLetter = (letter) => {
    const folded = folds.get(letter) ?? letter.normalize("NFKC").toLowerCase();
    return folded.length === letter.length ? folded : letter;
  };
  return (text) => text.replace(/[^ -@a-z]/gu, foldLetter);
}

/** Returns a function that filters the lists by a query and tells what it found; null for an empty query. */
function searcher({ spellings, noun, charts }, topics) {
  const fold = folder(spellings), map = charts.map ?? { ids: [], excerpts: [] };
  const indexed = (element) =>
    [...element.querySelectorAll(".text")].map((node) => ({ node, text: node.textContent, folded: fold(node.textContent) }));
  let articles, documents; // indexed at the first search, to keep loading quick

  return (query) => {
    articles ??= [...document.querySelectorAll("article")].map((element) => ({ element, parts: indexed(element) }));
    documents ??= map.ids.map((id, point) => fold(`${map.excerpts[point]}\n${id}`));
    const terms = fold(query).split(/[\s,、]+/).filter(Boolean);
    const hasAll = (folded) => terms.every((term) => folded.includes(term));
    const matches = (parts) => hasAll(parts.map((part) => part.folded).join("\n"));
    const found = { topics: new Set(), points: new Set(), rows: 0 };

    for (const { element, parts } of articles) {
      const id = Number(element.dataset.id), byNumber = terms.includes(`#${id}`);
      element.hidden = !byNumber && !matches(parts);
      if (element.hidden) continue;
      parts.forEach((part) => mark(part, terms));
      for (const example of element.querySelectorAll(".example")) {
        example.classList.toggle("found", example.querySelector("mark") !== null);
      }
      if (topics.has(id)) found.topics.add(id);
      else found.rows++;
    }
    if (terms.length) documents.forEach((folded, point) => hasAll(folded) && found.points.add(point));
    for (const section of document.querySelectorAll("#topics .list > section")) {
      section.hidden = !section.querySelector("article:not([hidden])");
    }
    const listed = [...found.points].slice(0, LISTED_DOCUMENTS).map((point) => documentLine(map, point, topics));
    listed.flatMap(indexed).forEach((part) => mark(part, terms));
    document.querySelector("#documents div")?.replaceChildren(...listed);
    document.getElementById("documents")?.toggleAttribute("hidden", !listed.length);
    document.getElementById("matches").textContent = terms.length ? tally(found, noun) : "";
    return terms.length ? found : null;
  };
}

function mark({ node, text, folded }, terms) {
  const pieces = [];
  for (let from = 0; ; ) {
    const hits = terms.map((term) => [folded.indexOf(term, from), term.length]).filter(([start]) => start >= 0);
    if (!hits.length) return node.replaceChildren(...pieces, text.slice(from));
    const [start, length] = hits.sort((left, right) => left[0] - right[0] || right[1] - left[1])[0];
    pieces.push(text.slice(from, start), element("mark", "", text.slice(start, start + length)));
    from = start + length;
  }
}

function documentLine(map, point, topics) {
  const topic = topics.get(map.topics[point]), number = element("b", "", `#${topic.id} `);
  number.style.color = topic.colour;
  const [excerpt, id] = [element("span", "text", map.excerpts[point]), element("span", "id text", map.ids[point])];
  return element("p", "example", number, excerpt, " ", id);
}

/** Strings become text nodes: nothing on this page is ever parsed as HTML. */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function tally(found, noun) {
  const counts = [[found.rows, "flagged row"], [found.topics.size, noun], [found.points.size, "sampled row"]];
  const parts = counts.filter(([count]) => count).map(([count, name]) => `${figure(count)} ${name}${count > 1 ? "s" : ""}`);
  return parts.join(", ") || "No match in the keywords and excerpts on this page";
}
