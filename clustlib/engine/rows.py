"""The usual block: a table of rows, and a vector for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from clustlib.engine import columns
from clustlib.kernels.arrays import Array, Matrix


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    matrix: Matrix

    @classmethod
    def without_vectors(cls, table: pa.Table) -> "Rows":
        return cls(table, np.zeros((table.num_rows, 0), np.float32))

    @classmethod
    def concat(cls, parts: Sequence["Rows"]) -> "Rows":
        matrices = [part.matrix for part in parts]
        matrix = (
            sparse.vstack(matrices, format="csr") if sparse.issparse(matrices[0]) else np.vstack(matrices)
        )
        return cls(pa.concat_tables(part.table for part in parts).combine_chunks(), matrix)

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def column(self, name: str) -> Array:
        return self.table[name].to_numpy()

    def take(self, places: Array) -> "Rows":
        return Rows(self.table.take(places), self.matrix[places])

    def usable(self) -> "Rows":
        rows = columns.usable(self.table)
        return self if rows.all() else self.take(np.flatnonzero(rows))


def by_key(keys: Array, count: int) -> Iterator[tuple[int, Array]]:
    """For a shuffle: each of `count` buckets that some of the integer keys fall in, and their places."""
    buckets = (keys % count).astype(np.min_scalar_type(count))
    order = np.argsort(buckets, kind="stable")
    for bucket, places in enumerate(np.split(order, np.cumsum(np.bincount(buckets))[:-1])):
        if len(places):
            yield bucket, places
