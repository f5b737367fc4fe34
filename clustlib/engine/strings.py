"""Arrow strings as numbers: their bytes, hashes, places and totals."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from clustlib.kernels.arrays import Array


def string_bytes(strings: pa.Array) -> tuple[Array, Array]:
    """Where each string starts and the last ends, and the bytes up to there, without a copy."""
    offsets = np.frombuffer(strings.buffers()[1], np.int32)[strings.offset :][: len(strings) + 1]
    return offsets, np.frombuffer(strings.buffers()[2] or b"", np.uint8, offsets[-1])


def hash_strings(column: pa.ChunkedArray) -> Array:
    """Of their bytes; a missing string is an empty one."""
    cells = column.cast(pa.binary()).fill_null(b"").to_numpy(zero_copy_only=False)
    return np.fromiter(map(xxh3_64_intdigest, cells), np.uint64, len(cells))


def distinct_strings(parts: Sequence[pa.Array]) -> tuple[pa.Array, list[Array]]:
    """The distinct strings of all the parts, and each part as places among them."""
    encoded = pa.chunked_array(parts).dictionary_encode().combine_chunks()
    return encoded.dictionary, np.split(encoded.indices.to_numpy(), np.cumsum([*map(len, parts)])[:-1])


def indices_in(known: pa.Array, strings: pa.Array) -> Array:
    """Each string's place among the known ones, or -1."""
    return pc.index_in(strings, known).fill_null(-1).to_numpy()


def total_counts(tables: Iterable[pa.Table]) -> pa.Table:
    """Tables of `value` and `count` as one, with each value once."""
    values, counts = (column.combine_chunks() for column in pa.concat_tables(tables).columns)
    distinct, [indices] = distinct_strings([values])
    totals = np.bincount(indices, counts.to_numpy(), len(distinct))
    return pa.table({"value": distinct, "count": totals.astype(np.int64)})


def commonest_first(counted: pa.Table) -> pa.Table:
    return counted.sort_by([("count", "descending"), ("value", "ascending")])


def valid_texts(texts: pa.Array) -> pa.Array:
    """Spark's strings may hold any bytes, such as half an emoji. Those become U+FFFD, which is no word."""
    try:
        (checked := texts.cast(pa.string())).validate(full=True)
    except pa.ArrowInvalid:
        raw = texts.cast(pa.binary()).to_pylist()
        return pa.array(
            [None if cell is None else cell.decode(errors="replace") for cell in raw], pa.string()
        )
    return checked


def as_texts(column: pa.ChunkedArray) -> pa.Array:
    """Cells of any type as text. It may hold invalid bytes, as `valid_texts` says."""
    if pa.types.is_nested(column.type) or pa.types.is_duration(column.type):
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    return column.cast(pa.string(), safe=False).combine_chunks()
