from contextlib import AbstractContextManager

from pyspark.sql import DataFrame

from clustlib.methods.model import Fit
from clustlib.methods.swarm import fit_swarm
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.settings.frames import FrameSettings
from clustlib.settings.swarm import SwarmSettings


class SwarmTopicsModel(FittedModel):
    """Adds `cluster`, `distance`, `is_novel`, `skip_reason` and `duplicate_group`."""


class SwarmTopics(Estimator):
    """Topics as density peaks of any size, found by an artificial fish swarm."""

    groups = (FrameSettings, SwarmSettings)
    model_class = SwarmTopicsModel

    def _open_fit(self, dataset: DataFrame) -> AbstractContextManager[Fit]:
        settings = SwarmSettings.pick(self.values())
        inputs = self._text_inputs(dataset, settings.vector_column)
        return fit_swarm(self._feed(dataset, inputs), inputs, settings)
