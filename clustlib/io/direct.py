"""Large plain Parquet files, read by Arrow on the executors.

Spark turns columns into rows and back on their way to Python, which for a wide table of numbers costs more
than all the arithmetic. What needs Spark's reader (filters, partition folders, Hadoop paths) still gets it.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema

from clustlib.engine.blocks import Blocks
from clustlib.engine.frames import BLOCK_BYTES, BLOCK_ROWS
from clustlib.engine.spark_blocks import SparkBlocks
from clustlib.errors import ExecutorInputError
from clustlib.io.listing import InputFile, list_input, path_of
from clustlib.io.source import Source
from clustlib.settings.common import InputSettings

LEAST_BYTES = 32 << 20  # below this, either way takes about a second
_PIECE_BYTES = 128 << 20

_PLAIN = {"tinyint", "smallint", "int", "bigint", "float", "double", "boolean", "string"}
_TIMES = {"date", "timestamp", "timestamp_ntz"}

Piece = tuple[InputFile, int, int]  # a file, which of its pieces, and how many it has


def direct_blocks(
    source: Source, settings: InputSettings, frame: DataFrame, working: Mapping[str, str]
) -> Blocks[pa.Table] | None:
    """The rows of the source's working `frame`, or None if only Spark can read them.

    `working` gives the user's name of each working column. The blocks are as cheap to read again as a cache.
    """
    kept = dict(zip(frame.columns[2:], source.kept, strict=False))
    kinds = dict(frame.dtypes)
    plain = all(kinds[name] in _PLAIN for name in kept) and all(
        kinds[name] in _PLAIN | _TIMES for name in working
    )
    if settings.table or settings.where or source.all_text or not plain:
        return None
    spark = frame.sparkSession
    listing = list_input(spark, str(settings.input), settings.format)
    size = sum(file.size for file in listing.files)
    if listing.format != "parquet" or size < LEAST_BYTES or not all(map(_is_local, listing.files)):
        return None
    if source.id_column and not _has_plain_ids(listing.files[0], source.id_column):
        return None
    cores = spark.sparkContext.defaultParallelism
    count = cores * -(-size // (8 * _PIECE_BYTES * cores))
    cuts = [-(-file.size // min(_PIECE_BYTES, size // count + 1)) for file in listing.files]
    pieces = [
        (file, part, parts) for file, parts in zip(listing.files, cuts, strict=True) for part in range(parts)
    ]
    read = partial(_tables, source.id_column, kept | dict(working), to_arrow_schema(frame.schema))

    def steps(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        for place in [place for batch in batches for place in batch["id"].to_pylist()]:
            yield from read(pieces[place])

    return SparkBlocks(spark.range(len(pieces), numPartitions=count), steps, count)


def _is_local(file: InputFile) -> bool:
    return file.uri.startswith("file:") and not file.partition_values and Path(path_of(file.uri)).is_file()


def _has_plain_ids(file: InputFile, name: str) -> bool:
    """Whether Arrow and Spark would write the ids as the same text."""
    schema = pq.read_schema(path_of(file.uri))
    return name in schema.names and str(schema.field(name).type) in (
        "int32",
        "int64",
        "string",
        "large_string",
    )


def _tables(
    id_column: str | None, names: dict[str, str], schema: pa.Schema, piece: Piece
) -> Iterator[pa.Table]:
    file, part, parts = piece
    try:
        with pq.ParquetFile(path_of(file.uri), pre_buffer=False, buffer_size=1 << 20) as parquet:
            sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
            groups = range(part * len(sizes) // parts, (part + 1) * len(sizes) // parts)
            wanted = [name for name in parquet.schema_arrow.names if name in {id_column, *names.values()}]
            row, step = sum(sizes[: groups.start]), min(BLOCK_ROWS, BLOCK_BYTES // (8 * len(schema)))
            for batch in (
                parquet.iter_batches(step, list(groups), wanted, use_threads=False) if groups else ()
            ):
                found = dict(zip(batch.schema.names, batch.columns, strict=True))
                absent = pa.nulls(len(batch))  # as in Spark, where only some files have a column
                ids = _ids(found.get(id_column, absent), file, row)
                cells = [ids, absent, *(found.get(names[name], absent) for name in schema.names[2:])]
                cast = [column.cast(own.type, safe=False) for column, own in zip(cells, schema, strict=True)]
                yield pa.table(cast, names=schema.names)
                row += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise ExecutorInputError(f"Cannot read {file.name}: {error}. Restore or remove it.") from None


def _ids(given: pa.Array, file: InputFile, rows_before: int) -> pa.Array:
    """The user's ids, else the file and row number."""
    ids = given.cast(pa.string())
    if not ids.null_count:
        return ids
    numbers = pa.array(np.arange(len(ids)) + rows_before + 1).cast(pa.string())
    return pc.coalesce(ids, pc.binary_join_element_wise(file.name, numbers, ":"))
