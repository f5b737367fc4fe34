"""The fitted detector: a scorer, and the threshold frozen with it."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import pyarrow as pa

from clustlib.engine import columns
from clustlib.io.models import Saved
from clustlib.io.source import Inputs
from clustlib.methods.anomalies.scoring import IS_ANOMALY, KIND, REASON, SCORE, Scorer
from clustlib.methods.anomalies.table_scorer import TableScorer
from clustlib.methods.model import Model
from clustlib.text.masking import masked, masked_id


@dataclass(frozen=True)
class AnomalyModel(Model):
    kind: ClassVar[str] = "anomalies"

    inputs: Inputs
    scorer: Scorer
    threshold: float
    clusters: list[dict[str, Any]] = field(default_factory=list)

    @property
    def schema(self) -> pa.Schema:
        shared = [(columns.CLUSTER, pa.int32()), (columns.SKIP_REASON, pa.string())]
        return pa.schema(
            [
                *shared,
                (SCORE, pa.float64()),
                (IS_ANOMALY, pa.bool_()),
                (REASON, pa.string()),
                (KIND, pa.string()),
            ]
        )

    def predict(self, table: pa.Table) -> pa.Table:
        return self.scorer.score(table).assignments(self.threshold)

    def saved(self) -> Saved:
        return Saved({"threshold": self.threshold}) | self.scorer.saved()

    @classmethod
    def restore(cls, saved: Saved, inputs: Inputs, clusters: list[dict[str, Any]]) -> Self:
        from clustlib.methods.anomalies.text_scorer import TextScorer  # a table's executors need no segmenter

        if saved.metadata["format_version"] < 3:
            clusters = [
                own | {"examples": [_converted(example, inputs) for example in own["examples"]]}
                for own in clusters
            ]
        return cls(
            inputs,
            (TextScorer if inputs.text else TableScorer).restore(saved),
            saved.metadata["threshold"],
            clusters,
        )


def _converted(example: dict[str, str], inputs: Inputs) -> dict[str, str]:
    """Models of formats 1 and 2 held their examples as they were typed."""
    cells = (cell for cell in example["excerpt"].split(", ") if masked(cell) == cell)
    excerpt = masked(example["excerpt"]) if inputs.text else ", ".join(cells)
    return {"id": masked_id(example["id"]), "excerpt": excerpt}
