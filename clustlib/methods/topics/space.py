"""The topic space, fitted on the driver: the anchors, their graph and the projection."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from clustlib.engine import columns
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.kernels import latent
from clustlib.kernels.arrays import Array, Matrix, Sparse, ranks_among_equals
from clustlib.kernels.graph import links
from clustlib.kernels.sketches import band_keys, group_pairs, near_pairs
from clustlib.kernels.sparse import (
    reduce_rows,
    scaled,
    squared_lengths,
    unit_rows,
)
from clustlib.kernels.views import FINE_NEIGHBOURS, Teacher, neighbours_of
from clustlib.methods.topics.encoder import ENCODED
from clustlib.methods.topics.projector import Projector, given_dimensions
from clustlib.settings.text import SpaceSettings

_LATENT_DIMENSIONS = 150  # twice as many gain under .01 of NMI, at twice the time
_DIMENSIONS, _FINE_DIMENSIONS = 40, 48  # fewer blur corpora of many subjects; more gain nothing
_FINE_PENALTY = 0.6  # under the usual: rare terms are what tells subtopics apart
_BROAD_AXES = 16  # of the fine space; a term that pulls only along the others marks no broad topic


@dataclass(frozen=True)
class Anchors:
    """The distinct documents that the driver holds, in a random order fixed by their content."""

    rows: Rows  # with their term vectors
    points: Matrix  # in the topic space
    neighbours: Sparse  # each one's nearest, with their similarities
    graph: Sparse
    is_whole_corpus: bool  # but for its copies
    fine_points: Array | None = None
    encoder_weights: dict[str, float] | None = None  # by level

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def both_points(self) -> Matrix:
        """In the topic space and then the fine one, as the projector places a row."""
        return self.points if self.fine_points is None else np.hstack([self.points, self.fine_points])

    def sparseness(self) -> Array:
        """Weights that mute formulaic texts, whose many close neighbours would claim several clusters."""
        closeness = reduce_rows(self.neighbours, self.neighbours.data)
        return 1 / (closeness + np.median(closeness) + np.float32(1e-3))


def copy_weights(copies: Array) -> Array:
    """What each of a text's copies counts for. In all they count as the logarithm of their number."""
    return np.maximum(1, np.floor(np.log2(copies, dtype=np.float64))) / copies


# BLAS's idle threads would spin beside ours, and their number would change the rounding.
@threadpool_limits.wrap(limits=1, user_api="blas")
def fit_space(sample: Rows, settings: SpaceSettings, *, fine: bool = False) -> tuple[Projector, Anchors]:
    """From the sample of `sample_corpus`. With `fine`, rows are also placed in the space of subtopics."""
    projector = Projector(dimensions=given_dimensions(sample.table) if settings.vector_column else 0)
    rows = _without_copies(sample.take(np.flatnonzero(columns.usable(projector.embed(sample).table))))
    if len(rows) < 2:
        raise InputError(
            f"Only {len(rows)} distinct usable document{'' if len(rows) == 1 else 's'}: clustering needs at "
            "least 2 that share a word. Check the input's columns, or give more documents."
        )
    features = projector.project(rows)
    is_whole = len(sample) < settings.anchors
    if settings.space == "topics":
        projector, anchors = _learned(rows, features, projector, settings, is_whole)
    else:
        neighbours = neighbours_of(features)
        anchors = Anchors(rows, features, neighbours, links(neighbours), is_whole)
    if not squared_lengths(anchors.points).any():
        raise InputError(
            "The documents differ in no word that two of them share, so there is nothing to cluster."
        )
    return (
        (projector, anchors) if fine else (replace(projector, fine=None), replace(anchors, fine_points=None))
    )


def _learned(
    rows: Rows, features: Matrix, plain: Projector, settings: SpaceSettings, is_whole: bool
) -> tuple[Projector, Anchors]:
    """The fine space comes first and shows which terms are topical; neighbours by those shape the other."""
    coordinates, teacher = features, Teacher()
    if not settings.vector_column:
        coordinates = latent.latent_coordinates(features, _LATENT_DIMENSIONS, settings.seed)
    if settings.encoder:
        teacher = Teacher.weighed(columns.as_matrix(rows.table[ENCODED]), features, coordinates)
        rows = Rows(rows.table.drop_columns(ENCODED), rows.matrix)

    view = teacher.view(features, coordinates, teacher.subtopic_weight)
    fine = latent.ridge(features, view.targets(FINE_NEIGHBOURS, _FINE_DIMENSIONS), _FINE_PENALTY)
    fine_points = unit_rows(features @ fine)
    if not settings.vector_column:
        topical = latent.topical_weights(features, unit_rows(fine_points[:, :_BROAD_AXES]))
        view = teacher.view(scaled(features, topical), coordinates, teacher.topic_weight)

    targets = view.targets(settings.neighbours, _DIMENSIONS)
    projection, faint = latent.ridge(features, targets), latent.novelty_threshold(features, targets)
    points, graph = unit_rows(features @ projection), links(view.neighbours)
    weights = {"topics": teacher.topic_weight, "subtopics": teacher.subtopic_weight}
    anchors = Anchors(rows, points, view.neighbours, graph, is_whole, fine_points, weights)
    return replace(plain, projection=projection, novelty_threshold=faint, fine=fine), anchors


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
