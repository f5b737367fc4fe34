from unittest import mock

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from clustlib.kernels.distances import squared_distances
from clustlib.kernels.graph import link_shares, links, modularity
from clustlib.kernels.hashing import hash_runs
from clustlib.kernels.latent import latent_coordinates, ridge
from clustlib.kernels.neighbours import nearest, nearest_dense
from clustlib.kernels.sparse import entries_under, group_means, top_per_row, unit_rows

seeds = st.integers(0, 10_000)


def random_rows(seed, shape=(20, 12)):
    return sparse.random_array(shape, density=0.4, format="csr", dtype=np.float32, rng=seed)


@given(seeds, st.sampled_from([12, 30, 1000]))
def test_entries_under_are_the_dense_centres(seed, cells):
    rows, centres = random_rows(seed), random_rows(seed + 1, (7, 12))
    labels = np.random.default_rng(seed).integers(7, size=20)
    with mock.patch("clustlib.kernels.sparse._DENSE_CELLS", cells):
        found = entries_under(rows, centres, labels)
    entries = rows.tocoo()
    assert np.array_equal(found, centres.toarray()[labels[entries.row], entries.col])


@given(seeds, st.integers(1, 6))
def test_top_per_row_breaks_ties_by_column(seed, count):
    values = (
        np.random.default_rng(seed).integers(0, 3, (8, 9)).astype(np.float32)
        * (np.arange(8) % 4 > 0)[:, None]
    )
    expected = values.copy()
    np.put_along_axis(expected, np.argsort(-values, axis=1, kind="stable")[:, count:], 0, axis=1)
    assert (top_per_row(sparse.csr_array(values), count).toarray() == expected).all()


@given(seeds)
def test_distances_match_scipy_for_dense_and_sparse_rows(seed):
    rows, centres = random_rows(seed), random_rows(seed + 1, (3, 12)).toarray()
    expected = cdist(rows.toarray(), centres, "sqeuclidean")
    for left in (rows, rows.toarray()):
        np.testing.assert_allclose(squared_distances(left, centres), expected, atol=1e-5)
        np.testing.assert_allclose(squared_distances(centres, left), expected.T, atol=1e-5)


def test_group_means_leave_out_empty_groups_and_ungrouped_rows():
    assert group_means(np.array([[1.0], [3], [9], [5]]), np.array([0, 0, -1, 2])).tolist() == [[2], [5]]


@given(seeds)
def test_neighbours_match_brute_force(seed):
    points = unit_rows(np.random.default_rng(seed).random((15, 6), np.float32))
    cosines = points @ points.T - 2 * np.eye(15)
    expected = np.sort(np.argsort(-cosines, axis=1)[:, :3], axis=1)
    for found in (nearest(sparse.csr_array(points), 3), nearest_dense(points, 3)):
        assert (found.sorted_indices().indices.reshape(15, 3) == expected).all()


@given(seeds)
def test_modularity_matches_networkx(seed):
    graph, labels = links(nearest(unit_rows(random_rows(seed)), 3)), np.arange(20) % 3
    expected = nx.community.modularity(
        nx.from_scipy_sparse_array(graph), [range(at, 20, 3) for at in range(3)]
    )
    assert modularity(link_shares(graph, labels, 3)) == pytest.approx(expected)


def test_ridge_converges_to_scikit_learns():
    rows, targets = random_rows(0).astype(float), np.random.default_rng(0).random((20, 2))
    expected = Ridge(alpha=2, fit_intercept=False).fit(rows.toarray(), targets).coef_.T
    np.testing.assert_allclose(ridge(rows, targets, penalty=2, steps=15), expected, atol=1e-6)


def test_latent_coordinates_have_the_singular_values():
    rows = random_rows(1, (60, 14))
    found = np.linalg.norm(latent_coordinates(rows, 5, seed=0), axis=0)
    np.testing.assert_allclose(found, np.linalg.svd(rows.toarray(), compute_uv=False)[:5], rtol=1e-3)


def test_a_runs_hash_depends_on_its_content_and_order_alone():
    hashes = hash_runs(np.array([1, 2, 2, 1, 1, 2], np.uint16), np.array([0, 2, 4, 4, 6]))
    assert hashes[0] == hashes[3]
    assert len(set(hashes)) == 3
