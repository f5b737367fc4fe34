"""From a row's term vector, or the user's own embedding, to the point that is clustered."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.sparse import squared_lengths, unit_rows

_TEXT_REASONS = pa.array(["empty", "no_known_terms"])


@dataclass(frozen=True)
class Projector:
    projection: Array | None = None  # to the topic space; None clusters the vectors as they are
    dimensions: int = 0  # of the user's embeddings in `VECTOR`; 0 uses the term vectors
    novelty_threshold: float = 0.0  # a projection shorter than this belongs to no topic
    refinement: Array | None = None  # added to the projection, except to judge novelty
    fine: Array | None = None  # to the fine space, whose coordinates follow those of the topic space

    def project(self, rows: Rows) -> Matrix:
        """A zero row where there is nothing to go on."""
        features = self._features(rows)
        if self.projection is None:
            return features
        projection = self.projection if self.refinement is None else self.projection + self.refinement
        points = unit_rows(features @ projection)
        return points if self.fine is None else np.hstack([points, unit_rows(features @ self.fine)])

    def is_novel(self, rows: Rows) -> Array:
        if self.projection is None:
            return np.zeros(len(rows), bool)
        return squared_lengths(self._features(rows) @ self.projection) < self.novelty_threshold**2

    def _features(self, rows: Rows) -> Matrix:
        return unit_rows(given_vectors(rows.table, self.dimensions)) if self.dimensions else rows.matrix

    def embed(self, rows: Rows) -> Rows:
        points, table = self.project(rows), rows.table
        if self.dimensions:
            # With an embedding, a row needs no words.
            reasons = table[columns.SKIP_REASON]
            reasons = pc.if_else(pc.is_in(reasons, _TEXT_REASONS), pa.scalar(None, pa.string()), reasons)
            table = columns.with_columns(table.drop_columns(columns.VECTOR), {columns.SKIP_REASON: reasons})
        reason = "bad_vector" if self.dimensions else "no_known_terms"
        return Rows(columns.skipping(table, squared_lengths(points) == 0, reason), points)

    def saved(self) -> Saved:
        named = {"projection": self.projection, "sharpening": self.refinement, "fine_projection": self.fine}
        arrays = {name: value for name, value in named.items() if value is not None}
        return Saved({"vector_dimensions": self.dimensions, "faint_length": self.novelty_threshold}, arrays)

    @classmethod
    def restore(cls, saved: Saved) -> "Projector":
        metadata, arrays = saved.metadata, saved.arrays
        return cls(
            arrays.get("projection"),
            metadata["vector_dimensions"],
            metadata["faint_length"],
            arrays.get("sharpening"),
            arrays.get("fine_projection"),
        )


def given_dimensions(table: pa.Table) -> int:
    """The commonest length among the table's embeddings."""
    lengths = pc.list_value_length(table[columns.VECTOR]).drop_null().to_numpy()
    if not lengths.any():
        raise InputError("--vector-column holds no vectors. It needs an array of numbers in each row.")
    return int(np.bincount(lengths[lengths > 0]).argmax())


def given_vectors(table: pa.Table, dimensions: int) -> Array:
    """The embeddings as a matrix; one that is missing, of another length or not finite becomes zeros."""
    lists = table[columns.VECTOR].combine_chunks()
    whole = pc.list_value_length(lists).fill_null(0).to_numpy() == dimensions
    vectors = np.zeros((len(lists), dimensions), np.float32)
    vectors[whole] = lists.filter(whole).flatten().to_numpy(zero_copy_only=False).reshape(-1, dimensions)
    vectors[~np.isfinite(vectors).all(axis=1)] = 0
    return vectors
