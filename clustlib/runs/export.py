"""A run of any job as a workbook."""

import json
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.files import Location
from clustlib.engine.hadoop import locate
from clustlib.engine.progress import current_journal, stage, warn
from clustlib.engine.strings import as_texts, valid_texts
from clustlib.errors import InputError
from clustlib.io.reader import as_dataset, parquet_files, read_parquet
from clustlib.methods.stream.model import WINDOW_START
from clustlib.methods.stream.timeline import ROW_KEY, rows_where, window_column, window_numbers
from clustlib.report.workbook import CELL_UNITS, Workbook
from clustlib.runs.export_rows import best, in_order, with_content
from clustlib.runs.folder import ASSIGNMENTS, CLUSTERS, subtopic_rows
from clustlib.settings.common import InputSettings
from clustlib.settings.export import ExportSettings
from clustlib.settings.stream import StreamSettings
from clustlib.settings.times import parse_time, zone_named
from clustlib.text.cleaning import Cleaner
from clustlib.text.masking import masked, masked_texts

MAX_ROWS = 5_000_000  # five sheets; Excel takes minutes to open more
_MOST_COLUMNS = 200
_VECTORS = ("memberships", "features")
# What a job wrote itself, and the ids by which a reader finds the rows.
_OWN = (columns.ID, columns.SKIP_REASON, columns.DUPLICATE_GROUP, WINDOW_START, "reason", "score")


def export(folder: Location, summary: dict[str, Any], settings: ExportSettings, data: Any) -> str:
    """`data` holds the run's rows, if they are not where the summary says. Says what it wrote."""
    target = locate(settings.output)
    _check_target(target, settings.input or summary["settings"].get("input"), settings.overwrite)
    with stage("select"):
        rows, schema = read_parquet(parquet_files(folder / ASSIGNMENTS))
        own = [name for name in schema.names if name not in _VECTORS]
        rows = rows.map(lambda table: table.select(own))
        chosen = _condition(rows, schema, summary, settings)
        rows = rows_where(rows, chosen)
        rows = (best(rows, settings.top) if settings.top else rows).cache()
        if (count := rows.reduce(len, empty=0)) > MAX_ROWS:
            raise InputError(
                f"That is {count:,} rows, and a workbook takes at most {MAX_ROWS:,}."
                " Choose fewer with --top, --cluster or --window."
            )
        rows, added = _with_input(rows, own, summary, settings, data)
    with stage("write"), tempfile.TemporaryDirectory() as scratch:
        book = Workbook(path := Path(scratch, "book.xlsx"))
        topics = _add_topics(book, folder, summary, chosen, settings)
        names = [name for name in own if name not in (columns.FINGERPRINT, ROW_KEY)] + added
        cleaner = Cleaner(tuple(summary["settings"].get("strip_pattern", ())))
        private = [name for name in names if name not in _OWN] * settings.mask
        tables = (_masked(table.select(names), private, cleaner) for table in in_order(rows))
        title = "Rows" if "is_anomaly" in own else "Documents"
        book.add(title, names, _cells(tables, summary), [] if "columns" in summary else added)
        if book.cut_cells:
            warn(f"{book.cut_cells:,} cells were cut at Excel's limit of {CELL_UNITS:,} characters.")
        book.add("About", ("item", "value"), _about(summary, settings, count, schema.names), ["item"])
        book.close()
        _publish(path, target)
    return f"Exported {count:,} of {summary['rows']:,} rows, and {topics}."


def _check_target(target: Location, source: str | None, overwrite: bool) -> None:
    if not target.exists():
        return
    if target.is_folder() or (source and target.contains(locate(source))):
        raise InputError(
            f"--output {target} is a folder or the run's input, so it stays. Choose another name."
        )
    if not overwrite:
        raise InputError(f"{target} exists. Add --overwrite, or choose another --output.")


def _condition(
    rows: Blocks[pa.Table], schema: pa.Schema, summary: dict[str, Any], settings: ExportSettings
) -> pc.Expression:
    """What `--cluster` and `--window` select, of the assignments or of a stream's topics."""
    condition = pc.scalar(True)
    if settings.window is not None:
        if summary["job"] != "stream":
            raise InputError(f"--window is for a stream; this is a run of {summary['job']}.")
        condition &= pc.field(WINDOW_START) == _window_start(rows, summary, settings.window)
    if wanted := list(map(int, settings.cluster)):
        known: set[int] = set()
        if columns.CLUSTER in schema.names:
            ids = rows_where(rows, condition).map(lambda table: table[columns.CLUSTER].drop_null().unique())
            known = ids.reduce(lambda some: set(some.to_pylist()), set.union, set())
        if unknown := set(wanted) - known:
            have = ", ".join(map(str, sorted(known)[:50])) + "…" * (len(known) > 50)
            raise InputError(f"No row is in cluster {min(unknown)}. The clusters are: {have or 'none'}.")
        condition &= pc.field(columns.CLUSTER).isin(wanted)
    return condition


def _window_start(rows: Blocks[pa.Table], summary: dict[str, Any], window: str) -> pa.Scalar:
    stream = StreamSettings.pick(summary["settings"])
    windows = rows.map(lambda table: window_numbers(table[WINDOW_START].drop_null().unique()))
    starts = np.unique(np.concatenate(windows.collect())).tolist()
    if stream.window_size:
        holding = (
            each for each in starts if window.isdecimal() and 0 <= int(window) - each < stream.window_size
        )
        found = max(holding, default=None)
    else:
        instant = parse_time(window, zone_named(stream.timezone))
        found = None if instant is None else stream.calendar.floor(instant)
    if found not in starts:
        span = f" They run from {stream.show(starts[0])} to {stream.show(starts[-1])}." if starts else ""
        raise InputError(f"--window {window} is in none of the stream's windows that have rows.{span}")
    return window_column(np.array([found]), stream)[0]


def _with_input(
    rows: Blocks[pa.Table], own: list[str], summary: dict[str, Any], settings: ExportSettings, data: Any
) -> tuple[Blocks[pa.Table], list[str]]:
    """A run stores no text, so it comes from the input again. Also gives the names of the added columns."""
    if columns.FINGERPRINT not in own:
        warn("The workbook has no text: this run does not record its rows' content. Run the job again.")
        return rows, []
    content, recorded = summary["content_columns"], summary["settings"]
    names = [name for name in content if name not in (recorded["keep_columns"] or ())]
    if len(names) > _MOST_COLUMNS:
        warn(f"Only the first {_MOST_COLUMNS} of the input's {len(names):,} columns are in the workbook.")
    taken = {*map(str.lower, own), *_VECTORS}
    shown = {f"input_{name}" if name.lower() in taken else name: name for name in names[:_MOST_COLUMNS]}
    try:
        if settings.input:
            data = InputSettings.pick(recorded | {"input": settings.input, "table": None, "where": None})
        if shown:
            dataset = as_dataset(InputSettings.pick(recorded) if data is None else data)
            rows = with_content(rows, dataset, content, shown)
    except InputError as error:
        if data is not None:
            raise
        warn(f"The workbook has no column of the input. {error.args[0]} If it is elsewhere, give --input.")
        return rows, []
    return rows, list(shown)


def _masked(table: pa.Table, names: list[str], cleaner: Cleaner) -> pa.Table:
    """A column of whole numbers may hold phone numbers too, and then becomes text."""
    for name in names:
        column = table[name]
        if pa.types.is_floating(column.type):
            with suppress(pa.ArrowInvalid):
                column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
        if column.type in (pa.string(), pa.int64()) or pa.types.is_nested(column.type):
            texts = as_texts(column)
            if not (hidden := masked_texts(cleaner.stripped(texts))).equals(texts):
                table = columns.with_columns(table, {name: hidden})
    return table


def _cells(tables: Iterable[pa.Table], summary: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """Excel has no zones, so times are given in the run's."""
    zone = summary["settings"].get("timezone", "UTC")

    def values(column: pa.ChunkedArray) -> list[Any]:
        if pa.types.is_timestamp(column.type) and column.type.tz:
            column = pc.local_timestamp(column.cast(pa.timestamp("us", zone)))
        return list((valid_texts(column) if column.type == pa.string() else column).to_pylist())

    return (row for table in tables for row in zip(*map(values, table.columns), strict=True))


def _add_topics(
    book: Workbook, folder: Location, summary: dict[str, Any], chosen: pc.Expression, settings: ExportSettings
) -> str:
    """Write the first sheet, and say what it holds."""
    if summary["job"] == "vectorize":
        terms, schema = read_parquet(parquet_files(folder / "vocabulary"), driver_rows=MAX_ROWS)
        return f"{book.add('Vocabulary', schema.names, _cells(terms, summary)):,} terms"
    if summary["job"] == "stream":
        tables, schema = read_parquet(parquet_files(folder / "topics"), driver_rows=MAX_ROWS)
        table = pa.concat_tables([schema.empty_table(), *rows_where(tables, chosen)])
        table = table.sort_by(
            [(WINDOW_START, "ascending"), ("size", "descending"), (columns.CLUSTER, "ascending")]
        )
        names, parts = schema.names, map(pa.table, table.to_batches(1000))
        topics: Iterable[dict[str, Any]] = (
            dict(zip(names, row, strict=True)) for row in _cells(parts, summary)
        )
    else:
        clusters, wanted = json.loads((folder / CLUSTERS).read_bytes()), set(map(int, settings.cluster))
        names = list(clusters[0]) if clusters else [columns.CLUSTER, "size"]
        topics = [cluster for cluster in clusters if not wanted or cluster[columns.CLUSTER] in wanted]
    title = "Clusters" if "anomalies" in summary else "Topics"
    count = _add_described(book, title, names, topics)
    if isinstance(topics, list) and (subtopics := subtopic_rows(topics)):
        _add_described(book, "Subtopics", list(subtopics[0]), subtopics)
    return f"{count:,} {title.lower()}"


def _add_described(book: Workbook, title: str, names: list[str], topics: Iterable[dict[str, Any]]) -> int:
    plain = [name for name in names if name not in ("examples", "subtopics")]
    examples = [f"example {number}" for number in (1, 2, 3)]
    rows = (
        [
            *map(topic.get, plain),
            *(masked(own["excerpt"] or own[columns.ID]) for own in topic["examples"][:3]),
        ]
        for topic in topics
    )
    return book.add(title, [*plain, *examples], rows, examples)


def _about(
    summary: dict[str, Any], settings: ExportSettings, count: int, own: list[str]
) -> Iterator[tuple[str, Any]]:
    yield from (
        ("job", summary["job"]),
        ("rows in the run", summary["rows"]),
        ("rows in this workbook", count),
    )
    yield from ((f"skipped in the run: {reason}", rows) for reason, rows in summary["skipped"].items())
    choices = {"--cluster": list(settings.cluster), "--window": settings.window, "--top": settings.top}
    yield from ((f"chosen by {flag}", value) for flag, value in choices.items() if value)
    yield from (("column that is only in assignments/", name) for name in _VECTORS if name in own)
    yield from (("note on this workbook", note) for note in current_journal().warnings)
    yield from (("note on the run", note) for note in summary["warnings"])
    yield from (
        (f"setting: {name}", own) for name, own in summary["settings"].items() if own not in (None, [])
    )


def _publish(path: Path, target: Location) -> None:
    """An earlier workbook stays until the new one is whole beside it."""
    staged = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.xlsx"
    try:
        staged.copy_from(path)
        staged.replace(target)
    finally:
        staged.delete()
