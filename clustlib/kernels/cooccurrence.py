"""Whether words keep company at all, against the same words dealt out to the documents at random."""

import numpy as np
from scipy import sparse

from clustlib.kernels.arrays import Sparse
from clustlib.kernels.sparse import keep_entries, per_entry, row_numbers, scaled, with_values

_TERMS = 100
_ENTRIES = 30_000  # in all; enough to hold chance to a few percent
_REPAIRS = 12  # rounds; each mends about half of the repeats that are left


def shared_pairs(rows: Sparse) -> float:
    """How often two documents share two terms. A term counts inversely to the documents that use it."""
    present = with_values(rows, np.ones(rows.nnz))
    documents = np.bincount(rows.indices, minlength=rows.shape[1])
    weights = 1 / np.maximum(documents, 1)
    shared = scaled(present, weights) @ present.T
    with_itself, one_term = np.square(shared.diagonal()).sum(), weights**2 @ (documents * (documents - 1))
    return round(float(np.square(shared.data).sum() - with_itself - one_term), 6)


def shuffled(rows: Sparse, seed: int) -> Sparse:
    """The terms dealt out again, so that each document has as many as before, and each term as many uses."""
    rng, terms = np.random.default_rng(seed), rows.indices.astype(np.int64)
    offsets, dealt = row_numbers(rows).astype(np.int64) * rows.shape[1], np.arange(rows.nnz)
    for _ in range(_REPAIRS):
        terms[dealt] = rng.permutation(terms[dealt])
        # A term that a document got twice is dealt again, along with as many others.
        order = np.argsort(offsets + terms)
        repeats = order[1:][np.diff((offsets + terms)[order]) == 0]
        dealt = np.union1d(repeats, rng.integers(rows.nnz, size=len(repeats)))
    result = sparse.csr_array((np.ones(rows.nnz), terms, rows.indptr.copy()), rows.shape)
    result.sum_duplicates()
    return result


def testable(rows: Sparse, seed: int) -> Sparse:
    """The rows cut to a random hundred terms, since a few long ones would drown the others in chance pairs.

    A term of most documents goes too: it says little, and cannot be dealt out without repeats.
    """
    lengths = per_entry(rows, np.diff(rows.indptr))
    drawn = np.random.default_rng(seed).random(rows.nnz) * lengths < _TERMS
    rows = keep_entries(rows, drawn & (np.bincount(rows.indices)[rows.indices] <= rows.shape[0] / 2))
    return rows[: np.searchsorted(rows.indptr, _ENTRIES)]
