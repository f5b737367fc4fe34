"""`clustlib export`: a run of any job as a workbook."""

import json
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pyspark.sql import Column, DataFrame, Row, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, AtomicType, StringType, StructField, TimestampType

from clustlib.engine.columns import CLUSTER, ID
from clustlib.engine.files import Location
from clustlib.engine.progress import current_journal, stage, warn
from clustlib.errors import InputError
from clustlib.io.columns import quoted
from clustlib.io.typed import read_own_parquet
from clustlib.methods.stream.model import WINDOW_START
from clustlib.report.workbook import CELL_UNITS, Workbook
from clustlib.runs.export_text import with_input_columns
from clustlib.runs.folder import SUCCESS, SUMMARY, is_run
from clustlib.settings.export import ExportSettings
from clustlib.settings.stream import StreamSettings
from clustlib.settings.times import parse_time, zone_named

MAX_ROWS = 5_000_000
_PART_ROWS = 10_000  # the driver holds one such part of the documents at a time
_RANK = "_clustlib_rank"
# Which column puts a job's best rows first, and its sign.
_MERIT = {"membership": -1, "similarity": -1, "distance": 1, "score": -1}
_VECTORS = ("memberships", "features")


def run(spark: SparkSession, settings: ExportSettings) -> str:
    folder, target = Location(spark, settings.run), Location(spark, settings.output)
    if not (is_run(folder) and (folder / SUCCESS).exists()):
        raise InputError(f"--run {folder} is not a finished clustlib run. Give a job's --output folder.")
    summary = json.loads((folder / SUMMARY).read_bytes())
    _check_target(target, settings.input or summary["settings"].get("input"), settings.overwrite)
    with ExitStack() as stack, tempfile.TemporaryDirectory() as scratch:
        with stage("select"):
            rows = read_own_parquet(folder / "assignments")
            chosen = _condition(rows, summary, settings)
            rows = _best(rows.where(chosen), settings.top)
            count = _counted(rows)
            own = rows.columns
            rows = with_input_columns(rows, folder, summary, settings.input, stack)
        with stage("write"):
            path = Path(scratch, "book.xlsx")
            book = Workbook(path)
            topics = _add_topics(book, folder, summary, chosen, settings)
            _add_documents(book, _in_order(rows, own, count), own, summary)
            if book.cut_cells:
                warn(f"{book.cut_cells:,} cells were cut at Excel's limit of {CELL_UNITS:,} characters.")
            book.add("About", ("item", "value"), _about(summary, settings, count, own), ["item"])
            book.close()
            _publish(path, target)
    return f"Exported {count:,} of {summary['rows']:,} rows, and {topics}."


def _check_target(target: Location, source: str | None, overwrite: bool) -> None:
    if not target.exists():
        return
    if target.is_folder() or (source and target.contains(Location(target.spark, source))):
        raise InputError(
            f"--output {target} is a folder or the run's input, so it stays. Choose another name."
        )
    if not overwrite:
        raise InputError(f"{target} exists. Add --overwrite, or choose another --output.")


def _condition(rows: DataFrame, summary: dict[str, Any], settings: ExportSettings) -> Column:
    """What `--cluster` and `--window` select, of the assignments or of a stream's topics."""
    condition = F.lit(True)
    if settings.window is not None:
        if summary["job"] != "stream":
            raise InputError(f"--window is for a stream; this is a run of {summary['job']}.")
        condition &= F.col(WINDOW_START) == _window_start(rows, summary, settings.window)
    if settings.cluster:
        known = []
        if CLUSTER in rows.columns:
            known = sorted(
                row[0] for row in rows.where(condition).select(CLUSTER).dropna().distinct().collect()
            )
        wanted = list(map(int, settings.cluster))
        if unknown := set(wanted) - set(known):
            have = ", ".join(map(str, known[:50])) + "…" * (len(known) > 50)
            raise InputError(f"No row is in cluster {min(unknown)}. The clusters are: {have or 'none'}.")
        condition &= F.col(CLUSTER).isin(wanted)
    return condition


def _window_start(rows: DataFrame, summary: dict[str, Any], window: str) -> Column:
    stream = StreamSettings.pick(summary["settings"])
    starts = sorted(
        row[0] for row in rows.select(F.col(WINDOW_START).cast("long")).dropna().distinct().collect()
    )
    if stream.window_size:
        holding = [
            start for start in starts if window.isdecimal() and 0 <= int(window) - start < stream.window_size
        ]
        found = max(holding, default=None)
    else:
        instant = parse_time(window, zone_named(stream.timezone))
        found = None if instant is None else stream.calendar.floor(instant)
    if found not in starts:
        span = f" They run from {stream.show(starts[0])} to {stream.show(starts[-1])}." if starts else ""
        raise InputError(f"--window {window} is in none of the stream's windows that have rows.{span}")
    return F.lit(found).cast(rows.schema[WINDOW_START].dataType)


def _groups(names: list[str]) -> list[str]:
    """The columns that keep a topic's documents together. Anomalies are ranked across clusters."""
    return [] if "is_anomaly" in names else [name for name in (WINDOW_START, CLUSTER) if name in names]


def _merit(names: list[str]) -> list[Column]:
    ranked = [F.col(name) * sign for name, sign in _MERIT.items() if name in names]
    return [*(column.asc_nulls_last() for column in ranked), F.col(ID).asc()]


def _best(rows: DataFrame, top: int | None) -> DataFrame:
    if top is None:
        return rows
    rank = F.row_number().over(Window.partitionBy(*_groups(rows.columns)).orderBy(*_merit(rows.columns)))
    usable = rows.where(F.col("skip_reason").isNull())
    return usable.withColumn(_RANK, rank).where(F.col(_RANK) <= min(top, MAX_ROWS + 1)).drop(_RANK)


def _counted(rows: DataFrame) -> int:
    if (count := rows.count()) > MAX_ROWS:
        raise InputError(
            f"That is {count:,} rows, and a workbook takes at most {MAX_ROWS:,}."
            " Choose fewer with --top, --cluster or --window."
        )
    return count


def _in_order(rows: DataFrame, own: list[str], count: int) -> DataFrame:
    order = [*(F.col(name).asc_nulls_last() for name in _groups(own)), *_merit(own)]
    return rows.repartitionByRange(count // _PART_ROWS + 1, *order).sortWithinPartitions(*order)


def _add_documents(book: Workbook, rows: DataFrame, own: list[str], summary: dict[str, Any]) -> None:
    """`own` are the run's columns; the others come from the input."""
    rows = rows.drop(*set(_VECTORS) & set(own))
    prose = [name for name in rows.columns if name not in own and "columns" not in summary]
    title = "Rows" if "is_anomaly" in own else "Documents"
    book.add(title, rows.columns, _cells(rows, summary), prose)


def _cells(rows: DataFrame, summary: dict[str, Any]) -> Iterator[Row]:
    zone = summary["settings"].get("timezone", "UTC")
    return rows.select(*(_cell(field, zone).alias(field.name) for field in rows.schema)).toLocalIterator()


def _cell(field: StructField, zone: str) -> Column:
    """The column as values that a cell can hold. Excel has no zones, so times are given in the run's."""
    column, kind = quoted(field.name), field.dataType
    if isinstance(kind, TimestampType):
        return F.from_utc_timestamp(column, zone).cast("timestamp_ntz")
    if isinstance(kind, StringType):
        return F.make_valid_utf8(column)
    if isinstance(kind, AtomicType) or (isinstance(kind, ArrayType) and kind.elementType == StringType()):
        return column
    return column.cast("string")


def _add_topics(
    book: Workbook, folder: Location, summary: dict[str, Any], chosen: Column, settings: ExportSettings
) -> str:
    """Write the first sheet, and say what it holds."""
    if summary["job"] == "vectorize":
        terms = read_own_parquet(folder / "vocabulary").orderBy("index")
        return f"{book.add('Vocabulary', terms.columns, terms.toLocalIterator()):,} terms"
    if summary["job"] == "stream":
        frame = (
            read_own_parquet(folder / "topics").where(chosen).orderBy(WINDOW_START, F.desc("size"), CLUSTER)
        )
        frame = frame.withColumn("examples", F.col("examples.excerpt"))
        names = frame.columns
        topics: Iterator[dict[str, Any]] = (row.asDict() for row in _cells(frame, summary))
    else:
        clusters = json.loads((folder / "clusters.json").read_bytes())
        names = list(clusters[0]) if clusters else [CLUSTER, "size"]
        wanted = set(map(int, settings.cluster))
        topics = (
            cluster
            | {"examples": [example.get("excerpt") or example[ID] for example in cluster.get("examples", [])]}
            for cluster in clusters
            if not wanted or cluster[CLUSTER] in wanted
        )
    names = [name for name in names if name != "examples"]
    examples = [f"example {number}" for number in (1, 2, 3)]
    rows = ([*map(topic.get, names), *topic["examples"][: len(examples)]] for topic in topics)
    title = "Clusters" if "anomalies" in summary else "Topics"
    return f"{book.add(title, [*names, *examples], rows, examples):,} {title.lower()}"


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
        (f"setting: {name}", value) for name, value in summary["settings"].items() if value not in (None, [])
    )


def _publish(path: Path, target: Location) -> None:
    """An earlier workbook stays until the new one is whole beside it."""
    staged = target.parent / f".{uuid.uuid4().hex}.xlsx"
    try:
        staged.copy_from(path)
        target.delete()
        staged.rename(target)
    finally:
        staged.delete()
