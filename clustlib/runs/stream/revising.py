"""How a call's rows stand to those that the stream holds: repeats, a replaced range, and late rows."""

from collections import Counter
from functools import partial
from math import inf

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks, caching
from clustlib.engine.progress import warn
from clustlib.engine.strings import hash_strings
from clustlib.engine.tables import conformed
from clustlib.errors import InputError
from clustlib.io.source import HAS_OWN_ID
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.methods.stream.fit import undated_rows
from clustlib.methods.stream.late import Changes, assign_late, changes_by, recounted, window_state
from clustlib.methods.stream.model import WINDOW_START, StreamModel
from clustlib.methods.stream.repeats import KNOWN, row_keys, unseen, with_known
from clustlib.methods.stream.timeline import (
    ROW_KEY,
    WINDOW,
    Timeline,
    is_within,
    undated_keys,
    window_numbers,
)
from clustlib.runs.stream.folder import StreamFolder
from clustlib.runs.stream.ledger import LATE, UNDATED, Part
from clustlib.settings.stream import StreamSettings

_LATE_WINDOWS = 30  # whose topics the driver holds at once


def new_rows(
    folder: StreamFolder, given: Timeline, held: Blocks[pa.Table], before: float, settings: StreamSettings
) -> tuple[Blocks[pa.Table], int]:
    """The rows that are neither `held` nor stored in a window `before` that one, and how many are."""
    windows = np.array(sorted(given.counts.rows))
    parts = [
        part
        for part in folder.overlapping(-inf, before - 1)
        if settings.window_size
        or np.searchsorted(windows, part.first) < np.searchsorted(windows, part.last + 1)
    ] + folder.of_kind(UNDATED) * bool(given.counts.undated)

    def kept(table: pa.Table) -> pa.Table:
        starts = table[WINDOW_START]
        return table.filter((window_numbers(starts) < before) | starts.is_null().to_numpy())

    keyed = folder.assignments((part for part in parts if part.has_keys), [ROW_KEY, WINDOW_START]).map(kept)
    tables, repeats = unseen(given.tables, keyed.map(row_keys).union(held.map(row_keys)))
    if older := [part for part in parts if not part.has_keys]:
        stored = (
            folder.assignments(older, [columns.ID, WINDOW_START]).map(kept).map(partial(_id_keys, settings))
        )
        tables, by_id = unseen(tables, stored, partial(_id_keys, settings))
        if by_id:
            warn(f"{by_id:,} rows count as stored, since an earlier clustlib stored their ids and no more.")
        repeats += by_id
    return tables, repeats


def _id_keys(settings: StreamSettings, table: pa.Table) -> Array:
    """For the rows of formats 1 and 2, which have no keys: the id, within its time window."""
    starts = table[WINDOW if WINDOW in table.column_names else WINDOW_START]
    windows = window_numbers(starts) * (not settings.window_size)
    if HAS_OWN_ID in table.column_names:  # `today.csv:17` names another row in each file, and matches none
        windows = windows + ~table[HAS_OWN_ID].to_numpy()
    return mix(hash_strings(table[columns.ID]) + mix(windows)).view(np.int64)


def check_replay(folder: StreamFolder, given: Timeline, window: int, settings: StreamSettings) -> int:
    """Refuse a replay that would discard windows unasked. Gives the number of rows that it has fewer."""
    stored = folder.assignments(folder.overlapping(window, inf), [WINDOW_START]).reduce(
        lambda table: Counter(window_numbers(table[WINDOW_START]).tolist()), empty=Counter()
    )
    stored = Counter({own: rows for own, rows in stored.items() if own >= window})
    if lost := sorted(stored.keys() - given.counts.rows.keys()):
        described = f"{len(lost):,} window(s) from {settings.show(lost[0])} to {settings.show(lost[-1])}"
        if not settings.discard_windows:
            raise InputError(
                f"The input has no rows for {described}, which the replay would discard. "
                "Give their rows too, or add --discard-windows."
            )
        warn(f"{described} are discarded. Run them again to bring them back.")
    return (stored - given.counts.rows).total()


def remove_unlisted(
    folder: StreamFolder, given: Timeline, before: float, settings: StreamSettings
) -> tuple[Changes, int]:
    """Take from the closed windows the rows of the replaced range that the call does not have."""
    changes, removed = Changes(), 0
    if not settings.replaced:
        return changes, removed
    start, end = settings.replaced
    for part in folder.overlapping(settings.calendar.floor(start), min(end, before) - 1):
        with caching():
            keys = row_keys if part.has_keys else partial(_id_keys, settings)
            marked = with_known(folder.assignments([part]), given.tables.map(keys), keys)
            split = marked.map(partial(_kept_and_gone, part, settings)).cache()
            gone, count = split.reduce(lambda both: (changes_by(both[1]), len(both[1])), empty=(Changes(), 0))
            if count:
                folder.set_rows(part, split.map(lambda both: both[0]))
                changes.subtract(gone)
                removed += count
    return changes, removed


def _kept_and_gone(part: Part, settings: StreamSettings, table: pa.Table) -> tuple[pa.Table, pa.Table]:
    assert settings.replaced
    start, end = settings.replaced
    if part.has_keys:
        inside = is_within(table, start, end)
    else:  # with no time of its own, a row is inside if all of its window is
        windows = window_numbers(table[WINDOW_START])
        inside = (windows >= start) & (windows < settings.calendar.floor(end))
    gone, table = inside & ~table[KNOWN].to_numpy(), table.drop_columns(KNOWN)
    return table.filter(~gone), table.filter(gone)


def revise_undated(folder: StreamFolder, new: Timeline, schema: pa.Schema) -> None:
    """All rows without a usable time are one part. One that has now come with a time leaves it."""
    parts = [part for part in folder.of_kind(UNDATED) if part.has_keys]
    dated = new.between(-inf, inf).tables.map(undated_keys) if parts else LocalBlocks([])
    marked = with_known(folder.assignments(parts), dated)
    if new.counts.undated or marked.reduce(lambda table: int(table[KNOWN].to_numpy().sum()), empty=0):
        rows = marked.map(lambda table: table.filter(~table[KNOWN].to_numpy())).union(undated_rows(new))
        folder.add_rows(UNDATED, 0, 0, rows.map(lambda table: conformed(table, schema)).cache(), schema)
        for part in parts:
            folder.remove(part)


def add_late(
    folder: StreamFolder, late: Timeline, model: StreamModel, schema: pa.Schema, settings: StreamSettings
) -> None:
    windows = sorted(late.counts.rows)
    for some in (windows[at : at + _LATE_WINDOWS] for at in range(0, len(windows), _LATE_WINDOWS)):
        parts = [part for part in folder.parts if any(part.first <= window <= part.last for window in some)]
        states = {own.window: window_state(own) for own in folder.updates(parts) if own.window in some}
        if bare := [window for window in some if window not in states]:
            warn(
                f"{settings.show(bare[0])} had no topics, so its rows can only join the live ones. "
                f"To find its own, give all rows from then on with --replay-from {settings.show(bare[0])}."
            )
        with caching():
            rows = late.between(some[0], some[-1]).tables
            assigned = rows.map(partial(assign_late, model, states, settings)).cache()
            part = folder.add_rows(LATE, some[0], some[-1], assigned, schema)
            recount(folder, assigned.reduce(changes_by), model, settings, part)


def recount(
    folder: StreamFolder,
    changes: Changes,
    model: StreamModel,
    settings: StreamSettings,
    late: Part | None = None,
) -> None:
    """Keep the sizes in `topics/` true to the assignments."""
    windows = {window for window, *_ in changes}
    parts = [
        p for p in folder.parts if p.has_topics and any(p.first <= window <= p.last for window in windows)
    ]
    *tables, added = recounted(list(map(folder.topics, parts)), changes, model, settings)
    for part, table in zip(parts, tables, strict=True):
        folder.set_topics(part, table)
    if late and len(added):
        folder.set_topics(late, added)
