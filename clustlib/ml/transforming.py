"""A model's columns added to the caller's table, whose own rows, order and columns stay as they are."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clustlib.engine import columns
from clustlib.engine.session import cores
from clustlib.engine.spark_blocks import SparkBlocks
from clustlib.engine.tables import conformed, plain_schema, spark_schema
from clustlib.io.dataset import in_memory
from clustlib.io.source import Inputs
from clustlib.io.where import backticked
from clustlib.methods.model import Model
from clustlib.text.duplicates import GROUP_SCHEMA, copy_groups, group_table, tables_with_duplicates

_RESULT, _GROUP = columns.INTERNAL + "result", columns.INTERNAL + "group"
_HAS_ARROW_UDF = hasattr(F, "arrow_udf")  # from Spark 4.1
_NULLABLE = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def transform_in_memory(
    data: Any, model: Model, inputs_in: Callable[[list[str]], Inputs], names: dict[str, str]
) -> pd.DataFrame | pa.Table:
    dataset = in_memory(data)
    inputs = inputs_in(dataset.columns)
    tables = dataset.scan(inputs.names, len(dataset)).map(partial(_predicted, model, inputs)).cache()
    if columns.DUPLICATE_GROUP in names:
        tables = tables_with_duplicates(tables)
    schema = pa.schema([*model.schema, (columns.DUPLICATE_GROUP, pa.int64()), (columns.ROW, pa.int64())])
    found = pa.concat_tables([schema.empty_table(), *tables.map(lambda table: conformed(table, schema))])
    added = found.sort_by(columns.ROW).select(list(names)).rename_columns(list(names.values()))
    if isinstance(data, pa.Table | pa.RecordBatch):
        return columns.with_columns(pa.table(data), dict(zip(added.column_names, added.columns, strict=True)))
    frame = data if isinstance(data, pd.DataFrame) else dataset.to_pandas()
    frame = frame.set_axis(data.index) if isinstance(data, pd.Series) else frame
    return frame.assign(**{name: column.array for name, column in to_pandas(added).items()})


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Whole numbers and flags stay so beside a gap, maps become dictionaries, and vectors MLlib's."""
    frame = table.to_pandas(types_mapper=_NULLABLE.get, maps_as_pydicts="strict")
    for name in (field.name for field in table.schema if field.type == columns.ML_VECTOR):
        frame[name] = pd.Series(
            [VectorUDT().deserialize(tuple(own.values())) for own in frame[name]], dtype=object
        )
    return frame


def transform_frame(frame: DataFrame, model: Model, inputs: Inputs, names: dict[str, str]) -> DataFrame:
    """Lazily. Only the model's input columns cross into Python."""
    given = [_plain(frame, name).alias(f"_{index}") for index, name in enumerate(inputs.names)]

    def predict(table: pa.Table) -> pa.Table:
        table = table.rename_columns(inputs.names)
        return _predicted(model, inputs, conformed(table, plain_schema(table.schema)))

    with_groups = columns.DUPLICATE_GROUP in names
    schema = model.schema.append(pa.field(columns.HASH, pa.int64())) if with_groups else model.schema
    vectors = [] if _HAS_ARROW_UDF else [field.name for field in schema if field.type == columns.ML_VECTOR]
    for name in vectors:  # a pandas UDF cannot put them in a struct, so their parts cross
        parts = pa.struct([field.with_nullable(True) for field in columns.ML_VECTOR])
        schema = schema.set(schema.get_field_index(name), pa.field(name, parts))
    if '"udt"' in frame.schema.json() + spark_schema(schema).json():
        # Spark 4.3 fails on MLlib's vectors where a UDF reads straight from a columnar scan.
        # This condition always holds, and puts a step between them.
        frame = frame.where(F.hash(F.col(backticked(inputs.names[0])).isNull()) >= -(2**31))
    result = frame.withColumn(_RESULT, _udf(predict, schema)(F.struct(*given)))
    added = {own: F.col(_RESULT)[own] for own in names}
    added |= {name: F.udf(VectorUDT().deserialize, VectorUDT())(added[name]) for name in vectors}
    if with_groups:
        tasks = cores(frame.sparkSession)
        tables = SparkBlocks.of_frame(frame.select(*given).repartition(tasks), tasks).map(predict)
        groups = copy_groups(tables).map(group_table)
        assert isinstance(groups, SparkBlocks)
        # Broadcast, to keep the rows' order; aggregated, so that Spark drops the join if it is unused.
        found = (
            groups.to_frame(GROUP_SCHEMA)
            .groupBy(columns.HASH)
            .agg(F.min(columns.DUPLICATE_GROUP).alias(_GROUP))
        )
        result = result.join(F.broadcast(found), F.col(_RESULT)[columns.HASH] == F.col(columns.HASH), "left")
        added[columns.DUPLICATE_GROUP] = F.col(_GROUP)
    result = result.select("*", *(column.alias(names[own]) for own, column in added.items()))
    return result.drop(_RESULT, _GROUP, columns.HASH)


def _predicted(model: Model, inputs: Inputs, table: pa.Table) -> pa.Table:
    rows = table[columns.ROW] if columns.ROW in table.column_names else np.arange(len(table))
    shared = {columns.SKIP_REASON: pa.nulls(len(table), pa.string()), columns.ROW: rows}
    return model.predict(pa.table(shared | inputs.working_columns(table)))


def _plain(frame: DataFrame, name: str) -> Column:
    column = F.col(backticked(name))
    is_vector = isinstance(frame.schema[name].dataType, VectorUDT)
    return F.when(column.isNotNull(), vector_to_array(column, "float32")) if is_vector else column


def _udf(predict: Callable[[pa.Table], pa.Table], schema: pa.Schema) -> Callable[[Column], Column]:
    def on_arrow(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        for rows in batches:
            yield (
                conformed(predict(pa.Table.from_struct_array(rows)), schema)
                .to_struct_array()
                .combine_chunks()
            )

    def on_pandas(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for rows in batches:
            yield to_pandas(conformed(predict(pa.Table.from_pandas(rows, preserve_index=False)), schema))

    functions: Any = F
    if _HAS_ARROW_UDF:
        return functions.arrow_udf(on_arrow, spark_schema(schema))
    return functions.pandas_udf(on_pandas, spark_schema(schema))
