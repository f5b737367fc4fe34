from collections.abc import Sequence
from typing import Any

from clustlib.io.source import Source
from clustlib.methods.anomalies.fit import fit_anomalies
from clustlib.methods.model import Fit
from clustlib.ml.estimator import Estimator
from clustlib.ml.model import FittedModel
from clustlib.ml.params import arguments
from clustlib.settings.anomalies import AnomalySettings
from clustlib.settings.frames import FrameSettings


class AnomalyDetectorModel(FittedModel):
    """Adds `cluster`, `score`, `is_anomaly`, `reason`, `anomaly_kind` and `skip_reason`.

    For text it also adds `duplicate_group`.
    """


class AnomalyDetector(Estimator):
    """Unusual rows of a table, or unusual documents, by entropy-seeded K-means.

    Examples
    --------
    >>> import clustlib, pandas
    >>> payments = pandas.DataFrame({"amount": [100.5 + day % 30 for day in range(300)] + [98_000]})
    >>> found = clustlib.AnomalyDetector().fit(payments).transform(payments)
    >>> found.loc[found["is_anomaly"], "amount"].tolist()
    [98000.0]
    """

    job = "anomalies"
    groups = (FrameSettings, AnomalySettings)
    model_class = AnomalyDetectorModel

    def __init__(
        self,
        *,
        textCol: str | Sequence[str] = (),
        idCol: str | None = None,
        keepCols: str | Sequence[str] = (),
        columns: str | Sequence[str] = (),
        excludeCols: str | Sequence[str] = (),
        categoricalCols: str | Sequence[str] = (),
        peerCols: str | Sequence[str] = (),
        timezone: str = "UTC",
        decimal: str = "auto",
        clusters: int | None = None,
        contamination: float | None = None,
        rule: str = "ensemble",
        seedBlocks: int | None = None,
        keptShare: float = 0.8,
        strikes: int = 3,
        tolerance: float = 0.001,
        maxIterations: int = 50,
        sampleRows: int = 20_000,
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
        neighbours: int = 50,
        anchors: int = 20_000,
        vectorCol: str | None = None,
        encoder: str | None = None,
        **other: Any,
    ) -> None:
        super().__init__(**arguments(locals()))

    def _method(self, source: Source) -> Fit:
        return fit_anomalies(source, AnomalySettings.pick(self.values()))
