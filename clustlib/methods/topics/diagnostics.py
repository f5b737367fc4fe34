"""Checks on a finished clustering, so that a result that should not be trusted says so."""

from typing import Any

import numpy as np
from scipy import sparse

from clustlib.engine.progress import warn
from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.distances import nearest_centres, squared_distances
from clustlib.kernels.graph import link_shares, links, modularity
from clustlib.kernels.latent import ridge
from clustlib.kernels.sparse import group_means, squared_lengths, unit_rows
from clustlib.methods.topics.projection import ProjectedCorpus
from clustlib.methods.topics.space import topic_targets

_BEYOND_DOUBT = 0.45  # a modularity that spares the comparison with chance, which fits a second space
_MARGIN = 0.1


def diagnostics(projected: ProjectedCorpus, labels: Array, centres: Array) -> dict[str, Any]:
    anchors, count = projected.anchors, len(centres)
    score = modularity(link_shares(anchors.graph, labels, count))
    in_topic_space = projected.settings.space == "topics" and not projected.settings.vector_column
    if centres_coincide(centres, anchors.points):
        warn("The run is degenerate: some centres coincide, so their clusters are arbitrary.")
    elif (
        count > 1
        and in_topic_space
        and score < _BEYOND_DOUBT
        and score < _by_chance(projected, count) + _MARGIN
    ):
        warn("These documents show no topic structure: the same words, shuffled, cluster about as well.")
    return {"modularity": round(score, 4), "vocabulary": len(projected.vectoriser.vocabulary)}


def centres_coincide(centres: Array, points: Matrix) -> bool:
    apart = squared_distances(centres, centres)[np.triu_indices(len(centres), 1)]
    return bool((apart < 1e-3 * squared_lengths(points).mean()).any())


def _by_chance(projected: ProjectedCorpus, count: int) -> float:
    """The modularity of as many clusters, after dealing the anchors' words out again at random."""
    vectors = projected.anchors.rows.matrix
    order = np.random.default_rng(projected.settings.seed).permutation(vectors.nnz)
    dealt = sparse.csr_array(
        (vectors.data[order], vectors.indices[order], vectors.indptr.copy()), vectors.shape
    )
    dealt.sum_duplicates()
    dealt = unit_rows(dealt)
    targets, neighbours = topic_targets(dealt, projected.settings)
    points = unit_rows(dealt @ ridge(dealt, targets))
    labels = nearest_centres(points, points[:count])
    for _ in range(15):
        labels = nearest_centres(points, group_means(points, labels))
    return modularity(link_shares(links(neighbours), labels, count))
