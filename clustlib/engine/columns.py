"""The columns that travel with a block's rows, and small operations on such tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array

ID = "id"
SKIP_REASON = "skip_reason"
CLUSTER = "cluster"
DUPLICATE_GROUP = "duplicate_group"
FINGERPRINT = "fingerprint"  # of the row's content, by which `export` finds it in the input again

# Working columns, dropped before any result is written. No user's column starts like this.
INTERNAL = "_clustlib_"
TEXT = INTERNAL + "text"
VECTOR = INTERNAL + "vector"
HASH = INTERNAL + "hash"
SKETCH = INTERNAL + "sketch"
EXCERPT = INTERNAL + "excerpt"
CUT = INTERNAL + "cut"
COPIES = INTERNAL + "copies"
# What readers add to the user's columns.
FILE = INTERNAL + "file"
ROW = INTERNAL + "row"  # in the file, from 1
BROKEN = INTERNAL + "broken"
LABEL = INTERNAL + "label"  # names a row of a table in memory, which has no file

ML_VECTOR = pa.struct(
    [
        pa.field("type", pa.int8(), nullable=False),
        pa.field("size", pa.int32()),
        pa.field("indices", pa.list_(pa.field("element", pa.int32(), nullable=False))),
        pa.field("values", pa.list_(pa.field("element", pa.float64(), nullable=False))),
    ]
)


def with_columns(table: pa.Table, added: Mapping[str, Any]) -> pa.Table:
    for name, values in added.items():
        column = pa.array(values) if isinstance(values, np.ndarray) else values
        if name in table.column_names:
            table = table.set_column(table.column_names.index(name), name, column)
        else:
            table = table.append_column(name, column)
    return table


def without_internal(table: pa.Table) -> pa.Table:
    return table.select([name for name in table.column_names if not name.startswith(INTERNAL)])


def skipping(table: pa.Table, rows: Array, reason: str) -> pa.Table:
    """The table with those rows marked as skipped; an earlier reason stands."""
    reasons = pc.if_else(pa.array(rows), reason, pa.scalar(None, pa.string()))
    if SKIP_REASON in table.column_names:
        reasons = pc.coalesce(table[SKIP_REASON], reasons)
    return with_columns(table, {SKIP_REASON: reasons})


def usable(table: pa.Table) -> Array:
    return table[SKIP_REASON].is_null().to_numpy()


def null_where_skipped(table: pa.Table, values: Mapping[str, pa.Array]) -> pa.Table:
    """The table plus columns whose `values` are given for the usable rows alone."""
    rows = usable(table)
    indices = pa.array(np.cumsum(rows) - 1, mask=~rows)
    return with_columns(table, {name: column.take(indices) for name, column in values.items()})


def as_lists(matrix: Array) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def as_matrix(column: pa.ChunkedArray) -> Array:
    return column.combine_chunks().flatten().to_numpy().reshape(-1, column.type.list_size)
