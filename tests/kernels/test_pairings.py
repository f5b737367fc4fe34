import numpy as np
import pytest

from clustlib.kernels.pairings import Habits, concentration, count_pairs


@pytest.mark.parametrize("borrowed", [0.5, 5, 50])
def test_the_concentration_of_a_dirichlet_is_recovered(borrowed):
    random = np.random.default_rng(0)
    chances = random.dirichlet(np.full(8, borrowed / 8), 300)
    outcomes = np.concatenate([random.choice(8, 60, p=own) for own in chances])

    found, gain = concentration(count_pairs(np.repeat(np.arange(300), 60), outcomes, (300, 8)))

    assert borrowed / 1.8 < found < borrowed * 1.8
    assert gain > 100


@pytest.mark.parametrize(("strays", "flagged"), [(5, 5), (300, 0)])
def test_strays_are_flagged_only_where_straying_is_rare(strays, flagged):
    groups = np.arange(10_000) % 100
    outcomes = (groups + (np.arange(10_000) < strays)) % 4

    scores = Habits(count_pairs(groups, outcomes, (100, 4))).scores(groups, outcomes)

    assert (scores >= 1).sum() == (scores[:strays] >= 1).sum() == flagged


def test_an_hour_next_to_the_usual_ones_is_no_anomaly():
    groups, hours = np.zeros(2000, int), np.arange(2000) % 8 + 16
    habits = Habits(count_pairs(groups, hours, (1, 24)), cyclic=True, reach=1)

    scores = habits.scores(np.array([0, 0, 0, 1, 0]), np.array([0, 15, 5, 5, 24]))

    assert (scores >= 1).tolist() == [False, False, True, True, False]
