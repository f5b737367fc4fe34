"""Secrets, damaged models and estimators, on the shared local session."""

import json
import shutil
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel

import clustlib
from tests.corpora import PASSWORD, planted, read_json, write_jsonl
from tests.streams import day

ESTIMATORS = {
    "SwarmTopics": {},
    "StreamTopics": {"timeCol": "time"},
    "AnomalyDetector": {"textCol": "text"},
    "TextVectorizer": {},
}


def test_a_password_in_a_uri_is_in_nothing_printed_or_saved(cli, mount, tmp_path):
    rows = [{"text": row["text"], "time": row["time"]} for row in day(1, [30, 20])]
    write_jsonl(tmp_path / "posts.jsonl", rows)
    (tmp_path / "broken.jsonl").write_text('{"text": "one"}\n{"text": \n{"text": "two"}\n')
    (tmp_path / "words.txt").write_text("蓝鲸云链", encoding="utf-8")
    posts = ("--input", f"{mount}/posts.jsonl")
    words = ("--user-dict", f"{mount}/words.txt")
    commands = [
        (0, "fcm", *posts, *words, "--output", f"{mount}/run"),
        (0, "fcm", *posts, "--previous", f"{mount}/run/model", "--output", f"{mount}/next"),
        (0, "predict", *posts, "--model", f"{mount}/run/model", "--output", f"{mount}/predicted"),
        (0, "stream", *posts, *words, "--time-column", "time", "--output", f"{mount}/stream"),
        (0, "export", "--run", f"{mount}/run", "--output", f"{mount}/run.xlsx"),
        (2, "fcm", *posts, "--output", f"{mount}/run"),
        (2, "fcm", "--input", f"{mount}/broken.jsonl", "--output", f"{mount}/failed"),
        (2, "fcm", "--input", f"{mount}/missing.csv", "--output", f"{mount}/failed"),
        (1, "fcm", *posts, "--output", f"{mount}/posts.jsonl/run"),
    ]
    for status, *arguments in commands:
        outcome = cli(*arguments)
        assert outcome.status == status, outcome.err
        assert PASSWORD not in outcome.out + outcome.err
    assert "user:***@" in read_json(tmp_path / "run/summary.json")["settings"]["input"]
    assert [
        file for file in tmp_path.rglob("*") if file.is_file() and PASSWORD.encode() in unpacked(file)
    ] == []


def unpacked(file):
    if file.suffix == ".parquet":
        return str(pq.read_table(file).to_pylist()).encode()
    if file.suffix in (".xlsx", ".npz"):
        with zipfile.ZipFile(file) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return file.read_bytes()


def test_a_truncated_or_newer_model_is_refused(cli, tmp_path):
    posts = write_jsonl(tmp_path / "posts.jsonl", planted([30, 20]))
    assert cli("fcm", "--input", posts, "--output", tmp_path / "run").status == 0
    model = tmp_path / "run/model"
    metadata, arrays = (model / "model.json").read_bytes(), (model / "arrays.npz").read_bytes()
    newer = json.dumps(json.loads(metadata) | {"format_version": 999}).encode()
    for name, content, words in [
        ("model.json", metadata[: len(metadata) // 2], "damaged"),
        ("model.json", newer, "Upgrade clustlib"),
        ("arrays.npz", arrays[: len(arrays) // 2], "damaged"),
        ("arrays.npz", b"", "damaged"),
    ]:
        copy = shutil.copytree(model, tmp_path / "copy", dirs_exist_ok=True)
        Path(copy, name).write_bytes(content)
        outcome = cli("predict", "--input", posts, "--model", copy, "--output", tmp_path / "predicted")
        assert outcome.status == 2
        assert words in outcome.err
        assert not (tmp_path / "predicted").exists()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_distributed_pipeline_saves_to_a_mount_and_leaves_the_session_as_it_was(spark, mount, name):
    def session():
        return spark.conf.getAll, spark._jsparkSession.sharedState().cacheManager().isEmpty()

    frame = spark.createDataFrame(day(1, [30, 20]))
    spark.catalog.clearCache()
    before, persisted = session(), set(spark.sparkContext._jsc.getPersistentRDDs())
    fitted = Pipeline(stages=[getattr(clustlib, name)(driverRows=0, **ESTIMATORS[name])]).fit(frame)
    fitted.save(f"{mount}/model")
    loaded = PipelineModel.load(f"{mount}/model")
    assert_df_equality(loaded.transform(frame), fitted.transform(frame))
    assert session() == before
    assert set(spark.sparkContext._jsc.getPersistentRDDs()) <= persisted


def test_a_mounts_root_takes_a_run_although_its_parent_is_read_only(cli, mount, tmp_path, tmp_path_factory):
    posts = write_jsonl(tmp_path_factory.mktemp("input") / "posts.jsonl", planted([30, 20]))
    for label in (0, 1):
        outcome = cli(
            "vectorize", "--input", posts, "--where", f"label = {label}", "--output", mount, "--overwrite"
        )
        assert outcome.status == 0, outcome.err
    assert read_json(tmp_path / "summary.json")["rows"] == 20
    assert (tmp_path / "_SUCCESS").exists()
    assert not list(tmp_path.glob(".clustlib*"))
