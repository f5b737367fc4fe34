from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from clustlib.kernels import fish, peaks, thresholds
from clustlib.kernels.sparse import unit_rows

POINTS, LABELS = make_blobs(600, centers=[[-6, 0], [6, 0], [0, 9]], random_state=0)
VISUAL, STEP, TRIES, CROWDING = 1.5, 0.7, 3, 0.1


def swarm(seed, look=None):
    count = partial(fish.counts_in_view, POINTS, np.ones(len(POINTS)), visual=VISUAL)
    look = look or partial(fish.look_anywhere, VISUAL)
    return fish.Swarm(VISUAL, STEP, TRIES, CROWDING, count, look, np.random.default_rng(seed))


def fitness(state):
    return (np.linalg.norm(POINTS - state, axis=1) < VISUAL).sum() / (np.pi * VISUAL**2)


def published_turn(school, bests, m, rng):
    """One fish's turn of CN103136355, step 3.2. The random numbers are drawn first, in the kernel's order."""

    def unit(vector):
        return vector / (np.linalg.norm(vector) or 1)

    q, y = school[m], fitness(school[m])
    seen = [q + unit(rng.standard_normal(2)) * VISUAL * rng.random() for _ in range(TRIES)]
    rands = rng.random(TRIES + 2)
    prey = q + unit(rng.standard_normal(2)) * VISUAL * rng.random()
    near = min(bests, key=lambda best: np.linalg.norm(best - q))

    def towards(target, rand):
        return q + unit((target - q) + (near - q)) * STEP * rand

    prey = next(
        (towards(state, rand) for state, rand in zip(seen, rands, strict=False) if fitness(state) > y), prey
    )
    options = [prey]
    if others := [other for n, other in enumerate(school) if n != m and np.linalg.norm(other - q) < VISUAL]:
        for target, rand in zip(
            (np.mean([q, *others], axis=0), max(others, key=fitness)), rands[-2:], strict=True
        ):
            if fitness(target) > y and fitness(target) / len(others) > CROWDING * y:
                options.append(towards(target, rand))
    if fitness(best_option := max(options, key=fitness)) > y:
        school[m] = best_option
    k = np.linalg.norm(bests - school[m], axis=1).argmin()
    if fitness(school[m]) > fitness(bests[k]):
        bests[k] = school[m]


@pytest.mark.parametrize("seed", range(3))
def test_fish_moving_in_turn_match_the_transcription(seed):
    kernel, rng = swarm(seed), np.random.default_rng(seed)
    expected_fish, expected_bests = POINTS[:20].copy(), POINTS[20:24].copy()
    school = kernel.start(expected_fish, expected_bests)
    for m in list(range(20)) * 3:
        kernel.move(school, np.array([m]))
        published_turn(expected_fish, expected_bests, m, rng)
    np.testing.assert_allclose(school.fish, expected_fish)
    np.testing.assert_allclose(school.bests, expected_bests)


def test_each_behaviour_is_taken_and_the_bests_reach_the_peaks():
    kernel = swarm(0, partial(fish.look_among, POINTS, VISUAL))
    school = kernel.start(POINTS[:30], np.array([[-4.0, 1], [4, 1], [1, 7]]))
    for _ in range(10):
        kernel.move(school, np.arange(30))
    assert all(school.taken[behaviour] > 0 for behaviour in fish.BEHAVIOURS)
    assert np.linalg.norm(school.bests - [[-6, 0], [6, 0], [0, 9]], axis=1).max() < 0.6


@given(st.integers(0, 1000))
def test_the_strict_partition_matches_the_transcription(seed):
    points = unit_rows(np.random.default_rng(seed).random((12, 3)))
    similarities = points @ points.T
    signatures = []
    for row in similarities:
        ranked = np.sort(row)[::-1]
        signatures.append(row >= ranked[np.argmax(ranked[:-1] - ranked[1:])])
    expected = [str(column) for column in np.array(signatures).T]
    found = thresholds.equivalence_classes(thresholds.close_sets(similarities))
    assert adjusted_rand_score(expected, found) == 1


def test_mutual_groups_find_the_blobs():
    sets = thresholds.close_sets(-cdist(POINTS, POINTS), stride=0.01, deepest=0.5)
    assert adjusted_rand_score(LABELS, thresholds.mutual_groups(sets, smallest=3)) > 0.9


def test_the_first_best_left_gathers_those_within_the_threshold():
    assert peaks.gather(np.array([[0.0], [0.9], [1.8], [2.5], [9]]), 1).tolist() == [0, 0, 1, 1, 2]
