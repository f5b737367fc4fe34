"""K-means in which a row too far from its centre gets a strike (CN109522926, steps 5 to 9).

Blocks are immutable, so no row stores its strikes: they are counted again from the rounds played so far.
The same count judges a new row.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clustlib.kernels.arrays import Array
from clustlib.kernels.sparse import group_sums

_CHUNK_CELLS = 1 << 17


def in_chunks(rows: Array) -> list[Array]:
    """Pieces that stay in the CPU's cache while every member of an ensemble reads them."""
    return np.array_split(rows, min(rows.size // _CHUNK_CELLS, len(rows) // 1000) + 1)


class Points:
    """A block of rows, with what every member of an ensemble needs from it worked out once."""

    def __init__(self, rows: Array) -> None:
        self.rows = np.asarray(rows, np.float64)

    @cached_property
    def squares(self) -> Array:
        return np.square(self.rows)

    def nearest(self, centres: Array, weights: Array) -> tuple[Array, Array]:
        """Each row's nearest centre (the first of equals) and its distance √Σ w (x − c)² to it."""
        # Centres × rows, since NumPy reduces a short axis many times faster when it is the first.
        partial = (centres * (-2 * weights)) @ self.rows.T
        partial += (np.square(centres) @ weights)[:, None]
        least = partial.min(axis=0)
        countdown = np.arange(len(centres), 0, -1, dtype=np.int16)
        labels = len(centres) - ((partial == least) * countdown[:, None]).max(axis=0)
        return labels, np.sqrt(np.maximum(least + self.squares @ weights, 0))


class Round(NamedTuple):
    centres: Array
    limits: Array  # per centre, the distance beyond which a row gets a strike


def count_strikes(rows: Array, rounds: Sequence[Round], weights: Array, out_at: int) -> Array:
    """Each row's strikes over the rounds; a row leaves the count at `out_at`."""
    strikes = np.zeros(len(rows), np.int32)
    for played in rounds:
        playing = np.flatnonzero(strikes < out_at)
        labels, distances = Points(rows[playing]).nearest(played.centres, weights)
        strikes[playing] += distances > played.limits[labels]
    return strikes


def seed_sums(points: Points, seeds: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Per seed: the count, sum and sum of squared weighted lengths of the rows nearest to it."""
    labels, _ = points.nearest(seeds, weights)
    lengths = np.bincount(labels, points.squares @ weights, len(seeds))
    return np.bincount(labels, minlength=len(seeds)), group_sums(points.rows, labels, len(seeds)), lengths


def distance_sums(points: Points, centres: Array, weights: Array, strikes: Array, out_at: int) -> Array:
    """Per centre: the count of the rows still in play, and the sum of their distances."""
    labels, distances = points.nearest(centres, weights)
    playing = strikes < out_at
    return np.array([np.bincount(labels, each, len(centres)) for each in (playing, playing * distances)])


def round_sums(
    points: Points, played: Round, weights: Array, strikes: Array, out_at: int
) -> tuple[Array, Array, float]:
    """Of the rows that survive this round: the count and sum per centre, and the squared error."""
    labels, distances = points.nearest(played.centres, weights)
    kept = strikes + (distances > played.limits[labels]) < out_at
    # With few centres, a dense product beats building a sparse one several times over.
    members = (
        np.where(kept, labels, -1) == np.arange(len(played.centres), dtype=labels.dtype)[:, None]
    ).astype(float)
    return members.sum(axis=1), members @ points.rows, float(np.square(distances) @ kept)


def moved_centres(sizes: Array, totals: Array, least_share: float) -> Array:
    """The means of the clusters, without those that are empty or under a share of the kept rows."""
    stays = (sizes > 0) & (sizes >= least_share * sizes.sum())
    return totals[stays] / sizes[stays, None]


def past_rounding(limits: Array) -> Array:
    """Limits nudged outward, so that rounding never decides the strike of a row that is exactly on one."""
    return limits * (1 + 1e-9) + 1e-6
