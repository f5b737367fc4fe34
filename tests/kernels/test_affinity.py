import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import affinity_propagation
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, euclidean_distances

from clustlib.kernels.affinity import Schedule, propagate


def links(similarities, linked):
    """Stores the linked pairs, zeros included."""
    rows, columns = np.nonzero(linked & ~np.eye(len(linked), dtype=bool))
    return sparse.csr_array((similarities[rows, columns], (rows, columns)), shape=linked.shape)


def blobs(seed):
    points, truth = make_blobs(90, n_features=4, centers=5, cluster_std=1.5, random_state=seed)
    return -euclidean_distances(points, squared=True), truth


def with_medoids(similarities, of):
    """scikit-learn's last step: each cluster's best member replaces its exemplar, and all choose again."""
    clusters = [np.flatnonzero(of == exemplar) for exemplar in np.unique(of)]
    medoids = [each[similarities[np.ix_(each, each)].sum(axis=0).argmax()] for each in clusters]
    return similarities[:, medoids].argmax(axis=1)


@pytest.mark.parametrize("seed", range(4))
# Without weights a high preference leaves pairs that tie exactly, and each library breaks ties its own way.
@pytest.mark.parametrize(("preference", "weighted"), [(-200.0, False), (-200.0, True), (-15.0, True)])
def test_dense_input_gives_scikit_learns_clusters(seed, preference, weighted):
    similarities, _ = blobs(seed)
    if weighted:
        similarities /= np.random.default_rng(seed).uniform(1, 2, 90)
    _, expected, iterations = affinity_propagation(
        similarities, preference=preference, damping=0.8, random_state=0, return_n_iter=True
    )
    found = propagate(links(similarities, np.ones((90, 90), bool)), preference, Schedule())
    assert adjusted_rand_score(with_medoids(similarities, found.of), expected) == 1
    assert found.converged
    assert abs(found.iterations - iterations) <= 2


def test_a_missing_link_acts_as_a_hopeless_one():
    similarities, _ = blobs(0)
    linked = similarities >= np.sort(similarities, axis=1)[:, [-25]]
    floored = np.where(linked, similarities, -1e5)
    _, expected = affinity_propagation(floored, preference=-50, damping=0.8, random_state=0)
    assert adjusted_rand_score(expected, propagate(links(similarities, linked), -50, Schedule()).of) == 1


def test_a_cap_on_iterations_is_reported():
    found = propagate(links(blobs(0)[0], np.ones((90, 90), bool)), -50, Schedule(max_iterations=2))
    assert (found.iterations, found.converged) == (2, False)


def test_identical_points_share_an_exemplar():
    found = propagate(links(np.ones((8, 8)), np.ones((8, 8), bool)), -0.3, Schedule())
    assert len(set(found.of)) == 1


@pytest.mark.parametrize("count", [1, 8])
def test_points_without_links_stand_for_themselves(count):
    found = propagate(sparse.csr_array((count, count)), -0.3, Schedule())
    assert found.of.tolist() == list(range(count))
    assert found.converged


@given(st.integers(2, 40), st.floats(0.02, 1), st.floats(-2, 2), st.integers(0, 1000))
def test_every_point_follows_a_link_to_a_point_that_stands_for_itself(count, density, preference, seed):
    random = np.random.default_rng(seed)
    linked = random.random((count, count)) < density
    of = propagate(links(random.random((count, count)), linked), preference, Schedule()).of
    points = np.arange(count)
    assert (of[of] == of).all()
    assert (linked[points, of] | (of == points)).all()
