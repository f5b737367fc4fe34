from contextlib import AbstractContextManager

from pyspark.sql import DataFrame

from clustlib.methods.fcm import fit_fcm
from clustlib.methods.model import Fit
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.settings.fcm import FcmSettings
from clustlib.settings.frames import FrameSettings


class FuzzyTopicsModel(FittedModel):
    """Adds `cluster`, `membership`, `memberships`, `is_novel`, `skip_reason` and `duplicate_group`."""


class FuzzyTopics(Estimator):
    """Topics with soft memberships, by density-seeded fuzzy c-means. Their number is found."""

    groups = (FrameSettings, FcmSettings)
    model_class = FuzzyTopicsModel

    def _open_fit(self, dataset: DataFrame) -> AbstractContextManager[Fit]:
        settings = FcmSettings.pick(self.values())
        inputs = self._text_inputs(dataset, settings.vector_column)
        return fit_fcm(self._feed(dataset, inputs), inputs, settings)
