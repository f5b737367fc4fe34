"""What fcm, swarm, vectorize, predict and evaluate share."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import VectorUDT
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.corpora import assignments, nmi, planted, read_json, word, write_jsonl

CONF = Path(__file__).resolve().parents[2] / "conf"


def test_swarm_keeps_a_small_topic_and_takes_each_behaviour(job):
    rows = planted([500, 300, 200, 18])
    run, _ = job("swarm", rows)
    assert nmi(rows, run) > 0.99
    assert min(read_json(run / "summary.json")["moves"].values()) > 0


def test_the_published_swarm_runs_and_is_capped(job):
    published = ["--config", CONF / "published" / "swarm.toml"]
    run, _ = job("swarm", planted([30, 30]), *published)
    assert read_json(run / "summary.json")["initial_clusters"] > 50
    assert "at most 2,000" in job("swarm", planted([2001], length=4), *published, status=2)[1].err


@pytest.mark.parametrize("driver_rows", [0, 3000])
def test_vectors_are_scikit_learns_tfidf_in_mllibs_type(spark, job, driver_rows):
    rows = planted([30, 30])
    run, _ = job("vectorize", rows, "--driver-rows", driver_rows)
    reference = TfidfVectorizer(sublinear_tf=True, min_df=2)
    expected = reference.fit_transform(row["text"] for row in rows).toarray()
    assert pq.read_table(run / "vocabulary")["term"].to_pylist() == list(reference.get_feature_names_out())
    frame = spark.read.parquet(str(run / "assignments"))
    assert isinstance(frame.schema["features"].dataType, VectorUDT)
    found = {row.id: row.features.toArray() for row in frame.collect()}
    np.testing.assert_allclose([found[row["id"]] for row in rows], expected, atol=1e-6)


def test_a_dictionary_reaches_every_executor_and_not_the_next_run(spark, cli, tmp_path):
    spark.createDataFrame([(f"这是云杉蓝图和海盐星轨的介绍 {n}",) for n in range(40)], ["text"]).repartition(
        8
    ).write.parquet(str(tmp_path / "in"))
    for own, other in [("云杉蓝图", "海盐星轨"), ("海盐星轨", "云杉蓝图")]:
        (tmp_path / "words.txt").write_text(own, encoding="utf-8")
        flags = [
            "--user-dict",
            tmp_path / "words.txt",
            "--driver-rows",
            0,
            "--min-documents",
            40,
            "--overwrite",
        ]
        cli("vectorize", "--input", tmp_path / "in", "--output", tmp_path / "run", *flags)
        assert {own, other} & set(pq.read_table(tmp_path / "run" / "vocabulary")["term"].to_pylist()) == {own}


def test_clusters_follow_the_subject_not_the_site_template(job):
    templates = [
        "<html><body><div class='top'>Harbour Gazette | Front page | Weather | Adverts</div>"
        "<p>{}&nbsp;</p><div>Copyright Harbour Gazette. No reprints.</div></body></html>",
        "<table><tr><td><a href='http://example.org'>山城在线</a> 首页 论坛 博客 招聘 登录 注册</td></tr>"
        "<tr><td>{}</td></tr><tr><td>责任编辑：某某</td></tr></table>",
    ]
    rows = [row | {"text": templates[n % 2].format(row["text"])} for n, row in enumerate(planted([30] * 3))]
    run, _ = job("fcm", rows)
    assert nmi(rows, run) == 1
    keywords = {keyword for cluster in read_json(run / "clusters.json") for keyword in cluster["keywords"]}
    assert keywords <= set(map(word, range(1000)))


def test_predict_keeps_odd_rows_and_flags_a_new_topic(job):
    rows = planted([150, 150, 40])
    model, _ = job("fcm", rows[:100] + rows[150:250])
    odd = [{"id": "null", "text": None}, {"id": "unknown", "text": "zzyzx"}]
    run, _ = job("predict", rows[100:150] + rows[250:] + odd, "--model", model)
    found = assignments(run)
    assert [(found[row["id"]]["skip_reason"], found[row["id"]]["is_novel"]) for row in odd] == [
        ("empty", None),
        ("no_known_terms", True),
    ]
    assert np.mean([found[row["id"]]["is_novel"] for row in rows[300:]]) > 0.9
    assert np.mean([found[row["id"]]["is_novel"] for row in rows[100:150]]) < 0.2
    assert read_json(run / "summary.json")["novel"] == sum(bool(row["is_novel"]) for row in found.values())


@pytest.mark.parametrize("name", ["fcm", "swarm"])
def test_a_refit_keeps_ids_and_names_and_never_reuses_an_id(job, name):
    rows = planted([200, 140, 80, 100])

    def part(sizes):
        return [
            row for label, size in sizes.items() for row in [r for r in rows if r["label"] == label][:size]
        ]

    first, _ = job(name, part({0: 50, 1: 60, 2: 80}))
    second, _ = job(name, part({0: 200, 1: 140, 3: 100}), "--previous", first / "model")
    before, after = assignments(first), assignments(second)
    assert all(after[id_]["cluster"] == before[id_]["cluster"] for id_ in before.keys() & after.keys())
    lineage = read_json(second / "summary.json")["lineage"]
    assert (lineage["kept"], lineage["new"], lineage["ended"]) == ([1, 2], [3], [0])
    names = [
        {each["cluster"]: each["name"] for each in read_json(run / "clusters.json")}
        for run in (first, second)
    ]
    assert names[0][2] == names[1][2]


@pytest.mark.parametrize("name", ["fcm", "swarm"])
def test_embeddings_decide_the_clusters_and_text_the_keywords(job, name):
    rng, rows = np.random.default_rng(0), planted([60, 60, 60])
    rows = [row | {"v": (np.eye(16)[row["label"] // 2] + rng.normal(0, 0.1, 16)).tolist()} for row in rows]
    odd = [{"id": "short", "text": word(1), "v": [1.0]}, {"id": "mute", "text": "", "v": rows[-1]["v"]}]
    run, _ = job(name, rows + odd, "--vector-column", "v")
    assert nmi([row | {"label": row["label"] // 2} for row in rows], run) == 1
    assert word(700) in read_json(run / "clusters.json")[1]["keywords"]
    for folder in (run, job("predict", rows + odd, "--model", run)[0]):
        found = assignments(folder)
        assert (found["short"]["skip_reason"], found["mute"]["cluster"]) == ("bad_vector", 1)


def test_repeated_ids_are_kept_and_a_kept_column_never_hides_a_result(job):
    rows = [
        row | {"id": "007", "cluster": "mine", "input_cluster": "too", "user.name": "x"}
        for row in planted([20, 20])
    ]
    run, _ = job("fcm", rows, "--keep-columns", "cluster,input_cluster,user.name", "--driver-rows", 0)
    assert set(pq.read_table(run / "assignments")["input_input_cluster"].to_pylist()) == {"mine"}
    assert [read_json(run / "summary.json")[key] for key in ("rows", "repeated_ids")] == [40, 39]


def test_evaluate_agrees_with_scikit_learn(job, cli, tmp_path):
    rows = planted([40, 30, 20])
    run, _ = job("fcm", [*rows, {"id": "extra", "text": word(1)}], "--clusters", 2)
    scores = json.loads(
        cli("evaluate", "--run", run, "--input", write_jsonl(tmp_path / "labels.jsonl", rows)).out
    )
    labels, found = [row["label"] for row in rows], assignments(run)
    clusters = [found[row["id"]]["cluster"] for row in rows]
    assert scores["nmi"] == pytest.approx(metrics.normalized_mutual_info_score(labels, clusters), abs=1e-6)
    assert scores["ari"] == pytest.approx(metrics.adjusted_rand_score(labels, clusters), abs=1e-6)
    assert (scores["accuracy"], scores["unlabelled"]) == (pytest.approx(70 / 90, abs=1e-6), 1)


@pytest.mark.parametrize("reader", ["driver", "executors", "spark"])
def test_each_way_to_read_parquet_gives_the_same_run_even_with_broken_bytes(cli, tmp_path, mount, reader):
    rows = planted([40, 30])
    titles = pa.array([None, b"\xed\xa0\xbd <b>", *[word(7).encode()] * 68]).view(pa.string())
    table = pa.Table.from_pylist(rows).drop_columns("id").append_column("title", titles)
    pq.write_table(table, tmp_path / "in.parquet")
    flags = ["--driver-rows", 100 * (reader == "driver"), "--keep-columns", "label"]
    folder = mount if reader == "spark" else tmp_path
    cli("fcm", "--input", f"{folder}/in.parquet", "--output", f"{folder}/run", *flags)
    found = {id_: (row["label"], row["cluster"]) for id_, row in assignments(tmp_path / "run").items()}
    assert found == {f"in.parquet:{n}": (row["label"],) * 2 for n, row in enumerate(rows, 1)}
