"""From the distances to several sets of centres to one score, and from the scores to a threshold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from clustlib.kernels.arrays import Array
from clustlib.kernels.distances import squared_distances
from clustlib.kernels.sparse import squared_lengths
from clustlib.kernels.strikes import Points

_RIDGE = 0.05  # of the mean variance: keeps a direction with no spread from ruling the distance
_GAUSSIAN_TAIL = 0.01  # generous, since rows in ordinary tails are excused afterwards
_SCORE_BITS = 9  # a histogram bin is a float32 less these low bits: scores within 0.006% of each other
_SCORE_RANGE = np.array([2.0**-10, 2.0**22], np.float32)


class DistanceModel(NamedTuple):
    """How one member of the ensemble measures a row: 1 is as far out as its strike limit."""

    centres: Array
    weights: Array
    whitener: Array  # columns × columns for a Mahalanobis distance; empty for the weighted Euclidean one
    radius: float

    def measure(self, points: Points) -> Array:
        labels, distances = points.nearest(self.centres, self.weights)
        if self.whitener.size:
            distances = np.sqrt(squared_lengths((points.rows - self.centres[labels]) @ self.whitener))
        return distances / self.radius

    def blame(self, points: Points) -> Array:
        """Rows × columns: each column's part of the squared measure."""
        residuals = points.rows - self.centres[points.nearest(self.centres, self.weights)[0]]
        pull = residuals @ self.whitener @ self.whitener.T if self.whitener.size else residuals * self.weights
        return residuals * pull / self.radius**2


def fit_distance_model(
    sample: Points, centres: Array, weights: Array, kept_share: float, whiten: bool
) -> DistanceModel:
    whitener = np.zeros((0, 0))
    if whiten:
        labels, distances = sample.nearest(centres, weights)
        kept = distances <= np.quantile(distances, kept_share)
        residuals = (sample.rows[kept] - centres[labels[kept]]) * np.sqrt(weights)
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        spreads = np.sqrt(variances + max(_RIDGE * variances.mean(), 1e-12))
        whitener = np.sqrt(weights)[:, None] * axes / spreads
    measured = DistanceModel(centres, weights, whitener, 1.0).measure(sample)
    return DistanceModel(centres, weights, whitener, _typical(measured, kept_share))


def _typical(values: Array, share: float) -> float:
    """A quantile that stays positive where most rows are identical, and so lie on their centre."""
    quantile, upper = np.quantile(values, [share, 0.99])
    if quantile > 1e-4 * upper > 1e-9:
        return float(quantile)
    return float(values.mean()) if values.mean() > 1e-5 else 1e-2


def mean_measure(points: Points, distance_models: Sequence[DistanceModel], power: int = 1) -> Array:
    return np.mean([metric.measure(points) ** power for metric in distance_models], axis=0) ** (1 / power)


def gaussian_reach(dimensions: int, tail: float) -> float:
    """How many times its median distance from the centre a Gaussian's rows exceed with that probability."""
    return float(np.sqrt(chdtri(dimensions, tail) / chdtri(dimensions, 0.5)))


def ordinary_limit(scores: Array, dimensions: int) -> float:
    """Where ordinary scores end: a Gaussian's tail, or further if the lower half is spread more widely."""
    low, median = np.quantile(scores, [0.16, 0.5])
    gaussian = _typical(scores, 0.5) * gaussian_reach(dimensions, _GAUSSIAN_TAIL)
    return float(max(gaussian, median + 2 * (median - low)))


def heavy_tail_factor(scores: Array) -> float:
    """By how much to raise the ordinary limit, which is 1 in these scores, for data with a heavy tail.

    Otsu's split parts the tail from the rows beyond it. A thin tail is left flagged, or a few gross
    anomalies would hide the moderate ones.
    """
    ranked = np.sort(np.minimum(scores, 5))
    below = np.arange(1, len(ranked))
    above, totals = len(ranked) - below, np.cumsum(ranked)[:-1]
    between = below * above * np.square(totals / below - (ranked.sum() - totals) / above)
    split = float(np.clip(ranked[between.argmax() :][:2].mean(), 1, 3))
    spared = np.count_nonzero((scores > 1) & (scores <= split))
    return split if spared > 0.03 * len(scores) else 1.0


def _bins(scores: Array) -> Array:
    return np.clip(scores, *_SCORE_RANGE).astype(np.float32).view(np.int32) >> _SCORE_BITS


def score_histogram(scores: Array) -> Array:
    first, last = _bins(_SCORE_RANGE)
    return np.bincount(_bins(scores) - first, minlength=last - first + 1)


def histogram_threshold(histogram: Array, share: float) -> float:
    """The bin edge above which lies the nearest to that share of the rows; equal scores are never parted."""
    above = histogram.sum() - np.cumsum(histogram)
    last_kept = int(np.abs(above - share * histogram.sum()).argmin()) + _bins(_SCORE_RANGE)[0]
    return float(np.int32((last_kept + 1) << _SCORE_BITS).view(np.float32))


def silhouette(sample: Points, centres: Array, weights: Array) -> float:
    """The simplified silhouette: near 1 where rows are much nearer to one centre than to the next."""
    if len(centres) < 2:
        return 0.0
    scale = np.sqrt(weights)
    nearest, second = np.sort(squared_distances(sample.rows * scale, centres * scale), axis=1)[:, :2].T
    return float(1 - np.sqrt(nearest / np.maximum(second, 1e-12)).mean())
