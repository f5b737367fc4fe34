"""The parallel step: rows are moved to their windows, and each shard is segmented and grouped."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.rows import by_key
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.methods.stream.bags import Bag, bag_of, condensed, grouped, joined
from clustlib.methods.stream.chain import rules_of
from clustlib.methods.stream.timeline import TEXT_HASH, WINDOW
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser

_FAN_IN = 4  # summaries that one task groups again


@dataclass(frozen=True)
class Shard:
    """A window, or a part of a large one that the texts' hashes choose."""

    window: int
    number: int
    table: pa.Table
    bag: Bag
    distinct: Array  # by usable row of the table: its row of the bag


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

    def keys(self, places: slice) -> range:
        """Of a run of windows."""
        firsts = self.first_keys[places].tolist()
        return range(firsts[0], firsts[-1] + int(self.shards[places][-1]))


def group_shards(
    tables: Blocks[pa.Table], layout: Layout, analyser: Analyser, settings: StreamSettings
) -> Callable[[slice], Blocks[Shard]]:
    """Gives the shards of a run of the layout's windows. No step here depends on another window."""
    keys, rules = len(layout.keys(slice(None))), rules_of(settings)

    def route(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        table = table.filter(table[WINDOW].is_valid())
        places = np.searchsorted(layout.windows, table[WINDOW].to_numpy())
        # Rows without text would all share one hash, and so one task.
        empty = pc.binary_length(table[columns.TEXT]).fill_null(0).to_numpy() == 0
        hashes = np.where(empty, np.arange(len(empty)), table[TEXT_HASH].to_numpy())
        numbers = (mix(hashes, settings.seed) % layout.shards[places].astype(np.uint64)).astype(np.int64)
        for key, rows in by_key(layout.first_keys[places] + numbers, keys):
            yield key, table.take(rows).drop_columns(TEXT_HASH)

    def group(wanted: range, task: tuple[int, list[pa.Table]]) -> Iterator[Shard]:
        key, counted = task[0], analyser.count(pa.concat_tables(task[1]).combine_chunks())
        places = np.searchsorted(layout.windows, counted.table[WINDOW].to_numpy())
        usable = columns.usable(counted.table)
        for place, rows in by_key(places, len(layout.windows)):
            if place not in wanted:  # a key's small windows may fall in two runs
                continue
            bag, distinct = bag_of(counted.counts[rows[usable[rows]]], counted.terms)
            bag = grouped(bag, rules) if settings.carry == "centres" else bag
            number = int(key - layout.first_keys[place])
            yield Shard(int(layout.windows[place]), number, counted.table.take(rows), bag, distinct)

    routed = tables.flat_map(route).shuffle_by_range(keys)
    return lambda places: routed(layout.keys(places)).flat_map(
        partial(group, range(len(layout.windows))[places])
    )


def summarise_shards(shards: Blocks[Shard], count: int, settings: StreamSettings) -> Bag:
    """A large window as one bag of bounded size: the groups are grouped again, up a fixed tree."""
    rules = rules_of(settings)

    def summary(bag: Bag) -> Bag:
        return condensed(bag, settings.shard_size, settings.vocabulary_size)

    def merge(task: tuple[int, list[tuple[int, Bag]]]) -> tuple[int, Bag]:
        bags = [bag for _, bag in sorted(task[1], key=lambda part: part[0])]
        return task[0], summary(grouped(joined(bags), rules))

    level = shards.map(lambda shard: (shard.number, summary(shard.bag)))
    while count > 1:
        count = -(-count // _FAN_IN)
        parents = level.map(lambda part: (part[0] // _FAN_IN, part))
        level = parents.shuffle(count).map(merge)
    return level.collect()[0][1]
