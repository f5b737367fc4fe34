"""The neighbour graph of the anchor documents, and how well a partition follows it."""

import numpy as np
from scipy.special import entr

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import per_entry, with_values


def links(neighbours: Sparse) -> Sparse:
    """Each row linked to its nearest, both ways and unweighted."""
    ones = with_values(neighbours, np.ones(neighbours.nnz, np.float32))
    return ones.maximum(ones.T).tocsr()


def link_shares(graph: Sparse, labels: Array, count: int) -> Array:
    """Clusters × clusters: the share of all links that run between each pair."""
    pairs = per_entry(graph, labels * count)
    pairs += labels.take(graph.indices)
    return np.bincount(pairs, minlength=count * count).reshape(count, count) / max(1, graph.nnz)


def modularity(shares: Array) -> float:
    """Links within clusters, beyond what chance would give."""
    return float(np.trace(shares) - np.square(shares.sum(axis=1)).sum())


def separation(shares: Array) -> float:
    """Modularity, times how well a document's cluster predicts its neighbour's (squared mutual information).

    Modularity alone cuts any corpus into about ten parts, whether it has two topics or two hundred.
    """
    entropy = entr(shares.sum(axis=1)).sum()
    information = (2 * entropy - entr(shares).sum()) / entropy if entropy > 0 else 0
    return max(0.0, modularity(shares)) * float(information) ** 2
