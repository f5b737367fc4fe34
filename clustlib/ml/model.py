"""Any fitted method as a pyspark.ml Model."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa
from pyspark import ml
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clustlib.engine import columns
from clustlib.engine.files import Location
from clustlib.engine.frames import lazy_blocks
from clustlib.engine.schemas import spark_schema
from clustlib.engine.spark_blocks import FrameBlocks
from clustlib.errors import InputError
from clustlib.io.columns import resolve_column
from clustlib.io.models import FACTS
from clustlib.methods.inputs import as_expected, input_columns
from clustlib.methods.model import Model, load_model, model_folder, save_model
from clustlib.ml.params import DeclaredParams
from clustlib.settings.base import Settings
from clustlib.settings.frames import TransformSettings
from clustlib.text.duplicates import GROUP_SCHEMA, copy_groups, group_table

_RESULT = columns.INTERNAL + "result"


class FittedModel(DeclaredParams, ml.Model, MLWritable, MLReadable):
    groups: ClassVar[tuple[type[Settings], ...]] = (TransformSettings,)

    def __init__(self, fitted: Model, summary: dict[str, Any] | None = None, **params: Any) -> None:
        super().__init__(**params)
        self.fitted = fitted
        self.summary = summary or {}  # of the fit; empty in a loaded model

    def clusters(self) -> list[dict[str, Any]]:
        """Largest first, as in a run's clusters.json: `cluster`, `size`, `keywords`, `examples`."""
        return list(json.loads(json.dumps(self.fitted.clusters)))

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)

    def _added_names(self, settings: TransformSettings) -> dict[str, str]:
        """By the model's name for a column, its name in the result."""
        grouped = [columns.DUPLICATE_GROUP] if settings.find_duplicates and self.fitted.inputs.text else []
        return {name: settings.output_prefix + name for name in [*self.fitted.schema.names, *grouped]}

    def _transform(self, dataset: DataFrame) -> DataFrame:
        settings = TransformSettings.pick(
            self.values() | ({"find_duplicates": False} if dataset.isStreaming else {})
        )
        names = self._added_names(settings)
        if taken := {name.lower() for name in dataset.columns} & {name.lower() for name in names.values()}:
            raise InputError(
                f"The DataFrame already has {', '.join(sorted(taken))}. Rename it, or set outputPrefix."
            )
        inputs = self.fitted.inputs
        inputs = replace(
            inputs,
            text=tuple(
                resolve_column(name, dataset.columns)
                for name in inputs.text and (settings.text_column or inputs.text)
            ),
            others={
                working: resolve_column(name, dataset.columns) for working, name in inputs.others.items()
            },
        )
        working = input_columns(inputs)
        frame = as_expected(dataset.withColumns(working))
        result = _predicted(frame, self.fitted, list(working), columns.DUPLICATE_GROUP in names)
        added = result.select("*", *(F.col(f"{_RESULT}.{own}").alias(name) for own, name in names.items()))
        return added.drop(*(name for name in added.columns if name.startswith(columns.INTERNAL)))


def _predicted(frame: DataFrame, fitted: Model, working: list[str], with_groups: bool) -> DataFrame:
    """The frame plus a struct of the model's columns. Only the working columns cross into Python."""
    schema = fitted.schema.append(pa.field(columns.HASH, pa.int64())) if with_groups else fitted.schema
    no_reason = F.lit(None).cast("string").alias(columns.SKIP_REASON)

    def predict(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        for rows in batches:
            table = fitted.predict(pa.Table.from_struct_array(rows))
            yield table.select(schema.names).cast(schema, safe=False).to_struct_array().combine_chunks()

    udf = F.arrow_udf(predict, spark_schema(schema))  # type: ignore[call-overload]  # the stubs lack structs
    if '"udt"' in frame.schema.json() + spark_schema(schema).json():
        # Spark 4.3 fails on MLlib's vectors where a UDF reads straight from a columnar scan.
        # This condition always holds, and puts a step between them.
        frame = frame.where(F.hash(working[0]) >= -(2**31))
    predicted = frame.withColumn(_RESULT, udf(F.struct(*working, no_reason)))
    if not with_groups:
        return predicted
    groups = copy_groups(lazy_blocks(frame.select(*working, no_reason)).map(fitted.predict)).map(group_table)
    assert isinstance(groups, FrameBlocks)
    # Broadcast, to keep the rows' order; aggregated, so that Spark drops the join if the column is unused.
    group = columns.INTERNAL + "group"
    found = (
        groups.to_frame(GROUP_SCHEMA).groupBy(columns.HASH).agg(F.min(columns.DUPLICATE_GROUP).alias(group))
    )
    joined = predicted.join(
        F.broadcast(found), F.col(f"{_RESULT}.{columns.HASH}") == F.col(columns.HASH), "left"
    )
    return joined.withColumn(_RESULT, F.col(_RESULT).withField(columns.DUPLICATE_GROUP, F.col(group)))


class _Writer(MLWriter):
    def __init__(self, model: FittedModel) -> None:
        super().__init__()
        self._model = model

    def save(self, path: str) -> None:
        folder = Location(self.sparkSession, path)
        is_free = not folder.exists() or (folder.is_folder() and not folder.names())
        if not (is_free or (self.shouldOverwrite and (folder / FACTS).exists())):
            raise InputError(f"{folder} exists. write().overwrite() replaces a model, and nothing else.")
        params = {
            param.name: self._model.getOrDefault(param)
            for param in self._model.params
            if self._model.isSet(param)
        }
        save_model(self._model.fitted, folder, params, self._model.uid)


class _Reader(MLReader):
    def __init__(self, kind: type[FittedModel]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> FittedModel:
        folder = model_folder(Location(self.sparkSession, path))
        fitted = load_model(folder)
        metadata = json.loads((folder / "metadata" / "part-00000").read_bytes())
        if not metadata["class"].endswith(f".{self._kind.__name__}"):
            raise InputError(
                f"{folder} holds a {metadata['class'].rpartition('.')[2]}, not a {self._kind.__name__}."
            )
        return self._kind(fitted, **metadata["paramMap"])._resetUid(metadata["uid"])
