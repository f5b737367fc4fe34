"""Arrow strings as numbers: their bytes, hashes, places and totals."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import hash_runs


def string_bytes(strings: pa.Array) -> tuple[Array, Array]:
    """Where each string starts and the last ends, and the bytes up to there, without a copy."""
    offsets = np.frombuffer(strings.buffers()[1], np.int32)[strings.offset :][: len(strings) + 1]
    return offsets, np.frombuffer(strings.buffers()[2] or b"", np.uint8, offsets[-1])


def hash_strings(column: pa.ChunkedArray) -> Array:
    if not len(column):
        return np.zeros(0, np.uint64)
    offsets, content = string_bytes(column.cast(pa.string()).fill_null("").combine_chunks())
    return hash_runs(content, offsets)


def distinct_strings(parts: Sequence[pa.Array]) -> tuple[pa.Array, list[Array]]:
    """The distinct strings of all the parts, and each part as places among them."""
    encoded = pa.chunked_array(parts).dictionary_encode().combine_chunks()
    return encoded.dictionary, np.split(encoded.indices.to_numpy(), np.cumsum([*map(len, parts)])[:-1])


def places_in(known: pa.Array, strings: pa.Array) -> Array:
    """Each string's place among the known ones, or -1."""
    return pc.index_in(strings, known).fill_null(-1).to_numpy()


def total_counts(tables: Iterable[pa.Table]) -> pa.Table:
    """Tables of `value` and `count` as one, with each value once."""
    values, counts = (column.combine_chunks() for column in pa.concat_tables(tables).columns)
    distinct, [places] = distinct_strings([values])
    totals = np.bincount(places, counts.to_numpy(), len(distinct))
    return pa.table({"value": distinct, "count": totals.astype(np.int64)})


def commonest_first(counted: pa.Table) -> pa.Table:
    return counted.sort_by([("count", "descending"), ("value", "ascending")])
