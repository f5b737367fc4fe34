"""Which rows a stream has been given before."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.rows import by_key
from clustlib.engine.tables import resized
from clustlib.io.source import HAS_OWN_ID
from clustlib.kernels.arrays import Array, ranks_among_equals
from clustlib.methods.stream.timeline import ROW_KEY

KNOWN = columns.INTERNAL + "known"
_KEY = columns.INTERNAL + "key"

Keys = Callable[[pa.Table], Array]


def row_keys(table: pa.Table) -> Array:
    return table[ROW_KEY].to_numpy()


def with_known(tables: Blocks[pa.Table], others: Blocks[Array], keys: Keys = row_keys) -> Blocks[pa.Table]:
    """The rows with `KNOWN`: whether one of the other keys stands for it, or an earlier row with its own id.

    Rows without ids may be alike and yet be two, as the same short praise from two people on one day is. So
    each of the other keys stands for one of them.
    """
    count = max(tables.partitions, others.partitions)

    def split_rows(table: pa.Table) -> Iterator[tuple[int, pa.Table | Array]]:
        table = columns.with_columns(table, {_KEY: (own := keys(table))})
        return ((bucket, table.take(rows)) for bucket, rows in by_key(own, count))

    def split_keys(own: Array) -> Iterator[tuple[int, pa.Table | Array]]:
        return ((bucket, own[rows]) for bucket, rows in by_key(own, count))

    moved = tables.flat_map(split_rows).union(others.flat_map(split_keys)).shuffle(count)
    return moved.flat_map(lambda bucket: resized(_marked(bucket[1])))


def unseen(
    tables: Blocks[pa.Table], stored: Blocks[Array] | None = None, keys: Keys = row_keys
) -> tuple[Blocks[pa.Table], int]:
    """The rows that are new, and how many are not. The texts are shuffled only if some are not."""
    stored = stored or LocalBlocks([])
    slim = tables.map(lambda table: pa.table({ROW_KEY: keys(table), HAS_OWN_ID: table[HAS_OWN_ID]}))
    if repeats := with_known(slim, stored).reduce(lambda table: int(table[KNOWN].to_numpy().sum()), empty=0):
        marked = with_known(tables, stored, keys)
        tables = marked.map(lambda table: table.filter(~table[KNOWN].to_numpy()).drop_columns(KNOWN)).cache()
    return tables, repeats


def _marked(parts: list[pa.Table | Array]) -> Iterator[pa.Table]:
    if tables := [part for part in parts if isinstance(part, pa.Table)]:
        stored = np.sort(
            np.concatenate([np.zeros(0, np.int64), *(p for p in parts if isinstance(p, np.ndarray))])
        )
        table = pa.concat_tables(tables)
        order = [name for name in (_KEY, columns.FILE, columns.ROW, columns.ID) if name in table.column_names]
        table = table.sort_by([(name, "ascending") for name in order])
        keys = table[_KEY].to_numpy()
        copies = np.searchsorted(stored, keys, "right") - np.searchsorted(stored, keys)
        ranks = ranks_among_equals(keys)
        named = table[HAS_OWN_ID].to_numpy() if HAS_OWN_ID in table.column_names else False
        yield columns.with_columns(
            table.drop_columns(_KEY), {KNOWN: (ranks < copies) | (named & (ranks > 0))}
        )
