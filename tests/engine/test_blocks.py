from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from pyspark import TaskContext
from pyspark.sql import functions as F

from clustlib.engine import spark_blocks
from clustlib.engine.blocks import LocalBlocks, caching
from clustlib.engine.hadoop import locate
from clustlib.engine.rows import by_key
from clustlib.engine.spark_blocks import SparkBlocks, task_number
from clustlib.errors import InputError, input_error_in
from clustlib.io import frames
from clustlib.io.frames import FrameDataset

IDS = pa.schema([("id", pa.int64())])


@pytest.fixture(autouse=True)
def _scope():
    with caching():
        yield


@pytest.fixture(params=[0, 1000], ids=["executors", "driver"])
def numbers(spark, request):
    tables = FrameDataset(spark.range(0, 100, 1, 7)).scan(["id"], request.param)
    assert isinstance(tables, LocalBlocks) == bool(request.param)
    return tables.map(lambda table: table["id"].to_numpy())


def keyed(numbers, keys):
    return numbers.flat_map(lambda block: ((key, block[indices]) for key, indices in by_key(block, keys)))


def test_reduce_sums_tuples(numbers):
    assert numbers.reduce(lambda block: (len(block), block.sum())) == (100, 4950)
    assert numbers.flat_map(lambda _: []).reduce(len, empty="nothing") == "nothing"


def test_reduce_leaves_the_driver_no_more_than_the_fan_in_to_combine(spark, monkeypatch):
    def combine(left, right):
        return left[0] + right[0], left[1] + right[1] + (TaskContext.get() is None)

    monkeypatch.setattr(spark_blocks, "FAN_IN", 2)
    total, on_the_driver = SparkBlocks.of_items(range(7), 7).reduce(lambda item: (item, 0), combine)
    assert (total, on_the_driver) == (21, 1)


def test_shuffle_gives_each_key_once_with_all_its_parts(numbers):
    buckets = keyed(numbers, 3).union(keyed(LocalBlocks([np.arange(100)]), 3)).shuffle(3)
    assert [key for key, _ in buckets] == [0, 1, 2]
    for key, parts in buckets.collect():
        assert Counter(np.concatenate(parts).tolist()) == dict.fromkeys(range(key, 100, 3), 2)


def test_each_key_of_a_shuffle_has_a_task_of_its_own(spark):
    buckets = SparkBlocks.of_items(range(13), 2).map(lambda key: (key, key)).shuffle(13)
    assert buckets.map(lambda bucket: (bucket[0], task_number())).collect() == [(n, n) for n in range(13)]


def test_a_range_of_keys_gives_no_other(numbers):
    found = dict(keyed(numbers, 10).shuffle_by_range(10)(range(3, 5)).collect())
    assert sorted(found) == [3, 4]
    assert sorted(np.concatenate(found[4])) == list(range(4, 100, 10))


def test_a_cache_computes_once_and_keeps_large_blocks_whole(numbers):
    cached = numbers.map(lambda _: np.random.default_rng().bytes(1_300_000)).cache()
    assert sorted(cached.collect()) == sorted(cached.map(bytes))


@pytest.mark.parametrize("on_hadoop", [False, True])
def test_every_writer_gives_the_same_parquet(spark, numbers, mount, tmp_path, on_hadoop):
    tables = numbers.map(lambda block: pa.table({"id": block, "working": block}))
    locate(f"{mount if on_hadoop else tmp_path}/out").write_parquet(tables, IDS)
    written = spark.read.parquet(str(tmp_path / "out"))
    assert_df_equality(written, spark.range(100), ignore_row_order=True, ignore_nullable=True)


def test_a_task_that_fails_half_way_and_is_tried_again_writes_its_rows_once(spark, tmp_path):
    def failing_once(first):
        yield pa.table({"id": range(first, first + 25)})
        (tmp_path / f"attempt-{first}-{TaskContext.get().attemptNumber()}").touch()
        if not TaskContext.get().attemptNumber():
            raise RuntimeError("lost")
        yield pa.table({"id": range(first + 25, first + 50)})

    locate(tmp_path / "out").write_parquet(SparkBlocks.of_items([0, 50], 2).flat_map(failing_once), IDS)
    assert len(list(tmp_path.glob("attempt-*"))) == 4
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        f"part-0000{n}.parquet" for n in (0, 1)
    ]
    assert sorted(pq.read_table(tmp_path / "out")["id"].to_pylist()) == list(range(100))


def test_one_partition_is_spread_over_the_cores(spark):
    assert FrameDataset(spark.range(0, 100, 1, 1)).scan(["id"], 0).partitions == 2


def test_a_few_large_values_stay_off_the_driver(spark, monkeypatch):
    monkeypatch.setattr(frames, "DRIVER_BYTES", 500_000)
    blocks = FrameDataset(spark.range(3).select(F.repeat(F.lit("x"), 200_000).alias("text"))).scan(
        ["text"], 1000
    )
    assert isinstance(blocks, SparkBlocks)
    assert blocks.reduce(lambda table: len(table["text"][0].as_py()), max) == 200_000


def test_a_users_fault_survives_the_trip_from_an_executor(spark):
    def fail(_):
        raise InputError("Row 3 is broken.")

    with pytest.raises(Exception, match="Row 3") as raised:
        SparkBlocks.of_items([1], 1).reduce(fail)
    assert str(input_error_in(raised.value)) == "Row 3 is broken."
