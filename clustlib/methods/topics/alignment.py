"""Topic ids: by size in a first fit, and inherited from the earlier model's topics in a refit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from clustlib.engine.hadoop import locate
from clustlib.engine.rows import Rows
from clustlib.engine.strings import indices_in
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array
from clustlib.kernels.distances import nearest_centres
from clustlib.kernels.graph import link_shares, modularity
from clustlib.kernels.sparse import group_means, squared_lengths, unit_rows
from clustlib.methods.model import load_model
from clustlib.methods.topics.model import TopicModel
from clustlib.methods.topics.projection import ProjectedCorpus
from clustlib.settings.text import TopicSettings

_SAME_TOPIC = 0.25  # the least share of each other's documents that one topic has in two fits
_NOVEL_MEMBERS = 0.2  # a cluster is new if this share of it fits no earlier topic
_LOYALTY = 0.9  # the earlier topics stand while they have this share of a fresh fit's modularity


@dataclass(frozen=True)
class Lineage:
    ids: Array  # by centre
    next_id: int
    names: dict[int, str] = field(default_factory=dict)  # by centre, the inherited ones
    summary: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def fresh(cls, sizes: Array) -> "Lineage":
        return cls(np.argsort(np.argsort(-sizes, kind="stable")), len(sizes))


def open_previous(settings: TopicSettings) -> TopicModel | None:
    if settings.previous is None:
        return None
    model = load_model(locate(settings.previous))
    if not isinstance(model, TopicModel):
        raise InputError(f"--previous needs a model of fcm or swarm, and this one is of {model.kind}.")
    if model.projector.dimensions and not settings.vector_column:
        raise InputError("--previous was fitted on embeddings. Give --vector-column again.")
    return model


@dataclass(frozen=True)
class TopicAlignment:
    """An earlier model's view of the new corpus."""

    model: TopicModel
    projected: ProjectedCorpus
    labels: Array  # each anchor's centre in that model; -1 where it fits none

    @classmethod
    def of(cls, model: TopicModel, projected: ProjectedCorpus) -> "TopicAlignment":
        old, new = model.vectoriser.vocabulary, projected.vectoriser.vocabulary
        indices = indices_in(old.terms, new.terms)
        shared = np.flatnonzero(indices >= 0)
        weights = (
            np.ones(len(shared))
            if old.idf is None or new.idf is None
            else old.idf[indices[shared]] / new.idf[shared]
        )
        translation = sparse.csr_array((weights, (shared, indices[shared])), shape=(len(new), len(old)))
        vectors = projected.anchors.rows.matrix @ translation
        # Too little of a document's weight on known terms says nothing about its old topic.
        known = squared_lengths(vectors) > 0.25 * squared_lengths(projected.anchors.rows.matrix)
        rows = Rows(projected.anchors.rows.table, unit_rows(vectors).astype(np.float32))
        labels = nearest_centres(model.projector.project(rows), model.centres)
        return cls(model, projected, np.where(known & ~model.projector.is_novel(rows), labels, -1))

    def carry_over(self, fresh: Array, settle: Callable[[Array], Array]) -> Array:
        """The earlier topics plus the new ones among the `fresh` centres, unless those alone are far better.

        A fresh fit may cut the same documents another, equally good way, which would scatter the ids.
        """
        anchors = self.projected.anchors
        labels = nearest_centres(anchors.points, fresh)
        novel, members = (np.bincount(labels, weights, len(fresh)) for weights in (self.labels < 0, None))
        is_new = novel > _NOVEL_MEMBERS * members
        earlier = np.where(is_new[labels], -1, self.labels)
        sizes = np.bincount(earlier[earlier >= 0], minlength=len(self.model.centres))
        alive = sizes >= 0.1 * self._old_shares() * sizes.sum() + 1
        if not alive.any():
            return fresh
        inherited = group_means(anchors.points, np.where(alive[earlier], earlier, -1))
        carried = settle(np.vstack([inherited, fresh[is_new]]))

        def quality(centres: Array) -> float:
            return modularity(
                link_shares(anchors.graph, nearest_centres(anchors.points, centres), len(centres))
            )

        return carried if quality(carried) >= _LOYALTY * quality(fresh) else fresh

    def trace(self, labels: Array, sizes: Array) -> Lineage:
        """Pair old and new topics by the documents they share; the others get ids never used before."""
        from scipy.optimize import linear_sum_assignment

        old_ids, known = self.model.ids, self.labels >= 0
        shared = np.zeros((len(old_ids), len(sizes)))
        np.add.at(shared, (self.labels[known], labels[known]), 1)
        of_new = shared / np.maximum(1, np.bincount(labels, minlength=len(sizes)))
        of_old = shared / np.maximum(1, shared.sum(axis=1, keepdims=True))
        same = np.minimum(of_new, of_old) >= _SAME_TOPIC
        pairs = [pair for pair in zip(*linear_sum_assignment(-shared * same), strict=True) if same[pair]]
        ids = np.full(len(sizes), -1)
        for old, new in pairs:
            ids[new] = old_ids[old]
        born = [label for label in np.argsort(-sizes, kind="stable") if ids[label] < 0]
        ids[born] = self.model.next_id + np.arange(len(born))
        names = {cluster["cluster"]: cluster["name"] for cluster in self.model.clusters}
        summary = {
            "kept": sorted(int(old_ids[old]) for old, _ in pairs),
            "new": ids[born].tolist(),
            "ended": sorted(set(old_ids.tolist()) - set(ids.tolist())),
            "flows": [
                {"from": int(old_ids[old]), "to": int(ids[new]), "share": round(float(of_old[old, new]), 3)}
                for old, new in np.argwhere((of_old >= 0.1) & (of_new >= 0.1))
            ],
        }
        return Lineage(
            ids,
            self.model.next_id + len(born),
            {int(new): names[old_ids[old]] for old, new in pairs},
            summary,
        )

    def _old_shares(self) -> Array:
        sizes = {cluster["cluster"]: cluster["size"] for cluster in self.model.clusters}
        return np.array([sizes[id_] for id_ in self.model.ids]) / sum(sizes.values())
