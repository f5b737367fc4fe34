"""Any fitted method as a pyspark.ml Model."""

import json
from dataclasses import replace
from importlib import import_module
from os import PathLike
from typing import Any, ClassVar

import pandas as pd
from pyspark import ml
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter

from clustlib.engine import columns
from clustlib.engine.files import Location
from clustlib.engine.hadoop import locate
from clustlib.errors import InputError
from clustlib.io.dataset import Dataset
from clustlib.io.models import METADATA
from clustlib.io.names import resolve_column
from clustlib.io.publishing import entries, published, publishing
from clustlib.io.reader import is_spark_frame
from clustlib.methods.model import FIT_SUMMARY, Model, load_model, ml_class, model_folder, save_model
from clustlib.methods.predict import predict_rows
from clustlib.ml.job import TOPIC_COLUMNS, Job, Output
from clustlib.ml.params import DeclaredParams, library_call
from clustlib.ml.run import Run, as_html, topic_table
from clustlib.ml.transforming import transform_frame, transform_in_memory
from clustlib.runs.folder import read_summary
from clustlib.settings.base import Settings
from clustlib.settings.frames import TransformSettings
from clustlib.settings.text import DRIVER_ROWS


class FittedModel(DeclaredParams, ml.Model, MLWritable, MLReadable):
    """`transform` adds the model's columns to a table, and gives the same kind back; pandas for a list.

    Attributes
    ----------
    summary : dict
        Of the fit: its rows, what was skipped, its warnings and the method's own entries.
    topics : pandas.DataFrame
        A row for each topic, largest first.
    """

    groups: ClassVar[tuple[type[Settings], ...]] = (TransformSettings,)

    def __init__(self, fitted: Model, summary: dict[str, Any] | None = None, **params: Any) -> None:
        super().__init__(**params)
        self.fitted = fitted
        self.summary = summary or {}
        self._folder: Location | None = None  # that it was loaded from

    def clusters(self) -> list[dict[str, Any]]:
        """Largest first, as in a run's clusters.json: `cluster`, `size`, `keywords`, `examples`."""
        return list(json.loads(json.dumps(self.fitted.clusters)))

    @property
    def topics(self) -> pd.DataFrame:
        return topic_table(self.clusters())

    def run(
        self,
        data: Any,
        output: Output = None,
        *,
        overwrite: bool = False,
        allowEmpty: bool = False,
        tag: str | None = None,
        driverRows: int = DRIVER_ROWS,
    ) -> Run:
        """Do what `clustlib predict` does. The parameters are those of an estimator's `run`."""
        if output is not None and self._folder and locate(output).contains(self._folder):
            raise InputError("--output would replace the run that holds --model. Choose another folder.")
        values = {"text_column": self.getOrDefault("textCol"), "driver_rows": driverRows}
        values["model"] = self._folder and self._folder.path
        job = Job(data, values, output, {"overwrite": overwrite, "allow_empty": allowEmpty, "tag": tag})
        return job.run("predict", lambda source: predict_rows(source, self.fitted), self.fitted.kind)

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)

    def __repr__(self) -> str:
        rows = f" of {self.summary['rows']:,} rows" if "rows" in self.summary else ""
        return f"{type(self).__name__}: {len(self.fitted.clusters):,} clusters{rows}"

    def _repr_html_(self) -> str:
        return as_html(repr(self), self.summary.get("warnings", []), self.topics)

    def _added_names(self, settings: TransformSettings) -> dict[str, str]:
        """By the model's name for a column, its name in the result."""
        grouped = [columns.DUPLICATE_GROUP] if settings.find_duplicates and self.fitted.inputs.text else []
        return {name: settings.output_prefix + name for name in [*self.fitted.schema.names, *grouped]}

    def _transform(self, dataset: Any) -> Any:
        settings = TransformSettings.pick(self.values())
        if on_spark := is_spark_frame(dataset):
            settings = replace(settings, find_duplicates=settings.find_duplicates and not dataset.isStreaming)
        elif isinstance(dataset, Dataset):
            dataset = dataset.to_pandas()
        names = self._added_names(settings)

        def inputs_in(available: list[str]) -> Any:
            for added in TOPIC_COLUMNS:  # many tables have a `name` of their own
                if added in names and names[added].lower() in map(str.lower, available):
                    names[added] = f"topic_{names[added]}"
            if taken := {name.lower() for name in available} & {name.lower() for name in names.values()}:
                raise InputError(
                    f"The table already has {', '.join(sorted(taken))}. Rename it, or set outputPrefix."
                )
            own = self.fitted.inputs
            text = own.text and (available if available == ["text"] else settings.text_column or own.text)
            others = {working: resolve_column(name, available) for working, name in own.others.items()}
            return replace(own, text=tuple(resolve_column(name, available) for name in text), others=others)

        if on_spark:
            return transform_frame(dataset, self.fitted, inputs_in(dataset.columns), names)
        with library_call():
            return transform_in_memory(dataset, self.fitted, inputs_in, names)


def open_model(path: str | PathLike[str] | Location) -> FittedModel:
    """A saved model of any kind, from its folder or its run's."""
    folder = model_folder(path if isinstance(path, Location) else locate(path))
    fitted, metadata = load_model(folder), json.loads(published(folder / "metadata/part-00000").read_bytes())
    if (file := published(folder / FIT_SUMMARY)).exists():
        summary = json.loads(file.read_bytes())
    else:  # formats 1 and 2 kept it only in the run
        summary = read_summary(folder.parent)
    module, _, name = ml_class(fitted).rpartition(".")
    model = getattr(import_module(module), name)(fitted, summary, **metadata["paramMap"])
    model._folder = folder
    return model._resetUid(metadata["uid"])


class _Writer(MLWriter):
    def __init__(self, model: FittedModel) -> None:
        super().__init__()
        self._model = model

    def save(self, path: str) -> None:
        folder, model = locate(path), self._model
        params = {param.name: model.getOrDefault(param) for param in model.params if model.isSet(param)}
        refusal = InputError(f"{folder} exists. write().overwrite() replaces a model, and nothing else.")
        if folder.exists() and not folder.is_folder():
            raise refusal
        with publishing(folder) as publication:
            if entries(folder) and not (self.shouldOverwrite and (folder / METADATA).exists()):
                raise refusal
            save_model(model.fitted, publication.staged, model.summary, params, model.uid)
            publication.commit([])


class _Reader(MLReader):
    def __init__(self, kind: type[FittedModel]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> FittedModel:
        if not isinstance(model := open_model(path), self._kind):
            raise InputError(f"{locate(path)} holds a {type(model).__name__}, not a {self._kind.__name__}.")
        return model
