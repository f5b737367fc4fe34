"""The words that set each group of documents apart."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array, Sparse
from clustlib.text.analysis import Analyser

KEYWORDS = 10
_NAME_WORDS = 3
_PRIOR = 0.02  # of a term's own weight: caps the lift of a term that no other group uses


def keywords(sums: Sparse, sizes: Array, terms: pa.Array, analyser: Analyser) -> list[list[str]]:
    """For each group, from the sum of its documents' vectors: the terms common in it and rare outside."""
    totals = sums.sum(axis=0)
    # Single characters may be features, but no keywords unless the user listed them.
    listed = pc.is_in(terms, pa.array(analyser.tokeniser.user_words, pa.string()))
    is_word = pc.or_(pc.greater(pc.utf8_length(terms), 1), listed).to_numpy(zero_copy_only=False)
    found = []
    for group, size in enumerate(sizes):
        entries = slice(*sums.indptr[group : group + 2])
        indices, weights = sums.indices[entries], sums.data[entries].astype(np.float64)
        inside = weights / max(size, 1e-9)
        outside = np.maximum(totals[indices] - weights, 0) / max(sizes.sum() - size, 1)
        scores = inside * np.log((1 + _PRIOR) * inside / (outside + _PRIOR * inside))
        ranked = np.lexsort((indices, -scores.round(9)))
        ranked = ranked[is_word[indices[ranked]]][: 2 * KEYWORDS]
        telling = ranked[scores[ranked] > 0]
        found.append(_without_plurals(terms.take(indices[telling if len(telling) else ranked]).to_pylist()))
    return found


def topic_name(words: list[str]) -> str:
    return ", ".join(words[:_NAME_WORDS])


def _without_plurals(words: list[str]) -> list[str]:
    kept: list[str] = []
    for word in words:
        if word + "s" not in kept and word.removesuffix("s") not in kept:
            kept.append(word)
    return kept[:KEYWORDS]
