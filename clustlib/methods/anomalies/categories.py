"""The values of categorical columns, counted over all rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.strings import commonest_first, total_counts
from clustlib.kernels.arrays import Array
from clustlib.kernels.rarity import RARE_GAP_SHARE, rare_share, rarities
from clustlib.methods.anomalies.cells import read_categories

MOST_VALUES = 50_000  # that a model lists for one column


@dataclass(frozen=True)
class Category:
    values: list[str]  # commonest first; "" is a missing value
    counts: Array
    unlisted: int  # rows whose value was too rare to list

    @property
    def rows(self) -> int:
        return int(self.counts.sum()) + self.unlisted

    def indices(self, values: pa.Array) -> Array:
        """Each value's place in the list, or the place after the last."""
        return pc.index_in(values, pa.array(self.values, pa.string())).fill_null(len(self.values)).to_numpy()

    def scores(self, values: pa.Array, peers: int) -> Array:
        """The rarity of each value, in a table that has `peers` categorical columns."""
        indices = self.indices(values)
        as_value = rarities(self.counts, self.unlisted, rare_share(self.rows, peers))[indices]
        as_gap = rarities(self.counts, self.unlisted, RARE_GAP_SHARE)[indices]
        return np.where(pc.equal(values, ""), as_gap, as_value)


def count_categories(tables: Blocks[pa.Table], names: Sequence[str]) -> list[Category]:
    """One pass; a column's counts meet on an executor, and only its commonest values reach the driver."""
    if not names:
        return []

    def by_column(partition: Iterator[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
        parts = [[_counts(table[name], columns.usable(table)) for name in names] for table in partition]
        return enumerate(map(total_counts, zip(*parts, strict=True)))

    def commonest(column: tuple[int, list[pa.Table]]) -> tuple[int, Category]:
        totals = commonest_first(total_counts(column[1]))
        counts = totals["count"].to_numpy()
        listed = totals["value"][:MOST_VALUES].to_pylist()
        return column[0], Category(listed, counts[:MOST_VALUES].copy(), int(counts[MOST_VALUES:].sum()))

    found = dict(tables.map_partitions(by_column).shuffle(len(names)).map(commonest).collect())
    return [found[place] for place in range(len(names))]


def _counts(column: pa.ChunkedArray, usable: Array) -> pa.Table:
    values, indices = read_categories(column)
    counts = np.bincount(indices[usable], minlength=len(values))
    return pa.table({"value": values, "count": counts}).filter(counts > 0)
