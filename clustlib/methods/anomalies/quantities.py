"""One numeric column: the scale that suits it, and what is usual in each of its peer groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array
from clustlib.kernels.tails import FEW_VALUES, fences, suits_logarithms, tails_off
from clustlib.methods.anomalies.peers import LEAST_PEERS, Peers

_USUAL_SHARE, _USUAL_ROWS = 0.002, 3  # zeros or refunds that are commoner than this are part of the trade
_TIERS = 8  # so few values are choices from a list, and the gaps between them mean nothing
_COMMON_SHARE = 0.005  # of a group: such a choice is inside the fences, as it would be if it were a category
_ZERO = -5.0  # where every group's usual zeros are put: apart from the other values, and together
_OWN_FENCE = 200  # rows from which a group's own tail counts for more than that of all groups
_ONE_SIDED = 0.8  # the mean sign of a column with under a tenth of refunds
_FARTHEST = 100.0  # the score beyond a fence of no width
_CENTRE, _SPREAD, _LOW, _HIGH = range(4)


@dataclass(frozen=True)
class Quantity:
    peers: Peers
    norms: Array  # groups × (centre, spread, low fence, high fence); fences are in spreads from the centre
    ranges: Array  # groups × 2: the middle 98% of the ordinary values, for reasons
    knee: float = 0.0  # values well above it are judged by their logarithm; 0 for a linear scale
    signs: tuple[int, ...] = ()  # on a logarithmic scale, the usual ones; sizes of each are judged alike
    has_zeros: bool = False  # zero means that there is nothing to report, and is no small value
    tails_off: bool = False  # so its tails are ordinary, up to the fences

    def _scaled(self, values: Array) -> Array:
        if not self.knee:
            return values
        return np.arcsinh(np.where(np.isin(np.sign(values), self.signs), 1, -1) * np.abs(values) / self.knee)

    def judge(self, values: Array, groups: Array) -> tuple[Array, Array]:
        """The values as K-means sees them, and how far out they are: 1 is on a fence."""
        norms = self.norms[groups].T if self.peers.columns else self.norms[0]
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self._scaled(values)
            residuals = (scaled - norms[_CENTRE]) / norms[_SPREAD]
            reach = np.minimum(residuals / np.where(residuals > 0, norms[_HIGH], norms[_LOW]), _FARTHEST)
        if self.has_zeros:
            residuals[values == 0], reach[values == 0] = _ZERO, 0
        return residuals if self.peers.columns else scaled, reach

    def saved(self, name: str) -> Saved:
        facts = [self.peers.columns, self.knee, self.signs, self.has_zeros, self.tails_off]
        arrays = {"keys": self.peers.keys, "norms": self.norms, "ranges": self.ranges}
        return Saved({name: facts}, {f"{name}.{part}": own for part, own in arrays.items()})

    @classmethod
    def restore(cls, saved: Saved, name: str) -> "Quantity":
        columns, knee, signs, *flags = saved.metadata[name]
        keys, norms, ranges = (saved.arrays[f"{name}.{part}"] for part in ("keys", "norms", "ranges"))
        return cls(Peers(tuple(columns), keys), norms, ranges, knee, tuple(signs), *flags)


def fit_quantity(
    values: Array, codes: Mapping[str, Array], columns: Sequence[str], share: float, linear: bool = False
) -> Quantity:
    """From finite values, and their rows' `codes`. That `share` of ordinary values may pass each fence."""
    values = np.clip(values, -1e150, 1e150)
    distinct, counts = np.unique(values, return_counts=True)
    usual = max(_USUAL_SHARE * len(values), _USUAL_ROWS)
    has_zeros = _has_spike_at_zero(distinct, counts, usual)
    judged = values != 0 if has_zeros else np.ones(len(values), bool)
    peers = Peers.fit(columns, {name: codes[name][judged] for name in columns})
    levels = peers.levels(codes, len(values))
    groups, count = levels[-1][judged], len(peers.keys) + 1
    quantity = Quantity(peers, np.zeros(0), np.zeros(0), has_zeros=has_zeros)
    is_one_sided = abs(np.sign(values[judged]).mean()) > _ONE_SIDED
    is_stepped = _is_stepped(counts, usual)
    if (
        not linear
        and len(distinct) > FEW_VALUES
        and (is_stepped or suits_logarithms(_relative_sizes(values, levels[-1]), is_one_sided))
    ):
        signs = tuple(sign for sign in (-1, 1) if np.count_nonzero(np.sign(values) == sign) >= usual)
        # Under the smallest ordinary sizes, so that it bends none of them.
        knee = float(np.quantile(np.abs(values[values != 0]), 0.02) / 4)
        quantity = replace(quantity, knee=knee, signs=signs)
    scaled, own_levels = quantity._scaled(values[judged]), [level[judged] for level in levels]
    centres, spreads = _centres_and_spreads(scaled, own_levels, count)
    residuals = (scaled - centres[groups]) / spreads[groups]
    pooled, ends = fences(residuals, share), np.zeros((count, 2))
    # A count may always be a step or two beyond the last that is common.
    slack = 2.0 if len(distinct) <= FEW_VALUES and (distinct % 1 == 0).all() else 0.0
    for group, rows in _all_members(own_levels):
        weight = len(rows) / (len(rows) + _OWN_FENCE) if group else 1
        own = fences((scaled[rows] - centres[group]) / spreads[group], share)
        # A few rows place their centre and spread roughly, and new rows lie further out than they do.
        ends[group] = (weight * own + (1 - weight) * pooled) * (1 + 3 / len(rows))
        steps = (_common(scaled[rows]) if is_stepped else np.zeros(0)) - centres[group]
        least = np.append(steps, [-slack, slack]) / spreads[group]
        ends[group] = min(ends[group, 0], least.min() - 1e-9), max(ends[group, 1], least.max() + 1e-9)
    quantity = replace(
        quantity,
        norms=np.column_stack([centres, spreads, ends]),
        tails_off=bool(quantity.knee) or is_stepped or tails_off(residuals),
    )
    ordinary, ranges = quantity.judge(values, levels[-1])[1] <= 1, np.zeros((count, 2))
    for group, rows in _all_members(levels):
        kept = rows[ordinary[rows]] if ordinary[rows].any() else rows
        ranges[group] = np.quantile(values[kept], [0.01, 0.99], method="nearest")
    return replace(quantity, ranges=ranges)


def _has_spike_at_zero(distinct: Array, counts: Array, usual: float) -> bool:
    """Whether zeros and other values are both usual, and zeros far commoner than the nearest of those."""
    zeros, others = counts[distinct == 0].sum(), counts[distinct != 0]
    if zeros < usual or others.sum() < max(usual, 2 * LEAST_PEERS):
        return False
    return bool(zeros > 3 * others[np.abs(distinct[distinct != 0]).argmin()])


def _is_stepped(counts: Array, usual: float) -> bool:
    """Whether a few values hold nearly all rows, as in a price list, or counts fall from the first on."""
    common = counts[counts >= usual]
    if len(common) <= _TIERS and common.sum() > 0.99 * counts.sum():
        return True
    rises = np.diff(counts) > 2 * np.sqrt(counts[1:] + counts[:-1])  # by two standard errors
    return bool(counts[0] > counts.sum() / 2 and counts[1:2].sum() > counts.sum() / 20 and not rises.any())


def _common(values: Array) -> Array:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts >= max(_COMMON_SHARE * len(values), 2 * LEAST_PEERS)]


def _members(groups: Array, parents: Array | None = None) -> Iterator[tuple[int, Array]]:
    """Each group with its rows; with `parents`, only those that are not the rows' groups there too."""
    rows = np.arange(len(groups)) if parents is None else np.flatnonzero(groups != parents)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    found, firsts = np.unique(groups[rows], return_index=True)
    return zip(found.tolist(), np.split(rows, firsts[1:]), strict=False)


def _all_members(levels: list[Array]) -> Iterator[tuple[int, Array]]:
    for parents, groups in zip([None, *levels], levels, strict=False):
        yield from _members(groups, parents)


def _relative_sizes(values: Array, groups: Array) -> Array:
    sizes = np.abs(values[values != 0])
    for _, rows in _members(groups[values != 0]):
        sizes[rows] /= np.median(sizes[rows])
    return sizes.clip(1e-300)


def _centre_and_spread(values: Array) -> tuple[float, float]:
    """The median, and the mean distance from it. The farthest tenth counts as no farther than the rest."""
    centre = np.median(values)
    distances = np.sort(np.abs(values - centre))
    return float(centre), float(np.minimum(distances, distances[int(0.9 * (len(values) - 1))]).mean())


def _centres_and_spreads(values: Array, levels: list[Array], count: int) -> tuple[Array, Array]:
    """A small group borrows its centre from the group that it lies in, and its spread from its like."""
    centres, spreads = (np.full(count, own) for own in _centre_and_spread(values))
    spreads[spreads == 0] = 1
    for parents, groups in pairwise(levels):
        found = [
            (own, parents[rows[0]], len(rows), *_centre_and_spread(values[rows]))
            for own, rows in _members(groups, parents)
        ]
        if not found:
            continue
        own, parent, sizes, centre, spread = map(np.array, zip(*found, strict=True))
        varied = spread > 0
        # Where each group has one value, as a price list has, a small change is a large one.
        logs = np.log(np.where(varied, spread / spreads[parent], 0.01))
        typical = np.median(logs[varied] if varied.any() else logs)
        logs = typical + _shrunk(np.where(varied, logs - typical, 0), 0.7 / sizes)  # its sampling variance
        spreads[own] = spreads[parent] * np.exp(logs)
        centres[own] = centres[parent] + _shrunk(centre - centres[parent], 2.5 * spread**2 / sizes)
    return centres, spreads


def _shrunk(offsets: Array, noise: Array) -> Array:
    """Empirical Bayes: each offset less the part that its noise, a variance, is likely to account for."""
    signal = np.maximum(np.mean(offsets**2 - noise), offsets**2 - noise).clip(1e-300)
    return offsets * (signal / (signal + noise))
