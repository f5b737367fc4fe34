"""The topic space, fitted on the driver: the anchors, their graph and the projection."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
from threadpoolctl import threadpool_limits

from clustlib.engine import columns
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.kernels import latent
from clustlib.kernels.arrays import Array, Matrix, Sparse, ranks_among_equals
from clustlib.kernels.graph import links
from clustlib.kernels.neighbours import nearest, nearest_dense
from clustlib.kernels.sketches import band_keys, group_pairs, near_pairs
from clustlib.kernels.sparse import (
    reduce_rows,
    scaled,
    squared_lengths,
    top_per_row,
    unit_rows,
)
from clustlib.methods.topics.projector import Projector, given_dimensions
from clustlib.settings.text import SpaceSettings

NEIGHBOURS = 50
_LATENT_DIMENSIONS, _DIMENSIONS = 150, 40
_SEARCHED_TERMS = 40  # a document's heaviest terms find nearly the same neighbours in a quarter of the time


@dataclass(frozen=True)
class Anchors:
    """The distinct documents that the driver holds, in a random order fixed by their content."""

    rows: Rows  # with their term vectors
    points: Matrix
    neighbours: Sparse  # each one's nearest, with their similarities
    graph: Sparse
    is_whole_corpus: bool  # but for its copies

    def __len__(self) -> int:
        return len(self.rows)

    def sparseness(self) -> Array:
        """Weights that mute formulaic texts, whose many close neighbours would claim several clusters."""
        closeness = reduce_rows(self.neighbours, self.neighbours.data)
        return 1 / (closeness + np.median(closeness) + np.float32(1e-3))


def copy_weights(copies: Array) -> Array:
    """What each of a text's copies counts for. In all they count as the logarithm of their number."""
    return np.maximum(1, np.floor(np.log2(copies, dtype=np.float64))) / copies


# BLAS's idle threads would spin beside ours, and their number would change the rounding.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit_space(sample: Rows, settings: SpaceSettings) -> tuple[Projector, Anchors]:
    projector = Projector(dimensions=given_dimensions(sample.table) if settings.vector_column else 0)
    rows = _without_copies(sample.take(np.flatnonzero(columns.usable(projector.embed(sample).table))))
    if len(rows) < 2:
        raise InputError(
            f"Only {len(rows)} distinct usable document{'' if len(rows) == 1 else 's'}: clustering needs at "
            "least 2 that share a word. Check the input's columns, or give more documents."
        )
    features = projector.project(rows)
    if settings.vector_column:
        neighbours = nearest_dense(features, _neighbour_count(features))
        targets = _targets(features, neighbours, settings.neighbours)
    elif settings.space == "terms":
        neighbours = _nearest_by_terms(features)
    else:
        targets, neighbours = topic_targets(features, settings)
    if settings.space == "topics":
        projection, faint = latent.ridge(features, targets), latent.novelty_threshold(features, targets)
        projector = Projector(projection, projector.dimensions, faint)
    points = projector.project(rows)
    if not squared_lengths(points).any():
        raise InputError(
            "The documents differ in no word that two of them share, so there is nothing to cluster."
        )
    return projector, Anchors(rows, points, neighbours, links(neighbours), len(sample) < settings.anchors)


def topic_targets(vectors: Sparse, settings: SpaceSettings) -> tuple[Array, Sparse]:
    """Where the documents should lie, and their neighbours.

    A first space shows which terms are topical; neighbours by those terms then shape a better one.
    """
    coordinates = latent.latent_coordinates(vectors, _LATENT_DIMENSIONS, settings.seed)
    first = latent.ridge(vectors, _targets(coordinates, _nearest_by_terms(vectors), NEIGHBOURS))
    topical = latent.topical_weights(vectors, unit_rows(vectors @ first))
    neighbours = _nearest_by_terms(scaled(vectors, topical))
    return _targets(coordinates, neighbours, settings.neighbours), neighbours


def _targets(coordinates: Array, neighbours: Sparse, count: int) -> Array:
    return latent.smoothed(coordinates, links(top_per_row(neighbours, count)), _DIMENSIONS)


def _nearest_by_terms(vectors: Sparse) -> Sparse:
    heaviest = unit_rows(top_per_row(vectors, _SEARCHED_TERMS))
    return nearest(heaviest, _neighbour_count(vectors))


def _neighbour_count(rows: Matrix) -> int:
    return min(NEIGHBOURS, isqrt(rows.shape[0]))


def _without_copies(sample: Rows) -> Rows:
    """Of each group of near copies, as many as `copy_weights` counts: reposts would make a false topic."""
    if not len(sample):
        return sample
    sketches, indices = columns.as_matrix(sample.table[columns.SKETCH]), np.arange(len(sample))
    members, leaders = group_pairs(
        np.vstack([near_pairs(keys, indices, sketches) for keys in band_keys(sketches)])
    ).T
    order = np.argsort(leaders, kind="stable")
    _, sizes = np.unique(leaders, return_counts=True)
    ranks = ranks_among_equals(leaders[order])
    surplus = members[order][ranks >= np.repeat(np.round(copy_weights(sizes) * sizes), sizes)]
    # Where nearly all texts are near copies, as log lines are, that likeness is the structure to find.
    distinct = np.delete(indices, surplus)
    return sample if len(distinct) < max(4, 0.2 * len(sample)) else sample.take(distinct)
