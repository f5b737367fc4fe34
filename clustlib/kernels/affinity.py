"""Affinity propagation (Frey and Dueck) on a sparse graph of similarities."""

from dataclasses import dataclass

import numpy as np

from clustlib.kernels.arrays import Array, Sparse

# Stands for a missing link. It is finite so that differences of messages stay numbers.
_NO_LINK = -1e9
# Equal similarities make the messages swing for ever; this is well above float32's rounding.
_TIE_NOISE = 1e-4
# In a large graph a few near-ties flip for ever, and change nothing that matters.
_POINTS_PER_FLIP = 1000


@dataclass(frozen=True)
class Schedule:
    """How the messages are passed, and when that stops."""

    damping: float = 0.8
    max_iterations: int = 200
    stable_iterations: int = 15
    seed: int = 0


@dataclass(frozen=True)
class Exemplars:
    """`of[i]` is the point that stands for point i; an exemplar stands for itself."""

    of: Array
    iterations: int
    converged: bool


def propagate(similarities: Sparse, preference: float | Array, schedule: Schedule) -> Exemplars:
    """Choose exemplars, where `similarities[i, k]` says how well k would stand for i.

    A point can only choose among its stored entries, zeros included; the diagonal must be empty.
    Time and memory go with the number of points times the longest row.
    """
    count = similarities.shape[0]
    if similarities.nnz == 0:
        return Exemplars(np.arange(count), iterations=0, converged=True)
    targets, scores = _link_table(similarities, preference)
    noise = np.random.default_rng(schedule.seed).random(scores.shape, dtype=np.float32)
    scores += noise * np.float32(_TIE_NOISE)
    chosen, iterations, converged = _pass_messages(targets, scores, schedule)
    return Exemplars(_follow(targets, scores, chosen), iterations, converged)


def _link_table(similarities: Sparse, preference: float | Array) -> tuple[Array, Array]:
    """Pad the rows to one width, with the point itself in column 0.

    A row's maximum is then one vectorised call, several times faster than on CSR segments.
    """
    count = similarities.shape[0]
    lengths = np.diff(similarities.indptr)
    linked = np.arange(lengths.max()) < lengths[:, None]
    targets = np.repeat(np.arange(count)[:, None], linked.shape[1] + 1, axis=1)
    scores = np.full(targets.shape, _NO_LINK, dtype=np.float32)
    targets[:, 1:][linked] = similarities.indices
    scores[:, 1:][linked] = similarities.data
    # A point without links is its own exemplar at any preference.
    scores[:, 0] = preference
    return targets, scores


def _pass_messages(targets: Array, scores: Array, schedule: Schedule) -> tuple[Array, int, bool]:
    """Return which points are exemplars, the iterations taken, and whether they settled."""
    count, width = scores.shape
    row_starts = np.arange(count) * width
    responsibility, availability = np.zeros_like(scores), np.zeros_like(scores)
    work = np.empty_like(scores)
    flat_work, flat_scores, flat_targets = work.ravel(), scores.ravel(), targets.ravel()
    chosen, stable, tolerated = np.zeros(count, dtype=bool), 0, count // _POINTS_PER_FLIP

    def damp(messages: Array) -> None:
        messages -= work
        messages *= np.float32(schedule.damping)
        messages += work

    for iteration in range(1, schedule.max_iterations + 1):
        # r(i, k) = s(i, k) - the best a(i, j) + s(i, j) among the other candidates j
        np.add(availability, scores, out=work)
        best_at = row_starts + work.argmax(axis=1)
        best = flat_work[best_at]
        flat_work[best_at] = -np.inf
        runner_up = flat_work[row_starts + work.argmax(axis=1)]
        np.subtract(scores, best[:, None], out=work)
        flat_work[best_at] = flat_scores[best_at] - runner_up
        damp(responsibility)

        # a(i, k) = r(k, k) + the support that k has from points other than i, at most 0
        np.maximum(responsibility, 0, out=work)
        work[:, 0] = 0
        support = np.bincount(flat_targets, flat_work, count).astype(np.float32)
        np.subtract((support + responsibility[:, 0]).take(targets), work, out=work)
        np.minimum(work, 0, out=work)
        work[:, 0] = support
        damp(availability)

        before, chosen = chosen, availability[:, 0] + responsibility[:, 0] > 0
        stable = stable + 1 if np.count_nonzero(before != chosen) <= tolerated else 0
        # Nothing flips either while close rivals are still being told apart, but then points favour them.
        if (
            stable >= schedule.stable_iterations
            and np.count_nonzero(~chosen[flat_targets[best_at]]) <= tolerated
        ):
            return chosen, iteration, True
    return chosen, schedule.max_iterations, stable >= schedule.stable_iterations


def _follow(targets: Array, scores: Array, chosen: Array) -> Array:
    """Give each point its most similar exemplar; one with none in reach stands for itself."""
    offers = np.where(chosen[targets], scores, np.float32(_NO_LINK))
    offers[:, 0] = np.where(chosen, np.inf, _NO_LINK / 2)
    return targets[np.arange(len(targets)), offers.argmax(axis=1)]
