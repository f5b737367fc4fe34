"""Rows for windows that are closed: they join the topics that their window has, and change no other row."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.rows import by_key
from clustlib.methods.stream.model import WINDOW_START, StreamModel, closest_topics, with_topics
from clustlib.methods.stream.state import TOPIC, State, Update
from clustlib.methods.stream.timeline import WINDOW, window_column, window_numbers
from clustlib.methods.stream.topic_rows import topics_schema
from clustlib.methods.stream.window_matrix import window_matrix
from clustlib.settings.stream import StreamSettings

# By window and cluster, and by whether they count in `unique_size`: how many rows came or, if negative, went.
Changes = Counter[tuple[int, int, bool]]


def window_state(update: Update) -> State:
    """A window's own topics, as a state that knows no other window."""
    topics = np.zeros(len(update.ids), TOPIC)
    topics["id"] = update.ids
    return State(update.terms, update.frequencies, update.documents, topics, update.sums)


def assign_late(
    model: StreamModel, states: dict[int, State], settings: StreamSettings, table: pa.Table
) -> pa.Table:
    """The rows of a window that had no topics are given the live ones."""
    counted = model.count(table)
    usable, own = columns.usable(counted.table), table[WINDOW].to_numpy()
    ids, cosines = np.full(len(table), -1), np.zeros(len(table))
    windows, indices = np.unique(own, return_inverse=True)
    for index, rows in by_key(indices, len(windows)):
        matrix, distinct = window_matrix(counted.counts[rows := rows[usable[rows]]], counted.terms)
        best, closeness = closest_topics(matrix, states.get(windows[index], model.state), model.params)
        ids[rows], cosines[rows] = best[distinct], closeness[distinct]
    table = columns.with_columns(counted.table, {WINDOW_START: window_column(own, settings)})
    return with_topics(table, ids[usable], cosines[usable], "no_topic")


def changes_by(assignments: pa.Table) -> Changes:
    table = assignments.filter(assignments[columns.CLUSTER].is_valid())
    is_unique = np.ones(len(table), bool)
    if columns.DUPLICATE_GROUP in table.column_names:
        is_unique = table[columns.DUPLICATE_GROUP].is_null().to_numpy()
    keys = (window_numbers(table[WINDOW_START]), table[columns.CLUSTER].to_numpy(), is_unique)
    return Counter(zip(*(key.tolist() for key in keys), strict=True))


def recounted(
    files: list[pa.Table], changes: Changes, model: StreamModel, settings: StreamSettings
) -> list[pa.Table]:
    """Tables of `topics/` with those changes, and one more for the topics that are new to their window."""
    tables: list[dict[tuple[int, int], dict[str, Any]]] = []
    for own in files:
        pairs = zip(window_numbers(own[WINDOW_START]).tolist(), own.to_pylist(), strict=True)
        tables.append({(window, row[columns.CLUSTER]): row for window, row in pairs})
    rows, added = {key: row for table in tables for key, row in table.items()}, {}
    for (window, cluster, is_unique), count in sorted(changes.items()):
        if (window, cluster) not in rows:
            rows[window, cluster] = added[window, cluster] = _empty_row(window, cluster, model, settings)
        rows[window, cluster]["size"] += count
        rows[window, cluster]["unique_size"] += count * is_unique
    totals = Counter[int]()
    for (window, _), row in rows.items():
        totals[window] += row["size"]
    for (window, _), row in rows.items():
        row["share"] = row["size"] / max(1, totals[window])
        row["unique_size"] = min(row["size"], max(1, row["unique_size"]))
    return [pa.Table.from_pylist(list(own.values()), topics_schema(settings)) for own in (*tables, added)]


def _empty_row(window: int, cluster: int, model: StreamModel, settings: StreamSettings) -> dict[str, Any]:
    topics = model.state.topics
    start, first = window_column(np.array([window, *topics["first_seen"][topics["id"] == cluster]]), settings)
    keywords = next(each["keywords"] for each in model.clusters if each[columns.CLUSTER] == cluster)
    return {WINDOW_START: start.as_py(), columns.CLUSTER: cluster, "first_seen": first.as_py()} | {
        "size": 0,
        "unique_size": 0,
        "burst_score": 0.0,
        "status": "steady",
        "keywords": keywords,
        "examples": [],
    }
