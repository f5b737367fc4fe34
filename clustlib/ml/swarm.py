from collections.abc import Sequence
from typing import Any

from clustlib.io.source import Source
from clustlib.methods.model import Fit
from clustlib.methods.topics.swarm import fit_swarm
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.ml.params import arguments
from clustlib.settings.frames import FrameSettings
from clustlib.settings.swarm import SwarmSettings


class SwarmTopicsModel(FittedModel):
    """Adds `cluster`, `name`, `subtopic`, `distance`, `is_novel`, `skip_reason` and `duplicate_group`."""


class SwarmTopics(Estimator):
    """Subtopics as density peaks, found by an artificial fish swarm, and topics as groups of them.

    Examples
    --------
    >>> import clustlib
    >>> news = clustlib.read("conf/demo/news.csv")
    >>> run = clustlib.SwarmTopics().run(news)
    >>> run.topics.columns[:3].tolist()
    ['cluster', 'name', 'size']
    """

    job = "swarm"
    groups = (FrameSettings, SwarmSettings)
    model_class = SwarmTopicsModel

    def __init__(
        self,
        *,
        textCol: str | Sequence[str] = (),
        idCol: str | None = None,
        keepCols: str | Sequence[str] = (),
        subtopics: int | None = None,
        neighbours: int = 12,
        fish: int | None = None,
        iterations: int = 8,
        tries: int = 3,
        visual: float | None = None,
        step: float | None = None,
        crowding: float = 0.1,
        mergeThreshold: float | None = None,
        form: str = "parallel",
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
        anchors: int = 20_000,
        vectorCol: str | None = None,
        encoder: str | None = None,
        previous: str | None = None,
        **other: Any,
    ) -> None:
        super().__init__(**arguments(locals()))

    def _method(self, source: Source) -> Fit:
        settings = SwarmSettings.pick(self.values())
        inputs = source.text_inputs(settings.vector_column)
        return fit_swarm(source.tables(inputs), inputs, settings)
