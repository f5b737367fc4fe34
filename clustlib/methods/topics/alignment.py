"""The ids of topics and subtopics: by size in a first fit, and inherited in a refit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from clustlib.engine import columns
from clustlib.engine.hadoop import locate
from clustlib.engine.rows import Rows
from clustlib.engine.strings import indices_in
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array, Matrix, Sparse
from clustlib.kernels.distances import nearest_centres
from clustlib.kernels.graph import link_shares, modularity
from clustlib.kernels.sparse import group_means, squared_lengths, unit_rows
from clustlib.methods.model import load_model
from clustlib.methods.stats import SUBTOPIC
from clustlib.methods.topics.model import TopicModel
from clustlib.methods.topics.projection import ProjectedCorpus
from clustlib.settings.text import TopicSettings

_SAME_TOPIC = 0.25  # the least share of each other's documents that one topic has in two fits
_NOVEL_MEMBERS = 0.2  # a cluster is new if this share of it fits no earlier topic; 3% of any corpus do not
_LOYALTY = 0.9  # the earlier topics stand while they have this share of a fresh fit's modularity


@dataclass(frozen=True)
class Lineage:
    """Of one level."""

    ids: Array  # by label
    next_id: int
    names: dict[int, str] = field(default_factory=dict)  # by label, the inherited ones
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Alignment:
    """One level of an earlier model, and its view of the new corpus."""

    ids: Array
    entries: list[dict[str, Any]]  # in the same order, as in clusters.json
    next_id: int
    labels: Array  # each anchor's place among them; -1 where it fits none

    @classmethod
    def of(cls, entries: list[dict[str, Any]], key: str, next_id: int, found: Array) -> "Alignment":
        """`found` has each anchor's id, or -1."""
        entries = sorted(entries, key=lambda entry: entry[key])
        ids = np.array([entry[key] for entry in entries])
        return cls(ids, entries, next_id, np.where(found < 0, -1, np.searchsorted(ids, found)))

    def carry_over(
        self, points: Matrix, graph: Sparse, fresh: Array, settle: Callable[[Array], Array] = np.asarray
    ) -> Array | None:
        """The earlier clusters plus the new ones among the `fresh` centres; None if those are far better.

        A fresh fit may cut the same documents another, equally good way, which would scatter the ids.
        """
        labels = nearest_centres(points, fresh)
        novel, members = (np.bincount(labels, weights, len(fresh)) for weights in (self.labels < 0, None))
        is_new = novel > _NOVEL_MEMBERS * members
        earlier = np.where(is_new[labels], -1, self.labels)
        sizes = np.bincount(earlier[earlier >= 0], minlength=len(self.ids))
        old_sizes = np.array([entry["size"] for entry in self.entries])
        # One that has shrunk to a tenth of its share holds only strays.
        alive = sizes >= 0.1 * old_sizes / old_sizes.sum() * sizes.sum() + 1
        if not alive.any():
            return None
        inherited = group_means(points, np.where(alive[earlier], earlier, -1))
        carried = settle(np.vstack([inherited, fresh[is_new]]))

        def quality(centres: Array) -> float:
            return modularity(link_shares(graph, nearest_centres(points, centres), len(centres)))

        return carried if quality(carried) >= _LOYALTY * quality(fresh) else None

    def trace(self, labels: Array, order: Array) -> Lineage:
        """Pair old and new clusters by the documents they share. The others get unused ids, in `order`."""
        from scipy.optimize import linear_sum_assignment

        known, shared = self.labels >= 0, np.zeros((len(self.ids), len(order)))
        np.add.at(shared, (self.labels[known], labels[known]), 1)
        of_new = shared / np.maximum(1, np.bincount(labels, minlength=len(order)))
        of_old = shared / np.maximum(1, shared.sum(axis=1, keepdims=True))
        same = np.minimum(of_new, of_old) >= _SAME_TOPIC
        pairs = [pair for pair in zip(*linear_sum_assignment(-shared * same), strict=True) if same[pair]]
        ids = np.full(len(order), -1)
        for old, new in pairs:
            ids[new] = self.ids[old]
        born = order[ids[order] < 0]
        ids[born] = self.next_id + np.arange(len(born))
        summary = {
            "kept": sorted(int(self.ids[old]) for old, _ in pairs),
            "new": ids[born].tolist(),
            "ended": sorted(set(self.ids.tolist()) - set(ids.tolist())),
            "flows": [
                {"from": int(self.ids[old]), "to": int(ids[new]), "share": round(float(of_old[old, new]), 3)}
                for old, new in np.argwhere((of_old >= 0.1) & (of_new >= 0.1))
            ],
        }
        names = {int(new): self.entries[old]["name"] for old, new in pairs}
        return Lineage(ids, self.next_id + len(born), names, summary)


@dataclass(frozen=True)
class Earlier:
    """The levels that the model of `--previous` has: none without one, no subtopics before format 3."""

    topics: Alignment | None = None
    subtopics: Alignment | None = None

    @classmethod
    def of(cls, model: TopicModel | None, projected: ProjectedCorpus) -> "Earlier":
        if model is None:
            return cls()
        rows, known = _translated(projected, model)
        nearest = nearest_centres(model.projector.project(rows), model.centres)
        fits = known & ~model.projector.is_novel(rows)
        topics, subtopics = (np.where(fits, ids[nearest], -1) for ids in (model.ids, model.subtopic_ids))
        listed = [each for cluster in model.clusters for each in cluster.get("subtopics", [])]
        return cls(
            Alignment.of(model.clusters, columns.CLUSTER, model.next_id, topics),
            Alignment.of(listed, SUBTOPIC, model.next_subtopic_id, subtopics) if listed else None,
        )


def numbered(labels: Array, order: Array, earlier: Alignment | None) -> Lineage:
    """Ids for the clusters of the anchors' `labels`. New ones are given out in `order`."""
    return earlier.trace(labels, order) if earlier else Lineage(np.argsort(order), len(order))


def open_previous(settings: TopicSettings) -> TopicModel | None:
    if settings.previous is None:
        return None
    model = load_model(locate(settings.previous))
    if not isinstance(model, TopicModel):
        raise InputError(f"--previous needs a model of fcm or swarm, and this one is of {model.kind}.")
    if model.projector.dimensions and not settings.vector_column:
        raise InputError("--previous was fitted on embeddings. Give --vector-column again.")
    return model


def _translated(projected: ProjectedCorpus, model: TopicModel) -> tuple[Rows, Array]:
    """The anchors in the model's terms, and whether each has enough of its weight on those to be placed."""
    old, new, rows = model.vectoriser.vocabulary, projected.vectoriser.vocabulary, projected.anchors.rows
    indices = indices_in(old.terms, new.terms)
    shared = np.flatnonzero(indices >= 0)
    weights = (
        np.ones(len(shared))
        if old.idf is None or new.idf is None
        else old.idf[indices[shared]] / new.idf[shared]
    )
    vectors = rows.matrix @ sparse.csr_array((weights, (shared, indices[shared])), (len(new), len(old)))
    known = squared_lengths(vectors) > 0.25 * squared_lengths(rows.matrix)
    return Rows(rows.table, unit_rows(vectors).astype(np.float32)), known
