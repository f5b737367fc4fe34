"""From the swarm's global bests to topics: the merge of CN103136355, and how its threshold is chosen."""

from dataclasses import dataclass

import numpy as np

from clustlib.kernels.arrays import Array
from clustlib.kernels.distances import squared_distances
from clustlib.kernels.graph import modularity, separation

_TIE = 0.03  # scores this close are equal
_THRESHOLDS = 40  # tried, evenly from none to the widest distance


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


def choose_merge(peaks: Array, shares: Array, most: int) -> tuple[Merge, list[Merge]]:
    """The finest merge that follows the graph about as well as any, and the best for each count up to `most`.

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
    merges = [by_count[count] for count in sorted(by_count) if count <= max(most, min(by_count))]
    best = max(merge.separation for merge in merges)
    return [merge for merge in merges if merge.separation >= (1 - _TIE) * best][-1], merges
