"""A data set as blocks of thousands of rows, with map, reduce, shuffle and cache.

A method is written once against `Blocks`. Those of `spark_blocks` spread the work over executors, and
`DriverBlocks` does it in place for an input so small that a Spark job would cost more than the work.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from operator import itemgetter
from typing import Any, Generic, TypeAlias, TypeVar

T = TypeVar("T")
U = TypeVar("U")


def add(left: Any, right: Any) -> Any:
    """The sum of two numbers, arrays or Counters, or of two tuples of them."""
    if isinstance(left, tuple):
        return tuple(add(one, other) for one, other in zip(left, right, strict=True))
    return left + right


class Blocks(ABC, Generic[T]):
    """Immutable blocks. On Spark, functions reach executors with all that they refer to."""

    @property
    @abstractmethod
    def partitions(self) -> int:
        """How many tasks a pass has: a good number of keys for a shuffle."""

    @abstractmethod
    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> "Blocks[U]":
        """Lazily, `step` of each partition's blocks."""

    @abstractmethod
    def shuffle_by_range(
        self: "Blocks[tuple[int, U]]", keys: int, *others: "Blocks[tuple[int, U]]"
    ) -> "Callable[[range], Keyed[U]]":
        """As `shuffle`, but gives the blocks of any range of keys without opening the others."""

    @abstractmethod
    def cached(self) -> AbstractContextManager["Blocks[T]"]:
        """These blocks, computed by the first pass and kept until the exit."""

    @abstractmethod
    def collect(self) -> list[T]:
        """One pass that brings every block to the driver: only for results of bounded size."""

    def map(self, step: Callable[[T], U]) -> "Blocks[U]":
        return self.map_partitions(functools.partial(map, step))

    def flat_map(self, step: Callable[[T], Iterable[U]]) -> "Blocks[U]":
        return self.map_partitions(lambda blocks: (part for block in blocks for part in step(block)))

    def shuffle(self: "Blocks[tuple[int, U]]", keys: int, *others: "Blocks[tuple[int, U]]") -> "Keyed[U]":
        """Lazily, from (key, part) pairs with keys below `keys` to a block a key: it and its parts."""
        return self.shuffle_by_range(keys, *others)(range(keys))

    def reduce(self, measure: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        """One pass: `measure` of every block, combined as a tree. There must be at least one block."""

        def fold(values: Iterator[U]) -> Iterator[U]:
            for first in values:
                yield functools.reduce(combine, values, first)

        return functools.reduce(combine, self.map(measure).map_partitions(fold)._narrowed(fold).collect())

    def _narrowed(self, fold: Callable[[Iterator[T]], Iterator[T]]) -> "Blocks[T]":
        """The same total in few enough partitions for the driver to collect."""
        return self


Keyed: TypeAlias = Blocks[tuple[int, list[U]]]  # the parts are in no fixed order


def grouped(pairs: Iterable[tuple[int, U]]) -> Iterator[tuple[int, list[U]]]:
    """From pairs in which equal keys lie together."""
    return ((key, [part for _, part in own]) for key, own in groupby(pairs, itemgetter(0)))


class DriverBlocks(Blocks[T]):
    def __init__(self, blocks: Sequence[T]) -> None:
        self._blocks = blocks

    @property
    def partitions(self) -> int:
        return 1

    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> Blocks[U]:
        return DriverBlocks(list(step(iter(self._blocks))))

    def shuffle_by_range(
        self: Blocks[tuple[int, U]], keys: int, *others: Blocks[tuple[int, U]]
    ) -> Callable[[range], Keyed[U]]:
        pairs = sorted((pair for each in (self, *others) for pair in each.collect()), key=itemgetter(0))
        return lambda wanted: DriverBlocks([block for block in grouped(pairs) if block[0] in wanted])

    def cached(self) -> AbstractContextManager[Blocks[T]]:
        return nullcontext(self)

    def collect(self) -> list[T]:
        return list(self._blocks)
