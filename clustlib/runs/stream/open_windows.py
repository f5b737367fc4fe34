"""The windows whose rows the state holds, so that a later call can compute them again with more."""

from collections import Counter
from itertools import pairwise
from math import inf

import pyarrow as pa

from clustlib.engine.blocks import LocalBlocks
from clustlib.engine.progress import warn
from clustlib.engine.tables import conformed
from clustlib.methods.stream.repeats import KNOWN, row_keys, with_known
from clustlib.methods.stream.timeline import Timeline, is_within
from clustlib.runs.stream.folder import StreamFolder
from clustlib.runs.stream.revising import check_replay
from clustlib.settings.stream import StreamSettings

# A mistyped date must not close the window that is being filled. It is told by being this far ahead, which
# a weekend's pause is not, and by having next to no rows.
_AHEAD_WINDOWS, _THIN_SHARE = 7, 0.05


def reopened(folder: StreamFolder, given: Timeline, settings: StreamSettings) -> tuple[Timeline, float, int]:
    """The held rows that stay, the first window that may be computed, and how many stored rows go."""
    ledger, none = folder.ledger, Timeline.of(LocalBlocks([]))
    if not ledger:
        return none, -inf, 0
    closed = max((part.last for part in folder.overlapping(-inf, inf)), default=-(2**62))
    replay, bounds = settings.instant("replay_from"), settings.replaced
    if replay is not None and replay <= closed:
        return none, replay, check_replay(folder, given, replay, settings)
    if ledger.open is None:
        # No rows are held after a migration, but a call that has all of the last window's needs none.
        if bounds and given.counts.rows[closed] and bounds[0] <= closed < settings.calendar.floor(bounds[1]):
            return none, closed, check_replay(folder, given, closed, settings)
        return none, ledger.through if settings.window_size else closed + 1, 0
    rows, removed = folder.open_rows(), 0
    if bounds and settings.calendar.floor(bounds[0]) <= closed and ledger.open < bounds[1]:
        inside = rows.map(lambda table: table.filter(is_within(table, *bounds)))
        marked = with_known(inside, given.tables.map(row_keys))
        removed = marked.reduce(lambda table: int((~table[KNOWN].to_numpy()).sum()), empty=0)
        rows = rows.map(lambda table: table.filter(~is_within(table, *bounds)))
    return Timeline.of(rows), ledger.open, removed


def to_compute(
    held: Timeline, added: Timeline, first: float, removed: int, schema: pa.Schema, settings: StreamSettings
) -> tuple[Timeline, float]:
    """The rows to compute, and the first window that they replace. Held ones may just close."""
    if not held.counts.rows:
        return added, first
    last, counts = max(held.counts.rows), held.counts + added.counts
    closes = min([_first_open(counts.rows, settings), *added.counts.rows]) > last
    if not removed and (closes or not added.counts.rows):
        return added, last + 1
    return Timeline(
        held.tables.union(added.tables).map(lambda table: conformed(table, schema)), counts
    ), first


def keep_open(
    folder: StreamFolder, computed: Timeline, first: float, schema: pa.Schema, settings: StreamSettings
) -> int | None:
    """Hold the rows of the windows that stay open, and give the first of them."""
    opened, rows = folder.ledger.open if folder.ledger else None, computed.counts.rows
    if rows:
        opened = _first_open(rows, settings)
        folder.set_open_rows((held := computed.between(opened, inf)).tables, schema)
        if ahead := held.counts.total - rows[opened]:
            warn(
                f"{ahead:,} rows lie far ahead of {settings.show(opened)}, up to {settings.show(max(rows))}. "
                "If their times are wrong, remove them by a call without them whose --start and --end "
                "enclose them."
            )
    elif opened is not None and first <= opened:
        folder.set_open_rows(computed.tables, opened := None)
    return opened


def _first_open(rows: Counter[int], settings: StreamSettings) -> int:
    """The newest window, but for a few rows far ahead of it."""
    windows, ahead = sorted(rows, reverse=True), 0
    gap = inf if settings.window_size else _AHEAD_WINDOWS * settings.calendar.seconds
    for later, window in pairwise(windows):
        ahead += rows[later]
        if later - window >= gap and ahead <= _THIN_SHARE * rows[window]:
            return window
    return windows[0]
