"""The passes of entropy-seeded K-means. Several members, each a K and a metric, share every pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.progress import stage, warn
from clustlib.kernels import entropy, strikes
from clustlib.kernels.arrays import Array
from clustlib.kernels.strikes import Points, Round
from clustlib.settings.anomalies import AnomalySettings

FULL_PASSES = 5  # the most iterations over all rows, once the sample has converged
_LEAST_SIZE = 0.8  # of the mean size: a smaller cluster may be anomalies, and loses its centre


@dataclass(frozen=True)
class Member:
    count: int  # the K asked for; tiny clusters may have been dropped since
    centres: Array
    weights: Array
    rounds: tuple[Round, ...] = ()  # those whose strikes still count
    error: float = 0.0
    iterations: int = 0
    converged: bool = False

    def strikes(self, points: Points, out_at: int) -> Array:
        return strikes.count_strikes(points.rows, self.rounds, self.weights, out_at)


def weigh_columns(blocks: Blocks[Array], moments: entropy.Moments) -> Array:
    totals, logs = blocks.reduce(lambda rows: entropy.entropy_sums(rows.astype(np.float64), moments))
    return entropy.entropy_weights(totals, logs, moments.rows)


def fit_members(
    blocks: Blocks[Array],
    rows: int,
    sample: Array,
    seeding: Array,
    metrics: Sequence[Array],
    counts: Sequence[int],
    settings: AnomalySettings,
) -> list[Member]:
    """A member for each metric and K, iterated until it settles. `--clusters` overrides `counts`."""
    with stage("seed"):
        starts = _starts(
            blocks, sample, seeding, [settings.clusters] if settings.clusters else counts, settings
        )
    members = [Member(count, centres, weights) for weights in metrics for count, centres in starts.items()]
    with stage("iterate"):
        if settings.rule == "strikes":
            return _iterate(blocks, Points(sample), members, settings, settings.max_iterations)
        members = _iterate(LocalBlocks([sample]), Points(sample), members, settings, settings.max_iterations)
        if rows <= len(sample):
            return members
        restarted = [replace(member, converged=False) for member in members]
        # The first pass's error is compared with the sample's, which is known only so well.
        lenient = replace(settings, tolerance=max(settings.tolerance, 3 / len(sample) ** 0.5))
        refined = _iterate(blocks, Points(sample), restarted, lenient, FULL_PASSES)
        return [replace(new, converged=old.converged) for old, new in zip(members, refined, strict=True)]


def summary(members: Sequence[Member]) -> dict[str, Any]:
    converged, iterations = all(each.converged for each in members), max(each.iterations for each in members)
    if not converged:
        warn(f"The squared error still changed after {iterations} iterations. Raise --max-iterations.")
    return {"converged": converged, "iterations": iterations}


def _starts(
    blocks: Blocks[Array], sample: Array, weights: Array, counts: Sequence[int], settings: AnomalySettings
) -> dict[int, Array]:
    """For each K, the centroids of the tightest of k₁ clusters of all rows."""
    seeds = entropy.block_seeds(sample, settings.seed_blocks or max(32, 3 * max(counts)))
    sums = blocks.reduce(lambda rows: strikes.seed_sums(Points(rows), seeds, weights))
    spread_out = settings.rule == "ensemble"
    return {count: entropy.tightest_centroids(*sums, weights, count, spread_out) for count in counts}


def _iterate(
    blocks: Blocks[Array], sample: Points, members: list[Member], settings: AnomalySettings, most: int
) -> list[Member]:
    members = list(members)
    for _ in range(most):
        moving = [place for place, member in enumerate(members) if not member.converged]
        if not moving:
            break
        played = _play_round(blocks, sample, [members[place] for place in moving], settings)
        for place, member in zip(moving, played, strict=True):
            members[place] = member
    return members


def _play_round(
    blocks: Blocks[Array], sample: Points, members: list[Member], settings: AnomalySettings
) -> list[Member]:
    if settings.rule == "strikes":
        out_at, limits = (
            settings.strikes,
            [_mean_distances(blocks, each, settings.strikes) for each in members],
        )
    else:
        out_at, limits = 1, [_quantile_distances(sample, each, settings.kept_share) for each in members]
    rounds = [Round(member.centres, limit) for member, limit in zip(members, limits, strict=True)]

    def sums(rows: Array) -> tuple[tuple[Array, Array, float], ...]:
        points = Points(rows)
        return tuple(
            strikes.round_sums(points, played, member.weights, member.strikes(points, out_at), out_at)
            for member, played in zip(members, rounds, strict=True)
        )

    return [
        _after_round(member, played, *summed, settings)
        for member, played, summed in zip(members, rounds, blocks.reduce(sums), strict=True)
    ]


def _mean_distances(blocks: Blocks[Array], member: Member, out_at: int) -> Array:
    def sums(rows: Array) -> Array:
        points = Points(rows)
        return strikes.distance_sums(
            points, member.centres, member.weights, member.strikes(points, out_at), out_at
        )

    sizes, totals = blocks.reduce(sums)
    return strikes.past_rounding(totals / np.maximum(sizes, 1))


def _quantile_distances(sample: Points, member: Member, share: float) -> Array:
    limit = np.quantile(sample.nearest(member.centres, member.weights)[1], share)
    return strikes.past_rounding(np.full(len(member.centres), limit))


def _after_round(
    member: Member, played: Round, sizes: Array, totals: Array, error: float, settings: AnomalySettings
) -> Member:
    if settings.rule == "strikes":
        rounds, tolerance, least_share = (*member.rounds, played), settings.tolerance, 0.0
    else:
        error /= max(sizes.sum(), 1)  # a mean, so that the sample and all rows compare
        rounds, tolerance, least_share = (), settings.tolerance * error, min(0.1, _LEAST_SIZE / member.count)
    centres = strikes.moved_centres(sizes, totals, least_share)
    settled = bool(abs(error - member.error) <= tolerance)
    if not len(centres) or (settled and rounds):  # the patent stops before it moves the centres
        centres = member.centres
    return Member(member.count, centres, member.weights, rounds, error, member.iterations + 1, settled)
