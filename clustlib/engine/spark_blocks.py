"""`Blocks` as a Spark DataFrame, through calls that Spark 3.5 to 4.3 and Spark Connect all have.

Between tasks a block is a pickle in binary cells. It never leaves the job, and is never saved.
"""

import gc
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import count
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clustlib.engine.blocks import Blocks, Keyed, cache_scope, grouped
from clustlib.engine.session import cores, spark_session
from clustlib.engine.tables import conformed, sized_tables, spark_schema
from clustlib.errors import InputError, carried

T = TypeVar("T")
U = TypeVar("U")

FAN_IN = 32  # partial results that one task, or the driver, combines
# The system keeps hot files in memory anyway, and a small JVM that holds large blocks runs out of heap.
_STORAGE = StorageLevel.DISK_ONLY
_PICKLED = "key long, block binary"
_SLICE_BYTES = 1 << 19  # the JVM copies a cell several times, and would fault in fresh memory for a large one


Steps = Callable[[Iterator[pa.RecordBatch]], Iterator[Any]]


@dataclass(frozen=True)
class SparkBlocks(Blocks[T]):
    """DataFrames, each with the Python steps that one `mapInArrow` will run on it."""

    sources: list[tuple[DataFrame, Steps]]
    tasks: int

    @classmethod
    def of_frame(cls, frame: DataFrame, tasks: int) -> "SparkBlocks[pa.Table]":
        """A frame's rows as non-empty Arrow tables. `tasks` is its number of partitions, as far as known."""
        names = frame.columns

        def tables(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
            return sized_tables(batch.rename_columns(names) for batch in batches)

        # Spark takes a dot in a column's name for a path into a struct.
        return SparkBlocks([(frame.toDF(*map(str, range(len(names)))), tables)], tasks)

    @classmethod
    def of_items(cls, items: Sequence[T], tasks: int) -> "SparkBlocks[T]":
        """Small items, such as names of files, dealt out to the tasks."""

        def picked(batches: Iterator[pa.RecordBatch]) -> Iterator[T]:
            return (items[index] for batch in batches for index in batch[0].to_pylist())

        return cls([(spark_session().range(len(items), numPartitions=tasks), picked)], tasks)

    @classmethod
    def of_blocks(cls, blocks: Iterable[T]) -> "SparkBlocks[T]":
        """Blocks that the driver holds, sent to the executors a task each."""
        spark, rows = spark_session(), [(0, _dumps(block)) for block in blocks]
        step = cores(spark)
        frames = [
            spark.createDataFrame(rows[start : start + step], _PICKLED)
            for start in range(0, len(rows) or 1, step)
        ]
        return cls([(_union(frames), _unpickled)], step * len(frames))

    @property
    def partitions(self) -> int:
        return self.tasks

    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> "SparkBlocks[U]":
        def after(earlier: Steps) -> Steps:
            return lambda batches: iter(step(earlier(batches)))

        return SparkBlocks([(frame, after(steps)) for frame, steps in self.sources], self.tasks)

    def union(self, other: Blocks[T]) -> Blocks[T]:
        if not isinstance(other, SparkBlocks):
            return self.union(SparkBlocks.of_blocks(other)) if other.collect() else self
        return SparkBlocks(self.sources + other.sources, max(self.tasks, other.tasks))

    def shuffle(self: Any, keys: int) -> Keyed[Any]:
        return _by_key(self._moved(keys), keys)

    def shuffle_by_range(self: Any, keys: int) -> Callable[[range], Keyed[Any]]:
        tasks = min(keys, self.tasks)
        moved = _persisted(self._moved(tasks).sortWithinPartitions("key"))
        return lambda wanted: _by_key(moved.where(F.col("key").between(wanted[0], wanted[-1])), tasks)

    def cache(self) -> Blocks[T]:
        return SparkBlocks([(_persisted(self._pickles()), _unpickled)], self.tasks)

    def __iter__(self) -> Iterator[T]:
        return _joined(self._pickles().toLocalIterator())

    def collect(self) -> list[T]:
        return list(_joined(self._pickles().collect()))

    def narrowed(self, fold: Callable[[Iterator[T]], Iterator[T]]) -> Blocks[T]:
        if self.tasks <= FAN_IN:
            return self
        fewer = -(-self.tasks // FAN_IN)
        moved = self.map(lambda total: (task_number() % fewer, total)).shuffle(fewer)
        return moved.flat_map(lambda bucket: fold(iter(bucket[1]))).narrowed(fold)

    def to_frame(self, schema: pa.Schema) -> DataFrame:
        """Blocks that are Arrow tables, as a lazy DataFrame of the schema's columns."""
        batches = self.flat_map(lambda table: conformed(table, schema).to_batches())
        return _run(batches, spark_schema(schema))

    def _pickles(self) -> DataFrame:
        if all(steps is _unpickled for _, steps in self.sources):
            return _union(frame for frame, _ in self.sources)
        return _run(self.flat_map(_slices), _PICKLED)

    def _moved(self: Any, tasks: int) -> DataFrame:
        slots = F.expr(f"array({','.join(map(str, _slots(tasks)))})[cast(key % {tasks} as int)]")
        return _run(self.map(lambda pair: _row(pair[0], _dumps(pair[1]))), _PICKLED).repartition(tasks, slots)


def task_number() -> int:
    """Of the partition that this task computes; 0 on the driver."""
    context = TaskContext.get()
    return context.partitionId() if context else 0


def _run(batches: Any, schema: Any) -> DataFrame:
    return _union(frame.mapInArrow(_task(steps), schema) for frame, steps in batches.sources)


def _union(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda one, other: one.union(other), frames)


def _task(steps: Steps) -> Steps:
    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        _freeze_modules()
        try:
            yield from steps(batches)
        except InputError as error:
            raise carried(error) from None

    return task


@cache
def _freeze_modules() -> None:
    """A worker collects garbage after every task; this spares it all that the first one imported."""
    gc.freeze()


def _persisted(frame: DataFrame) -> DataFrame:
    cache_scope.get().callback(frame.unpersist)
    return frame.persist(_STORAGE)


def _by_key(moved: DataFrame, tasks: int) -> Keyed[Any]:
    def keyed(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, list[Any]]]:
        return grouped((key, pickle.loads(content)) for key, content in _cells(batches))

    return SparkBlocks([(moved, keyed)], tasks)


@cache
def _slots(partitions: int) -> list[int]:
    """For each partition, a number that Spark's hash sends there; keys themselves would leave a third idle.

    The hash is Murmur3 of an int, with the seed 42. Bucketed tables depend on it, so it does not change.
    """

    def rotated(value: int, bits: int) -> int:
        return ((value & 0xFFFFFFFF) << bits | (value & 0xFFFFFFFF) >> 32 - bits) & 0xFFFFFFFF

    found: dict[int, int] = {}
    for number in count():
        code = (rotated(42 ^ rotated(number * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64) ^ 4
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            code &= 0xFFFFFFFF
            code = (code ^ code >> shift) * factor
        found.setdefault((code - (code >> 31 << 32)) % partitions, number)
        if len(found) == partitions:
            break
    return [found[partition] for partition in range(partitions)]


def _dumps(block: Any) -> bytes:
    return pickle.dumps(block, protocol=5)


def _row(key: int, content: bytes | memoryview) -> pa.RecordBatch:
    offsets = pa.py_buffer(np.array([0, len(content)], np.int32))
    column = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(content)])
    return pa.record_batch([pa.array([key], pa.int64()), column], names=["key", "block"])


def _slices(block: Any) -> Iterator[pa.RecordBatch]:
    """The block's pickle in consecutive rows, whose keys say how many more follow."""
    content = memoryview(_dumps(block))
    starts = range(0, len(content), _SLICE_BYTES)
    return (_row(len(starts) - 1 - at, content[start:][:_SLICE_BYTES]) for at, start in enumerate(starts))


def _joined(rows: Iterable[Any]) -> Iterator[Any]:
    slices = []
    for more, content in rows:
        slices.append(content)
        if not more:
            whole, slices = b"".join(slices), []
            yield pickle.loads(whole)


def _cells(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, pa.Buffer]]:
    for batch in batches:
        yield from zip(batch["key"].to_pylist(), (cell.as_buffer() for cell in batch["block"]), strict=True)


def _unpickled(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    return _joined(_cells(batches))
