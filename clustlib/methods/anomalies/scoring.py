"""What a scorer, of tables or of text, says about a block of rows."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.io.models import Saved
from clustlib.io.source import Inputs
from clustlib.kernels.arrays import Array

SCORE, IS_ANOMALY, KIND, REASON = "score", "is_anomaly", "anomaly_kind", "reason"
DEFAULT_THRESHOLD = 1.0  # scorers scale their scores to this
LEAST_ROWS = 10


class ScoredBatch(NamedTuple):
    """The arrays have an entry for every row; that of a skipped row means nothing."""

    table: pa.Table
    clusters: Array
    scores: Array
    explain: Callable[[Array], tuple[list[str], list[str]]]  # those rows' kinds and reasons; slow

    def usable_scores(self) -> Array:
        return self.scores[columns.usable(self.table)]

    def assignments(self, threshold: float) -> pa.Table:
        skipped = ~columns.usable(self.table)
        flagged = (self.scores >= threshold) & ~skipped
        kinds, reasons = self.explain(np.flatnonzero(flagged)) if flagged.any() else ([], [])
        places = pa.array(np.cumsum(flagged) - 1, mask=~flagged)
        added = {
            columns.CLUSTER: pa.array(self.clusters, pa.int32(), mask=skipped),
            SCORE: pa.array(self.scores, pa.float64(), mask=skipped),
            IS_ANOMALY: pa.array(flagged, mask=skipped),
            REASON: pa.array(reasons, pa.string()).take(places),
            KIND: pa.array(kinds, pa.string()).take(places),
        }
        return columns.with_columns(self.table, added)


class Scorer(Protocol):
    def score(self, table: pa.Table) -> ScoredBatch: ...

    def saved(self) -> Saved: ...


class ScoredInput(NamedTuple):
    """A fitted scorer, and what its fit knows of the input."""

    scorer: Scorer
    inputs: Inputs
    batches: Blocks[ScoredBatch]  # of every row; map them at once, for they cannot be stored
    sample: Rows  # points, with `id`, `cluster` and `EXCERPT`; the most typical first
    keywords: list[list[str]]  # by cluster
    summary: dict[str, Any]


def require_rows(count: int, what: str = "rows") -> None:
    if count < LEAST_ROWS:
        raise InputError(
            f"Too few usable {what} to learn what is usual: {count}, where at least {LEAST_ROWS} are needed. "
            "Give more, or score these with an earlier model: clustlib predict --model RUN/model."
        )
