"""Arrow schemas as Spark's."""

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from clustlib.engine.columns import ML_VECTOR


def spark_schema(schema: pa.Schema) -> StructType:
    """A struct in the layout of MLlib's vectors becomes one."""
    converted = from_arrow_schema(schema, prefer_timestamp_ntz=True)
    for field, column in zip(schema, converted, strict=True):
        if pa.types.is_struct(field.type) and field.type.names == ML_VECTOR.names:
            from pyspark.ml.linalg import VectorUDT  # slow to import, and seldom needed

            column.dataType = VectorUDT()
    return converted
