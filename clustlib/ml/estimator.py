"""Any method as a pyspark.ml Estimator. It leaves the caller's session, if there is one, as it was."""

from abc import abstractmethod
from typing import Any, ClassVar

from pyspark import ml
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable

from clustlib.io.source import Source
from clustlib.methods.model import Fit
from clustlib.ml.job import Job, Output
from clustlib.ml.model import FittedModel
from clustlib.ml.params import DeclaredParams, library_call
from clustlib.ml.run import Run
from clustlib.runs.results import summarise


class Estimator(DeclaredParams, ml.Estimator, DefaultParamsReadable, DefaultParamsWritable):
    """A subclass sets `job`, `groups` (FrameSettings and its own) and `model_class`, and gives its method."""

    job: ClassVar[str]
    model_class: ClassVar[type[FittedModel]]

    @abstractmethod
    def _method(self, source: Source) -> Fit: ...

    def run(
        self,
        data: Any,
        output: Output = None,
        *,
        overwrite: bool = False,
        allowEmpty: bool = False,
        tag: str | None = None,
    ) -> Run:
        """Do what the command does: fit, assign every row, and write the model and the report.

        Parameters
        ----------
        data
            A Spark, pandas or Arrow table, a list of strings, the result of `clustlib.read`, or a path.
        output
            The run's folder. Without one, the run lasts as long as the returned object.
        overwrite
            Replace an earlier run in that folder, once the new one is complete.
        allowEmpty
            If there are no rows, write a run that says so instead of raising `InputError`.
        tag
            A label that is kept in the summary.
        """
        options = {"overwrite": overwrite, "allow_empty": allowEmpty, "tag": tag}
        return self._run(Job(data, self.values(), output, options))

    def _run(self, job: Job) -> Run:
        return job.run(self.job, self._method, self.job)

    def _fit(self, dataset: Any) -> FittedModel:
        with library_call():
            fit = self._method(Job(dataset, self.values(), None, {}).source(stored=False))
            summary = summarise(self.job, fit.stats, {"clusters": len(fit.clusters)} | fit.summary)
        shared = {name: self.getOrDefault(name) for name in self.model_class._declared if self.isSet(name)}
        return self.model_class(fit.model, summary, **shared)
