import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from clustlib.kernels import outlier_scores
from clustlib.kernels.rarity import combined, rarities
from clustlib.kernels.strikes import Points


def correlated_yardstick(whiten):
    rows = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.98], [0.98, 1]], 2000)
    return outlier_scores.fit_distance_model(Points(rows), np.zeros((1, 2)), np.ones(2), 0.8, whiten), Points(
        rows
    )


@pytest.mark.parametrize("whiten", [False, True])
def test_the_kept_share_measures_under_one_and_blame_adds_up(whiten):
    metric, points = correlated_yardstick(whiten)
    measured = metric.measure(points)

    assert np.mean(measured <= 1) == pytest.approx(0.8, abs=0.001)
    np.testing.assert_allclose(metric.blame(points).sum(axis=1), measured**2)


def test_whitening_notices_a_broken_correlation():
    along, across = correlated_yardstick(True)[0].measure(Points(np.array([[1.0, 1], [1, -1]])))

    assert across > 3 * along


@pytest.mark.parametrize("dimensions", [1, 2, 10, 50])
def test_the_ordinary_limit_of_a_gaussian_is_its_far_tail(dimensions):
    distances = stats.chi(dimensions).ppf(np.linspace(0.0001, 0.9999, 5000))

    assert stats.chi(dimensions).sf(outlier_scores.ordinary_limit(distances, dimensions)) < 0.0101


def test_a_heavy_tail_raises_the_limit_but_gross_anomalies_alone_do_not():
    bulk, gross = np.linspace(0.2, 0.9, 900), np.full(30, 50.0)

    assert outlier_scores.heavy_tail_factor(np.r_[bulk, np.linspace(1, 1.8, 150), gross]) > 1.8
    assert outlier_scores.heavy_tail_factor(np.r_[bulk, np.full(10, 1.3), gross]) == 1


@given(st.integers(0, 1000), st.floats(0.01, 0.5))
def test_the_histogram_threshold_flags_the_share_asked_for(seed, share):
    scores = np.random.default_rng(seed).lognormal(size=1000)
    histogram = sum(map(outlier_scores.score_histogram, np.array_split(scores, 3)))

    assert np.sum(scores >= outlier_scores.histogram_threshold(histogram, share)) == pytest.approx(
        1000 * share, abs=2
    )


def test_rare_and_unseen_values_are_flagged_in_that_order():
    common, less_common, rare, unseen = rarities(np.array([900, 97, 3]), 0, 0.01)

    assert common < less_common < 1 < rare < unseen


@pytest.mark.parametrize("counts", [np.arange(40, 240), np.r_[5000, np.ones(900, int)]])
def test_no_value_is_flagged_among_equals_or_in_a_long_tail(counts):
    assert rarities(counts, 0, 0.01)[:-1].max() < 1


def test_parts_combine_to_a_little_more_than_the_largest():
    np.testing.assert_allclose(combined(np.array([[2.0, 1], [0, 1]]), 4), [2, 2**0.25])
