import numpy as np
import pytest
import skfuzzy
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from clustlib.kernels import fuzzy
from clustlib.kernels.count_search import Search, merge_closest
from clustlib.kernels.distances import nearest_centres, squared_distances
from clustlib.kernels.graph import links
from clustlib.kernels.neighbours import nearest_dense
from clustlib.kernels.sparse import unit_rows
from tests import published_fcm

PUBLISHED = fuzzy.CMeans(1.9, 0.8, 0.01, 300)


def search_on(points, cmeans, alpha):
    weights = np.ones(len(points))
    radius = fuzzy.density_radius(fuzzy.spread_sums(points, weights), alpha)
    densities = fuzzy.density_sums(points, weights, points, radius)
    graph = links(nearest_dense(unit_rows(points), 10))
    return Search(
        points, weights, graph, cmeans, lambda count: fuzzy.density_seeds(points, densities, radius, count)
    )


@pytest.mark.parametrize("seed", range(4))
def test_seeds_centres_and_count_match_the_transcription(seed):
    points, _ = make_blobs(120, 4, centers=3, random_state=seed)
    search = search_on(points, PUBLISHED, 0.9)
    np.testing.assert_allclose(search.seeds(3), published_fcm.seeds(points, 3, 0.9))
    chosen, _ = search.by_entropy(range(2, 10))
    np.testing.assert_allclose(chosen.centres, published_fcm.search(points), atol=1e-5)


def test_without_outlier_weighting_it_is_scikit_fuzzys_c_means():
    points, _ = make_blobs(150, 3, centers=4, random_state=1)
    start = points[:4] + 0.1
    shares = fuzzy.memberships(squared_distances(points, start), 1.9)
    expected = skfuzzy.cmeans(points.T, 4, 1.9, error=1e-10, maxiter=1000, init=shares.T)[0]
    np.testing.assert_allclose(
        fuzzy.CMeans(1.9, 1.0, 1e-10, 1000).fit(points, start).centres, expected, atol=1e-6
    )


@given(st.integers(0, 1000), st.sampled_from([1.001, 1.2, 1.9, 5]))
def test_memberships_are_finite_and_sum_to_one_even_on_a_centre(seed, fuzziness):
    points = np.random.default_rng(seed).normal(size=(20, 3))
    shares = fuzzy.memberships(squared_distances(points, points[:4]), fuzziness)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares[:4].argmax(axis=1) == range(4)).all()


@given(st.integers(1, 29))
def test_sums_add_up_over_blocks(cut):
    points, weights = np.random.default_rng(0).normal(size=(30, 3)), np.linspace(0.5, 1, 30)
    parts = [
        PUBLISHED.centre_sums(points[rows], weights[rows], points[:3])
        for rows in (slice(cut), slice(cut, 30))
    ]
    for whole, left, right in zip(PUBLISHED.centre_sums(points, weights, points[:3]), *parts, strict=True):
        np.testing.assert_allclose(left + right, whole)


def test_25_blobs_in_8_dimensions_get_distinct_centres():
    points, labels = make_blobs(1500, 8, centers=25, cluster_std=0.5, random_state=0)
    chosen, _ = search_on(points, fuzzy.CMeans(1.2, 0.8, 0.003, 100), 0.5).by_modularity(range(2, 39))
    assert adjusted_rand_score(labels, nearest_centres(points, chosen.centres)) > 0.99
    assert pdist(chosen.centres).min() > 1
    assert fuzzy.memberships(squared_distances(points, chosen.centres), 1.2).max(axis=1).mean() > 0.9


def test_ward_merges_the_light_centre_before_the_near_heavy_ones():
    merged = merge_closest(np.array([[0.0], [1], [3]]), np.array([100.0, 100, 1]), 2)
    np.testing.assert_allclose(merged.ravel(), [0, 103 / 101], atol=1e-6)
