"""The scorer of documents, and its fit: the same K-means, in the topic space or on the user's embeddings."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.engine.strings import indices_in
from clustlib.io.models import Saved
from clustlib.io.source import Inputs
from clustlib.kernels import entropy
from clustlib.kernels.arrays import Array
from clustlib.kernels.outlier_scores import mean_measure
from clustlib.kernels.sparse import per_entry
from clustlib.kernels.strikes import Points
from clustlib.methods.anomalies import kmeans
from clustlib.methods.anomalies.geometry import Geometry, fit_geometry
from clustlib.methods.anomalies.scoring import ScoredBatch, ScoredInput, require_rows
from clustlib.methods.novelty import Novelty
from clustlib.methods.topics.encoder import sample_corpus
from clustlib.methods.topics.projector import Projector, given_dimensions
from clustlib.methods.topics.space import fit_space
from clustlib.settings.anomalies import AnomalySettings
from clustlib.text.analysis import Counted
from clustlib.text.vectoriser import Vectoriser

COUNTS = (5, 6, 8, 10, 13, 16, 21, 27)  # any one K splits some topic badly; their mean does not
_LEAST_DOCUMENTS = 20  # for each centre
_NAMED_TERMS = 6
_TOPICAL = 0.02  # a term with this weight in the nearest topic's profile is not what is unusual
_UNKNOWN_SCORE = 3.0  # of a text that has words, but none that the corpus knows


@dataclass(frozen=True)
class TextScorer:
    vectoriser: Vectoriser
    projector: Projector
    geometry: Geometry
    novelty: Novelty  # not calibrated where the geometry alone gives the score

    def score(self, table: pa.Table) -> ScoredBatch:
        return self.score_counted(self.vectoriser.analyser.count(table))

    def score_counted(self, counted: Counted) -> ScoredBatch:
        vectors = self.vectoriser.vocabulary.vectorise(counted)
        projected = self.projector.embed(vectors)
        table, points = projected.table, Points(projected.matrix)
        clusters = self.geometry.clusters(points)
        if self.novelty.calibration:
            distances = mean_measure(points, self.geometry.distance_models)
            scores = self.novelty.scores(counted, vectors.matrix, distances)
        else:
            scores = self.geometry.scores(points)
        # Other jobs must skip a text of wholly new words. Here it is the strangest of all.
        unknown = pc.equal(table[columns.SKIP_REASON], "no_known_terms").fill_null(False)
        scores[unknown.to_numpy()] = _UNKNOWN_SCORE
        table = columns.with_columns(
            table, {columns.SKIP_REASON: pc.if_else(unknown, None, table[columns.SKIP_REASON])}
        )
        return ScoredBatch(
            table,
            clusters,
            scores,
            lambda rows: (["text"] * len(rows), self._reasons(counted, clusters, rows)),
        )

    def _reasons(self, counted: Counted, clusters: Array, rows: Array) -> list[str]:
        """Each row's heaviest words that are foreign to its nearest topic."""
        vocabulary, counts = self.vectoriser.vocabulary, counted.counts[rows]
        terms = counted.terms.take(counts.indices)
        indices = indices_in(vocabulary.terms, terms)
        idf = np.ones(len(vocabulary)) if vocabulary.idf is None else vocabulary.idf
        # An unknown term counts as a fairly rare one: the rarest are mostly names and slips.
        weights = (1 + np.log(counts.data, dtype=np.float32)) * np.append(idf, 0.75 * idf.max())[indices]
        topical = (indices >= 0) & (
            self.novelty.profiles[indices, per_entry(counts, clusters[rows])] >= _TOPICAL
        )
        weights[topical | (pc.utf8_length(terms).to_numpy() < 2)] /= 100
        words = terms.to_pylist()
        reasons = []
        for start, end in pairwise(counts.indptr.tolist()):
            ranked = sorted(zip((-weights[start:end]).tolist(), words[start:end], strict=True))[:_NAMED_TERMS]
            named = ", ".join(word for _, word in ranked)
            reasons.append(f"unusual terms: {named}" if named else "its vector is far from every cluster")
        return reasons

    def saved(self) -> Saved:
        return self.novelty.saved() | self.vectoriser.saved() | self.projector.saved() | self.geometry.saved()

    @classmethod
    def restore(cls, saved: Saved) -> "TextScorer":
        geometry = Geometry.restore(saved)
        counts = [len(metric.centres) for metric in geometry.distance_models]
        older = Saved(arrays={"profile_firsts": np.cumsum([0, *counts[:-1]])})  # formats 1 and 2 lack them
        return cls(
            Vectoriser.restore(saved), Projector.restore(saved), geometry, Novelty.restore(older | saved)
        )


def fit_text(tables: Blocks[pa.Table], inputs: Inputs, settings: AnomalySettings) -> ScoredInput:
    corpus, drawn = sample_corpus(tables, settings)
    with stage("topic space"):
        projector, anchors = _place(drawn, settings)
    sample = projector.project(anchors).astype(np.float64)
    counts = sorted({min(count, max(1, len(sample) // _LEAST_DOCUMENTS)) for count in COUNTS})
    blocks = corpus.vectors.map(lambda rows: projector.embed(rows).usable().matrix).cache()
    with stage("entropy"):
        moments = blocks.reduce(
            lambda rows: entropy.column_moments(rows.astype(np.float64)), entropy.merge_moments
        )
        seeding = kmeans.weigh_columns(blocks, moments)
    members = kmeans.fit_members(
        blocks, moments.rows, sample, seeding, [np.ones(len(seeding))], counts, settings
    )
    with stage("calibrate"):
        geometry = fit_geometry(sample, members, settings, tabular=False)
        novelty = Novelty.of_topics(anchors.matrix, _clusterings(Points(sample), geometry))
        if settings.rule == "ensemble" and not settings.vector_column:
            novelty = novelty.calibrated(corpus, partial(_distances, projector, geometry))
    scorer = TextScorer(corpus.vectoriser, projector, geometry, novelty)
    shown, words = _describe(scorer, anchors, Points(sample))
    return ScoredInput(
        scorer, inputs, corpus.counted.map(scorer.score_counted), shown, words, kmeans.summary(members)
    )


def _place(sample: Rows, settings: AnomalySettings) -> tuple[Projector, Rows]:
    """Embeddings are used as they are: the topic space would smooth away what makes one strange."""
    require_rows(len(sample), "distinct documents")
    if not settings.vector_column:
        projector, anchors = fit_space(sample, settings)
        return projector, anchors.rows
    projector = Projector(dimensions=given_dimensions(sample.table))
    sample = sample.take(np.flatnonzero(columns.usable(projector.embed(sample).table)))
    require_rows(len(sample), "vectors")
    return projector, sample


def _clusterings(points: Points, geometry: Geometry) -> list[tuple[Array, int]]:
    """Of the documents that have no strike."""
    clusterings = []
    for metric in geometry.distance_models:
        labels = points.nearest(metric.centres, metric.weights)[0]
        clusterings.append((np.where(metric.measure(points) <= 1 + 1e-9, labels, -1), len(metric.centres)))
    return clusterings


def _distances(projector: Projector, geometry: Geometry, rows: Rows) -> Array:
    return mean_measure(Points(projector.project(rows)), geometry.distance_models)


def _describe(scorer: TextScorer, anchors: Rows, points: Points) -> tuple[Rows, list[list[str]]]:
    labels, first = scorer.geometry.clusters(points), scorer.geometry.distance_models[0]
    words = scorer.vectoriser.keywords(anchors.matrix, labels, len(first.centres))
    shown = Rows(columns.with_columns(anchors.table, {columns.CLUSTER: labels}), points.rows)
    return shown.take(np.argsort(first.measure(points), kind="stable")), words
