"""From final centres to a finished fit: sizes, ids, keywords and examples."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.kernels.arrays import Array
from clustlib.kernels.distances import nearest_centres
from clustlib.kernels.sparse import dots_with_own, group_sums, unit_rows
from clustlib.methods.lineage import Heritage, Lineage
from clustlib.methods.model import Fit, Inputs
from clustlib.methods.placing import Placed
from clustlib.methods.soundness import soundness
from clustlib.methods.tally import take_tally
from clustlib.methods.topics import TopicModel
from clustlib.text.keywords import topic_name

EXAMPLES = 5


def finish_fit(
    kind: type[TopicModel],
    placed: Placed,
    centres: Array,
    inputs: Inputs,
    heritage: Heritage | None,
    summary: dict[str, Any],
    parameters: dict[str, float] | None = None,
) -> Fit:
    anchors, count = placed.anchors, len(centres)
    centres = centres.astype(np.float32).astype(np.float64)  # drops the trace that summing order leaves
    labels = nearest_centres(anchors.points, centres)
    model = kind(
        inputs,
        placed.vectoriser,
        placed.embedding,
        centres,
        np.arange(count),
        count,
        parameters or {},
    )
    with stage("assign"):
        tally = take_tally(placed.rows.map(model.assign))
    sizes = np.array([tally.sizes[label] for label in range(count)])
    lineage = heritage.trace(labels, sizes) if heritage else Lineage.fresh(sizes)
    described = _descriptions(placed, labels, count)
    clusters = [
        {
            "cluster": int(lineage.ids[label]),
            "name": lineage.names.get(label) or topic_name(described[label]["keywords"]),
            **tally.size_entries(label),
            **described[label],
        }
        for label in np.lexsort((lineage.ids, -sizes)).tolist()
    ]
    model = replace(model, ids=lineage.ids.astype(np.int32), next_id=lineage.next_id, clusters=clusters)
    summary = (
        summary | soundness(placed, labels, centres) | ({"lineage": lineage.summary} if heritage else {})
    )
    sample = Rows(
        columns.with_columns(anchors.rows.table, {columns.CLUSTER: model.ids[labels]}), anchors.points
    )
    return Fit(model, placed.rows.map(model.assign), tally, clusters, summary, sample)


def examples(table: pa.Table, places: Array) -> list[dict[str, str]]:
    """The first few of those rows that open differently, as `id` and `excerpt`."""
    picked = table.select([columns.ID, columns.EXCERPT]).take(places[: 10 * EXAMPLES])
    by_opening: dict[str, dict[str, str]] = {}
    for id_, excerpt in zip(picked[0].to_pylist(), picked[1].to_pylist(), strict=True):
        by_opening.setdefault(excerpt[:20], {"id": id_, "excerpt": excerpt})
    return list(by_opening.values())[:EXAMPLES]


def _descriptions(placed: Placed, labels: Array, count: int) -> list[dict[str, Any]]:
    rows = placed.anchors.rows
    words = placed.vectoriser.keywords(rows.matrix, labels, count)
    sums = group_sums(rows.matrix, labels, count)
    typical = np.argsort(-dots_with_own(unit_rows(rows.matrix), sums, labels), kind="stable")
    return [
        {"keywords": words[label], "examples": examples(rows.table, typical[labels[typical] == label])}
        for label in range(count)
    ]
