"""Local Parquet and ORC files, read by Arrow.

Spark would turn their columns into rows and back on the way to Python, which costs several times the reading.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.session import cores, spark_session
from clustlib.engine.spark_blocks import SparkBlocks
from clustlib.engine.tables import BLOCK_BYTES, BLOCK_ROWS, plain_schema, plain_type, resized
from clustlib.errors import InputError
from clustlib.io.dataset import Dataset, is_small, picked, positioned
from clustlib.io.listing import InputFile, Listing
from clustlib.io.names import name_key
from clustlib.io.where import folder_types, selected
from clustlib.kernels.arrays import Array

_SHARE_BYTES = 128 << 20  # of a file, as in Spark's own splits
_TASK_BYTES = 4 * _SHARE_BYTES  # few tasks, since each costs a fixed tenth of a second


class _Footer(NamedTuple):
    schema: pa.Schema
    rows: int
    size: int  # unpacked


@dataclass(frozen=True)
class _Share:
    """What one task reads of a file."""

    file: InputFile
    format: str
    footer: _Footer
    added: dict[str, pa.Scalar]  # by its partition folders
    number: int = 0
    count: int = 1
    mask: Array | None = None  # packed bits: the rows that a condition selects

    @property
    def selected_rows(self) -> int:
        return 0 if self.mask is None else int(np.bitwise_count(self.mask).sum())

    def tables(self, fields: pa.Schema) -> Iterator[pa.Table]:
        wanted, done = set(map(name_key, fields.names)), 0
        names = [name for name in self.footer.schema.names if name_key(name) in wanted]
        mask = None if self.mask is None else np.unpackbits(self.mask).view(bool)
        with _reading(self.file):
            for before, batch in (self._parquet if self.format == "parquet" else self._orc)(names):
                table = picked(positioned(batch, self.file.name, before, self.added), fields)
                yield table if mask is None else table.filter(mask[done : (done := done + len(batch))])

    def _parquet(self, names: list[str]) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Each batch with the number of the file's rows before it."""
        # A little short of a block, or uneven rows would have it cut in two.
        step = int(0.9 * min(BLOCK_ROWS, BLOCK_BYTES * self.footer.rows / max(1, self.footer.size))) + 1
        with _open_parquet(self.file) as parquet:
            sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
            # With too few row groups to share out, every share reads them all and keeps its turn of batches.
            in_turn = len(sizes) < self.count
            ends = (0, self.count) if in_turn else (self.number, self.number + 1)
            first, end = (at * len(sizes) // self.count for at in ends)
            step = min(step, self.footer.rows // self.count + 1)
            row = sum(sizes[:first])
            batches = parquet.iter_batches(step, range(first, end), names, use_threads=False) if sizes else ()
            for turn, batch in enumerate(batches):
                if not in_turn or turn % self.count == self.number:
                    yield row, batch
                row += len(batch)

    def _orc(self, names: list[str]) -> Iterator[tuple[int, pa.RecordBatch]]:
        from pyarrow.orc import ORCFile

        orc, row = ORCFile(self.file.location.path), 0
        for stripe in range(orc.nstripes):
            own = stripe % self.count == self.number
            batch = orc.read_stripe(stripe, names if own and names else self.footer.schema.names[:1])
            if own:
                yield row, batch
            row += len(batch)


class ColumnarDataset(Dataset):
    def __init__(self, listing: Listing) -> None:
        with ThreadPoolExecutor() as threads:
            footers = list(threads.map(lambda file: _footer(file, listing.format), listing.files))
        added = folder_types(listing.files)
        self.schema = _merged([*(footer.schema for footer in footers), pa.schema(added)], listing)
        self._rows, self._bytes = sum(each.rows for each in footers), sum(each.size for each in footers)
        self._chosen: Blocks[_Share] | None = None
        self._files = [
            _Share(file, listing.format, footer, _folder_values(file, added))
            for file, footer in zip(listing.files, footers, strict=True)
        ]

    def __len__(self) -> int:
        return self._rows

    def scan(self, names: Sequence[str], driver_rows: int) -> Blocks[pa.Table]:
        fields, shares = self.fields(names), self._chosen
        if is_small(self._rows, self._bytes, driver_rows):
            shares = LocalBlocks(self._files if shares is None else shares.collect())
        elif not all(share.file.location.shared for share in self._files):
            return SparkBlocks.of_blocks(
                resized(t for share in shares or self._files for t in share.tables(fields))
            )
        return (shares or self._spread()).map_partitions(
            lambda some: resized(table for share in some for table in share.tables(fields))
        )

    def where(self, condition: str) -> Dataset:
        fields = self.fields([name for name in self.columns if name.casefold() in condition.casefold()])
        fields = pa.schema(field for field in fields if field.name not in (columns.FILE, columns.ROW))
        masked = selected(self._spread(), lambda share: share.tables(fields), fields, condition, self.columns)
        chosen = copy(self)
        chosen._chosen = masked.flat_map(
            lambda pair: [replace(pair[0], mask=np.packbits(pair[1]))] if pair[1].any() else []
        ).cache()
        chosen._rows = chosen._chosen.reduce(lambda share: share.selected_rows, empty=0)
        chosen._bytes = self._bytes * chosen._rows // max(1, self._rows)
        return chosen

    def _spread(self) -> Blocks[_Share]:
        size, workers = sum(share.file.size for share in self._files), cores(spark_session())
        tasks = workers * -(-size // (_TASK_BYTES * workers))
        counts = [-(-share.file.size // min(_SHARE_BYTES, size // tasks + 1)) for share in self._files]
        shares = [
            replace(share, number=number, count=count)
            for share, count in zip(self._files, counts, strict=True)
            for number in range(count)
        ]
        return SparkBlocks.of_items(shares, tasks)


@contextmanager
def _reading(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip() if file.size else "it is empty"
        raise InputError(f"Cannot read {file}: {cause}. Fetch it again, or remove it.") from None


def _open_parquet(file: InputFile) -> pq.ParquetFile:
    # In nanoseconds, INT96 times after 2262 would wrap round.
    options = {"pre_buffer": False, "buffer_size": 1 << 20, "coerce_int96_timestamp_unit": "us"}
    return pq.ParquetFile(file.location.path, **options)


def _footer(file: InputFile, format: str) -> _Footer:
    """ORC's times and Parquet's INT96 ones are instants, as Spark writes them, though they name no zone."""
    with _reading(file):
        if format == "orc":
            from pyarrow.orc import ORCFile

            orc = ORCFile(file.location.path)
            schema, rows, size = orc.schema, orc.nrows, 4 * file.size
            instants = {field.name for field in schema if pa.types.is_timestamp(field.type)}
        else:
            with _open_parquet(file) as parquet:
                schema, rows = parquet.schema_arrow, parquet.metadata.num_rows
                groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
                size = sum(group.total_byte_size for group in groups)
                instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}
    instant = pa.timestamp("us", "UTC")
    return _Footer(pa.schema((f.name, instant if f.name in instants else f.type) for f in schema), rows, size)


def _merged(schemas: list[pa.Schema], listing: Listing) -> pa.Schema:
    """Files are joined by column name, whatever its case. A column of only nulls takes the others' type."""
    spellings: dict[str, str] = {}
    plain = [
        pa.schema(
            (
                spellings.setdefault(name_key(f.name), f.name),
                f.type if f.type == pa.null() else plain_type(f.type),
            )
            for f in schema
        )
        for schema in dict.fromkeys(schemas[:-1])
    ]
    try:
        merged = plain_schema(pa.unify_schemas(plain, promote_options="permissive"))
    except pa.ArrowException as error:
        raise InputError(f"The files of {listing.root} disagree on a column's type. {error}") from None
    in_folders = set(map(name_key, schemas[-1].names))
    return pa.schema([*(field for field in merged if name_key(field.name) not in in_folders), *schemas[-1]])


def _folder_values(file: InputFile, types: dict[str, pa.DataType]) -> dict[str, pa.Scalar]:
    with _reading(file):
        values = file.partition_values.items()
        return {name: pa.scalar(value, pa.string()).cast(types[name]) for name, value in values}
