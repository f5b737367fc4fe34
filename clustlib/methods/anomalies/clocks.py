"""Times from Arrow columns, as seconds on the wall clock. No result depends on the session's zone."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.strings import as_texts, valid_texts
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array
from clustlib.methods.anomalies.cells import matches
from clustlib.settings.times import DAY, HOUR, parse_time, possible_orders, zone_named

_MINUTES = r"^(?P<before>.*?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)?(?P<after>.*)$"
_NO_DATE = r"^\s*\d\d?:\d\d"
_LOG_DATE = r"^\[?(\d\d?)/([A-Za-z]{3})/(\d{4}):([^\]]*)\]?$"  # as web servers write it
_EPOCH = datetime(1970, 1, 1)


class Clock(NamedTuple):
    """How a column of times is read, and what it tells."""

    zone: str  # in which instants are read; a time without an offset is taken as it stands
    date_order: str = "mdy"
    has_hours: bool = False
    has_dates: bool = False
    has_offsets: bool = False

    @classmethod
    def fit(cls, column: pa.ChunkedArray, zone: str) -> "Clock":
        texts = valid_texts(as_texts(column)).drop_null()
        year_last = texts.filter(matches(texts, r"^\s*\d\d?[-/.]\d\d?[-/.]\d{4}")).unique().to_pylist()
        orders = {"dmy", "mdy"}.intersection(*filter(None, map(possible_orders, year_last)))
        clock = cls(zone, max(orders, default="mdy"))
        seconds = clock.read(column)
        if (known := np.isfinite(seconds)).sum() < max(len(texts) / 2, 1):
            return clock
        elsewhere = clock._replace(zone="Etc/GMT+1" if zone == "UTC" else "UTC").read(column)
        return clock._replace(
            has_hours=bool((seconds[known] % DAY > 0).mean() > 0.5),
            has_dates=bool((len(orders) == 1 or not year_last) and matches(texts, _NO_DATE).mean() < 0.5),
            has_offsets=bool((np.abs(seconds - elsewhere) > 0).any()),
        )

    def read(self, column: pa.ChunkedArray) -> Array:
        """NaN where a cell is no time."""
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return self._on_the_wall(
                column if pa.types.is_timestamp(column.type) else column.cast("timestamp[s]")
            )
        if pa.types.is_duration(column.type):
            return np.full(len(column), np.nan)
        texts = as_texts(column)
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):  # most times are in ISO's spelling; a first cell tells quickly
                texts.drop_null()[:1].cast(kind)
                return self._on_the_wall(texts.cast(kind))
        with suppress(pa.ArrowInvalid):
            instants = epoch_seconds(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))
            if np.isfinite(instants).sum() == len(texts) - texts.null_count:
                return self._of_instants(instants)
        return self._parsed(valid_texts(texts))

    def _parsed(self, texts: pa.Array) -> Array:
        """Any spelling. Parsing is slow, so minutes and seconds are cut out and each hour is parsed once."""
        texts = pc.replace_substring_regex(texts, _LOG_DATE, r"\1 \2 \3 \4")
        texts = pc.replace_substring_regex(texts, f"({_NO_DATE})", r"2001-01-01 \1")
        before, minute, second, after = pc.extract_regex(texts, _MINUTES).flatten()
        hours = pc.coalesce(pc.binary_join_element_wise(before, after, ":00"), texts).fill_null("")
        encoded = hours.dictionary_encode()
        parsed = [_instant(text, self.zone, self.date_order) for text in encoded.dictionary.to_pylist()]
        minute, second = (
            pc.utf8_lpad(own.fill_null(""), 1, "0").cast(pa.int32()).to_numpy() for own in (minute, second)
        )
        return self._of_instants(np.array(parsed, float)[encoded.indices.to_numpy()] + 60 * minute + second)

    def _of_instants(self, instants: Array) -> Array:
        whole = pa.array(np.floor(instants), from_pandas=True).cast(pa.int64())
        return self._on_the_wall(whole.cast(pa.timestamp("s", "UTC")))

    def _on_the_wall(self, stamps: pa.Array) -> Array:
        if stamps.type.tz and self.zone != "UTC":
            stamps = pc.local_timestamp(stamps.cast(pa.timestamp(stamps.type.unit, self.zone)))
        ticks = stamps.cast(pa.int64()).to_numpy(zero_copy_only=False)
        return (ticks // 1000 ** ["s", "ms", "us", "ns"].index(stamps.type.unit)).astype(float)

    def show(self, seconds: float) -> str:
        pattern = " ".join(["%Y-%m-%d"] * self.has_dates + ["%H:%M"] * self.has_hours)
        moment = _EPOCH + timedelta(seconds=min(max(seconds, -6e10), 2.5e11))  # the years that Python has
        return moment.strftime(pattern) + f" {self.zone}" * self.has_offsets


@lru_cache(maxsize=1 << 16)
def _instant(text: str, zone: str, date_order: str) -> int | None:
    with suppress(InputError):  # an ambiguous zone is no reason to refuse a table
        return parse_time(text, zone_named(zone), date_order)
    return None


def epoch_seconds(numbers: Array) -> Array:
    """Epoch seconds to nanoseconds of the years 2001 to 2065, as seconds; NaN for any other number."""
    seconds = np.maximum(numbers, 1)
    seconds /= 1000.0 ** np.clip(np.floor(np.log10(seconds) / 3) - 3, 0, 3)
    return np.where((seconds >= 1e9) & (seconds < 3e9), seconds, np.nan)


def hours(seconds: Array) -> Array:
    """0 to 23, and 24 for no time."""
    return _in_cycle(seconds / HOUR, 24)


def weekdays(seconds: Array) -> Array:
    """0 for Monday to 6, and 7 for no time."""
    return _in_cycle(seconds / DAY + _EPOCH.weekday(), 7)


def _in_cycle(steps: Array, length: int) -> Array:
    known = np.isfinite(steps)
    return np.where(known, np.floor(np.where(known, steps, 0)).astype(np.int64) % length, length)
