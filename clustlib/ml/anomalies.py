from contextlib import AbstractContextManager
from functools import partial

from pyspark.sql import DataFrame

from clustlib.io.columns import find_column, resolve_column
from clustlib.methods.anomalies.fit import fit_anomalies
from clustlib.methods.model import Fit
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.settings.anomalies import AnomalySettings
from clustlib.settings.frames import FrameSettings


class AnomalyDetectorModel(FittedModel):
    """Adds `cluster`, `score`, `is_anomaly`, `reason`, `skip_reason` and, for text, `duplicate_group`."""


class AnomalyDetector(Estimator):
    """Unusual rows of a table, or unusual documents, by entropy-seeded K-means."""

    groups = (FrameSettings, AnomalySettings)
    model_class = AnomalyDetectorModel

    def _open_fit(self, dataset: DataFrame) -> AbstractContextManager[Fit]:
        named, available = FrameSettings.pick(self.values()), dataset.columns
        text = [resolve_column(name, available) for name in named.text_column]
        id_column = find_column(named.id_column or "id", available)
        return fit_anomalies(
            partial(self._feed, dataset),
            available,
            text,
            id_column,
            AnomalySettings.pick(self.values()),
        )
