"""What comes before and after the chain: the text settings, rows without a time, and the result."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, DriverBlocks
from clustlib.engine.progress import warn
from clustlib.errors import InputError
from clustlib.methods.model import Fit, Inputs
from clustlib.methods.stream.chain import rules_of
from clustlib.methods.stream.model import SIMILARITY, WINDOW_START, StreamModel
from clustlib.methods.stream.state import State
from clustlib.methods.stream.timeline import (
    WINDOW,
    Timeline,
    open_timeline,
    window_column,
    window_type,
)
from clustlib.methods.stream.topics import as_clusters, live_clusters
from clustlib.methods.stream.tracker import Tracker
from clustlib.methods.tally import take_tally
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser
from clustlib.text.survey import learn_analyser
from clustlib.text.vocabulary import NO_WORDS

_SHOWN_ENDED = 10
_FEWEST_TO_JUDGE = 100  # documents in a window, before a topic for nearly each is suspect


@contextmanager
def fit_stream(frame: DataFrame, inputs: Inputs, settings: StreamSettings) -> Iterator[Fit]:
    """All windows from an empty state, keeping only the topics at the end."""
    with open_timeline(frame, settings) as timeline:
        tracker = Tracker(State(), first_analyser(frame.sparkSession, timeline, settings), settings)
        for _ in tracker.batches(timeline):
            pass
        if timeline.census.undated:
            tracker.tally += take_tally(undated_rows(timeline, settings)[0], check_ids=False)
        yield finish_fit(tracker, inputs, max(timeline.census.rows))


def first_analyser(spark: SparkSession, timeline: Timeline, settings: StreamSettings) -> Analyser:
    """Learned from the stream's first window alone, and kept for life, so that nothing looks ahead."""
    if not timeline.census.rows:
        raise InputError("No row lies between --start and --end, and a stream cannot begin without any.")
    return learn_analyser(spark, timeline.rows_of(min(timeline.census.rows)), settings)


def undated_rows(timeline: Timeline, settings: StreamSettings) -> tuple[Blocks[pa.Table], pa.Schema]:
    """The rows whose time cannot be read, as assignments with their `TEXT_HASH`, and their schema."""
    types = {
        WINDOW_START: window_type(settings),
        columns.CLUSTER: pa.int32(),
        SIMILARITY: pa.float64(),
        columns.DUPLICATE_GROUP: pa.int64(),
    }

    def skipped(table: pa.Table) -> pa.Table:
        table = columns.skipping(
            table.drop_columns([columns.TEXT, WINDOW]), np.ones(table.num_rows, bool), "bad_time"
        )
        return columns.with_columns(
            table, {name: pa.nulls(table.num_rows, kind) for name, kind in types.items()}
        )

    tables = timeline.rows_of(None).map(skipped)
    return tables, tables.reduce(lambda table: table.schema, lambda one, _: one)


def finish_fit(tracker: Tracker, inputs: Inputs, newest: int) -> Fit:
    """The live topics as a model, and the newest window as the clusters. It has no assignments."""
    settings, state, effort = tracker.settings, tracker.state, tracker.effort
    if not state.documents:
        raise InputError(NO_WORDS)
    topics = tracker.topics.filter(pc.field(WINDOW_START) == window_column(np.array([newest]), settings)[0])
    described = as_clusters(topics, settings)
    clusters = [cluster for cluster in described if cluster["size"]]
    ended = sorted(
        (cluster for cluster in described if not cluster["size"]), key=lambda one: one["burst_score"]
    )
    live = live_clusters(state, clusters, tracker.analyser)
    _warn_of_doubts(tracker, clusters)
    summary = {
        "converged": not effort.unsettled,
        "iterations": effort.iterations,
        "newest_window": settings.show(newest),
        "live_topics": len(live),
        "vocabulary": len(state.terms),
        "ended": ended[:_SHOWN_ENDED],
    }
    model = StreamModel(inputs, tracker.analyser, state, rules_of(settings), live)
    return Fit(model, DriverBlocks([]), tracker.tally, clusters, summary)


def _warn_of_doubts(tracker: Tracker, clusters: list[dict]) -> None:
    if unsettled := tracker.effort.unsettled:
        warn(
            f"Affinity propagation did not converge in {unsettled:,} runs, whose groups may be arbitrary. "
            "Raise --max-iterations or --damping."
        )
    documents = sum(cluster["unique_size"] for cluster in clusters)
    if documents >= _FEWEST_TO_JUDGE and len(clusters) > 0.9 * documents:
        warn("The newest window is degenerate: nearly every document is a topic of its own.")
