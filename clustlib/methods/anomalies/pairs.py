"""The checks of what goes with what: two categorical columns, or a group and its hours or weekdays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.pairings import Habits, concentration, count_pairs
from clustlib.methods.anomalies import clocks, reasons
from clustlib.methods.anomalies.records import Finding, Records, each_row

MOST_CELLS = 500_000  # distinct pairs that a model lists for two columns
_MOST_PAIRS = 12  # each takes a count and a look-up for every row
_LEAST_GAIN = 10  # in log likelihood: independent columns do not reach it by chance
_CYCLES = {"hour": (clocks.hours, 24, 1), "weekday": (clocks.weekdays, 7, 0)}  # with length and reach


class Pair(NamedTuple):
    group: str  # a categorical column; empty for the whole table
    outcome: str  # another, or a column of times
    cycle: str = ""  # which part of those times

    def codes(self, records: Records) -> tuple[Array, Array]:
        groups = records.codes[self.group] if self.group else np.zeros(len(records), np.int32)
        if self.cycle:
            return groups, _CYCLES[self.cycle][0](records.seconds[self.outcome])
        return groups, records.codes[self.outcome]

    def count(self, records: Records) -> Sparse:
        known = records.layout.categories
        outcomes = _CYCLES[self.cycle][1] if self.cycle else len(known[self.outcome].values)
        return count_pairs(
            *self.codes(records), (len(known[self.group].values) if self.group else 1, outcomes)
        )


def choose_pairs(sample: Records, candidates: Sequence[str], peer_columns: Sequence[str]) -> list[Pair]:
    """The columns that depend most on each other, and for each cycle the column that best explains it."""

    def telling(pairs: list[Pair]) -> list[Pair]:
        gains = {pair: concentration(pair.count(sample))[1] for pair in pairs}
        return sorted((pair for pair in pairs if gains[pair] > _LEAST_GAIN), key=lambda pair: -gains[pair])

    finest_first = sorted(candidates, key=lambda name: -len(sample.layout.categories[name].values))
    chosen = telling([Pair(*names) for names in combinations(finest_first, 2)])[:_MOST_PAIRS]
    for name, clock in sample.layout.clocks.items():
        for cycle in ["hour"] * clock.has_hours + ["weekday"] * clock.has_dates:
            best = telling([Pair(group, name, cycle) for group in peer_columns or candidates])
            chosen.append(best[0] if best else Pair("", name, cycle))
    return chosen


def added_counts(one: Sparse | None, other: Sparse | None) -> Sparse | None:
    """None from the moment that there are too many distinct pairs, so that the driver never holds them."""
    if one is None or other is None:
        return None
    return total if (total := one + other).nnz <= MOST_CELLS else None


@dataclass(frozen=True)
class PairCheck:
    pair: Pair
    habits: Habits

    @classmethod
    def of(cls, pair: Pair, counts: Sparse) -> "PairCheck":
        return cls(pair, Habits(counts, True, _CYCLES[pair.cycle][2]) if pair.cycle else Habits(counts))

    def finding(self, records: Records) -> Finding:
        (group, outcome, cycle), (groups, outcomes) = self.pair, self.pair.codes(records)
        counts = self.habits.counts

        @lru_cache(maxsize=256)
        def counts_of(group: int | None) -> Array:
            return counts.sum(axis=0) if group is None else counts[[group]].toarray()[0]

        def reason(row: int) -> str:
            known = self.habits.sizes[groups[row]] > 0
            own = counts_of(groups[row] if known else None)
            where = reasons.where({group: records.value(group, row)} if group and known else {})
            if cycle:
                shown = records.layout.clocks[outcome].show(records.seconds[outcome][row])
                return reasons.time_reason(outcome, shown, outcomes[row], own, where)
            values = records.layout.categories[outcome].values
            return reasons.category_reason(
                outcome, records.value(outcome, row), outcomes[row], values, own, where=where
            )

        return Finding(
            "odd_time" if cycle else "rare_pairing", self.habits.scores(groups, outcomes), each_row(reason)
        )

    def saved(self, name: str) -> Saved:
        return Saved({name: self.pair}) | Saved.of_sparse(name, self.habits.counts)

    @classmethod
    def restore(cls, saved: Saved, name: str) -> "PairCheck":
        return cls.of(Pair(*saved.metadata[name]), saved.sparse(name))
