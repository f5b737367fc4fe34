"""Why a row of a table was flagged, in words that an auditor can check against the row."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from clustlib.kernels.arrays import Array
from clustlib.methods.anomalies.categories import Category, is_digest
from clustlib.methods.anomalies.numbers import INFINITE, MISSING
from clustlib.text.masking import masked

_NAMED_COLUMNS = 3
_LEAST_BLAME = 0.2  # of the most blamed column's, to be named too
_LEAST_CLUSTER = 20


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


def number_reason(names: Sequence[str], values: Array, blame: Array, own: Array, overall: Array) -> str:
    """The most blamed columns, each against the table's range if it is outside that, else its cluster's."""
    ranked = np.argsort(-blame, kind="stable")[: 2 * _NAMED_COLUMNS]
    blamed = [place for place in ranked.tolist() if blame[place] >= _LEAST_BLAME * blame[ranked[0]]]
    outside, inside = [], []
    for place in blamed:
        value = values[place]
        stated = f"{names[place]} = {_number(value)}"
        if not overall[place, 0] <= value <= overall[place, 1]:
            outside.append(f"{stated} (usually {_range(overall[place])})")
        elif not own[place, 0] <= value <= own[place, 1]:
            outside.append(f"{stated} (usually {_range(own[place])} in similar rows)")
        else:
            inside.append(f"{stated} (usually {_range(own[place])})")
    return "; ".join(outside[:_NAMED_COLUMNS]) or "unusual together: " + ", ".join(inside[:_NAMED_COLUMNS])


def state_reason(name: str, state: int, cell: object, counts: Array, overall: Array) -> str:
    if state == MISSING:
        return f"{name} is missing ({_frequency(counts[state], counts.sum())}; usually {_range(overall)})"
    fault = "infinite" if state == INFINITE else "not a number"
    return f"{name} = {_short(str(cell))} ({fault}; usually {_range(overall)})"


def category_reason(name: str, value: str, place: int, category: Category) -> str:
    count = category.counts[place] if place < len(category.counts) else 0
    frequency = "very rare" if category.unlisted and not count else _frequency(count, category.rows)
    common = category.counts[:3] >= 0.1 * category.counts[0]
    usual = [_short(each) or "missing" for each in category.values[: common.sum()] if not is_digest(each)]
    facts = f"{frequency}; usually {', '.join(usual)}" if usual else frequency
    return f"{name} {f'= {_short(value)}' if value else 'is missing'} ({facts})"


def _frequency(count: int, rows: int) -> str:
    return f"in {count:,} of {rows:,} rows" if count else f"never seen in {rows:,} rows"


def _range(ends: Array) -> str:
    return _between(*ends.tolist())


@lru_cache(maxsize=4096)
def _between(low: float, high: float) -> str:
    """To four digits, or as many more as tell the ends apart."""
    if low == high:
        return _number(low)
    digits = int(np.clip(np.log10(max(abs(low), abs(high)) / (high - low)) + 4, 4, 15))
    return " to ".join(_number(float(f"{end:.{digits}g}")) for end in (low, high))


def _number(value: float) -> str:
    return f"{value:.10g}" if abs(value) < 1e7 else f"{value:.15g}"


def _short(text: str) -> str:
    return masked(text)[:60] + "…" * (len(text) > 60)


def excerpt(names: Sequence[str], cells: Sequence[object]) -> str:
    """Of an ordinary row, so without its personal identifiers."""
    shown = (f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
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
