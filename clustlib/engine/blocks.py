"""A data set as blocks of thousands of rows, with map, reduce, shuffle and cache.

A method is written once against `Blocks`. `SparkBlocks` spreads the work over executors, and `LocalBlocks`
does it in this process, for an input so small that starting Spark would cost more than the work.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import groupby
from operator import itemgetter
from typing import Any, Generic, TypeAlias, TypeVar

T = TypeVar("T")
U = TypeVar("U")

cache_scope: ContextVar[ExitStack] = ContextVar("cache_scope")


@contextmanager
def caching() -> Iterator[ExitStack]:
    """Frees, on exit, all that was cached within. Such blocks stay valid, and are computed again if used."""
    token = cache_scope.set(releases := ExitStack())
    try:
        with releases:
            yield releases
    finally:
        cache_scope.reset(token)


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
    def union(self, other: "Blocks[T]") -> "Blocks[T]":
        """The blocks of both; on Spark if either is."""

    @abstractmethod
    def shuffle(self: "Blocks[tuple[int, U]]", keys: int) -> "Keyed[U]":
        """Lazily, from (key, part) pairs with keys below `keys` to a block a key: it and its parts."""

    @abstractmethod
    def shuffle_by_range(self: "Blocks[tuple[int, U]]", keys: int) -> "Callable[[range], Keyed[U]]":
        """As `shuffle`, but moves the parts once, and then gives the blocks of any range of keys."""

    @abstractmethod
    def cache(self) -> "Blocks[T]":
        """These blocks, computed by the first pass and kept until the enclosing `caching()` ends."""

    @abstractmethod
    def __iter__(self) -> Iterator[T]:
        """The blocks on the driver, which holds one partition at a time. A shuffle's come by their keys."""

    def collect(self) -> list[T]:
        """One pass that brings every block to the driver: only for results of bounded size."""
        return list(self)

    def map(self, step: Callable[[T], U]) -> "Blocks[U]":
        return self.map_partitions(functools.partial(map, step))

    def flat_map(self, step: Callable[[T], Iterable[U]]) -> "Blocks[U]":
        return self.map_partitions(lambda blocks: (part for block in blocks for part in step(block)))

    def reduce(self, measure: Callable[[T], U], combine: Callable[[U, U], U] = add, empty: Any = None) -> U:
        """One pass: `measure` of every block, combined as a tree; `empty` if there is no block."""

        def fold(values: Iterator[U]) -> Iterator[U]:
            for first in values:
                yield functools.reduce(combine, values, first)

        return next(fold(iter(self.map(measure).map_partitions(fold).narrowed(fold).collect())), empty)

    def narrowed(self, fold: Callable[[Iterator[T]], Iterator[T]]) -> "Blocks[T]":
        """The same total in few enough partitions for the driver to collect."""
        return self


Keyed: TypeAlias = Blocks[tuple[int, list[U]]]  # the parts are in no fixed order


def grouped(pairs: Iterable[tuple[int, U]]) -> Iterator[tuple[int, list[U]]]:
    """From pairs in which equal keys lie together."""
    return ((key, [part for _, part in own]) for key, own in groupby(pairs, itemgetter(0)))


class LocalBlocks(Blocks[T]):
    def __init__(self, blocks: Iterable[T]) -> None:
        self._blocks = list(blocks)

    @property
    def partitions(self) -> int:
        return 1

    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> Blocks[U]:
        return LocalBlocks(step(iter(self)))

    def union(self, other: Blocks[T]) -> Blocks[T]:
        return LocalBlocks([*self, *other]) if isinstance(other, LocalBlocks) else other.union(self)

    def shuffle(self: Blocks[tuple[int, U]], keys: int) -> Keyed[U]:
        return LocalBlocks(grouped(sorted(self, key=itemgetter(0))))

    def shuffle_by_range(self: Blocks[tuple[int, U]], keys: int) -> Callable[[range], Keyed[U]]:
        moved = self.shuffle(keys)
        return lambda wanted: LocalBlocks(block for block in moved if block[0] in wanted)

    def cache(self) -> Blocks[T]:
        return self

    def __iter__(self) -> Iterator[T]:
        return iter(self._blocks)
