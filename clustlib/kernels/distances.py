"""Euclidean distances from dense or sparse rows to a few points."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.sparse import squared_lengths

_CELLS = 250_000  # distances held at once: they fit the CPU's cache


def dense(rows: Matrix) -> Array:
    return rows.toarray() if sparse.issparse(rows) else rows


def squared_distances(rows: Matrix, centres: Matrix) -> Array:
    """A rows × centres matrix, never negative."""
    squared = (
        dense(rows @ (-2 * centres).T) if rows.shape[0] > centres.shape[0] else dense(-2 * rows @ centres.T)
    )
    squared += squared_lengths(rows)[:, None]
    squared += squared_lengths(centres)
    return np.maximum(squared, 0, out=squared)


def weighted_sums(points: Matrix, weights: Array, count: int, measure: Callable[[Matrix], Array]) -> Array:
    """The weighted sum of the rows of `measure(points)`, which has `count` columns, a few rows at a time."""
    sums, step = np.zeros(count), max(64, _CELLS // count)
    for start in range(0, points.shape[0], step):
        sums += weights[start : start + step] @ measure(points[start : start + step])
    return sums


def nearest_centres(rows: Matrix, centres: Array) -> Array:
    return squared_distances(rows, centres.astype(rows.dtype)).argmin(axis=1)
