"""How new a document is to a corpus. Any model that has topics can hold this part, whose size is bounded.

A document is new if its terms fit no topic, if no fitted document is like it, and if those most like it fit
no topic either. The last tells a new subject from one oddly worded document on an old one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clustlib.engine import columns
from clustlib.engine.rows import Rows
from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.hashing import mix
from clustlib.kernels.profiles import (
    Calibration,
    heaviest_terms,
    length_residuals,
    misfit_signals,
    neighbour_signals,
    topic_profiles,
)
from clustlib.kernels.sparse import unit_rows
from clustlib.text.analysis import Counted
from clustlib.text.corpus import Corpus

MOST_REFERENCES = 5000  # a subject of 0.2% of the corpus still has ten among them
_CALIBRATION_ROWS = 20_000


@dataclass(frozen=True)
class Novelty:
    profiles: Array  # terms × the topics of every clustering in turn
    firsts: Array  # where each clustering's topics start
    references: Sparse | None = None  # the heaviest terms of some fitted documents; None in older models
    misfits: Array | None = None  # of those documents, in standard deviations
    calibration: Calibration | None = None

    @classmethod
    def of_topics(cls, vectors: Sparse, clusterings: Sequence[tuple[Array, int]]) -> "Novelty":
        """From documents in random order, and clusterings of them: labels (-1 for none), and their count."""
        vectors = unit_rows(vectors)
        profiles = np.vstack([topic_profiles(vectors, labels, count) for labels, count in clusterings])
        firsts = np.cumsum([0] + [count for _, count in clusterings[:-1]])
        bare, kept = cls(np.ascontiguousarray(profiles.T), firsts), vectors[:MOST_REFERENCES]
        signals = bare._signals(kept, np.diff(kept.indptr), np.zeros(kept.shape[0]))
        return replace(bare, references=heaviest_terms(kept), misfits=length_residuals(signals))

    def calibrated(self, corpus: Corpus, distances: Callable[[Rows], Array]) -> "Novelty":
        """Ready to score, after one pass. `distances` says how far rows lie from the model's centres."""
        share, vocabulary = min(1.0, _CALIBRATION_ROWS / corpus.documents), corpus.vectoriser.vocabulary

        def products(block: Counted) -> Array:
            drawn = np.flatnonzero(mix(block.table[columns.HASH].to_numpy()) <= share * 2.0**64)
            counted = Counted(block.table.take(drawn), block.terms, block.counts[drawn])
            rows = vocabulary.vectorise(counted)
            signals = self._signals(rows.matrix, np.diff(counted.counts.indptr), distances(rows))
            signals = signals[columns.usable(rows.table)]
            return signals.T @ signals

        return replace(self, calibration=Calibration.fit(corpus.counted.reduce(products)))

    def scores(self, counted: Counted, vectors: Sparse, distances: Array) -> Array:
        """Row by row. They are positive, and a document with 1 or more is new."""
        assert self.calibration is not None
        return self.calibration.scores(self._signals(vectors, np.diff(counted.counts.indptr), distances))

    def _signals(self, vectors: Sparse, terms: Array, distances: Array) -> Array:
        fits = np.maximum.reduceat(unit_rows(vectors) @ self.profiles, self.firsts, axis=1).mean(axis=1)
        signals = misfit_signals(fits, terms, np.diff(vectors.indptr), distances)
        if self.references is None or self.misfits is None:
            return signals
        return np.hstack([signals, neighbour_signals(heaviest_terms(vectors), self.references, self.misfits)])

    def saved(self) -> Saved:
        saved = Saved(arrays={"profiles": self.profiles, "profile_firsts": self.firsts})
        if self.calibration:
            saved |= Saved(
                arrays={f"calibration.0.{name}": own for name, own in self.calibration._asdict().items()}
            )
        if self.references is None or self.misfits is None:
            return saved
        return (
            saved | Saved.of_sparse("references", self.references) | Saved(arrays={"misfits": self.misfits})
        )

    @classmethod
    def restore(cls, saved: Saved) -> "Novelty":
        arrays = saved.arrays
        calibration = [
            arrays[name] for own in Calibration._fields if (name := f"calibration.0.{own}") in arrays
        ]
        return cls(
            arrays["profiles"],
            arrays["profile_firsts"],
            saved.sparse("references") if "misfits" in arrays else None,
            arrays.get("misfits"),
            Calibration(*calibration) if calibration else None,
        )
