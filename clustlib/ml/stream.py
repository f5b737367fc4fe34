from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from clustlib.errors import NoRows
from clustlib.io.publishing import Publication, entries
from clustlib.io.source import Source
from clustlib.methods.model import Fit
from clustlib.methods.stream.fit import fit_stream
from clustlib.ml.estimator import Estimator
from clustlib.ml.job import Job
from clustlib.ml.model import FittedModel
from clustlib.ml.params import arguments
from clustlib.ml.run import Run
from clustlib.runs.results import write_empty_run
from clustlib.runs.stream.call import add_to_stream
from clustlib.runs.stream.folder import StreamFolder
from clustlib.settings.frames import FrameSettings
from clustlib.settings.stream import StreamSettings


class StreamTopicsModel(FittedModel):
    """The topics alive after the last window.

    Adds `cluster`, `similarity`, `is_novel`, `skip_reason` and `duplicate_group`.
    """


class StreamTopics(Estimator):
    """Topics through time, by affinity propagation. Set `timeCol` and `window`, or `windowSize`.

    `run` adds the rows to the stream in its `output`, which keeps the history. `fit` starts from nothing, and
    keeps only the live topics.

    Examples
    --------
    >>> import clustlib
    >>> news = clustlib.read("conf/demo/news.csv")
    >>> run = clustlib.StreamTopics(timeCol="time", timezone="Asia/Shanghai").run(news)
    >>> str(run.topics["window_start"][0])
    '2025-09-01 00:00:00+08:00'
    """

    job = "stream"
    groups = (FrameSettings, StreamSettings)
    model_class = StreamTopicsModel

    def __init__(
        self,
        *,
        textCol: str | Sequence[str] = (),
        idCol: str | None = None,
        keepCols: str | Sequence[str] = (),
        timeCol: str | None = None,
        window: str = "1d",
        timezone: str = "UTC",
        dateOrder: str | None = None,
        windowSize: int | None = None,
        start: str | None = None,
        end: str | None = None,
        replayFrom: str | None = None,
        discardWindows: bool = False,
        characters: str = "off",
        carry: str = "centres",
        attraction: float = 0.1,
        decay: float = 0.9,
        neighbours: int = 20,
        preference: float = -0.3,
        linkSimilarity: float = 0.2,
        minSimilarity: float = 0.05,
        sizePower: float = 0.35,
        rounds: int = 5,
        damping: float = 0.8,
        maxIterations: int = 1000,
        shardSize: int = 5000,
        maxTopics: int = 10_000,
        vocabularySize: int = 200_000,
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
        ngrams: int = 1,
        functionWordLimit: int = 0,
        **other: Any,
    ) -> None:
        super().__init__(**arguments(locals()))

    def _method(self, source: Source) -> Fit:
        return fit_stream(source, StreamSettings.pick(self.values()))

    def _run(self, job: Job) -> Run:
        settings = StreamSettings.pick(self.values())

        def write(publication: Publication) -> None:
            folder, source = StreamFolder(publication, job.options["overwrite"], settings), None
            with suppress(NoRows):  # with a start and an end, that is an empty window
                source = job.source()
            if source or folder.ledger or not job.options["allow_empty"]:
                add_to_stream(folder, source, settings, job.recorded)
            else:
                write_empty_run(publication.staged, self.job, job.recorded)
                publication.commit(entries(publication.target))

        return job.publish(write)
