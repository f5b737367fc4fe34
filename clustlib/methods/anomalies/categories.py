"""The values of categorical columns, counted over all rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.strings import commonest_first, hash_strings, total_counts
from clustlib.kernels.arrays import Array
from clustlib.kernels.rarity import RARE_GAP_SHARE, rare_share, rarities
from clustlib.methods.anomalies.cells import are_personal, read_categories

MOST_VALUES = 50_000  # that a model lists for one column
_DIGEST = "\x00"  # starts what a model lists in the place of a personal identifier
# Hundreds of mobile numbers share each digest, yet under 0.3% of new values pass for a listed one.
_DIGESTS = 1 << 24


def listed_as(values: pa.Array) -> pa.Array:
    """The values as a model may hold them: personal identifiers become short, lossy digests."""
    if not (personal := are_personal(values)).any():
        return values
    digests = pa.array(hash_strings(values.filter(personal)) % _DIGESTS).cast(pa.string())
    return pc.replace_with_mask(values, pa.array(personal), pc.binary_join_element_wise(_DIGEST, digests, ""))


def is_digest(value: str) -> bool:
    return value.startswith(_DIGEST)


@dataclass(frozen=True)
class Category:
    values: list[str]  # commonest first; "" is a missing value
    counts: Array
    unlisted: int  # rows whose value was too rare to list

    @classmethod
    def of_counts(cls, counted: pa.Table, unlisted: int = 0) -> "Category":
        """From a table of `value` and `count`, in which a value may repeat."""
        totals = commonest_first(total_counts([counted]))
        counts, listed = totals["count"].to_numpy(), totals["value"][:MOST_VALUES].to_pylist()
        return cls(listed, counts[:MOST_VALUES].copy(), unlisted + int(counts[MOST_VALUES:].sum()))

    def converted(self) -> "Category":
        """Of a model of format 1 or 2, which listed values as they were typed."""
        values, indices = read_categories(pa.chunked_array([self.values], pa.string()))
        counted = pa.table({"value": listed_as(values).take(indices), "count": self.counts})
        return Category.of_counts(counted, self.unlisted)

    @cached_property
    def _values(self) -> pa.Array:
        return pa.array(self.values, pa.string())

    @property
    def rows(self) -> int:
        return int(self.counts.sum()) + self.unlisted

    def indices(self, values: pa.Array) -> Array:
        """Each value's place in the list, or the place after the last."""
        return pc.index_in(listed_as(values), self._values).fill_null(len(self.values)).to_numpy()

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
        return column[0], Category.of_counts(pa.concat_tables(column[1]))

    found = dict(tables.map_partitions(by_column).shuffle(len(names)).map(commonest).collect())
    return [found[place] for place in range(len(names))]


def _counts(column: pa.ChunkedArray, usable: Array) -> pa.Table:
    values, indices = read_categories(column)
    counts = np.bincount(indices[usable], minlength=len(values))
    return pa.table({"value": listed_as(values), "count": counts}).filter(counts > 0)
