"""The library without Spark: any kind of table in, a run out."""

import gc
import inspect
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import clustlib
from clustlib.text.analysis import Analyser
from tests.corpora import assignments, planted, write_jsonl
from tests.streams import day

ROWS = planted([40, 30, 20])
TEXTS = [row["text"] for row in ROWS]
LABELS = [row["label"] for row in ROWS]
FRAME = pd.DataFrame(ROWS).drop(columns="id").set_axis([f"row {number}" for number in range(90)])
ESTIMATORS = ["FuzzyTopics", "SwarmTopics", "StreamTopics", "AnomalyDetector", "TextVectorizer"]


@pytest.fixture(scope="module")
def run():
    return clustlib.FuzzyTopics(keepCols="label").run(FRAME)


@pytest.mark.parametrize(
    "data",
    [
        TEXTS,
        tuple(TEXTS),
        np.array(TEXTS),
        FRAME["text"].rename("正文"),
        pa.array(TEXTS),
        FRAME["text"].unique(),
        pd.Index(TEXTS),
        ROWS,
        FRAME,
        pa.table(FRAME),
    ],
)
def test_every_kind_of_table_is_fitted_and_comes_back(data):
    found = clustlib.FuzzyTopics().fit(data).transform(data)
    assert isinstance(found, pa.Table if isinstance(data, pa.Table) else pd.DataFrame)
    assert np.array(found["cluster"]).tolist() == LABELS
    if isinstance(data, pd.Series | pd.DataFrame):
        assert found.index.equals(data.index)


def test_transform_keeps_odd_rows_and_the_callers_own_columns(run):
    mine = pd.DataFrame(
        {"text": [TEXTS[0], None, "\ud83d", TEXTS[0], 7], 3: [1, "a", None, [], 2.5]}, [5] * 5, dtype=object
    )
    found = run.model.transform(mine)
    pd.testing.assert_frame_equal(found[["text", 3]], mine)
    assert found["cluster"].fillna(-1).tolist() == [0, -1, -1, 0, -1]
    assert found["duplicate_group"].notna().tolist() == [True, False, False, True, False]
    assert sum(found["memberships"].iloc[0].values()) == pytest.approx(1)
    assert "cluster" not in mine
    assert len(run.model.transform([])) == 0


def test_a_run_has_its_tables_and_lasts_as_long_as_it_is_used(run, tmp_path):
    assert run.topics["size"].tolist() == [40, 30, 20]
    assert run.assignments.set_index("id")["cluster"].to_dict() == FRAME["label"].to_dict()
    assert (
        run.subtopics.set_index("subtopic")["size"].to_dict()
        == run.assignments["subtopic"].value_counts().to_dict()
    )
    assert run.evaluate(FRAME)["nmi"] == 1
    run.report(tmp_path / "report.html")
    assert TEXTS[0][:6] in (tmp_path / "report.html").read_text()
    run.export(tmp_path / "a.xlsx", cluster=2)
    assert set(pd.read_excel(tmp_path / "a.xlsx", "Documents", engine="openpyxl")["text"]) == set(TEXTS[70:])
    path = clustlib.TextVectorizer().run(TEXTS).path
    gc.collect()
    assert not os.path.exists(path)


def test_run_is_what_the_command_does_and_segments_the_text_once(cli, tmp_path, monkeypatch):
    source, counted, count = write_jsonl(tmp_path / "a.jsonl", planted([300, 200])), [], Analyser.count
    printed = cli("fcm", "--input", source, "--output", tmp_path / "command").out
    monkeypatch.setattr(
        Analyser,
        "count",
        lambda self, table: counted.append("id" in table.column_names) or count(self, table),
    )
    run = clustlib.FuzzyTopics().run(clustlib.read(source), tmp_path / "python")
    assert counted.count(True) == 1
    assert f"{run}\n" == printed == f"{clustlib.open_run(tmp_path / 'command')}\n"
    assert assignments(tmp_path / "python") == assignments(tmp_path / "command")


def test_a_streams_run_has_its_whole_history_in_its_own_zone(tmp_path):
    estimator = clustlib.StreamTopics(timeCol="time", timezone="Asia/Shanghai")
    for rows in (day(1, [20, 20]), day(2, [20, 10])):
        run = estimator.run(pd.DataFrame(rows).astype({"time": "datetime64[ns]"}), tmp_path)
    assert [(str(row.window_start), row.size) for row in run.topics.itertuples()] == [
        (f"2024-03-0{date} 00:00:00+08:00", size) for date, size in [(1, 20), (1, 20), (2, 20), (2, 10)]
    ]
    assert len(run.assignments) == 70


def test_a_loaded_model_keeps_its_summary_and_predicts_a_run(run, tmp_path):
    run.model.save(str(tmp_path / "model"))
    loaded = clustlib.FuzzyTopicsModel.load(str(tmp_path / "model"))
    assert loaded.summary == run.model.summary
    assert loaded.summary["search"] == run.summary["search"]
    assert loaded.run(TEXTS[:45]).topics["size"].tolist() == [40, 5, 0]


def test_runs_and_models_show_users_text_as_text():
    run = clustlib.FuzzyTopics().run([f"a<b $x$ &c {text}" for text in TEXTS])
    for shown in (run._repr_html_(), run.model._repr_html_()):
        assert "a&lt;b $x$ &amp;c" in shown
        assert "a<b" not in shown


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (
            lambda: clustlib.FuzzyTopics(minClusters=9, maxClusters=3).fit(TEXTS),
            r"`minClusters` \(9\) is above `maxClusters`",
        ),
        (lambda: clustlib.FuzzyTopics(fuzziness=1), "`fuzziness` must be above 1"),
        (lambda: clustlib.FuzzyTopics(min_clusters=3), "Did you mean 'minClusters'"),
        (lambda: clustlib.FuzzyTopics().fit(pd.DataFrame({"x": [1]})), "Give `textCol`"),
        (lambda: clustlib.StreamTopics().run(ROWS), "`timeCol`"),
        (lambda: clustlib.FuzzyTopics().fit({"text"}), "not set"),
        (lambda: clustlib.FuzzyTopics().fit([]), "no rows"),
    ],
)
def test_errors_name_parameters_not_flags(call, said):
    with pytest.raises(clustlib.InputError, match=said) as refusal:
        call()
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_signature_and_its_docstring_have_every_setting_with_its_default(name):
    kind = getattr(clustlib, name)
    written = {
        own.name: own.default
        for own in inspect.signature(kind).parameters.values()
        if own.kind is own.KEYWORD_ONLY
    }
    assert written == {name: own.default for name, own in kind._declared.items()}
    assert set(written) <= set(kind.__doc__.splitlines())
    assert not any(map(kind().isSet, written))


def test_small_input_needs_no_java_in_any_job(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", day(1, [30, 20]))
    given = "--input a.jsonl"
    commands = [
        *(f"{job} {given} --output {job}" for job in ("fcm", "swarm", "vectorize")),
        f"anomalies {given} --output anomalies --text-column text",
        f"stream {given} --output stream --time-column time",
        f"predict {given} --output predict --model fcm",
        f"evaluate {given} --run fcm",
        "export --run stream --output a.xlsx",
        f"fcm {given} --output spark --driver-rows 0",
    ]
    code = f"from clustlib.cli.main import main; print([main(each.split()) for each in {commands}])"
    variables = {"PATH": "", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.stdout.endswith("[0, 0, 0, 0, 0, 0, 0, 0, 2]\n"), done.stderr
    assert "needs Java 17" in done.stderr


def test_a_table_with_a_name_of_its_own_is_transformed(run):
    found = run.model.transform(FRAME.assign(name="mine"))
    assert (set(found["name"]), set(found["topic_name"])) == ({"mine"}, set(run.topics["name"]))


def test_a_run_is_evaluated_by_its_own_ids_and_keeps_pandas_bins():
    frame = pd.DataFrame(ROWS).drop(columns="id").assign(key=range(89, -1, -1), band=pd.cut(range(90), 2))
    run = clustlib.FuzzyTopics(textCol="text", idCol="key", keepCols="band").run(frame)
    assert run.evaluate(frame)["nmi"] == 1
    assert set(run.assignments["band"]) == set(frame["band"].astype(str))
    assert run.model.run(TEXTS[:3]).summary["rows"] == 3


def test_a_run_whose_folder_was_rewritten_says_so(tmp_path):
    first, _ = (clustlib.FuzzyTopics().run(texts, tmp_path, overwrite=True) for texts in (TEXTS, TEXTS[:70]))
    with pytest.raises(clustlib.InputError, match="Open it again"):
        len(first.assignments)
