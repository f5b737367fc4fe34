"""Any method's fit as a pyspark.ml Estimator. It uses the caller's session and leaves it as it was."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from typing import ClassVar

from pyspark import ml
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clustlib.engine import columns
from clustlib.engine.frames import Feed
from clustlib.engine.progress import Journal, keeping
from clustlib.errors import InputError, input_error_in
from clustlib.io.columns import find_column, listed, quoted, resolve_column, usual_text_columns
from clustlib.methods.inputs import as_expected, input_columns
from clustlib.methods.model import Fit, Inputs
from clustlib.ml.model import FittedModel
from clustlib.ml.params import DeclaredParams
from clustlib.settings.frames import FrameSettings


class Estimator(DeclaredParams, ml.Estimator, DefaultParamsReadable, DefaultParamsWritable):
    """A subclass sets `groups` (FrameSettings and its own) and `model_class`, and starts its fit."""

    model_class: ClassVar[type[FittedModel]]

    @abstractmethod
    def _open_fit(self, dataset: DataFrame) -> AbstractContextManager[Fit]: ...

    def _fit(self, dataset: DataFrame) -> FittedModel:
        try:
            with keeping(Journal()) as journal, self._open_fit(dataset) as fit:
                counts = {"rows": fit.tally.rows, "skipped": dict(fit.tally.skipped)}
                summary = counts | fit.summary | {"warnings": journal.warnings, "seconds": journal.seconds}
        except Exception as error:
            if (fault := input_error_in(error)) and fault is not error:
                raise fault from None
            raise
        shared = {name: self.getOrDefault(name) for name in self.model_class._declared if self.isSet(name)}
        return self.model_class(fit.model, summary, **shared)

    def _text_inputs(self, dataset: DataFrame, vector_column: str | None = None) -> Inputs:
        names = FrameSettings.pick(self.values()).text_column or usual_text_columns(dataset.columns)
        if not names:
            raise InputError(f"No column has a usual name for text. Set textCol. {listed(dataset.columns)}")
        others = {columns.VECTOR: resolve_column(vector_column, dataset.columns)} if vector_column else {}
        return Inputs(tuple(resolve_column(name, dataset.columns) for name in names), others)

    def _feed(self, dataset: DataFrame, inputs: Inputs) -> Feed:
        return Feed(self._working_frame(dataset, inputs))

    def _working_frame(self, dataset: DataFrame, inputs: Inputs) -> DataFrame:
        """`id` (null without an id column), `skip_reason` and the working columns."""
        given = self.getOrDefault("idCol")
        name = resolve_column(given, dataset.columns) if given else find_column("id", dataset.columns)
        ids = (quoted(name) if name else F.lit(None)).cast("string")
        selected = {columns.ID: ids, columns.SKIP_REASON: F.lit(None).cast("string")} | input_columns(inputs)
        return as_expected(dataset.select(*(column.alias(name) for name, column in selected.items())))
