"""How many clusters, and which: candidate counts are fitted on a sample and compared."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from clustlib.kernels.arrays import Array, Matrix, Sparse
from clustlib.kernels.distances import nearest_centres, squared_distances
from clustlib.kernels.fuzzy import CMeans, mean_entropy, memberships, uniform_entropy
from clustlib.kernels.graph import link_shares, modularity, separation

_ENTROPY_FUZZINESS = 1.9  # memberships at the default m are too hard for their entropy to tell counts apart
_EVERY_COUNT = 40  # up to here every count is tried; above, steps of about a tenth
_TIE = 0.03  # scores this close are equal
_FITTED_POINTS, _POINTS_A_CLUSTER = 8000, 100  # the larger is enough to rank counts; all would only be slower


@dataclass(frozen=True, eq=False)
class Trial:
    centres: Array
    entropy: float
    modularity: float
    separation: float

    @property
    def count(self) -> int:
        return len(self.centres)

    @property
    def relative_entropy(self) -> float:
        """H alone only grows with the count."""
        return self.entropy / uniform_entropy(self.count)


@dataclass(frozen=True)
class Search:
    points: Matrix  # in random order, so that the first few are a sample
    weights: Array
    graph: Sparse
    cmeans: CMeans
    seeds: Callable[[int], Array]

    def by_entropy(self, counts: Iterable[int]) -> tuple[Trial, list[Trial]]:
        """As published: reseed with one more cluster until H rises, and return the count before."""
        trials: list[Trial] = []
        for count in counts:
            trials.append(self._judged(self.cmeans.fit(self.points, self.seeds(count)).centres))
            if len(trials) > 1 and trials[-1].entropy > trials[-2].entropy:
                return trials[-2], trials
        return trials[-1], trials

    def by_modularity(self, counts: range) -> tuple[Trial, list[Trial]]:
        """The lowest relative entropy among the counts that follow the graph best; of equals, the most."""
        fewest, most = counts[0], counts[-1]
        if fewest == most:
            chosen = self._best_start(fewest, [])
            return chosen, [chosen]
        first = range(fewest, min(most, max(_EVERY_COUNT, 2 * fewest)) + 1)
        trials = [self._judged(centres) for centres in self._merged_down(first)]
        if first[-1] < most and trials[0] in _near_best(trials):
            # Still no worse at the top: a corpus of very many topics.
            trials += [self._judged(centres) for centres in self._merged_down(range(first[-1] + 1, most + 1))]
        near = _near_best(trials)
        lowest = min(trial.relative_entropy for trial in near)
        chosen = max((t for t in near if t.relative_entropy <= (1 + _TIE) * lowest), key=lambda t: t.count)
        return self._best_start(chosen.count, [chosen.centres]), trials

    def _merged_down(self, counts: range) -> Iterator[Array]:
        """From the most density seeds down; each count starts from the last one's merged centres."""
        centres = self._rough(self.seeds(counts[-1]))
        while True:
            yield centres
            if len(centres) <= counts[0]:
                return
            step = 1 if len(centres) <= _EVERY_COUNT + 1 else len(centres) // 10
            centres = self._rough(self._merged(centres, max(counts[0], len(centres) - step)))

    def _best_start(self, count: int, starts: list[Array]) -> Trial:
        """Density seeds alone may split a large topic and join two small ones; more, merged, don't."""
        spare = {count, count + 1, count + max(2, count // 2), min(3 * count + 6, count + 100)}
        starts = starts + [self._merged(self._rough(self.seeds(seeds)), count) for seeds in sorted(spare)]
        points, weights = self._sample(count)
        fitted = [self.cmeans.fit(points, start, weights).centres for start in starts]
        best = min(fitted, key=lambda centres: weights @ squared_distances(points, centres).min(axis=1))
        return self._judged(self.cmeans.fit(self.points, best).centres)

    def _rough(self, start: Array) -> Array:
        points, weights = self._sample(len(start))
        return self.cmeans.rough().fit(points, start, weights).centres

    def _merged(self, centres: Array, count: int) -> Array:
        points, weights = self._sample(len(centres))
        return merge_closest(
            centres, np.bincount(nearest_centres(points, centres), weights, len(centres)), count
        )

    def _sample(self, count: int) -> tuple[Matrix, Array]:
        size = max(_FITTED_POINTS, _POINTS_A_CLUSTER * count)
        return self.points[:size], self.weights[:size]

    def _judged(self, centres: Array) -> Trial:
        shares = link_shares(self.graph, nearest_centres(self.points, centres), len(centres))
        squared = squared_distances(self._sample(0)[0], centres.astype(self.points.dtype))
        fuzziness = max(_ENTROPY_FUZZINESS, self.cmeans.fuzziness)
        return Trial(
            centres, mean_entropy(memberships(squared, fuzziness)), modularity(shares), separation(shares)
        )


def merge_closest(centres: Array, masses: Array, count: int) -> Array:
    """Ward's rule: join the two centres whose union adds the least squared error, until `count` are left."""
    centres, masses = centres.astype(np.float64), masses + 1e-9
    while len(centres) > count:
        costs = squared_distances(centres, centres) / np.add.outer(1 / masses, 1 / masses)
        np.fill_diagonal(costs, np.inf)
        pair = list(np.unravel_index(costs.argmin(), costs.shape))
        centres[pair[0]], masses[pair[0]] = np.average(centres[pair], 0, masses[pair]), masses[pair].sum()
        centres, masses = np.delete(centres, pair[1], axis=0), np.delete(masses, pair[1])
    return centres


def _near_best(trials: list[Trial]) -> list[Trial]:
    best = max(trial.separation for trial in trials)
    return [trial for trial in trials if trial.separation >= (1 - _TIE) * best]
