"""How many clusters: fit each candidate count on a sample, from the density seeds, and compare."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from clustlib.kernels.arrays import Array, Matrix, Sparse
from clustlib.kernels.distances import squared_distances
from clustlib.kernels.fuzzy import CMeans, mean_entropy, memberships, uniform_entropy
from clustlib.kernels.graph import link_shares, modularity

_ENTROPY_FUZZINESS = 1.9  # memberships at the default m are too hard for their entropy to tell counts apart


@dataclass(frozen=True)
class Trial:
    centres: Array
    entropy: float
    modularity: float

    @property
    def count(self) -> int:
        return len(self.centres)


@dataclass(frozen=True)
class Search:
    points: Matrix
    graph: Sparse
    cmeans: CMeans
    seeds: Callable[[int], Array]

    def trial(self, count: int) -> Trial:
        centres = self.cmeans.fit(self.points, self.seeds(count)).centres
        squared = squared_distances(self.points, centres.astype(self.points.dtype))
        entropy = mean_entropy(memberships(squared, max(_ENTROPY_FUZZINESS, self.cmeans.fuzziness)))
        return Trial(
            centres, entropy, modularity(link_shares(self.graph, squared.argmin(axis=1), len(centres)))
        )

    def by_entropy(self, counts: Iterable[int]) -> tuple[Trial, list[Trial]]:
        """As published: add a cluster until H rises, and return the count before."""
        trials: list[Trial] = []
        for count in counts:
            trials.append(self.trial(count))
            if len(trials) > 1 and trials[-1].entropy > trials[-2].entropy:
                return trials[-2], trials
        return trials[-1], trials

    def by_modularity(self, counts: range) -> tuple[Trial, list[Trial]]:
        steps = np.unique(
            np.geomspace(counts[0], min(counts[-1], max(counts[0], 30)), 16).round().astype(int)
        )
        trials = [self.trial(count) for count in steps]
        best = max(trial.modularity for trial in trials)
        close = [trial for trial in trials if trial.modularity >= best - 0.01 * abs(best)]
        return min(close, key=lambda trial: trial.entropy / uniform_entropy(trial.count)), trials
