"""A stream's live topics as a model."""

from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.strings import indices_in
from clustlib.io.models import Saved
from clustlib.io.source import Inputs
from clustlib.kernels.affinity import Schedule
from clustlib.kernels.arrays import Array
from clustlib.kernels.sparse import renumbered, scaled, unit_rows
from clustlib.kernels.tracking import TrackerParams, match
from clustlib.methods.model import Model
from clustlib.methods.stream.saving import restored_state, saved_state
from clustlib.methods.stream.state import State
from clustlib.methods.stream.window_matrix import WindowMatrix, window_matrix
from clustlib.text.analysis import Analyser, Counted
from clustlib.text.vocabulary import inverse_frequencies

SIMILARITY = "similarity"
WINDOW_START = "window_start"
_NOVEL_UNDER = 0.08  # a cosine; at the link similarity most long documents of known topics would be novel


def closest_topics(matrix: WindowMatrix, state: State, params: TrackerParams) -> tuple[Array, Array]:
    """For each row, the id of its topic (-1 if it shares a term with none) and their cosine."""
    indices = indices_in(state.terms, matrix.terms)
    # Unknown terms count in a row's length: a text of mostly new words is far from every topic.
    idf = np.append(state.idf, inverse_frequencies(np.zeros(1), state.documents))[indices]
    rows = renumbered(unit_rows(scaled(matrix.rows, idf)), indices, len(state.terms))
    best, cosines = match(rows, scaled(state.centres, state.idf), params, state.power)
    return np.append(state.topics["id"], -1)[best], cosines


def with_topics(table: pa.Table, ids: Array, similarities: Array, otherwise: str) -> pa.Table:
    """The table plus `cluster` and `similarity`, given for its usable rows; an id of -1 skips its row."""
    unplaced = np.zeros(table.num_rows, bool)
    unplaced[columns.usable(table)] = ids < 0
    found = {
        columns.CLUSTER: pa.array(ids[ids >= 0], pa.int32()),
        SIMILARITY: pa.array(similarities[ids >= 0].astype(np.float64).round(4)),
    }
    return columns.null_where_skipped(columns.skipping(table, unplaced, otherwise), found)


@dataclass(frozen=True)
class StreamModel(Model):
    kind: ClassVar[str] = "stream"

    inputs: Inputs
    analyser: Analyser
    state: State
    params: TrackerParams
    clusters: list[dict[str, Any]]

    @property
    def schema(self) -> pa.Schema:
        types = {columns.CLUSTER: pa.int32(), columns.SKIP_REASON: pa.string(), SIMILARITY: pa.float64()}
        return pa.schema(types | {"is_novel": pa.bool_()})

    def count(self, table: pa.Table) -> Counted:
        return replace(self.analyser, glossary=self.state.glossary).count(table)

    def predict(self, table: pa.Table) -> pa.Table:
        counted = self.count(table)
        matrix, distinct = window_matrix(counted.counts[columns.usable(counted.table)], counted.terms)
        ids, cosines = closest_topics(matrix, self.state, self.params)
        novel = {"is_novel": pa.array(cosines[distinct] < _NOVEL_UNDER)}
        fitted = columns.null_where_skipped(counted.table, novel)
        return with_topics(fitted, ids[distinct], cosines[distinct], "no_known_terms")

    def saved(self) -> Saved:
        return Saved({"text": self.analyser.to_json(), "rules": asdict(self.params)}) | saved_state(
            self.state
        )

    @classmethod
    def restore(cls, saved: Saved, inputs: Inputs, clusters: list[dict[str, Any]]) -> Self:
        params = TrackerParams(
            **saved.metadata["rules"] | {"schedule": Schedule(**saved.metadata["rules"]["schedule"])}
        )
        return cls(
            inputs, Analyser.from_json(saved.metadata["text"]), restored_state(saved), params, clusters
        )
