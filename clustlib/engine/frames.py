"""From a DataFrame to blocks, on the driver or on executors as its size suggests."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, StringType

from clustlib.engine.blocks import Blocks, DriverBlocks
from clustlib.engine.columns import INTERNAL
from clustlib.engine.spark_blocks import FAN_IN, FrameBlocks
from clustlib.errors import InputError

BLOCK_BYTES = 32 << 20  # the larger a block of text, the more of it repeats
BLOCK_ROWS = 100_000
_LARGE_VALUE = 150_000  # bytes; rows that hold more stay on the executors
_LARGE_INPUT = 128 << 20
_LARGE = INTERNAL + "large"


@dataclass(frozen=True)
class Feed:
    """The rows that a fit reads: a frame, and the same as blocks if a reader has a quicker way to them."""

    frame: DataFrame
    direct: Blocks[pa.Table] | None = None

    def blocks(self, driver_rows: int) -> Blocks[pa.Table]:
        return self.direct or table_blocks(self.frame, driver_rows)


def table_blocks(frame: DataFrame, driver_rows: int) -> Blocks[pa.Table]:
    """The frame's rows as non-empty Arrow tables of bounded size, in enough partitions to use every core."""
    partitions = int(frame._jdf.queryExecution().toRdd().getNumPartitions())
    head = _head(frame, driver_rows + 1) if partitions <= FAN_IN and not _is_large(frame) else None
    if frame.isEmpty() if head is None else not head.num_rows:
        raise InputError("The input has no rows. Check --input, and any --where, --start or --end.")
    if head is not None and head.num_rows <= driver_rows and not head[_LARGE].to_numpy().any():
        return DriverBlocks(list(sized_tables(iter(head.drop_columns(_LARGE).to_batches()))))
    return lazy_blocks(frame, partitions)


def lazy_blocks(frame: DataFrame, partitions: int = 0) -> FrameBlocks[pa.Table]:
    """The same on executors, running no job. Give the frame's partition count to spare a shuffle."""
    cores = frame.sparkSession.sparkContext.defaultParallelism
    if partitions < cores:
        frame, partitions = frame.repartition(cores), cores
    names = frame.columns

    def tables(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        return sized_tables(batch.rename_columns(names) for batch in batches)

    return FrameBlocks(_numbered(frame), tables, partitions)


def _numbered(frame: DataFrame) -> DataFrame:
    """Spark takes a dot in a column's name for a path into a struct."""
    return frame.toDF(*map(str, range(len(frame.columns))))


def _is_large(frame: DataFrame) -> bool:
    """By the optimiser's estimate, which is 2**63 - 1 where it has none."""
    return _LARGE_INPUT < int(str(frame._jdf.queryExecution().optimizedPlan().stats().sizeInBytes())) < 2**50


def _head(frame: DataFrame, count: int) -> pa.Table:
    """The first rows, with large values left out and flagged, so that the driver's share is bounded."""
    plain = _numbered(frame)
    large = {
        field.name: F.octet_length(field.name) > _LARGE_VALUE
        for field in plain.schema
        if isinstance(field.dataType, StringType | BinaryType)
    }
    bounded = [F.when(~large[name], F.col(name)) if name in large else F.col(name) for name in plain.columns]
    flag = F.coalesce(reduce(or_, large.values(), F.lit(False)), F.lit(False))
    return plain.coalesce(1).limit(count).select(*bounded, flag).toDF(*frame.columns, _LARGE).toArrow()


def sized_tables(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Batches, cut or joined to between half a block and about one."""
    pending: list[pa.RecordBatch] = []
    filled = 0.0
    for batch in filter(len, batches):
        share = max(batch.nbytes / BLOCK_BYTES, batch.num_rows / BLOCK_ROWS)
        step = -(-batch.num_rows // (int(share) + 1))
        for start in range(0, batch.num_rows, step):
            pending.append(batch.slice(start, step))
            filled += share * pending[-1].num_rows / batch.num_rows
            if filled >= 0.5:
                yield _compact(pending)
                pending, filled = [], 0.0
    if pending:
        yield _compact(pending)


def _compact(batches: list[pa.RecordBatch]) -> pa.Table:
    # A copy, since the pickle of a slice holds its parent's whole buffers.
    return pa.Table.from_batches([pa.concat_batches(batches)])
