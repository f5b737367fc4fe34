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
from clustlib.methods.stream.bags import Bag, Effort
from clustlib.methods.stream.state import CENTRE_TERMS, State, Update
from clustlib.settings.stream import StreamSettings

MOST_POINTS_AS_PUBLISHED = 3000


@dataclass(frozen=True)
class Step:
    """A window's topics. The update's sizes count the bag's rows until the documents are counted."""

    opened: State
    update: Update
    places: Array  # of the update's terms, in the opened state
    topic_of: Array  # by row of the bag: a place in the update's ids
    similarities: Array
    effort: Effort


def rules_of(settings: StreamSettings) -> tracking.Rules:
    return tracking.Rules(
        neighbours=settings.neighbours,
        preference=settings.preference,
        link_similarity=settings.link_similarity,
        attraction=settings.attraction,
        rounds=settings.rounds,
        min_similarity=settings.min_similarity,
        size_power=settings.size_power,
        schedule=Schedule(settings.damping, settings.max_iterations, seed=settings.seed),
    )


def take_step(state: State, window: int, bag: Bag, settings: StreamSettings) -> Step:
    opened, places = state.opened(bag.terms, bag.frequencies, bag.documents, settings)
    if not len(bag.lengths):
        none = np.zeros(0, np.int64)
        update = Update(window, bag.terms, bag.frequencies, 0, none, none, bag.rows)
        return Step(opened, update, places, none, np.zeros(0), bag.effort)
    step = _carrying_centres if settings.carry == "centres" else _carrying_exemplars
    return step(opened, places, window, bag, rules_of(settings))


def _carrying_centres(state: State, places: Array, window: int, bag: Bag, rules: tracking.Rules) -> Step:
    idf, power = state.idf[places], state.power
    near, carried = _seen_from_window(state, places, power)
    rows = bag.weighted(idf)
    rows.resize((rows.shape[0], carried.shape[1]))
    groups = bag.groups.max() + 1
    longest = np.zeros(groups)
    np.maximum.at(longest, bag.groups, bag.lengths)
    linked = tracking.link(group_sums(rows, bag.groups, groups), longest, carried, rules, power)
    carried.resize((len(near) + groups, carried.shape[1]))
    labels = tracking.refine(rows, linked.labels[bag.groups], carried, rules, power, rules.rounds)

    used, topic_of = np.unique(labels, return_inverse=True)
    sums = group_sums(rows, topic_of, len(used))
    similarities = tracking.own_cosines(unit_rows(rows), topic_of, carried[used] + sums, power)
    sums.resize((len(used), len(idf)))
    ids = _ids(state, near[used[used < len(near)]], len(used))
    sums = scaled(top_per_row(sums, CENTRE_TERMS), 1 / idf)
    update = Update(window, bag.terms, bag.frequencies, bag.documents, ids, np.bincount(topic_of), sums)
    effort = bag.effort + Effort.of(linked.iterations, linked.converged)
    return Step(state, update, places, topic_of, similarities, effort)


def _seen_from_window(state: State, places: Array, power: float) -> tuple[Array, Sparse]:
    """The carried topics that share a term with the window, and their centres over its terms.

    One more column stands for all other terms, so that a flattened centre keeps its length. The rounds
    then cost what the window holds, not what the state does.
    """
    centres = scaled(state.centres, state.idf)
    local = np.full(len(state.terms), -1, np.int32)
    local[places] = np.arange(len(places))
    inside = renumbered(centres, local, len(places))
    elsewhere = centres.data ** np.float32(2 * power) * (local.take(centres.indices) < 0)
    rest = reduce_rows(centres, elsewhere) ** np.float32(1 / (2 * power))
    near = np.flatnonzero(np.diff(inside.indptr))
    return near, sparse.hstack([inside[near], sparse.csr_array(rest[near, None])], "csr")


def _carrying_exemplars(state: State, places: Array, window: int, bag: Bag, rules: tracking.Rules) -> Step:
    old = len(state.topics)
    refuse_if_too_many_pairs(old + len(bag.lengths))
    unweighted = sparse.vstack([state.centres, renumbered(bag.rows, places, len(state.terms))], "csr")
    points = unit_rows(scaled(unweighted, state.idf))
    weights = np.where(np.arange(points.shape[0]) < old, 1 + rules.attraction, 1)
    found = tracking.propagate_as_published(points, weights, rules.schedule)

    # A cluster keeps the id of its carried exemplar, else of the oldest carried centre that joined it.
    names = np.arange(points.shape[0])
    followers = np.flatnonzero(found.of[:old] >= old)
    np.minimum.at(names, found.of[followers], followers)
    used, firsts, topic_of = np.unique(names[found.of[old:]], return_index=True, return_inverse=True)
    exemplars = found.of[old:][firsts]
    similarities = tracking.own_cosines(points[old:], topic_of, points[exemplars], 1.0)

    # A carried exemplar may have terms that the window lacks.
    sums = unweighted[exemplars]
    absent = np.setdiff1d(sums.indices, places)
    places = np.concatenate([places, absent])
    terms = pa.concat_arrays([bag.terms, state.terms.take(absent)])
    frequencies = np.pad(bag.frequencies, (0, len(absent)))
    ids = _ids(state, used[used < old], len(used))
    update = Update(window, terms, frequencies, bag.documents, ids, np.bincount(topic_of), sums[:, places])
    return Step(state, update, places, topic_of, similarities, Effort.of(found.iterations, found.converged))


def refuse_if_too_many_pairs(points: int) -> None:
    if points > MOST_POINTS_AS_PUBLISHED:
        raise InputError(
            f"The published form compares all pairs, so at most {MOST_POINTS_AS_PUBLISHED:,} documents "
            f"and carried centres a window; one has {points:,}. Use smaller windows, or --carry centres."
        )


def _ids(state: State, continued: Array, count: int) -> Array:
    return np.concatenate([state.topics["id"][continued], state.next_id + np.arange(count - len(continued))])
