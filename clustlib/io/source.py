"""An input of any format, as one table."""

from typing import Self

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, FloatType

from clustlib.errors import InputError, redact
from clustlib.io.columns import first_column, listed, quoted, resolve_column, usual_text_columns
from clustlib.io.documents import read_documents
from clustlib.io.listing import list_input
from clustlib.io.names import ID_NAMES
from clustlib.io.parsed import read_parsed
from clustlib.io.rows import BROKEN, ReadRows
from clustlib.io.typed import open_columnar, open_table, reading, typed_rows
from clustlib.io.where import pruned, selected
from clustlib.settings.common import InputSettings


class Source:
    """The rows that the settings select. Close it to free what it has cached."""

    def __init__(self, rows: ReadRows, settings: InputSettings) -> None:
        self._rows = rows
        self.settings = settings
        self.columns = rows.columns
        self.notes = rows.notes  # what was assumed or left out, for the user to see
        self.all_text = rows.all_text
        self.id_column = _id_column(rows.columns, settings)
        kept = dict.fromkeys(map(self.column, settings.keep_columns))
        self.kept = [name for name in kept if not (name == self.id_column and name.lower() == "id")]
        self.types = dict(rows.frame.dtypes)
        self._frame = selected(rows, settings.where) if settings.where else rows.frame

    def column(self, name: str) -> str:
        """The column that a user means by `name`, whatever its case and outer spaces."""
        return resolve_column(name, self.columns)

    def text_columns(self) -> list[str]:
        if self.settings.text_column:
            return list(dict.fromkeys(map(self.column, self.settings.text_column)))
        if found := usual_text_columns(self.columns):
            return found
        raise InputError(
            "No column has a usual name for text, such as text, content or 正文. Give --text-column.\n"
            + listed(self.columns)
        )

    def select(self, **inputs: Column) -> DataFrame:
        """One row for each selected row: `id`, `skip_reason`, the kept columns, then `inputs`."""
        return self._frame.select(
            self._ids().alias("id"),
            F.when(F.col(BROKEN), "malformed").alias("skip_reason"),
            *map(quoted, self.kept),
            *(column.alias(name) for name, column in inputs.items()),
        )

    def file_order(self) -> Column:
        """An input for `select` that sorts the rows as the files have them, as a frame's order may not."""
        return self._rows.order

    def close(self) -> None:
        for frame in self._rows.cached:
            frame.unpersist()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ids(self) -> Column:
        if self.id_column is None:
            return self._rows.place
        ids = quoted(self.id_column)
        text = F.make_valid_utf8(ids.cast("string"))
        if isinstance(self._frame.schema[self.id_column].dataType, DoubleType | FloatType):
            # pandas stores whole numbers as floats once one is missing.
            whole = ids.try_cast("long")
            text = F.when(whole == ids, whole.cast("string")).when(~F.isnan(ids), text)
        return F.coalesce(text, self._rows.place)


def open_source(spark: SparkSession, settings: InputSettings) -> Source:
    name = redact(settings.input or f"the table {settings.table}")
    with reading(name):
        rows = _read(spark, settings)
    try:
        if not rows.columns:
            raise InputError(f"{name} is empty: it has no rows.")
        return Source(rows, settings)
    except InputError:
        for frame in rows.cached:
            frame.unpersist()
        raise


def _read(spark: SparkSession, settings: InputSettings) -> ReadRows:
    if settings.table:
        frame = open_table(spark, settings.table)
        return typed_rows(frame, None, settings.table, _id_column(frame.columns, settings))
    listing = list_input(spark, str(settings.input), settings.format)
    if listing.format in ("parquet", "orc"):
        frame = open_columnar(spark, listing)
        rows = typed_rows(frame, listing.root.uri, None, _id_column(frame.columns, settings))
    elif listing.format == "files":
        rows = read_documents(spark, listing, settings)
    else:
        rows = read_parsed(spark, pruned(listing, settings.where) if settings.where else listing, settings)
    rows.notes[:0] = listing.notes
    return rows


def _id_column(columns: list[str], settings: InputSettings) -> str | None:
    return (
        resolve_column(settings.id_column, columns) if settings.id_column else first_column(ID_NAMES, columns)
    )
