"""The entropy weights of columns and the choice of initial centres (CN109522926, steps 3 and 4)."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from clustlib.kernels.arrays import Array


class Moments(NamedTuple):
    rows: int
    least: Array
    most: Array
    total: Array
    squares: Array

    @property
    def span(self) -> Array:
        return self.most - self.least

    @property
    def variance(self) -> Array:
        return np.maximum(self.squares / self.rows - np.square(self.total / self.rows), 0)


def column_moments(rows: Array) -> Moments:
    least, most = rows.min(axis=0, initial=np.inf), rows.max(axis=0, initial=-np.inf)
    return Moments(len(rows), least, most, rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows))


def merge_moments(one: Moments, other: Moments) -> Moments:
    least, most = np.minimum(one.least, other.least), np.maximum(one.most, other.most)
    return Moments(one.rows + other.rows, least, most, one.total + other.total, one.squares + other.squares)


def entropy_sums(rows: Array, moments: Moments) -> tuple[Array, Array]:
    """Σ x and Σ x ln x of each column, scaled to [0, 1]."""
    scaled = (rows - moments.least) / np.where(moments.span > 0, moments.span, 1)
    return scaled.sum(axis=0), np.einsum("ij,ij->j", scaled, np.log(scaled + np.finfo(float).tiny))


def entropy_weights(totals: Array, logs: Array, rows: int) -> Array:
    """Weights in proportion to 1 − entropy, summing to 1; a constant column gets 0."""
    varies = totals > 0
    if not varies.any():
        return np.zeros(len(totals))
    # With p = x / Σx, −Σ p ln p = (Σx ln Σx − Σ x ln x) / Σx: no second pass is needed to form p.
    entropy = (xlogy(totals, totals) - logs) / np.where(varies, totals, 1) / np.log(rows)
    information = np.where(varies, 1 - entropy, 0)
    return information / information.sum()


def block_seeds(shuffled: Array, blocks: int) -> Array:
    """One row from each of `blocks` equal blocks of rows that are in random order."""
    return shuffled[np.unique(np.arange(blocks) * len(shuffled) // blocks)]


def tightest_centroids(
    sizes: Array, totals: Array, squares: Array, weights: Array, count: int, spread_out: bool
) -> Array:
    """The centroids of the `count` seed clusters of least σ, the mean squared weighted distance.

    `squares` holds each cluster's sum of squared weighted lengths. With `spread_out`, σ is taken relative
    to the distance from the centroids already chosen, so that one dense region does not get them all.
    """
    # A cluster of a few outliers has a tiny σ, and must not become a centre.
    large = sizes >= max(sizes.sum() / len(sizes) / 2, 1)
    centroids = totals[large] / sizes[large, None]
    lengths = squares[large] / sizes[large]
    sigmas = lengths - np.square(centroids) @ weights
    # Copies of one row have no spread, but for a rounding error that depends on how the rows were split.
    sigmas = np.where(sigmas > 1e-9 * lengths, sigmas, 0)
    if not spread_out:
        return centroids[np.argsort(sigmas, kind="stable")[:count]]
    chosen = [int(sigmas.argmin())]
    gaps = np.full(len(sigmas), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.square(centroids - centroids[chosen[-1]]) @ weights)
        if not gaps.any():
            break
        chosen.append(int(np.divide(sigmas, gaps, out=np.full(len(gaps), np.inf), where=gaps > 0).argmin()))
    return centroids[chosen]
