"""Parquet, ORC and catalog tables, which Spark reads itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from clustlib.engine.files import java_reason
from clustlib.errors import InputError, input_error_in, redact
from clustlib.io.columns import quoted
from clustlib.io.listing import Listing, literal_glob, path_of
from clustlib.io.rows import BROKEN, PLACE, Rows

_FILE, _ORDER = "_clustlib_file", "_clustlib_order"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns Spark's failure to read an input into a plain message."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        raise input_error_in(error) or InputError(f"Cannot read {name}: {java_reason(error)}") from error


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
    if any(file.partition_values for file in listing.files):
        reader = reader.option("basePath", listing.root.uri)
    else:
        reader = reader.option("recursiveFileLookup", True)
    uris = [listing.root.uri] if listing.whole_folder else [file.uri for file in listing.files]
    with reading(listing.shown(listing.files[0]) if len(listing.files) == 1 else str(listing.root)):
        return reader.load([literal_glob(uri) for uri in uris])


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


def typed_rows(frame: DataFrame, root: str | None, table: str | None, id_column: str | None) -> Rows:
    """The rows with their places. `root` is the URI that file names start from."""
    columns = frame.columns
    metadata = _metadata_fields(frame)
    file = _file_name(root, table) if "file_path" in metadata else F.lit(redact(table or ""))
    cached = []
    if "row_index" in metadata:
        frame = frame.withColumn(PLACE, F.concat_ws(":", file, F.col("_metadata.row_index") + 1))
    elif id_column and frame.where(quoted(id_column).isNull()).isEmpty():
        frame = frame.withColumn(PLACE, F.lit(""))
    else:
        # Only Parquet knows a row's number; elsewhere it takes a shuffle to count.
        start = F.col("_metadata.file_block_start") if "file_block_start" in metadata else F.lit(0)
        frame = frame.withColumns({_FILE: file, _ORDER: F.struct(start, F.monotonically_increasing_id())})
        number = F.row_number().over(Window.partitionBy(_FILE).orderBy(_ORDER))
        frame = frame.withColumn(PLACE, F.concat_ws(":", _FILE, number)).drop(_FILE, _ORDER).persist()
        cached = [frame]
    return Rows(frame.withColumn(BROKEN, F.lit(False)), columns, False, cached=cached)


def _metadata_fields(frame: DataFrame) -> list[str]:
    try:
        return frame.select(frame.metadataColumn("_metadata")).select("_metadata.*").columns
    except AnalysisException:  # a view, or a table that is not made of files
        return []


def _file_name(root: str | None, table: str | None) -> Column:
    path = F.url_decode(F.replace(F.col("_metadata.file_path"), F.lit("+"), F.lit("%2B")))
    if root is None:  # the partition folders and the name
        return F.concat(F.lit(f"{table}/"), F.regexp_extract(path, r"/((?:[^/]+=[^/]*/)*[^/]+)$", 1))
    folders = path_of(root).rstrip("/").count("/")
    return F.regexp_replace(path, rf"^[\w+.-]+:(//[^/]*)?(/[^/]+){{{folders}}}/", "")
