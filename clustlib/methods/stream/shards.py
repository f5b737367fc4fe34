"""The parallel step: rows are moved to their windows, and each shard is segmented and grouped."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.rows import by_key
from clustlib.engine.strings import hash_strings
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.methods.stream.chain import tracker_params
from clustlib.methods.stream.timeline import WINDOW
from clustlib.methods.stream.window_matrix import (
    Convergence,
    WindowMatrix,
    condensed,
    grouped,
    joined,
    window_matrix,
)
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser, Counted
from clustlib.text.glossary import Glossary
from clustlib.text.phrases import learn_glossary
from clustlib.text.terms import count_terms
from clustlib.text.tokens import Tokeniser
from clustlib.text.words import Words

_FAN_IN = 4  # summaries that one task groups again


@dataclass(frozen=True)
class Shard:
    """A window, or a part of a large one that the texts' hashes choose.

    It holds words, not terms: which words make a phrase is only known once the chain reaches its window.
    """

    window: int
    number: int
    table: pa.Table
    words: Words  # of the table's usable rows
    groups: Array  # by usable row: the first step's group
    convergence: Convergence
    glossary: Glossary  # as these rows alone would have it

    def matrix(self, tokeniser: Tokeniser, glossary: Glossary) -> tuple[WindowMatrix, Array]:
        """Also gives each usable row's place in the matrix."""
        terms, counts = count_terms(self.words, tokeniser, glossary)
        matrix, distinct = window_matrix(counts, terms)
        groups = np.full(matrix.documents, len(distinct))
        np.minimum.at(groups, distinct, self.groups)
        groups = np.unique(groups, return_inverse=True)[1]
        return replace(matrix, groups=groups, convergence=self.convergence), distinct


@dataclass(frozen=True)
class Layout:
    """A task has one key: a shard of a large window, or several small windows."""

    windows: Array  # ascending
    rows: Array
    shards: Array
    first_keys: Array

    @classmethod
    def of(cls, rows_by_window: Counter[int], shard_size: int) -> "Layout":
        windows, rows = np.array(sorted(rows_by_window.items()), np.int64).T
        shards = -(-rows // shard_size)
        first_keys, key, room = [], -1, 0
        for size, count in zip(rows.tolist(), shards.tolist(), strict=True):
            if size > room:
                key, room = key + 1, shard_size
            first_keys.append(key)
            key, room = key + count - 1, room - size
        return cls(windows, rows, shards, np.array(first_keys))

    def keys(self, indices: slice) -> range:
        """Of a run of windows."""
        firsts = self.first_keys[indices].tolist()
        return range(firsts[0], firsts[-1] + int(self.shards[indices][-1]))


def group_shards(
    tables: Blocks[pa.Table], layout: Layout, analyser: Analyser, settings: StreamSettings
) -> Callable[[slice], Blocks[Shard]]:
    """Gives the shards of a run of the layout's windows. No step here depends on another window."""
    keys, params = len(layout.keys(slice(None))), tracker_params(settings)

    def route(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        table = table.filter(table[WINDOW].is_valid())
        indices = np.searchsorted(layout.windows, table[WINDOW].to_numpy())
        # Rows without text would all share one hash, and so one task.
        empty = pc.binary_length(table[columns.TEXT]).fill_null(0).to_numpy() == 0
        hashes = np.where(empty, np.arange(len(empty), dtype=np.uint64), hash_strings(table[columns.TEXT]))
        numbers = (mix(hashes, settings.seed) % layout.shards[indices].astype(np.uint64)).astype(np.int64)
        for key, rows in by_key(layout.first_keys[indices] + numbers, keys):
            yield key, table.take(rows)

    def group(wanted: range, task: tuple[int, list[pa.Table]]) -> Iterator[Shard]:
        key, (table, words) = task[0], analyser.read(pa.concat_tables(task[1]).combine_chunks())
        counted = Counted.of(table, *count_terms(words.as_stems(), analyser.tokeniser, Glossary()))
        indices = np.searchsorted(layout.windows, counted.table[WINDOW].to_numpy())
        usable = columns.usable(counted.table)
        for place, rows in by_key(indices, len(layout.windows)):
            if place not in wanted:  # a key's small windows may fall in two runs
                continue
            matrix, distinct = window_matrix(counted.counts[own := rows[usable[rows]]], counted.terms)
            matrix = grouped(matrix, params) if settings.carry == "centres" else matrix
            yield Shard(
                int(layout.windows[place]),
                int(key - layout.first_keys[place]),
                counted.table.take(rows),
                own_words := words.take(own),
                matrix.groups[distinct],
                matrix.convergence,
                learn_glossary(own_words, analyser.tokeniser),
            )

    routed = tables.flat_map(route).shuffle_by_range(keys)
    return lambda indices: routed(layout.keys(indices)).flat_map(
        partial(group, range(len(layout.windows))[indices])
    )


def summarise_shards(
    matrices: Blocks[tuple[int, WindowMatrix]], count: int, settings: StreamSettings
) -> WindowMatrix:
    """A large window as one matrix of bounded size: the groups are grouped again, up a fixed tree.

    Each matrix comes with its shard's number.
    """
    params = tracker_params(settings)

    def summary(matrix: WindowMatrix) -> WindowMatrix:
        return condensed(matrix, settings.shard_size, settings.vocabulary_size)

    def merge(task: tuple[int, list[tuple[int, WindowMatrix]]]) -> tuple[int, WindowMatrix]:
        matrices = [matrix for _, matrix in sorted(task[1], key=lambda part: part[0])]
        return task[0], summary(grouped(joined(matrices), params))

    level = matrices.map(lambda part: (part[0], summary(part[1])))
    while count > 1:
        count = -(-count // _FAN_IN)
        parents = level.map(lambda part: (part[0] // _FAN_IN, part))
        level = parents.shuffle(count).map(merge)
    return level.collect()[0][1]
