"""The neighbour graph of the anchor documents, and how well a partition follows it."""

import numpy as np
from scipy.special import entr

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import per_entry, with_values

# Links between two clusters, against the geometric mean of those within each. The halves of one subject
# come to more, and on labelled corpora joining down to here loses no class.
_ONE_CLUSTER = 0.4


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


def cohesion(shares: Array) -> Array:
    """For each cluster, the share of its links that stay within it: 0 as by chance, 1 for all of them."""
    sizes = shares.sum(axis=1)
    return np.clip((np.diag(shares) - sizes**2) / np.maximum(sizes * (1 - sizes), 1e-12), 0, 1)


def join_linked(shares: Array, families: Array, count: int | None = None) -> Array:
    """A group for each cluster. The most linked two of one family are joined, again and again.

    It ends at `count` groups or, without one, when all are linked far more within than to each other.
    """
    shares, groups = shares.copy(), np.arange(len(shares))
    allowed = np.triu(np.equal.outer(families, families), 1)
    for _ in range(len(shares) - (count or 1)):
        within = np.sqrt(np.diag(shares)) + 1e-9
        linked = np.where(allowed, shares / np.outer(within, within), -1)
        kept, gone = np.unravel_index(linked.argmax(), linked.shape)
        if linked[kept, gone] < (0 if count else _ONE_CLUSTER):
            break
        shares[kept] += shares[gone]
        shares[:, kept] += shares[:, gone]
        allowed[gone] = allowed[:, gone] = False
        groups[groups == gone] = kept
    return np.unique(groups, return_inverse=True)[1]


def separation(shares: Array) -> float:
    """Modularity, times how well a document's cluster predicts its neighbour's (squared mutual information).

    Modularity alone cuts any corpus into about ten parts, whether it has two topics or two hundred.
    """
    entropy = entr(shares.sum(axis=1)).sum()
    information = (2 * entropy - entr(shares).sum()) / entropy if entropy > 0 else 0
    return max(0.0, modularity(shares)) * float(information) ** 2
