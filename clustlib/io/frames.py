"""What Spark reads itself: the caller's DataFrames, catalog tables, and typed files on Hadoop's systems."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from functools import cached_property
from inspect import signature
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.hadoop import java_reason
from clustlib.engine.session import cores, pinned, spark_session
from clustlib.engine.spark_blocks import SparkBlocks
from clustlib.engine.tables import conformed, plain_type, resized, spark_schema
from clustlib.errors import InputError, input_error_in
from clustlib.io.dataset import DRIVER_BYTES, Dataset, size_of
from clustlib.io.listing import URI_START, InputFile, Listing, literal_glob, path_of
from clustlib.io.names import distinct_names
from clustlib.io.where import backticked, filtered

_START = columns.INTERNAL + "start"  # of a row's split, in its file
_IN_TABLE = r"(/[^/]+=[^/]*)*/[^/]+$"  # the partition folders and the name
_ROW_BITS = 33  # monotonically_increasing_id puts the partition above these


class FrameDataset(Dataset):
    is_costly = True

    def __init__(self, frame: DataFrame, name: str = "row", root: str | None = None) -> None:
        """`root` is the URI that the names of its files start from."""
        if frame.isStreaming:
            raise InputError(
                "A streaming DataFrame cannot be fitted. Fit on a batch, and transform the stream."
            )
        if len(set(map(str.lower, frame.columns))) < len(frame.columns):
            frame = frame.toDF(*distinct_names(frame.columns))
        self._frame, self._types = frame, {field.name: _arrow_type(field.dataType) for field in frame.schema}
        self.schema = pa.schema({name: kind or pa.string() for name, kind in self._types.items()})
        metadata = _metadata_fields(frame) if name != "row" or root else []
        self._file, self._start = F.lit(name), F.lit(0)
        if "file_block_start" in metadata:
            path = F.url_decode(F.replace(F.col("_metadata.file_path"), F.lit("+"), F.lit("%2B")))
            folders = path_of(root or "").rstrip("/").count("/")
            relative = F.regexp_replace(path, f"{URI_START}(/[^/]+){{{folders}}}/", "")
            self._file = relative if root else F.concat(self._file, F.regexp_extract(path, _IN_TABLE, 0))
            self._start = F.col("_metadata.file_block_start")
        self._row = F.col("_metadata.row_index") + 1 if "row_index" in metadata else None
        self._counts_rows = False

    def __len__(self) -> int:
        return sum(self._sizes)

    @cached_property
    def _sizes(self) -> list[int]:
        """The rows of each partition that has any."""
        return [row[1] for row in self._frame.groupBy(F.spark_partition_id()).count().collect()]

    def where(self, condition: str) -> Dataset:
        chosen = copy(self)
        chosen._frame = filtered(self._frame, condition, self.columns)
        return chosen

    def numbered(self, unless_filled: str | None = None) -> Dataset:
        if self._row is not None or (
            unless_filled and self._frame.where(F.col(backticked(unless_filled)).isNull()).isEmpty()
        ):
            return self
        counting = copy(self)
        counting._counts_rows = True
        return counting

    def scan(self, names: Sequence[str], driver_rows: int) -> Blocks[pa.Table]:
        fields, workers = (
            self.fields(names).append(pa.field(_START, pa.int64())),
            cores(self._frame.sparkSession),
        )
        unknown = F.monotonically_increasing_id() if self._counts_rows else F.lit(None).cast("long")
        position = [self._file, unknown if self._row is None else self._row, F.lit(False), self._start]
        frame = self._frame.select(*map(self._column, names), *position).toDF(*fields.names)
        tasks, is_few = len(self._sizes), len(self) <= driver_rows
        if tasks < workers and not is_few:
            frame, tasks = frame.repartition(workers), workers
        tables: Blocks[pa.Table] = SparkBlocks.of_frame(frame, max(1, tasks)).map(
            lambda t: conformed(t, fields)
        )
        if self._counts_rows:
            tables = _numbered(tables.cache())
        tables = tables.map(lambda table: table.drop_columns(_START))
        if is_few and (tables := tables.cache()).reduce(size_of, empty=(0, 0))[1] <= DRIVER_BYTES:
            return LocalBlocks(resized(tables.collect()))
        return tables

    def _column(self, name: str) -> Column:
        column = F.col(backticked(name))
        return column if self._types[name] else column.cast("string")


def _arrow_type(kind: DataType) -> pa.DataType | None:
    zone: Any = {"timezone": "UTC"} if "timezone" in signature(to_arrow_type).parameters else {}
    with suppress(PySparkException, TypeError):
        return plain_type(to_arrow_type(kind, **zone))
    return None


def _numbered(tables: Blocks[pa.Table]) -> Blocks[pa.Table]:
    """From ids that run on within a split, to numbers that run on within a file. No row is shuffled."""

    def splits(table: pa.Table) -> pa.Table:
        keys = table.select([columns.FILE, _START, columns.ROW]).rename_columns(["file", "start", "id"])
        return keys.append_column("task", pa.array(keys["id"].to_numpy() >> _ROW_BITS))

    def spans(keys: pa.Table) -> pa.Table:
        grouped = keys.group_by(["file", "start", "task"]).aggregate([("id", "min"), ("id", "max")])
        return pa.concat_tables(
            grouped.select(["file", "start", end, "task"]).rename_columns(keys.column_names)
            for end in ("id_min", "id_max")
        )

    ends = tables.reduce(lambda table: spans(splits(table)), lambda *both: spans(pa.concat_tables(both)))
    if ends is None:
        return tables
    files, _, ids, _ = (
        ends.sort_by([(name, "ascending") for name in ("file", "start", "id")]).to_pydict().values()
    )
    shifts = {}
    for _, own in groupby(zip(files[::2], ids[::2], ids[1::2], strict=True), lambda span: span[0]):
        rows = 0
        for _, first, last in own:
            shifts[first], rows = rows + 1 - first, rows + last - first + 1
    firsts, added = np.array(sorted(shifts.items())).T

    def renumbered(table: pa.Table) -> pa.Table:
        own = table[columns.ROW].to_numpy()
        return columns.with_columns(
            table, {columns.ROW: own + added[np.searchsorted(firsts, own, "right") - 1]}
        )

    return tables.map(renumbered)


def _metadata_fields(frame: DataFrame) -> list[str]:
    try:
        return frame.select("_metadata").select("_metadata.*").columns
    except AnalysisException:  # a view, or a table that is not made of files
        return []


@contextmanager
def _reading(name: object) -> Iterator[None]:
    """Turns Spark's failure to read an input into a plain message."""
    try:
        with pinned(spark_session()):
            yield
    except (Py4JJavaError, PySparkException) as error:
        raise input_error_in(error) or InputError(f"Cannot read {name}: {java_reason(error)}") from error


def open_table(name: str) -> FrameDataset:
    with _reading(f"the table {name}"):
        if spark_session().catalog.tableExists(name):
            return FrameDataset(spark_session().table(name), name)
    raise InputError(
        f"The catalog has no table {name}. For a Hive metastore, set spark.sql.catalogImplementation=hive."
    )


def open_files(listing: Listing) -> FrameDataset:
    for file in listing.files:
        if file.hidden_from_spark:
            cause = (
                "Spark cannot open a name with a colon or a leading _ or ." if file.size else "it is empty"
            )
            raise InputError(f"Cannot read {file}: {cause}. Rename or remove it.")
    layouts = {re.sub(r"=[^/]*|[^/]+$", "", file.name): file for file in listing.files}
    partitioned = any(file.partition_values for file in listing.files)
    if partitioned and len(layouts) > 1:
        one, other, *_ = (file.name for file in layouts.values())
        raise InputError(
            f"{listing.root} is not partitioned in one way: compare {one} and {other}. Give a glob."
        )
    # Without merging, a column that only some of the files have is lost.
    options = {"mergeSchema": "true", "ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}
    options |= {"basePath": listing.root.uri} if partitioned else {"recursiveFileLookup": "true"}
    paths = [literal_glob(file.location.uri) for file in listing.files]
    with _reading(listing.files[0] if len(paths) == 1 else listing.root):
        reader = spark_session().read.format(listing.format).options(**options)
        if listing.format == "orc":
            return FrameDataset(reader.load(paths), root=listing.root.uri)
        schema = _parquet_schema(listing.files[0])
        try:
            frame = reader.load(paths)
        except (Py4JJavaError, PySparkException) as error:
            if "PARQUET_TYPE" not in str(error):
                raise
            frame = reader.schema(spark_schema(pa.schema(_readable(schema)))).load(paths)
        for field in schema:  # Spark reads nanoseconds only as numbers
            if pa.types.is_timestamp(field.type) and dict(frame.dtypes).get(field.name) == "bigint":
                time = F.timestamp_micros(F.expr(f"{backticked(field.name)} div 1000"))
                frame = frame.withColumn(field.name, time if field.type.tz else time.cast("timestamp_ntz"))
        return FrameDataset(frame, root=listing.root.uri)


def _parquet_schema(file: InputFile) -> pa.Schema:
    def tail(size: int) -> bytes:
        return b"".join(file.location.chunks(max(0, file.size - size)))

    try:
        end = tail(8)
        footer = tail(int.from_bytes(end[:4], "little") + 8) if end.endswith(b"PAR1") else end
        return pq.read_schema(io.BytesIO(b"PAR1" + footer))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {file}: {error}. Fetch it again, or remove it.") from None


def _readable(schema: pa.Schema) -> Iterator[tuple[str, pa.DataType]]:
    """The columns that Spark has a type for: not times of day, UUIDs or half floats."""
    for field in schema:
        if getattr(field.type, "unit", None) == "ns" and pa.types.is_timestamp(field.type):
            yield field.name, pa.int64()
        elif not re.match("time[36]|halffloat|fixed_size_binary|extension", str(field.type)):
            yield field.name, plain_type(field.type)
