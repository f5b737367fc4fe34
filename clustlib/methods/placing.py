"""Every row of a corpus as a point of the topic space, with its reposts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.frames import Feed
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.distances import nearest_centres
from clustlib.kernels.sharpening import sharpening
from clustlib.kernels.sparse import group_means
from clustlib.methods.embedding import Embedding
from clustlib.methods.space import Anchors, copy_weights, fit_space
from clustlib.settings.text import SpaceSettings
from clustlib.text.corpus import Corpus, open_corpus
from clustlib.text.duplicates import with_duplicates
from clustlib.text.vectoriser import Vectoriser


@dataclass(frozen=True)
class Placed:
    """A corpus ready to be clustered."""

    settings: SpaceSettings
    corpus: Corpus
    embedding: Embedding
    anchors: Anchors
    rows: Blocks[Rows]  # cached: every row with its point, `duplicate_group` and `COPIES`

    @property
    def vectoriser(self) -> Vectoriser:
        return self.corpus.vectoriser

    def weighted_points(self, discount_copies: bool = True) -> Blocks[tuple[Matrix, Array]]:
        """The usable rows' points and weights; in float64, so that no sum depends on the blocks' cuts."""

        def weighted(rows: Rows) -> tuple[Matrix, Array]:
            rows = rows.usable()
            weights = copy_weights(rows.column(columns.COPIES)) if discount_copies else np.ones(len(rows))
            return rows.matrix.astype(np.float64), weights

        return self.rows.map(weighted)


@contextmanager
def open_points(feed: Feed, settings: SpaceSettings) -> Iterator[Placed]:
    with open_corpus(feed, settings) as corpus:
        with stage("topic space"):
            embedding, anchors = fit_space(corpus.sample(settings.anchors, settings.seed), settings)
        with _placed(corpus, settings, embedding, anchors) as placed:
            yield placed


@contextmanager
def sharpened(placed: Placed, centres: Array) -> Iterator[tuple[Placed, Array]]:
    """The corpus and the centres in a space refined by the terms of their topics, where that helps.

    It mends the places of the anchors themselves, so a corpus that they only sample gains next to nothing.
    """
    anchors, embedding = placed.anchors, placed.embedding
    if (
        embedding.projection is None
        or embedding.dimensions
        or len(centres) < 2
        or not anchors.is_whole_corpus
    ):
        yield placed, centres
        return
    with stage("refine"):
        embedding = replace(
            embedding, sharpening=sharpening(anchors.rows.matrix, embedding.projection, centres)
        )
        points, labels = embedding.project(anchors.rows), nearest_centres(anchors.points, centres)
        centres = centres.copy()
        centres[np.unique(labels)] = group_means(points, labels)
    with _placed(placed.corpus, placed.settings, embedding, replace(anchors, points=points)) as refined:
        yield refined, centres


@contextmanager
def _placed(
    corpus: Corpus, settings: SpaceSettings, embedding: Embedding, anchors: Anchors
) -> Iterator[Placed]:
    points = corpus.vectors.map(lambda rows: embedding.embed(_without_excerpts(rows)))
    with points.cached() as cached, with_duplicates(cached).cached() as rows:
        with stage("reposts"):
            rows.reduce(len)
        yield Placed(settings, corpus, embedding, anchors, rows)


def _without_excerpts(rows: Rows) -> Rows:
    return Rows(rows.table.drop_columns(columns.EXCERPT), rows.matrix)
