"""How rare the values of a categorical column are, on the scale of anomaly scores: above 1 is flagged."""

import numpy as np

from clustlib.kernels.arrays import Array

RARE_GAP_SHARE = 0.001  # gaps are common in real tables, and would crowd out everything else
_TIMES_RARER = 10  # than the usual row's value, to be flagged


def rare_share(rows: int, columns: int = 1) -> float:
    """1%, or less where many columns could each flag a row; but always room for a value seen once."""
    return max(0.01 / columns**0.5, 1.6 / rows)


def rarities(counts: Array, unlisted: int, share: float) -> Array:
    """A score for each listed value and, last, for any other; `unlisted` rows held such others.

    A value is flagged when the rows with one as rare are under that `share`, so that a long tail of
    rare values is ordinary, and when it is much rarer than most, so that the last of equals is too.
    """
    rows = counts.sum() + unlisted
    ranked = np.sort(counts)
    as_rare = unlisted + np.append(0, np.cumsum(ranked))
    # Good and Turing: a new value is about as likely as all those seen once.
    counts = np.append(counts, 0.5)
    tails = as_rare[np.searchsorted(ranked, np.maximum(counts, 1), "right")] + (counts < 1) / 2
    usual = ranked[min(np.searchsorted(as_rare[1:], rows / 2), len(ranked) - 1)]
    by_tail = np.log(np.minimum(tails / rows, 1)) / np.log(share)
    by_contrast = np.log(np.maximum(usual / np.maximum(counts, 0.5), 1)) / np.log(_TIMES_RARER)
    return np.square(np.minimum(by_tail, by_contrast))


def combined(parts: Array) -> Array:
    """One score from parts × rows: near the largest part, and more where several are large."""
    return np.sqrt(np.sqrt(np.square(np.square(parts)).sum(axis=0)))
