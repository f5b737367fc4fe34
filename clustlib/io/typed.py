"""Parquet, ORC and catalog tables, which Spark reads itself."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession, Window
from pyspark.sql import functions as F

from clustlib.engine.files import Location, java_reason
from clustlib.errors import InputError, input_error_in
from clustlib.io.columns import backticked, quoted
from clustlib.io.listing import URI_START, InputFile, Listing, literal_glob, path_of
from clustlib.io.rows import BROKEN, FILE, ROW, ReadRows

_ORDER = "_clustlib_order"
_NANOSECONDS = re.compile(r"^  \w+ int64 (.+) \(TIMESTAMP\(NANOS,(\w+)\)\)", re.MULTILINE)
_IN_TABLE = r"(/[^/]+=[^/]*)*/[^/]+$"  # the partition folders and the name


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns Spark's failure to read an input into a plain message."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        raise input_error_in(error) or InputError(f"Cannot read {name}: {java_reason(error)}") from error


def read_own_parquet(*folders: Location) -> DataFrame:
    """What a job wrote there."""
    with folders[0].reading():
        return folders[0].spark.read.parquet(*(literal_glob(folder.uri) for folder in folders))


def open_columnar(spark: SparkSession, listing: Listing) -> DataFrame:
    for file in listing.files:
        if file.hidden_from_spark:
            cause = (
                "it is empty"
                if file.size == 0
                else "Spark cannot open a name with a colon or a leading _ or ."
            )
            raise InputError(f"Cannot read {listing.shown(file)}: {cause}. Rename or remove it.")
    # Without merging, a column that only some of the files have is lost.
    reader = spark.read.format(listing.format).option("mergeSchema", len(listing.files) > 1)
    if partitioned := any(file.partition_values for file in listing.files):
        reader = reader.option("basePath", listing.root.uri)
    else:
        reader = reader.option("recursiveFileLookup", True)
    uris = [listing.root.uri] if listing.whole_folder else [file.uri for file in listing.files]
    with reading(listing.shown(listing.files[0]) if len(listing.files) == 1 else str(listing.root)):
        paths = [literal_glob(uri) for uri in uris]
        try:
            frame = reader.load(paths)
        except (Py4JJavaError, PySparkException) as error:
            if "TIMESTAMP(NANOS" not in str(error):
                if input_error_in(error) or (damaged := _unreadable(reader, listing.files)) is None:
                    raise
                raise InputError(f"Cannot read {listing.shown(damaged)}: {java_reason(error)}") from error
            spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
            frame = reader.load(paths)
        if listing.format == "parquet" and spark.conf.get("spark.sql.legacy.parquet.nanosAsLong") == "true":
            frame = frame.withColumns(_nanosecond_times(spark, listing.files[0].uri))
    # Spark would pass over the files that lie outside the partition folders.
    layouts = {re.sub(r"=[^/]*|[^/]+$", "", file.name): file for file in listing.files}
    if partitioned and len(layouts) > 1:
        one, other, *_ = (file.name for file in layouts.values())
        raise InputError(
            f"{listing.root} is not partitioned in one way: compare {one} and {other}. Give a glob."
        )
    return frame


def _unreadable(reader: DataFrameReader, files: list[InputFile]) -> InputFile | None:
    """The file at fault, found by halving: Spark does not name a damaged ORC file."""
    if len(files) == 1:
        return files[0]
    for half in (files[: len(files) // 2], files[len(files) // 2 :]):
        try:
            reader.load([literal_glob(file.uri) for file in half])
        except (Py4JJavaError, PySparkException):
            return _unreadable(reader, half)
    return None


def _nanosecond_times(spark: SparkSession, uri: str) -> dict[str, Column]:
    """As timestamps, the columns of nanoseconds that pandas writes and Spark reads only as numbers."""
    jvm: Any = spark._jvm
    conf = spark._jsparkSession.sessionState().newHadoopConf()
    footer = jvm.org.apache.parquet.hadoop.ParquetFileReader.readFooter(
        conf, jvm.org.apache.hadoop.fs.Path(uri)
    )
    times = {}
    for name, zoned in _NANOSECONDS.findall(footer.getFileMetaData().getSchema().toString()):
        time = F.timestamp_micros(F.expr(f"{backticked(name)} div 1000"))
        times[name] = time if zoned == "true" else time.cast("timestamp_ntz")
    return times


def open_table(spark: SparkSession, name: str) -> DataFrame:
    with reading(f"the table {name}"):
        try:
            return spark.table(name)
        except AnalysisException as error:
            if error.getCondition() != "TABLE_OR_VIEW_NOT_FOUND":
                raise
    raise InputError(
        f"The catalog has no table {name}."
        " For a Hive metastore, give --conf spark.sql.catalogImplementation=hive."
    )


def typed_rows(frame: DataFrame, root: str | None, table: str | None, id_column: str | None) -> ReadRows:
    """The rows with their places. `root` is the URI that file names start from."""
    columns = frame.columns
    metadata = _metadata_fields(frame)
    file = F.lit(table)
    if "file_path" in metadata:
        file = relative_name(root) if root else F.concat(file, F.regexp_extract(_path(), _IN_TABLE, 0))
    start = F.col("_metadata.file_block_start") if "file_block_start" in metadata else F.lit(0)
    frame = frame.withColumn(BROKEN, F.lit(False))
    if "row_index" in metadata:
        row = F.col("_metadata.row_index") + 1
        return ReadRows(frame, columns, False, F.concat_ws(":", file, row), F.struct(file, row))
    order = F.struct(file, start, F.monotonically_increasing_id())
    if id_column and frame.where(quoted(id_column).isNull()).isEmpty():
        return ReadRows(frame, columns, False, file, order)
    # Only Parquet knows a row's number; elsewhere it takes a shuffle to count.
    number = F.row_number().over(Window.partitionBy(FILE).orderBy(_ORDER))
    frame = frame.withColumns({FILE: file, _ORDER: order}).withColumn(ROW, number).drop(_ORDER).persist()
    return ReadRows(frame, columns, False, F.concat_ws(":", FILE, ROW), F.struct(FILE, ROW), cached=[frame])


def _metadata_fields(frame: DataFrame) -> list[str]:
    try:
        return frame.select(frame.metadataColumn("_metadata")).select("_metadata.*").columns
    except AnalysisException:  # a view, or a table that is not made of files
        return []


def relative_name(root: str) -> Column:
    """The name of a row's file as `InputFile` has it, for a frame that Spark reads from below `root`."""
    folders = path_of(root).rstrip("/").count("/")
    return F.regexp_replace(_path(), f"{URI_START}(/[^/]+){{{folders}}}/", "")


def _path() -> Column:
    return F.url_decode(F.replace(F.col("_metadata.file_path"), F.lit("+"), F.lit("%2B")))
