"""Reposts: exact and near copies across the whole corpus, in three shuffles of a few bytes a row."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.rows import Rows, by_key
from clustlib.engine.tables import BLOCK_BYTES, BLOCK_ROWS
from clustlib.kernels.arrays import Array
from clustlib.kernels.sketches import band_keys, group_pairs, near_pairs

# A member of a group of copies: its content hash, the group's smallest one, the group's rows and its own.
_HASH, _GROUP, _COPIES, _OWN = range(4)
_CROWD = 1000  # rows of one text in one block: so many are spread out, or one task would get them all
GROUP_SCHEMA = pa.schema([(columns.HASH, pa.int64()), (columns.DUPLICATE_GROUP, pa.int64())])


def copy_groups(blocks: Blocks[pa.Table]) -> Blocks[Array]:
    """One block with a row of those four numbers for each text that has a copy."""
    count = blocks.partitions

    def to_buckets(table: pa.Table) -> Iterator[tuple[int, tuple[Array, ...]]]:
        table = table.select([columns.HASH, columns.SKETCH]).filter(columns.usable(table))
        hashes, firsts, rows = np.unique(
            table[columns.HASH].to_numpy(), return_index=True, return_counts=True
        )
        sketches = columns.as_matrix(table[columns.SKETCH])[firsts]
        keys = band_keys(sketches).ravel()
        for bucket, indices in by_key(keys, count):
            texts = indices % len(hashes)
            # A text's rows are counted in its first band alone.
            counted = np.where(indices < len(hashes), rows[texts], 0).astype(np.uint32)
            yield bucket, (keys[indices], hashes[texts], sketches[texts], counted)

    buckets = blocks.flat_map(to_buckets).shuffle(count)
    return buckets.map(lambda bucket: (0, _links(bucket[1]))).shuffle(1).map(lambda links: _groups(links[1]))


def with_duplicates(blocks: Blocks[Rows]) -> Blocks[Rows]:
    """The same rows with `duplicate_group` and `COPIES`, regrouped by hash. Reads `blocks` twice."""
    count = blocks.partitions

    def split_rows(rows: Rows) -> Iterator[tuple[int, Rows | Array]]:
        rows = Rows(rows.table.drop_columns(columns.SKETCH), rows.matrix)
        hashes = rows.column(columns.HASH)
        _, texts, repeats = np.unique(hashes, return_inverse=True, return_counts=True)
        anywhere = ~columns.usable(rows.table) | (repeats[texts] >= _CROWD)
        keys = np.where(anywhere, np.arange(len(rows), dtype=np.uint64), hashes)
        return ((bucket, rows.take(indices)) for bucket, indices in by_key(keys, count))

    def split_groups(groups: Array) -> Iterator[tuple[int, Rows | Array]]:
        everywhere = np.flatnonzero(groups[:, _OWN] >= _CROWD)
        own = dict(by_key(groups[:, _HASH], count))
        return (
            (bucket, groups[np.union1d(own.get(bucket, everywhere), everywhere)]) for bucket in range(count)
        )

    groups = copy_groups(blocks.map(lambda rows: rows.table)).flat_map(split_groups)
    return (
        blocks.flat_map(split_rows).union(groups).shuffle(count).flat_map(lambda bucket: _joined(bucket[1]))
    )


def tables_with_duplicates(tables: Blocks[pa.Table]) -> Blocks[pa.Table]:
    """The same for rows that have no vectors."""
    return with_duplicates(tables.map(Rows.without_vectors)).map(lambda rows: rows.table)


def group_table(groups: Array) -> pa.Table:
    """The result of `copy_groups`, with types that Spark has."""
    return pa.table([groups[:, _HASH].astype(np.int64), _names(groups)], GROUP_SCHEMA.names)


def _links(parts: list[tuple[Array, ...]]) -> tuple[Array, Array]:
    """A bucket's links between copies, and the row counts of its texts that are repeated exactly."""
    keys, hashes, sketches, counted = (np.concatenate(column) for column in zip(*parts, strict=True))
    texts, indices = np.unique(hashes[counted > 0], return_inverse=True)
    rows = np.bincount(indices, counted[counted > 0]).astype(np.uint64)
    repeats = np.column_stack([texts, rows])[rows > 1]
    # One entry for a text in each band, however many blocks held it.
    _, firsts = np.unique(keys + hashes, return_index=True)
    return group_pairs(near_pairs(keys[firsts], hashes[firsts], sketches[firsts])), repeats


def _groups(parts: list[tuple[Array, Array]]) -> Array:
    links, repeats = (np.vstack(column) for column in zip(*parts, strict=True))
    members = group_pairs(np.vstack([links, repeats[:, [0, 0]]]))
    rows = np.ones(len(members))
    rows[np.searchsorted(members[:, _HASH], repeats[:, 0])] = repeats[:, 1]
    _, groups = np.unique(members[:, _GROUP], return_inverse=True)
    return np.column_stack(
        [members, np.bincount(groups, rows)[groups].astype(np.uint64), rows.astype(np.uint64)]
    )


def _joined(parts: list[Rows | Array]) -> Iterator[Rows]:
    # A last row that matches nothing keeps every search result a valid place.
    last = np.full((1, 4), 2**64 - 1, np.uint64)
    groups = np.vstack([*(part for part in parts if not isinstance(part, Rows)), last])
    blocks = [part for part in parts if isinstance(part, Rows)]
    filled = np.cumsum([max(len(block) / BLOCK_ROWS, block.table.nbytes / BLOCK_BYTES) for block in blocks])
    for _, run in groupby(zip(filled, blocks, strict=True), lambda pair: int(pair[0])):
        yield _with_groups(Rows.concat([block for _, block in run]), groups)


def _with_groups(rows: Rows, groups: Array) -> Rows:
    found = groups[np.searchsorted(groups[:, _HASH], rows.column(columns.HASH))]
    copied = (found[:, _HASH] == rows.column(columns.HASH)) & columns.usable(rows.table)
    added = {
        columns.DUPLICATE_GROUP: pa.array(_names(found), mask=~copied),
        columns.COPIES: np.where(copied, found[:, _COPIES], 1).astype(np.float32),
    }
    return Rows(columns.with_columns(rows.table, added), rows.matrix)


def _names(groups: Array) -> Array:
    return (groups[:, _GROUP] >> np.uint64(1)).astype(np.int64)
