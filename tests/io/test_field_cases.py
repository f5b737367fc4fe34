"""Inputs and sites on which rows were lost or misread."""

import datetime
import gzip
import json
import shutil
import tracemalloc
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import clustlib
from clustlib.engine import columns
from clustlib.engine.blocks import caching
from clustlib.engine.spark_blocks import task_number
from clustlib.errors import InputError, redact
from clustlib.io import base, documents, sniffing, text_reader
from clustlib.io.json_rows import JsonValues
from clustlib.io.listing import list_input
from clustlib.methods.stats import _keys
from tests.corpora import assignments, planted, read_json, write_jsonl
from tests.streams import day, results


@pytest.mark.parametrize(
    "record",
    [
        {"id": "1", "正文": "今天下雨"},
        {"正文": "今天下雨"},
        {"id": "1", "story": "今天下雨"},
    ],
)
def test_a_record_with_a_list_of_comments_is_one_row(tmp_path, record):
    (tmp_path / "a.json").write_text(json.dumps(record | {"comments": [{"text": "好"}, {"text": "是"}]}))
    assert clustlib.read(tmp_path / "a.json").to_arrow().drop_columns("comments").to_pylist() == [record]


def test_an_answer_with_a_request_id_still_gives_its_rows(read, tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps({"id": "r1", "message": "ok", "data": [{"text": "a"}, {"text": "b"}]})
    )
    assert [row[2] for row in read(tmp_path / "a.json")] == ["a", "b"]


@pytest.mark.parametrize(
    "lines",
    [
        ["kind,amount", "like,1", "share,2", "comment,4", "like,3"],
        ["kind,state", "like,open", "comment,closed", "share,open"],
        ["类型,数量", "点赞,1", "评论,4", "转发,2"],
        ["kind", "like", "comment", "share"],
    ],
)
def test_a_cell_that_says_comment_makes_no_header(tmp_path, lines):
    (tmp_path / "a.csv").write_text("\n".join(lines))
    found = clustlib.read(tmp_path / "a.csv")
    assert (found.columns, len(found)) == (lines[0].split(","), len(lines) - 1)


def test_a_path_like_a_secret_is_stored_as_typed(cli, tmp_path):
    (folder := tmp_path / "data/date_key=20240305").mkdir(parents=True)
    write_jsonl(folder / "a.jsonl", planted([20, 20]))
    assert cli("fcm", "--input", f"{folder}/", "--output", tmp_path / "run").status == 0
    assert read_json(tmp_path / "run/summary.json")["settings"]["input"] == f"{folder}/"
    assert "left blank" not in cli("export", "--run", tmp_path / "run", "--output", tmp_path / "a.xlsx").err
    assert (
        redact("spark.hadoop.fs.x.secret.key=abc x://h/p?sig=abc")
        == "spark.hadoop.fs.x.secret.key=*** x://h/p?sig=***"
    )


@pytest.mark.parametrize("driver_rows", [0, 1000])
def test_hundreds_of_columns_are_read_and_kept(cli, tmp_path, driver_rows):
    values = np.random.default_rng(0).normal(size=(200, 400)).round(3)
    names = [f"c{number}" for number in range(400)]
    np.savetxt(tmp_path / "a.csv", values, "%g", ",", header=",".join(names), comments="")
    flags = (
        "--keep-columns",
        ",".join(names),
        "--columns",
        ",".join(names[:5]),
        "--driver-rows",
        driver_rows,
    )
    assert cli("anomalies", "--input", tmp_path / "a.csv", "--output", tmp_path / "run", *flags).status == 0
    assert [float(assignments(tmp_path / "run")["a.csv:7"][name]) for name in names] == values[6].tolist()


@pytest.mark.parametrize("driver_rows", [0, 1000])
@pytest.mark.parametrize("on_hadoop", [False, True])
def test_parquets_times_are_read_right_and_odd_columns_are_ignored(
    read, mount, tmp_path, driver_rows, on_hadoop
):
    last, noon = datetime.datetime(9999, 12, 31), datetime.datetime(2024, 3, 5, 12)
    odd = {
        "clock": pa.array([datetime.time(8)]),
        "uuid": pa.array([uuid.uuid4().bytes], pa.uuid()),
        "half": pa.array(np.ones(1, np.float16)),
    }
    pq.write_table(
        pa.table({"time": [last]}), tmp_path / "int96.parquet", use_deprecated_int96_timestamps=True
    )
    pq.write_table(pa.table({"time": pa.array([noon], pa.timestamp("ns"))} | odd), tmp_path / "odd.parquet")
    for name, expected in {"int96": last.replace(tzinfo=datetime.UTC), "odd": noon}.items():
        path = f"{mount if on_hadoop else tmp_path}/{name}.parquet"
        assert read(path, ["time"], driver_rows) == [(f"{name}.parquet:1", None, expected)]


def test_anomalies_pass_over_parquets_odd_columns(tmp_path):
    odd = {
        "clock": [datetime.time(8)] * 50,
        "uuid": pa.array([uuid.uuid4().bytes for _ in range(50)], pa.uuid()),
    }
    pq.write_table(pa.table({"amount": np.linspace(1, 2, 50)} | odd), tmp_path / "a.parquet")
    assert list(clustlib.AnomalyDetector().run(tmp_path / "a.parquet").summary["columns"]["numeric"]) == [
        "amount"
    ]


def peak_megabytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] >> 20
    finally:
        tracemalloc.stop()


def test_a_json_array_on_one_line_is_read_as_a_stream(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "word " * 200}] * 20_000))
    [file] = list_input(str(tmp_path / "a.json"), None).files

    def parse():
        assert sum(1 for _ in JsonValues().rows(base.FileSplit(file.chunks()))) == 20_000

    assert peak_megabytes(parse) < 10


@pytest.mark.parametrize(
    ("name", "said"), [("posts/a.txt.gz", "limit for one document"), ("a.csv.gz", "longer than")]
)
def test_a_small_file_that_unpacks_to_a_gigabyte_is_refused_early(tmp_path, monkeypatch, name, said):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 5 << 20)
    monkeypatch.setattr(base, "MAX_ROW_CHARACTERS", 5 << 20)
    (tmp_path / "posts").mkdir()
    (tmp_path / name).write_bytes(
        gzip.compress(b"id,text\n1,fine\n2,") + gzip.compress(b"a" * (1 << 20)) * 1024
    )

    def refused():
        with pytest.raises(InputError, match=said):
            clustlib.read(tmp_path / name.partition("/")[0])

    assert peak_megabytes(refused) < 150


@pytest.mark.parametrize("layout", ["{}", "[{}]", '{{"text": "a"}}\n{}\n'])
@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]")])
@pytest.mark.parametrize("depth", [600, 5000])
def test_json_nested_hundreds_deep_is_refused(tmp_path, layout, opening, closing, depth):
    (tmp_path / "a.json").write_text(
        layout.format('{"text": "a", "b": ' + opening * depth + "1" + closing * depth + "}")
    )
    with pytest.raises(InputError, match="nested too deeply"):
        clustlib.read(tmp_path / "a.json")


def test_rows_without_ids_send_no_key_to_be_compared():
    assert len(_keys(pa.table({"id": pa.array([None, "a", None])}), check_ids=True)[1]) == 1


@pytest.mark.parametrize("on_hadoop", [False, True])
@pytest.mark.parametrize(
    "where", ["dt = '2024-03-04'", "n between 1 and 9 AND CAST(dt AS DATE) < DATE '2024-03-05'"]
)
def test_only_the_selected_partitions_are_opened(read, mount, tmp_path, on_hadoop, where):
    for date in ("04", "05"):
        (tmp_path / f"dt=2024-03-{date}").mkdir()
    pq.write_table(pa.table({"text": ["a", "b"], "n": [1, 2]}), tmp_path / "dt=2024-03-04/a.parquet")
    (tmp_path / "dt=2024-03-05/a.parquet").write_bytes(b"PAR1 half written")
    assert read(mount if on_hadoop else tmp_path, ["text", "dt"], where=where) == [
        (f"dt=2024-03-04/a.parquet:{row}", None, text, datetime.date(2024, 3, 4))
        for row, text in enumerate("ab", 1)
    ]


def test_a_condition_on_rows_selects_the_same_from_every_share_of_a_file(read, tmp_path):
    pq.write_table(pa.table({"text": list(map(str, range(999))), "n": range(999)}), tmp_path / "a.parquet")
    for driver_rows in (0, 1000):
        assert read(tmp_path, driver_rows=driver_rows, where="n % 7 = 0 or n > 990") == [
            (f"a.parquet:{n + 1}", None, str(n)) for n in range(999) if n % 7 == 0 or n > 990
        ]


def test_a_streaming_sinks_uncommitted_file_is_not_read(spark, tmp_path):
    (tmp_path / "in").mkdir()
    write_jsonl(tmp_path / "in/a.jsonl", planted([30]))
    rows = spark.readStream.schema("id string, text string").json(str(tmp_path / "in")).writeStream
    options = {"path": str(tmp_path / "sink"), "checkpointLocation": str(tmp_path / "checkpoint")}
    rows.options(**options).trigger(availableNow=True).start().awaitTermination()
    shutil.copy(next((tmp_path / "sink").glob("part-*")), tmp_path / "sink/part-00000-lost.parquet")
    assert len(clustlib.read(tmp_path / "sink")) == spark.read.parquet(options["path"]).count() == 30


def test_a_dead_link_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("text\na")
    (tmp_path / "b.csv").symlink_to(tmp_path / "gone")
    with pytest.raises(InputError, match=r"Cannot read .*b\.csv"):
        clustlib.read(tmp_path)


def test_many_small_files_are_sniffed_in_the_tasks(spark, tmp_path, monkeypatch):
    def sniff(file, *others):
        on_the_driver.append(file.name)
        return sniffing.sniff(file, *others)

    for number in range(150):
        (tmp_path / f"{number:03}.csv").write_text("text\n" + "a row\n" * 200)
    on_the_driver = []
    monkeypatch.setattr(text_reader, "sniff", sniff)
    with caching():
        tables = (dataset := clustlib.read(tmp_path)).scan(["text"], 0)
        by_task = dict(tables.map(lambda table: (task_number(), len(table[columns.FILE].unique()))))
    assert (len(dataset), by_task) == (30_000, {0: 75, 1: 75})
    assert len(on_the_driver) <= text_reader.QUICK_FILES + 1


@pytest.fixture
def unusual_site(spark):
    own = {
        "spark.sql.session.timeZone": "Asia/Shanghai",
        "spark.sql.ansi.enabled": "false",
        "spark.sql.caseSensitive": "true",
    }
    before = {key: spark.conf.get(key) for key in own}
    for key, value in own.items():
        spark.conf.set(key, value)
    yield own
    for key, value in before.items():
        spark.conf.set(key, value)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_no_result_depends_on_the_sites_zone(spark, unusual_site, mount, tmp_path, zone):
    rows = day(1, [10, 10])
    times = pa.array([datetime.datetime(2024, 3, 1, 20)] * len(rows), pa.timestamp("us", zone))
    pq.write_table(
        pa.Table.from_pylist(rows).drop_columns("time").append_column("time", times), tmp_path / "a.parquet"
    )
    where = "TIME between '2024-03-01 19:00' and '2024-03-01 21:00'"
    inputs = {
        "here": tmp_path / "a.parquet",
        "selected": clustlib.read(tmp_path / "a.parquet", where=where),
        "hadoop": clustlib.read(f"{mount}/a.parquet", where=where),
        "frame": spark.read.parquet(str(tmp_path / "a.parquet")),
    }
    for name, data in inputs.items():
        run = clustlib.StreamTopics(timeCol="time", window="6h", timezone="Asia/Tokyo").run(
            data, tmp_path / name
        )
        assert run.summary["newest_window"] == (
            "2024-03-02T00:00+09:00" if zone else "2024-03-01T18:00+09:00"
        )
        assert results(tmp_path / name) == results(tmp_path / "here")
    assert {key: spark.conf.get(key) for key in unusual_site} == unusual_site


def test_a_wrong_format_of_days_is_no_empty_day_even_without_ansi(unusual_site, tmp_path):
    (tmp_path / "dt=05.03.2024").mkdir()
    write_jsonl(tmp_path / "dt=05.03.2024/a.jsonl", day(5, [5]))
    with pytest.raises(InputError, match="cannot be applied"):
        clustlib.read(tmp_path, where="CAST(`dt` AS DATE) >= DATE '2024-03-05'")


@pytest.mark.parametrize("job", ["fcm", "anomalies"])
def test_an_empty_day_can_be_a_run_that_says_so(cli, tmp_path, job):
    (tmp_path / "in/dt=2024-03-05").mkdir(parents=True)
    write_jsonl(tmp_path / "in/dt=2024-03-05/a.jsonl", day(5, [5]))
    flags = ("--input", tmp_path / "in", "--output", tmp_path / "run", "--where", "dt = '2024-03-06'")
    assert "no rows" in cli(job, *flags).err
    assert cli(job, *flags, "--allow-empty", "--tag", "try 2").out == "0 rows\n"
    run = clustlib.open_run(tmp_path / "run")
    assert (run.summary["tag"], len(run.assignments), len(run.topics)) == ("try 2", 0, 0)
