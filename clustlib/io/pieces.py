"""Parsing pieces of files into Arrow batches, in a task or on the driver."""

import copy
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby, zip_longest
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.io.listing import InputFile, path_of
from clustlib.io.names import name_key
from clustlib.io.parsing import Broken, Parser, Piece
from clustlib.io.rows import BROKEN, FILE, ROW

PIECE = "_clustlib_piece"
REPORT = "_clustlib_report"
_OWN_FIELDS = [
    (FILE, pa.string()),
    (PIECE, pa.string()),
    (ROW, pa.int64()),
    (BROKEN, pa.bool_()),
    (REPORT, pa.string()),
]
_BATCH_CELLS = 200_000
_BATCH_ROWS = 2_000
_CHUNK_BYTES = 1 << 20
_BROKEN_ROW: list[str | None] = []  # told from an empty row by identity


@dataclass
class FilePlan:
    """How to read one file, as judged from its start."""

    file: InputFile
    parser: Parser
    encoding: str | None
    split: bool  # whether several tasks may share the file


@dataclass
class Report:
    """What the driver must know of a parsed piece."""

    file: str
    start: int
    key: str
    rows: int = 0
    lines: int = 0
    names: list[str] = field(default_factory=list)
    head: list[str] = field(default_factory=list)
    tail: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    encoding: str = "ascii"
    broken: Broken | None = None  # the row that stopped the parser

    @classmethod
    def from_json(cls, text: str) -> Self:
        values = json.loads(text)
        return cls(**values | {"broken": values["broken"] and Broken(*values["broken"])})


def schema_of(columns: Iterable[str]) -> pa.Schema:
    return pa.schema([*((name, pa.string()) for name in columns), *_OWN_FIELDS])


def parse_piece(plan: FilePlan, piece: Piece, report: Report, *, skip: bool) -> Iterator[dict[str, pa.Array]]:
    """Blocks of rows, each as its columns by `name_key`. Fills in the report."""
    parser = copy.deepcopy(plan.parser)
    rows: list[list[str | None]] = []
    for row in parser.rows(piece):
        if isinstance(row, Broken):
            if row.fatal or not skip:
                report.broken = row
                break
            row = _BROKEN_ROW
        rows.append(row)
        if len(rows) >= _BATCH_ROWS or len(rows) * len(parser.names) >= _BATCH_CELLS:
            yield _block(rows, parser.names, plan.file, report)
            rows = []
    if rows:
        yield _block(rows, parser.names, plan.file, report)
    report.names, report.lines, report.notes = parser.names, piece.line_count, piece.notes
    report.head, report.tail, report.encoding = piece.head, piece.tail, piece.decoder.encoding


def _block(
    rows: list[list[str | None]], names: list[str], file: InputFile, report: Report
) -> dict[str, pa.Array]:
    block = {name_key(name): _strings(cells) for name, cells in zip(names, zip_longest(*rows), strict=False)}
    for name, value in (file.partition_values | {FILE: file.name, PIECE: report.key}).items():
        block[name_key(name)] = pa.repeat(pa.scalar(value, pa.string()), len(rows))
    block[ROW] = pa.array(np.arange(report.rows + 1, report.rows + len(rows) + 1, dtype=np.int64))
    block[BROKEN] = pa.array([row is _BROKEN_ROW for row in rows])
    report.rows += len(rows)
    return block


def _strings(cells: tuple[Any, ...]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:  # JSON can spell half an emoji, as where a post was cut to length
        return pa.array([cell and cell.encode(errors="ignore") for cell in cells], pa.string())


def as_batch(block: dict[str, pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    size = len(next(iter(block.values())))
    found = (block.get(name_key(column.name)) for column in schema)
    arrays = [
        pa.nulls(size, column.type) if array is None else array
        for column, array in zip(schema, found, strict=True)
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def parse_task(
    batches: Iterable[pa.RecordBatch], plans: dict[str, FilePlan], schema: pa.Schema, skip: bool
) -> Iterator[pa.RecordBatch]:
    """Rows from batches of `(path, start, ends_file, line)`. After each piece comes a row with its report."""
    for (path, start, ends_file), runs in groupby(_runs(batches), key=lambda run: run[0]):
        plan = plans[path_of(unquote(path))]
        piece = Piece((chunk for _, chunk in runs), plan.encoding, start == 0, ends_file)
        report = Report(plan.file.name, start, f"{start} {plan.file.name}")
        for block in parse_piece(plan, piece, report, skip=skip):
            yield as_batch(block, schema)
        yield as_batch({REPORT: pa.array([json.dumps(asdict(report))])}, schema)


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[tuple[str, int, bool], bytes]]:
    """The lines' bytes in chunks, each with the piece that it is of."""
    for batch in batches:
        paths, starts, ends_file, lines = batch.columns
        changes = [pc.run_end_encode(column).run_ends.to_numpy() for column in (paths, starts)]
        width = np.int64 if pa.types.is_large_binary(lines.type) else np.int32
        offsets, data = (
            np.frombuffer(lines.buffers()[1], width)[lines.offset :],
            memoryview(lines.buffers()[2]),
        )
        first = 0
        for end in np.union1d(*changes).tolist():
            piece = (paths[first].as_py(), starts[first].as_py(), ends_file[first].as_py())
            run = data[offsets[first] : offsets[end]]
            for position in range(0, len(run), _CHUNK_BYTES):
                yield piece, bytes(run[position : position + _CHUNK_BYTES])
            first = end
