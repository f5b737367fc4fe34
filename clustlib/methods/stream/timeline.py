"""Which window each row belongs to, and how many rows each window has."""

import time
from collections import Counter
from dataclasses import dataclass, field, fields
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.rows import by_key
from clustlib.engine.strings import as_texts, hash_strings, indices_in, valid_texts
from clustlib.engine.tables import resized
from clustlib.errors import InputError
from clustlib.io.source import HAS_OWN_ID
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.settings.stream import StreamSettings
from clustlib.settings.times import DAY, YEARS, parse_time, possible_orders
from clustlib.text.cleaning import Cleaner
from clustlib.text.masking import masked, masked_texts

TIME = columns.INTERNAL + "time"  # the user's times
WINDOW = columns.INTERNAL + "window"  # null where the time cannot be used
ROW_TIME, ROW_KEY = "row_time", "row_key"  # the key is equal where a row comes again
INSTANT = pa.timestamp("us", "UTC")

_STRAY_GAP = 2 * 365 * DAY  # longer than any pause between yearly rows
_STRAY_SHARE = 0.1  # more rows than this are a period of their own, however far from the others
_RANKED_ROWS = 20_000  # that one task puts in order


@dataclass(frozen=True)
class WindowCounts:
    rows: Counter[int] = field(default_factory=Counter)  # by window
    bytes: int = 0
    undated: int = 0

    def __add__(self, other: "WindowCounts") -> "WindowCounts":
        return WindowCounts(*(getattr(self, own.name) + getattr(other, own.name) for own in fields(self)))

    @property
    def total(self) -> int:
        return self.rows.total() + self.undated


@dataclass(frozen=True)
class Timeline:
    tables: Blocks[pa.Table]  # with `WINDOW`
    counts: WindowCounts

    @classmethod
    def of(cls, tables: Blocks[pa.Table]) -> "Timeline":
        return cls(tables, tables.reduce(_window_counts, empty=WindowCounts()))

    def between(self, first: float, last: float) -> "Timeline":
        """The rows of those windows, and of the ones between."""
        rows = Counter(
            {window: count for window, count in self.counts.rows.items() if first <= window <= last}
        )
        size = self.counts.bytes * rows.total() // max(1, self.counts.total)
        wanted = pc.field(WINDOW).isin(pa.array(rows, pa.int64()))
        return Timeline(rows_where(self.tables, wanted), WindowCounts(rows, size))

    @property
    def undated(self) -> Blocks[pa.Table]:
        return rows_where(self.tables, pc.field(WINDOW).is_null())


@dataclass(frozen=True)
class Arrivals:
    """A call's rows, masked and keyed, and what could not be placed among them."""

    timeline: Timeline
    date_order: str | None = None
    outside: int = 0  # left out by the start or the end
    example: str = ""  # of a time that cannot be used


def rows_where(tables: Blocks[pa.Table], wanted: pc.Expression) -> Blocks[pa.Table]:
    return tables.flat_map(lambda table: filter(len, [table.filter(wanted)]))


def window_type(settings: StreamSettings) -> pa.DataType:
    """Of `window_start` and `first_seen`: an instant, or for count windows the number of rows before."""
    return pa.int64() if settings.window_size else INSTANT


def window_column(windows: Array, settings: StreamSettings) -> pa.Array:
    return pa.array(
        windows.astype(np.int64) * (1 if settings.window_size else 1_000_000), window_type(settings)
    )


def window_numbers(starts: pa.ChunkedArray) -> Array:
    """The reverse; a missing one is 0."""
    return starts.cast(pa.int64()).fill_null(0).to_numpy() // (1 if starts.type == pa.int64() else 1_000_000)


def read_arrivals(tables: Blocks[pa.Table], settings: StreamSettings, stored: Counter[int]) -> Arrivals:
    """`stored` counts the stream's rows by window. Count windows are given later, by `with_count_windows`."""
    order = settings.date_order
    if not settings.window_size and not order:
        tables = tables.cache()
        order = _date_order(tables.reduce(_possible_orders))
    stamped = tables.map(partial(_stamped, settings, order)).cache()
    if settings.window_size:
        return Arrivals(Timeline.of(stamped.map(partial(_keyed_by_file, stamped.reduce(_file_sums)))))
    found = stamped.reduce(_window_counts)
    strays = _stray_windows(found.rows, stored, settings)
    timeline = Timeline.of(stamped.map(partial(_within_bounds, settings, strays)))
    example = settings.calendar.show(strays[0]) if strays else ""
    if found.undated:
        example = masked(stamped.reduce(_unread_example, max)) or example
    return Arrivals(timeline, order, found.total - timeline.counts.total, example)


def with_count_windows(tables: Blocks[pa.Table], first: int, rows_before: int, size: int) -> Blocks[pa.Table]:
    """The rows numbered in the files' order, in windows of that size, of which one starts at `first`."""
    lengths: Counter[str] = tables.reduce(
        lambda table: _by_file(table, table[columns.ROW], "max"), Counter.__or__, Counter()
    )
    names = pa.array(sorted(lengths), pa.string())
    starts = np.cumsum([0, *(lengths[name] for name in sorted(lengths))])

    def positions(table: pa.Table) -> Array:
        return starts[indices_in(names, table[columns.FILE])] + table[columns.ROW].to_numpy() - 1

    keys = int(starts[-1]) // _RANKED_ROWS + 1
    sizes = tables.reduce(
        lambda table: np.bincount(positions(table) // _RANKED_ROWS, minlength=keys), empty=0
    )
    before = rows_before + np.cumsum(sizes) - sizes

    def numbered(bucket: tuple[int, list[pa.Table]]) -> pa.Table:
        table = pa.concat_tables(bucket[1])
        ranks = before[bucket[0]] + np.argsort(np.argsort(positions(table)))
        return columns.with_columns(table, {WINDOW: ranks - (ranks - first) % size})

    routed = tables.flat_map(
        lambda table: (
            (key, table.take(rows)) for key, rows in by_key(positions(table) // _RANKED_ROWS, keys)
        )
    )
    return routed.shuffle(keys).map(numbered).map_partitions(resized).cache()


def _by_file(table: pa.Table, values: Array, how: str) -> Counter[str]:
    found = (
        pa.table({"file": table[columns.FILE], "value": values}).group_by("file").aggregate([("value", how)])
    )
    return Counter(dict(zip(*found.to_pydict().values(), strict=True)))


def _window_counts(table: pa.Table) -> WindowCounts:
    windows, rows = np.unique(table[WINDOW].drop_null().to_numpy(), return_counts=True)
    by_window = Counter(dict(zip(windows.tolist(), rows.tolist(), strict=True)))
    return WindowCounts(by_window, table.nbytes, table[WINDOW].null_count)


def _spellings(times: pa.ChunkedArray) -> pa.DictionaryArray:
    return valid_texts(as_texts(times)).dictionary_encode()


def _possible_orders(table: pa.Table) -> Counter[str]:
    """Among the dates whose year comes last: how many allow only `dmy`, only `mdy`, or `both`."""
    if table[TIME].type != pa.string():
        return Counter()
    spellings = _spellings(table[TIME]).dictionary
    spellings = spellings.filter(pc.match_substring_regex(spellings, r"^\s*\pN\pN?\PN")).to_pylist()
    return Counter(
        "both" if len(each) > 1 else each.pop() for each in map(possible_orders, spellings) if each
    )


def _date_order(orders: Counter[str]) -> str | None:
    if not orders or bool(orders["dmy"]) != bool(orders["mdy"]):
        return next((order for order in ("dmy", "mdy") if orders[order]), None)
    cause = "has both orders" if orders["dmy"] else "has dates such as 05/03/2024"
    raise InputError(
        f"The time column {cause}, so day and month can't be told apart. "
        "Set --date-order to dmy or mdy, or write dates like 2024-03-05."
    )


def _instants(times: pa.ChunkedArray, settings: StreamSettings, order: str | None) -> pa.Array:
    """Whole seconds; null where there is no time, or only the zero that stands for a missing one."""
    if pa.types.is_timestamp(times.type) and times.type.tz:
        seconds = times.cast(pa.int64()).fill_null(0).to_numpy() // 1_000_000
    else:
        spellings, zone = _spellings(times), settings.calendar.zone
        parsed = [parse_time(value, zone, order) for value in spellings.dictionary.to_pylist()]
        seconds = pa.array(parsed, pa.int64()).take(spellings.indices).fill_null(0).to_numpy()
    years = 1970 + seconds / (365.25 * DAY)
    return pa.array(seconds, mask=(years < YEARS.start) | (years >= YEARS.stop) | (abs(seconds) < DAY))


def _stamped(settings: StreamSettings, order: str | None, table: pa.Table) -> pa.Table:
    """The text is masked here, so that a row gives the same result now as when it is read from the state."""
    instants = windows = pa.nulls(len(table), pa.int64())
    if not settings.window_size:
        instants, calendar = _instants(table[TIME], settings, order), settings.calendar
        minutes, indices = np.unique(instants.fill_null(0).to_numpy() // 60, return_inverse=True)
        starts = np.array([calendar.floor(60 * minute) for minute in minutes.tolist()], np.int64)
        windows = pa.array(starts[indices], mask=instants.is_null().to_numpy(zero_copy_only=False))
    content, named = table[columns.FINGERPRINT].to_numpy().view(np.uint64), table[HAS_OWN_ID].to_numpy()
    keys = mix(mix(content + hash_strings(table[columns.ID]) * named) + mix(instants.fill_null(0).to_numpy()))
    texts = masked_texts(Cleaner(settings.strip_pattern).stripped(table[columns.TEXT].combine_chunks()))
    added = {ROW_TIME: pc.multiply(instants, 1_000_000).cast(INSTANT), ROW_KEY: keys.view(np.int64)}
    return columns.with_columns(table, added | {columns.TEXT: texts, WINDOW: windows})


def undated_keys(table: pa.Table) -> Array:
    """Without a time, a row is known by its text and its id, or else its place in its file."""
    content = table[columns.FINGERPRINT].to_numpy().view(np.uint64)
    return mix(content + hash_strings(table[columns.ID])).view(np.int64)


def _file_sums(table: pa.Table) -> Counter[str]:
    cells = mix(table[columns.FINGERPRINT].to_numpy().view(np.uint64) + mix(table[columns.ROW].to_numpy()))
    return _by_file(table, cells >> np.uint64(32), "sum")


def _keyed_by_file(sums: Counter[str], table: pa.Table) -> pa.Table:
    """In count windows, a row without an id comes again only with all of its file."""
    files = table[columns.FILE].combine_chunks().dictionary_encode()
    own = mix(np.array([sums[name] for name in files.dictionary.to_pylist()]))[files.indices.to_numpy()]
    placed = mix(own + table[columns.ROW].to_numpy().view(np.uint64)).view(np.int64)
    return columns.with_columns(table, {ROW_KEY: np.where(table[HAS_OWN_ID], table[ROW_KEY], placed)})


def _unread_example(table: pa.Table) -> str:
    unread = _spellings(table[TIME].filter(table[WINDOW].is_null())).dictionary
    return str(pc.max(unread).as_py() or "")[:60]


def _stray_windows(rows: Counter[int], stored: Counter[int], settings: StreamSettings) -> list[int]:
    """The windows of a few rows that lie years from all the others, or in the future when those do not."""
    every = rows + stored
    windows, tomorrow = np.array(sorted(every), np.int64), time.time() + DAY
    cuts = np.flatnonzero((np.diff(windows) >= _STRAY_GAP) | np.diff(windows > tomorrow)) + 1
    start, end = settings.replaced or (0, 0)
    future, far = list[int](), list[int]()
    for period in (each.tolist() for each in np.split(windows, cuts) if len(cuts)):
        size = sum(every[window] for window in period)
        if any(stored[window] for window in period) or (start <= period[-1] and period[0] < end and end):
            continue
        if period[0] > tomorrow and windows[0] <= tomorrow and (stored or 2 * size <= every.total()):
            future += period
        # A stream that was paused for years goes on with a call that has mostly such rows.
        elif size <= _STRAY_SHARE * every.total() and not (
            period[0] > max(stored or [0]) and 2 * size > rows.total()
        ):
            far += period
    # An archive may be thin everywhere, and then no part of it is stray.
    return sorted(future + far * (sum(rows[window] for window in far) <= 2 * _STRAY_SHARE * every.total()))


def _within_bounds(settings: StreamSettings, strays: list[int], table: pa.Table) -> pa.Table:
    is_stray = pc.is_in(table[WINDOW], pa.array(strays, pa.int64()))
    windows = pc.if_else(is_stray, None, table[WINDOW])
    keys = np.where(windows.is_null().to_numpy(), undated_keys(table), table[ROW_KEY].to_numpy())
    table = columns.with_columns(table, {WINDOW: windows, ROW_KEY: keys})
    if settings.bounds == (None, None):
        return table
    return table.filter(is_within(table, *settings.bounds) | table[WINDOW].is_null().to_numpy())


def is_within(table: pa.Table, start: int | None, end: int | None) -> Array:
    seconds = window_numbers(table[ROW_TIME])
    return (seconds >= (-np.inf if start is None else start)) & (seconds < (np.inf if end is None else end))
