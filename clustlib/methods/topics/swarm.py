"""`swarm`: which step of CN103136355 runs in which pass."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.progress import stage, warn
from clustlib.errors import InputError
from clustlib.io.source import Inputs
from clustlib.kernels import fish, peaks, thresholds
from clustlib.kernels.arrays import Array, Matrix, ranks_among_equals
from clustlib.kernels.distances import dense, nearest_centres, squared_distances
from clustlib.kernels.graph import link_shares
from clustlib.kernels.sparse import group_means, unit_rows
from clustlib.methods.model import Fit
from clustlib.methods.topics.alignment import Earlier, open_previous
from clustlib.methods.topics.describe import finish_fit
from clustlib.methods.topics.model import TopicModel
from clustlib.methods.topics.projection import ProjectedCorpus, project_corpus
from clustlib.methods.topics.space import Anchors
from clustlib.methods.topics.subtopics import Hierarchy, candidate_count, subdivide
from clustlib.settings.swarm import SwarmSettings

PUBLISHED_DOCUMENTS = 2000
_PARTITIONED = 3000  # documents in the sample that gives the initial clusters; the cost is quadratic
_NEAR_SHARE = 0.01  # of the sample: what a fish sees, and so about the smallest subtopic
_MOST_FISH = 200  # by default; each costs ten distances a row in every pass


@dataclass(frozen=True)
class SwarmModel(TopicModel):
    kind: ClassVar[str] = "swarm"
    own_fields: ClassVar[list[pa.Field]] = [pa.field("distance", pa.float64())]

    def own_columns(self, squared: Array) -> dict[str, pa.Array]:
        return {"distance": pa.array(np.sqrt(squared.min(axis=1)))}


def fit_swarm(tables: Blocks[pa.Table], inputs: Inputs, settings: SwarmSettings) -> Fit:
    previous = open_previous(settings)
    published = settings.form == "published"
    if published and tables.reduce(len) > PUBLISHED_DOCUMENTS:
        raise InputError(
            f"The published form is serial and quadratic, and takes at most {PUBLISHED_DOCUMENTS:,} rows. "
            "Select fewer with --where, or use the defaults."
        )
    projected = project_corpus(tables, settings)
    anchors, earlier = projected.anchors, Earlier.of(previous, projected)
    points = anchors.both_points[:, projected.finest_axes]
    with stage("partition"):
        sample = points[:_PARTITIONED]
        initial = _initial_partition(sample, candidate_count(len(anchors), 1, settings.subtopics), settings)
    with stage("swarm"):
        school, summary = _swim(projected, sample, initial, settings)
    with stage("merge"):
        # Each peak then takes in its lesser neighbours, not the other way round.
        bests = school.bests if published else school.bests[np.argsort(-school.best_fitness, kind="stable")]
        labels = nearest_centres(points, bests)
        if published and anchors.fine_points is None:
            groups, merged = _merge(bests, labels, anchors, settings)
            topics = group_means(bests, groups)
        else:
            labels = np.unique(labels, return_inverse=True)[1]
            groups, merged = _merge(unit_rows(group_means(anchors.points, labels)), labels, anchors, settings)
            topics = group_means(anchors.points, groups[labels])
        if earlier.topics:
            carried = earlier.topics.carry_over(
                anchors.points, anchors.graph, topics, partial(_centred, anchors)
            )
            topics = topics if carried is None else carried
        hierarchy = (
            Hierarchy.flat(topics)
            if published and anchors.fine_points is None and not settings.subtopics
            else subdivide(anchors, topics, labels, settings.subtopics, earlier.subtopics)
        )
    if len(topics) > max(10, len(anchors) / 2):
        warn("The run is degenerate: nearly every document is a cluster of its own.")
    return finish_fit(SwarmModel, projected, hierarchy, inputs, earlier, summary | merged)


def _initial_partition(sample: Matrix, least: int, settings: SwarmSettings) -> Array:
    """At least `least` groups: where the thresholds give fewer, documents left over are groups of one."""
    similarities = dense(unit_rows(sample) @ unit_rows(sample).T)
    if settings.form == "published":
        return thresholds.equivalence_classes(thresholds.close_sets(similarities))
    # The drop is sought around the size of a subtopic.
    share = _NEAR_SHARE
    sets = thresholds.close_sets(similarities, stride=share / 2, deepest=3 * share)
    groups = thresholds.mutual_groups(sets, smallest=max(2, int(share / 4 * len(sets))))
    spare = np.argsort(groups >= 0, kind="stable")[: max(0, least - groups.max() - 1)]
    groups[spare] = groups.max() + 1 + np.arange(len(spare))
    return np.where(groups < 0, -1, np.searchsorted(np.unique(groups[groups >= 0]), groups))


def _swim(
    projected: ProjectedCorpus, sample: Matrix, initial: Array, settings: SwarmSettings
) -> tuple[fish.School, dict[str, Any]]:
    published = settings.form == "published"
    visual = settings.visual or _visual(sample)
    swarm = fish.Swarm(
        visual=visual,
        step=settings.step or visual / 2,
        tries=settings.tries,
        crowding=settings.crowding,
        count=_counter(projected, visual, published),
        look=partial(fish.look_anywhere, visual) if published else partial(fish.look_among, sample, visual),
        rng=np.random.default_rng(settings.seed),
    )
    bests = group_means(sample, initial)
    starts = _in_turn(initial)[: settings.fish or min(2 * len(bests), _MOST_FISH)]
    school = swarm.start(dense(sample[starts]).astype(np.float64), bests)
    everyone = np.arange(len(starts))
    for _ in range(settings.iterations):
        for movers in everyone[:, None] if published else [everyone]:
            swarm.move(school, movers)
    return school, {
        "iterations": settings.iterations,
        "initial_clusters": len(bests),
        "fish": len(starts),
        "visual": round(visual, 4),
        "step": round(swarm.step, 4),
        "moves": {name: school.taken[name] for name in fish.BEHAVIOURS},
    }


def _visual(sample: Matrix) -> float:
    """The typical distance to a document's nearest hundredth of the sample."""
    squared = np.sort(squared_distances(sample[:500], sample), axis=1)
    rank = min(squared.shape[1] - 1, max(3, round(_NEAR_SHARE * squared.shape[1])))
    return max(1e-3, float(np.sqrt(np.median(squared[:, rank]))))


def _in_turn(groups: Array) -> Array:
    """The grouped documents' places: the first of every group, then the second, and so on."""
    order = np.argsort(groups, kind="stable")[(groups < 0).sum() :]
    ranks = ranks_among_equals(groups[order])
    return order[np.argsort(ranks, kind="stable")]


def _counter(projected: ProjectedCorpus, visual: float, published: bool) -> Callable[[Array], Array]:
    """How many documents each state has in view: one pass over all rows a call."""
    points = projected.weighted_points(projected.finest_axes, discount_copies=not published)
    if published:
        points = LocalBlocks(points.collect())  # a Spark job for each fish would take hours
    # Rounded, so that the order of summing cannot decide between two equally fit states.
    return lambda states: points.reduce(lambda block: fish.counts_in_view(*block, states, visual)).round(6)


def _merge(
    bests: Array, labels: Array, anchors: Anchors, settings: SwarmSettings
) -> tuple[Array, dict[str, Any]]:
    """A topic for each of the peaks, to which `labels` assign the anchors."""
    threshold, curve = settings.merge_threshold, []
    if threshold is None:
        shares = link_shares(anchors.graph, labels, len(bests))
        chosen, merges = peaks.choose_merge(bests, shares, settings.subtopics or len(bests))
        threshold = chosen.threshold
        curve = [
            {
                "clusters": each.count,
                "modularity": round(each.modularity, 4),
                "separation": round(each.separation, 4),
            }
            for each in merges
        ]
    groups = peaks.gather(bests, threshold)
    summary = {
        "merge_threshold": round(threshold, 4),
        "merged_clusters": int(groups.max()) + 1,
        "search": curve,
    }
    return groups, summary


def _centred(anchors: Anchors, centres: Array) -> Array:
    return group_means(anchors.points, nearest_centres(anchors.points, centres))
