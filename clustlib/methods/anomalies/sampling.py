"""A bounded sample of a table that no row order or partitioning changes, and that is fair to repeated rows.

Copies of a row share a hash, so the rows of lowest hash would hold all of them or none. Distinct rows are
drawn instead, with a chance that grows with their copies (priority sampling), and repeated in proportion.
"""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.strings import hash_strings
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import hash_runs, mix
from clustlib.methods.anomalies.cells import is_number, is_plain, is_text, matches, read_categories

_BUCKETS = 1 << 17  # a bucket's count of rows stands in for the copies of each row in it
_PROBED = 100  # Arrow is slow to give up on a column that holds no numbers
_FLOAT = r"(?i)^[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity|nan)$"  # what Arrow casts


def with_hashes(names: list[str], table: pa.Table) -> pa.Table:
    """The table with a `HASH` of those columns, the same from any reader and any format."""
    hashes = np.zeros(len(table), np.uint64)
    for name, column in zip(names, table.select(names).columns, strict=True):
        if name == columns.VECTOR:
            lists = column.combine_chunks()
            offsets = np.cumsum(np.append(0, pc.list_value_length(lists).fill_null(0)))
            hashes = mix(hashes + hash_runs(lists.flatten().fill_null(0).to_numpy().view(np.uint32), offsets))
        elif is_plain(column.type):
            hashes = mix(hashes + _cell_hashes(column))
    return columns.with_columns(table, {columns.HASH: hashes.view(np.int64)})


def _cell_hashes(column: pa.ChunkedArray) -> Array:
    """A number has the same one whether it is stored as such or as text."""
    if is_number(column.type) or is_text(column.type):
        with suppress(pa.ArrowInvalid):
            _bits(column[:_PROBED])
            return _bits(column)
    values, indices = read_categories(column)
    as_number = matches(values, _FLOAT)
    numbers = pc.if_else(pa.array(as_number), values, None)
    is_blank = pc.equal(values, "").to_numpy(zero_copy_only=False)
    return np.where(as_number | is_blank, _bits(numbers), hash_strings(pa.chunked_array([values])))[indices]


def _bits(numbers: pa.Array | pa.ChunkedArray) -> Array:
    values = numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isnan(values), np.nan, values).view(np.uint64)  # NaN has many spellings in bits


def sample_table(tables: Blocks[pa.Table], size: int, seed: int) -> tuple[pa.Table, int]:
    """Up to `size` of the usable rows, by their `HASH`, and how many usable rows there are in all."""
    weights = np.ones(_BUCKETS)
    drawn, filled = _draw(tables, weights, size, seed)
    rows = int(filled.sum())
    copies = drawn[columns.COPIES].to_numpy()
    if rows <= size:
        return drawn.take(np.repeat(np.arange(len(drawn)), copies)), rows
    if len(drawn) > size and filled.max() > 2 * np.median(filled) + max(20, rows / size):
        weights = np.maximum(filled, 1)
        drawn, _ = _draw(tables, weights, size, seed)
        copies = drawn[columns.COPIES].to_numpy()
    if len(drawn) > size:
        hashes = drawn[columns.HASH].to_numpy()
        chances = np.minimum(1, _keys(hashes, weights, seed)[-1] * weights[hashes % _BUCKETS])
        copies = (copies / chances)[:-1]
    steps = (np.arange(size) + 0.5) / size * copies.sum()
    return drawn.take(np.searchsorted(np.cumsum(copies), steps)), rows


def _keys(hashes: Array, weights: Array, seed: int) -> Array:
    return mix(hashes, seed) / 2.0**64 / weights[hashes % _BUCKETS]


def _draw(tables: Blocks[pa.Table], weights: Array, size: int, seed: int) -> tuple[pa.Table, Array]:
    """The `size` + 1 distinct rows of lowest key, each with its `COPIES`, and the rows in every bucket."""

    def lowest(table: pa.Table, copies: Array) -> pa.Table:
        hashes = table[columns.HASH].to_numpy()
        _, firsts, which = np.unique(_keys(hashes, weights, seed), return_index=True, return_inverse=True)
        totals = np.bincount(which, copies)[: size + 1].astype(np.int64)
        return columns.with_columns(table.take(firsts[: size + 1]), {columns.COPIES: totals})

    def measure(table: pa.Table) -> tuple[pa.Table, Array]:
        if not (usable := columns.usable(table)).all():
            table = table.filter(usable)
        filled = np.bincount(table[columns.HASH].to_numpy() % _BUCKETS, minlength=_BUCKETS)
        return lowest(table, np.ones(len(table))), filled

    def combine(left: tuple[pa.Table, Array], right: tuple[pa.Table, Array]) -> tuple[pa.Table, Array]:
        both = pa.concat_tables([left[0], right[0]])
        return lowest(both, both[columns.COPIES].to_numpy()), left[1] + right[1]

    return tables.reduce(measure, combine)
