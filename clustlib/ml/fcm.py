from collections.abc import Sequence
from typing import Any

from clustlib.io.source import Source
from clustlib.methods.model import Fit
from clustlib.methods.topics.fcm import fit_fcm
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.ml.params import arguments
from clustlib.settings.fcm import FcmSettings
from clustlib.settings.frames import FrameSettings


class FuzzyTopicsModel(FittedModel):
    """A model of `fcm`.

    Adds `cluster`, `name`, `subtopic`, `membership`, `memberships`, `is_novel`, `skip_reason` and
    `duplicate_group`.
    """


class FuzzyTopics(Estimator):
    """Topics with soft memberships, and their subtopics, by density-seeded fuzzy c-means.

    Examples
    --------
    >>> import clustlib
    >>> news = clustlib.read("conf/demo/news.csv")
    >>> model = clustlib.FuzzyTopics().fit(news)
    >>> found = model.transform(["The rocket carried astronauts into orbit."])
    >>> "orbit" in model.topics.set_index("cluster").loc[found["cluster"][0], "keywords"]
    True
    """

    job = "fcm"
    groups = (FrameSettings, FcmSettings)
    model_class = FuzzyTopicsModel

    def __init__(
        self,
        *,
        textCol: str | Sequence[str] = (),
        idCol: str | None = None,
        keepCols: str | Sequence[str] = (),
        clusters: int | None = None,
        subtopics: int | None = None,
        minClusters: int = 2,
        maxClusters: int = 400,
        countRule: str = "modularity",
        fuzziness: float | None = None,
        outlierWeight: float = 0.8,
        densityRadius: float = 0.5,
        tolerance: float = 0.003,
        maxIterations: int = 100,
        refine: bool = True,
        discountCopies: bool = True,
        outputPrefix: str = "",
        findDuplicates: bool = True,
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
        vocabularySize: int = 30_000,
        minDocuments: int | None = None,
        maxDocumentShare: float = 1.0,
        weighting: str = "tfidf",
        space: str = "topics",
        neighbours: int = 12,
        anchors: int = 20_000,
        vectorCol: str | None = None,
        encoder: str | None = None,
        previous: str | None = None,
        **other: Any,
    ) -> None:
        super().__init__(**arguments(locals()))

    def _method(self, source: Source) -> Fit:
        settings = FcmSettings.pick(self.values())
        inputs = source.text_inputs(settings.vector_column)
        return fit_fcm(source.tables(inputs), inputs, settings)
