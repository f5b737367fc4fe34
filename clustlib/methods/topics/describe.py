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
from clustlib.kernels.sparse import dots_with_own, group_sums, unit_rows
from clustlib.methods.model import Fit
from clustlib.methods.stats import assignment_stats
from clustlib.methods.topics.alignment import Lineage, TopicAlignment
from clustlib.methods.topics.diagnostics import diagnostics
from clustlib.methods.topics.model import TopicModel
from clustlib.methods.topics.projection import ProjectedCorpus
from clustlib.text.keywords import topic_name
from clustlib.text.masking import masked_id

EXAMPLES = 5


def finish_fit(
    kind: type[TopicModel],
    projected: ProjectedCorpus,
    centres: Array,
    inputs: Inputs,
    alignment: TopicAlignment | None,
    summary: dict[str, Any],
    parameters: dict[str, float] | None = None,
) -> Fit:
    anchors, count = projected.anchors, len(centres)
    centres = centres.astype(np.float32).astype(np.float64)  # drops the trace that summing order leaves
    labels = nearest_centres(anchors.points, centres)
    model = kind(
        inputs,
        projected.vectoriser,
        projected.projector,
        centres,
        np.arange(count),
        count,
        parameters or {},
    )
    with stage("assign"):
        stats = assignment_stats(projected.rows.map(model.assign))
    sizes = np.array([stats.sizes[label] for label in range(count)])
    lineage = alignment.trace(labels, sizes) if alignment else Lineage.fresh(sizes)
    described = _descriptions(projected, labels, count)
    clusters = [
        {
            "cluster": int(lineage.ids[label]),
            "name": lineage.names.get(label) or topic_name(described[label]["keywords"]),
            **stats.size_entries(label),
            **described[label],
        }
        for label in np.lexsort((lineage.ids, -sizes)).tolist()
    ]
    model = replace(model, ids=lineage.ids.astype(np.int32), next_id=lineage.next_id, clusters=clusters)
    summary = (
        summary
        | diagnostics(projected, labels, centres)
        | ({"lineage": lineage.summary} if alignment else {})
    )
    sample = Rows(
        columns.with_columns(anchors.rows.table, {columns.CLUSTER: model.ids[labels]}), anchors.points
    )
    return Fit(model, projected.rows.map(model.assign), stats, clusters, summary, sample)


def examples(table: pa.Table, indices: Array) -> list[dict[str, str]]:
    """The first few of those rows that open differently, as `id` and `excerpt`."""
    picked = table.select([columns.ID, columns.EXCERPT]).take(indices[: 10 * EXAMPLES])
    by_opening: dict[str, dict[str, str]] = {}
    for id_, excerpt in zip(picked[0].to_pylist(), picked[1].to_pylist(), strict=True):
        by_opening.setdefault(excerpt[:20], {"id": masked_id(id_), "excerpt": excerpt})
    return list(by_opening.values())[:EXAMPLES]


def _descriptions(projected: ProjectedCorpus, labels: Array, count: int) -> list[dict[str, Any]]:
    rows = projected.anchors.rows
    words = projected.vectoriser.keywords(rows.matrix, labels, count)
    sums = group_sums(rows.matrix, labels, count)
    typical = np.argsort(-dots_with_own(unit_rows(rows.matrix), sums, labels), kind="stable")
    return [
        {"keywords": words[label], "examples": examples(rows.table, typical[labels[typical] == label])}
        for label in range(count)
    ]
