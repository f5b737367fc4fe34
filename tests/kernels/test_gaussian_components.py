import numpy as np
import pytest

from clustlib.kernels.gaussian_components import inside_any, ordinary_components


def share_inside(third):
    """Of a third group, beside two large ones."""
    random = np.random.default_rng(0)
    rows = np.vstack([random.normal(0, 1, (1300, 6)), random.normal(8, 1, (600, 6)), third])
    return inside_any(third, ordinary_components(random.permutation(rows), seed=0)).mean()


@pytest.mark.parametrize(
    ("size", "centre", "width", "ordinary"),
    [
        pytest.param(100, -10, 3, True, id="small and wide"),
        pytest.param(100, -6, 0.3, True, id="small, tight and near"),
        pytest.param(400, 60, 0.3, True, id="far but large"),
        pytest.param(100, 60, 0.3, False, id="small, tight and far"),
        pytest.param(40, -6, 1, False, id="tiny"),
        pytest.param(100, 0, 12, False, id="scattered around the rest"),
    ],
)
def test_which_groups_are_ordinary(size, centre, width, ordinary):
    third = np.random.default_rng(1).normal(centre, width, (size, 6))

    assert share_inside(third) == pytest.approx(float(ordinary), abs=0.02)


def test_a_skewed_table_has_no_bells():
    rows = np.random.default_rng(0).lognormal(size=(2000, 6))

    assert ordinary_components(rows, seed=0) == []
