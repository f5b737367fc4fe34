"""A table's numeric columns as one matrix: read, centred, scaled, and with its gaps filled."""

from dataclasses import dataclass, replace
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
        places = np.nonzero(self.states)
        counts = np.zeros((self.states.shape[1], 4), np.int64)
        np.add.at(counts, (places[1], self.states[places]), 1)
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

    @classmethod
    def fit(cls, sample: Numbers) -> "Scaling":
        """The sample must be in random order. A few gross values move neither the centre nor the span."""
        values = np.where(sample.states == NUMBER, np.clip(sample.values, -1e300, 1e300), np.nan)
        plain = cls(
            np.nanmedian(values, axis=0), robust_span(values, 0.005, 0.05), np.zeros((1, values.shape[1]))
        )
        # The fullest rows first, and none so far out that it would make its borrower an anomaly.
        scaled = plain.scale(sample)
        unfit = (sample.states != NUMBER).sum(axis=1) + (np.abs(scaled) > 1.5).sum(axis=1)
        return replace(
            plain, donors=scaled[np.argsort(unfit, kind="stable")[: min(_DONORS, len(scaled) // 2)]]
        )

    def scale(self, numbers: Numbers) -> Array:
        """A gap takes the mean of the donors nearest in the other columns, so that it adds no strangeness."""
        with np.errstate(over="ignore"):
            rows = np.subtract(numbers.values, self.centre, order="C")
            np.clip(np.divide(rows, self.span, out=rows), -_FARTHEST, _FARTHEST, out=rows)
        gappy = np.flatnonzero(numbers.states.any(axis=1))
        present = numbers.states[gappy] == NUMBER
        known = np.where(present, rows[gappy], 0)
        distances = present @ np.square(self.donors).T - 2 * known @ self.donors.T
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :3]
        rows[gappy] = np.where(present, known, self.donors[nearest].mean(axis=1))
        return rows
