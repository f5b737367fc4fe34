"""Arrow tables as blocks: their size, and the types that Spark and Parquet both have."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from clustlib.engine.columns import ML_VECTOR

if TYPE_CHECKING:
    from pyspark.sql.types import StructType

BLOCK_BYTES = 48 << 20  # the larger a block of text, the more of it repeats
BLOCK_ROWS = 100_000  # enough to hide the cost of a call, and few enough for a matrix of their distances
_WIDER = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64()}
_WIDER |= {pa.uint64(): pa.decimal128(20), pa.float16(): pa.float32(), pa.date64(): pa.date32()}


def sized_tables(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Batches, cut or joined to between half a block and about one."""
    pending: list[pa.RecordBatch] = []
    filled = 0.0
    for batch in filter(len, batches):
        share = max(batch.nbytes / BLOCK_BYTES, batch.num_rows / BLOCK_ROWS)
        step = -(-batch.num_rows // (int(share) + 1))
        for start in range(0, batch.num_rows, step):
            pending.append(batch.slice(start, step))
            filled += share * pending[-1].num_rows / batch.num_rows
            if filled >= 0.5:
                yield _compact(pending)
                pending, filled = [], 0.0
    if pending:
        yield _compact(pending)


def resized(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same for tables of one schema."""
    return sized_tables(batch for table in tables for batch in table.to_batches())


def _compact(batches: list[pa.RecordBatch]) -> pa.Table:
    # A copy, since the pickle of a slice holds its parent's whole buffers.
    return pa.Table.from_batches([pa.concat_batches(batches)])


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns in its types; one that the table lacks is null."""
    own = dict(zip(table.column_names, table.columns, strict=True))
    cells = [own.get(field.name) or pa.nulls(len(table), field.type) for field in schema]
    cells = [
        cell if cell.type == kind else cell.cast(kind, safe=False)
        for cell, kind in zip(cells, schema.types, strict=True)
    ]
    return pa.table(cells, schema=schema)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The one type that stands for this one, whatever wrote it and whatever the session's time zone."""
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    if types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if types.is_duration(kind):
        return pa.duration("us")
    if kind in (pa.large_string(), pa.string_view(), pa.null()) or types.is_time(kind):
        return pa.string()
    if kind in (pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(kind):
        return pa.binary()
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return pa.list_(pa.field("element", plain_type(kind.value_type)))
    if types.is_struct(kind):
        return ML_VECTOR if kind.names == ML_VECTOR.names else pa.struct(plain_schema(kind))
    return _WIDER.get(kind, kind)


def plain_schema(fields: Iterable[pa.Field]) -> pa.Schema:
    return pa.schema([(field.name, plain_type(field.type)) for field in fields])


def spark_schema(schema: pa.Schema) -> "StructType":
    """A struct in the layout of MLlib's vectors becomes one."""
    from pyspark.sql.pandas.types import from_arrow_type
    from pyspark.sql.types import StructField, StructType

    def converted(field: pa.Field) -> StructField:
        if field.type != ML_VECTOR:
            return StructField(field.name, from_arrow_type(field.type, prefer_timestamp_ntz=True))
        from pyspark.ml.linalg import VectorUDT  # slow to import, and seldom needed

        return StructField(field.name, VectorUDT())

    return StructType(list(map(converted, schema)))
