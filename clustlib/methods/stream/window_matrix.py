"""A window's content as the chain takes it: distinct documents, or sums of them, with their own terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from clustlib.engine.strings import distinct_strings
from clustlib.kernels import tracking
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.hashing import mix
from clustlib.kernels.sparse import (
    group_sums,
    kept_indices,
    per_entry,
    reduce_rows,
    renumbered,
    scaled,
    squared_lengths,
    top_per_row,
    unit_rows,
    with_values,
)
from clustlib.text.vocabulary import inverse_frequencies

_GROUP_TERMS = 40  # the heaviest of a shard's group; they bound what the driver gets of a large window


@dataclass(frozen=True)
class Convergence:
    """How the runs of affinity propagation went."""

    iterations: int = 0  # of the longest
    unsettled: int = 0

    def __add__(self, other: "Convergence") -> "Convergence":
        return Convergence(max(self.iterations, other.iterations), self.unsettled + other.unsettled)

    @classmethod
    def of(cls, iterations: int, converged: bool) -> "Convergence":
        return cls(iterations, int(not converged))


@dataclass(frozen=True)
class WindowMatrix:
    """Rows are kept without IDF, which is only known once the chain reaches their window."""

    terms: pa.Array
    frequencies: Array  # by term: the distinct documents that have it
    documents: int
    rows: Sparse
    lengths: Array  # by row: 1 for a document, more for a sum
    groups: Array  # by row: the first step's group
    convergence: Convergence

    def weighted(self, idf: Array) -> Sparse:
        directions = unit_rows(scaled(self.rows, idf))
        return with_values(directions, directions.data * per_entry(directions, self.lengths))

    @property
    def idf(self) -> Array:
        """From this matrix alone, so that windows can be grouped in parallel."""
        return inverse_frequencies(self.frequencies, self.documents)


def heaviest(weights: Array, count: int) -> Array:
    """A mask of the `count` largest weights; ties go to the later place, which holds the newer entry."""
    kept = np.zeros(len(weights), bool)
    kept[np.argsort(weights, kind="stable")[-count:]] = True
    return kept


def window_matrix(counts: Sparse, terms: pa.Array) -> tuple[WindowMatrix, Array]:
    """The distinct rows, in an order that their content alone decides, and each row's place among them."""
    used = np.unique(counts.indices)
    used = used[pc.sort_indices(terms.take(used)).to_numpy()]
    indices = np.zeros(len(terms), np.int32)
    indices[used] = np.arange(len(used))
    counts = renumbered(counts, indices, len(used)).sorted_indices()
    hashes = reduce_rows(counts, mix(counts.indices) * counts.data)
    _, firsts, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    counts, count = counts[firsts], len(firsts)
    rows = with_values(counts, 1 + np.log(counts.data, dtype=np.float32))
    frequencies = np.bincount(rows.indices, minlength=len(used))
    ones = np.ones(count, np.float32)
    return WindowMatrix(
        terms.take(used), frequencies, count, rows, ones, np.arange(count), Convergence()
    ), distinct


def grouped(matrix: WindowMatrix, params: tracking.TrackerParams) -> WindowMatrix:
    if not len(matrix.lengths):
        return matrix
    power = tracking.flattening(matrix.frequencies.sum() / matrix.documents)
    found = tracking.group(matrix.weighted(matrix.idf), params, power)
    return replace(
        matrix,
        groups=found.labels,
        convergence=matrix.convergence + Convergence.of(found.iterations, found.converged),
    )


def joined(matrices: Sequence[WindowMatrix]) -> WindowMatrix:
    """The matrices' rows one after another, over the union of their terms."""
    if len(matrices) == 1:
        return matrices[0]
    terms, indices = distinct_strings([matrix.terms for matrix in matrices])
    ids, width = np.concatenate(indices), len(terms)
    firsts = np.cumsum([0, *(len(matrix.groups) for matrix in matrices[:-1])])
    groups = np.concatenate([matrix.groups + first for matrix, first in zip(matrices, firsts, strict=True)])
    return WindowMatrix(
        terms,
        np.bincount(ids, np.concatenate([matrix.frequencies for matrix in matrices]), width),
        sum(matrix.documents for matrix in matrices),
        sparse.vstack(
            [renumbered(matrix.rows, at, width) for matrix, at in zip(matrices, indices, strict=True)], "csr"
        ),
        np.concatenate([matrix.lengths for matrix in matrices]),
        np.unique(groups, return_inverse=True)[1],
        sum((matrix.convergence for matrix in matrices), Convergence()),
    )


def condensed(matrix: WindowMatrix, most_rows: int, most_terms: int) -> WindowMatrix:
    """A row for each of the heaviest groups: a summary whose size does not grow with the documents."""
    idf = matrix.idf
    sums = top_per_row(
        group_sums(matrix.weighted(idf), matrix.groups, matrix.groups.max(initial=-1) + 1), _GROUP_TERMS
    )
    kept_terms = heaviest(matrix.frequencies, most_terms)
    sums = renumbered(sums, kept_indices(kept_terms), int(kept_terms.sum()))
    lengths = np.sqrt(squared_lengths(sums))
    kept = np.flatnonzero(heaviest(lengths, most_rows) & (lengths > 0))
    return replace(
        matrix,
        terms=matrix.terms.filter(kept_terms),
        frequencies=matrix.frequencies[kept_terms],
        rows=scaled(sums[kept], 1 / idf[kept_terms]),
        lengths=lengths[kept],
        groups=np.arange(len(kept)),
    )
