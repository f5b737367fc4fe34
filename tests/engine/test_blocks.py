from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

from clustlib.engine import frames, spark_blocks
from clustlib.engine.blocks import DriverBlocks
from clustlib.engine.files import Location
from clustlib.engine.parquet import write_parquet
from clustlib.engine.rows import by_key
from clustlib.errors import ExecutorInputError, InputError, input_error_in


@pytest.fixture(params=[0, 1000], ids=["executors", "driver"])
def numbers(spark, request):
    return frames.table_blocks(spark.range(0, 100, 1, 7), request.param).map(
        lambda table: table["id"].to_numpy()
    )


def test_reduce_sums_tuples(numbers):
    assert numbers.reduce(lambda block: (len(block), block.sum())) == (100, 4950)


def test_reduce_goes_through_a_tree(spark, monkeypatch):
    monkeypatch.setattr(spark_blocks, "FAN_IN", 2)
    assert frames.lazy_blocks(spark.range(0, 100, 1, 7), 7).reduce(len) == 100


def test_shuffle_gives_each_key_once_with_all_its_parts(numbers):
    keyed = numbers.flat_map(lambda block: ((key, block[places]) for key, places in by_key(block, 3)))
    buckets = keyed.shuffle(3, keyed).collect()
    assert sorted(key for key, _ in buckets) == [0, 1, 2]
    for key, parts in buckets:
        assert Counter(np.concatenate(parts).tolist()) == dict.fromkeys(range(key, 100, 3), 2)


def test_a_range_of_keys_opens_no_other(numbers):
    keyed = numbers.flat_map(lambda block: ((key, block[places]) for key, places in by_key(block, 10)))
    found = keyed.shuffle_by_range(10)(range(3, 5)).collect()
    assert [key for key, _ in found] == [3, 4]
    assert sorted(np.concatenate(found[1][1])) == list(range(4, 100, 10))


def test_a_cache_computes_once(numbers):
    with numbers.map(lambda _: np.random.default_rng().random()).cached() as cached:
        assert sorted(cached.collect()) == sorted(cached.collect())


def test_both_kinds_write_the_same_parquet(spark, numbers, tmp_path):
    tables = numbers.map(lambda block: pa.table({"id": block, "working": block}))
    write_parquet(tables, Location(spark, str(tmp_path / "out")), pa.schema([("id", pa.int64())]))
    written = spark.read.parquet(str(tmp_path / "out"))
    assert_df_equality(written, spark.range(100), ignore_row_order=True, ignore_nullable=True)
    assert pq.read_table(tmp_path / "out").num_rows == 100


def test_a_task_that_is_tried_again_leaves_one_file(spark, tmp_path):
    def with_lost_attempt(table):
        (tmp_path / "out" / "_attempts" / "lost").write_bytes(b"half a file")
        return table

    tables = frames.table_blocks(spark.range(0, 100, 1, 2), 0).map(with_lost_attempt)
    write_parquet(tables, Location(spark, str(tmp_path / "out")), pa.schema([("id", pa.int64())]))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "part-00000.parquet",
        "part-00001.parquet",
    ]
    assert pq.read_table(tmp_path / "out").num_rows == 100


def test_one_partition_is_spread_over_the_cores(spark):
    assert frames.table_blocks(spark.range(0, 100, 1, 1), 0).partitions == 2


def test_large_values_stay_off_the_driver(spark):
    blocks = frames.table_blocks(spark.range(3).select(F.repeat(F.lit("x"), 200_000).alias("text")), 1000)
    assert not isinstance(blocks, DriverBlocks)
    assert blocks.reduce(lambda table: len(table["text"][0].as_py()), max) == 200_000


def test_no_rows_is_refused(spark):
    with pytest.raises(InputError, match="no rows"):
        frames.table_blocks(spark.range(0), 10)


def test_a_users_fault_survives_the_trip_from_an_executor(spark):
    def fail(_):
        raise ExecutorInputError("Row 3 is broken.")

    with pytest.raises(Exception, match="Row 3") as raised:
        frames.table_blocks(spark.range(4), 0).reduce(fail)
    assert str(input_error_in(raised.value)) == "Row 3 is broken."
