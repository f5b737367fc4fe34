"""How well a document fits any topic of a corpus, by its terms and by its place in the topic space."""

from typing import NamedTuple

import numpy as np

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import group_sums, unit_rows, with_values

_DISTANCE_WEIGHT = 0.5
_FLAGGED_SPREADS = 2.5


def topic_profiles(vectors: Sparse, labels: Array, count: int) -> Array:
    """Topics × terms, at unit length: by how much each topic's documents use a term more than all do.

    Rows of label -1 are in no topic. What the whole corpus shares would make any document fit.
    """
    sums = group_sums(vectors, labels, count).toarray()
    # A term of one document comes to nothing, so that a document of the fit does not vouch for itself.
    sums -= np.sqrt(group_sums(with_values(vectors, np.square(vectors.data)), labels, count).toarray())
    means = sums / np.maximum(np.bincount(labels + 1, minlength=count + 1)[1:], 1)[:, None]
    return unit_rows(np.maximum(means - (count > 1) * vectors.mean(axis=0), 0)).astype(np.float32)


def misfit_signals(fits: Array, terms: Array, known_terms: Array, distances: Array) -> Array:
    """Rows × 5: the powers 0 to 2 of the log of the length, the misfit by terms, and the distance."""
    lengths = np.log(np.maximum(terms, 1))
    cosines = fits * np.sqrt(known_terms / np.maximum(terms, 1))  # as if unknown terms were in the vector
    return np.column_stack([np.ones(len(fits)), lengths, lengths**2, -np.log(cosines + 0.003), distances])


class Calibration(NamedTuple):
    coefficients: Array  # turn the signals into standard deviations from the corpus's mean
    lengths: Array  # the range of log lengths in which the allowance for length is known

    @classmethod
    def fit(cls, products: Array) -> "Calibration":
        """From the sum of `signals.T @ signals`. A short text has low cosines anyway, and is allowed for."""
        products = products / products[0, 0]

        def standardised(coefficients: Array) -> Array:
            return coefficients / np.sqrt(max(coefficients @ products @ coefficients, 1e-4))

        by_length = np.linalg.lstsq(products[:3, :3], products[:3, 3], rcond=1e-9)[0]
        misfit = standardised(np.r_[-by_length, 1, 0])
        distance = standardised(np.r_[-products[0, 4], 0, 0, 0, 1])
        spread = np.sqrt(max(products[0, 2] - products[0, 1] ** 2, 0))
        return cls(
            standardised(misfit + _DISTANCE_WEIGHT * distance), products[0, 1] + spread * np.array([-3, 3])
        )

    def scores(self, signals: Array) -> Array:
        """Positive, and 1 at the default threshold."""
        lengths = np.clip(signals[:, 1], *self.lengths)
        spreads = np.column_stack([signals[:, 0], lengths, lengths**2, signals[:, 3:]]) @ self.coefficients
        return np.logaddexp(0, spreads) / np.logaddexp(0, _FLAGGED_SPREADS)
