"""The initial partition of CN103136355: each document's own threshold, and the classes that these give."""

import numpy as np

from clustlib.kernels.arrays import Array


def close_sets(similarities: Array, stride: float = 0.0, deepest: float = 1.0) -> Array:
    """Row i marks the documents above the largest drop in its sorted similarities.

    As published the drop is between neighbours in the ranking, and the largest follows the document itself.
    `stride` measures it over that share of the ranking, from that share down to `deepest`.
    """
    count = len(similarities)
    ranked = -np.sort(-similarities, axis=1)
    step = max(1, round(stride * count)) if stride else 1
    first = min(step if stride else 0, count - 1 - step)
    last = max(first + 1, min(count - step, round(deepest * count)))
    indices = first + (ranked[:, first:last] - ranked[:, first + step : last + step]).argmax(axis=1)
    return similarities >= np.take_along_axis(ranked, indices[:, None] + step // 2, axis=1)


def equivalence_classes(sets: Array) -> Array:
    """As published: two documents share a class if no document's threshold parts them."""
    return np.unique(np.packbits(sets.T, axis=1), axis=0, return_inverse=True)[1].ravel()


def mutual_groups(sets: Array, smallest: int) -> Array:
    """Groups of documents that are in each other's sets, largest first; -1 for those left over."""
    mutual = sets & sets.T
    labels, sizes = np.full(len(sets), -1), mutual.sum(axis=1)
    while sizes.max() >= smallest:
        members = np.flatnonzero(mutual[sizes.argmax()] & (labels < 0))
        labels[members] = labels.max() + 1
        sizes -= mutual[members].sum(axis=0)
        sizes[members] = 0
    return labels
