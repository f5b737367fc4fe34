"""Nearest neighbours by sparse cosine."""

from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from clustlib.kernels.arrays import Sparse
from clustlib.kernels.sparse import keep_entries, row_numbers, top_per_row


def best_matches(rows: Sparse, others: Sparse, k: int, threshold: float = 0.0, threads: int = 1) -> Sparse:
    """For each row, its `k` largest dot products with `others` that exceed the threshold."""
    left, right = sparse.csr_matrix(rows), sparse.csr_matrix(others.T)
    return sparse.csr_array(sp_matmul_topn(left, right, top_n=k, threshold=threshold, n_threads=threads))


def nearest(rows: Sparse, k: int, threshold: float = 0.0, threads: int = 1) -> Sparse:
    """For each unit row, the cosines of its `k` nearest other rows."""
    matches = best_matches(rows, rows, k + 1, threshold, threads)
    return top_per_row(keep_entries(matches, matches.indices != row_numbers(matches)), k)
