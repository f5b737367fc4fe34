"""Large plain Parquet files, read by Arrow on the executors.

Spark turns columns into rows and back on their way to Python, which costs several times the reading.
What needs Spark's reader (filters, partition folders, Hadoop paths) still gets it.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.frames import BLOCK_BYTES, BLOCK_ROWS, sized_tables
from clustlib.engine.spark_blocks import RddBlocks
from clustlib.errors import ExecutorInputError
from clustlib.io.listing import InputFile, list_input, path_of
from clustlib.io.source import Source

LEAST_BYTES = 32 << 20  # below this, either way takes about a second
_SHARE_BYTES = 128 << 20
_TEXT_ROWS = 8000

_PLAIN = {"tinyint", "smallint", "int", "bigint", "float", "double", "boolean", "string"}
_TIMES = {"date", "timestamp", "timestamp_ntz"}

Share = tuple[InputFile, int, int]  # a file, which of its shares, and how many it has


def direct_blocks(
    source: Source, frame: DataFrame, text: Sequence[str], others: Mapping[str, str]
) -> Blocks[pa.Table] | None:
    """The rows of the source's working `frame`, or None if only Spark can read them.

    `text` names the columns of `TEXT`, and `others` the user's column behind each other working column.
    """
    settings, types = source.settings, source.types
    plain = (
        all(types[name] in _PLAIN for name in source.kept)
        and all(types[name] == "string" for name in text)
        and all(types[name] in _PLAIN | _TIMES for name in others.values())
    )
    if settings.table or settings.where or source.all_text or not plain or columns.VECTOR in others:
        return None
    spark = frame.sparkSession
    listing = list_input(spark, str(settings.input), settings.format)
    size = sum(file.size for file in listing.files)
    if listing.format != "parquet" or size < LEAST_BYTES or not all(map(_is_local, listing.files)):
        return None
    if source.id_column and not _has_plain_ids(listing.files[0], source.id_column):
        return None
    cores = spark.sparkContext.defaultParallelism
    count = cores * -(-size // (4 * _SHARE_BYTES * cores))
    cuts = [-(-file.size // min(_SHARE_BYTES, size // count + 1)) for file in listing.files]
    shares = [
        (file, part, parts) for file, parts in zip(listing.files, cuts, strict=True) for part in range(parts)
    ]
    names = dict(zip(frame.columns[2:], source.kept, strict=False)) | dict(others)
    read = partial(_working_batches, source.id_column or "", text, names, to_arrow_schema(frame.schema))
    on_executors = RddBlocks[Share](spark, spark.sparkContext.parallelize(shares, count))
    return on_executors.flat_map(lambda share: sized_tables(read(share)))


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


def _working_batches(
    id_column: str, text: Sequence[str], names: dict[str, str], schema: pa.Schema, share: Share
) -> Iterator[pa.RecordBatch]:
    file, wanted = share[0], {name.lower() for name in (id_column, *text, *names.values())}
    step = _TEXT_ROWS if text else min(BLOCK_ROWS, BLOCK_BYTES // (8 * len(schema)))
    try:
        for rows_before, batch in _batches(share, wanted, step):
            cells = {working: _column(batch, name) for working, name in names.items()}
            cells[columns.ID] = _ids(_column(batch, id_column), file, rows_before)
            cells[columns.SKIP_REASON] = pa.nulls(len(batch))
            if text:
                cells[columns.TEXT] = reduce(
                    _joined, (_column(batch, name).cast(pa.string()) for name in text)
                )
            yield pa.record_batch(
                [cells[own.name].cast(own.type, safe=False) for own in schema], schema.names
            )
    except (pa.ArrowException, OSError) as error:
        raise ExecutorInputError(f"Cannot read {file.name}: {error}. Restore or remove it.") from None


def _batches(share: Share, wanted: set[str], step: int) -> Iterator[tuple[int, pa.RecordBatch]]:
    """The share's rows, each batch with the number of the file's rows before it."""
    file, part, parts = share
    with pq.ParquetFile(path_of(file.uri), pre_buffer=False, buffer_size=1 << 20) as parquet:
        sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
        names = [name for name in parquet.schema_arrow.names if name.lower() in wanted]
        stored = sum(parquet.metadata.row_group(group).total_byte_size for group in range(len(sizes)))
        step = min(step, BLOCK_BYTES * sum(sizes) // max(1, stored) + 1)
        # With too few row groups to share out, every share reads them all and keeps its turn of the batches.
        shared = len(sizes) < parts
        first, end = (0, len(sizes)) if shared else (at * len(sizes) // parts for at in (part, part + 1))
        row = sum(sizes[:first])
        batches = parquet.iter_batches(step, range(first, end), names, use_threads=False) if sizes else ()
        for turn, batch in enumerate(batches):
            if not shared or turn % parts == part:
                yield row, batch
            row += len(batch)


def _column(batch: pa.RecordBatch, name: str) -> pa.Array:
    """As in Spark: whatever its case in this file, and null if only other files have it."""
    found = [own for own in batch.schema.names if own.lower() == name.lower()]
    return batch[found[0]] if found else pa.nulls(len(batch))


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.coalesce(pc.binary_join_element_wise(first, second, "\n"), first, second)


def _ids(given: pa.Array, file: InputFile, rows_before: int) -> pa.Array:
    """The user's ids, else the file and row number."""
    ids = given.cast(pa.string())
    if not ids.null_count:
        return ids
    numbers = pa.array(np.arange(len(ids)) + rows_before + 1).cast(pa.string())
    return pc.coalesce(ids, pc.binary_join_element_wise(file.name, numbers, ":"))
