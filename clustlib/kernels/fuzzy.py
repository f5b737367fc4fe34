"""Density-seeded, outlier-weighted fuzzy c-means (CN101763404).

Each `*_sums` function measures one block of weighted points; its results add up over blocks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.distances import dense, squared_distances, weighted_sums
from clustlib.kernels.sparse import squared_lengths


def spread_sums(points: Matrix, weights: Array) -> tuple[float, Array, float]:
    weights = weights.astype(np.float64)
    return float(weights.sum()), weights @ points, float(weights @ squared_lengths(points))


def density_radius(spread: tuple[float, Array, float], alpha: float) -> float:
    """α times half the root mean squared distance between two points."""
    total, vector, squares = spread
    mean_squared_distance = 2 * (squares / total - vector @ vector / total**2)
    return alpha / 2 * float(np.sqrt(max(mean_squared_distance, 1e-12)))


def closeness(points: Matrix, others: Matrix, radius: float) -> Array:
    """1 / (1 + d² / r²), points × others."""
    values = squared_distances(points, others)
    values += radius**2
    return np.divide(radius**2, values, out=values)


def density_sums(points: Matrix, weights: Array, candidates: Matrix, radius: float) -> Array:
    points, weights = points.astype(candidates.dtype), weights.astype(candidates.dtype)
    return weighted_sums(
        points, weights, candidates.shape[0], lambda some: closeness(some, candidates, radius)
    )


def density_seeds(candidates: Matrix, densities: Array, radius: float, count: int) -> Array:
    """The densest candidate, then the densest once that one's share is subtracted, and so on."""
    remaining = densities.astype(np.float64)
    seeds: list[int] = []
    while len(seeds) < count and np.isfinite(remaining).any():
        seeds.append(int(remaining.argmax()))
        near = closeness(candidates, candidates[seeds[-1:]], radius)[:, 0]
        # A negative peak would add density around the seed and draw every later seed to it.
        remaining -= abs(remaining[seeds[-1]]) * near
        remaining[near > 0.999] = remaining[seeds[-1]] = -np.inf
    return dense(candidates[seeds])


def memberships(squared: Array, fuzziness: float) -> Array:
    """From squared distances, rows × centres. Ratios to the nearest centre cannot overflow, whatever m."""
    floored = np.maximum(squared, 1e-20)
    shares = np.divide(floored.min(axis=1, keepdims=True), floored, out=floored)
    np.power(shares, 1 / (fuzziness - 1), out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def mean_entropy(shares: Array) -> float:
    """The patent's H, in bits."""
    return float(-(xlogy(shares, shares) + xlogy(1 - shares, 1 - shares)).sum() / np.log(2) / len(shares))


def uniform_entropy(count: int) -> float:
    """H where every membership is 1 / count: the value for no structure at all."""
    return mean_entropy(np.full((1, count), 1 / count))


@dataclass(frozen=True)
class Iterated:
    centres: Array
    iterations: int
    converged: bool


@dataclass(frozen=True)
class CMeans:
    fuzziness: float  # m
    outlier_weight: float  # λ
    tolerance: float  # ε
    max_iterations: int

    def rough(self) -> "CMeans":
        """For centres that are only a start: they have all but settled after a dozen iterations."""
        return replace(self, tolerance=max(0.01, self.tolerance), max_iterations=12)

    def centre_sums(self, points: Matrix, weights: Array, centres: Array) -> tuple[Array, Array]:
        """Σ Uᵐx and Σ Uᵐ, where U = λu + (1 − λ)u²."""
        # Transposed, so that the reductions over a few centres run along long rows of memory.
        shares = memberships(squared_distances(centres.astype(points.dtype), points).T, self.fuzziness)
        pull = (shares * (self.outlier_weight + (1 - self.outlier_weight) * shares)) ** self.fuzziness
        pull *= weights[:, None]
        return (pull.T @ points).astype(np.float64), pull.sum(axis=0, dtype=np.float64)

    def iterate(self, centres: Array, sums: Callable[[Array], tuple[Array, Array]]) -> Iterated:
        """Move the centres until none moves by ε. `sums` is `centre_sums` over all the points."""
        for iteration in range(1, self.max_iterations + 1):
            totals, mass = sums(centres)
            moved = np.divide(totals, mass[:, None], out=centres.astype(np.float64), where=mass[:, None] > 0)
            shift, centres = np.linalg.norm(moved - centres, axis=1).max(), moved
            if shift < self.tolerance:
                return Iterated(centres, iteration, True)
        return Iterated(centres, self.max_iterations, False)

    def fit(self, points: Matrix, centres: Array, weights: Array | None = None) -> Iterated:
        """The same on points held in memory."""
        counted = np.ones(points.shape[0], points.dtype) if weights is None else weights
        return self.iterate(centres, lambda current: self.centre_sums(points, counted, current))
