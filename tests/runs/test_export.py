import datetime
import os

import openpyxl
import pandas as pd
import pytest

from clustlib.cli.main import main
from clustlib.runs import export, export_rows
from tests.corpora import assignments, planted, read_json, write_jsonl
from tests.streams import day

ROWS = [
    row | {"id": f"1101011990030777{row['id']}", "day": f"2024-03-0{5 + int(row['id']) % 2} 23:00"}
    for row in planted([40, 30])
]
ROWS += [{"id": "=1+1", "text": "", "day": "2024-03-05"}]
TEXTS = {row["id"]: row["text"] or None for row in ROWS}


def sheets(path):
    tables = {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}
    return {
        title: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for title, rows in tables.items()
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    news = write_jsonl(folder / "news.jsonl", ROWS)
    assert main(["fcm", "--input", str(news), "--output", str(folder / "run"), "--clusters", "2"]) == 0
    return folder / "run"


@pytest.fixture
def exported(cli, tmp_path):
    def exported(run, *flags):
        outcome = cli("export", "--run", run, "--output", tmp_path / "a.xlsx", "--overwrite", *flags)
        assert outcome.status == 0, outcome.err
        return sheets(tmp_path / "a.xlsx")

    return exported


def test_a_workbook_has_the_topics_and_every_document_with_its_text(run, exported, monkeypatch):
    monkeypatch.setattr(export_rows, "_PART_ROWS", 20)
    book = exported(run)
    assert list(book) == ["Topics", "Subtopics", "Documents", "About"]
    assert sum(row["size"] for row in book["Subtopics"]) == 70
    assert [(row["size"], row["keywords"]) for row in book["Topics"]] == [
        (topic["size"], ", ".join(topic["keywords"])) for topic in read_json(run / "clusters.json")
    ]
    *placed, skipped = book["Documents"]
    assert {row["id"]: row["text"] or None for row in book["Documents"]} == TEXTS
    assert placed == sorted(placed, key=lambda row: (row["cluster"], -row["membership"]))
    assert (skipped["id"], skipped["skip_reason"]) == ("=1+1", "empty")


def test_cluster_and_top_choose_the_most_typical_documents(run, exported):
    book = exported(run, "--cluster", "1", "--top", "3")
    members = [row for row in assignments(run).values() if row["cluster"] == 1]
    firmness = {row["id"]: row["membership"] for row in members}
    assert [firmness[row["id"]] for row in book["Documents"]] == sorted(firmness.values(), reverse=True)[:3]
    assert [row["cluster"] for row in book["Topics"]] == [1]


@pytest.mark.parametrize("shape", ["posts/a.jsonl", "posts", "posts/*.jsonl"])
def test_a_rewritten_file_never_gives_a_row_anothers_text(cli, exported, tmp_path, shape):
    """The rows have no ids, and the new file is older than the run."""
    texts = [row["text"] for row in planted([40, 30])]
    (tmp_path / "posts").mkdir()
    file = write_jsonl(tmp_path / "posts/a.jsonl", [{"text": text} for text in texts])
    assert cli("fcm", "--input", tmp_path / shape, "--output", tmp_path / "run").status == 0
    write_jsonl(file, [{"text": text} for text in ["another text", *texts[:9:-1]]])
    os.utime(file, (0, 0))
    book = exported(tmp_path / "run")
    assert {row["id"]: row["text"] for row in book["Documents"]} == {
        f"a.jsonl:{number}": text if number > 10 else None for number, text in enumerate(texts, 1)
    }
    assert any("10 rows are not in the input" in str(row["value"]) for row in book["About"])


def test_a_repeated_id_neither_multiplies_rows_nor_gets_the_wrong_text(run, exported, tmp_path):
    news = write_jsonl(tmp_path / "moved.jsonl", [ROWS[1] | {"text": "another text"}, *ROWS, ROWS[0]])
    rows = exported(run, "--input", news)["Documents"]
    assert len(rows) == len(ROWS)
    assert {row["id"]: row["text"] or None for row in rows} == TEXTS


def test_an_earlier_window_gets_no_text_from_todays_file_of_the_same_name(cli, exported, tmp_path):
    for number in (1, 2):
        rows = [{"text": row["text"], "time": row["time"]} for row in day(number, [20, 20])]
        today = write_jsonl(tmp_path / "today.jsonl", rows)
        cli("stream", "--input", today, "--output", tmp_path / "run", "--time-column", "time")
    found = exported(tmp_path / "run", "--input", today)["Documents"]
    assert {(row["window_start"].day, row["id"]): row["text"] for row in found} == {
        (own, f"today.jsonl:{number}"): row["text"] if own == 2 else None
        for own in (1, 2)
        for number, row in enumerate(rows, 1)
    }


def test_a_table_whose_unscored_values_changed_shows_none_of_them(cli, exported, tmp_path):
    lines = [f"{number % 7},{number % 11},note {number}" for number in range(200)]
    (tmp_path / "a.csv").write_text("\n".join(["size,speed,note", *lines]))
    assert cli("anomalies", "--input", tmp_path / "a.csv", "--output", tmp_path / "run").status == 0
    (tmp_path / "a.csv").write_text("\n".join(["size,speed,note", "0,0,someone else's", *lines[1:]]))
    notes = {row["id"]: row["note"] for row in exported(tmp_path / "run")["Rows"]}
    assert notes == {f"a.csv:{number + 1}": f"note {number}" if number else None for number in range(200)}


def test_a_run_on_spark_gives_the_same_workbook(run, exported, spark, monkeypatch):
    expected = exported(run, "--top", "20")["Documents"]
    monkeypatch.setattr("clustlib.io.dataset.DRIVER_BYTES", 0)
    monkeypatch.setattr(export_rows, "_PART_ROWS", 20)
    assert exported(run, "--top", "20")["Documents"] == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cluster", "9"], "The clusters are: 0, 1"),
        (["--cluster", "sport"], "cluster numbers"),
        (["--window", "2024-03-05"], "is for a stream"),
        (["--output", "a.csv"], "must name a workbook"),
        (["--run", "no-such-run"], "not a finished"),
    ],
)
def test_a_wrong_choice_is_refused(run, cli, tmp_path, flags, message):
    outcome = cli("export", "--run", run, "--output", tmp_path / "a.xlsx", *flags)
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert message in outcome.err


def test_too_many_rows_are_refused(run, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "MAX_ROWS", 10)
    assert "Choose fewer" in cli("export", "--run", run, "--output", tmp_path / "a.xlsx").err


def test_an_existing_file_or_the_input_is_not_replaced(run, cli, tmp_path):
    (path := tmp_path / "a.xlsx").write_text("mine")
    assert "--overwrite" in cli("export", "--run", run, "--output", path).err
    assert "input" in cli("export", "--run", run, "--output", path, "--input", path, "--overwrite").err
    assert path.read_text() == "mine"


def test_a_stream_is_exported_by_window_in_its_own_zone(run, cli, exported, tmp_path):
    flags = ["--input", run.parent / "news.jsonl", "--time-column", "day", "--timezone", "Asia/Shanghai"]
    for bounds in (["--end", "2024-03-06"], ["--start", "2024-03-06"]):
        outcome = cli("stream", "--output", tmp_path / "stream", *flags, *bounds)
        assert outcome.status == 0, outcome.err
    first, second = datetime.datetime(2024, 3, 5), datetime.datetime(2024, 3, 6)
    rows = exported(tmp_path / "stream")["Documents"]
    assert {(row["window_start"], bool(row["text"])) for row in rows} == {
        (first, True),
        (first, False),
        (second, True),
    }
    book = exported(tmp_path / "stream", "--window", "2024-03-05 12:00", *flags[:2])
    assert {row["window_start"] for row in book["Topics"] + book["Documents"]} == {first}
    assert all((row["text"] or None) == TEXTS[row["id"]] for row in book["Documents"])


def test_anomalies_come_strangest_first_with_their_values(cli, exported, tmp_path):
    lines = [f"{number % 7},{number % 11}" for number in range(200)]
    (tmp_path / "a.csv").write_text("\n".join(["score,speed", *lines, "900,5"]))
    assert cli("anomalies", "--input", tmp_path / "a.csv", "--output", tmp_path / "run").status == 0
    first, second = exported(tmp_path / "run", "--top", "2")["Rows"]
    assert (first["id"], first["is_anomaly"], first["input_score"]) == ("a.csv:201", True, "900")
    assert first["score"] > second["score"]


@pytest.mark.parametrize(("job", "sheet"), [("vectorize", "Vocabulary"), ("predict", "Topics")])
def test_runs_of_the_other_jobs_are_exported(run, cli, exported, tmp_path, job, sheet):
    flags = ["--model", run / "model"] if job == "predict" else []
    assert cli(job, "--input", run.parent / "news.jsonl", "--output", tmp_path / "run", *flags).status == 0
    book = exported(tmp_path / "run")
    assert book[sheet]
    assert len(book["Documents"]) == len(ROWS)


def test_identifiers_are_masked_in_every_column_but_the_id_unless_asked_for(cli, exported, tmp_path):
    rows = [
        row | {"text": f"{row['text']} 13812345678 CUST-77", "phone": 13912345678.0}
        for row in planted([20, 20])
    ]
    pd.DataFrame(rows).to_parquet(tmp_path / "a.parquet")
    flags = ("--keep-columns", "text,phone", "--strip-pattern", r"CUST-\d+")
    assert cli("fcm", "--input", tmp_path / "a.parquet", "--output", tmp_path / "run", *flags).status == 0
    book = exported(tmp_path / "run")
    assert {(row["text"].split()[-1], row["phone"]) for row in book["Documents"]} == {
        ("138****5678", "139****5678")
    }
    whole = exported(tmp_path / "run", "--no-mask")["Documents"]
    assert {(row["text"][-19:], row["phone"]) for row in whole} == {("13812345678 CUST-77", 13912345678)}
