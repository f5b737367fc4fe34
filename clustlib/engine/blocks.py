"""A data set as blocks of thousands of rows, with map, reduce, shuffle and cache.

A method is written once against `Blocks`. `SparkBlocks` spreads the work over executors, and
`DriverBlocks` does it in place for an input so small that a Spark job would cost more than the work.
"""

import functools
import io
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from clustlib.engine.files import Location
from clustlib.engine.schemas import spark_schema

T = TypeVar("T")
U = TypeVar("U")


def add(left: Any, right: Any) -> Any:
    """The sum of two numbers, arrays or Counters, or of two tuples of them."""
    if isinstance(left, tuple):
        return tuple(add(one, other) for one, other in zip(left, right, strict=True))
    return left + right


class Blocks(ABC, Generic[T]):
    """Immutable blocks. On Spark, functions reach executors by broadcast, with all that they refer to."""

    @property
    @abstractmethod
    def partitions(self) -> int:
        """How many tasks a pass has: a good number of keys for a shuffle."""

    @abstractmethod
    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> "Blocks[U]":
        """Lazily, `step` of each partition's blocks."""

    @abstractmethod
    def shuffle(
        self: "Blocks[tuple[int, U]]", partitions: int | None = None
    ) -> "Blocks[tuple[int, list[U]]]":
        """Lazily, from (key, part) pairs to one block a key: the key and its parts, in no fixed order."""

    @abstractmethod
    def union(self, other: "Blocks[T]") -> "Blocks[T]": ...

    @abstractmethod
    def cached(self) -> AbstractContextManager["Blocks[T]"]:
        """These blocks, computed by the first pass and kept until the exit."""

    @abstractmethod
    def cached_by_key(
        self: "Blocks[tuple[int, U]]",
    ) -> AbstractContextManager[Callable[[range], "Blocks[U]"]]:
        """Caches (key, block) pairs, and gives the blocks of a range of keys without opening the others."""

    @abstractmethod
    def collect(self) -> list[T]:
        """One pass that brings every block to the driver: only for results of bounded size."""

    @abstractmethod
    def write_parquet(self: "Blocks[pa.Table]", folder: Location, schema: pa.Schema) -> None:
        """One pass that writes the schema's columns of these tables to a new folder."""

    def map(self, step: Callable[[T], U]) -> "Blocks[U]":
        return self.map_partitions(functools.partial(map, step))

    def flat_map(self, step: Callable[[T], Iterable[U]]) -> "Blocks[U]":
        return self.map_partitions(lambda blocks: (part for block in blocks for part in step(block)))

    def reduce(self, measure: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        """One pass: `measure` of every block, combined as a tree. There must be at least one block."""

        def fold(values: Iterator[U]) -> Iterator[U]:
            for first in values:
                yield functools.reduce(combine, values, first)

        return functools.reduce(combine, self.map(measure).map_partitions(fold)._narrowed(fold).collect())

    def _narrowed(self, fold: Callable[[Iterator[T]], Iterator[T]]) -> "Blocks[T]":
        """The same total in few enough partitions for the driver to collect."""
        return self


class DriverBlocks(Blocks[T]):
    def __init__(self, blocks: Sequence[T]) -> None:
        self._blocks = blocks

    @property
    def partitions(self) -> int:
        return 1

    def map_partitions(self, step: Callable[[Iterator[T]], Iterable[U]]) -> Blocks[U]:
        return DriverBlocks(list(step(iter(self._blocks))))

    def shuffle(self: Blocks[tuple[int, U]], partitions: int | None = None) -> Blocks[tuple[int, list[U]]]:
        parts = defaultdict(list)
        for key, part in self.collect():
            parts[key].append(part)
        return DriverBlocks(list(parts.items()))

    def union(self, other: Blocks[T]) -> Blocks[T]:
        return DriverBlocks([*self._blocks, *other.collect()])

    def cached(self) -> AbstractContextManager[Blocks[T]]:
        return nullcontext(self)

    def cached_by_key(self: Blocks[tuple[int, U]]) -> AbstractContextManager[Callable[[range], Blocks[U]]]:
        return nullcontext(lambda keys: DriverBlocks([block for key, block in self.collect() if key in keys]))

    def collect(self) -> list[T]:
        return list(self._blocks)

    def write_parquet(self: Blocks[pa.Table], folder: Location, schema: pa.Schema) -> None:
        content = io.BytesIO()
        table = pa.concat_tables(table.select(schema.names).cast(schema) for table in self.collect())
        # Spark reads its own types, such as MLlib's vectors, from this entry.
        metadata = {"org.apache.spark.sql.parquet.row.metadata": spark_schema(schema).json()}
        pq.write_table(table.replace_schema_metadata(metadata), content)
        (folder / "part-00000.parquet").write_bytes(content.getvalue())
