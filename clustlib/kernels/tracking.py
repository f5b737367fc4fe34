"""One window of a stream: group its rows, link the groups to carried centres, and refine.

A row is a document's unit TF-IDF vector, or the sum of several. A centre is a sum too, so its
length says how large and how tight its topic is.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from clustlib.kernels.affinity import Exemplars, Schedule, propagate
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.neighbours import best_matches, nearest
from clustlib.kernels.sparse import (
    dots_with_own,
    entries_under,
    group_sums,
    keep_entries,
    per_entry,
    reduce_rows,
    row_numbers,
    squared_lengths,
    unit_rows,
    with_values,
)

_CANDIDATES = 10  # the nearest topics among which size may decide
_MOVING_SHARE = 0.8  # if all rows moved at once, two lone neighbours would swap for ever
_SAME_TOPIC = 0.5  # the cosine at which two sums of many documents are one topic
_ROUNDING = 1e-4  # what a float32 subtraction leaves below this share is noise


@dataclass(frozen=True)
class TrackerParams:
    """As the settings of the same names describe them."""

    neighbours: int
    preference: float
    link_similarity: float
    attraction: float
    rounds: int
    min_similarity: float
    size_power: float
    schedule: Schedule


@dataclass(frozen=True)
class Labelled:
    """A label for each row, and how the message passing behind them ended."""

    labels: Array
    iterations: int
    converged: bool


def flattening(terms_per_document: float) -> float:
    """The power to which a centre's entries are raised before it is compared.

    A short post holds few of its topic's words, and often not the leading ones, so the lesser words
    must count for more. On long documents the same would let the broadest topic take everything.
    """
    return float(np.clip(np.log(max(terms_per_document, 1)) / np.log(30), 0.6, 1))


def flattened(centres: Sparse, power: float) -> Sparse:
    return with_values(centres, centres.data ** np.float32(power))


def group(rows: Sparse, params: TrackerParams, power: float) -> Labelled:
    """Small, pure groups numbered from 0: affinity propagation on the nearest-neighbour graph."""
    preferences = _preferences(np.sqrt(squared_lengths(rows)), params.preference)
    found = propagate(nearest(unit_rows(rows), params.neighbours), preferences, params.schedule)
    nothing_carried = sparse.csr_array(rows.shape, dtype=rows.dtype)
    labels = refine(rows, found.of, nothing_carried, params, power, rounds=(params.rounds + 1) // 2)
    return Labelled(np.unique(labels, return_inverse=True)[1], found.iterations, found.converged)


def link(groups: Sparse, longest: Array, carried: Sparse, params: TrackerParams, power: float) -> Labelled:
    """For each group's sum, a carried centre's number, or `len(carried)` plus the group that it joins.

    `longest` is the length of each group's longest row.
    """
    old = carried.shape[0]
    points = unit_rows(flattened(sparse.vstack([carried, groups], format="csr"), power))
    links = best_matches(points[old:], points, params.neighbours + 1, params.link_similarity)
    links = keep_entries(links, links.indices != row_numbers(links) + old)
    # Only the carried centres within reach take part. Having no links of their own, they stay exemplars.
    reached = np.union1d(links.indices, np.arange(old, points.shape[0]))
    waiting = len(reached) - groups.shape[0]
    values = links.data * np.where(links.indices < old, 1 + params.attraction, 1)
    parts = (values, np.searchsorted(reached, links.indices), np.pad(links.indptr, (waiting, 0)))
    preferences = np.pad(_preferences(longest, 0), (waiting, 0))
    found = propagate(sparse.csr_array(parts, (len(reached), len(reached))), preferences, params.schedule)
    return Labelled(reached[found.of[waiting:]], found.iterations, found.converged)


def refine(
    rows: Sparse, labels: Array, carried: Sparse, params: TrackerParams, power: float, rounds: int
) -> Array:
    """Move rows to their best topics. `carried` has a row for every label, empty for a new topic."""
    labels, directions = labels.copy(), unit_rows(rows)
    random = np.random.default_rng(params.schedule.seed)
    everything = group_sums(rows, np.zeros_like(labels), 1)
    usual, _ = _without_self(
        rows, directions, np.zeros_like(labels), everything, squared_lengths(everything), 1
    )
    for _ in range(rounds):
        centres = carried + group_sums(rows, labels, carried.shape[0])
        flat = flattened(centres, power)
        squares = squared_lengths(flat)
        matches = best_matches(directions, unit_rows(flat), _CANDIDATES, params.min_similarity)
        others = keep_entries(matches, matches.indices != per_entry(matches, labels))
        best, score, _ = _choose(others, squares, usual, params, power)
        own, own_squares = _without_self(rows, directions, labels, centres, squares, power)
        better = score > _scores(own, own_squares, usual, params, power) * (own > params.min_similarity)
        if not better.any():
            break
        moving = better & (random.random(len(labels)) < _MOVING_SHARE)
        labels[moving] = best[moving]
    return labels


def match(rows: Sparse, centres: Sparse, params: TrackerParams, power: float) -> tuple[Array, Array]:
    """Each unit row's best topic by the score of `refine` (-1 if it shares no term), and their cosine."""
    flat = flattened(centres, power)
    usual = rows @ unit_rows(centres.sum(axis=0)[None])[0]
    matches = best_matches(rows, unit_rows(flat), _CANDIDATES)
    best, _, cosines = _choose(matches, squared_lengths(flat), usual, params, power)
    return best, np.minimum(cosines, 1)


def own_cosines(rows: Sparse, labels: Array, centres: Sparse, power: float) -> Array:
    """Each unit row's cosine with its own topic's flattened centre."""
    return np.minimum(dots_with_own(rows, unit_rows(flattened(centres, power)), labels), 1)


def propagate_as_published(points: Sparse, weights: Array, schedule: Schedule) -> Exemplars:
    """The patent's step on unit rows: s(i, k) = w(k) cos(i, k) for all pairs; preference half the median."""
    count = points.shape[0]
    apart = ~np.eye(count, dtype=bool)
    values = ((points @ points.T).toarray() * weights.astype(np.float32))[apart]
    pairs = sparse.csr_array(
        (values, np.nonzero(apart)[1], np.arange(count + 1) * (count - 1)), (count, count)
    )
    return propagate(pairs, float(np.median(values)) / 2 if count > 1 else 0.0, schedule)


def _preferences(lengths: Array, for_a_document: float) -> Array:
    """A sum of many documents is less ready to follow: it has shed their noise, so its cosines run higher."""
    return _SAME_TOPIC + (for_a_document - _SAME_TOPIC) / np.maximum(lengths, 1)


def _scores(cosines: Array, squares: Array, usual: Array, params: TrackerParams, power: float) -> Array:
    """Cosines, raised by a power of the topic's length: the pieces of a story then drain into one.

    Size only counts where the topic fits the row better than all documents together do (`usual`).
    Otherwise one broad topic would take every long document.
    """
    pulls = squares ** np.float32(params.size_power / power / 2)
    return cosines * np.where(cosines > np.maximum(usual, params.min_similarity), pulls, 1)


def _choose(
    cosines: Sparse, squares: Array, usual: Array, params: TrackerParams, power: float
) -> tuple[Array, ...]:
    """For each row the topic of highest score (-1 if it has none), that score, and the cosine."""
    scores = _scores(cosines.data, squares.take(cosines.indices), per_entry(cosines, usual), params, power)
    top = reduce_rows(cosines, scores, np.maximum)
    winners = keep_entries(cosines, scores == per_entry(cosines, top))
    best = reduce_rows(winners, winners.indices + 1, np.minimum) - 1
    return best, top, reduce_rows(winners, winners.data * (winners.indices == per_entry(winners, best)))


def _without_self(
    rows: Sparse, directions: Sparse, labels: Array, centres: Sparse, squares: Array, power: float
) -> tuple[Array, Array]:
    """Each row's cosine with its own topic, and that topic's squared length, were the row not in it.

    Of a sum only one document's worth is taken out, since its documents speak for each other.
    """
    whole = entries_under(rows, centres, labels)
    rest = whole - directions.data
    rest = np.where(rest > _ROUNDING * whole, rest, 0) ** np.float32(power)
    left = squares[labels] - reduce_rows(rows, whole ** np.float32(2 * power) - rest**2)
    left = np.where(left > _ROUNDING * squares[labels], left, 0)
    dots = reduce_rows(rows, rest * directions.data)
    return np.divide(dots, np.sqrt(left), out=np.zeros_like(dots), where=left > 0), left
