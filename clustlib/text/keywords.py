"""The words that set each group of documents apart."""

import numpy as np
import pyarrow as pa

from clustlib.kernels.arrays import Array, Sparse

KEYWORDS = 10
_PRIOR = 0.02  # of a term's own weight: caps the lift of a term that no other group uses


def keywords(sums: Sparse, sizes: Array, terms: pa.Array, is_word: Array) -> list[list[str]]:
    """For each group, from the sum of its documents' vectors: the terms common in it and rare outside."""
    totals = sums.sum(axis=0)
    found = []
    for group, size in enumerate(sizes):
        entries = slice(*sums.indptr[group : group + 2])
        places, weights = sums.indices[entries], sums.data[entries].astype(np.float64)
        inside = weights / max(size, 1e-9)
        outside = np.maximum(totals[places] - weights, 0) / max(sizes.sum() - size, 1)
        scores = inside * np.log((1 + _PRIOR) * inside / (outside + _PRIOR * inside))
        ranked = np.lexsort((places, -scores.round(9)))
        ranked = ranked[is_word[places[ranked]]][: 2 * KEYWORDS]
        telling = ranked[scores[ranked] > 0]
        found.append(_without_plurals(terms.take(places[telling if len(telling) else ranked]).to_pylist()))
    return found


def _without_plurals(words: list[str]) -> list[str]:
    kept: list[str] = []
    for word in words:
        if word + "s" not in kept and word.removesuffix("s") not in kept:
            kept.append(word)
    return kept[:KEYWORDS]
