"""Two levels: a topic is a group of subtopics, and a document goes to the nearest subtopic of all.

A subtopic's centre is its topic's centre in the topic space, followed by its own in the fine space. Both
spaces thus have a say in a document's topic, and to merge topics or move a subtopic is only to relabel.
"""

from dataclasses import dataclass, replace
from math import ceil, isqrt

import numpy as np

from clustlib.engine.progress import warn
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array
from clustlib.kernels.distances import nearest_centres
from clustlib.kernels.graph import join_linked, link_shares
from clustlib.kernels.sparse import group_means
from clustlib.methods.topics.alignment import Alignment
from clustlib.methods.topics.space import Anchors

_SPARE = 1.25  # candidates for each subtopic that the user asks for, since some come to nothing


@dataclass(frozen=True)
class Hierarchy:
    topics: Array  # their centres, in the topic space
    parents: Array  # each subtopic's topic; every topic has a subtopic
    centres: Array  # the subtopics'

    @classmethod
    def flat(cls, topics: Array) -> "Hierarchy":
        """Each topic as its own only subtopic."""
        return cls(topics, np.arange(len(topics)), topics)

    def moved(self, centres: Array) -> "Hierarchy":
        """With the subtopics at these centres; where there is a fine space, only in that."""
        if centres.shape[1] > (shared := self.topics.shape[1]):
            centres = np.hstack([self.topics[self.parents], centres[:, shared:]])
        return replace(self, centres=centres)


def candidate_count(documents: int, topics: int, wanted: int | None) -> int:
    """More subtopics than there will be: √n lets their number and their size grow alike."""
    if wanted and wanted > documents:
        raise InputError(
            f"{wanted} subtopics need as many documents, and only {documents} are distinct and usable. "
            "Lower --subtopics."
        )
    return min(documents, max(isqrt(documents), 2 * topics, ceil(_SPARE * (wanted or 0))))


def subdivide(
    anchors: Anchors, topics: Array, labels: Array, wanted: int | None, earlier: Alignment | None
) -> Hierarchy:
    """From each anchor's candidate subtopic. Candidates that the neighbour graph hardly parts become one."""
    points, homes = anchors.both_points, nearest_centres(anchors.points, topics)
    labels, parents = _with_parents(labels, homes)
    vacant = np.setdiff1d(np.arange(len(topics)), homes)  # only where centres coincide
    shares = link_shares(anchors.graph, labels, len(parents))
    groups = join_linked(shares, parents, wanted and wanted - len(vacant))
    labels, parents = groups[labels], parents[np.unique(groups, return_index=True)[1]]
    if (
        earlier
        and (carried := earlier.carry_over(points, anchors.graph, group_means(points, labels))) is not None
    ):
        inherited = _with_parents(nearest_centres(points, carried), homes)
        labels, parents = inherited if wanted in (None, len(inherited[1])) else (labels, parents)
    if wanted and (found := len(parents) + len(vacant)) != wanted:
        warn(f"These documents part into {found} subtopics, not the {wanted} of --subtopics.")
    stand_ins = np.pad(topics[vacant], ((0, 0), (0, points.shape[1] - topics.shape[1])))
    centres = np.vstack([group_means(points, labels), stand_ins])
    return Hierarchy(topics, np.concatenate([parents, vacant]), centres).moved(centres)


def _with_parents(labels: Array, homes: Array) -> tuple[Array, Array]:
    """Labels without gaps, and the topic that holds most of each. A topic that wins none becomes one."""

    def votes(own: Array) -> tuple[Array, Array]:
        own = np.unique(own, return_inverse=True)[1]
        counts = np.zeros((own.max() + 1, homes.max() + 1), int)
        np.add.at(counts, (own, homes), 1)
        return own, counts.argmax(axis=1)

    labels, parents = votes(labels)
    return votes(np.where(np.isin(homes, parents), labels, len(parents) + homes))
