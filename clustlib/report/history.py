"""A stream's topics over time, cut down to what one chart can show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.kernels.arrays import Array
from clustlib.methods.stream.timeline import window_numbers
from clustlib.report.wording import window_name
from clustlib.text.keywords import topic_name

WINDOW_COLUMNS = ["window_start", columns.CLUSTER, "size", "unique_size", "keywords", "examples"]
_CHART_COLUMNS, _CHARTED_TOPICS, _LEADING_NEWS = 120, 300, 12


@dataclass(frozen=True)
class History:
    chart: dict[str, Any]
    earlier: list[dict[str, Any]]  # the charted topics that the newest window lacks, shaped like clusters


def news(clusters: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The new and growing topics of a window, the sharpest rise first."""
    rising = (cluster for cluster in clusters if cluster["status"] in ("new", "growing"))
    return sorted(rising, key=lambda cluster: -cluster["burst_score"])


def topic_history(
    topics: pa.Table, clusters: list[dict[str, Any]], show: Callable[[int], str | int]
) -> History | None:
    """From rows of `topics/` and the newest window's clusters. `show` names a window by its start."""
    rows = np.flatnonzero(topics["size"].to_numpy())
    if not len(rows):
        return None
    sizes, unique_sizes = (topics[name].to_numpy()[rows] for name in ("size", "unique_size"))
    starts, window_of = np.unique(window_numbers(topics["window_start"])[rows], return_inverse=True)
    ids, topic_of = np.unique(topics[columns.CLUSTER].to_numpy()[rows], return_inverse=True)
    totals, unique_totals = np.bincount(topic_of, sizes), np.bincount(topic_of, unique_sizes)
    charted = _charted(ids, totals, clusters)

    # Counted back from the newest window, so that only the oldest column can be short of windows.
    span = -(-len(starts) // _CHART_COLUMNS)
    column_of = (np.arange(len(starts)) + -len(starts) % span) // span
    line_of = np.full(len(ids), len(charted))  # the last line takes the uncharted topics
    line_of[charted] = np.arange(len(charted))
    cells = np.zeros((len(charted) + 1, column_of[-1] + 1), np.int64)
    np.add.at(cells, (line_of[topic_of], column_of[window_of]), sizes)
    chart = {
        "starts": [window_name(show(start)) for start in starts[np.diff(column_of, prepend=-1) > 0].tolist()],
        "span": span,
        "totals": cells.sum(axis=0).tolist(),
        "topics": ids[charted].tolist(),
        "sizes": cells[:-1].tolist(),
    }

    absent = charted[~np.isin(ids[charted], [cluster["cluster"] for cluster in clusters])]
    lasts = np.zeros(len(ids), int)
    np.maximum.at(lasts, topic_of, window_of)
    by_size = np.lexsort((sizes, topic_of))
    peaks = rows[by_size[np.cumsum(np.bincount(topic_of)) - 1]]  # a topic is best described at its largest
    described = [
        topics.slice(row, 1).select(["keywords", "examples"]).to_pylist()[0] for row in peaks[absent]
    ]
    earlier = [
        words
        | {
            "cluster": int(ids[topic]),
            "name": topic_name(words["keywords"]),
            "size": int(totals[topic]),
            "unique_size": int(unique_totals[topic]),
            "last_seen": show(int(starts[lasts[topic]])),
        }
        for topic, words in zip(absent, described, strict=True)
    ]
    return History(chart, earlier)


def _charted(ids: Array, totals: Array, clusters: list[dict[str, Any]]) -> Array:
    """Places in `ids`: the newest window's sharpest risers, then the largest topics of all time."""
    leading = np.searchsorted(ids, [cluster["cluster"] for cluster in news(clusters)[:_LEADING_NEWS]])
    largest = np.argsort(-totals, kind="stable")
    return np.concatenate([leading, largest[~np.isin(largest, leading)]])[:_CHARTED_TOPICS]
