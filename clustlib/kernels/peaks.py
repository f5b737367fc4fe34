"""From the swarm's global bests to topics: the merge of CN103136355, and how its threshold is chosen."""

from dataclasses import dataclass

import numpy as np

from clustlib.kernels.arrays import Array
from clustlib.kernels.distances import squared_distances
from clustlib.kernels.graph import modularity, separation

_TIE = 0.03  # scores this close are equal
_THRESHOLDS = 40
# A peak stays apart if it is small, holds its own links, and sends the others not mainly to its group.
_SMALL, _COHESIVE, _BOUND = 0.04, 0.35, 0.6


@dataclass(frozen=True, eq=False)
class Merge:
    threshold: float
    groups: Array  # by peak
    modularity: float
    separation: float

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1


def gather(peaks: Array, threshold: float) -> Array:
    """A group for each peak: the first one left takes all that are within the threshold of it."""
    near, groups = squared_distances(peaks, peaks) < threshold**2, np.full(len(peaks), -1)
    for first in range(len(peaks)):
        if groups[first] < 0:
            groups[(groups < 0) & near[first]] = groups[first] = groups.max() + 1
    return groups


def choose_merge(peaks: Array, shares: Array) -> tuple[Merge, list[Merge]]:
    """The finest merge that follows the graph about as well as any, and the best one for each count.

    `shares` are the link shares among the peaks' documents.
    """
    by_count: dict[int, Merge] = {}
    widest = np.sqrt(squared_distances(peaks, peaks).max())
    for threshold in np.linspace(0, widest, _THRESHOLDS, endpoint=False):
        groups = gather(peaks, threshold)
        members = np.eye(groups.max() + 1)[groups]
        merged = members.T @ shares @ members
        merge = Merge(float(threshold), groups, modularity(merged), separation(merged))
        if merge.count not in by_count or merge.separation > by_count[merge.count].separation:
            by_count[merge.count] = merge
    merges = sorted(by_count.values(), key=lambda merge: merge.count)
    best = max(merge.separation for merge in merges)
    return [merge for merge in merges if merge.separation >= (1 - _TIE) * best][-1], merges


def spare_small(groups: Array, shares: Array) -> Array:
    """The groups, with each small peak that is a topic of its own set apart again.

    A part of a larger topic links out to the rest of that topic; a topic of its own links out anywhere.
    """
    sizes, own = shares.sum(axis=1), np.diag(shares)
    to_group = (shares * np.equal.outer(groups, groups)).sum(axis=1) - own
    apart = (sizes < _SMALL) & (own > _COHESIVE * sizes) & (to_group <= _BOUND * (sizes - own))
    return np.unique(np.where(apart, len(groups) + np.arange(len(groups)), groups), return_inverse=True)[1]
