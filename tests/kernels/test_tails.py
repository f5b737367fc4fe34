import numpy as np
import pytest
from scipy import stats

from clustlib.kernels.copula import Copula
from clustlib.kernels.tails import Tail, suits_logarithms, tails_off


def drawn(law, rows=50_000):
    return law.rvs(rows, random_state=0)


@pytest.mark.parametrize("law", [stats.expon(), stats.genpareto(0.2)])
def test_a_fence_is_near_the_true_quantile_whatever_the_anomalies_are(law):
    values = drawn(law)
    values[np.argsort(values)[-200:]] = 1e9

    assert Tail.of(values).fence(1e-4) == pytest.approx(law.isf(1e-4), rel=0.2)


@pytest.mark.parametrize(
    ("law", "expected"), [(stats.lognorm(1), True), (stats.pareto(1.5), True), (stats.norm(50, 5), False)]
)
def test_only_long_tails_take_logarithms(law, expected):
    assert suits_logarithms(drawn(law), is_one_sided=True) == expected


@pytest.mark.parametrize("place", [-40, 40])
def test_a_far_group_is_no_tail(place):
    values = drawn(stats.norm(), 5000)
    assert tails_off(values)

    values[:200] += place

    assert not tails_off(values)


def test_a_copula_holds_rows_that_go_together_however_far_out():
    normal = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], 5000)
    copula = Copula.fit(np.exp(3 * normal))

    def distances(rows):
        return copula.distances(copula.normal_scores(np.exp(3 * np.array(rows))))

    assert np.mean(distances(normal) > 1) < 0.002
    assert (distances([[3, 3], [1, -1]]) > 1).tolist() == [False, True]
