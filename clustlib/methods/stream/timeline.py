"""Which window each row belongs to, and how many rows each window has."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import TimestampType

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.frames import table_blocks
from clustlib.engine.strings import hash_strings
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.settings.stream import StreamSettings
from clustlib.settings.times import YEARS, parse_time, possible_orders

TIME = columns.INTERNAL + "time"  # the user's times, or for count windows anything that orders the rows
WINDOW = columns.INTERNAL + "window"  # null where the time cannot be read
TEXT_HASH = columns.INTERNAL + "text_hash"

_ROW_BITS = 33  # monotonically_increasing_id puts the partition above these


@dataclass(frozen=True)
class Census:
    rows: Counter[int] = field(default_factory=Counter)  # by window
    bytes: int = 0
    undated: int = 0
    outside: int = 0  # left out by the start or the end
    checksum: int = 0  # of the ids and texts, in any order
    unread: tuple[str, ...] = ()  # an example from each block
    # Among the dates whose year comes last: how many allow only `dmy`, only `mdy`, or `both`.
    orders: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Census") -> "Census":
        total = Census(*(getattr(self, own.name) + getattr(other, own.name) for own in fields(self)))
        return replace(total, checksum=total.checksum % 2**64, unread=tuple(sorted(total.unread)[:1]))


@dataclass(frozen=True)
class Timeline:
    tables: Blocks[pa.Table]  # cached, with `WINDOW` and `TEXT_HASH`
    census: Census
    date_order: str | None

    def rows_of(self, window: int | None) -> Blocks[pa.Table]:
        """Non-empty tables of one window's rows, or with None of those that have no window."""
        wanted = pc.field(WINDOW).is_null() if window is None else pc.field(WINDOW) == window
        return self.tables.flat_map(lambda table: filter(len, [table.filter(wanted)]))

    def later_by(self, rows: int) -> "Timeline":
        """Count windows, numbered as if that many rows had come before."""
        tables = self.tables.map(
            lambda table: columns.with_columns(table, {WINDOW: pc.add(table[WINDOW], rows)})
        )
        moved = Counter({window + rows: count for window, count in self.census.rows.items()})
        return Timeline(tables, replace(self.census, rows=moved), None)


def window_type(settings: StreamSettings) -> pa.DataType:
    """Of `window_start` and `first_seen`: an instant, or for count windows the number of rows before."""
    return pa.int64() if settings.window_size else pa.timestamp("us", "UTC")


def window_column(windows: Array, settings: StreamSettings) -> pa.Array:
    return pa.array(
        windows.astype(np.int64) * (1 if settings.window_size else 1_000_000), window_type(settings)
    )


@contextmanager
def open_timeline(frame: DataFrame, settings: StreamSettings) -> Iterator[Timeline]:
    """The rows from the start to the end, and those whose time cannot be read."""
    with ExitStack() as caches:
        if settings.window_size:
            frame = caches.enter_context(_numbered(frame))
        elif isinstance(frame.schema[TIME].dataType, TimestampType):
            frame = frame.withColumn(TIME, F.floor(F.unix_micros(TIME) / 1_000_000))
        else:
            frame = frame.withColumn(TIME, F.make_valid_utf8(F.col(TIME).cast("string")))
        tables = table_blocks(frame.withColumn(TEXT_HASH, F.xxhash64(columns.TEXT)), settings.driver_rows)

        def stamped(settings: StreamSettings) -> Timeline:
            pairs = caches.enter_context(tables.map(partial(_stamp, settings=settings)).cached())
            return Timeline(
                pairs.map(lambda pair: pair[0]), pairs.reduce(lambda pair: pair[1]), settings.date_order
            )

        timeline = stamped(settings)
        if timeline.census.orders:
            timeline = stamped(replace(settings, date_order=_told_apart(timeline.census.orders)))
        census = timeline.census
        if not census.rows and not census.outside:
            example = f", such as {census.unread[0]!r}" if census.unread else ""
            raise InputError(
                f"No value of the time column can be read as a time{example}. "
                "Check --time-column; write times like 2024-03-05 08:00, or as epoch seconds."
            )
        yield timeline


@contextmanager
def _numbered(frame: DataFrame) -> Iterator[DataFrame]:
    """`TIME` as each row's rank in it, without gathering the rows in one task."""
    ranked = frame.orderBy(TIME).withColumn(TIME, F.monotonically_increasing_id()).persist()
    try:
        part = F.shiftright(TIME, _ROW_BITS)
        sizes = {row[0]: row[1] for row in ranked.groupBy(part).count().collect()}
        before = np.cumsum([0, *(sizes.get(number, 0) for number in range(max(sizes, default=0)))])
        yield ranked.withColumn(
            TIME, F.get(F.lit(before.tolist()), part.cast("int")) + F.col(TIME) % 2**_ROW_BITS
        )
    finally:
        ranked.unpersist()


def _told_apart(orders: Counter[str]) -> str:
    if bool(orders["dmy"]) != bool(orders["mdy"]):
        return "dmy" if orders["dmy"] else "mdy"
    cause = "has both orders" if orders["dmy"] else "has dates such as 05/03/2024"
    raise InputError(
        f"The time column {cause}, so day and month can't be told apart. "
        "Add --date-order dmy or --date-order mdy, or write dates like 2024-03-05."
    )


def _stamp(table: pa.Table, settings: StreamSettings) -> tuple[pa.Table, Census]:
    if settings.window_size:
        windows = pa.array(table[TIME].to_numpy() // settings.window_size * settings.window_size)
        selected, census = np.ones(table.num_rows, bool), Census()
    else:
        windows, selected, census = _time_windows(table[TIME].combine_chunks(), settings)
    table = columns.with_columns(table.drop_columns(TIME), {WINDOW: windows}).filter(selected)
    found, counts = np.unique(table[WINDOW].drop_null().to_numpy(), return_counts=True)
    rows = mix(hash_strings(table[columns.ID]) + table[TEXT_HASH].to_numpy().view(np.uint64))
    return table, replace(
        census,
        rows=Counter(dict(zip(found.tolist(), counts.tolist(), strict=True))),
        bytes=table.nbytes,
        undated=table[WINDOW].null_count,
        outside=int((~selected).sum()),
        checksum=int(rows.sum()),
    )


def _time_windows(times: pa.Array, settings: StreamSettings) -> tuple[pa.Array, Array, Census]:
    """Each row's window, whether the row is selected, and what could not be read."""
    calendar, encoded = settings.calendar, times.dictionary_encode()
    values = encoded.dictionary.to_pylist()
    if pa.types.is_integer(times.type):
        earliest, latest = ((year - 1970) * 365.25 * 86400 for year in (YEARS.start, YEARS.stop))
        parsed = [value if earliest <= value < latest else None for value in values]
    else:
        parsed = [parse_time(value, calendar.zone, settings.date_order) for value in values]
    unread = [str(value) for value, instant in zip(values, parsed, strict=True) if instant is None]
    allowed = [] if settings.date_order else list(filter(None, map(possible_orders, unread)))
    orders = Counter("both" if len(each) > 1 else each.pop() for each in allowed)

    instants = pa.array(parsed, pa.int64()).take(encoded.indices)
    seconds = instants.fill_null(0).to_numpy()
    minutes, places = np.unique(seconds // 60, return_inverse=True)
    starts = np.array([calendar.floor(60 * minute) for minute in minutes.tolist()], np.int64)
    undated = instants.is_null().to_numpy(zero_copy_only=False)
    start, end = settings.bounds
    inside = (seconds >= (-np.inf if start is None else start)) & (seconds < (np.inf if end is None else end))
    example = tuple(value[:60] for value in sorted(unread)[:1])
    return pa.array(starts[places], mask=undated), inside | undated, Census(unread=example, orders=orders)
