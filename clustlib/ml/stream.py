from contextlib import AbstractContextManager
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clustlib.io.columns import resolve_column
from clustlib.methods.model import Fit
from clustlib.methods.stream.fit import fit_stream
from clustlib.methods.stream.timeline import TIME
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.settings.frames import FrameSettings
from clustlib.settings.stream import StreamSettings


class StreamTopicsModel(FittedModel):
    """The topics alive after the last window.

    Adds `cluster`, `similarity`, `is_novel`, `skip_reason` and `duplicate_group`.
    """


class StreamTopics(Estimator):
    """Topics through time, by affinity propagation. Set `timeCol` and `window`, or `windowSize`."""

    groups = (FrameSettings, StreamSettings)
    model_class = StreamTopicsModel

    def _open_fit(self, dataset: DataFrame) -> AbstractContextManager[Fit]:
        settings, inputs = StreamSettings.pick(self.values()), self._text_inputs(dataset)
        if settings.time_column:
            times = resolve_column(settings.time_column, dataset.columns)
        else:
            dataset, times = dataset.withColumn(TIME, F.monotonically_increasing_id()), TIME
        return fit_stream(
            self._working_frame(dataset, replace(inputs, others={TIME: times})), inputs, settings
        )
