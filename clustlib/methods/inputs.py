"""From the user's columns to the working columns that a model reads."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StringType, UserDefinedType

from clustlib.engine import columns
from clustlib.errors import InputError
from clustlib.io.columns import joined_text, quoted
from clustlib.methods.model import Inputs


def input_columns(inputs: Inputs) -> dict[str, Column]:
    """To pass to `select`; `as_expected` then finishes the frame."""
    text = {columns.TEXT: joined_text(inputs.text)} if inputs.text else {}
    return text | {working: quoted(name) for working, name in inputs.others.items()}


def as_expected(frame: DataFrame) -> DataFrame:
    """The frame with its embeddings, if it has any, as arrays of floats."""
    if columns.VECTOR not in frame.columns:
        return frame
    return frame.withColumn(
        columns.VECTOR, as_floats(F.col(columns.VECTOR), frame.schema[columns.VECTOR].dataType)
    )


def as_floats(vector: Column, kind: DataType) -> Column:
    if isinstance(kind, UserDefinedType):
        from pyspark.ml.functions import vector_to_array

        return F.when(vector.isNotNull(), vector_to_array(vector, "float32"))
    if isinstance(kind, StringType):
        # As a CSV holds it: numbers between commas or spaces, with or without brackets.
        vector = F.regexp_extract_all(vector, F.lit(r"[^\s,;\[\]()]+"), 0)
    elif not isinstance(kind, ArrayType):
        raise InputError(f"--vector-column must hold arrays of numbers, not {kind.simpleString()}.")
    return F.transform(vector, lambda number: number.try_cast("float"))
