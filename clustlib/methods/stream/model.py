"""A stream's live topics as a model."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.strings import places_in
from clustlib.io.models import Saved
from clustlib.kernels.affinity import Schedule
from clustlib.kernels.arrays import Array
from clustlib.kernels.sparse import renumbered, scaled, unit_rows
from clustlib.kernels.tracking import Rules, match
from clustlib.methods.model import Inputs, Model
from clustlib.methods.stream.bags import Bag, bag_of
from clustlib.methods.stream.saving import restored_state, saved_state
from clustlib.methods.stream.state import State
from clustlib.text.analysis import Analyser
from clustlib.text.vocabulary import inverse_frequencies

SIMILARITY = "similarity"
WINDOW_START = "window_start"
_NOVEL_UNDER = 0.08  # a cosine; at the link similarity most long documents of known topics would be novel


def closest_topics(bag: Bag, state: State, rules: Rules) -> tuple[Array, Array]:
    """For each row, the id of its topic (-1 if it shares a term with none) and their cosine."""
    places = places_in(state.terms, bag.terms)
    # Unknown terms count in a row's length: a text of mostly new words is far from every topic.
    idf = np.append(state.idf, inverse_frequencies(np.zeros(1), state.documents))[places]
    rows = renumbered(unit_rows(scaled(bag.rows, idf)), places, len(state.terms))
    best, cosines = match(rows, scaled(state.centres, state.idf), rules, state.power)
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
    rules: Rules
    clusters: list[dict[str, Any]]

    @property
    def schema(self) -> pa.Schema:
        types = {columns.CLUSTER: pa.int32(), columns.SKIP_REASON: pa.string(), SIMILARITY: pa.float64()}
        return pa.schema(types | {"is_novel": pa.bool_()})

    def predict(self, table: pa.Table) -> pa.Table:
        counted = self.analyser.count(table)
        bag, distinct = bag_of(counted.counts[columns.usable(counted.table)], counted.terms)
        ids, cosines = closest_topics(bag, self.state, self.rules)
        novel = {"is_novel": pa.array(cosines[distinct] < _NOVEL_UNDER)}
        judged = columns.null_where_skipped(counted.table, novel)
        return with_topics(judged, ids[distinct], cosines[distinct], "no_known_terms")

    def saved(self) -> Saved:
        return Saved({"text": self.analyser.to_json(), "rules": asdict(self.rules)}) | saved_state(self.state)

    @classmethod
    def restore(cls, saved: Saved, inputs: Inputs, clusters: list[dict[str, Any]]) -> Self:
        rules = Rules(**saved.facts["rules"] | {"schedule": Schedule(**saved.facts["rules"]["schedule"])})
        return cls(inputs, Analyser.from_json(saved.facts["text"]), restored_state(saved), rules, clusters)
