"""How unusual an outcome is for a group, from a table of counts: groups × outcomes.

A group's chances are its own counts plus some rows borrowed from the whole table (a Dirichlet prior). A row
never vouches for itself, so a fitted row and a new one are judged alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.rarity import MARGIN, isolated_share, rarity_score

_BORROWED = 10.0 ** np.arange(-2, 7.1, 0.25)  # from groups that tell all to groups that tell nothing
_TIMES_RARER = 5  # than by chance, to be flagged
_UNREMARKABLE = 0.5  # a lift above this is no sign of anything
LEAST_COUNT = 10  # of a value that is common enough to have habits


def count_pairs(groups: Array, outcomes: Array, shape: tuple[int, int]) -> Sparse:
    """Rows whose group or outcome lies outside the shape are not counted."""
    known = (groups < shape[0]) & (outcomes < shape[1])
    return sparse.csr_array((np.ones(known.sum(), np.int64), (groups[known], outcomes[known])), shape=shape)


def concentration(counts: Sparse) -> tuple[float, float]:
    """The rows to borrow that best predict a row left out, and the log likelihood gained over no groups."""
    cells = counts.tocoo()
    sizes, shares = counts.sum(axis=1)[cells.row], counts.sum(axis=0)[cells.col] / max(counts.sum(), 1)
    gains = [cells.data @ np.log(((cells.data - 1) / shares + own) / (sizes - 1 + own)) for own in _BORROWED]
    return float(_BORROWED[np.argmax(gains)]), float(max(gains))


@dataclass(frozen=True)
class Habits:
    counts: Sparse
    cyclic: bool = False  # outcomes are hours or weekdays, and by chance each is as likely as any other
    reach: int = 0  # how many neighbours on each side an outcome of a cycle is pooled with

    @cached_property
    def sizes(self) -> Array:
        return np.append(self.counts.sum(axis=1), 0)  # the last is that of any unknown group

    @cached_property
    def _pooled(self) -> Sparse:
        groups, outcomes = self.counts.shape
        pooled = self.counts.copy()
        for shift in range(1, self.reach + 1):
            for step in (shift, -shift):
                pooled = pooled + self.counts[:, np.roll(np.arange(outcomes), step)]
        pooled.resize((groups + 1, outcomes + 1))
        return pooled

    @cached_property
    def _totals(self) -> Array:
        return self._pooled.sum(axis=0)

    @cached_property
    def _borrowed(self) -> float:
        return concentration(self.counts)[0]

    def together(self, groups: Array, outcomes: Array) -> Array:
        """The rows of each group that have the outcome, or one within reach."""
        return self._pooled[groups, outcomes]

    def _lifts(self, groups: Array, outcomes: Array, times: int = 1) -> Array:
        """The outcome's chance in the group over its chance anywhere, had it been seen `times` as often."""
        rows, sizes, totals = max(self.sizes.sum(), 1), self.sizes[groups], self._totals[outcomes]
        seen = np.maximum(times * np.maximum(self.together(groups, outcomes), 1) - 1, 0)
        whole = np.maximum(totals + seen - self.together(groups, outcomes), 0.1) / rows
        chances = (seen + self._borrowed * whole) / (np.maximum(sizes - 1, 0) + self._borrowed)
        if self.cyclic:
            by_chance = (2 * self.reach + 1) / self.counts.shape[1]
            judged = (outcomes < self.counts.shape[1]) & (rows * by_chance >= LEAST_COUNT)
        else:
            by_chance, judged = np.maximum(totals, 1) / rows, np.minimum(sizes, totals) >= LEAST_COUNT
        return np.where(judged, chances / by_chance, 1)

    @cached_property
    def _ladder(self) -> tuple[Array, Array]:
        """The lifts of the counted rows, ascending, and the share of the rows before each."""
        cells = self.counts.tocoo()
        lifts = self._lifts(cells.row, cells.col)
        order = np.argsort(lifts)
        return lifts[order], np.append(0, np.cumsum(cells.data[order])) / cells.data.sum()

    def scores(self, groups: Array, outcomes: Array) -> Array:
        """Above 1 where the outcome is rare for the group, and few rows are anywhere near as rare."""
        lifts, scores = self._lifts(groups, outcomes), np.zeros(len(groups))
        if len(low := np.flatnonzero(lifts < _UNREMARKABLE)):
            (ladder, shares), rows = self._ladder, self.sizes.sum()
            near = np.minimum(self._lifts(groups[low], outcomes[low], MARGIN), _UNREMARKABLE)
            tails = np.maximum(shares[np.searchsorted(ladder, near, "right")], 1 / rows)
            scores[low] = rarity_score(tails, isolated_share(rows), 1 / lifts[low], _TIMES_RARER)
        return scores
