import base64

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from clustlib.engine.rows import Rows
from clustlib.report.topic_map import topic_map
from tests.report.samples import sample_of, topic


def coordinates(found):
    packed = np.frombuffer(base64.b64decode(found["map"]["coordinates"]), np.int8)
    return packed.reshape(len(found["map"]["topics"]), -1)


def test_the_tree_joins_the_nearest_topics_first():
    clusters = [topic(id_, 20, ["word"]) for id_ in (5, 2, 9)]
    table = sample_of(clusters).table
    indices = {5: [0.0, 0.0], 2: [10.0, 0.0], 9: [1.0, 0.0]}
    points = np.array([indices[id_] for id_ in table["cluster"].to_pylist()])
    tree = topic_map(Rows(table, points), clusters, 100)["tree"]
    assert tree == {"topics": [5, 2, 9], "joins": [(0, 2, 1.0), (1, 3, 9.5)]}


@pytest.mark.parametrize("dimensions", [8, 500])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_neighbours_survive_the_packing(form, dimensions):
    clusters = [topic(id_, 20, ["word"]) for id_ in (5, 2, 9)]
    sample = sample_of(clusters, dimensions)
    found = topic_map(Rows(sample.table, form(sample.matrix)), clusters, 100)
    points, topics = coordinates(found), np.array(found["map"]["topics"])
    assert points.shape[1] <= 48
    assert (topics[cdist(points, points).argsort()[:, :20]] == topics[:, None]).all()
    assert found["tree"]["topics"] == [5, 2, 9]


def test_a_small_topic_shows_beside_a_large_one():
    clusters = [topic(0, 5000, ["large"]), topic(1, 6, ["small"])]
    topics = topic_map(sample_of(clusters), clusters, 100)["map"]["topics"]
    assert (topics.count(0), topics.count(1)) == (99, 5)


@pytest.mark.parametrize("dimensions", [1, 100])
def test_two_identical_documents_make_a_map_and_no_tree(dimensions):
    clusters = [topic(0, 2, ["only"])]
    found = topic_map(Rows(sample_of(clusters).table, np.zeros((2, dimensions))), clusters, 100)
    assert set(found) == {"map"}
    assert not coordinates(found).any()


def test_rows_without_vectors_make_no_chart():
    clusters = [topic(0, 20, [])]
    assert topic_map(Rows.without_vectors(sample_of(clusters).table), clusters, 100) == {}
