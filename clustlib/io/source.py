"""From the user's columns to the working columns that a model reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import log
from clustlib.engine.strings import as_texts, hash_strings, valid_texts
from clustlib.errors import InputError, NoRows
from clustlib.io.dataset import Dataset
from clustlib.io.names import ID_NAMES, first_column, listed, resolve_column
from clustlib.io.prose import find_text_columns
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.settings.common import ColumnSettings

HAS_OWN_ID = columns.INTERNAL + "has_own_id"
_RESULT_COLUMNS = {
    *("id", "cluster", "skip_reason", "duplicate_group", "is_novel", "membership", "memberships", "distance"),
    *("window_start", "similarity", "score", "is_anomaly", "reason", "features"),
    *("fingerprint", "row_time", "row_key", "anomaly_kind"),
}
_STORED_TYPES = {"int": pa.int32(), "bigint": pa.int64(), "double": pa.float64(), "string": pa.string()}
_NUMBER = r"(?i)^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"


@dataclass(frozen=True)
class Inputs:
    """The user's columns that a model reads."""

    text: tuple[str, ...] = ()  # joined into `TEXT`; empty if the model reads no text
    others: dict[str, str] = field(default_factory=dict)  # by working name, the user's name

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.text, *self.others.values()]))

    def working_columns(self, table: pa.Table) -> dict[str, pa.Array]:
        texts = [as_texts(table[name]) for name in self.text]
        found = {working: table[name] for working, name in self.others.items()}
        if columns.VECTOR in found:
            found[columns.VECTOR] = _as_vectors(found[columns.VECTOR].combine_chunks())
        return ({columns.TEXT: reduce(_joined, texts)} if texts else {}) | found


class Source:
    """A dataset, and the user's choice among its columns. Only rows that will be `stored` all need an id."""

    def __init__(self, dataset: Dataset, settings: ColumnSettings, driver_rows: int, stored: bool) -> None:
        if not len(dataset):
            raise NoRows
        self.dataset, self.settings, self.columns = dataset, settings, dataset.columns
        self._driver_rows, self._stored = driver_rows, stored
        self._kept_types: dict[str, pa.DataType] = {}
        self.reserved = _RESULT_COLUMNS  # a kept column with one of these names is written as `input_NAME`
        self.used: list[str] = []  # what a row's fingerprint covers: its text, else all but its id
        named = settings.id_column
        self.id_column = self.column(named) if named else first_column(ID_NAMES, self.columns)
        kept = dict.fromkeys(map(self.column, settings.keep_columns))
        self.kept = [name for name in kept if not (name == self.id_column and name.lower() == "id")]

    def column(self, name: str) -> str:
        """The column that a user means by `name`, whatever its case and outer spaces."""
        return resolve_column(name, self.columns)

    def text_columns(self) -> tuple[str, ...]:
        named = [*map(self.column, self.settings.text_column)]
        if found := named or find_text_columns(self.dataset, self.id_column, self._driver_rows):
            return tuple(dict.fromkeys(found))
        raise InputError(
            "No column holds sentences or has a usual name for text, such as text or 正文."
            f" Give --text-column.\n{listed(self.columns)}"
        )

    def text_inputs(self, vector_column: str | None = None) -> Inputs:
        return Inputs(
            self.text_columns(), {columns.VECTOR: self.column(vector_column)} if vector_column else {}
        )

    def type_of(self, name: str) -> pa.DataType:
        return self._kept_types.get(name) or self.dataset.schema.field(name).type

    def store_as(self, types: dict[str, str]) -> None:
        """Give kept columns the Spark types that earlier files gave them, since one NaN changes a type."""
        known = {name: _STORED_TYPES.get(types.get(stored, "")) for stored, name in self.kept_names.items()}
        self._kept_types = {name: kind for name, kind in known.items() if kind}

    @property
    def kept_names(self) -> dict[str, str]:
        """By name in the assignments, the kept columns."""

        names = {}
        for given in self.kept:
            name = given
            while given.lower() in self.reserved and name in self.kept:
                name = f"input_{name}"
            names[name] = given
        return names

    def tables(self, inputs: Inputs, *, positions: bool = False) -> Blocks[pa.Table]:
        """`id`, `skip_reason`, the kept and the working columns; with `positions`, also `FILE` and `ROW`."""
        if inputs.text:
            log.info("Text: %s. Ids: %s.", " + ".join(inputs.text), self.id_column or "by row number")
        self.used = list(inputs.text) or [name for name in self.columns if name != self.id_column]
        content, kept, dataset = self.used * (self._stored or positions), self.kept_names, self.dataset
        if self._stored or positions:
            dataset = dataset.numbered(None if positions else self.id_column)
        names = dict.fromkeys([*filter(None, [self.id_column]), *kept.values(), *content, *inputs.names])
        tables = dataset.scan(list(names), self._driver_rows)
        tables = tables.map(partial(_retyped, self._kept_types)) if self._kept_types else tables
        tables = tables.map(partial(_working_table, self.id_column, kept, content, inputs, positions))
        # A table's fit makes many passes over its rows, and a text's makes two.
        return tables.cache() if dataset.is_costly and not inputs.text else tables


def fingerprints(table: pa.Table, names: Sequence[str]) -> Array:
    """A hash of those cells of each row, exactly as they are."""
    hashes = np.zeros(len(table), np.uint64)
    for column in table.select(names).columns:
        if pa.types.is_floating(column.type):  # turning them into text is slow
            cells = column.cast(pa.float64()).fill_null(np.nan).to_numpy().view(np.uint64)
        else:
            cells = hash_strings(as_texts(column))
        hashes = mix(hashes + cells)
    return hashes.view(np.int64)


def _working_table(
    id_column: str | None,
    kept: dict[str, str],
    content: list[str],
    inputs: Inputs,
    positions: bool,
    table: pa.Table,
) -> pa.Table:
    own = _as_ids(table[id_column]) if id_column else pa.nulls(len(table), pa.string())
    cells = {
        columns.ID: pc.coalesce(own, _labels(table)) if own.null_count else own,
        columns.SKIP_REASON: pc.if_else(table[columns.BROKEN], "malformed", pa.scalar(None, pa.string())),
        **{name: table[given] for name, given in kept.items()},
    }
    if content:
        cells[columns.FINGERPRINT] = fingerprints(table, content)
    if positions:
        cells |= {
            columns.FILE: table[columns.FILE],
            columns.ROW: table[columns.ROW],
            HAS_OWN_ID: own.is_valid(),
        }
    return pa.table(cells | inputs.working_columns(table))


def _retyped(types: dict[str, pa.DataType], table: pa.Table) -> pa.Table:
    try:
        return columns.with_columns(table, {name: table[name].cast(kind) for name, kind in types.items()})
    except pa.ArrowException as error:
        raise InputError(f"A column of --keep-columns no longer has the type that it had. {error}.") from None


def _labels(table: pa.Table) -> pa.ChunkedArray:
    if columns.LABEL in table.column_names:
        return table[columns.LABEL]
    return pc.binary_join_element_wise(table[columns.FILE], table[columns.ROW].cast(pa.string()), ":")


def _as_ids(column: pa.ChunkedArray) -> pa.Array:
    ids = valid_texts(as_texts(column))
    if not pa.types.is_floating(column.type):
        return ids
    # pandas stores whole numbers as floats once one is missing.
    numbers = column.combine_chunks()
    whole = numbers.cast(pa.int64(), safe=False)
    is_whole = pc.equal(whole.cast(numbers.type, safe=False), numbers)
    return pc.if_else(is_whole, whole.cast(pa.string()), pc.if_else(pc.is_nan(numbers), None, ids))


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.coalesce(pc.binary_join_element_wise(first, second, "\n"), first, second)


def _as_vectors(column: pa.Array) -> pa.Array:
    """Embeddings as lists of floats; a part that is no number is null."""
    if column.type == columns.ML_VECTOR:
        return pa.array(map(_dense, column.to_pylist()), pa.list_(pa.float32()), size=len(column))
    if column.type == pa.string():
        # As a CSV holds it: numbers between commas or spaces, with or without brackets.
        spaced = pc.replace_substring_regex(column.fill_null(""), r"[\s,;\[\]()]+", " ")
        column = pc.split_pattern(pc.utf8_trim(spaced, " "), " ")
    if not pa.types.is_list(column.type):
        raise InputError(f"--vector-column must hold arrays of numbers, not {column.type}.")
    parts = column.flatten()
    if parts.type == pa.string():
        parts = pc.if_else(pc.match_substring_regex(parts, _NUMBER), pc.utf8_ltrim(parts, "+"), None)
    offsets = np.cumsum(np.append(0, pc.list_value_length(column).fill_null(0)), dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, parts.cast(pa.float32(), safe=False))


def _dense(vector: dict | None) -> Array | None:
    if vector is None or vector["indices"] is None:
        return vector["values"] if vector else None
    dense = np.zeros(vector["size"], np.float32)
    dense[vector["indices"]] = vector["values"]
    return dense
