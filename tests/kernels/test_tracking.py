from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.preprocessing import normalize

from clustlib.kernels import tracking
from clustlib.kernels.affinity import Schedule
from clustlib.kernels.bursts import burst_scores, statuses

RULES = tracking.TrackerParams(20, -0.3, 0.2, 0.1, 5, 0.05, 0.35, Schedule())


def csr(rows):
    return sparse.csr_array(np.array(rows, np.float32))


def plain_round(rows, labels, carried, power):
    """Each row's scores against every topic, with the row itself taken out, one at a time."""
    scores = np.zeros((len(rows), len(carried)))
    for at, row in enumerate(rows):
        others = np.arange(len(rows)) != at
        usual = normalize(rows[others].sum(axis=0)[None])[0] @ row
        for topic, old in enumerate(carried):
            centre = (old + rows[others & (labels == topic)].sum(axis=0)) ** power
            length = np.linalg.norm(centre)
            if length and (cosine := row @ centre / length) > RULES.min_similarity:
                scores[at, topic] = cosine * (length ** (RULES.size_power / power) if cosine > usual else 1)
    return scores


@given(st.integers(0, 1000), st.sampled_from([0.6, 1.0]))
def test_a_round_moves_most_rows_to_the_topic_that_plain_arithmetic_finds(seed, power):
    random = np.random.default_rng(seed)
    rows = normalize(
        random.uniform(0.2, 1, (60, 40)) * (random.random((60, 40)) < 0.1) + np.eye(40)[seed % 40] / 5
    )
    carried = 3 * random.random((8, 40)) * (random.random((8, 40)) < 0.1)
    labels = random.integers(8, size=60)
    scores = plain_round(rows, labels, carried, power)
    moved = tracking.refine(csr(rows), labels, csr(carried), RULES, power, rounds=1)
    changed, wanting = moved != labels, scores[np.arange(60), labels] < scores.max(axis=1)
    np.testing.assert_allclose(scores[changed, moved[changed]], scores[changed].max(axis=1), rtol=1e-3)
    assert changed.sum() > wanting.sum() / 2


def test_a_group_joins_a_carried_centre_only_over_the_link_similarity():
    carried, groups = csr([[5, 0, 0, 0], [0, 5, 0, 0]]), csr([[0, 1, 1, 0], [0.1, 0, 0, 1]])
    assert tracking.link(groups, np.ones(groups.shape[0]), carried, RULES, 1).labels.tolist() == [1, 3]


@pytest.mark.parametrize(("attraction", "joins"), [(0, False), (1, True)])
def test_attraction_draws_alike_new_groups_to_a_carried_centre(attraction, joins):
    carried = csr([[1, 0, 0, 0, 0, 0]])
    groups = csr(np.hstack([np.full((4, 1), 0.3), np.full((4, 1), 0.75), np.eye(4) * 0.59]))
    labels = tracking.link(
        groups, np.ones(groups.shape[0]), carried, replace(RULES, attraction=attraction), 1
    ).labels
    assert (labels == 0).all() == joins


def test_match_prefers_the_larger_of_two_close_topics_and_marks_rows_that_share_no_term():
    centres = csr([[1, 0.1, 0, 0], [20, 5, 0, 0], [0, 0, 60, 0]])
    best, cosines = tracking.match(csr([[1, 0, 0, 0], [0, 0, 0, 1]]), centres, RULES, 1)
    assert best.tolist() == [1, -1]
    np.testing.assert_allclose(cosines, [20 / np.hypot(20, 5), 0], rtol=1e-6)


def test_bursts_need_both_enough_documents_and_a_large_enough_change():
    sizes, past = np.array([3, 30, 5200, 10, 0, 4]), np.array([1, 10, 5000, 40, 9, 0]) / 10_000
    found = statuses(sizes, burst_scores(sizes, past, 10_000), past == 0)
    assert found.tolist() == ["steady", "growing", "steady", "fading", "ended", "new"]


def test_a_sum_of_many_documents_stays_apart_where_one_document_would_join():
    directions = normalize([[1, 0.6, 0], [0, 0.6, 1]])
    assert tracking.group(csr(directions), RULES, 1).labels.tolist() == [0, 0]
    assert tracking.group(csr(50 * directions), RULES, 1).labels.tolist() == [0, 1]
