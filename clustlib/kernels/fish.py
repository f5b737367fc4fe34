"""The artificial fish swarm of CN103136355. A fish is a point; its fitness is the documents in its view."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.distances import nearest_centres, squared_distances, weighted_sums
from clustlib.kernels.sparse import unit_rows

BEHAVIOURS = ("prey", "swarm", "follow")


def counts_in_view(points: Matrix, weights: Array, states: Array, visual: float) -> Array:
    """For each state, the weight of one block's points within `visual`; it adds up over blocks."""
    return weighted_sums(
        points, weights, len(states), lambda some: squared_distances(some, states) < visual**2
    )


@dataclass
class School:
    """The fish and the K global bests, each with its fitness."""

    fish: Array
    fitness: Array
    bests: Array
    best_fitness: Array
    taken: Counter[str] = field(default_factory=Counter)  # the moves that were kept, by behaviour


@dataclass(frozen=True)
class Swarm:
    visual: float
    step: float
    tries: int
    crowding: float  # δ
    count: Callable[[Array], Array]  # `counts_in_view` over all the documents
    look: Callable[[Array, np.random.Generator], Array]  # for each state, a random one in its view
    rng: np.random.Generator

    def fitness(self, states: Array) -> Array:
        return self.count(states) / (np.pi * self.visual**2)

    def start(self, fish: Array, bests: Array) -> School:
        fitness, best_fitness = np.split(self.fitness(np.vstack([fish, bests])), [len(fish)])
        return School(fish.copy(), fitness, bests.copy(), best_fitness)

    def move(self, school: School, movers: Array) -> None:
        """Move those fish at once: every target and step is scored in one call, before any is chosen."""
        fish, fitness = school.fish[movers], school.fitness[movers]
        in_view = squared_distances(fish, school.fish) < self.visual**2
        in_view[np.arange(len(movers)), movers] = False
        companions = in_view.sum(axis=1)
        centre = (in_view @ school.fish + fish) / (companions[:, None] + 1)
        leader = np.where(in_view, school.fitness, -1).argmax(axis=1)
        prey = [self.look(fish, self.rng) for _ in range(self.tries)]
        targets = np.stack([*prey, centre, school.fish[leader]])
        to_best = school.bests[nearest_centres(fish, school.bests)] - fish
        steps = [fish + self._stride(target - fish + to_best, self.step) for target in targets]
        steps.append(fish + self._stride(self.rng.standard_normal(fish.shape), self.visual))

        scores = self.fitness(np.vstack([*targets[:-1], *steps])).reshape(-1, len(movers))
        seen, reached = (
            np.vstack([scores[: self.tries + 1], school.fitness[leader]]),
            scores[self.tries + 1 :],
        )
        better = seen > fitness
        # Rows of `steps`: the first try that found something better, else the random move.
        preyed = np.where(better[:-2].any(axis=0), better[:-2].argmax(axis=0), len(steps) - 1)
        roomy = better[-2:] & (companions > 0) & (seen[-2:] > self.crowding * fitness * companions)
        options = np.stack([preyed, *np.where(roomy, self.tries + np.arange(2)[:, None], preyed)])
        outcomes = np.take_along_axis(reached, options, axis=0)
        for place, behaviour in enumerate(outcomes.argmax(axis=0)):
            if outcomes[behaviour, place] > fitness[place]:
                school.taken[BEHAVIOURS[behaviour]] += 1
                school.fish[movers[place]] = steps[options[behaviour, place]][place]
                school.fitness[movers[place]] = outcomes[behaviour, place]
        self._update_bests(school, movers)

    def _stride(self, directions: Array, longest: float) -> Array:
        return unit_rows(directions) * (longest * self.rng.random((len(directions), 1)))

    def _update_bests(self, school: School, movers: Array) -> None:
        for mover, best in zip(movers, nearest_centres(school.fish[movers], school.bests), strict=True):
            if school.fitness[mover] > school.best_fitness[best]:
                school.bests[best], school.best_fitness[best] = school.fish[mover], school.fitness[mover]


def look_anywhere(visual: float, states: Array, rng: np.random.Generator) -> Array:
    """As published: any direction. In many dimensions nearly all of them lead away from the documents."""
    return states + unit_rows(rng.standard_normal(states.shape)) * visual * rng.random((len(states), 1))


def look_among(points: Array, visual: float, states: Array, rng: np.random.Generator) -> Array:
    """The mean of a random half of the documents in view."""
    squared = squared_distances(states.astype(points.dtype), points)
    picked = (squared < visual**2) & (rng.random(squared.shape, np.float32) < 0.5)
    picked[np.arange(len(states)), squared.argmin(axis=1)] = True
    return (picked.astype(points.dtype) @ points) / picked.sum(axis=1, keepdims=True)
