"""`vectorize`: the text pipeline alone, with vectors in the layout of Spark MLlib's."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.io.models import Saved
from clustlib.io.source import Inputs
from clustlib.methods.model import Fit, Model
from clustlib.methods.stats import assignment_stats
from clustlib.settings.text import TextSettings
from clustlib.text.corpus import count_corpus
from clustlib.text.duplicates import tables_with_duplicates
from clustlib.text.vectoriser import Vectoriser

FEATURES = "features"


@dataclass(frozen=True)
class VectorModel(Model):
    kind: ClassVar[str] = "vectorize"

    inputs: Inputs
    vectoriser: Vectoriser
    clusters: list[dict[str, Any]] = field(default_factory=list)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(columns.SKIP_REASON, pa.string()), (FEATURES, columns.ML_VECTOR)])

    def predict(self, table: pa.Table) -> pa.Table:
        return _with_features(self.vectoriser.vectorise(table))

    def saved(self) -> Saved:
        return self.vectoriser.saved()

    @classmethod
    def restore(cls, saved: Saved, inputs: Inputs, clusters: list[dict[str, Any]]) -> Self:
        return cls(inputs, Vectoriser.restore(saved))


def fit_vectors(tables: Blocks[pa.Table], inputs: Inputs, settings: TextSettings) -> Fit:
    corpus = count_corpus(tables, settings)
    with stage("vectors"):
        stats = assignment_stats(corpus.vectors.map(lambda rows: rows.table))
    # Left lazy, since an estimator needs neither the vectors nor the reposts.
    assignments = tables_with_duplicates(corpus.vectors.map(_with_features))
    added = [(FEATURES, columns.ML_VECTOR), (columns.DUPLICATE_GROUP, pa.int64())]
    stats = replace(stats, schema=pa.unify_schemas([stats.schema, pa.schema(added)]))
    vocabulary = corpus.vectoriser.vocabulary
    listed = {"index": pa.array(range(len(vocabulary)), pa.int32()), "term": vocabulary.terms}
    table = pa.table(listed | ({} if vocabulary.idf is None else {"idf": vocabulary.idf}))
    return Fit(
        VectorModel(inputs, corpus.vectoriser),
        assignments,
        stats,
        [],
        {"vocabulary": len(vocabulary)},
        tables={"vocabulary": table},
    )


def _with_features(rows: Rows) -> pa.Table:
    """A skipped row has a vector of zeros, since MLlib refuses nulls."""
    vectors, offsets = rows.matrix, rows.matrix.indptr.astype(np.int32)
    parts = [
        np.zeros(len(rows), np.int8),  # MLlib's tag for a sparse vector
        np.full(len(rows), vectors.shape[1], np.int32),
        pa.ListArray.from_arrays(
            offsets, vectors.indices.astype(np.int32), columns.ML_VECTOR["indices"].type
        ),
        pa.ListArray.from_arrays(offsets, vectors.data.astype(np.float64), columns.ML_VECTOR["values"].type),
    ]
    return columns.with_columns(
        rows.table, {FEATURES: pa.StructArray.from_arrays(parts, fields=list(columns.ML_VECTOR))}
    )
