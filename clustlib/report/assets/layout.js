// Lays points out in the plane as UMAP does: neighbours attract, and random pairs repel.

const NEIGHBOURS = 10, EPOCHS = 150, REPULSIONS = 4;
const ACROSS_TOPICS = 0.25; // the pull between neighbours of different topics, against 1 within a topic

/** `vectors` holds the points end to end, their widest axis first. The result is the same every time. */
function layOut(vectors, topics) {
  const count = topics.length, width = vectors.length / count, random = seededRandom();
  const start = (axis) =>
    Float64Array.from(topics, (_, point) => (axis < width ? vectors[point * width + axis] / 10 : 0) + random() / 10);
  const x = start(0), y = start(1), neighbours = nearestNeighbours(vectors, count, width);
  const limited = (step) => Math.max(-4, Math.min(4, step));

  for (let epoch = 0; epoch < EPOCHS; epoch++) {
    const rate = 1 - epoch / EPOCHS;
    for (let point = 0; point < count; point++) {
      for (const other of neighbours[point]) {
        let dx = x[other] - x[point], dy = y[other] - y[point];
        const pull = (rate * (topics[point] === topics[other] ? 1 : ACROSS_TOPICS)) / (1.5 + dx * dx + dy * dy);
        x[point] += pull * dx / 2;
        y[point] += pull * dy / 2;
        x[other] -= pull * dx / 2;
        y[other] -= pull * dy / 2;
        for (let push = 0; push < REPULSIONS; push++) {
          const stranger = Math.floor(random() * count);
          dx = x[point] - x[stranger];
          dy = y[point] - y[stranger];
          const squared = dx * dx + dy * dy, force = 2 / ((0.01 + squared) * (1 + squared));
          x[point] += rate * limited(force * dx);
          y[point] += rate * limited(force * dy);
        }
      }
    }
  }
  return { x, y };
}

function nearestNeighbours(vectors, count, width) {
  return Array.from({ length: count }, (_, point) => {
    const nearest = [];
    let furthest = Infinity;
    // Starting after the point itself keeps identical points from all choosing the same few.
    for (let step = 1; step < count; step++) {
      const other = (point + step) % count;
      let squared = 0;
      for (let axis = 0; axis < width && squared < furthest; axis++) {
        const apart = vectors[point * width + axis] - vectors[other * width + axis];
        squared += apart * apart;
      }
      if (squared >= furthest) continue;
      nearest.push({ other, squared });
      nearest.sort((left, right) => left.squared - right.squared).splice(NEIGHBOURS);
      if (nearest.length === NEIGHBOURS) furthest = nearest.at(-1).squared;
    }
    return nearest.map(({ other }) => other);
  });
}

function seededRandom() {
  let state = 1;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}
