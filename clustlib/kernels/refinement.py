"""A last refinement in term space, folded into the topic space so that it stays one linear map.

The space follows a document's neighbours, and so repeats their mistakes. Naive Bayes on the document's own
terms errs elsewhere, and the two together place it better than either.
"""

import numpy as np

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.distances import squared_distances
from clustlib.kernels.sparse import entries_under, group_sums, per_entry, reduce_rows, unit_rows

_ROUNDS = 2  # few documents change topic after these
_PRIOR = 0.05  # added to every term's weight in every topic
_DISTANCE_WEIGHT = 0.7  # against the mean log-likelihood of a document's terms
# Against the space. A document pulls itself too, so more would harden memberships and mend few more.
_STRENGTH = 0.2
_WEAKEST_AXIS = 0.2  # of the centres' widest; narrower directions would only amplify noise


def refinement(vectors: Sparse, projection: Array, centres: Array) -> Array:
    """What to add to the projection, so that each term also pulls towards the centres that use it."""
    projected = vectors @ projection
    squared = squared_distances(unit_rows(projected), centres)
    labels = squared.argmin(axis=1)
    for _ in range(_ROUNDS):
        labels = (likelihoods(vectors, labels, len(centres)) - _DISTANCE_WEIGHT * squared).argmax(axis=1)
    logs, _ = _log_chances(group_sums(vectors, labels, len(centres)))
    axes = np.linalg.pinv(centres - centres.mean(axis=0), rtol=_WEAKEST_AXIS).T.astype(np.float32)
    pulls = (logs - logs.mean(axis=1, keepdims=True)) @ axes
    own, added = (np.median(np.linalg.norm(rows, axis=1)) for rows in (projected, vectors @ pulls))
    return pulls * np.float32(_STRENGTH * own / added if added > 0 else 0)


def likelihoods(vectors: Sparse, labels: Array, count: int) -> Array:
    """Rows × topics: the mean log-chance of a row's terms. Its own topic is taken without it."""
    sums, lengths = group_sums(vectors, labels, count), reduce_rows(vectors, vectors.data)
    logs, totals = _log_chances(sums)
    scores = vectors @ logs
    others = np.maximum(entries_under(vectors, sums, labels) - vectors.data, 0) + _PRIOR
    chances = others / per_entry(vectors, np.maximum(totals[labels] - lengths, _PRIOR))
    scores[np.arange(len(labels)), labels] = reduce_rows(vectors, vectors.data * np.log(chances))
    return scores / np.maximum(lengths, 1e-12)[:, None]


def _log_chances(sums: Sparse) -> tuple[Array, Array]:
    """Terms × topics, and each topic's total weight."""
    weights = sums.T.toarray(order="C") + _PRIOR
    totals = weights.sum(axis=0)
    return np.log(weights / totals), totals
