from contextlib import AbstractContextManager

from pyspark.sql import DataFrame

from clustlib.methods.model import Fit
from clustlib.methods.vectorize import FEATURES, VectorModel, fit_vectors
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.settings.frames import FrameSettings, TransformSettings, VectorOutputSettings
from clustlib.settings.text import TextSettings


class TextVectorizerModel(FittedModel):
    """Adds one column of MLlib sparse vectors; a text with no known term gets zeros."""

    groups = (TransformSettings, VectorOutputSettings)

    @property
    def vocabulary(self) -> list[str]:
        assert isinstance(self.fitted, VectorModel)
        return list(self.fitted.vectoriser.vocabulary.terms.to_pylist())

    def _added_names(self, settings: TransformSettings) -> dict[str, str]:
        return {FEATURES: settings.output_prefix + self.getOrDefault("outputCol")}


class TextVectorizer(Estimator):
    """Cleaning, segmentation, vocabulary and TF-IDF in one stage."""

    groups = (FrameSettings, VectorOutputSettings, TextSettings)
    model_class = TextVectorizerModel

    def _open_fit(self, dataset: DataFrame) -> AbstractContextManager[Fit]:
        inputs = self._text_inputs(dataset)
        return fit_vectors(self._feed(dataset, inputs), inputs, TextSettings.pick(self.values()))
