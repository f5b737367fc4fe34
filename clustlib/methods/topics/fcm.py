"""`fcm`: which step of CN101763404 runs in which pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.progress import stage, warn
from clustlib.errors import InputError
from clustlib.io.source import Inputs
from clustlib.kernels import fuzzy
from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.count_search import Search, Trial
from clustlib.kernels.distances import nearest_centres
from clustlib.methods.model import Fit
from clustlib.methods.topics.alignment import Alignment, Earlier, open_previous
from clustlib.methods.topics.describe import finish_fit
from clustlib.methods.topics.diagnostics import centres_coincide
from clustlib.methods.topics.model import TopicModel
from clustlib.methods.topics.projection import ProjectedCorpus, project_corpus, refined_space
from clustlib.methods.topics.space import Anchors
from clustlib.methods.topics.subtopics import Hierarchy, candidate_count, subdivide
from clustlib.settings.fcm import FcmSettings

CANDIDATES = 1500  # for seeds: a dozen fall in a subject of 1%. Their densities are summed over all rows
LISTED_MEMBERSHIPS = 50
DEFAULT_FUZZINESS = (1.2, 1.1, 1.03)  # the softest at which the centres stay apart
_SUBTOPIC_FUZZINESS = 1.1  # at most: siblings lie close, and would drift onto each other


@dataclass(frozen=True)
class FuzzyModel(TopicModel):
    kind: ClassVar[str] = "fcm"
    own_fields: ClassVar[list[pa.Field]] = [
        pa.field("membership", pa.float64()),
        pa.field("memberships", pa.map_(pa.int32(), pa.float64())),
    ]

    def own_columns(self, squared: Array) -> dict[str, pa.Array]:
        order = np.argsort(self.ids, kind="stable")
        topics, firsts = np.unique(self.ids[order], return_index=True)
        squared = np.minimum.reduceat(
            squared.T[order], firsts
        ).T  # a topic is as near as its nearest subtopic
        # Among hundreds of topics, the far ones' tiny memberships would be most of the output.
        nearest = np.argsort(squared, axis=1, kind="stable")[:, :LISTED_MEMBERSHIPS]
        shares = fuzzy.memberships(np.take_along_axis(squared, nearest, axis=1), self.parameters["fuzziness"])
        offsets = nearest.shape[1] * np.arange(len(nearest) + 1, dtype=np.int32)
        listed = pa.MapArray.from_arrays(
            offsets, pa.array(topics[nearest].ravel(), pa.int32()), shares.ravel()
        )
        return {"membership": pa.array(shares[:, 0]), "memberships": listed}


def fit_fcm(tables: Blocks[pa.Table], inputs: Inputs, settings: FcmSettings) -> Fit:
    previous = open_previous(settings)
    projected = project_corpus(tables, settings)
    anchors = projected.anchors
    counts = _counts_to_try(len(anchors), settings)
    earlier = Earlier.of(previous, projected)
    points = projected.weighted_points(projected.topic_axes, settings.discount_copies)
    with stage("density"):
        seeds = _density_seeds(points, anchors.points, settings.density_radius)
    with stage("search"):
        cmeans, chosen, trials = _search(anchors, seeds, counts, settings)
        centres = chosen.centres
        if earlier.topics:
            carried = earlier.topics.carry_over(
                anchors.points,
                anchors.graph,
                centres,
                lambda start: cmeans.fit(anchors.points, start).centres,
            )
            centres = carried if carried is not None and len(carried) in counts else centres
    if settings.refine:
        projected, centres = refined_space(projected, centres)
        points = projected.weighted_points(projected.topic_axes, settings.discount_copies)
    with stage("iterate"):
        result = _iterated(cmeans, points, centres)
    if not result.converged:
        warn(f"The centres still moved after {result.iterations} iterations. Raise --max-iterations.")
    summary = {"converged": result.converged, "iterations": result.iterations}
    summary |= _search_summary(chosen, trials, counts, settings)
    parameters = {"fuzziness": cmeans.fuzziness}
    with stage("subtopics"):
        hierarchy = _subtopics(projected, result.centres, cmeans, earlier.subtopics, settings)
    return finish_fit(FuzzyModel, projected, hierarchy, inputs, earlier, summary | parameters, parameters)


def _subtopics(
    projected: ProjectedCorpus,
    topics: Array,
    cmeans: fuzzy.CMeans,
    earlier: Alignment | None,
    settings: FcmSettings,
) -> Hierarchy:
    """The same seeds and iterations with many more centres: on the anchors, then once over all rows."""
    anchors, wanted = projected.anchors, settings.subtopics
    if anchors.fine_points is None and not wanted:
        return Hierarchy.flat(topics)
    sample, count = anchors.both_points, candidate_count(len(anchors), len(topics), wanted)
    cmeans = replace(cmeans, fuzziness=min(cmeans.fuzziness, _SUBTOPIC_FUZZINESS))
    held = LocalBlocks([(sample, np.ones(len(anchors)))])
    centres = cmeans.rough().fit(sample, _density_seeds(held, sample, settings.density_radius)(count)).centres
    hierarchy = subdivide(anchors, topics, nearest_centres(sample, centres), wanted, earlier)
    points = projected.weighted_points(discount_copies=settings.discount_copies)
    return hierarchy.moved(_iterated(replace(cmeans, max_iterations=1), points, hierarchy.centres).centres)


def _iterated(cmeans: fuzzy.CMeans, points: Blocks[tuple[Matrix, Array]], centres: Array) -> fuzzy.Iterated:
    return cmeans.iterate(centres, lambda now: points.reduce(lambda block: cmeans.centre_sums(*block, now)))


def _counts_to_try(documents: int, settings: FcmSettings) -> range:
    fewest = settings.clusters or settings.min_clusters
    if fewest > documents:
        raise InputError(
            f"{fewest} clusters need as many documents, and only {documents} are distinct and usable. "
            f"Lower {'--clusters' if settings.clusters else '--min-clusters'}."
        )
    room = max(min(documents, 4), isqrt(documents), documents // 40)
    most = settings.clusters or max(fewest, min(settings.max_clusters, room, settings.subtopics or room))
    return range(fewest, most + 1)


def _density_seeds(
    points: Blocks[tuple[Matrix, Array]], sample: Matrix, alpha: float
) -> Callable[[int], Array]:
    """The radius comes from the sample, and the candidates' densities from one pass over the points."""
    candidates = sample[:CANDIDATES]
    radius = fuzzy.density_radius(fuzzy.spread_sums(sample, np.ones(sample.shape[0])), alpha)
    densities = points.reduce(lambda block: fuzzy.density_sums(*block, candidates, radius))
    return lambda count: fuzzy.density_seeds(candidates, densities, radius, count)


def _search(
    anchors: Anchors, seeds: Callable[[int], Array], counts: range, settings: FcmSettings
) -> tuple[fuzzy.CMeans, Trial, list[Trial]]:
    """Where topics are faint, fuzzy centres drift onto each other; a harder m then keeps them apart."""
    for fuzziness in [settings.fuzziness] if settings.fuzziness else DEFAULT_FUZZINESS:
        cmeans = fuzzy.CMeans(fuzziness, settings.outlier_weight, settings.tolerance, settings.max_iterations)
        search = Search(anchors.points, anchors.sparseness(), anchors.graph, cmeans, seeds)
        chosen, trials = (search.by_entropy if settings.count_rule == "entropy" else search.by_modularity)(
            counts
        )
        if not centres_coincide(chosen.centres, anchors.points):
            break
    return cmeans, chosen, trials


def _search_summary(
    chosen: Trial, trials: list[Trial], counts: range, settings: FcmSettings
) -> dict[str, Any]:
    bound = None
    if len(counts) > 1 and chosen.count == counts[-1]:
        bound = "max"
        limits = {settings.subtopics: "Raise --subtopics", settings.max_clusters: "Raise --max-clusters"}
        mend = limits.get(counts[-1], "Give --clusters, or more documents")
        warn(f"The search ended at its upper bound of {chosen.count} topics; there may be more. {mend}.")
    elif len(counts) > 1 and chosen.count == counts[0] > 2:
        bound = "min"
        warn(f"The search ended at its lower bound of {chosen.count} topics. Lower --min-clusters.")
    curve = [
        {
            "clusters": trial.count,
            "modularity": round(trial.modularity, 4),
            "entropy": round(trial.entropy, 4),
            "separation": round(trial.separation, 4),
        }
        for trial in sorted(trials, key=lambda trial: trial.count)
    ]
    return {"search": curve, "search_bound": bound}
