"""`Blocks` on Spark: a DataFrame, and the Python steps that one `mapInArrow` will run on it."""

import gc
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import Broadcast, StorageLevel, cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clustlib.engine.blocks import Blocks
from clustlib.engine.files import Location
from clustlib.engine.schemas import spark_schema

T = TypeVar("T")
U = TypeVar("U")

FAN_IN = 32  # partial results that one task, or the driver, combines
# The system keeps hot files in memory anyway, and a small JVM that holds large blocks runs out of heap.
_STORAGE = StorageLevel.DISK_ONLY

# Pickles only ever pass between the tasks of one job; none is saved.
_PICKLED = "key long, block binary"


class SparkBlocks(Blocks[T]):
    def __init__(
        self, frame: DataFrame, steps: Callable[[Iterator[pa.RecordBatch]], Iterator[T]], partitions: int
    ) -> None:
        self._frame = frame
        self._steps = steps
        self._partitions = partitions

    @property
    def partitions(self) -> int:
        return self._partitions

    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> "SparkBlocks[U]":
        earlier = self._steps
        return SparkBlocks(self._frame, lambda batches: iter(step(earlier(batches))), self._partitions)

    def shuffle(self: Any, partitions: int | None = None) -> Blocks[tuple[int, list[Any]]]:
        count = partitions or self._partitions
        keyed, _ = self._run(_pickled, _PICKLED)
        # By the key itself, not its hash: keys 0..count-1 then fill the partitions evenly.
        moved = keyed.repartitionById(count, F.pmod("key", F.lit(count)).cast("int"))
        return SparkBlocks(moved.sortWithinPartitions("key"), _grouped, count)

    def union(self, other: Blocks[T]) -> Blocks[T]:
        assert isinstance(other, SparkBlocks)
        both = self._stored()[0].union(other._stored()[0])
        return SparkBlocks(both, _unpickled, self._partitions + other._partitions)

    @contextmanager
    def cached(self) -> Iterator[Blocks[T]]:
        frame = self._stored()[0].persist(_STORAGE)
        try:
            yield SparkBlocks(frame, _unpickled, self._partitions)
        finally:
            frame.unpersist()

    @contextmanager
    def cached_by_key(self: Any) -> Iterator[Callable[[range], Blocks[Any]]]:
        frame = self._run(_pickled, _PICKLED)[0].persist(_STORAGE)
        try:
            yield lambda keys: SparkBlocks(
                frame.where(F.col("key").between(keys.start, keys.stop - 1)), _unpickled, self._partitions
            )
        finally:
            frame.unpersist()

    def collect(self) -> list[T]:
        frame, steps = self._stored()
        try:
            return [pickle.loads(row.block) for row in frame.collect()]
        finally:
            steps.destroy()

    def write_parquet(self, folder: Location, schema: pa.Schema) -> None:
        frame = self.to_frame(schema)
        with folder.writing():
            frame.write.parquet(folder.uri)

    def to_frame(self, schema: pa.Schema) -> DataFrame:
        """Blocks that are Arrow tables, as a lazy DataFrame."""

        def batches(tables: Iterator[pa.Table]) -> Iterator[pa.RecordBatch]:
            return (
                batch for table in tables for batch in table.select(schema.names).cast(schema).to_batches()
            )

        return self._run(batches, spark_schema(schema))[0]

    def _narrowed(self, fold: Callable[[Iterator[T]], Iterator[T]]) -> Blocks[T]:
        if self._partitions <= FAN_IN:
            return self
        count = -(-self._partitions // FAN_IN)
        fewer = SparkBlocks[T](self._stored()[0].repartition(count), _unpickled, count)
        return fewer.map_partitions(fold)._narrowed(fold)

    def _stored(self) -> tuple[DataFrame, Broadcast]:
        return self._run(lambda blocks: _pickled((0, block) for block in blocks), _PICKLED)

    def _run(self, last: Callable[..., Iterable[pa.RecordBatch]], schema: Any) -> tuple[DataFrame, Broadcast]:
        steps = self.map_partitions(last)._steps
        shared = self._frame.sparkSession.sparkContext.broadcast(cloudpickle.dumps(steps))

        def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            steps = pickle.loads(shared.value)
            # A worker collects garbage after every task; this spares it the imported modules.
            if not gc.get_freeze_count():
                gc.freeze()
            yield from steps(iter(batches))

        return self._frame.mapInArrow(task, schema), shared


def _pickled(pairs: Iterable[tuple[int, Any]]) -> Iterator[pa.RecordBatch]:
    for key, block in pairs:
        content = pa.py_buffer(pickle.dumps(block, protocol=5))
        offsets = pa.py_buffer(np.array([0, content.size], np.int32))
        column = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, content])
        yield pa.record_batch([pa.array([key], pa.int64()), column], names=["key", "block"])


def _pairs(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for key, content in zip(batch["key"].to_pylist(), batch["block"], strict=True):
            yield key, pickle.loads(content.as_buffer())


def _unpickled(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    return (block for _, block in _pairs(batches))


def _grouped(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, list[Any]]]:
    for key, pairs in itertools.groupby(_pairs(batches), itemgetter(0)):
        yield key, [part for _, part in pairs]
