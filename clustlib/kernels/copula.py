"""Whether a row's values go together as the columns' ranks usually do, whatever their distributions."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import chdtri, ndtr, ndtri

from clustlib.kernels.arrays import Array
from clustlib.kernels.sparse import squared_lengths
from clustlib.kernels.tails import Tail

_KNOTS = np.linspace(-4, 4, 129)  # normal scores: a sample of 20,000 rows reaches no further
_OUTSIDE = 0.0005  # of ordinary rows: a small part of what a review queue can bear


class Copula(NamedTuple):
    """A Gaussian copula."""

    values: Array  # columns × knots
    levels: Array  # the normal scores of those values; equal values get that of their middle rank
    whitener: Array  # scaled so that ordinary rows end at distance 1

    @classmethod
    def fit(cls, rows: Array) -> "Copula":
        count, width = rows.shape
        ranked = np.sort(rows.T)
        values = ranked[:, (ndtr(_KNOTS) * count).astype(int)]
        ranks = [
            own.searchsorted(at) + own.searchsorted(at, "right")
            for own, at in zip(ranked, values, strict=True)
        ]
        levels = ndtri(np.array(ranks) / (2 * count))
        scores = cls(values, levels, np.zeros(0)).normal_scores(rows)
        # Ties hide some of a column's variance. It is given back, as noise that no other column shares.
        covariance = np.atleast_2d(np.cov(scores.T, bias=True))
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 1) + 0.001 + 0.1 * width / count)
        whitener = solve_triangular(cholesky(covariance), np.eye(width))
        seen = Tail.of(np.sqrt(squared_lengths(scores @ whitener))).fence(_OUTSIDE)
        return cls(values, levels, whitener / max(chdtri(width, _OUTSIDE) ** 0.5, seen))

    def normal_scores(self, rows: Array) -> Array:
        return np.column_stack(list(map(np.interp, rows.T, self.values, self.levels)))

    def distances(self, normal_scores: Array) -> Array:
        return np.sqrt(squared_lengths(normal_scores @ self.whitener))
