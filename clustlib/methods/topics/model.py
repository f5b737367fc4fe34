"""What `fcm` and `swarm` share once they have centres: the model."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.rows import Rows
from clustlib.io.models import Saved
from clustlib.io.source import Inputs
from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.distances import squared_distances
from clustlib.methods.model import Model
from clustlib.methods.stats import SUBTOPIC
from clustlib.methods.topics.projector import Projector
from clustlib.text.vectoriser import Vectoriser

NAME = "name"


@dataclass(frozen=True)
class TopicModel(Model):
    """A document belongs to the subtopic of its nearest centre, and to that subtopic's topic.

    A subclass says what else is reported about it.
    """

    own_fields: ClassVar[list[pa.Field]]

    inputs: Inputs
    vectoriser: Vectoriser
    projector: Projector
    centres: Array  # a subtopic each
    ids: Array  # of each centre's topic
    subtopic_ids: Array
    next_id: int = 0  # no topic of this model or of an earlier one has had it
    next_subtopic_id: int = 0
    parameters: dict[str, float] = field(default_factory=dict)  # what `own_columns` needs
    clusters: list[dict[str, Any]] = field(default_factory=list)

    @abstractmethod
    def own_columns(self, squared: Array) -> dict[str, pa.Array]:
        """The `own_fields`, from the squared distances to the centres."""

    @property
    def schema(self) -> pa.Schema:
        shared = [(columns.CLUSTER, pa.int32()), (NAME, pa.string()), (SUBTOPIC, pa.int32())]
        shared.append((columns.SKIP_REASON, pa.string()))
        return pa.schema([*shared, *self.own_fields, ("is_novel", pa.bool_())])

    def squared_distances(self, points: Matrix) -> Array:
        # In float64, so that how a block is cut cannot tip a close call.
        return squared_distances(points.astype(np.float64), self.centres)

    def assign(self, points: Rows) -> pa.Table:
        squared = self.squared_distances(points.usable().matrix)
        nearest, names = squared.argmin(axis=1), {each["cluster"]: each["name"] for each in self.clusters}
        found = {
            columns.CLUSTER: pa.array(self.ids[nearest], pa.int32()),
            NAME: pa.array(map(names.get, self.ids.tolist()), pa.string()).take(nearest),
            SUBTOPIC: pa.array(self.subtopic_ids[nearest], pa.int32()),
        }
        return columns.null_where_skipped(points.table, found | self.own_columns(squared))

    def predict(self, table: pa.Table) -> pa.Table:
        vectors = self.vectoriser.vectorise(table)
        assigned = self.assign(self.projector.embed(vectors))
        # A text of wholly new words is the most novel of all.
        unknown = pc.equal(assigned[columns.SKIP_REASON], "no_known_terms").fill_null(False).to_numpy()
        novel = pa.array(
            self.projector.is_novel(vectors) | unknown, mask=~(columns.usable(assigned) | unknown)
        )
        return columns.with_columns(assigned, {"is_novel": novel})

    def saved(self) -> Saved:
        own = Saved(
            {
                "next_id": self.next_id,
                "next_subtopic_id": self.next_subtopic_id,
                "parameters": self.parameters,
            },
            {"centres": self.centres, "ids": self.ids, "subtopic_ids": self.subtopic_ids},
        )
        return own | self.vectoriser.saved() | self.projector.saved()

    @classmethod
    def restore(cls, saved: Saved, inputs: Inputs, clusters: list[dict[str, Any]]) -> Self:
        return cls(
            inputs=inputs,
            vectoriser=Vectoriser.restore(saved),
            projector=Projector.restore(saved),
            centres=saved.arrays["centres"],
            ids=saved.arrays["ids"],
            subtopic_ids=saved.arrays.get("subtopic_ids", saved.arrays["ids"]),  # one level before format 3
            next_id=saved.metadata["next_id"],
            next_subtopic_id=saved.metadata.get("next_subtopic_id", 0),
            parameters=saved.metadata["parameters"],
            clusters=clusters,
        )
