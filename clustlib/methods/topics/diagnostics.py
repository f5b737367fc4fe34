"""Checks on a finished clustering, so that a result that should not be trusted says so."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.progress import warn
from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.cooccurrence import shared_pairs, shuffled, testable
from clustlib.kernels.distances import squared_distances
from clustlib.kernels.graph import link_shares, modularity
from clustlib.kernels.sparse import keep_entries, squared_lengths
from clustlib.methods.topics.projection import ProjectedCorpus
from clustlib.text.mixed_languages import warn_if_topics_follow_languages

_TESTED_DOCUMENTS = 5000  # more than `testable` keeps of all but the shortest texts
_BEYOND_CHANCE = 1.2  # shuffled words come to about 1, and real corpora to 1.4 or far more


def diagnostics(projected: ProjectedCorpus, labels: Array, centres: Array) -> dict[str, Any]:
    anchors, count = projected.anchors, len(centres)
    score = modularity(link_shares(anchors.graph, labels, count))
    if centres_coincide(centres, anchors.points):
        warn("The run is degenerate: some centres coincide, so their clusters are arbitrary.")
    if not (projected.settings.vector_column or _words_keep_company(projected)):
        warn("These documents show no topic structure: their words occur together as if shuffled.")
    tokeniser = projected.vectoriser.analyser.tokeniser
    warn_if_topics_follow_languages(anchors.rows.table[columns.EXCERPT], labels, tokeniser)
    taught = {"encoder_weights": anchors.encoder_weights} if projected.settings.encoder else {}
    return {"modularity": round(score, 4), "vocabulary": len(projected.vectoriser.vocabulary)} | taught


def centres_coincide(centres: Array, points: Matrix) -> bool:
    apart = squared_distances(centres, centres)[np.triu_indices(len(centres), 1)]
    return bool((apart < 1e-3 * squared_lengths(points).mean()).any())


def _words_keep_company(projected: ProjectedCorpus) -> bool:
    """It asks nothing of the clusters, so neither their count nor the method can mislead it."""
    vectors, terms = projected.anchors.rows.matrix[:_TESTED_DOCUMENTS], projected.vectoriser.vocabulary.terms
    # A character comes with its word, and a word with its n-gram, however the words are shuffled.
    is_word = pc.match_substring_regex(terms, "^[^ ]{2,}$").to_numpy(zero_copy_only=False)
    words = testable(keep_entries(vectors, is_word[vectors.indices]), projected.settings.seed)
    return shared_pairs(words) >= _BEYOND_CHANCE * shared_pairs(shuffled(words, projected.settings.seed))
