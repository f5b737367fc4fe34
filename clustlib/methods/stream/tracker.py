"""The windows of one call, in order.

Small windows come to the driver in batches and are chained there, so that a batch costs one Spark job
however many windows it has. A large window stays on the executors; only its summary joins the chain.
Reposts are sought within a window, since its rows may not change once it is committed.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, DriverBlocks
from clustlib.engine.progress import stage
from clustlib.kernels.arrays import Array
from clustlib.kernels.tracking import Rules
from clustlib.methods.stream.bags import Effort, joined
from clustlib.methods.stream.chain import Step, refuse_if_too_many_pairs, rules_of, take_step
from clustlib.methods.stream.model import WINDOW_START, closest_topics, with_topics
from clustlib.methods.stream.shards import Layout, Shard, group_shards, summarise_shards
from clustlib.methods.stream.state import State, Update
from clustlib.methods.stream.timeline import WINDOW, Timeline, window_column
from clustlib.methods.stream.topics import most_typical, topics_schema, topics_table, window_topics
from clustlib.methods.tally import Tally, take_tally
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser
from clustlib.text.duplicates import tables_with_duplicates

_DRIVER_SHARDS = 6  # a window of more is large
_BATCH_SHARDS = 20  # a batch has about this many shards' worth of rows
_BATCH_BYTES = 128 << 20


@dataclass(frozen=True)
class Batch:
    """Consecutive windows. The assignments may read a cache, so use them before asking for the next batch."""

    first: int
    last: int
    assignments: Blocks[pa.Table]
    topics: pa.Table
    updates: list[Update]
    tally: Tally


class Tracker:
    """Carries the state through the windows."""

    def __init__(self, state: State, analyser: Analyser, settings: StreamSettings) -> None:
        self.state = state
        self.effort = Effort()
        self.tally = Tally()
        self.topics = topics_schema(settings).empty_table()  # of the latest batch
        self.analyser = analyser
        self.settings = settings

    def batches(self, timeline: Timeline) -> Iterator[Batch]:
        settings, census = self.settings, timeline.census
        if not census.rows:
            return
        layout = Layout.of(census.rows, settings.shard_size)
        if settings.carry == "exemplars":
            refuse_if_too_many_pairs(layout.rows.max())
        row_bytes = census.bytes // (census.rows.total() + census.undated) + 1
        budget = min(_BATCH_SHARDS * settings.shard_size, _BATCH_BYTES // row_bytes)
        large = (layout.shards > _DRIVER_SHARDS) & (settings.carry == "centres")
        shards_of = group_shards(timeline.tables, layout, self.analyser, settings)
        for places in _runs(layout.rows, large, budget):
            with ExitStack() as caches:
                if large[places.start]:
                    window, count = int(layout.windows[places.start]), int(layout.shards[places.start])
                    batch = self._large_window(
                        caches.enter_context(shards_of(places).cached()), window, count, caches
                    )
                else:
                    batch = self._small_windows(shards_of(places))
                self.topics = batch.topics
                self.tally += batch.tally.without_clusters()
                yield batch

    def _small_windows(self, blocks: Blocks[Shard]) -> Batch:
        with stage("group"):
            shards = sorted(blocks.collect(), key=lambda shard: (shard.window, shard.number))
        with stage("chain"):
            found = [self._small_window(list(own)) for _, own in groupby(shards, lambda shard: shard.window)]
            tables = [table for batch in found for table in batch.assignments.collect()]
            assignments = DriverBlocks([pa.concat_tables(tables).combine_chunks()])
            topics = pa.concat_tables(batch.topics for batch in found).combine_chunks()
        updates = [update for batch in found for update in batch.updates]
        return Batch(found[0].first, found[-1].last, assignments, topics, updates, take_tally(assignments))

    def _small_window(self, shards: list[Shard]) -> Batch:
        window, bag = shards[0].window, joined([shard.bag for shard in shards])
        firsts = np.cumsum([0, *(len(shard.bag.lengths) for shard in shards)])
        rows = np.concatenate([shard.distinct + first for shard, first in zip(shards, firsts, strict=False)])
        step = take_step(self.state, window, bag, self.settings)
        table = pa.concat_tables(shard.table for shard in shards)
        table = _assigned(table, step.update.ids[step.topic_of[rows]], step.similarities[rows], self.settings)
        return self._close(step, tables_with_duplicates(DriverBlocks([table])))

    def _large_window(self, shards: Blocks[Shard], window: int, count: int, caches: ExitStack) -> Batch:
        settings = self.settings
        with stage("group"):
            bag = summarise_shards(shards, count, settings)
        with stage("chain"):
            step = take_step(self.state, window, bag, settings)
            # Nothing retires before the documents are counted.
            topics = step.opened.closed(step.update, step.places, replace(settings, max_topics=100_000))
            topics = topics.only(step.update.ids)
        with stage("assign"):
            assign = partial(_assign_shard, state=topics, rules=rules_of(settings), settings=settings)
            assigned = caches.enter_context(shards.map(assign).cached())
            return self._close(step, caches.enter_context(tables_with_duplicates(assigned).cached()))

    def _close(self, step: Step, assignments: Blocks[pa.Table]) -> Batch:
        """Count the window's documents by topic, describe the topics, and move the state on."""
        settings, window = self.settings, step.update.window
        self.effort += step.effort
        tally = take_tally(assignments)
        if not tally.sizes:  # a window without a usable document says nothing about any topic
            return Batch(window, window, assignments, topics_schema(settings).empty_table(), [], tally)
        update = step.update.with_sizes(np.array([tally.sizes[id_] for id_ in step.update.ids.tolist()]))
        typical = assignments.reduce(most_typical, lambda *both: most_typical(pa.concat_tables(both)))
        found = window_topics(step.opened, update, step.places, tally, typical, self.analyser)
        self.state = step.opened.closed(update, step.places, settings)
        return Batch(window, window, assignments, topics_table(found, settings), [update], tally)


def _runs(rows: Array, alone: Array, budget: int) -> Iterator[slice]:
    """Runs of consecutive windows that hold no more rows than the budget, or just one window."""
    start = filled = 0
    for place, size in enumerate(rows.tolist()):
        if place > start and (alone[place] or alone[start] or filled + size > budget):
            yield slice(start, place)
            start, filled = place, 0
        filled += size
    yield slice(start, len(rows))


def _assign_shard(shard: Shard, state: State, rules: Rules, settings: StreamSettings) -> pa.Table:
    ids, cosines = closest_topics(shard.bag, state, rules)
    return _assigned(shard.table, ids[shard.distinct], cosines[shard.distinct], settings)


def _assigned(table: pa.Table, ids: Array, similarities: Array, settings: StreamSettings) -> pa.Table:
    starts = window_column(table[WINDOW].to_numpy(), settings)
    return with_topics(columns.with_columns(table, {WINDOW_START: starts}), ids, similarities, "no_topic")
