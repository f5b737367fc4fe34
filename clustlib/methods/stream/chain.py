"""The serial step: a window's groups meet the topics that the state carries."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from clustlib.errors import InputError
from clustlib.kernels import tracking
from clustlib.kernels.affinity import Schedule
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import group_sums, reduce_rows, renumbered, scaled, top_per_row, unit_rows
from clustlib.methods.stream.state import CENTRE_TERMS, State, Update
from clustlib.methods.stream.window_matrix import Convergence, WindowMatrix
from clustlib.settings.stream import StreamSettings

MOST_POINTS_AS_PUBLISHED = 3000  # all pairs of them take 72 MB a matrix


@dataclass(frozen=True)
class Step:
    """A window's topics. The update's sizes count the matrix's rows until the documents are counted."""

    opened: State
    update: Update
    indices: Array  # of the update's terms, in the opened state
    topic_of: Array  # by row of the matrix: a place in the update's ids
    similarities: Array
    convergence: Convergence


def tracker_params(settings: StreamSettings) -> tracking.TrackerParams:
    return tracking.TrackerParams(
        neighbours=settings.neighbours,
        preference=settings.preference,
        link_similarity=settings.link_similarity,
        attraction=settings.attraction,
        rounds=settings.rounds,
        min_similarity=settings.min_similarity,
        size_power=settings.size_power,
        schedule=Schedule(settings.damping, settings.max_iterations, seed=settings.seed),
    )


def take_step(state: State, window: int, matrix: WindowMatrix, settings: StreamSettings) -> Step:
    opened, indices = state.opened(matrix.terms, matrix.frequencies, matrix.documents, settings)
    if not len(matrix.lengths):
        none = np.zeros(0, np.int64)
        update = Update(window, matrix.terms, matrix.frequencies, 0, none, none, matrix.rows)
        return Step(opened, update, indices, none, np.zeros(0), matrix.convergence)
    step = _carrying_centres if settings.carry == "centres" else _carrying_exemplars
    return step(opened, indices, window, matrix, tracker_params(settings))


def _carrying_centres(
    state: State, indices: Array, window: int, matrix: WindowMatrix, params: tracking.TrackerParams
) -> Step:
    idf, power = state.idf[indices], state.power
    near, carried = _seen_from_window(state, indices, power)
    rows = matrix.weighted(idf)
    rows.resize((rows.shape[0], carried.shape[1]))
    groups = matrix.groups.max() + 1
    longest = np.zeros(groups)
    np.maximum.at(longest, matrix.groups, matrix.lengths)
    linked = tracking.link(group_sums(rows, matrix.groups, groups), longest, carried, params, power)
    carried.resize((len(near) + groups, carried.shape[1]))
    labels = tracking.refine(rows, linked.labels[matrix.groups], carried, params, power, params.rounds)

    used, topic_of = np.unique(labels, return_inverse=True)
    sums = group_sums(rows, topic_of, len(used))
    similarities = tracking.own_cosines(unit_rows(rows), topic_of, carried[used] + sums, power)
    sums.resize((len(used), len(idf)))
    ids = _ids(state, near[used[used < len(near)]], len(used))
    sums = scaled(top_per_row(sums, CENTRE_TERMS), 1 / idf)
    update = Update(
        window, matrix.terms, matrix.frequencies, matrix.documents, ids, np.bincount(topic_of), sums
    )
    convergence = matrix.convergence + Convergence.of(linked.iterations, linked.converged)
    return Step(state, update, indices, topic_of, similarities, convergence)


def _seen_from_window(state: State, indices: Array, power: float) -> tuple[Array, Sparse]:
    """The carried topics that share a term with the window, and their centres over its terms.

    One more column stands for all other terms, so that a flattened centre keeps its length. The rounds
    then cost what the window holds, not what the state does.
    """
    centres = scaled(state.centres, state.idf)
    local = np.full(len(state.terms), -1, np.int32)
    local[indices] = np.arange(len(indices))
    inside = renumbered(centres, local, len(indices))
    elsewhere = centres.data ** np.float32(2 * power) * (local.take(centres.indices) < 0)
    rest = reduce_rows(centres, elsewhere) ** np.float32(1 / (2 * power))
    near = np.flatnonzero(np.diff(inside.indptr))
    return near, sparse.hstack([inside[near], sparse.csr_array(rest[near, None])], "csr")


def _carrying_exemplars(
    state: State, indices: Array, window: int, matrix: WindowMatrix, params: tracking.TrackerParams
) -> Step:
    old = len(state.topics)
    refuse_if_too_many_pairs(old + len(matrix.lengths))
    unweighted = sparse.vstack([state.centres, renumbered(matrix.rows, indices, len(state.terms))], "csr")
    points = unit_rows(scaled(unweighted, state.idf))
    weights = np.where(np.arange(points.shape[0]) < old, 1 + params.attraction, 1)
    found = tracking.propagate_as_published(points, weights, params.schedule)

    # A cluster keeps the id of its carried exemplar, else of the oldest carried centre that joined it.
    names = np.arange(points.shape[0])
    followers = np.flatnonzero(found.of[:old] >= old)
    np.minimum.at(names, found.of[followers], followers)
    used, firsts, topic_of = np.unique(names[found.of[old:]], return_index=True, return_inverse=True)
    exemplars = found.of[old:][firsts]
    similarities = tracking.own_cosines(points[old:], topic_of, points[exemplars], 1.0)

    # A carried exemplar may have terms that the window lacks.
    sums = unweighted[exemplars]
    absent = np.setdiff1d(sums.indices, indices)
    indices = np.concatenate([indices, absent])
    terms = pa.concat_arrays([matrix.terms, state.terms.take(absent)])
    frequencies = np.pad(matrix.frequencies, (0, len(absent)))
    ids = _ids(state, used[used < old], len(used))
    update = Update(
        window, terms, frequencies, matrix.documents, ids, np.bincount(topic_of), sums[:, indices]
    )
    return Step(
        state, update, indices, topic_of, similarities, Convergence.of(found.iterations, found.converged)
    )


def refuse_if_too_many_pairs(points: int) -> None:
    if points > MOST_POINTS_AS_PUBLISHED:
        raise InputError(
            f"The published form compares all pairs, so at most {MOST_POINTS_AS_PUBLISHED:,} documents "
            f"and carried centres a window; one has {points:,}. Use smaller windows, or --carry centres."
        )


def _ids(state: State, continued: Array, count: int) -> Array:
    return np.concatenate([state.topics["id"][continued], state.next_id + np.arange(count - len(continued))])
