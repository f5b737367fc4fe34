import numpy as np
import pyarrow as pa
import pytest

from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.kernels.hashing import mix
from clustlib.methods.anomalies.sampling import sample_table, with_hashes


def sample(values, blocks, size):
    tables = [
        pa.table(
            {
                "value": part,
                columns.HASH: mix(part).view(np.int64),
                columns.SKIP_REASON: pa.nulls(len(part), pa.string()),
            }
        )
        for part in np.array_split(values, blocks)
    ]
    drawn, rows = sample_table(LocalBlocks(tables), size, seed=0)
    assert rows == len(values)
    return drawn["value"].to_numpy()


def test_a_small_table_is_its_own_sample():
    values = np.array([1, 2, 2, 2, 3, 1])

    assert sorted(sample(values, 2, 10)) == sorted(values)


@pytest.mark.parametrize("distinct", [20, 20_000])
def test_repeated_rows_keep_their_share_however_the_rows_are_cut(distinct):
    values = np.r_[np.zeros(30_000, int), np.arange(20_000) % distinct + 1]

    drawn = sample(values, 1, 1000)

    assert np.mean(drawn == 0) == pytest.approx(0.6, abs=0.03)
    np.testing.assert_array_equal(sample(np.random.default_rng(0).permutation(values), 7, 1000), drawn)


def test_a_row_hashes_alike_as_numbers_or_text_whatever_its_block_holds():
    def hashes(cells):
        return with_hashes(["x"], pa.table({"x": cells}))[columns.HASH].to_pylist()

    expected = hashes([1.5, 200.0, None, -1e-3])
    assert len(set(expected)) == 4
    assert hashes(["1.5", "200", None, "-1e-3"]) == expected
    assert hashes(["1.5", "200", "", "-1e-3", "n/a"])[:4] == expected
