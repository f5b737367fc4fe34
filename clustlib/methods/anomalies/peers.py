"""The groups within which a quantity is judged: the categorical columns that explain it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix

LEAST_PEERS = 5  # with fewer rows, an anomaly among them would be their norm
_MOST_COLUMNS = 3  # crossing more leaves too few rows in each group
_LEAST_GAIN = 0.05  # of the unexplained variance: less moves no fence by more than its own error
_NEARLY = 0.8  # of the best gain: a coarser column that has this much goes first, for its larger groups


class Peers(NamedTuple):
    """Groups by the first column, their subgroups by the second, and so on. Group 0 is the whole table."""

    columns: tuple[str, ...]
    keys: Array  # ascending hashes, of groups 1 and up

    @classmethod
    def fit(cls, columns: Sequence[str], codes: Mapping[str, Array]) -> "Peers":
        counted = [np.unique(keys, return_counts=True) for keys in _keys(columns, codes)]
        large = [keys[counts >= LEAST_PEERS] for keys, counts in counted]
        keys = np.unique(np.concatenate([np.zeros(0, np.uint64), *large]))
        return cls(tuple(columns) if len(keys) else (), keys)

    def levels(self, codes: Mapping[str, Array], rows: int) -> list[Array]:
        """Each row's group by no column, by one, by two…; where that is too small, its group before."""
        levels = [np.zeros(rows, np.intp)]
        for keys in _keys(self.columns, codes):
            places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            levels.append(np.where(self.keys[places] == keys, places + 1, levels[-1]))
        return levels


def _keys(columns: Sequence[str], codes: Mapping[str, Array]) -> Iterator[Array]:
    keys = np.zeros(1, np.uint64)
    for name in columns:
        keys = mix(keys + codes[name].astype(np.uint64))
        yield keys


def explaining_columns(values: Array, codes: Mapping[str, Array]) -> list[str]:
    """Those that best predict the level or the spread of a value that is left out. Ranks suit any scale."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    levels = ndtri((np.cumsum(counts) - counts / 2) / len(values))[which]
    residuals = [own - own.mean() for own in (levels, np.abs(levels))]
    groups, chosen = np.zeros(len(values), np.int64), list[str]()
    while len(chosen) < _MOST_COLUMNS:
        crossed = {
            name: np.unique(groups << 32 | own, return_inverse=True)[1] if chosen else own
            for name, own in codes.items()
            if name not in chosen
        }
        gains = {name: max(_gain(each, own) for each in residuals) for name, own in crossed.items()}
        least = max(_LEAST_GAIN + 10 / len(values), _NEARLY * max(gains.values(), default=0))
        if not (good := [name for name, gain in gains.items() if gain >= least]):
            break
        chosen.append(min(good, key=lambda name: crossed[name].max()))
        groups = crossed[chosen[-1]].astype(np.int64)
        residuals = [
            own - (np.bincount(groups, own) / np.bincount(groups).clip(1))[groups] for own in residuals
        ]
    return chosen


def _gain(residuals: Array, groups: Array) -> float:
    """The share of the variance that the other rows of a row's group explain."""
    sizes = np.bincount(groups)[groups]
    others = (np.bincount(groups, residuals)[groups] - residuals) / sizes * (sizes >= LEAST_PEERS)
    total = np.square(residuals).sum()
    return float(1 - np.square(residuals - others).sum() / total) if total > 1e-9 else 0.0
