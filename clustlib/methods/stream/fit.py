"""What comes before and after the chain: the text settings, rows without a time, and the result."""

import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.progress import log, stage, warn
from clustlib.errors import InputError
from clustlib.io.source import Inputs, Source
from clustlib.methods.model import Fit
from clustlib.methods.stats import assignment_stats
from clustlib.methods.stream.chain import tracker_params
from clustlib.methods.stream.model import SIMILARITY, WINDOW_START, StreamModel
from clustlib.methods.stream.repeats import unseen
from clustlib.methods.stream.state import State
from clustlib.methods.stream.timeline import (
    TIME,
    Arrivals,
    Timeline,
    read_arrivals,
    window_type,
    with_count_windows,
)
from clustlib.methods.stream.topic_rows import as_clusters, live_clusters
from clustlib.methods.stream.tracker import Tracker
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser
from clustlib.text.survey import learn_analyser
from clustlib.text.vocabulary import NO_WORDS

_SHOWN_ENDED = 10
_FEWEST_TO_JUDGE = 100  # documents in a window, before a topic for nearly each is suspect
_FEW_UNDATED = 10  # a call of more rows, none with a time, has another column or format than was meant


def fit_stream(source: Source, settings: StreamSettings) -> Fit:
    """All windows from an empty state, keeping only the topics at the end."""
    inputs = source.text_inputs()
    with stage("read"):
        arrivals = read_rows(source, inputs, settings, Counter())
        check_times(arrivals, settings, is_first=True)
        tables, _ = unseen(arrivals.timeline.tables)
        timeline = Timeline.of(
            with_count_windows(tables, 0, 0, size) if (size := settings.window_size) else tables
        )
    tracker = Tracker(State(), first_analyser(timeline, settings), settings)
    tracker.track(timeline, lambda _: None)
    if timeline.counts.undated:
        tracker.stats += assignment_stats(undated_rows(timeline), check_ids=False)
    return describe_stream(tracker, inputs, tracker.topics, max(timeline.counts.rows))


def read_rows(source: Source, inputs: Inputs, settings: StreamSettings, stored: Counter[int]) -> Arrivals:
    if settings.time_column:
        log.info("Windows: %s in %s.", settings.window, settings.timezone)
        inputs = replace(inputs, others={TIME: source.column(settings.time_column)})
    return read_arrivals(source.tables(inputs, positions=True), settings, stored)


def check_times(arrivals: Arrivals, settings: StreamSettings, *, is_first: bool) -> None:
    if settings.window_size:
        return
    counts, example = arrivals.timeline.counts, arrivals.example and f", such as {arrivals.example!r}"
    if not counts.rows and not arrivals.outside and counts.undated > _FEW_UNDATED * (not is_first):
        raise InputError(
            f"No value of the time column can be used as a time{example}. "
            "Check --time-column; write times like 2024-03-05 08:00, or as epoch seconds."
        )
    if not counts.rows and arrivals.outside and not settings.replaced:
        raise InputError("No row lies between --start and --end. To record an empty window, give both.")
    if counts.undated:
        warn(f"{counts.undated:,} rows have no usable time{example}. They are kept as skipped.")
    if (newest := max(counts.rows, default=0)) > time.time():
        warn(f"The newest window, {settings.show(newest)}, lies in the future. Check the times, and --end.")


def first_analyser(timeline: Timeline, settings: StreamSettings) -> Analyser:
    """Learned from the stream's first window alone, and kept for life, so that nothing looks ahead."""
    if not timeline.counts.rows:
        raise InputError("No row lies between --start and --end, and a stream cannot begin without any.")
    first = min(timeline.counts.rows)
    return learn_analyser(timeline.between(first, first).tables, settings, with_glossary=False)


def assignment_schema(rows: pa.Schema, settings: StreamSettings) -> pa.Schema:
    added = {WINDOW_START: window_type(settings), columns.CLUSTER: pa.int32(), SIMILARITY: pa.float64()}
    own = columns.without_internal(rows.empty_table()).schema
    return pa.schema([*own, *added.items(), (columns.DUPLICATE_GROUP, pa.int64())])


def undated_rows(timeline: Timeline) -> Blocks[pa.Table]:
    return timeline.undated.map(lambda table: columns.skipping(table, np.ones(len(table), bool), "bad_time"))


def stream_model(tracker: Tracker, inputs: Inputs, topics: pa.Table) -> StreamModel:
    """The live topics. `topics` are the newest window's rows."""
    state, settings = tracker.state, tracker.settings
    if not state.documents:
        raise InputError(NO_WORDS)
    live = live_clusters(
        state, [own for own in as_clusters(topics, settings) if own["size"]], tracker.analyser
    )
    return StreamModel(inputs, tracker.analyser, state, tracker_params(settings), live)


def describe_stream(tracker: Tracker, inputs: Inputs, topics: pa.Table, newest: int) -> Fit:
    """The live topics as a model, and the newest window as the clusters. It has no assignments."""
    model, described = stream_model(tracker, inputs, topics), as_clusters(topics, tracker.settings)
    clusters = [cluster for cluster in described if cluster["size"]]
    ended = sorted(
        (cluster for cluster in described if not cluster["size"]), key=lambda one: one["burst_score"]
    )
    _warn_of_doubts(tracker, clusters)
    summary = {
        "converged": not tracker.convergence.unsettled,
        "iterations": tracker.convergence.iterations,
        "newest_window": tracker.settings.show(newest),
        "live_topics": len(model.clusters),
        "vocabulary": len(tracker.state.terms),
        "ended": ended[:_SHOWN_ENDED],
    }
    return Fit(model, LocalBlocks([]), tracker.stats, clusters, summary)


def _warn_of_doubts(tracker: Tracker, clusters: list[dict]) -> None:
    if unsettled := tracker.convergence.unsettled:
        warn(
            f"Affinity propagation did not converge in {unsettled:,} runs, whose groups may be arbitrary. "
            "Raise --max-iterations or --damping."
        )
    documents = sum(cluster["unique_size"] for cluster in clusters)
    if documents >= _FEWEST_TO_JUDGE and len(clusters) > 0.9 * documents:
        warn("The newest window is degenerate: nearly every document is a topic of its own.")
