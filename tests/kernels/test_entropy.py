import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from clustlib.kernels import entropy


def weights_by_blocks(blocks):
    moments = entropy.column_moments(blocks[0])
    for block in blocks[1:]:
        moments = entropy.merge_moments(moments, entropy.column_moments(block))
    totals, logs = np.sum([entropy.entropy_sums(block, moments) for block in blocks], axis=0)
    return entropy.entropy_weights(totals, logs, moments.rows)


@given(st.integers(0, 1000), st.integers(1, 5))
def test_weights_summed_over_blocks_match_scipys_entropy(seed, blocks):
    rows = np.random.default_rng(seed).gamma([0.3, 2, 20], size=(60, 3)) - 4
    information = 1 - stats.entropy(rows - rows.min(axis=0), base=len(rows))

    weights = weights_by_blocks(np.array_split(rows, blocks))

    np.testing.assert_allclose(weights, information / information.sum())


def test_a_constant_column_weighs_nothing():
    assert weights_by_blocks([np.column_stack([np.arange(9.0), np.full(9, 7.0)])]).tolist() == [1, 0]


def test_each_equal_block_gives_one_seed():
    assert entropy.block_seeds(np.arange(12), 4).tolist() == [0, 3, 6, 9]
    assert entropy.block_seeds(np.arange(2), 4).tolist() == [0, 1]


def centroids_chosen(centroids, sigmas, sizes, count, spread_out):
    centroids, sizes = np.array(centroids, float), np.array(sizes)
    squares = sizes * (np.array(sigmas) + centroids**2)
    totals = (centroids * sizes)[:, None]
    return entropy.tightest_centroids(sizes, totals, squares, np.ones(1), count, spread_out).ravel().tolist()


def test_the_least_sigmas_win_but_a_tiny_cluster_never_does():
    assert centroids_chosen([0, 1, 2, 90], [3, 1, 2, 0], [50, 50, 50, 2], 2, False) == [1, 2]


def test_spreading_out_reaches_a_looser_region():
    assert centroids_chosen([0, 1, 30], [1, 2, 3], [50, 50, 50], 2, True) == [0, 30]
