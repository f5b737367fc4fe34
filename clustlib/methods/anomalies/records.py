"""A block of a table's rows, with its cells read once for all the checks that need them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.strings import hash_strings
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import hash_rows, mix
from clustlib.methods.anomalies.categories import Category
from clustlib.methods.anomalies.cells import read_categories
from clustlib.methods.anomalies.clocks import Clock
from clustlib.methods.anomalies.numbers import NUMBER, Numbers, read_table


def working_name(name: str) -> str:
    """A user's column may be called `id`, or have dots that Spark misreads, so it travels renamed."""
    return f"{columns.INTERNAL}column_{name.encode().hex()}"


@dataclass(frozen=True)
class Layout:
    """The columns that a model reads, by the user's names."""

    decimals: dict[str, str]  # the numeric ones, each with its decimal mark
    categories: dict[str, Category]
    clocks: dict[str, Clock] = field(default_factory=dict)


@dataclass(frozen=True)
class Records:
    layout: Layout
    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    def column(self, name: str) -> pa.ChunkedArray:
        return self.table[working_name(name)]

    @cached_property
    def numbers(self) -> Numbers:
        return read_table(
            self.table, {working_name(name): mark for name, mark in self.layout.decimals.items()}
        )

    @cached_property
    def values(self) -> dict[str, tuple[pa.Array, Array]]:
        """Of each categorical column, as from `read_categories`."""
        return {name: read_categories(self.column(name)) for name in self.layout.categories}

    @cached_property
    def codes(self) -> dict[str, Array]:
        """Of each categorical column, each row's place in the model's list of values."""
        known = self.layout.categories
        return {name: known[name].indices(values)[indices] for name, (values, indices) in self.values.items()}

    @cached_property
    def seconds(self) -> dict[str, Array]:
        return {name: clock.read(self.column(name)) for name, clock in self.layout.clocks.items()}

    @cached_property
    def content(self) -> Array:
        return self.hashes()

    def hashes(self, without: int | None = None) -> Array:
        """Of each row's numbers and categories, however they were typed; `without` one numeric column."""
        values = np.where(self.numbers.states == NUMBER, self.numbers.values, np.inf)
        hashes = hash_rows(values if without is None else np.delete(values, without, axis=1))
        for texts, indices in self.values.values():
            hashes = mix(hashes + hash_strings(texts)[indices])
        return hashes

    def value(self, name: str, row: int) -> str:
        values, indices = self.values[name]
        return str(values[indices[row]].as_py())


class Finding(NamedTuple):
    """What one check says of a block: a score for each row, of which 1 or more is flagged."""

    kind: str
    scores: Array
    explain: Callable[[Array], list[str]]  # of those rows


def each_row(reason: Callable[[int], str]) -> Callable[[Array], list[str]]:
    return lambda rows: list(map(reason, np.asarray(rows).tolist()))
