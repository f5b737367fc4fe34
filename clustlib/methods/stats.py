"""Counts over all assignments, for the summary and the cluster list, in one pass."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.rows import by_key
from clustlib.engine.strings import hash_strings
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix

SUBTOPIC = "subtopic"
_IDS = -1  # in the place of a cluster: a key that stands for an id
_FLAGS = (columns.CUT, "is_anomaly", "is_novel")


@dataclass(frozen=True)
class AssignmentStats:
    schema: pa.Schema | None = None  # of the assignments, without working columns
    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    flagged: Counter[str] = field(default_factory=Counter)  # by boolean column, the rows where it is true
    sizes: Counter[int] = field(default_factory=Counter)
    repeats: Counter[int] = field(default_factory=Counter)  # by cluster, the copies beyond each text's first
    subtopic_sizes: Counter[int] = field(default_factory=Counter)

    def __add__(self, other: "AssignmentStats") -> "AssignmentStats":
        counts = (getattr(self, own.name) + getattr(other, own.name) for own in fields(self)[1:])
        return AssignmentStats(self.schema or other.schema, *counts)

    @property
    def repeated_ids(self) -> int:
        return self.repeats[_IDS]

    def without_clusters(self) -> "AssignmentStats":
        """For a running total over a stream, whose clusters have no bound."""
        return replace(self, sizes=Counter(), repeats=Counter({_IDS: self.repeated_ids}))

    def size_entries(self, cluster: int) -> dict[str, int]:
        """A cluster's `size` and, where reposts were sought, its `unique_size`."""
        entries = {"size": self.sizes[cluster]}
        if self.schema is not None and columns.DUPLICATE_GROUP in self.schema.names:
            entries["unique_size"] = self.sizes[cluster] - self.repeats[cluster]
        return entries


def assignment_stats(assignments: Blocks[pa.Table], check_ids: bool = True) -> AssignmentStats:
    """Repeats are counted across blocks by shuffling 12 bytes a row; `check_ids=False` leaves ids out."""
    count = assignments.partitions

    def split(table: pa.Table) -> Iterator[tuple[int, AssignmentStats | tuple[Array, Array]]]:
        yield 0, _counts(table)
        owners, keys = _keys(table, check_ids)
        for bucket, indices in by_key(keys, count):
            yield bucket, (owners[indices], keys[indices])

    return (
        assignments.flat_map(split)
        .shuffle(count)
        .reduce(lambda bucket: _total(bucket[1]), empty=AssignmentStats())
    )


def _counts(table: pa.Table) -> AssignmentStats:
    def by_value(name: str) -> Counter:
        found = pc.value_counts(table[name].drop_null()).to_pylist() if name in table.column_names else []
        return Counter({entry["values"]: entry["counts"] for entry in found})

    return AssignmentStats(
        columns.without_internal(table).schema,
        table.num_rows,
        skipped=by_value(columns.SKIP_REASON),
        flagged=Counter({name: by_value(name)[True] for name in _FLAGS}),
        sizes=by_value(columns.CLUSTER),
        subtopic_sizes=by_value(SUBTOPIC),
    )


def _keys(table: pa.Table, check_ids: bool) -> tuple[Array, Array]:
    """Keys that are equal where an id repeats, or where a cluster holds a text again; and whose each is."""
    owners, keys = [np.zeros(0, np.int32)], [np.zeros(0, np.uint64)]
    if check_ids:
        keys.append(hash_strings(table[columns.ID].drop_null()))
        owners.append(np.full(len(keys[-1]), _IDS, np.int32))
    if {columns.CLUSTER, columns.DUPLICATE_GROUP} <= set(table.column_names):
        copies = table.select([columns.CLUSTER, columns.DUPLICATE_GROUP]).drop_null()
        owners.append(copies[0].to_numpy())
        keys.append(mix(copies[1].to_numpy()) + mix(owners[-1], 1))
    return np.concatenate(owners), np.concatenate(keys)


def _total(parts: list[AssignmentStats | tuple[Array, Array]]) -> AssignmentStats:
    total = sum((part for part in parts if isinstance(part, AssignmentStats)), AssignmentStats())
    if keyed := [part for part in parts if not isinstance(part, AssignmentStats)]:
        owners, keys = (np.concatenate(column) for column in zip(*keyed, strict=True))
        order = np.argsort(keys)
        repeated, counts = np.unique(owners[order[1:][np.diff(keys[order]) == 0]], return_counts=True)
        total += AssignmentStats(repeats=Counter(dict(zip(repeated.tolist(), counts.tolist(), strict=True))))
    return total
