"""The second level of fcm and swarm."""

from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

import clustlib
from clustlib.kernels.graph import cohesion, join_linked
from tests.corpora import assignments, nmi, planted, read_json, word

both_jobs = pytest.mark.parametrize("name", ["fcm", "swarm"])


def nested(size=60, seed=0):
    """Three topics, each of three subjects that add a few words of their own."""
    rng, rows = np.random.default_rng(seed), planted([3 * size] * 3, seed, length=40, own_terms=30)
    for number, row in enumerate(rows):
        row["subject"] = 3 * row["label"] + number % 3
        row["text"] += " " + " ".join(map(word, 2000 + 20 * row["subject"] + rng.choice(8, 4, replace=False)))
    return rows


def subtopics(run):
    clusters = read_json(run / "clusters.json")
    return {each["subtopic"]: each | {"topic": own} for own in clusters for each in own["subtopics"]}


def test_subtopics_are_the_subjects_within_each_topic(job):
    rows = nested()
    run, outcome = job("fcm", rows, "--clusters", 3, "--subtopics", 9)
    found, listed = assignments(run), subtopics(run)
    assert nmi(rows, run) == 1
    labels = [found[row["id"]]["subtopic"] for row in rows]
    assert normalized_mutual_info_score([row["subject"] for row in rows], labels) > 0.95
    for each in listed.values():
        assert set(each["keywords"][:5]) <= set(map(word, range(2000, 2200)))  # not the topic's words
        assert 0.3 < each["cohesion"] <= each["topic"]["cohesion"] <= 1
        assert f"- {each['keywords'][0]}" in outcome.out
        assert each["name"] in (run / "report.html").read_text(encoding="utf-8")


@both_jobs
def test_rows_and_lists_agree_in_a_fit_and_in_predict(job, name):
    rows = nested()
    fitted, _ = job(name, [*rows, {"id": "null", "text": None}])
    for run in (fitted, job("predict", [*rows[::4], {"id": "null", "text": None}], "--model", fitted)[0]):
        found, listed = assignments(run), subtopics(run)
        assert found.pop("null")["subtopic"] is None
        assert +Counter({id_: each["size"] for id_, each in listed.items()}) == Counter(
            row["subtopic"] for row in found.values()
        )
        for row in found.values():
            topic = listed[row["subtopic"]]["topic"]
            assert (row["cluster"], row["name"]) == (topic["cluster"], topic["name"])
    found = assignments(fitted)
    for id_, each in subtopics(fitted).items():
        assert {found[example["id"]]["subtopic"] for example in each["examples"]} == {id_}
    added = clustlib.open_model(fitted).transform([rows[0]["text"]])
    assert added.loc[0, ["name", "subtopic"]].tolist() == [found["0"]["name"], found["0"]["subtopic"]]


@both_jobs
@pytest.mark.parametrize(("count", "flags"), [(3, []), (14, []), (60, []), (7, ["--space", "terms"])])
def test_their_number_can_be_fixed(job, name, count, flags):
    run, _ = job(name, nested(), "--subtopics", count, *flags)
    assert len(subtopics(run)) == read_json(run / "summary.json")["subtopics"] == count


def test_too_few_or_too_many_are_refused(job):
    assert "at least 5" in job("fcm", planted([20]), "--clusters", 5, "--subtopics", 4, status=2)[1].err
    assert "Lower --subtopics" in job("swarm", planted([20]), "--subtopics", 40, status=2)[1].err


@both_jobs
def test_a_refit_keeps_their_ids_and_names(job, name):
    rows = nested(80)
    first, _ = job(name, rows[::2])
    new = [row | {"id": f"new {row['id']}"} for row in planted([0] * 5 + [120])]
    second, _ = job(name, rows + new, "--previous", first)
    before, after = assignments(first), assignments(second)
    assert np.mean([after[id_]["subtopic"] == row["subtopic"] for id_, row in before.items()]) > 0.8
    old, now = subtopics(first), subtopics(second)
    assert all(old[id_]["name"] == now[id_]["name"] for id_ in old.keys() & now.keys())
    assert min(after[row["id"]]["subtopic"] for row in new) > max(old)


def test_only_linked_siblings_are_joined():
    counts = np.array([[10, 8, 1, 9], [8, 10, 0, 0], [1, 0, 10, 0], [9, 0, 0, 10]])
    shares, families = counts / counts.sum(), np.array([0, 0, 0, 1])
    assert join_linked(shares, families).tolist() == [0, 0, 1, 2]
    assert join_linked(shares, families, 4).tolist() == [0, 1, 2, 3]
    assert join_linked(shares, families, 1).tolist() == [0, 0, 0, 1]


def test_cohesion_runs_from_chance_to_closed():
    sizes = np.array([0.7, 0.2, 0.1])
    assert cohesion(np.outer(sizes, sizes)) == pytest.approx(0)
    assert cohesion(np.diag(sizes)) == pytest.approx(1)
