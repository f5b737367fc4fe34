"""Whether a document fits its topic: its cosine with the topic's centroid, against the topic's own."""

from dataclasses import dataclass

import numpy as np

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import group_sums, per_entry, reduce_rows, squared_lengths, unit_rows

_NOVEL_SHARE = 0.03  # of a topic's own documents fall under its threshold


def dots_with_own(vectors: Sparse, centroids: Sparse, labels: Array) -> Array:
    """Each row's dot product with the centroid of its label."""
    if not vectors.nnz:
        return np.zeros(vectors.shape[0], np.float32)
    return reduce_rows(vectors, vectors.data * centroids[per_entry(vectors, labels), vectors.indices])


@dataclass(frozen=True)
class Novelty:
    centroids: Sparse  # unit rows
    thresholds: Array

    @classmethod
    def fit(cls, vectors: Sparse, labels: Array, count: int) -> "Novelty":
        vectors = unit_rows(vectors)
        sums = group_sums(vectors, labels, count).sorted_indices()
        # Each document's own vector is left out, as a new document's would be.
        dots = dots_with_own(vectors, sums, labels)
        cosines = (dots - 1) / np.sqrt(np.maximum(squared_lengths(sums)[labels] - 2 * dots + 1, 1e-6))
        own = (cosines[labels == label] for label in range(count))
        thresholds = [np.quantile(values, _NOVEL_SHARE) if len(values) else 0 for values in own]
        return cls(unit_rows(sums), np.array(thresholds, np.float32))

    def is_novel(self, vectors: Sparse, labels: Array) -> Array:
        return dots_with_own(unit_rows(vectors), self.centroids, labels) < self.thresholds[labels]
