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
    kept_places,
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

_GROUP_TERMS = 40


@dataclass(frozen=True)
class Effort:
    """How the runs of affinity propagation went."""

    iterations: int = 0  # of the longest
    unsettled: int = 0

    def __add__(self, other: "Effort") -> "Effort":
        return Effort(max(self.iterations, other.iterations), self.unsettled + other.unsettled)

    @classmethod
    def of(cls, iterations: int, converged: bool) -> "Effort":
        return cls(iterations, int(not converged))


@dataclass(frozen=True)
class Bag:
    """Rows are kept without IDF, which is only known once the chain reaches their window."""

    terms: pa.Array
    frequencies: Array  # by term: the distinct documents that have it
    documents: int
    rows: Sparse
    lengths: Array  # by row: 1 for a document, more for a sum
    groups: Array  # by row: the first step's group
    effort: Effort

    def weighted(self, idf: Array) -> Sparse:
        directions = unit_rows(scaled(self.rows, idf))
        return with_values(directions, directions.data * per_entry(directions, self.lengths))

    @property
    def idf(self) -> Array:
        """From this bag alone, so that windows can be grouped in parallel."""
        return inverse_frequencies(self.frequencies, self.documents)


def heaviest(weights: Array, count: int) -> Array:
    """A mask of the `count` largest weights; ties go to the later place, which holds the newer entry."""
    kept = np.zeros(len(weights), bool)
    kept[np.argsort(weights, kind="stable")[-count:]] = True
    return kept


def bag_of(counts: Sparse, terms: pa.Array) -> tuple[Bag, Array]:
    """The distinct rows, in an order that their content alone decides, and each row's place among them."""
    used = np.unique(counts.indices)
    used = used[pc.sort_indices(terms.take(used)).to_numpy()]
    places = np.zeros(len(terms), np.int32)
    places[used] = np.arange(len(used))
    counts = renumbered(counts, places, len(used)).sorted_indices()
    hashes = reduce_rows(counts, mix(counts.indices) * counts.data)
    _, firsts, distinct = np.unique(hashes, return_index=True, return_inverse=True)
    counts, count = counts[firsts], len(firsts)
    rows = with_values(counts, 1 + np.log(counts.data, dtype=np.float32))
    frequencies = np.bincount(rows.indices, minlength=len(used))
    ones = np.ones(count, np.float32)
    return Bag(terms.take(used), frequencies, count, rows, ones, np.arange(count), Effort()), distinct


def grouped(bag: Bag, rules: tracking.Rules) -> Bag:
    if not len(bag.lengths):
        return bag
    power = tracking.flattening(bag.frequencies.sum() / bag.documents)
    found = tracking.group(bag.weighted(bag.idf), rules, power)
    return replace(bag, groups=found.labels, effort=bag.effort + Effort.of(found.iterations, found.converged))


def joined(bags: Sequence[Bag]) -> Bag:
    """The bags' rows one after another, over the union of their terms."""
    if len(bags) == 1:
        return bags[0]
    terms, places = distinct_strings([bag.terms for bag in bags])
    ids, width = np.concatenate(places), len(terms)
    firsts = np.cumsum([0, *(len(bag.groups) for bag in bags[:-1])])
    groups = np.concatenate([bag.groups + first for bag, first in zip(bags, firsts, strict=True)])
    return Bag(
        terms,
        np.bincount(ids, np.concatenate([bag.frequencies for bag in bags]), width),
        sum(bag.documents for bag in bags),
        sparse.vstack([renumbered(bag.rows, at, width) for bag, at in zip(bags, places, strict=True)], "csr"),
        np.concatenate([bag.lengths for bag in bags]),
        np.unique(groups, return_inverse=True)[1],
        sum((bag.effort for bag in bags), Effort()),
    )


def condensed(bag: Bag, most_rows: int, most_terms: int) -> Bag:
    """A row for each of the heaviest groups: a summary whose size does not grow with the documents."""
    idf = bag.idf
    sums = top_per_row(
        group_sums(bag.weighted(idf), bag.groups, bag.groups.max(initial=-1) + 1), _GROUP_TERMS
    )
    kept_terms = heaviest(bag.frequencies, most_terms)
    sums = renumbered(sums, kept_places(kept_terms), int(kept_terms.sum()))
    lengths = np.sqrt(squared_lengths(sums))
    kept = np.flatnonzero(heaviest(lengths, most_rows) & (lengths > 0))
    return replace(
        bag,
        terms=bag.terms.filter(kept_terms),
        frequencies=bag.frequencies[kept_terms],
        rows=scaled(sums[kept], 1 / idf[kept_terms]),
        lengths=lengths[kept],
        groups=np.arange(len(kept)),
    )
