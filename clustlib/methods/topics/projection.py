"""Every row of a corpus as a point of the topic space, with its reposts."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.distances import nearest_centres
from clustlib.kernels.refinement import refinement
from clustlib.kernels.sparse import group_means
from clustlib.methods.topics.encoder import sample_corpus
from clustlib.methods.topics.projector import Projector
from clustlib.methods.topics.space import Anchors, copy_weights, fit_space
from clustlib.settings.text import SpaceSettings
from clustlib.text.corpus import Corpus
from clustlib.text.duplicates import with_duplicates
from clustlib.text.vectoriser import Vectoriser


@dataclass(frozen=True)
class ProjectedCorpus:
    """A corpus ready to be clustered."""

    settings: SpaceSettings
    corpus: Corpus
    projector: Projector
    anchors: Anchors
    rows: Blocks[Rows]  # cached: every row with its point, `duplicate_group` and `COPIES`

    @property
    def vectoriser(self) -> Vectoriser:
        return self.corpus.vectoriser

    @property
    def topic_axes(self) -> slice:
        return slice(self.anchors.points.shape[1])

    @property
    def finest_axes(self) -> slice:
        """Those of the fine space, where there is one."""
        return slice(None if self.anchors.fine_points is None else self.topic_axes.stop, None)

    def weighted_points(
        self, axes: slice = slice(None), discount_copies: bool = True
    ) -> Blocks[tuple[Matrix, Array]]:
        """The usable rows' points and weights; in float64, so that no sum depends on the blocks' cuts."""

        def weighted(rows: Rows) -> tuple[Matrix, Array]:
            rows = rows.usable()
            weights = copy_weights(rows.column(columns.COPIES)) if discount_copies else np.ones(len(rows))
            return rows.matrix[:, axes].astype(np.float64), weights

        return self.rows.map(weighted)


def project_corpus(tables: Blocks[pa.Table], settings: SpaceSettings) -> ProjectedCorpus:
    corpus, sample = sample_corpus(tables, settings)
    with stage("topic space"):
        projector, anchors = fit_space(sample, settings, fine=True)
    return _projected(corpus, settings, projector, anchors)


def refined_space(projected: ProjectedCorpus, centres: Array) -> tuple[ProjectedCorpus, Array]:
    """The corpus and the centres in a space refined by the terms of their topics, where that helps.

    It mends the places of the anchors themselves, so a corpus that they only sample gains next to nothing.
    """
    anchors, projector = projected.anchors, projected.projector
    if (
        projector.projection is None
        or projector.dimensions
        or len(centres) < 2
        or not anchors.is_whole_corpus
    ):
        return projected, centres
    with stage("refine"):
        projector = replace(
            projector, refinement=refinement(anchors.rows.matrix, projector.projection, centres)
        )
        points = replace(projector, fine=None).project(anchors.rows)
        labels = nearest_centres(anchors.points, centres)
        centres = centres.copy()
        centres[np.unique(labels)] = group_means(points, labels)
    return _projected(
        projected.corpus, projected.settings, projector, replace(anchors, points=points)
    ), centres


def _projected(
    corpus: Corpus, settings: SpaceSettings, projector: Projector, anchors: Anchors
) -> ProjectedCorpus:
    points = corpus.vectors.map(lambda rows: projector.embed(_without_excerpts(rows)))
    rows = with_duplicates(points.cache()).cache()
    with stage("reposts"):
        rows.reduce(len)
    return ProjectedCorpus(settings, corpus, projector, anchors, rows)


def _without_excerpts(rows: Rows) -> Rows:
    return Rows(rows.table.drop_columns(columns.EXCERPT), rows.matrix)
