"""A table's numeric columns as one matrix: read, centred, scaled, and with its gaps filled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustlib.kernels.arrays import Array
from clustlib.methods.anomalies.cells import read_numbers

NUMBER, MISSING, UNREADABLE, INFINITE = range(4)  # the states of a cell
_DONORS = 256
_FARTHEST = 1e9  # in spans: keeps the squares of any value finite


class Numbers(NamedTuple):
    values: Array  # rows × columns, as read
    states: Array

    def state_counts(self) -> Array:
        """Columns × states."""
        indices = np.nonzero(self.states)
        counts = np.zeros((self.states.shape[1], 4), np.int64)
        np.add.at(counts, (indices[1], self.states[indices]), 1)
        counts[:, NUMBER] = len(self.states) - counts.sum(axis=1)
        return counts


def read_table(table: pa.Table, decimals: dict[str, str]) -> Numbers:
    """The columns named in `decimals`, each read with its decimal mark."""
    values = np.empty((len(decimals), len(table)))
    states = np.zeros(values.shape, np.int8)
    for place, (name, decimal) in enumerate(decimals.items()):
        numbers, unreadable = read_numbers(table[name], decimal)
        values[place] = numbers
        if not np.isfinite(numbers).all():
            states[place] = np.select(
                [unreadable, np.isnan(numbers), np.isinf(numbers)], [UNREADABLE, MISSING, INFINITE]
            )
    return Numbers(values.T, states.T)


def robust_span(values: Array, *tails: float) -> Array:
    """Each column's range less its tails: the last of `tails` that leaves any range."""
    shares = np.array([0, *tails])
    lows, highs = np.split(np.nanquantile(values, np.r_[shares, 1 - shares], axis=0), 2)
    span = np.ones(values.shape[1])
    for width in highs - lows:
        span = np.where(width > 0, width, span)
    return span


@dataclass(frozen=True)
class Scaling:
    centre: Array
    span: Array
    donors: Array  # scaled rows that lend their values to a row with gaps
    slopes: Array  # columns × columns: each column's regression on all the others

    @classmethod
    def fit(cls, sample: Numbers) -> "Scaling":
        """The sample must be in random order. A few gross values move neither the centre nor the span."""
        values = np.where(sample.states == NUMBER, np.clip(sample.values, -1e300, 1e300), np.nan)
        centre, span = np.nanmedian(values, axis=0), robust_span(values, 0.005, 0.05)
        with np.errstate(over="ignore"):
            scaled = (values - centre) / span
        # The fullest rows first, and none so far out that it would make its borrower an anomaly.
        unfit = np.count_nonzero(~(np.abs(scaled) <= 1.5), axis=1)
        fittest = scaled[np.argsort(unfit, kind="stable")[: len(scaled) // 2 + 1]].clip(-1.5, 1.5)
        for column, whole in zip(fittest.T, scaled.T, strict=True):
            # Usual values in turn: one constant would make the real values of a sparse column look strange.
            column[np.isnan(column)] = np.resize(whole[np.isfinite(whole)], np.isnan(column).sum()).clip(
                -0.5, 0.5
            )
        width = len(span)
        ridge = 1e-4 + 0.1 * width / len(fittest)
        precision = np.linalg.inv(np.cov(fittest.T, bias=True) + ridge * np.eye(width))
        return cls(centre, span, fittest[:_DONORS], np.eye(width) - precision / precision.diagonal()[:, None])

    def scale(self, numbers: Numbers) -> Array:
        with np.errstate(over="ignore"):
            rows = np.subtract(numbers.values, self.centre, order="C")
            np.clip(np.divide(rows, self.span, out=rows), -_FARTHEST, _FARTHEST, out=rows)
        if numbers.states.any():
            gappy = np.flatnonzero(numbers.states.any(axis=1))
            rows[gappy] = self._filled(rows[gappy], numbers.states[gappy] != NUMBER)
        return rows

    def _filled(self, rows: Array, gaps: Array) -> Array:
        """A gap should add no strangeness. It takes the median of three near donors: one may be odd."""
        known = np.where(gaps, 0, rows)
        distances = ~gaps @ np.square(self.donors).T - 2 * known @ self.donors.T
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :3]
        lent = [self._lent(self.donors[indices], known, gaps) for indices in nearest.T]
        return np.where(gaps, np.median(lent, axis=0), rows)

    def _lent(self, donors: Array, known: Array, gaps: Array) -> Array:
        """The donors' values, moved by regression on how the known values differ from theirs."""
        offsets = np.where(gaps, 0, known - donors).clip(-1, 1)
        for column in np.tile(np.flatnonzero(gaps.any(axis=0)), 3):
            offsets[gaps[:, column], column] = offsets[gaps[:, column]] @ self.slopes[column]
        return donors + offsets
