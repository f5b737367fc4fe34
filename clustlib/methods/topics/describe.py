"""From final centres to a finished fit: sizes, ids, keywords and examples."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.io.source import Inputs
from clustlib.kernels.arrays import Array
from clustlib.kernels.distances import nearest_centres
from clustlib.kernels.graph import cohesion, link_shares
from clustlib.kernels.sparse import dots_with_own, group_sums, unit_rows
from clustlib.methods.model import Fit
from clustlib.methods.stats import SUBTOPIC, assignment_stats
from clustlib.methods.topics.alignment import Earlier, Lineage, numbered
from clustlib.methods.topics.diagnostics import diagnostics
from clustlib.methods.topics.model import TopicModel
from clustlib.methods.topics.projection import ProjectedCorpus
from clustlib.methods.topics.space import Anchors
from clustlib.methods.topics.subtopics import Hierarchy
from clustlib.text.keywords import NAMING_TEXTS, topic_name
from clustlib.text.masking import masked_id
from clustlib.text.vectoriser import Vectoriser

EXAMPLES = 5


def finish_fit(
    kind: type[TopicModel],
    projected: ProjectedCorpus,
    hierarchy: Hierarchy,
    inputs: Inputs,
    earlier: Earlier,
    summary: dict[str, Any],
    parameters: dict[str, float] | None = None,
) -> Fit:
    anchors, count = projected.anchors, len(hierarchy.topics)
    centres, parents, fine_labels = _occupied(hierarchy, anchors)
    labels, places = parents[fine_labels], np.arange(len(parents))
    parts = inputs, projected.vectoriser, projected.projector
    model = kind(*parts, centres, parents, places, parameters=parameters or {})
    with stage("assign"):
        stats = assignment_stats(projected.rows.map(model.assign))
    sizes = np.array([stats.sizes[label] for label in range(count)])
    fine_sizes = np.array([stats.subtopic_sizes[label] for label in range(len(places))])
    topics = numbered(labels, np.argsort(-sizes, kind="stable"), earlier.topics)
    subtopics = numbered(fine_labels, np.lexsort((-fine_sizes, topics.ids[parents])), earlier.subtopics)

    described = _descriptions(projected.vectoriser, anchors.rows, labels, count)
    firmness, fine_firmness = (
        cohesion(link_shares(anchors.graph, *level))
        for level in ((labels, count), (fine_labels, len(parents)))
    )
    clusters = []
    for label in np.lexsort((topics.ids, -sizes)).tolist():
        own, members = places[parents == label], np.flatnonzero(labels == label)
        own = own[np.lexsort((subtopics.ids[own], -fine_sizes[own]))]
        # Against their siblings alone, or all would repeat the topic's keywords.
        ranks = np.argsort(own)[np.searchsorted(np.sort(own), fine_labels[members])]
        apart = (
            _descriptions(projected.vectoriser, anchors.rows.take(members), ranks, len(own))
            if len(own) > 1
            else [described[label]]
        )
        cluster = _entry(
            columns.CLUSTER, label, topics, stats.size_entries(label), firmness, described[label]
        )
        cluster["subtopics"] = [
            _entry(SUBTOPIC, each, subtopics, {"size": int(fine_sizes[each])}, fine_firmness, words)
            for each, words in zip(own.tolist(), apart, strict=True)
        ]
        clusters.append(cluster)

    model = replace(
        model,
        ids=topics.ids[parents].astype(np.int32),
        subtopic_ids=subtopics.ids.astype(np.int32),
        next_id=topics.next_id,
        next_subtopic_id=subtopics.next_id,
        clusters=clusters,
    )
    lineages = {"lineage": topics.summary, "subtopic_lineage": subtopics.summary}
    summary = {"subtopics": len(parents)} | summary | diagnostics(projected, labels, hierarchy.topics)
    summary |= {name: lineage for name, lineage in lineages.items() if lineage}
    table = columns.with_columns(anchors.rows.table, {columns.CLUSTER: model.ids[fine_labels]})
    return Fit(model, projected.rows.map(model.assign), stats, clusters, summary, Rows(table, anchors.points))


def examples(table: pa.Table, indices: Array) -> list[dict[str, str]]:
    """The first few of those rows that open differently, as `id` and `excerpt`."""
    picked = table.select([columns.ID, columns.EXCERPT]).take(indices[: 10 * EXAMPLES])
    by_opening: dict[str, dict[str, str]] = {}
    for id_, excerpt in zip(picked[0].to_pylist(), picked[1].to_pylist(), strict=True):
        by_opening.setdefault(excerpt[:20], {"id": masked_id(id_), "excerpt": excerpt})
    return list(by_opening.values())[:EXAMPLES]


def _occupied(hierarchy: Hierarchy, anchors: Anchors) -> tuple[Array, Array, Array]:
    """The centres, their parents and each anchor's centre. Only an empty topic has an empty subtopic."""
    centres = hierarchy.centres.astype(np.float32).astype(np.float64)  # drops the trace of summing order
    parents, labels = hierarchy.parents, nearest_centres(anchors.both_points, centres)
    kept = np.union1d(labels, np.flatnonzero(~np.isin(parents, parents[labels])))
    return centres[kept], parents[kept], np.searchsorted(kept, labels)


def _entry(
    key: str, label: int, lineage: Lineage, sizes: dict[str, int], firmness: Array, described: dict[str, Any]
) -> dict[str, Any]:
    """A topic or subtopic, as clusters.json has it."""
    name = lineage.names.get(label) or described["name"]
    own = {key: int(lineage.ids[label]), "name": name, **sizes, "cohesion": round(float(firmness[label]), 3)}
    return own | described | {"name": name}


def _descriptions(vectoriser: Vectoriser, rows: Rows, labels: Array, count: int) -> list[dict[str, Any]]:
    words = vectoriser.keywords(rows.matrix, labels, count)
    sums, excerpts = group_sums(rows.matrix, labels, count), rows.table[columns.EXCERPT]
    typical = np.argsort(-dots_with_own(unit_rows(rows.matrix), sums, labels), kind="stable")
    return [
        {
            "name": topic_name(
                words[label], excerpts.take(np.flatnonzero(labels == label)[:NAMING_TEXTS]).to_pylist()
            ),
            "keywords": words[label],
            "examples": examples(rows.table, typical[labels[typical] == label]),
        }
        for label in range(count)
    ]
