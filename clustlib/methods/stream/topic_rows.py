"""The rows of `topics/`: each topic of a window with its share, burst score, status and description."""

from typing import Any

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.kernels.arrays import Array, ranks_among_equals
from clustlib.kernels.bursts import burst_scores, statuses
from clustlib.kernels.sparse import scaled
from clustlib.methods.stats import AssignmentStats
from clustlib.methods.stream.model import SIMILARITY, WINDOW_START
from clustlib.methods.stream.state import State, Update
from clustlib.methods.stream.timeline import window_column, window_numbers, window_type
from clustlib.methods.topics.describe import EXAMPLES
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser
from clustlib.text.keywords import keywords, topic_name
from clustlib.text.masking import masked_id, masked_texts

_EXAMPLE = pa.struct([(columns.ID, pa.string()), ("excerpt", pa.string())])


def topics_schema(settings: StreamSettings) -> pa.Schema:
    return pa.schema(
        {
            WINDOW_START: window_type(settings),
            columns.CLUSTER: pa.int32(),
            "size": pa.int64(),
            "unique_size": pa.int64(),
            "share": pa.float64(),
            "burst_score": pa.float64(),
            "status": pa.string(),
            "first_seen": window_type(settings),
            "keywords": pa.list_(pa.string()),
            "examples": pa.list_(_EXAMPLE),
        }
    )


def most_typical(table: pa.Table) -> pa.Table:
    """Each topic's closest few documents, one for a group of reposts. Results combine the same way."""
    order = [columns.CLUSTER, SIMILARITY, columns.EXCERPT, columns.ID]
    table = table.select([*order, columns.DUPLICATE_GROUP]).filter(table[columns.CLUSTER].is_valid())
    table = table.sort_by([(name, "descending" if name == SIMILARITY else "ascending") for name in order])
    clusters, groups = (
        table[columns.CLUSTER].to_numpy(),
        table[columns.DUPLICATE_GROUP].fill_null(-1).to_numpy(),
    )
    texts = np.where(groups < 0, -1 - np.arange(len(groups)), groups ^ clusters)
    firsts = np.sort(np.unique(texts, return_index=True)[1])
    ranks = ranks_among_equals(clusters[firsts])
    return table.take(firsts[ranks < EXAMPLES])


def window_topics(
    opened: State,
    update: Update,
    indices: Array,
    stats: AssignmentStats,
    typical: pa.Table,
    analyser: Analyser,
) -> dict[str, Any]:
    """The columns of a window's rows: the topics with documents, then those that had some until now."""
    past = opened.topics
    ended = np.flatnonzero((past["last_size"] > 0) & ~np.isin(past["id"], update.ids))
    ids = np.concatenate([update.ids, past["id"][ended]])
    sizes, total = np.pad(update.sizes, (0, len(ended))), int(update.sizes.sum())
    is_new = ids >= opened.next_id
    known = past[np.searchsorted(past["id"], ids[~is_new])]
    past_shares, first_seen = np.zeros(len(ids)), np.full(len(ids), update.window)
    past_shares[~is_new], first_seen[~is_new] = known["past_size"] / known["past_total"], known["first_seen"]
    scores = burst_scores(sizes, past_shares, total)
    ends = np.searchsorted(typical[columns.CLUSTER].to_numpy(), update.ids, side="right")
    own_ids, texts = (
        typical[name].combine_chunks().cast(pa.string()) for name in (columns.ID, columns.EXCERPT)
    )
    shown = [masked_texts(own_ids, masked_id), texts]
    offsets = np.concatenate([[0], ends, np.full(len(ended), typical.num_rows)]).astype(np.int32)
    return {
        WINDOW_START: np.full(len(ids), update.window),
        columns.CLUSTER: ids,
        "size": sizes,
        "unique_size": sizes - [stats.repeats[id_] for id_ in ids.tolist()],
        "share": sizes / total,
        "burst_score": scores.round(3),
        "status": statuses(sizes, scores, is_new),
        "first_seen": first_seen,
        "keywords": [
            *keywords(scaled(update.sums, opened.idf[indices]), update.sizes, update.terms, analyser),
            *_carried_keywords(opened, ended, analyser),
        ],
        "examples": pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(shown, type=_EXAMPLE)),
    }


def topics_table(found: dict[str, Any], settings: StreamSettings) -> pa.Table:
    windows = {name: window_column(found[name], settings) for name in (WINDOW_START, "first_seen")}
    table = pa.table(found | windows, topics_schema(settings))
    return table.sort_by([("size", "descending"), (columns.CLUSTER, "ascending")])


def _carried_keywords(state: State, topics: Array, analyser: Analyser) -> list[list[str]]:
    sums = scaled(state.centres[topics], state.idf)
    used = np.unique(sums.indices)
    return keywords(sums[:, used], state.topics["past_size"][topics], state.terms.take(used), analyser)


def as_clusters(topics: pa.Table, settings: StreamSettings) -> list[dict[str, Any]]:
    """One window's rows, as clusters.json has them."""
    firsts = window_numbers(topics["first_seen"])
    shown = {window: settings.show(window) for window in set(firsts.tolist())}
    rows = topics.drop_columns([WINDOW_START, "first_seen"]).to_pylist()
    return [
        _named(row) | {"first_seen": shown[first]} for row, first in zip(rows, firsts.tolist(), strict=True)
    ]


def live_clusters(state: State, newest: list[dict[str, Any]], analyser: Analyser) -> list[dict[str, Any]]:
    """Every topic that the state carries: the newest window's, then the resting ones at size 0."""
    listed = [cluster for cluster in newest if cluster[columns.CLUSTER] in state.topics["id"]]
    resting = np.flatnonzero(~np.isin(state.topics["id"], [cluster[columns.CLUSTER] for cluster in listed]))
    described = zip(
        state.topics["id"][resting].tolist(), _carried_keywords(state, resting, analyser), strict=True
    )
    return listed + [
        _named({columns.CLUSTER: id_, "size": 0, "unique_size": 0, "keywords": found, "examples": []})
        for id_, found in described
    ]


def _named(cluster: dict[str, Any]) -> dict[str, Any]:
    return {columns.CLUSTER: cluster[columns.CLUSTER], "name": topic_name(cluster["keywords"])} | cluster
