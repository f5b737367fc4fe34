"""The usual block: a table of rows, and a vector for each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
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

    def take(self, indices: Array) -> "Rows":
        return Rows(self.table.take(indices), self.matrix[indices])

    def usable(self) -> "Rows":
        rows = columns.usable(self.table)
        return self if rows.all() else self.take(np.flatnonzero(rows))


def by_key(keys: Array, count: int) -> Iterator[tuple[int, Array]]:
    """For a shuffle: each of `count` buckets that some of the integer keys fall in, and their places."""
    buckets = (keys % count).astype(np.min_scalar_type(count))
    order = np.argsort(buckets, kind="stable")
    for bucket, indices in enumerate(np.split(order, np.cumsum(np.bincount(buckets))[:-1])):
        if len(indices):
            yield bucket, indices


def joined_by_key(
    rows: Blocks[pa.Table], others: Blocks[pa.Table], keys: Callable[[pa.Table], Array]
) -> Blocks[tuple[pa.Table, pa.Table | None]]:
    """The rows in buckets, each beside the others that may have the same keys."""
    count = max(rows.partitions, others.partitions)

    def split(side: int, tables: Blocks[pa.Table]) -> Blocks[tuple[int, tuple[int, pa.Table]]]:
        return tables.flat_map(
            lambda table: ((bucket, (side, table.take(own))) for bucket, own in by_key(keys(table), count))
        )

    def paired(bucket: tuple[int, list[tuple[int, pa.Table]]]) -> Iterator[tuple[pa.Table, pa.Table | None]]:
        left, right = ([table for own, table in bucket[1] if own == side] for side in (0, 1))
        if left:
            yield pa.concat_tables(left), pa.concat_tables(right) if right else None

    return split(0, rows).union(split(1, others)).shuffle(count).flat_map(paired)
