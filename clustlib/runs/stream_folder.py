"""A stream's folder, which is also its state.

Files are never changed, only added and removed, and the newest ledger says which belong. A call stages its
files, takes `_SUCCESS` away, moves them in, adds its ledger, removes what no longer belongs, and puts
`_SUCCESS` back. The ledger is thus the commit, and no step needs an atomic rename.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, DriverBlocks
from clustlib.engine.files import Location
from clustlib.engine.parquet import write_parquet
from clustlib.errors import InputError
from clustlib.io.models import read_saved, write_saved
from clustlib.io.typed import read_own_parquet
from clustlib.methods.stream.model import WINDOW_START
from clustlib.methods.stream.saving import restored_state, restored_updates, saved_state, saved_updates
from clustlib.methods.stream.state import State, Update
from clustlib.methods.stream.timeline import TEXT_HASH
from clustlib.methods.stream.tracker import Batch
from clustlib.methods.tally import take_tally
from clustlib.runs.folder import SUCCESS, is_run
from clustlib.runs.stream_ledger import Ledger, Part
from clustlib.runs.stream_lock import WRITERS, Claim, claimed
from clustlib.settings.stream import StreamSettings

ASSIGNMENTS, TOPICS, STATE = _BY_PART = ("assignments", "topics", "state")
_STAGING, _LEDGER = "_staging-", "ledger-"
_SNAPSHOT_EVERY = 30  # parts; the states between follow from the updates


class StreamFolder:
    def __init__(self, target: Location, claim: Claim, overwrite: bool) -> None:
        self.target = target
        self.staged = target / f"{_STAGING}{claim.token}"
        self.was_interrupted = not (target / SUCCESS).exists()
        ledgers = [name for name in (target / STATE).names() if name.startswith(_LEDGER)]
        self.serial = 1 + max(
            (int(name.removeprefix(_LEDGER).removesuffix(".json")) for name in ledgers), default=0
        )
        self.ledger = None if overwrite else self._newest(ledgers)
        self.parts: list[Part] = []  # as they will be after the commit
        self._claim = claim

    def keep_before(self, window: int, start: pa.Scalar, settings: StreamSettings) -> State:
        """Keep the windows before this one, whose `window_start` is `start`, and return their state."""
        parts = [part for part in (self.ledger.parts if self.ledger else []) if part.first < window]
        self.parts = [part for part in parts if part.last < window]
        snapshots = [place for place, part in enumerate(self.parts) if part.has_snapshot]
        state = State()
        if snapshots:
            state = restored_state(
                read_saved(self.target / STATE / f"{self.parts[snapshots[-1]].name}-snapshot")
            )
        for part in parts[snapshots[-1] + 1 if snapshots else 0 :]:
            saved = self.target / STATE / f"{part.name}-updates"
            updates = restored_updates(read_saved(saved)) if part.has_updates else []
            updates = [update for update in updates if update.window < window]
            for update in updates:
                state = state.after(update, settings)
            if part.last >= window:
                self.add(self._head_of(part, window, start, updates), state)
        return state

    def add(self, batch: Batch, state: State) -> None:
        """Stage the batch, and the state that it left."""
        name, tally = self._next_name(), batch.tally
        self.stage_rows(ASSIGNMENTS, name, batch.assignments, tally.schema)
        self.stage_rows(TOPICS, name, DriverBlocks([batch.topics]), batch.topics.schema)
        if changed := bool(batch.updates):
            write_saved(self.staged / STATE / f"{name}-updates", saved_updates(batch.updates))
            write_saved(self.staged / STATE / f"{name}-snapshot", saved_state(state))
        self.parts.append(
            Part(name, batch.first, batch.last, tally.rows, dict(tally.skipped), changed, changed)
        )

    def add_undated(self, tables: Blocks[pa.Table], schema: pa.Schema, window: int) -> None:
        """Rows without a time are filed under a window. Those already stored stay as they are.

        A call with --start and --end cannot tell whether they are its own, and would add them every night.
        """
        name, found = f"{self._next_name()}-undated", self.staged / "undated"
        write_parquet(tables, found, schema)
        rows, keys = read_own_parquet(found), [columns.ID, TEXT_HASH]
        earlier = [part.name for part in self.parts if part.name.endswith("-undated")]
        if stored := [self.target / STATE / f"{each}.keys" for each in earlier]:
            rows = rows.join(read_own_parquet(*stored), keys, "left_anti")
        if skipped := {row[0]: row[1] for row in rows.groupBy(columns.SKIP_REASON).count().collect()}:
            with self.staged.writing():
                rows.drop(TEXT_HASH).write.parquet((self.staged / "rows").uri)
                rows.select(keys).write.parquet((self.staged / STATE / f"{name}.keys").uri)
            self._collect_rows(ASSIGNMENTS, name)
            self.parts.append(Part(name, window, window, sum(skipped.values()), skipped))
        found.delete()

    def stage_rows(self, kind: str, name: str, tables: Blocks[pa.Table], schema: pa.Schema) -> None:
        write_parquet(tables, self.staged / "rows", schema)
        self._collect_rows(kind, name)

    def commit(self, ledger: Ledger) -> None:
        """Publish all that is staged. The ledger's parts are filled in here."""
        latest = [place for place, part in enumerate(self.parts) if part.has_snapshot][-2:]
        parts = [
            replace(
                part,
                has_snapshot=part.has_snapshot and (place in latest or (place + 1) % _SNAPSHOT_EVERY == 0),
            )
            for place, part in enumerate(self.parts)
        ]
        self._claim.renew()
        (self.target / SUCCESS).delete()
        for kind in _BY_PART:
            (self.target / kind).make_folder()
            for name in (self.target / kind).names():
                if name.startswith(f"{self.serial:06}-"):  # left by a call that was killed here
                    (self.target / kind / name).delete()
            for name in (self.staged / kind).names():
                (self.staged / kind / name).rename(self.target / kind / name)
        ledger_name = f"{_LEDGER}{self.serial:06}.json"
        (self.target / STATE / ledger_name).write_bytes(replace(ledger, parts=parts).to_bytes())
        self._sweep(parts, ledger_name)
        for name in set(self.staged.names()) - set(_BY_PART):
            (self.target / name).delete()
            (self.staged / name).rename(self.target / name)
        (self.target / SUCCESS).write_bytes(b"")

    def _sweep(self, parts: list[Part], ledger_name: str) -> None:
        rows = {part.name for part in parts}
        states = {f"{part.name}-snapshot" for part in parts if part.has_snapshot}
        states |= {ledger_name, *(f"{name}-updates" for name in rows)}
        for kind in _BY_PART:
            for name in (self.target / kind).names():
                if name not in states and name.partition(".")[0] not in rows:
                    (self.target / kind / name).delete()

    def _newest(self, names: list[str]) -> Ledger | None:
        # Only the last can have been cut short by a kill, and then its call did not commit.
        for name in reversed(names):
            if ledger := Ledger.from_bytes((self.target / STATE / name).read_bytes()):
                return ledger
            if not self.was_interrupted or (len(names) == 1 and self.serial > 2):
                raise InputError(
                    f"{self.target / STATE / name} is damaged. Restore it, or start again with --overwrite."
                )
        return None

    def _head_of(self, part: Part, window: int, start: pa.Scalar, updates: list[Update]) -> Batch:
        """A part's windows before that one. A part of several windows fits the driver, which made it."""

        def earlier(kind: str) -> pa.Table:
            table = pq.read_table(io.BytesIO((self.target / kind / f"{part.name}.0.parquet").read_bytes()))
            return table.filter(pc.field(WINDOW_START) < start)

        rows = DriverBlocks([earlier(ASSIGNMENTS)])
        return Batch(part.first, window - 1, rows, earlier(TOPICS), updates, take_tally(rows))

    def _next_name(self) -> str:
        return f"{self.serial:06}-{len(self.parts):06}"

    def _collect_rows(self, kind: str, name: str) -> None:
        """From a folder that Spark or the driver has written, to files that carry the part's name."""
        written = self.staged / "rows"
        (self.staged / kind).make_folder()
        for number, file in enumerate(file for file in written.names() if file.startswith("part-")):
            (written / file).rename(self.staged / kind / f"{name}.{number}.parquet")
        written.delete()


@contextmanager
def open_stream(target: Location, overwrite: bool, source: str | None) -> Iterator[StreamFolder]:
    """The folder, for this writer alone. Nothing that a reader sees changes before `commit`."""
    if source and target.contains(Location(target.spark, source)):
        raise InputError(f"--output {target} contains the input. Choose another folder.")
    names = set(target.names())
    if not any(name.startswith(_LEDGER) for name in (target / STATE).names()):
        if is_run(target):
            if not overwrite:
                raise InputError(
                    f"{target} holds another job's run. Add --overwrite, or choose another --output."
                )
        elif target.exists() and (names or not target.is_folder()) and WRITERS not in names:
            raise InputError(
                f"{target} exists and is not a clustlib stream, so it stays. Choose another --output."
            )
    try:
        with claimed(target) as claim:
            _drop_staging(target)
            folder = StreamFolder(target, claim, overwrite)
            try:
                yield folder
            finally:
                with suppress(Exception):  # the first error is the one to report
                    folder.staged.delete()
    finally:
        with suppress(Exception):
            _tidy(target, was_there=bool(names))


def _drop_staging(target: Location) -> None:
    for name in target.names():
        if name.startswith(_STAGING):
            (target / name).delete()


def _tidy(target: Location, was_there: bool) -> None:
    """A first call that was refused leaves no folder behind."""
    if not was_there and target.names() == [WRITERS] and not (target / WRITERS).names():
        target.delete()
