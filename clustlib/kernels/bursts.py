"""How a topic's share of a window compares with its own past."""

import numpy as np

from clustlib.kernels.arrays import Array

_DRIFT = 0.15  # shares wander by about this much without news, however many documents there are
_NOTABLE = 2.0  # standard deviations, which chance passes about once in twenty


def burst_scores(sizes: Array, past_shares: Array, documents: int) -> Array:
    """The surplus of documents over what the past share predicts, in standard deviations."""
    expected = past_shares * documents
    return (sizes - expected) / np.sqrt(1 + expected + (_DRIFT * expected) ** 2)


def statuses(sizes: Array, scores: Array, is_new: Array) -> Array:
    cases = {"ended": sizes == 0, "new": is_new, "growing": scores >= _NOTABLE, "fading": scores <= -_NOTABLE}
    return np.select(list(cases.values()), list(cases), "steady")
