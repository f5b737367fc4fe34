import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_approx_df_equality
from sklearn.feature_extraction.text import CountVectorizer

from tests import published_fcm
from tests.corpora import assignments, nmi, planted, read_json, word

CONF = Path(__file__).resolve().parents[2] / "conf"


def test_a_run_is_whole_and_keeps_every_row(job):
    odd = [{"id": "null", "text": None}, {"id": "emoji", "text": "🎉"}, {"id": "new", "text": "zzyzx qqq"}]
    odd.append({"id": "surrogate", "text": "\ud83d " + word(1)})
    rows = planted([60, 40])
    run, outcome = job("fcm", rows + odd, "--keep-columns", "label")
    names = {"assignments", "clusters.json", "summary.json", "model", "report.html", "_SUCCESS"}
    assert {path.name for path in run.iterdir()} == names
    found, summary = assignments(run), read_json(run / "summary.json")
    assert [found[row["id"]]["skip_reason"] for row in odd] == ["empty", "empty", "no_known_terms", None]
    assert (summary["rows"], summary["skipped"], summary["converged"]) == (
        104,
        {"empty": 2, "no_known_terms": 1},
        True,
    )
    assert nmi(rows, run) == 1
    for row in rows:
        shares = dict(found[row["id"]]["memberships"])
        assert sum(shares.values()) == pytest.approx(1)
        assert shares[found[row["id"]]["cluster"]] == found[row["id"]]["membership"] == max(shares.values())
    assert found["0"]["label"] is not None
    assert word(500) in read_json(run / "clusters.json")[0]["keywords"]
    assert outcome.out.startswith("104 rows, 2 topics; skipped: 2 empty, 1 no_known_terms\n")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [3, 8, 20])
def test_the_count_follows_the_truth(job, count, seed):
    rows = planted([45] * count, seed)
    run, _ = job("fcm", rows)
    assert read_json(run / "summary.json")["clusters"] == count
    assert nmi(rows, run) > 0.98


def test_reaching_a_bound_is_reported(job):
    run, outcome = job("fcm", planted([30] * 8), "--max-clusters", 4)
    assert read_json(run / "summary.json")["search_bound"] == "max"
    assert "upper bound" in outcome.err


def test_ten_topics_over_5000_terms_are_distinct_and_firm(job):
    run, _ = job("fcm", planted([100] * 10, own_terms=400, shared_terms=1000, length=60), "--clusters", 10)
    assert np.mean([row["membership"] for row in assignments(run).values()]) > 0.9
    assert read_json(run / "summary.json")["warnings"] == []


@pytest.mark.parametrize("seed", range(10))
def test_gibberish_gets_no_centre(job, seed):
    rng, rows = random.Random(seed), planted([50] * 4, seed)
    noise = [
        {"id": f"g{n}", "text": " ".join(word(rng.randrange(2000, 3000)) for _ in range(20))}
        for n in range(10)
    ]
    run, _ = job("fcm", rows + noise, "--clusters", 4, "--seed", seed)
    assert nmi(rows, run) == 1


def test_text_without_topics_says_so(job):
    assert "no topic structure" in job("fcm", planted([400]))[1].err


def test_reposts_make_no_topic(job):
    rows = planted([60] * 3)
    copies = [{"id": f"c{n}", "text": f"{rows[0]['text']} {word(n)}", "label": 0} for n in range(80)]
    run, _ = job("fcm", rows + copies)
    assert nmi(rows + copies, run) == 1
    largest = read_json(run / "clusters.json")[0]
    assert (largest["size"], largest["unique_size"]) == (140, 60)


@pytest.mark.parametrize("name", ["fcm", "swarm"])
def test_order_and_partitioning_change_nothing_and_predict_agrees(spark, cli, tmp_path, name):
    rows = planted([120, 90, 60, 30], length=12)
    rows += [row | {"id": f"copy{row['id']}"} for row in rows[::9]]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "one.parquet")
    random.Random(0).shuffle(rows)
    spark.createDataFrame(rows).repartition(7).write.parquet(str(tmp_path / "seven"))
    spread = ["--input", tmp_path / "seven", "--driver-rows", 0]
    first = cli(name, "--input", tmp_path / "one.parquet", "--output", tmp_path / "a", "--anchors", 200)
    assert cli(name, *spread, "--output", tmp_path / "b", "--anchors", 200).out == first.out != ""
    assert read_json(tmp_path / "a" / "clusters.json") == read_json(tmp_path / "b" / "clusters.json")
    cli("predict", *spread, "--model", tmp_path / "a" / "model", "--output", tmp_path / "c")
    a, *others = (
        spark.read.parquet(str(tmp_path / run / "assignments")).drop("memberships") for run in "abc"
    )
    for other in others:
        assert_approx_df_equality(a.sort("id"), other.select(a.columns).sort("id"), 1e-6)


def test_the_published_settings_match_the_transcription(job):
    rows = planted([25, 25], length=16, own_terms=6, shared_terms=12)
    run, _ = job("fcm", rows, "--config", CONF / "published" / "fcm.toml")
    counts = (
        CountVectorizer(ngram_range=(1, 3), min_df=2).fit_transform(row["text"] for row in rows).toarray()
    )
    # The search runs on the sample and the last iterations on all rows: here, one more step on the same rows.
    expected = published_fcm.memberships(counts, published_fcm.fit(counts, published_fcm.search(counts)), 1.9)
    found = assignments(run)
    np.testing.assert_allclose(
        [found[row["id"]]["membership"] for row in rows], expected.max(axis=1), atol=1e-4
    )


def test_the_function_word_rule_spares_rare_function_words(job):
    rows = [row | {"text": f"the {row['text']} {'whereas' * (int(row['id']) < 5)}"} for row in planted([20])]
    run, _ = job("vectorize", rows, "--function-word-limit", 10)
    assert {"the", "whereas"} & set(pq.read_table(run / "vocabulary")["term"].to_pylist()) == {"whereas"}


def test_the_published_settings_say_that_they_degenerate_on_news(cli, data, tmp_path):
    source = ["--input", data / "text" / "bbc.jsonl.gz", "--where", "hash(id) % 8 = 0"]
    outcome = cli("fcm", *source, "--output", tmp_path / "run", "--config", CONF / "published" / "fcm.toml")
    assert "degenerate" in outcome.err


@pytest.mark.parametrize("name", ["fcm", "swarm"])
def test_twelve_documents_are_clustered(job, name):
    rows = planted([4, 4, 4], own_terms=10)
    assert nmi(rows, job(name, rows)[0]) == 1


@pytest.mark.parametrize("name", ["fcm", "swarm"])
@pytest.mark.parametrize(
    "texts", [["aa bb", "aa cc", "bb cc"], ["aa bb"] * 18 + ["aa cc"] * 2, ["aa bb", "aa bb bb", "aa aa bb"]]
)
def test_the_smallest_corpora_give_finite_results(job, name, texts):
    run, _ = job(name, [{"text": text} for text in texts])
    column = "membership" if name == "fcm" else "distance"
    assert np.isfinite([row[column] for row in assignments(run).values()]).sum() == len(texts)


@pytest.mark.parametrize(
    ("rows", "flags", "said"),
    [
        (planted([3]), ["--clusters", 5], "Lower --clusters"),
        (planted([9]), ["--text-column", "txet"], "Did you mean 'text'"),
        (planted([9]), ["--where", "label = 7"], "no rows"),
        (planted([9]), ["--user-dict", "absent.txt"], "--user-dict"),
        (planted([9]), ["--input", "absent.jsonl"], "absent.jsonl"),
        ([{"text": ""}, {"text": "the"}], [], "No row has any words"),
        ([{"text": "apple"}, {"text": "pear"}], [], "share no words"),
        ([{"text": "apple pear"}] * 5, [], "Only 1 distinct"),
        ([{"text": "apple pear"}, {"text": "apple plum"}], [], "nothing to cluster"),
    ],
)
def test_a_fault_gets_a_plain_message_and_leaves_nothing(job, tmp_path, rows, flags, said):
    _, outcome = job("fcm", rows, *flags, status=2)
    assert said in outcome.err
    assert "Traceback" not in outcome.err
    assert [path.suffix for path in tmp_path.iterdir()] == [".jsonl"]


@pytest.mark.parametrize(("name", "least"), [("fcm", 0.8), ("swarm", 0.7)])
def test_news_gets_its_sections(cli, data, tmp_path, name, least):
    source = data / "text" / "bbc.jsonl.gz"
    cli(name, "--input", source, "--output", tmp_path / "run")
    assert json.loads(cli("evaluate", "--run", tmp_path / "run", "--input", source).out)["nmi"] > least
