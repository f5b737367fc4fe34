"""Why a row of a table was flagged, in words that an auditor can check against the row."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

import numpy as np

from clustlib.kernels.arrays import Array
from clustlib.methods.anomalies.categories import is_digest
from clustlib.methods.anomalies.numbers import INFINITE, MISSING
from clustlib.text.masking import masked

_NAMED_COLUMNS = 3
_LEAST_BLAME = 0.2  # of the most blamed column's, to be named too
_LEAST_CLUSTER = 20
_BUSY = 0.25  # of an even share of the rows, for an hour or a day to be named as usual
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def usual_ranges(values: Array, clusters: Array, count: int) -> Array:
    """(clusters + 1) × columns × 2: the middle 98% of each cluster's values and, last, of all of them."""

    def middle(rows: Array, otherwise: Array) -> Array:
        enough = np.isfinite(rows).sum(axis=0) >= min(
            _LEAST_CLUSTER, np.isfinite(values).sum(axis=0).clip(1).min()
        )
        ranges = otherwise.copy()
        if enough.any():
            ranges[enough] = np.nanquantile(rows[:, enough], [0.01, 0.99], axis=0, method="nearest").T
        return ranges

    overall = middle(values, np.zeros((values.shape[1], 2)))
    return np.array([*(middle(values[clusters == cluster], overall) for cluster in range(count)), overall])


class Value(NamedTuple):
    name: str
    value: float
    overall: Array  # the usual range in the table, or among the row's peers
    own: Array  # in the row's cluster
    where: str  # who those peers are


def most_blamed(blame: Array) -> list[int]:
    """The columns to consider for a reason. One of negative blame holds no number."""
    ranked = np.argsort(-blame, kind="stable")[: 2 * _NAMED_COLUMNS]
    return [place for place in ranked.tolist() if blame[place] >= max(_LEAST_BLAME * blame[ranked[0]], 0)]


def number_reason(blamed: Sequence[Value]) -> str:
    """Each value against its overall range if it is outside that, else against its cluster's."""
    outside, inside = [], []
    for name, value, overall, own, peers in blamed:
        said = f"{name} = {_number(value)}"
        if not overall[0] <= value <= overall[1]:
            outside.append(f"{said} (usually {_range(overall)}{peers})")
        elif not own[0] <= value <= own[1]:
            outside.append(f"{said} (usually {_range(own)} in similar rows)")
        else:
            inside.append(f"{said} (usually {_range(own)}{peers})")
    if outside or len(inside) < 2:
        return "; ".join(outside[:_NAMED_COLUMNS]) or "".join(
            f"{own}, with few rows near it" for own in inside
        )
    return "unusual together: " + ", ".join(inside[:_NAMED_COLUMNS])


def stated(name: str, value: str) -> str:
    return f"{name} = {_short(value)}" if value else f"{name} is missing"


def where(values: Mapping[str, str]) -> str:
    return " where " + " and ".join(starmap(stated, values.items())) if values else ""


def state_reason(name: str, state: int, cell: object, counts: Array, overall: Array) -> str:
    if state == MISSING:
        return f"{name} is missing ({_frequency(counts[state], counts.sum())}; usually {_range(overall)})"
    fault = "infinite" if state == INFINITE else "not a number"
    return f"{name} = {_short(str(cell))} ({fault}; usually {_range(overall)})"


def category_reason(
    name: str, value: str, place: int, values: list[str], counts: Array, unlisted: int = 0, where: str = ""
) -> str:
    """`counts` are those of the `values`, in the table or in the group that `where` names."""
    count = counts[place] if place < len(counts) else 0
    frequency = "very rare" if unlisted and not count else _frequency(count, counts.sum() + unlisted)
    common = np.flatnonzero(counts >= 0.1 * counts.max())
    shown = [values[at] for at in common[np.argsort(-counts[common], kind="stable")[:3]] if at != place]
    usual = [_short(each) or "missing" for each in shown if not is_digest(each)]
    # Three of hundreds of vendors are no guide to what is usual.
    is_guide = usual and np.sort(counts[common])[-3:].sum() > (counts.sum() + unlisted) / 2
    return f"{stated(name, value)} ({frequency}{where}{'; usually ' + ', '.join(usual) if is_guide else ''})"


def time_reason(name: str, shown: str, place: int, counts: Array, where: str) -> str:
    """`counts` are by hour or by weekday."""
    unit = "day" if len(counts) == len(_WEEKDAYS) else "hour"
    busy = counts >= _BUSY * counts.mean()
    firsts, lasts = (np.flatnonzero(busy & ~np.roll(busy, shift)) for shift in (1, -1))
    spans = zip(firsts, np.roll(lasts, -int(busy[0] and busy[-1])), strict=True)
    if unit == "day":
        shown += f", a {_WEEKDAYS[place]}"
        usual = [" to ".join(dict.fromkeys(_WEEKDAYS[day] for day in span)) for span in spans]
    else:
        usual = [f"{first:02}:00 to {last:02}:59" for first, last in spans]
    facts = f"that {unit} is {_frequency(counts[place], counts.sum())}{where}"
    return f"{name} = {shown} ({facts}{'; usually ' + ', '.join(usual) if usual else ''})"


def duplicate_reason(names: Sequence[str], witness: str) -> str:
    same = ", ".join(names) if len(names) <= 2 * _NAMED_COLUMNS else f"{len(names):,} values"
    return f"duplicate: another row has the same {same}{witness and ', and ' + witness}"


def _frequency(count: int, rows: int) -> str:
    return f"in {count:,} of {rows:,} rows" if count else f"never seen in {rows:,} rows"


def _range(ends: Array) -> str:
    return _between(*ends.tolist())


@lru_cache(maxsize=4096)
def _between(low: float, high: float) -> str:
    """To three digits, or as many more as tell the ends apart."""
    if low == high:
        return _number(low)
    digits = int(np.clip(np.log10(max(abs(low), abs(high)) / (high - low)) + 3, 3, 15))
    return " to ".join(_number(float(f"{end:.{digits}g}")) for end in (low, high))


def _number(value: float) -> str:
    """As people write it: 15,000 and 0.00001."""
    if not 1e-12 < abs(value) < 1e18:
        return f"{value + 0.0:g}"
    return f"{Decimal(f'{value:.10g}' if abs(value) < 1e7 else f'{value:.15g}'):,f}"


def _short(text: str) -> str:
    return masked(text)[:60] + "…" * (len(text) > 60)


def excerpt(names: Sequence[str], cells: Sequence[object]) -> str:
    """Of an ordinary row, so without its personal identifiers."""
    shown = (_number(cell) if isinstance(cell, float) else str(cell) for cell in cells)
    return ", ".join(
        f"{name} = {_short(text)}"
        for name, text, cell in zip(names, shown, cells, strict=True)
        if cell not in (None, "") and masked(text) == text
    )


def cluster_traits(names: Sequence[str], ranges: Array) -> list[list[str]]:
    """For each cluster, in the place of keywords: the columns in which it is narrowest, with its ranges."""
    widths = ranges[..., 1] - ranges[..., 0]
    relative = np.divide(
        widths[:-1], widths[-1], out=np.full(widths[:-1].shape, np.inf), where=widths[-1] > 0
    )
    telling = np.argsort(relative, axis=1, kind="stable")[:, :_NAMED_COLUMNS]
    return [
        [f"{names[place]} {_range(own[place])}" for place in indices]
        for own, indices in zip(ranges[:-1], telling, strict=True)
    ]
