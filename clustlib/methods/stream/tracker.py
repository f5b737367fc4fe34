"""The windows of one call, in order.

Small windows come to the driver in batches and are chained there, so that a batch costs one Spark job
however many windows it has. A large window stays on the executors; only its summary joins the chain.
Reposts are sought within a window.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
from operator import or_

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks, caching
from clustlib.engine.progress import stage
from clustlib.kernels.arrays import Array
from clustlib.kernels.tracking import TrackerParams
from clustlib.methods.stats import AssignmentStats, assignment_stats
from clustlib.methods.stream.chain import Step, refuse_if_too_many_pairs, take_step, tracker_params
from clustlib.methods.stream.model import WINDOW_START, closest_topics, with_topics
from clustlib.methods.stream.shards import Layout, Shard, group_shards, summarise_shards
from clustlib.methods.stream.state import State, Update
from clustlib.methods.stream.timeline import WINDOW, Timeline, window_column
from clustlib.methods.stream.topic_rows import most_typical, topics_schema, topics_table, window_topics
from clustlib.methods.stream.window_matrix import Convergence, WindowMatrix, joined
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser
from clustlib.text.duplicates import tables_with_duplicates
from clustlib.text.glossary import Glossary

_DRIVER_SHARDS = 6  # a window of more is large
_BATCH_SHARDS = 20  # a batch has about this many shards' worth of rows
_BATCH_BYTES = 128 << 20  # of term counts; the most that the driver holds at once


@dataclass(frozen=True)
class Batch:
    """Consecutive windows."""

    first: int
    last: int
    assignments: Blocks[pa.Table]
    topics: pa.Table
    updates: list[Update]
    stats: AssignmentStats


class Tracker:
    """Carries the state through the windows."""

    def __init__(self, state: State, analyser: Analyser, settings: StreamSettings) -> None:
        self.state = state
        self.convergence = Convergence()
        self.stats = AssignmentStats()
        self.topics = topics_schema(settings).empty_table()  # of the latest batch
        self.analyser = analyser
        self.settings = settings

    def track(self, timeline: Timeline, store: Callable[[Batch], None]) -> None:
        """The newest window is a batch of its own, so that it can be computed again alone."""
        settings, counts = self.settings, timeline.counts
        if not counts.rows:
            return
        layout = Layout.of(counts.rows, settings.shard_size)
        if settings.carry == "exemplars":
            refuse_if_too_many_pairs(layout.rows.max())
        row_bytes = counts.bytes // counts.total + 1
        budget = min(_BATCH_SHARDS * settings.shard_size, _BATCH_BYTES // row_bytes)
        large = (layout.shards > _DRIVER_SHARDS) & (settings.carry == "centres")
        shards_of = group_shards(timeline.tables, layout, self.analyser, settings)
        for indices in _runs(layout.rows, large | (layout.windows == layout.windows[-1]), budget):
            with caching():
                if large[indices.start]:
                    window, count = int(layout.windows[indices.start]), int(layout.shards[indices.start])
                    batch = self._large_window(shards_of(indices).cache(), window, count)
                else:
                    batch = self._small_windows(shards_of(indices))
                self.topics = batch.topics
                self.stats += batch.stats.without_clusters()
                with stage("write"):
                    store(batch)

    def _small_windows(self, blocks: Blocks[Shard]) -> Batch:
        with stage("group"):
            shards = sorted(blocks.collect(), key=lambda shard: (shard.window, shard.number))
        with stage("chain"):
            found = [self._small_window(list(own)) for _, own in groupby(shards, lambda shard: shard.window)]
            tables = [table for batch in found for table in batch.assignments.collect()]
            assignments = LocalBlocks([pa.concat_tables(tables).combine_chunks()])
            topics = pa.concat_tables(batch.topics for batch in found).combine_chunks()
        updates = [update for batch in found for update in batch.updates]
        return Batch(
            found[0].first, found[-1].last, assignments, topics, updates, assignment_stats(assignments)
        )

    def _small_window(self, shards: list[Shard]) -> Batch:
        glossary = reduce(or_, (shard.glossary for shard in shards), self.state.glossary)
        matrices, places = zip(
            *(shard.matrix(self.analyser.tokeniser, glossary) for shard in shards), strict=True
        )
        firsts = np.cumsum([0, *(len(matrix.lengths) for matrix in matrices)])
        rows = np.concatenate([own + first for own, first in zip(places, firsts, strict=False)])
        step = self._step(shards[0].window, joined(matrices), glossary)
        table = pa.concat_tables(shard.table for shard in shards)
        table = _assigned(table, step.update.ids[step.topic_of[rows]], step.similarities[rows], self.settings)
        return self._close(step, tables_with_duplicates(LocalBlocks([table])))

    def _large_window(self, shards: Blocks[Shard], window: int, count: int) -> Batch:
        settings, tokeniser = self.settings, self.analyser.tokeniser
        with stage("group"):
            # A few shards are a fair sample, and what all of them found would grow with the window.
            found = shards.flat_map(lambda own: [(own.number, own.glossary)] * (own.number < _DRIVER_SHARDS))
            glossary = reduce(or_, (own for _, own in sorted(found.collect())), self.state.glossary)
            counted = shards.map(
                lambda own: (own.number, own.table, *own.matrix(tokeniser, glossary))
            ).cache()
            matrix = summarise_shards(counted.map(lambda own: (own[0], own[2])), count, settings)
        with stage("chain"):
            step = self._step(window, matrix, glossary)
            # Nothing retires before the documents are counted.
            topics = step.opened.closed(step.update, step.indices, replace(settings, max_topics=100_000))
            topics = topics.only(step.update.ids)
        with stage("assign"):
            assign = partial(_assign_shard, state=topics, params=tracker_params(settings), settings=settings)
            assigned = counted.map(lambda own: assign(*own[1:]))
            return self._close(step, tables_with_duplicates(assigned.cache()).cache())

    def _step(self, window: int, matrix: WindowMatrix, glossary: Glossary) -> Step:
        """`glossary` is the state's, with what this window adds."""
        step = take_step(replace(self.state, glossary=glossary), window, matrix, self.settings)
        return replace(step, update=replace(step.update, glossary=glossary - self.state.glossary))

    def _close(self, step: Step, assignments: Blocks[pa.Table]) -> Batch:
        """Count the window's documents by topic, describe the topics, and move the state on."""
        settings, window = self.settings, step.update.window
        self.convergence += step.convergence
        stats = assignment_stats(assignments)
        if not stats.sizes:  # a window without a usable document says nothing about any topic
            return Batch(window, window, assignments, topics_schema(settings).empty_table(), [], stats)
        update = step.update.with_sizes(np.array([stats.sizes[id_] for id_ in step.update.ids.tolist()]))
        typical = assignments.reduce(most_typical, lambda *both: most_typical(pa.concat_tables(both)))
        found = window_topics(step.opened, update, step.indices, stats, typical, self.analyser)
        self.state = step.opened.closed(update, step.indices, settings)
        return Batch(window, window, assignments, topics_table(found, settings), [update], stats)


def _runs(rows: Array, alone: Array, budget: int) -> Iterator[slice]:
    """Runs of consecutive windows that hold no more rows than the budget, or just one window."""
    start = filled = 0
    for place, size in enumerate(rows.tolist()):
        if place > start and (alone[place] or alone[start] or filled + size > budget):
            yield slice(start, place)
            start, filled = place, 0
        filled += size
    yield slice(start, len(rows))


def _assign_shard(
    table: pa.Table,
    matrix: WindowMatrix,
    places: Array,
    state: State,
    params: TrackerParams,
    settings: StreamSettings,
) -> pa.Table:
    ids, cosines = closest_topics(matrix, state, params)
    return _assigned(table, ids[places], cosines[places], settings)


def _assigned(table: pa.Table, ids: Array, similarities: Array, settings: StreamSettings) -> pa.Table:
    starts = window_column(table[WINDOW].to_numpy(), settings)
    return with_topics(columns.with_columns(table, {WINDOW_START: starts}), ids, similarities, "no_topic")
