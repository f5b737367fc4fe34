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
from clustlib.kernels.graph import link_shares, links
from clustlib.kernels.sparse import group_means, top_per_row, unit_rows
from clustlib.methods.model import Fit
from clustlib.methods.topics.alignment import TopicAlignment, open_previous
from clustlib.methods.topics.describe import finish_fit
from clustlib.methods.topics.model import TopicModel
from clustlib.methods.topics.projection import ProjectedCorpus, project_corpus
from clustlib.methods.topics.space import Anchors
from clustlib.settings.swarm import SwarmSettings

PUBLISHED_DOCUMENTS = 2000
_PARTITIONED = 3000  # documents in the sample that gives the initial clusters
_NEAR_SHARE = 0.01  # of the sample: the stride of the drop, and what a fish sees
_SMALLEST_SHARE = 0.005
_MOST_FISH = 200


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
    anchors = projected.anchors
    with stage("partition"):
        sample = anchors.points[:_PARTITIONED]
        initial = _initial_partition(sample, published)
    with stage("swarm"):
        school, summary = _swim(projected, sample, initial, settings)
    with stage("merge"):
        centres, merged = _merge(school, anchors, settings)
        alignment = TopicAlignment.of(previous, projected) if previous else None
        if alignment:
            centres = alignment.carry_over(centres, partial(_centred, anchors))
    if len(centres) > max(10, len(anchors) / 2):
        warn("The run is degenerate: nearly every document is a cluster of its own.")
    return finish_fit(SwarmModel, projected, centres, inputs, alignment, summary | merged)


def _initial_partition(sample: Matrix, published: bool) -> Array:
    similarities = dense(unit_rows(sample) @ unit_rows(sample).T)
    if published:
        return thresholds.equivalence_classes(thresholds.close_sets(similarities))
    sets = thresholds.close_sets(similarities, stride=_NEAR_SHARE, deepest=0.5)
    groups = thresholds.mutual_groups(sets, smallest=max(2, int(_SMALLEST_SHARE * len(sets))))
    return groups if groups.max() >= 1 else np.arange(len(sets)) % _MOST_FISH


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
    points = projected.weighted_points(discount_copies=not published)
    if published:
        points = LocalBlocks(points.collect())  # a Spark job for each fish would take hours
    # Rounded, so that the order of summing cannot decide between two equally fit states.
    return lambda states: points.reduce(lambda block: fish.counts_in_view(*block, states, visual)).round(6)


def _merge(school: fish.School, anchors: Anchors, settings: SwarmSettings) -> tuple[Array, dict[str, Any]]:
    published = settings.form == "published"
    # Each peak then takes in its lesser neighbours, not the other way round.
    bests = (
        school.bests
        if published
        else unit_rows(school.bests[np.argsort(-school.best_fitness, kind="stable")])
    )
    labels = nearest_centres(anchors.points, bests)
    threshold, curve = settings.merge_threshold, []
    if threshold is None:
        chosen, merges = peaks.choose_merge(bests, link_shares(anchors.graph, labels, len(bests)))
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
    if published:
        return group_means(bests, groups), summary
    close_links = links(top_per_row(anchors.neighbours, settings.neighbours))
    groups = peaks.spare_small(groups, link_shares(close_links, labels, len(bests)))
    return group_means(anchors.points, groups[labels]), summary


def _centred(anchors: Anchors, centres: Array) -> Array:
    return group_means(anchors.points, nearest_centres(anchors.points, centres))
