"""A stream's folder, as it will be once this call is published.

`assignments/`, `topics/` and `history/` grow with the windows, a part at a time. `state/` stays bounded: it
has the ledger, and the rows of the window that is still open.
"""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq

from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.files import Location
from clustlib.io.models import read_saved, write_saved
from clustlib.io.publishing import Publication, entries
from clustlib.io.reader import parquet_files, read_parquet
from clustlib.methods.stats import assignment_stats
from clustlib.methods.stream.model import WINDOW_START
from clustlib.methods.stream.saving import restored_state, restored_updates, saved_state, saved_updates
from clustlib.methods.stream.state import State, Update
from clustlib.methods.stream.timeline import window_numbers
from clustlib.methods.stream.tracker import Batch
from clustlib.runs.folder import ASSIGNMENTS, check_replaceable, read_summary
from clustlib.runs.stream.ledger import LEDGER, UNDATED, WINDOWS, Ledger, Part
from clustlib.runs.stream.migration import migrate, old_ledgers
from clustlib.settings.stream import StreamSettings

TOPICS, HISTORY, OPEN_ROWS = "topics", "history", "state/rows"
_SNAPSHOT_EVERY = 30  # parts: a replay then applies at most a month of daily updates


class StreamFolder:
    def __init__(self, publication: Publication, overwrite: bool, settings: StreamSettings) -> None:
        self.target, self.staged = publication.target, publication.staged
        self._publication, self._settings = publication, settings
        self.ledger: Ledger | None = None
        self._removed: set[str] = set()
        is_old = bool(old_ledgers(self.target))
        if not (is_old or (self.target / LEDGER).exists()):
            earlier = read_summary(self.target) or {}
            overwrite |= (earlier.get("job"), earlier.get("rows")) == ("stream", 0)  # from --allow-empty
            check_replaceable(self.target, overwrite, "another job's run")
        if overwrite:
            self._removed = set(entries(self.target))
        elif is_old:
            self.ledger, self._removed = migrate(publication)
        elif entries(self.target):
            self.ledger = Ledger.read(self.target)
        self.serial = self.ledger.serial + 1 if self.ledger else 1
        self.parts = list(self.ledger.parts) if self.ledger else []
        self._names = (f"{self.serial:06}-{number:06}" for number in count())

    def of_kind(self, kind: str) -> list[Part]:
        return [part for part in self.parts if part.kind == kind]

    def overlapping(self, first: float, last: float) -> list[Part]:
        return [
            part for part in self.parts if part.kind != UNDATED and part.first <= last and part.last >= first
        ]

    def rows_by_window(self) -> Counter[int]:
        """Roughly: each part's rows are counted at its two ends."""
        ends = Counter[int]()
        for part in self.overlapping(-float("inf"), float("inf")):
            ends.update({part.first: part.rows - part.rows // 2})
            ends.update({part.last: part.rows // 2})
        return +ends

    def assignments(self, parts: Iterable[Part], names: list[str] | None = None) -> Blocks[pa.Table]:
        """As they were before this call."""
        prefixes = [f"{part.name}." for part in parts]
        files = parquet_files(self.target / ASSIGNMENTS, prefixes) if prefixes else []
        # A hundred rows' keys take less room than one row's text.
        return read_parquet(files, names, self._settings.driver_rows * (100 if names else 1))[0]

    def open_rows(self) -> Blocks[pa.Table]:
        return read_parquet(parquet_files(self.target / OPEN_ROWS), None, self._settings.driver_rows)[0]

    def topics(self, part: Part, names: list[str] | None = None) -> pa.Table:
        content = io.BytesIO(self._latest(f"{TOPICS}/{part.name}.0.parquet").read_bytes())
        return pq.ParquetFile(content).read(names, use_threads=False)

    def updates(self, parts: Iterable[Part]) -> Iterator[Update]:
        for part in parts:
            if part.has_updates:
                yield from restored_updates(read_saved(self._latest(f"{HISTORY}/{part.name}-updates")))

    def state(self) -> State:
        """After the last window that is kept."""
        parts, state = self.of_kind(WINDOWS), State()
        start = max((index + 1 for index, part in enumerate(parts) if part.has_snapshot), default=0)
        if start:
            state = restored_state(read_saved(self._latest(f"{HISTORY}/{parts[start - 1].name}-snapshot")))
        for update in self.updates(parts[start:]):
            state = state.after(update, self._settings)
        return state

    def drop_from(self, window: int) -> None:
        """Remove that window and all later ones."""

        def earlier(table: pa.Table) -> pa.Table:
            return table.filter(window_numbers(table[WINDOW_START]) < window)

        for part in self.overlapping(window, float("inf")):
            self._removed |= {f"{HISTORY}/{part.name}-{kind}" for kind in ("updates", "snapshot")}
            updates = [
                update for update in self.updates([part] * (part.first < window)) if update.window < window
            ]
            for kind in ("updates", "snapshot"):
                (self.staged / HISTORY / f"{part.name}-{kind}").delete()
            if part.first >= window:
                self.remove(part)
                continue
            if updates:
                write_saved(self.staged / HISTORY / f"{part.name}-updates", saved_updates(updates))
            if part.has_topics:
                self.set_topics(part, earlier(self.topics(part)))
            part = self._update(part, last=window - 1, has_updates=bool(updates), has_snapshot=False)
            self.set_rows(part, self.assignments([part]).map(earlier))

    def add(self, batch: Batch, state: State, schema: pa.Schema) -> None:
        """Stage new windows, and the state that they left."""
        part = Part(
            next(self._names), WINDOWS, batch.first, batch.last, batch.stats.rows, dict(batch.stats.skipped)
        )
        self._write(ASSIGNMENTS, part, batch.assignments, schema)
        if changed := bool(batch.updates):
            write_saved(self.staged / HISTORY / f"{part.name}-updates", saved_updates(batch.updates))
            write_saved(self.staged / HISTORY / f"{part.name}-snapshot", saved_state(state))
        self.parts.append(part := replace(part, has_updates=changed, has_snapshot=changed))
        self.set_topics(part, batch.topics)

    def add_rows(self, kind: str, first: int, last: int, tables: Blocks[pa.Table], schema: pa.Schema) -> Part:
        """Stage rows that change no state: late or undated ones."""
        self.parts.append(part := Part(next(self._names), kind, first, last, 0, {}))
        return self.set_rows(part, tables, schema)

    def set_rows(self, part: Part, tables: Blocks[pa.Table], schema: pa.Schema | None = None) -> Part:
        stats = assignment_stats(tables, check_ids=False)
        if schema is None:
            self._remove_files(part, ASSIGNMENTS)
        if stats.rows:
            self._write(ASSIGNMENTS, part, tables, schema or stats.schema)
        return self._update(part, rows=stats.rows, skipped=dict(stats.skipped))

    def remove(self, part: Part) -> None:
        self._remove_files(part, ASSIGNMENTS, TOPICS)
        self.parts.remove(part)

    def set_topics(self, part: Part, topics: pa.Table) -> None:
        self._write(TOPICS, part, LocalBlocks([topics]), topics.schema)
        self._update(part, has_topics=True)

    def set_open_rows(self, tables: Blocks[pa.Table], schema: pa.Schema | None) -> None:
        self._removed.add(OPEN_ROWS)
        if schema:
            (self.staged / OPEN_ROWS).write_parquet(tables, schema)

    def commit(self, ledger: Ledger) -> None:
        """The ledger's parts are filled in here."""
        windows = self.of_kind(WINDOWS)
        latest = [part for part in windows if part.has_snapshot][-2:]  # the open window's, and the one before
        for number, part in enumerate(windows, 1):
            if part.has_snapshot and part not in latest and number % _SNAPSHOT_EVERY:
                self._removed.add(path := f"{HISTORY}/{part.name}-snapshot")
                (self.staged / path).delete()
                self._update(part, has_snapshot=False)
        replace(ledger, parts=self.parts).write(self.staged)
        self._publication.commit(self._removed)

    def _update(self, part: Part, **changes: object) -> Part:
        index = next(index for index, own in reversed([*enumerate(self.parts)]) if own.name == part.name)
        self.parts[index] = replace(self.parts[index], **changes)  # type: ignore[arg-type]
        return self.parts[index]

    def _latest(self, path: str) -> Location:
        return self.staged / path if (self.staged / path).exists() else self.target / path

    def _remove_files(self, part: Part, *kinds: str) -> None:
        for kind in kinds:
            names = (self.target / kind).names()
            self._removed |= {f"{kind}/{name}" for name in names if name.startswith(f"{part.name}.")}

    def _write(self, kind: str, part: Part, tables: Blocks[pa.Table], schema: pa.Schema) -> None:
        written = self.staged / "written"
        written.write_parquet(tables, schema)
        for number, name in enumerate(name for name in written.names() if name.startswith("part-")):
            (written / name).replace(self.staged / kind / f"{part.name}.{number}.parquet")
        written.delete()
