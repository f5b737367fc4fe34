"""The rows of a workbook: the best ones, each with its text from the input, in order."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import warn
from clustlib.engine.rows import by_key, joined_by_key
from clustlib.engine.strings import hash_strings
from clustlib.io.dataset import Dataset
from clustlib.io.names import resolve_column
from clustlib.io.source import fingerprints
from clustlib.kernels.arrays import Array, ranks_among_equals
from clustlib.kernels.hashing import mix
from clustlib.methods.stream.model import WINDOW_START
from clustlib.settings.text import DRIVER_ROWS

_PART_ROWS = 10_000  # the driver holds one such part of the documents at a time
_MERIT = {"membership": -1, "similarity": -1, "distance": 1, "score": -1}  # the signs put the best rows first
_FOUND = columns.INTERNAL + "found"
_KEY = np.dtype([("window", "f8"), ("cluster", "f8"), ("merit", "f8"), ("tie", "u8")])


def best(rows: Blocks[pa.Table], top: int) -> Blocks[pa.Table]:
    """The first usable rows of each topic, or of all anomalies."""
    count = rows.partitions

    def leading(table: pa.Table) -> pa.Table:
        table = _sorted(table.filter(columns.usable(table)))
        _, groups = np.unique(_keys(table)[["window", "cluster"]], return_inverse=True)
        return table.filter(ranks_among_equals(groups) < top)

    def by_group(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        keys = _keys(table := leading(table))
        hashes = mix(keys["window"].view(np.uint64) + mix(keys["cluster"].view(np.uint64)))
        return ((bucket, table.take(own)) for bucket, own in by_key(hashes, count))

    return rows.flat_map(by_group).shuffle(count).map(lambda bucket: leading(pa.concat_tables(bucket[1])))


def in_order(rows: Blocks[pa.Table]) -> Iterator[pa.Table]:
    """By window and topic, the best first. A sample of the rows sets where the parts meet."""
    step = max(1, _PART_ROWS // 20)
    sample = np.sort(
        np.concatenate([np.zeros(0, _KEY), *rows.map(lambda t: np.sort(_keys(t))[::step]).collect()])
    )
    edges = sample[20::20]
    moved = rows.flat_map(
        lambda table: (
            (part, table.take(own))
            for part, own in by_key(np.searchsorted(edges, _keys(table)), len(edges) + 1)
        )
    )
    return iter(moved.shuffle(len(edges) + 1).map(lambda part: _sorted(pa.concat_tables(part[1]))))


def with_content(
    rows: Blocks[pa.Table], dataset: Dataset, content: Sequence[str], shown: dict[str, str]
) -> Blocks[pa.Table]:
    """The rows with the `shown` columns of an input row that has their `content`, whatever its id."""
    names = [resolve_column(name, dataset.columns) for name in content]
    own = {title: names[content.index(name)] for title, name in shown.items()}
    empty = pa.schema((title, dataset.schema.field(name).type) for title, name in own.items()).empty_table()

    def keyed(table: pa.Table) -> pa.Table:
        cells = {title: table[name] for title, name in own.items()}
        return pa.table(cells | {columns.FINGERPRINT: fingerprints(table, names)})

    texts = dataset.scan(names, DRIVER_ROWS).map(keyed)
    pairs = joined_by_key(rows, texts, lambda table: table[columns.FINGERPRINT].fill_null(0).to_numpy())
    joined = pairs.map(
        partial(_attached, empty.append_column(columns.FINGERPRINT, pa.array([], pa.int64())))
    ).cache()
    if missing := joined.reduce(lambda table: table[_FOUND].null_count, empty=0):
        warn(
            f"{missing:,} rows are not in the input as it is now, or were stored by an earlier clustlib,"
            " so their text is left blank. Give an --input that holds them all."
        )
    return joined


def _attached(empty: pa.Table, pair: tuple[pa.Table, pa.Table | None]) -> pa.Table:
    rows, texts = pair[0], pair[1] or empty
    found = texts.take(pc.index_in(rows[columns.FINGERPRINT], texts[columns.FINGERPRINT]))
    return columns.with_columns(
        rows, dict(zip([*found.column_names[:-1], _FOUND], found.columns, strict=True))
    )


def _keys(table: pa.Table) -> Array:
    """Anomalies are ranked across clusters. A missing value comes last."""
    names = table.column_names
    keys = np.zeros(len(table), _KEY)
    groups = {} if "is_anomaly" in names else {"window": (WINDOW_START, 1), "cluster": (columns.CLUSTER, 1)}
    for key, (name, sign) in [*groups.items(), *(("merit", merit) for merit in _MERIT.items())]:
        if name in names:
            column = table[name].cast(pa.int64()) if name == WINDOW_START else table[name]
            keys[key] = pc.multiply(column.cast(pa.float64(), safe=False), sign).fill_null(np.inf)
    keys["tie"] = hash_strings(table[columns.ID])
    return keys


def _sorted(table: pa.Table) -> pa.Table:
    keys = _keys(table)
    return table.take(np.lexsort([keys[name] for name in ("tie", "merit", "cluster", "window")]))
