"""Ids, columns, `--where`, the typed formats and what is refused."""

import datetime
import gc

import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality

import clustlib
from clustlib.engine import columns
from clustlib.engine.blocks import caching
from clustlib.errors import InputError
from clustlib.io.names import usual_text_columns
from clustlib.io.source import Source
from clustlib.settings.common import ColumnSettings

SCORES = """id,标题,Content,score,code,评分,a.b
007,甲,one,3.5,007,5,x
110101199003077777,乙,two,10,7,n/a,y
007,丙,three,,12,1,y
,丁,four,3,12,4,x
"""


@pytest.fixture
def scores(tmp_path):
    (tmp_path / "a.csv").write_text(SCORES)
    return str(tmp_path / "a.csv")


def test_a_source_gives_ids_as_typed_then_kept_columns_then_inputs(spark, scores):
    source = Source(clustlib.read(scores), ColumnSettings(keep_columns=("ID, A.B",)), 0, stored=False)
    schema = pa.schema(dict.fromkeys(["id", "skip_reason", "a.b", columns.TEXT], pa.string()))
    expected = [
        ("007", None, "x", "甲\none"),
        ("110101199003077777", None, "y", "乙\ntwo"),
        ("007", None, "y", "丙\nthree"),
        ("a.csv:4", None, "x", "丁\nfour"),
    ]
    with caching():
        found = source.tables(source.text_inputs()).to_frame(schema)
        assert_df_equality(found, spark.createDataFrame(expected, found.schema))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Text", "content"], ["Text"]),
        (["正文", "标题"], ["标题", "正文"]),
        (["title"], ["title"]),
        (["x"], []),
    ],
)
def test_usual_names_give_the_title_and_the_body(names, expected):
    assert usual_text_columns(names) == expected


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("score > 3", ["one", "two"]),
        ("code = '007'", ["one"]),
        ("评分 > score and a.b = 'x'", ["one", "four"]),
        ("标题 = '丙' or content = '标题'", ["three"]),
    ],
)
def test_where_compares_text_cells_as_users_expect(read, scores, where, expected):
    assert [row[2] for row in read(scores, ["content"], where=where)] == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"where": "scor > 3"}, "where.*scor"),
        ({"where": "score >"}, "`where` .* cannot be applied"),
        ({"where": "content > 3"}, "content > 3.*The value '"),
        ({"id_column": "cod"}, "Did you mean 'code'.*标题"),
        ({"encoding": "klingon"}, "is unknown"),
        ({"format": "parquet"}, r"Cannot read .*a\.csv"),
    ],
)
def test_a_wrong_setting_is_explained(read, scores, settings, message):
    with pytest.raises(InputError, match=message):
        read(scores, ["content"], **settings)


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ([], "a.csv", "does not exist"),
        ([], "*.csv", "No file matches"),
        (["_SUCCESS"], "", "holds no files"),
        (["a.csv"], "a.csv", "is empty"),
        (["a.zip"], "a.zip", "Unpack it"),
        (["a.dat"], "a.dat", "Give `format`"),
        (["a.csv", "b.jsonl"], "", "several formats"),
        (["a.parquet"], "", "it is empty"),
        (["a.parquet", "_delta_log/0.json"], "", "with `table`"),
    ],
)
def test_an_unusable_input_is_explained(read, tmp_path, files, path, message):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=message):
        read(tmp_path / path)


@pytest.mark.parametrize(("suffix", "write"), [("parquet", pq.write_table), ("orc", orc.write_table)])
def test_typed_files_keep_types_partitions_and_row_numbers(read, tmp_path, suffix, write):
    tables = {
        1: {"id": [5.0], "text": ["old"]},
        2: {"id": [7.0, 8.0, None], "text": list("abc"), "n": [1, 2, 3]},
    }
    for day, cells in tables.items():
        (tmp_path / f"day={day}").mkdir()
        write(pa.table(cells), tmp_path / f"day={day}" / f"a b.{suffix}")
    assert read(tmp_path, ["text", "n"], where="day = 2 and n > 1") == [
        ("8", None, "b", 2),
        (f"day=2/a b.{suffix}:3", None, "c", 3),
    ]


def test_where_compares_dates_as_spreadsheets_write_them(read, tmp_path):
    (tmp_path / "a.csv").write_text("text,day\nearly,2024/3/5 8:00\nlate,2024年10月1日\n")
    assert read(tmp_path / "a.csv", where="day >= '2024-04-01'") == [("a.csv:2", None, "late")]


def test_a_condition_that_fails_on_typed_rows_is_the_users_to_mend(read, tmp_path):
    pq.write_table(pa.table({"text": ["a"]}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="'text > 3' cannot be applied"):
        read(tmp_path, where="text > 3")


@pytest.mark.parametrize(("suffix", "write"), [("parquet", pq.write_table), ("orc", orc.write_table)])
def test_a_truncated_file_among_others_is_named(read, tmp_path, suffix, write):
    write(pa.table({"text": list(map(str, range(900)))}), tmp_path / f"a.{suffix}")
    (tmp_path / f"b.{suffix}").write_bytes((tmp_path / f"a.{suffix}").read_bytes()[:-50])
    with pytest.raises(InputError, match=f"Cannot read {tmp_path}/b"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"), [(b"\x1f\x8b\x08", "but gzip"), ("正文".encode() + b"\xff\nrow\n", "the header")]
)
def test_a_csv_that_is_not_text_is_refused(read, tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv", encoding="utf-8", on_malformed="skip")


def test_a_file_outside_the_partition_folders_is_not_passed_over(read, tmp_path):
    (tmp_path / "day=1").mkdir()
    for name in ("day=1/a.parquet", "b.parquet"):
        pq.write_table(pa.table({"text": ["a"]}), tmp_path / name)
    assert read(tmp_path, ["day"]) == [("b.parquet:1", None, None), ("day=1/a.parquet:1", None, 1)]


def test_opening_parquet_reads_no_rows_and_damage_is_named_later(read, tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"text": [f"document {number}" for number in range(500)]}), path)
    path.write_bytes(b"PAR1" + b"\xff" * 200 + path.read_bytes()[204:])
    assert len(clustlib.read(path)) == 500
    for driver_rows in (0, 1000):
        with pytest.raises(InputError, match=f"^Cannot read {path}: "):
            read(path, driver_rows=driver_rows)


def test_parquet_with_the_nanosecond_times_of_pandas_is_read(read, tmp_path):
    table = pa.table({"text": ["a"], "time": pa.array([1709596800 * 10**9], pa.timestamp("ns"))})
    pq.write_table(table, tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", ["time"]) == [("a.parquet:1", None, datetime.datetime(2024, 3, 5))]


def test_catalog_tables_and_views_are_read(spark, read, tmp_path):
    pq.write_table(pa.table({"text": ["a", "b"]}), tmp_path / "a.parquet")
    spark.read.parquet(str(tmp_path)).createOrReplaceTempView("reader_files")
    spark.range(2).selectExpr("string(id) as text").createOrReplaceTempView("reader_view")
    assert [row[2] for row in read(None, table="reader_files")] == ["a", "b"]
    assert read(None, table="reader_view") == [("reader_view:1", None, "0"), ("reader_view:2", None, "1")]
    with pytest.raises(InputError, match="no table reader_missing"):
        read(None, table="reader_missing")


def test_any_hadoop_file_system_is_read(spark, read, either_way, tmp_path):
    (tmp_path / "a.csv").write_text("text\n今天下雨\n", encoding="gbk")
    (tmp_path / "a.txt").write_text("a document")
    pq.write_table(pa.table({"text": ["typed"]}), tmp_path / "a.parquet")
    mount = tmp_path.name.replace("_", "-")
    spark.conf.set(f"fs.viewfs.mounttable.{mount}.link./data", tmp_path.as_uri())
    assert read(f"viewfs://{mount}/data/a.csv") == [("a.csv:1", None, "今天下雨")]
    assert read(f"viewfs://{mount}/data/*.txt") == [("a.txt", None, "a document")]
    assert read(f"viewfs://{mount}/data", format="parquet") == [("a.parquet:1", None, "typed")]


def test_a_colon_in_a_relative_name_is_not_a_scheme(read):
    with pytest.raises(InputError, match="does not exist"):
        read("no such 08:00.csv")


def test_a_dataset_that_is_dropped_frees_its_cache(spark, in_tasks, scores):
    cached = spark.sparkContext._jsc.getPersistentRDDs
    gc.collect()
    before = len(cached())
    dataset = clustlib.read(scores)
    assert len(cached()) == before + 1
    del dataset
    assert len(cached()) == before
