"""The values of categorical columns, counted over all rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.rows import by_key
from clustlib.engine.strings import commonest_first, hash_strings, total_counts
from clustlib.kernels.arrays import Array
from clustlib.kernels.rarity import MARGIN, RARE_GAP_SHARE, isolated_share, rare_share, rarities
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

    def merged(self, other: "Category") -> "Category":
        """With the counts of other values."""
        counted = [pa.table({"value": own._values, "count": own.counts}) for own in (self, other)]
        return Category.of_counts(pa.concat_tables(counted), self.unlisted + other.unlisted)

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

    def scores(self, values: pa.Array, among: int, released_rules: bool) -> Array:
        """The rarity of each value, in a table that has `among` categorical columns."""
        indices = self.indices(values)
        rule = (
            (rare_share(self.rows, among), 1)
            if released_rules
            else (isolated_share(self.rows, among), MARGIN)
        )
        as_value = rarities(self.counts, self.unlisted, *rule)[indices]
        as_gap = rarities(self.counts, self.unlisted, RARE_GAP_SHARE)[indices]
        return np.where(pc.equal(values, ""), as_gap, as_value)


def count_categories(tables: Blocks[pa.Table], names: Sequence[str]) -> list[Category]:
    """One pass. Each task sums a share of the values, and only the commonest reach the driver."""
    if not names:
        return []
    count = tables.partitions

    def split(partition: Iterator[pa.Table]) -> Iterator[tuple[int, list[pa.Table]]]:
        parts = [[_counts(table[name], columns.usable(table)) for name in names] for table in partition]
        totals = list(map(total_counts, zip(*parts, strict=True)))
        places = [dict(by_key(hash_strings(own["value"]), count)) for own in totals]
        for bucket in set[int]().union(*places):
            none = np.zeros(0, int)
            yield bucket, [own.take(at.get(bucket, none)) for own, at in zip(totals, places, strict=True)]

    def commonest(bucket: tuple[int, list[list[pa.Table]]]) -> list[Category]:
        return [Category.of_counts(pa.concat_tables(own)) for own in zip(*bucket[1], strict=True)]

    shuffled = tables.map_partitions(split).shuffle(count)
    return shuffled.reduce(commonest, lambda *both: list(map(Category.merged, *both)))


def _counts(column: pa.ChunkedArray, usable: Array) -> pa.Table:
    values, indices = read_categories(column)
    counts = np.bincount(indices[usable], minlength=len(values))
    return pa.table({"value": listed_as(values), "count": counts}).filter(counts > 0)
