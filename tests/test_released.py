"""Models and streams that the releases really wrote (see released/write.py) open, and predict as they did."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

import clustlib
from tests.corpora import read_json, write_jsonl
from tests.streams import day, topics


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def old(request, tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / "released" / f"format-{request.param}.zip") as archive:
        archive.extractall(tmp_path)
    assert read_json(tmp_path / "fcm/model/model.json")["format_version"] == request.param
    return tmp_path


def rows(run):
    return clustlib.open_run(run).assignments.sort_values("id", ignore_index=True)


@pytest.mark.parametrize(
    ("name", "later"),
    [
        *((name, "more-news") for name in ("fcm", "swarm", "vectorize", "texts")),
        ("table", "more-sales"),
        ("stream", "days"),
        ("counted", "third-day"),
    ],
)
def test_a_model_predicts_as_it_did_also_after_it_is_saved_again(old, cli, name, later):
    expected = pd.read_parquet(old / f"predicted-{name}/assignments").sort_values("id", kind="stable")
    expected = expected.drop(
        columns=["duplicate_group", "reason", "memberships", "features"], errors="ignore"
    )
    for model, output in ((old / name, old / "first"), (old / "first", old / "second")):
        outcome = cli("predict", "--model", model, "--input", old / f"{later}.jsonl", "--output", output)
        assert outcome.status == 0, outcome.err
        found = pd.read_parquet(output / "assignments").sort_values("id", kind="stable")
        pd.testing.assert_frame_equal(
            found[expected.columns].reset_index(drop=True), expected.reset_index(drop=True), atol=1e-5
        )
    assert clustlib.open_model(old / name).summary["rows"] == read_json(old / name / "summary.json")["rows"]


def test_vectors_are_as_they_were(old):
    found = clustlib.open_model(old / "vectorize").run(old / "more-news.jsonl").assignments.set_index("id")
    for row in pd.read_parquet(old / "predicted-vectorize/assignments").itertuples():
        assert found["features"][row.id].indices.tolist() == row.features["indices"].tolist()
        assert found["features"][row.id].values == pytest.approx(row.features["values"], abs=1e-6)


def test_a_stream_goes_on_and_its_windows_take_late_rows_and_no_repeats(old, cli):
    before, described = rows(old / "stream"), topics(old / "stream")
    late = [row | {"id": f"late {row['id']}"} for row in day(3, [0, 4])]
    source = write_jsonl(old / "more.jsonl", [*day(3, [10, 20]), *late, *day(4, [20, 20])])
    command = ("stream", "--input", source, "--output", old / "stream", "--time-column", "time")
    for counts in ((4, 30), (0, 74)):
        assert cli(*command, "--keep-columns", "label").status == 0
        summary = read_json(old / "stream/summary.json")
        assert (summary["rows"], summary["late"], summary["already_stored"]) == (len(before) + 44, *counts)
    after = rows(old / "stream")
    kept = after[after["id"].isin(before["id"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(kept[before.columns], before)
    assert after.dropna(subset="cluster").groupby("label")["cluster"].nunique().tolist() == [1, 1, 1]
    assert topics(old / "stream")[:5] == described[:5]
    assert sum(row["size"] for row in topics(old / "stream")) == len(after) - 1


def test_a_stream_is_replayed_from_within_its_first_call(old, cli):
    source = write_jsonl(old / "again.jsonl", day(2, [0, 20, 20]) + day(3, [10, 20]))
    before, flags = topics(old / "stream"), ("--time-column", "time", "--keep-columns", "label")
    assert (
        cli(
            "stream", "--input", source, "--output", old / "stream", *flags, "--replay-from", "2024-03-02"
        ).status
        == 0
    )
    shown = ("window_start", "cluster", "size", "status")
    assert [[row[name] for name in shown] for row in topics(old / "stream")] == [
        [row[name] for name in shown] for row in before
    ]


def test_count_windows_go_on_after_the_last(old, cli):
    assert (
        cli(
            "stream", "--input", old / "third-day.jsonl", "--output", old / "counted", "--window-size", 30
        ).status
        == 0
    )
    assert rows(old / "counted")["window_start"].value_counts().to_dict() == {0: 30, 30: 30, 60: 21, 81: 30}


def test_a_run_opens_and_is_exported_without_a_text_that_cannot_be_verified(old):
    run = clustlib.open_run(old / "fcm")
    assert run.topics["size"].sum() == len(run.assignments) == 148
    run.export(old / "a.xlsx", input=old / "news.jsonl")
    assert "text" not in pd.read_excel(old / "a.xlsx", "Documents", engine="openpyxl")


def test_a_retry_of_the_last_released_day_computes_it_again(old, cli):
    source, before = write_jsonl(old / "again.jsonl", day(3, [10, 20, 0, 15])), len(rows(old / "stream"))
    flags = (
        "--time-column",
        "time",
        "--keep-columns",
        "label",
        "--start",
        "2024-03-03",
        "--end",
        "2024-03-04",
    )
    assert cli("stream", "--input", source, "--output", old / "stream", *flags).status == 0
    run = clustlib.open_run(old / "stream")
    assert (run.summary["rows"], run.summary["late"]) == (before + 15, 0)
    assert [(each["size"], each["status"]) for each in run.clusters if each["status"] == "new"] == [
        (15, "new")
    ]
