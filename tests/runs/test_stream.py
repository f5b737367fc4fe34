"""What a stream finds."""

import gzip
import json
import math
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel

from clustlib import StreamTopics
from tests.corpora import assignments, nmi, read_json, word, write_jsonl
from tests.streams import day, results, topics

A, B, C = range(3)


@pytest.fixture
def stream(cli, tmp_path):
    def run(rows, *flags, output="run"):
        source = write_jsonl(tmp_path / "input.jsonl", rows)
        windows = () if "--window-size" in flags else ("--time-column", "time")
        return cli("stream", "--input", source, "--output", tmp_path / output, *windows, *flags)

    return run


def posts(texts_by_time):
    timed = [(time, text) for time, texts in texts_by_time.items() for text in texts]
    return [{"id": str(number), "time": time, "text": text} for number, (time, text) in enumerate(timed)]


def test_a_folder_named_like_a_glob_is_no_pattern(stream, cli, tmp_path):
    rows, run = [*day(1, [20, 20]), {"id": "undated", "text": "comet", "label": 9}], tmp_path / "run[1]"
    assert [stream(rows, output=run.name).status for _ in range(2)] == [0, 0]
    assert cli("export", "--run", run, "--output", tmp_path / "book.xlsx").out.startswith("Exported 41 of 41")
    assert json.loads(cli("evaluate", "--run", run, "--input", tmp_path / "input.jsonl").out)["rows"] == 41


def test_topics_keep_their_ids_and_get_their_statuses(stream, cli, tmp_path):
    rows, run = day(1, [20, 20]) + day(2, [0, 20, 20]) + day(4, [0, 60, 5]), tmp_path / "run"
    outcome = stream(rows)
    found = assignments(run)
    (a,), (b,), (c,) = (
        {found[row["id"]]["cluster"] for row in rows if row["label"] == own} for own in (A, B, C)
    )
    table = {(row["window_start"].day, row["cluster"]): row for row in topics(run)}
    assert {key: (row["status"], row["size"], row["first_seen"].day) for key, row in table.items()} == {
        (1, a): ("new", 20, 1),
        (1, b): ("new", 20, 1),
        (2, a): ("ended", 0, 1),
        (2, b): ("steady", 20, 1),
        (2, c): ("new", 20, 2),
        (4, b): ("growing", 60, 1),
        (4, c): ("fading", 5, 2),
    }
    assert table[4, b]["share"] == 60 / 65
    assert table[4, b]["burst_score"] == round(32.5 * 55 / 65 / math.sqrt(1 + 32.5 + (0.15 * 32.5) ** 2), 3)
    first_days_words = {each for row in day(1, [20, 20]) for each in row["text"].split()}
    assert not first_days_words & set(table[2, c]["keywords"][:5])
    assert all(found[example["id"]]["cluster"] == c for example in table[2, c]["examples"])
    assert [cluster["cluster"] for cluster in read_json(run / "clusters.json")] == [b, c]
    assert outcome.out.split("New and growing")[1].splitlines()[2].split()[:3] == [str(b), "growing", "60"]

    new = [*day(5, [0, 1]), {"id": "new", "text": "comet telescope orbit"}, {"id": "blank", "text": ""}]
    cli(
        "predict",
        "--model",
        run / "model",
        "--input",
        write_jsonl(tmp_path / "new.jsonl", new),
        "--output",
        tmp_path / "p",
    )
    predicted = [assignments(tmp_path / "p")[row["id"]] for row in new]
    assert [(row["cluster"], row["is_novel"], row["skip_reason"]) for row in predicted] == [
        (b, False, None),
        (None, True, "no_known_terms"),
        (None, None, "empty"),
    ]


def test_days_are_those_of_the_users_zone_and_unreadable_rows_are_kept(stream, tmp_path):
    times = ["2024/3/4 23:59", "2024-03-04T16:01:00Z", "2024年3月5日 7:59", "1709596860", "202403", None]
    outcome = stream(posts({time: ["北京 地铁 新线 开通"] for time in times}), "--timezone", "Asia/Shanghai")
    found = [row for _, row in sorted(assignments(tmp_path / "run").items())]
    fourth, fifth = datetime(2024, 3, 3, 16, tzinfo=UTC), datetime(2024, 3, 4, 16, tzinfo=UTC)
    assert [row["window_start"] for row in found] == [fourth, fifth, fifth, fifth, None, None]
    assert read_json(tmp_path / "run/summary.json")["skipped"] == {"bad_time": 2}
    assert "'202403'" in outcome.err


def test_typed_times_are_read_as_instants_or_as_wall_clocks(cli, tmp_path):
    evening = datetime(2024, 3, 4, 20)
    times = {"instant": [evening.replace(tzinfo=UTC)], "wall": [evening], "date": [evening.date()]}
    pq.write_table(pa.table({"text": ["comet telescope"]} | times), tmp_path / "input.parquet")
    for name, expected in zip(times, ("2024-03-05", "2024-03-04", "2024-03-04"), strict=True):
        flags = ("--time-column", name, "--timezone", "Asia/Shanghai")
        assert (
            f"Window {expected}"
            in cli("stream", "--input", tmp_path / "input.parquet", "--output", tmp_path / name, *flags).out
        )


def test_day_and_month_are_told_apart_by_the_column_or_the_user(stream, tmp_path):
    unclear = stream(posts({"05/03/2024": ["comet"]}))
    assert (unclear.status, "--date-order" in unclear.err, (tmp_path / "run").exists()) == (2, True, False)
    assert "Window 2024-03-13" in stream(posts({"05/03/2024": ["comet"], "13/03/2024": ["comet"]})).out
    assert "Window 2024-04-01" in stream(posts({"01/04/2024": ["comet"]})).out


@pytest.mark.parametrize(
    ("rows", "message"), [({"202403": ["comet"]}, "'202403'"), ({"20240305": ["the"]}, "words")]
)
def test_an_input_without_a_usable_row_is_refused(stream, rows, message):
    outcome = stream(posts(rows))
    assert outcome.status == 2
    assert message in outcome.err


def test_windows_of_one_document_of_copies_of_strangers_and_of_nothing(stream, tmp_path):
    strangers = [f"{word(2 * number)} {word(2 * number + 1)}" for number in range(8)]
    texts = [["comet telescope"], ["wheat harvest rain"] * 8, ["", None, "😀"], strangers]
    stream(posts({f"2024-03-0{number}": own for number, own in enumerate(texts, 1)}))
    filled = [
        (row["window_start"].day, row["size"], row["unique_size"])
        for row in topics(tmp_path / "run")
        if row["size"]
    ]
    assert filled == [(1, 1, 1), (2, 8, 1), *[(4, 1, 1)] * 8]
    summary = read_json(tmp_path / "run/summary.json")
    assert (summary["rows"], summary["skipped"], summary["converged"]) == (20, {"empty": 3}, True)


def test_a_cap_on_iterations_shows_in_the_output(stream, tmp_path):
    assert "did not converge" in stream(day(1, [10, 10]), "--max-iterations", 2).err
    assert read_json(tmp_path / "run/summary.json")["converged"] is False


def test_executors_and_row_order_change_nothing_in_small_sharded_or_large_windows(stream, spark, tmp_path):
    rows = day(1, [10, 10]) + day(2, [40, 40]) + day(3, [150, 150, 100]) + day(4, [0, 10, 10])
    rows += [row | {"id": f"copy {row['id']}"} for row in rows[::9]]
    odd = [{"id": "blank", "time": "2024-03-03", "text": ""}, {"id": "undated", "text": "comet"}]
    flags = ("--shard-size", 40, "--keep-columns", "label")
    stream(rows + odd, *flags, output="driver")
    stream((rows + odd)[::-1], *flags, "--driver-rows", 0, output="executors")
    assert results(tmp_path / "executors") == results(tmp_path / "driver")
    assert nmi(rows, tmp_path / "executors") == 1
    assert spark.read.parquet(str(tmp_path / "executors/assignments")).count() == len(rows) + 2
    third = [row for row in topics(tmp_path / "executors") if row["window_start"].day == 3]
    assert sum(row["unique_size"] for row in third) == 400 < sum(row["size"] for row in third)


def test_count_windows_follow_the_file_go_on_across_calls_and_survive_a_retry(stream, tmp_path):
    rows = day(1, [20, 20]) + day(2, [0, 10, 20])
    stream(rows, "--window-size", 20, output="once")
    for part in (rows[:40], rows[40:], rows[40:]):
        assert stream(part, "--window-size", 20).status == 0
    assert results(tmp_path / "run") == results(tmp_path / "once")
    found = assignments(tmp_path / "run")
    assert [found[row["id"]]["window_start"] for row in rows] == [number // 20 * 20 for number in range(70)]


def test_the_estimator_fits_in_a_pipeline_that_saves_and_loads(spark, tmp_path):
    rows = day(1, [20, 20]) + day(2, [0, 20, 20])
    frame = spark.createDataFrame(pa.Table.from_pylist(rows))
    cached = spark.sparkContext._jsc.getPersistentRDDs().size()
    fitted = Pipeline(stages=[StreamTopics(timeCol="time", window="1d")]).fit(frame)
    counted = StreamTopics(windowSize=40).fit(frame)
    assert spark.sparkContext._jsc.getPersistentRDDs().size() == cached
    assert [one["size"] for one in fitted.stages[0].clusters()] == [20, 20, 0]
    assert [one["keywords"] for one in counted.clusters()] == [
        one["keywords"] for one in fitted.stages[0].clusters()
    ]
    fitted.write().save(str(tmp_path / "pipeline"))
    before, after = (
        model.transform(frame).drop("duplicate_group")
        for model in (fitted, PipelineModel.load(str(tmp_path / "pipeline")))
    )
    assert_df_equality(after, before)
    assert len({(row.label, row.cluster) for row in after.collect()}) == 3


@pytest.mark.parametrize(
    ("name", "flags", "floor"),
    [("stream_news", ("--window-size", 695), 0.87), ("reuters_r52", ("--time-column", "time"), 0.54)],
)
def test_quality_on_real_streams(cli, data, tmp_path, name, flags, floor):
    source = data / "text" / f"{name}.jsonl.gz"
    cli("stream", "--input", source, "--output", tmp_path / "run", *flags)
    with gzip.open(source, "rt", encoding="utf-8") as lines:
        assert nmi(list(map(json.loads, lines)), tmp_path / "run") >= floor
