"""How well a document fits any topic of a corpus, by its terms, its place and its neighbours."""

from typing import NamedTuple

import numpy as np

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.neighbours import best_matches
from clustlib.kernels.sparse import (
    group_sums,
    keep_entries,
    per_entry,
    reduce_rows,
    top_per_row,
    unit_rows,
    with_values,
)

# Of the misfit, the distance, the remoteness and the neighbours' misfit. The last is the least noisy.
_WEIGHTS = np.array([0.75, 0.4, 1, 2])
_FLAGGED_SPREADS = 2.1  # where F1 peaks for a foreign subject of 2%; it flags 2% to 4% of any corpus
_AT_THRESHOLD = 2.5  # what saved coefficients give there, in every format
_KEPT_TERMS = 40  # a document's heaviest terms find nearly the same neighbours as all do
_NEIGHBOURS = 10  # a new subject of a few dozen documents must fill most of them
_ITSELF = 0.9  # a cosine from which the best match is the document or a repost of it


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


def length_residuals(signals: Array) -> Array:
    """The misfits of `misfit_signals` less what length explains, in standard deviations."""
    residuals = signals[:, 3] - signals[:, :3] @ np.linalg.lstsq(signals[:, :3], signals[:, 3], rcond=1e-9)[0]
    return residuals / max(residuals.std(), 0.01)


def heaviest_terms(vectors: Sparse) -> Sparse:
    return unit_rows(top_per_row(vectors, _KEPT_TERMS)).astype(np.float32)


def neighbour_signals(documents: Sparse, references: Sparse, misfits: Array) -> Array:
    """Rows × 2: how remote the nearest references are, and their mean misfit."""
    matches = best_matches(documents, references, _NEIGHBOURS + 1)
    best = per_entry(matches, np.maximum(reduce_rows(matches, matches.data, np.maximum), _ITSELF))
    at_best = np.flatnonzero(matches.data >= best)
    others = np.ones(matches.nnz, bool)
    others[at_best[np.unique(np.searchsorted(matches.indptr, at_best, "right"), return_index=True)[1]]] = (
        False
    )
    matches = top_per_row(keep_entries(matches, others), _NEIGHBOURS)
    totals = matches.sum(axis=1)
    # The small terms keep both finite, and mute neighbours that share next to nothing.
    return np.column_stack([-np.log(totals / _NEIGHBOURS + 0.01), matches @ misfits / (totals + 0.05)])


class Calibration(NamedTuple):
    coefficients: Array  # turn the signals into a distance from the corpus's mean
    lengths: Array  # the range of log lengths in which the allowance for length is known

    @classmethod
    def fit(cls, products: Array) -> "Calibration":
        """From the sum of `signals.T @ signals`. A short text has low cosines anyway, and is allowed for."""
        products = products / products[0, 0]

        def standardised(coefficients: Array) -> Array:
            return coefficients / np.sqrt(max(coefficients @ products @ coefficients, 1e-4))

        by_length = np.linalg.lstsq(products[:3, :3], products[:3, 3:], rcond=1e-9)[0]
        residuals = np.hstack([-by_length.T, np.eye(len(_WEIGHTS))])
        joined = standardised(_WEIGHTS @ np.array([standardised(own) for own in residuals]))
        spread = np.sqrt(max(products[0, 2] - products[0, 1] ** 2, 0))
        return cls(joined * _AT_THRESHOLD / _FLAGGED_SPREADS, products[0, 1] + spread * np.array([-3, 3]))

    def scores(self, signals: Array) -> Array:
        """Positive, and 1 at the default threshold."""
        lengths = np.clip(signals[:, 1], *self.lengths)
        spreads = np.column_stack([signals[:, 0], lengths, lengths**2, signals[:, 3:]]) @ self.coefficients
        return np.logaddexp(0, spreads) / np.logaddexp(0, _AT_THRESHOLD)
