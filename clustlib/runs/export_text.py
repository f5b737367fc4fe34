"""The documents' text for a workbook. A run stores only ids, so it comes from the input again."""

from contextlib import ExitStack
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType

from clustlib.engine.columns import ID
from clustlib.engine.files import Location
from clustlib.engine.progress import warn
from clustlib.errors import InputError
from clustlib.io.columns import quoted, usual_text_columns
from clustlib.io.source import Source, open_source
from clustlib.methods.stream.model import WINDOW_START
from clustlib.runs.folder import SUMMARY
from clustlib.settings.common import InputSettings
from clustlib.settings.times import parse_time, zone_named

_KEY, _VALUES, _UNCLEAR = "_clustlib_key", "_clustlib_values", "_clustlib_unclear"
_MOST_COLUMNS = 200
_KEEP_HINT = "A run with --keep-columns stores the text itself."


def with_input_columns(
    rows: DataFrame, folder: Location, summary: dict[str, Any], moved_to: str | None, stack: ExitStack
) -> DataFrame:
    """The same rows, with the input's text or, for a table of numbers, its columns."""
    try:
        source = stack.enter_context(_reopened(folder, summary, moved_to))
        names = _wanted(source, summary)
    except InputError as error:
        if moved_to:
            raise
        warn(
            f"The workbook has no column of the input. {error} If it is elsewhere or as it was, give --input."
        )
        return rows
    if not names:
        return rows
    known = F.lit(True) if moved_to else _from_last_input(summary)
    values = _values_by_id(source, names, rows).withColumnRenamed(ID, _KEY)
    joined = rows.join(values, (F.col(ID) == F.col(_KEY)) & known, "left").persist()
    stack.callback(joined.unpersist)
    [[unclear, missing]] = joined.select(F.count_if(_UNCLEAR), F.count_if(F.isnull(_KEY))).collect()
    if unclear:
        warn(f"{unclear:,} rows share an id with a different row, so their text is left blank. {_KEEP_HINT}")
    if missing:
        warn(
            f"{missing:,} rows are not from the input as it is now, so their text is left blank."
            f" Give an --input that holds them all. {_KEEP_HINT}"
        )
    taken = set(map(str.lower, rows.columns))
    added = (
        F.col(_VALUES)[f"_{index}"].alias(f"input_{name}" if name.lower() in taken else name)
        for index, name in enumerate(names)
    )
    return joined.select(*map(quoted, rows.columns), *added)


def _reopened(folder: Location, summary: dict[str, Any], moved_to: str | None) -> Source:
    moved = {"input": moved_to, "table": None} if moved_to else {}
    if moved_to and summary["job"] == "stream":
        moved["where"] = None  # it selected only the last call's rows
    settings = InputSettings.pick(summary["settings"] | moved)
    if settings.input and not moved_to:
        given = Location(folder.spark, settings.input)
        # A row number may since have come to mean another text.
        if given.exists() and given.modified() > (folder / SUMMARY).modified():
            raise InputError(f"{given} has changed since the run.")
    return open_source(folder.spark, settings)


def _from_last_input(summary: dict[str, Any]) -> Column:
    """A stream's earlier calls may have read other files, in which the same ids meant other texts."""
    if summary["job"] != "stream":
        return F.lit(True)
    first = summary["call"]["from"]
    if isinstance(first, str):
        first = parse_time(first, zone_named(summary["settings"]["timezone"]))
    return F.coalesce(
        F.col(WINDOW_START).cast("long") >= first, F.lit(summary["call"]["rows"] == summary["rows"])
    )


def _wanted(source: Source, summary: dict[str, Any]) -> list[str]:
    has_text = summary["settings"]["text_column"] or usual_text_columns(source.columns)
    names = source.text_columns() if has_text and "columns" not in summary else source.columns
    names = [name for name in names if name not in (source.id_column, *source.kept)]
    if len(names) > _MOST_COLUMNS:
        warn(f"Only the first {_MOST_COLUMNS} of the input's {len(names):,} columns are in the workbook.")
    return names[:_MOST_COLUMNS]


def _values_by_id(source: Source, names: list[str], rows: DataFrame) -> DataFrame:
    """One row an id, so that repeated ids cannot multiply rows."""
    frame = source.select(**{f"_{index}": quoted(name) for index, name in enumerate(names)})
    # Maps cannot be compared, and a cell shows any nested value as text anyway.
    cells = [
        F.col(field.name) if isinstance(field.dataType, AtomicType) else F.col(field.name).cast("string")
        for field in frame.schema.fields[-len(names) :]
    ]
    values = F.struct(*(cell.alias(f"_{index}") for index, cell in enumerate(cells)))
    unclear = F.min(values) != F.max(values)
    return (
        frame.join(rows.select(ID), ID, "semi")
        .groupBy(ID)
        .agg(F.when(~unclear, F.min(values)).alias(_VALUES), unclear.alias(_UNCLEAR))
    )
