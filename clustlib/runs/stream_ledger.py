"""The record of what a stream has committed, and the rules for what a new call may do to it."""

import json
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from clustlib.engine.progress import log, warn
from clustlib.errors import InputError
from clustlib.io.models import json_bytes
from clustlib.methods.stream.timeline import Census
from clustlib.settings.base import flag
from clustlib.settings.stream import StreamSettings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Part:
    """Consecutive windows, whose files all start with this name."""

    name: str
    first: int
    last: int
    rows: int
    skipped: dict[str, int]
    has_updates: bool = False
    has_snapshot: bool = False  # of the state after its last window


@dataclass(frozen=True)
class Call:
    """The windows that a call commits. It replaces all from `first` on."""

    first: int
    newest: int
    through: int  # the instant, or the number of rows, at which the next call may start
    newest_rows: int
    checksum: int


@dataclass(frozen=True)
class Ledger:
    serial: int
    settings: dict[str, Any]
    text: dict[str, Any]  # the analyser
    date_order: str | None
    call: Call  # the latest
    parts: list[Part] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        return json_bytes({"format_version": FORMAT_VERSION} | asdict(self))

    @classmethod
    def from_bytes(cls, content: bytes) -> "Ledger | None":
        """None if it is cut short."""
        try:
            saved = json.loads(content)
            if (version := saved.pop("format_version")) <= FORMAT_VERSION:
                return cls(
                    **saved | {"call": Call(**saved["call"]), "parts": [Part(**p) for p in saved["parts"]]}
                )
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
        raise InputError(
            f"The stream has format version {version}, newer than this clustlib reads ({FORMAT_VERSION}). "
            "Upgrade clustlib."
        )

    def refuse_changes(self, settings: dict[str, Any]) -> None:
        changed = [
            f"{flag(name)} was {was!r} and is now {settings[name]!r}"
            for name, was in self.settings.items()
            if settings.get(name, was) != was
        ]
        if changed:
            raise InputError(
                f"A stream keeps its settings, but {'; '.join(changed)}. "
                "Give the earlier values, or start again with another --output or with --overwrite."
            )


def plan_counted(last: Call | None, census: Census) -> Call:
    """Count windows go on from the last call's rows. The same rows again are a retry, and replace them."""
    rows, first = census.rows.total(), 0
    if last:
        is_retry = (census.checksum, rows) == (last.checksum, last.through - last.first)
        first = last.first if is_retry else last.through
        if is_retry:
            log.info("These are the rows of the last call, so they replace its windows.")
    newest = max(census.rows)
    return Call(first, first + newest, first + rows, census.rows[newest], census.checksum)


def plan_timed(last: Call | None, was_interrupted: bool, census: Census, settings: StreamSettings) -> Call:
    calendar, (start, end) = settings.calendar, settings.bounds
    if not census.rows and (start is None or end is None):
        raise InputError("No row lies between --start and --end. To record an empty window, give both.")
    first = min(census.rows) if start is None else calendar.floor(start)
    newest = max(census.rows) if end is None else calendar.floor(end - 1)
    call = Call(
        first, newest, calendar.after(newest) if end is None else end, census.rows[newest], census.checksum
    )
    if last:
        _refuse_gap(last, call, settings)
        # A call that was killed after its ledger was written must still be free to run again.
        if not (was_interrupted and (first, newest) == (last.first, last.newest)):
            _refuse_loss(last, call, census, settings)
        if first <= last.newest:
            log.info("Replacing the windows from %s on.", calendar.show(first))
        if newest >= last.newest >= first and (rows := census.rows[last.newest]) < last.newest_rows:
            warn(f"Window {calendar.show(last.newest)} had {last.newest_rows:,} rows, and now has {rows:,}.")
        if newest < last.newest:
            warn(
                f"The windows after {calendar.show(newest)} are discarded. Run them again to bring them back."
            )
    if newest > time.time():
        warn(f"The newest window, {calendar.show(newest)}, lies in the future. Check the times, and --end.")
    return call


def _refuse_gap(last: Call, call: Call, settings: StreamSettings) -> None:
    calendar, start = settings.calendar, settings.bounds[0]
    resume = calendar.show(calendar.floor(last.through))
    if start is not None and start > last.through:
        raise InputError(
            f"This would leave a gap: the stream has run up to {calendar.show(last.through)}, and this "
            f"call starts at {calendar.show(start)}. Run the missing windows first, or give --start {resume}."
        )
    if start is None and call.first > last.through:
        warn(f"No row lies from {resume} until {calendar.show(call.first)}; those windows count as empty.")


def _refuse_loss(last: Call, call: Call, census: Census, settings: StreamSettings) -> None:
    """Committed windows are only replaced by a call that clearly means to, and has their rows."""
    calendar, start = settings.calendar, settings.bounds[0]
    first, newest, following = map(calendar.show, (call.first, last.newest, calendar.after(last.newest)))
    if settings.replay_from or call.first > last.newest:
        return
    if call.first < last.newest:
        raise InputError(
            f"This call reaches back to {first}, but the stream has already committed {newest}. "
            f"To compute those windows again, give all rows from then on and --replay-from {first}. "
            f"To leave the old rows out, give --start {following}."
        )
    if start is not None and start != call.first:
        raise InputError(
            f"--start lies inside the committed window {newest}. To run it again, give --start {newest}."
        )
    if start is None and call.newest > last.newest and 2 * census.rows[call.first] < last.newest_rows:
        raise InputError(
            f"The input has {census.rows[call.first]:,} late rows for {newest}, which would replace its "
            f"{last.newest_rows:,}. Give all of that window's rows and --replay-from {newest}, "
            f"or leave the late ones out with --start {following}."
        )
