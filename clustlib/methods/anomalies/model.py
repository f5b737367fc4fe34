"""The fitted detector: a judge, and the threshold frozen with it."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import pyarrow as pa

from clustlib.engine import columns
from clustlib.io.models import Saved
from clustlib.methods.anomalies.table import TableJudge
from clustlib.methods.anomalies.verdict import IS_ANOMALY, REASON, SCORE, Judge
from clustlib.methods.model import Inputs, Model


@dataclass(frozen=True)
class AnomalyModel(Model):
    kind: ClassVar[str] = "anomalies"

    inputs: Inputs
    judge: Judge
    threshold: float
    clusters: list[dict[str, Any]] = field(default_factory=list)

    @property
    def schema(self) -> pa.Schema:
        shared = [(columns.CLUSTER, pa.int32()), (columns.SKIP_REASON, pa.string())]
        return pa.schema([*shared, (SCORE, pa.float64()), (IS_ANOMALY, pa.bool_()), (REASON, pa.string())])

    def predict(self, table: pa.Table) -> pa.Table:
        return self.judge.judge(table).assignments(self.threshold)

    def saved(self) -> Saved:
        return Saved({"threshold": self.threshold}) | self.judge.saved()

    @classmethod
    def restore(cls, saved: Saved, inputs: Inputs, clusters: list[dict[str, Any]]) -> Self:
        from clustlib.methods.anomalies.text import TextJudge  # a table's executors need no segmenter

        return cls(
            inputs,
            (TextJudge if inputs.text else TableJudge).restore(saved),
            saved.facts["threshold"],
            clusters,
        )
