"""A fitted text pipeline: all that turns new text into the vectors that a model knows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clustlib.engine.rows import Rows
from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import group_sums
from clustlib.text.analysis import Analyser
from clustlib.text.keywords import keywords
from clustlib.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Vectoriser:
    analyser: Analyser
    vocabulary: Vocabulary

    def vectorise(self, table: pa.Table) -> Rows:
        return self.vocabulary.vectorise(self.analyser.count(table))

    def keywords(self, vectors: Sparse, labels: Array, count: int) -> list[list[str]]:
        """For each of `count` groups of these vectors."""
        sums, sizes = group_sums(vectors, labels, count), np.bincount(labels, minlength=count)
        return keywords(sums, sizes, self.vocabulary.terms, self.analyser)

    def saved(self) -> Saved:
        return Saved({"text": self.analyser.to_json()}, self.vocabulary.to_arrays())

    @classmethod
    def restore(cls, saved: Saved) -> "Vectoriser":
        return cls(Analyser.from_json(saved.metadata["text"]), Vocabulary.from_arrays(saved.arrays))
