"""Rows from anywhere, behind one interface. Small ones stay in this process, and large ones go to Spark."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks, caching
from clustlib.engine.spark_blocks import SparkBlocks
from clustlib.engine.tables import conformed, plain_schema, resized
from clustlib.errors import InputError
from clustlib.io.names import distinct_names, name_key
from clustlib.io.where import common_types, selected, typed
from clustlib.settings.text import DRIVER_ROWS

if TYPE_CHECKING:
    import pandas as pd

DRIVER_BYTES = 256 << 20  # bounds the driver's memory where rows are few but long
POSITION = pa.schema({columns.FILE: pa.string(), columns.ROW: pa.int64(), columns.BROKEN: pa.bool_()})


class Dataset(ABC):
    """The rows that `clustlib.read` found. Give it to an estimator, or look at it with `to_pandas()`."""

    schema: pa.Schema  # of the user's columns
    notes: Sequence[str] = ()  # what was assumed or left out
    settings: dict[str, Any] = {}  # noqa: RUF012  # of the reader; never changed in place
    is_costly = False  # whether a scan repeats work that a cache would spare

    @property
    def columns(self) -> list[str]:
        return list(self.schema.names)

    @abstractmethod
    def scan(self, names: Sequence[str], driver_rows: int) -> Blocks[pa.Table]:
        """Non-empty tables of those columns and the `POSITION`; in this process if they are few enough."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def where(self, condition: str) -> "Dataset": ...

    def numbered(self, unless_filled: str | None = None) -> "Dataset":
        """The same with a `ROW` for every row, unless that column names them all."""
        return self

    def to_arrow(self) -> pa.Table:
        """All rows, in this process's memory."""
        with caching():
            tables = [conformed(table, self.schema) for table in self.scan(self.columns, DRIVER_ROWS)]
        return pa.concat_tables([self.schema.empty_table(), *tables])

    def to_pandas(self) -> "pd.DataFrame":
        return self.to_arrow().to_pandas()

    def __repr__(self) -> str:
        return f"<clustlib dataset: {len(self):,} rows of {', '.join(self.columns)}>"

    def fields(self, names: Sequence[str]) -> pa.Schema:
        return pa.schema([*map(self.schema.field, names), *POSITION])


class TableDataset(Dataset):
    """Arrow tables that are in memory or in Spark's cache. One may lack a column, or spell it otherwise."""

    def __init__(self, tables: Blocks[pa.Table], schema: pa.Schema, size: tuple[int, int]) -> None:
        self._tables, self.schema = tables, schema
        self._rows, self._bytes = size

    def __len__(self) -> int:
        return self._rows

    def scan(self, names: Sequence[str], driver_rows: int) -> Blocks[pa.Table]:
        fields = self.fields(names)
        tables = self._tables.map_partitions(lambda some: resized(picked(each, fields) for each in some))
        if is_small(self._rows, self._bytes, driver_rows):
            return LocalBlocks(resized(tables.collect()))
        return tables if isinstance(tables, SparkBlocks) else SparkBlocks.of_blocks(tables)

    def where(self, condition: str) -> Dataset:
        """A column of text is compared as numbers, dates or booleans if all its values are."""
        fields = self.fields([name for name in self.columns if name.casefold() in condition.casefold()])
        types = common_types(self._tables.map(lambda table: picked(table, fields)))
        compared = typed(fields.empty_table(), types).schema
        chosen = selected(
            self._tables,
            lambda table: [typed(picked(table, fields), types)],
            compared,
            condition,
            self.columns,
        )
        tables = chosen.map(lambda pair: pair[0].filter(pair[1])).cache()
        return TableDataset(tables, self.schema, tables.reduce(size_of, empty=(0, 0)))


def is_small(rows: int, size: int, driver_rows: int) -> bool:
    return rows <= driver_rows and size <= DRIVER_BYTES


def size_of(table: pa.Table) -> tuple[int, int]:
    return table.num_rows, table.nbytes


def picked(table: pa.Table, fields: pa.Schema) -> pa.Table:
    """The table's columns under the fields' spellings, and its `LABEL` if it has one."""
    spellings = {name_key(name): name for name in fields.names}
    exact = set(fields.names)
    own = table.rename_columns(
        [name if name in exact else spellings.get(name_key(name), name) for name in table.column_names]
    )
    labelled = columns.LABEL in table.column_names
    return conformed(own, fields.append(pa.field(columns.LABEL, pa.string())) if labelled else fields)


def positioned(table: pa.Table, file: str, rows_before: int, added: dict[str, pa.Scalar]) -> pa.Table:
    """Consecutive sound rows of a file, with their `POSITION` and the constant columns that it adds."""
    constants = added | {columns.FILE: pa.scalar(file), columns.BROKEN: pa.scalar(False)}
    cells = dict(zip(table.column_names, table.columns, strict=True))
    cells |= {name: pa.repeat(value, len(table)) for name, value in constants.items()}
    return pa.table(cells | {columns.ROW: np.arange(rows_before + 1, rows_before + len(table) + 1)})


def in_memory(data: Any) -> TableDataset:
    """A pandas or Arrow table, or texts in a list, Series or array. Rows are labelled as pandas would."""
    import pandas as pd

    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Array | pa.ChunkedArray):
        data = pa.table({"text": data})
    elif isinstance(
        data, list | tuple | np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray
    ):
        data = list(data) if isinstance(data, pd.Index) else data
        data = pd.DataFrame(data if len(data) else {"text": pd.Series(dtype=object)})
        if data.shape[1] == 1 and (data.dtypes.iloc[0].kind == "O" or data.isna().all(axis=None)):
            data = data.set_axis(["text"], axis=1)
    if isinstance(data, pd.DataFrame):
        cells = [_as_arrow(column) for _, column in data.items()]
        labels = strings(list(map(str, data.index)))
        table = pa.table(cells, list(map(str, data.columns)))
    elif isinstance(data, pa.Table):
        table, labels = data, pa.array(np.arange(len(data))).cast(pa.string())
    else:
        raise InputError(
            "The data must be a Spark, pandas or Arrow table, a list of strings, or the result of"
            f" clustlib.read(path), not {type(data).__name__}."
        )
    if len(set(table.column_names)) < table.num_columns:
        table = table.rename_columns(distinct_names(table.column_names))
    schema = plain_schema(table.schema)
    tables = [positioned(table, "", 0, {}).append_column(columns.LABEL, labels)] if len(table) else []
    return TableDataset(LocalBlocks(tables), schema, size_of(table))


def strings(cells: Iterable[Any]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:  # JSON can spell half an emoji, as where a post was cut to length
        return pa.array([cell and cell.encode(errors="ignore") for cell in cells], pa.string())


def _as_arrow(column: "pd.Series") -> pa.Array:
    with suppress(pa.ArrowException, UnicodeEncodeError, OverflowError):
        cells = pa.array(column, from_pandas=True)
        if not re.search("pandas.(interval|period)", str(cells.type)):
            return cells
    # Mixed objects, or the bins of `pandas.cut`.
    return strings([None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)])
