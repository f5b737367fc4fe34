"""The neighbour graph of the anchor documents, and how well a partition follows it."""

import numpy as np

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import per_entry, top_per_row, with_values


def links(neighbours: Sparse, count: int) -> Sparse:
    """Each row linked to its `count` nearest, both ways and unweighted."""
    nearest = top_per_row(neighbours, count)
    ones = with_values(nearest, np.ones(nearest.nnz, np.float32))
    return ones.maximum(ones.T).tocsr()


def link_shares(graph: Sparse, labels: Array, count: int) -> Array:
    """Clusters × clusters: the share of all links that run between each pair."""
    pairs = per_entry(graph, labels * count) + labels.take(graph.indices)
    return np.bincount(pairs, minlength=count * count).reshape(count, count) / max(1, graph.nnz)


def modularity(shares: Array, resolution: float = 1.0) -> float:
    """Links within clusters, beyond what chance would give."""
    return float(np.trace(shares) - resolution * np.square(shares.sum(axis=1)).sum())
