"""How rare the values of a categorical column are, on the scale of anomaly scores: above 1 is flagged."""

import numpy as np

from clustlib.kernels.arrays import Array

RARE_GAP_SHARE = 0.001  # gaps are common in real tables, and would crowd out everything else
# Rare values are anomalies when they stand apart. So values up to this many times as common count against
# them, and the end of a smooth tail gives only that fraction of the share that may be flagged.
MARGIN = 4
_TIMES_RARER = 10  # than the usual row's value, to be flagged


def rare_share(rows: int, columns: int = 1) -> float:
    """1%, or less where many columns could each flag a row; but always room for a value seen once."""
    return max(0.01 / columns**0.5, 1.6 / rows)


def isolated_share(rows: int, columns: int = 1) -> float:
    """The share for use with `MARGIN`: 0.5%, more where that is only a few rows, less among many columns."""
    return max(max(0.005, 0.25 / rows**0.5) / max(columns / 5, 1) ** 0.5, 1.6 / rows)


def rarity_score(tails: Array, share: float, contrasts: Array, times_rarer: float) -> Array:
    """Above 1 where the rows as rare (`tails`) are under `share`, and the contrast is over `times_rarer`.

    By the first, a long tail of rare values is ordinary; by the second, so is the last of equals.
    """
    by_tail = np.log(np.minimum(tails, 1)) / np.log(share)
    return np.square(np.minimum(by_tail, np.log(np.maximum(contrasts, 1)) / np.log(times_rarer)))


def rarities(counts: Array, unlisted: int, share: float, margin: int = 1) -> Array:
    """A score for each listed value and, last, for any other; `unlisted` rows held such others."""
    rows = counts.sum() + unlisted
    ranked = np.sort(counts)
    as_rare = unlisted + np.append(0, np.cumsum(ranked))
    # Good and Turing: a new value is about as likely as all those seen once.
    counts = np.append(counts, 0.5)
    tails = as_rare[np.searchsorted(ranked, margin * np.maximum(counts, 1), "right")] + (counts < 1) / 2
    usual = ranked[min(np.searchsorted(as_rare[1:], rows / 2), len(ranked) - 1)]
    return rarity_score(tails / rows, share, usual / np.maximum(counts, 0.5), _TIMES_RARER)


def combined(parts: Array, power: int) -> Array:
    """One score from parts × rows: near the largest part, and more where several are large."""
    largest = np.maximum(parts.max(axis=0), 1e-30)
    return largest * ((parts / largest) ** power).sum(axis=0) ** (1 / power)
