import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from clustlib.kernels import strikes
from clustlib.kernels.strikes import Points, Round


@given(st.integers(0, 1000), st.integers(1, 9))
def test_nearest_matches_scipys_weighted_distance(seed, count):
    random = np.random.default_rng(seed)
    rows, centres, weights = random.normal(size=(40, 4)), random.normal(size=(count, 4)), random.random(4)
    expected = cdist(rows, centres, w=weights)

    labels, distances = Points(rows).nearest(centres, weights)

    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_allclose(distances, expected.min(axis=1))


def test_a_tie_goes_to_the_first_centre():
    assert Points(np.zeros((1, 1))).nearest(np.array([[5.0], [1], [-1]]), np.ones(1))[0].tolist() == [1]


def test_a_row_stops_collecting_strikes_once_it_is_out():
    rounds = [Round(np.zeros((1, 1)), np.array([limit])) for limit in (4, 3, 2, 1)]
    rows = np.array([[0.5], [1.5], [2.5], [9]])

    assert strikes.count_strikes(rows, rounds, np.ones(1), 3).tolist() == [0, 1, 2, 3]


def test_a_row_on_its_last_strike_leaves_the_sums_in_the_same_round():
    played = Round(np.zeros((1, 1)), np.array([2.0]))
    points = Points(np.array([[1.0], [3], [4]]))

    sizes, totals, error = strikes.round_sums(points, played, np.ones(1), np.array([2, 1, 2]), 3)

    assert (sizes.tolist(), totals.tolist(), error) == ([2], [[4]], 10)


def test_empty_and_tiny_clusters_lose_their_centres():
    centres = strikes.moved_centres(np.array([90.0, 0, 2]), np.array([[180.0], [0], [50]]), 0.05)

    assert centres.tolist() == [[2]]
