"""Nearest neighbours by cosine."""

import os

import numpy as np
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import keep_entries, row_numbers, top_per_row

_WORTH_THREADS = 50_000  # stored entries


def best_matches(rows: Sparse, others: Sparse, k: int, threshold: float = 0.0) -> Sparse:
    """For each row, its `k` largest dot products with `others` that exceed the threshold."""
    left, right = sparse.csr_matrix(rows), sparse.csr_matrix(others.T)
    # Spark sets this variable to a task's share of the cores; the driver may use them all.
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(allowed) if allowed.isdecimal() else os.cpu_count()
    threads = cores if rows.nnz >= _WORTH_THREADS else 1
    return sparse.csr_array(sp_matmul_topn(left, right, top_n=k, threshold=threshold, n_threads=threads))


def nearest(rows: Sparse, k: int, threshold: float = 0.0) -> Sparse:
    """For each unit row, the cosines of its `k` nearest other rows."""
    matches = best_matches(rows, rows, k + 1, threshold)
    return top_per_row(keep_entries(matches, matches.indices != row_numbers(matches)), k)


def nearest_dense(points: Array, k: int, terms: Sparse | None = None) -> Sparse:
    """The same for dense unit rows; the values are 1 + cosine, so that none is negative.

    `terms` are further, sparse columns of the same rows.
    """
    count = len(points)
    k = min(k, count - 1)
    indices, values = np.zeros((count, k), np.int32), np.zeros((count, k), np.float32)
    transposed = None if terms is None else terms.T.tocsr()
    for start in range(0, count if k else 0, 512):
        rows = slice(start, start + 512)
        cosines = points[rows] @ points.T
        if terms is not None:
            cosines += (terms[rows] @ transposed).toarray()
        np.fill_diagonal(cosines[:, start:], -np.inf)
        indices[rows] = np.argpartition(cosines, -k, axis=1)[:, -k:]
        values[rows] = np.maximum(1 + np.take_along_axis(cosines, indices[rows], axis=1), 0)
    return sparse.csr_array((values.ravel(), indices.ravel(), k * np.arange(count + 1)), shape=(count, count))
