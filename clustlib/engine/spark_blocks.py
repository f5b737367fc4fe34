"""`Blocks` on Spark. A DataFrame's rows enter by `mapInArrow`; from the first cache on they are an RDD.

To the JVM a block is one pickle, which passes between the tasks of one job and is never saved. A DataFrame
would copy it several times a pass, and plan each pass.
"""

import gc
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import RDD, StorageLevel, cloudpickle
from pyspark.serializers import CPickleSerializer, pack_long
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from clustlib.engine.blocks import Blocks, Keyed, grouped
from clustlib.engine.schemas import spark_schema

T = TypeVar("T")
U = TypeVar("U")

FAN_IN = 32  # partial results that one task, or the driver, combines
# The system keeps hot files in memory anyway, and a small JVM that holds large blocks runs out of heap.
_STORAGE = StorageLevel.DISK_ONLY
_PICKLED = "key long, block binary"


class RddBlocks(Blocks[T]):
    def __init__(self, spark: SparkSession, rdd: RDD) -> None:
        self._spark = spark
        self._rdd = rdd

    @property
    def partitions(self) -> int:
        return self._rdd.getNumPartitions()

    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> "RddBlocks[U]":
        return RddBlocks(self._spark, self._rdd.mapPartitions(lambda blocks: _task(step, blocks)))

    def shuffle_by_range(self: Any, keys: int, *others: Any) -> Callable[[range], Keyed[Any]]:
        spark, most = self._spark, self.partitions
        moved = spark.sparkContext.union([_partitioned(each._rdd, keys) for each in (self, *others)])

        def select(wanted: range) -> Keyed[Any]:
            pruned = moved if len(wanted) == keys else _only_partitions(moved, wanted)
            return RddBlocks[Any](spark, pruned.coalesce(most)).map_partitions(grouped)

        return select

    @contextmanager
    def cached(self) -> Iterator[Blocks[T]]:
        self._rdd.persist(_STORAGE)
        try:
            yield self
        finally:
            self._rdd.unpersist()

    def collect(self) -> list[T]:
        return self._rdd.collect()

    def to_frame(self, schema: pa.Schema) -> DataFrame:
        """Blocks that are Arrow tables, as a DataFrame."""
        pickles = self._spark.createDataFrame(self._rdd.map(lambda block: (0, _dumps(block))), _PICKLED)
        return FrameBlocks[T](pickles, lambda batches: (block for _, block in _pairs(batches)), 0).to_frame(
            schema
        )

    def _narrowed(self, fold: Callable[[Iterator[T]], Iterator[T]]) -> Blocks[T]:
        if self.partitions <= FAN_IN:
            return self
        count = -(-self.partitions // FAN_IN)
        keyed = self._rdd.mapPartitionsWithIndex(
            lambda place, totals: ((place % count, each) for each in totals)
        )
        fewer = RddBlocks[T](self._spark, _partitioned(keyed, count).values())
        return fewer.map_partitions(fold)._narrowed(fold)


class FrameBlocks(Blocks[T]):
    """A DataFrame, and the Python steps that one `mapInArrow` will run on it."""

    def __init__(
        self, frame: DataFrame, steps: Callable[[Iterator[pa.RecordBatch]], Iterator[T]], partitions: int
    ) -> None:
        self._frame = frame
        self._steps = steps
        self._partitions = partitions

    @property
    def partitions(self) -> int:
        return self._partitions

    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> "FrameBlocks[U]":
        earlier = self._steps
        return FrameBlocks(self._frame, lambda batches: iter(step(earlier(batches))), self._partitions)

    def shuffle(self: Any, keys: int, *others: Any) -> Keyed[Any]:
        """Stays a DataFrame: turning one into an RDD runs its joins at once, and `transform` is lazy."""
        if others:
            return Blocks.shuffle(self, keys, *others)
        moved = self._run(_pickled, _PICKLED).repartitionById(keys, F.col("key").cast("int"))
        return FrameBlocks(moved.sortWithinPartitions("key"), _pairs, keys).map_partitions(grouped)

    def shuffle_by_range(self: Any, keys: int, *others: Any) -> Callable[[range], Keyed[Any]]:
        return self._on_rdd().shuffle_by_range(keys, *(each._on_rdd() for each in others))

    def cached(self) -> AbstractContextManager[Blocks[T]]:
        return self._on_rdd().cached()

    def collect(self) -> list[T]:
        return self._on_rdd().collect()

    def to_frame(self, schema: pa.Schema) -> DataFrame:
        """Blocks that are Arrow tables, as a lazy DataFrame."""

        def batches(tables: Iterator[pa.Table]) -> Iterator[pa.RecordBatch]:
            return (
                batch for table in tables for batch in table.select(schema.names).cast(schema).to_batches()
            )

        return self._run(batches, spark_schema(schema))

    def _narrowed(self, fold: Callable[[Iterator[T]], Iterator[T]]) -> Blocks[T]:
        return self._on_rdd()._narrowed(fold)

    def _on_rdd(self) -> RddBlocks[T]:
        spark: Any = self._frame.sparkSession
        pickles = self._run(lambda blocks: _pickled((0, block) for block in blocks), _PICKLED).select("block")
        # `DataFrame.rdd` would pickle the pickles, and need a second worker to undo that.
        as_bytes = getattr(pickles._jdf, "as")(spark._jvm.org.apache.spark.sql.Encoders.BINARY())
        return RddBlocks(spark, RDD(as_bytes.javaRDD(), spark.sparkContext, CPickleSerializer()))

    def _run(self, last: Callable[..., Iterable[pa.RecordBatch]], schema: Any) -> DataFrame:
        steps = cloudpickle.dumps(self.map_partitions(last)._steps)
        shared = self._frame.sparkSession.sparkContext.broadcast(steps)
        return self._frame.mapInArrow(lambda batches: _task(pickle.loads(shared.value), batches), schema)


def _task(step: Callable[[Iterator[T]], Iterable[U]], blocks: Iterable[T]) -> Iterator[U]:
    _freeze_modules()
    yield from step(iter(blocks))


@cache
def _freeze_modules() -> None:
    """A worker collects garbage after every task; this spares it all that the first one imported."""
    gc.freeze()


def _partitioned(pairs: RDD, keys: int) -> RDD:
    """`partitionBy`, but passing each part straight on: PySpark's would hold up to 1,000 in memory."""
    keyed: Any = pairs.flatMap(lambda pair: (pack_long(pair[0]), _dumps(pair)))
    keyed._bypass_serializer = True
    jvm: Any = pairs.ctx._jvm
    moved = jvm.PairwiseRDD(keyed._jrdd.rdd()).asJavaPairRDD().partitionBy(jvm.PythonPartitioner(keys, 0))
    return RDD(jvm.PythonRDD.valueOfPair(moved), pairs.ctx, CPickleSerializer())


def _only_partitions(rdd: RDD, wanted: range) -> RDD:
    """PySpark has no call for this. A Scala set serves as the function that selects."""
    jvm: Any = rdd.ctx._jvm
    pruned = jvm.org.apache.spark.rdd.PartitionPruningRDD.create(
        rdd._jrdd.rdd(), jvm.PythonUtils.toSeq(list(wanted)).toSet()
    )
    return RDD(pruned.toJavaRDD(), rdd.ctx, rdd._jrdd_deserializer)


def _dumps(block: Any) -> bytes:
    return pickle.dumps(block, protocol=5)


def _pickled(pairs: Iterable[tuple[int, Any]]) -> Iterator[pa.RecordBatch]:
    for key, block in pairs:
        content = pa.py_buffer(_dumps(block))
        offsets = pa.py_buffer(np.array([0, content.size], np.int32))
        column = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, content])
        yield pa.record_batch([pa.array([key], pa.int64()), column], names=["key", "block"])


def _pairs(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for key, content in zip(batch["key"].to_pylist(), batch["block"], strict=True):
            yield key, pickle.loads(content.as_buffer())
