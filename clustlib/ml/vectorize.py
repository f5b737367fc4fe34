from collections.abc import Sequence
from typing import Any

from clustlib.io.source import Source
from clustlib.methods.model import Fit
from clustlib.methods.vectorize import FEATURES, VectorModel, fit_vectors
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.ml.params import arguments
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
    """Cleaning, segmentation, vocabulary and TF-IDF in one stage.

    Examples
    --------
    >>> import clustlib
    >>> clustlib.TextVectorizer().fit(["北京的地铁", "上海的地铁", "北京和上海"]).vocabulary[:2]
    ['上', '上海']
    """

    job = "vectorize"
    groups = (FrameSettings, VectorOutputSettings, TextSettings)
    model_class = TextVectorizerModel

    def __init__(
        self,
        *,
        textCol: str | Sequence[str] = (),
        idCol: str | None = None,
        keepCols: str | Sequence[str] = (),
        vocabularySize: int = 30_000,
        minDocuments: int | None = None,
        maxDocumentShare: float = 1.0,
        weighting: str = "tfidf",
        outputPrefix: str = "",
        findDuplicates: bool = True,
        outputCol: str = "features",
        seed: int = 0,
        driverRows: int = 20_000,
        userDict: str | None = None,
        stopwords: str | None = None,
        stripPattern: str | Sequence[str] = (),
        segmenter: str = "rjieba",
        maxCharacters: int = 1_000_000,
        boilerplateShare: float = 0.02,
        characters: str = "auto",
        ngrams: int = 1,
        functionWordLimit: int = 0,
        **other: Any,
    ) -> None:
        super().__init__(**arguments(locals()))

    def _method(self, source: Source) -> Fit:
        inputs = source.text_inputs()
        return fit_vectors(source.tables(inputs), inputs, TextSettings.pick(self.values()))
