"""The judge of documents, and its fit: the same K-means, in the topic space or on the user's embeddings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.frames import Feed
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.engine.strings import places_in
from clustlib.io.models import Saved
from clustlib.kernels import entropy
from clustlib.kernels.arrays import Array
from clustlib.kernels.profiles import Calibration, misfit_signals, topic_profiles
from clustlib.kernels.sparse import per_entry, unit_rows
from clustlib.kernels.strangeness import mean_measure
from clustlib.kernels.strikes import Points
from clustlib.methods.anomalies import kmeans
from clustlib.methods.anomalies.geometry import Geometry, fit_geometry, restored_records, saved_records
from clustlib.methods.anomalies.verdict import Judged, Verdict, require_rows
from clustlib.methods.embedding import Embedding, given_dimensions
from clustlib.methods.model import Inputs
from clustlib.methods.space import fit_space
from clustlib.settings.anomalies import AnomalySettings
from clustlib.text.analysis import Counted
from clustlib.text.corpus import open_corpus
from clustlib.text.vectoriser import Vectoriser

COUNTS = (8, 10, 13, 16, 21)
_LEAST_DOCUMENTS = 20  # for each centre
_NAMED_TERMS = 6
_TOPICAL = 0.02  # a term with this weight in the nearest topic's profile is not what is unusual
_UNKNOWN_SCORE = 3.0  # of a text that has words, but none that the corpus knows


@dataclass(frozen=True)
class TextJudge:
    vectoriser: Vectoriser
    embedding: Embedding
    geometry: Geometry
    profiles: Array  # terms × the topics of every member in turn
    calibration: Calibration | None  # None where the geometry alone gives the score

    def judge(self, table: pa.Table) -> Verdict:
        return self.judge_counted(self.vectoriser.analyser.count(table))

    def judge_counted(self, counted: Counted) -> Verdict:
        table, points, signals = self.read(counted)
        clusters = self.geometry.clusters(points)
        scores = self.calibration.scores(signals) if self.calibration else self.geometry.scores(points)
        # Other jobs must skip a text of wholly new words. Here it is the strangest of all.
        unknown = pc.equal(table[columns.SKIP_REASON], "no_known_terms").fill_null(False)
        scores[unknown.to_numpy()] = _UNKNOWN_SCORE
        table = columns.with_columns(
            table, {columns.SKIP_REASON: pc.if_else(unknown, None, table[columns.SKIP_REASON])}
        )
        return Verdict(table, clusters, scores, lambda rows: self._reasons(counted, clusters, rows))

    def read(self, counted: Counted) -> tuple[pa.Table, Points, Array]:
        vectors = self.vectoriser.vocabulary.vectorise(counted)
        placed = self.embedding.embed(vectors)
        points = Points(placed.matrix)
        firsts = np.cumsum([0] + [len(yardstick.centres) for yardstick in self.geometry.yardsticks[:-1]])
        fits = np.maximum.reduceat(unit_rows(vectors.matrix) @ self.profiles, firsts, axis=1).mean(axis=1)
        terms, known = np.diff(counted.counts.indptr), np.diff(vectors.matrix.indptr)
        return (
            placed.table,
            points,
            misfit_signals(fits, terms, known, mean_measure(points, self.geometry.yardsticks)),
        )

    def _reasons(self, counted: Counted, clusters: Array, rows: Array) -> list[str]:
        """Each row's heaviest words that are foreign to its nearest topic."""
        vocabulary, counts = self.vectoriser.vocabulary, counted.counts[rows]
        terms = counted.terms.take(counts.indices)
        places = places_in(vocabulary.terms, terms)
        idf = np.ones(len(vocabulary)) if vocabulary.idf is None else vocabulary.idf
        # An unknown term counts as a fairly rare one: the rarest are mostly names and slips.
        weights = (1 + np.log(counts.data, dtype=np.float32)) * np.append(idf, 0.75 * idf.max())[places]
        topical = (places >= 0) & (self.profiles[places, per_entry(counts, clusters[rows])] >= _TOPICAL)
        weights[topical | (pc.utf8_length(terms).to_numpy() < 2)] /= 100
        words = terms.to_pylist()
        reasons = []
        for start, end in pairwise(counts.indptr.tolist()):
            ranked = sorted(zip((-weights[start:end]).tolist(), words[start:end], strict=True))[:_NAMED_TERMS]
            named = ", ".join(word for _, word in ranked)
            reasons.append(f"unusual terms: {named}" if named else "its vector is far from every cluster")
        return reasons

    def saved(self) -> Saved:
        own = Saved(arrays={"profiles": self.profiles}) | saved_records(
            "calibration", [self.calibration] if self.calibration else []
        )
        return own | self.vectoriser.saved() | self.embedding.saved() | self.geometry.saved()

    @classmethod
    def restore(cls, saved: Saved) -> "TextJudge":
        calibration = next(iter(restored_records(saved, "calibration", Calibration)), None)
        parts = Vectoriser.restore(saved), Embedding.restore(saved), Geometry.restore(saved)
        return cls(*parts, saved.arrays["profiles"], calibration)


@contextmanager
def judge_text(feed: Feed, inputs: Inputs, settings: AnomalySettings) -> Iterator[Judged]:
    with open_corpus(feed, settings) as corpus:
        with stage("topic space"):
            embedding, anchors = _place(corpus.sample(settings.anchors, settings.seed), settings)
        sample = embedding.project(anchors).astype(np.float64)
        counts = sorted({min(count, max(1, len(sample) // _LEAST_DOCUMENTS)) for count in COUNTS})
        with corpus.vectors.map(lambda rows: embedding.embed(rows).usable().matrix).cached() as blocks:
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
            judge = TextJudge(
                corpus.vectoriser, embedding, geometry, _profiles(anchors, sample, geometry), None
            )
            if settings.rule == "ensemble" and not settings.vector_column:
                products = corpus.counted.reduce(partial(_signal_products, judge))
                judge = replace(judge, calibration=Calibration.fit(products))
        shown, words = _describe(judge, anchors, Points(sample))
        yield Judged(
            judge, inputs, corpus.counted.map(judge.judge_counted), shown, words, kmeans.summary(members)
        )


def _place(sample: Rows, settings: AnomalySettings) -> tuple[Embedding, Rows]:
    """Embeddings are used as they are: the topic space would smooth away what makes one strange."""
    require_rows(len(sample), "distinct documents")
    if not settings.vector_column:
        embedding, anchors = fit_space(sample, settings)
        return embedding, anchors.rows
    embedding = Embedding(dimensions=given_dimensions(sample.table))
    sample = sample.take(np.flatnonzero(columns.usable(embedding.embed(sample).table)))
    require_rows(len(sample), "vectors")
    return embedding, sample


def _profiles(anchors: Rows, sample: Array, geometry: Geometry) -> Array:
    """From the documents that have no strike."""
    points, vectors, profiles = Points(sample), unit_rows(anchors.matrix), []
    for yardstick in geometry.yardsticks:
        labels = points.nearest(yardstick.centres, yardstick.weights)[0]
        kept = np.where(yardstick.measure(points) <= 1 + 1e-9, labels, -1)
        profiles.append(topic_profiles(vectors, kept, len(yardstick.centres)))
    return np.ascontiguousarray(np.vstack(profiles).T)


def _signal_products(judge: TextJudge, counted: Counted) -> Array:
    table, _, signals = judge.read(counted)
    signals = signals[columns.usable(table)]
    return signals.T @ signals


def _describe(judge: TextJudge, anchors: Rows, points: Points) -> tuple[Rows, list[list[str]]]:
    labels, first = judge.geometry.clusters(points), judge.geometry.yardsticks[0]
    words = judge.vectoriser.keywords(anchors.matrix, labels, len(first.centres))
    shown = Rows(columns.with_columns(anchors.table, {columns.CLUSTER: labels}), points.rows)
    return shown.take(np.argsort(first.measure(points), kind="stable")), words
