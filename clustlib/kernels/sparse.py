"""Row-wise operations on CSR matrices, and on dense ones where the same name serves."""

import numpy as np
from scipy import sparse

from clustlib.kernels.arrays import Array, Matrix, Sparse, ranks_among_equals

_DENSE_CELLS = 1 << 22  # 16 MB, which the processor can keep close


def with_values(rows: Sparse, values: Array) -> Sparse:
    """The same pattern with other values; the index arrays are shared."""
    return sparse.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)


def per_entry(rows: Sparse, per_row: Array) -> Array:
    """Each row's value, repeated for each of its stored entries."""
    return np.repeat(per_row, np.diff(rows.indptr))


def scaled(rows: Sparse, by_column: Array) -> Sparse:
    return with_values(rows, rows.data * by_column.take(rows.indices))


def row_numbers(rows: Sparse) -> Array:
    return per_entry(rows, np.arange(rows.shape[0], dtype=np.int32))


def reduce_rows(rows: Sparse, values: Array, how: np.ufunc = np.add) -> Array:
    """One value per stored entry, reduced over each row; 0 for an empty row."""
    filled = np.flatnonzero(np.diff(rows.indptr))
    reduced = np.zeros(rows.shape[0], values.dtype)
    reduced[filled] = how.reduceat(values, rows.indptr[filled])
    return reduced


def keep_entries(rows: Sparse, keep: Array) -> Sparse:
    kept = np.flatnonzero(keep)
    pointers = np.searchsorted(kept, rows.indptr).astype(rows.indptr.dtype)
    return sparse.csr_array((rows.data[kept], rows.indices[kept], pointers), shape=rows.shape)


def renumbered(rows: Sparse, indices: Array, width: int) -> Sparse:
    """The rows with column j moved to `indices[j]`, or dropped where that is negative."""
    moved = sparse.csr_array((rows.data, indices.take(rows.indices), rows.indptr), (rows.shape[0], width))
    return keep_entries(moved, moved.indices >= 0)


def kept_indices(kept: Array) -> Array:
    """For `renumbered`, from a mask of the columns to keep."""
    return np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)


def squared_lengths(rows: Matrix) -> Array:
    if sparse.issparse(rows):
        return reduce_rows(rows, np.square(rows.data))
    return np.einsum("ij,ij->i", rows, rows)


def unit_rows(rows: Matrix) -> Matrix:
    """Rows at length 1; a zero row stays zero."""
    lengths = np.sqrt(squared_lengths(rows))
    lengths[lengths == 0] = 1
    if sparse.issparse(rows):
        return with_values(rows, rows.data / per_entry(rows, lengths))
    return rows / lengths[:, None]


def top_per_row(rows: Sparse, count: int) -> Sparse:
    """The `count` largest entries of each row of a non-negative matrix; ties go to the lower column."""
    if np.diff(rows.indptr).max(initial=0) <= count:
        return rows
    rows = rows.sorted_indices()
    # A non-negative float's bits sort as the float does, so one integer sort ranks every row.
    keys = row_numbers(rows).astype(np.int64) << 32 | ~rows.data.astype(np.float32).view(np.uint32)
    last_kept = np.minimum(rows.indptr[:-1] + count, rows.indptr[1:]) - 1
    limits = per_entry(rows, np.sort(keys)[last_kept])
    keep, tied = keys < limits, np.flatnonzero(keys == limits)
    tied_rows = keys[tied] >> 32
    room = count - reduce_rows(rows, keep.astype(np.int32))
    keep[tied] = ranks_among_equals(tied_rows) < room[tied_rows]
    return keep_entries(rows, keep)


def group_means(rows: Matrix, groups: Array) -> Array:
    """The dense mean of each group that has rows, in the groups' order; rows of group -1 are left out."""
    sizes = np.bincount(groups[groups >= 0])
    sums = group_sums(rows, groups, len(sizes))
    return (sums.toarray() if sparse.issparse(sums) else sums)[sizes > 0] / sizes[sizes > 0, None]


def group_sums(rows: Matrix, groups: Array, count: int, weights: Array | None = None) -> Matrix:
    """The (weighted) sum of the rows of each group 0..count-1; rows of group -1 are left out."""
    members = np.flatnonzero(groups >= 0).astype(np.int32)
    values = np.ones(len(members), rows.dtype) if weights is None else weights[members]
    where = (groups[members].astype(np.int32), members)
    return sparse.csr_array((values, where), shape=(count, rows.shape[0])) @ rows


def entries_under(rows: Sparse, centres: Sparse, labels: Array) -> Array:
    """For each stored entry of a row, the same column of the centre of its label."""
    # A few dense centres at a time: several times quicker than searching the sparse ones.
    width, found = centres.shape[1], np.zeros(rows.nnz, centres.dtype)
    step = max(1, _DENSE_CELLS // max(1, width))
    indices = with_values(rows, np.arange(rows.nnz))
    spread = np.zeros(min(step, centres.shape[0]) * width, centres.dtype)
    for first in np.unique(labels // step) * step:
        some, members = centres[first : first + step], np.flatnonzero(labels // step == first // step)
        filled, own = row_numbers(some) * width + some.indices, indices[members]
        spread[filled] = some.data
        found[own.data] = spread.take(per_entry(own, (labels[members] - first) * width) + own.indices)
        spread[filled] = 0
    return found


def dots_with_own(rows: Sparse, centres: Sparse, labels: Array) -> Array:
    """Each row's dot product with the centre of its label."""
    return reduce_rows(rows, rows.data * entries_under(rows, centres, labels))
