"""Bell-shaped groups of rows that are ordinary, however small or wide they are beside the others.

Distances to shared centres make a whole small or wide population look strange. Its rows are judged by its
own spread instead, unless the group is itself the anomaly: tiny, or small and far from everything else.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from clustlib.kernels.arrays import Array
from clustlib.kernels.outlier_scores import gaussian_reach
from clustlib.kernels.sparse import squared_lengths

_MAJOR_SHARE = 0.08  # a bell this large is ordinary wherever it lies
_MINOR_SHARE = 0.03  # a bell no larger than this never is
_LEAST_ROWS = 25
_MOST_GROUPS = 30
_MOST_CELLS = 120_000  # rows × columns that the mixture is fitted on
_TAIL = 0.0005


class GaussianComponent(NamedTuple):
    centre: Array
    whitener: Array  # scaled so that the group ends at distance 1

    def distances(self, rows: Array) -> Array:
        return np.sqrt(squared_lengths((rows - self.centre) @ self.whitener))


def inside_any(rows: Array, components: Sequence[GaussianComponent]) -> Array:
    inside = np.zeros(len(rows), bool)
    for component in components:
        inside |= component.distances(rows) <= 1
    return inside


def ordinary_components(shuffled: Array, seed: int) -> list[GaussianComponent]:
    """The ordinary groups among standardised rows that are in random order."""
    rows = shuffled[: np.clip(_MOST_CELLS // shuffled.shape[1], 1000, 5000)]
    if len(rows) < 2 * _LEAST_ROWS:
        return []
    labels = _mixture_labels(rows, seed)
    groups = [rows[labels == label] for label in np.unique(labels)]
    # Where the table is all small groups, small is the norm.
    usual_size = np.median(np.bincount(labels)[labels])
    major = [group for group in groups if len(group) >= min(_MAJOR_SHARE * len(rows), usual_size)]
    least = min(_MINOR_SHARE * len(rows), usual_size / 3)
    sizeable = [
        group for group in groups if len(group) > max(least, _LEAST_ROWS) and np.ptp(group, axis=0).all()
    ]
    fitted = [(group, _fit_bell(group)) for group in sizeable]
    shaped = [
        (group, component)
        for group, component in fitted
        if _is_bell_shaped(group[component.distances(group) <= 1])
    ]
    # In a table of other shapes, a bell is more likely a slice of some tail than a population.
    if sum(len(group) for group, _ in shaped) < len(rows) / 2:
        return []
    return [
        component
        for group, component in shaped
        if len(group) >= min(map(len, major)) or _belongs(group, major)
    ]


def _mixture_labels(rows: Array, seed: int) -> Array:
    """Each row's component in the Gaussian mixture of least BIC."""
    from sklearn.mixture import GaussianMixture  # slow to import, and only the driver needs it

    # Groups overlap only in a few dimensions, and there EM needs longer and is cheap.
    shape, tolerance = ("full", 2e-4) if rows.shape[1] <= 4 else ("diag", 1e-3 * rows.shape[1])
    best, best_count, chances = np.inf, 0, np.ones((len(rows), 1))
    for count in range(1, min(_MOST_GROUPS, len(rows) // _LEAST_ROWS) + 1):
        mixture = GaussianMixture(count, covariance_type=shape, tol=tolerance, max_iter=50, random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # of repeated rows, and of EM cut short
            mixture.fit(rows)
        if (criterion := mixture.bic(rows)) < best:
            best, best_count, chances = criterion, count, mixture.predict_proba(rows)
        elif count >= best_count + 3:
            break
    # Drawn, not the likeliest: a hard border would cut the tails off groups that overlap.
    draws = np.random.default_rng(seed).random((len(rows), 1))
    return (chances.cumsum(axis=1) < draws).sum(axis=1)


def _fit_bell(group: Array) -> GaussianComponent:
    from sklearn.covariance import oas

    centre, spread = group.mean(axis=0), group.std(axis=0)
    variances, axes = np.linalg.eigh(oas((group - centre) / spread)[0])
    whitener = axes / np.sqrt(variances) / spread[:, None]
    # Spreads estimated from few rows are rough, and new rows lie further out than the fitted ones.
    allowance = 1 + 1 / np.sqrt(len(group))
    reach = (
        np.median(GaussianComponent(centre, whitener).distances(group))
        * gaussian_reach(len(centre), _TAIL)
        * allowance
    )
    return GaussianComponent(centre, whitener / max(reach, 1e-9))


def _is_bell_shaped(group: Array) -> bool:
    """Whether the columns' skewness and kurtosis (Jarque and Bera's sum) are near a Gaussian's."""
    standard = (group - group.mean(axis=0)) / np.maximum(group.std(axis=0), 1e-12)
    departure = np.mean(standard**3, axis=0) ** 2 + (np.mean(standard**4, axis=0) - 3) ** 2 / 4
    by_chance = 12 / len(group) * (1 + 3 / np.sqrt(group.shape[1]))
    return bool(departure.mean() <= 0.1 + by_chance)


def _belongs(group: Array, major: list[Array]) -> bool:
    """Whether a minor group lies among the major ones, as one more population of the same kind."""
    unit = np.sqrt(np.mean([other.var(axis=0) for other in major], axis=0) + 1e-12)
    unit *= np.sqrt(len(unit))  # now the usual radius of a major group is 1
    centres = np.array([other.mean(axis=0) for other in major]) / unit
    radius = np.linalg.norm(group.std(axis=0) / unit)
    gap = cdist([group.mean(axis=0) / unit], centres).min()
    if radius > 1.25:
        # A wide group around a major one is its scatter of outliers, not a population.
        return bool(0.7 * radius < gap < 10 * radius)
    return bool(gap <= 1.25 * (cdist(centres, centres).max() + 2))
