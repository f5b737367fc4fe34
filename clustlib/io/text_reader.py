"""Reading the formats that clustlib parses itself: CSV, JSON, text and workbooks.

Spark's own parsers garble other encodings and hide broken rows. A small input is parsed in this process. A
large one is cut at line ends and parsed once, in tasks, into the cache. Each split reports back, and the
driver then parses the few rows that cross two splits and numbers the rest.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.errors import InputError
from clustlib.io.base import SKIP_HINT, Broken, FileSplit
from clustlib.io.dataset import DRIVER_BYTES, TableDataset, positioned, strings
from clustlib.io.listing import InputFile, Listing
from clustlib.io.names import name_key
from clustlib.io.sniffing import Layout, sniff
from clustlib.io.splits import SPLIT_BYTES, Split, map_splits, whole
from clustlib.settings.common import InputSettings
from clustlib.settings.text import DRIVER_ROWS

QUICK_BYTES, QUICK_FILES = 16 << 20, 100  # below these, starting tasks costs more than the parsing
_BATCH_ROWS, _BATCH_CELLS = 2_000, 200_000  # Python's strings take several times the memory of Arrow's
_MAX_NOTES = 10
_BROKEN_ROW: list[str | None] = []  # told from an empty row by identity

Key = tuple[str, int]  # a file's name, and the start of a split


@dataclass
class Report:
    """What the driver must know of a parsed split."""

    file: InputFile
    start: int
    rows: int = 0
    size: int = 0
    lines: int = 0
    names: list[str] = field(default_factory=list)
    head: list[str] = field(default_factory=list)
    tail: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    broken: Broken | None = None  # the row that stopped the parser


Parsed = tuple[Key, pa.Table] | Report  # a split's tables, and then its report


def parse_locally(
    listing: Listing, parse: Callable[[Iterator[Split]], Iterator[Parsed]]
) -> list[Parsed] | None:
    """All of a small input; None as soon as it proves large."""
    if listing.size > (DRIVER_BYTES if listing.is_local else QUICK_BYTES):
        return None
    parsed, rows, size, files = [], 0, 0, 0
    for item in parse(map(whole, listing.files)):
        parsed.append(item)
        if isinstance(item, Report):
            files += 1
            _refuse_broken(item, 0)
        else:
            rows, size = rows + len(item[1]), size + item[1].nbytes
        is_slow = size > QUICK_BYTES or files > QUICK_FILES
        if size > DRIVER_BYTES or (is_slow and (rows > DRIVER_ROWS or not listing.is_local)):
            return None
    return parsed


def read_text(listing: Listing, settings: InputSettings) -> TableDataset:
    layouts: dict[str, Layout] = {}
    parse = partial(_parse_splits, layouts, listing.format, settings)
    if (found := parse_locally(listing, parse)) is not None:
        return joined(LocalBlocks(found), layouts)
    for file in listing.files:
        is_large = file.size > SPLIT_BYTES and not file.compressed
        if is_large and (layout := sniff(file, file.chunks(), listing.format, settings)[0]).splittable:
            layouts[file.name] = layout
    while True:
        try:
            return joined(map_splits(listing.files, set(layouts), parse).cache(), layouts)
        except _WrongCuts as wrong:
            for name in wrong.args:
                del layouts[name]


class _WrongCuts(Exception):
    """In these files a split guessed wrongly where its first row starts, so one task must read each."""


def joined(parsed: Blocks[Parsed], layouts: dict[str, Layout]) -> TableDataset:
    """Number the splits of each file, and parse the rows between them."""
    reports = parsed.flat_map(lambda item: [item] if isinstance(item, Report) else []).collect()
    reports.sort(key=lambda report: (report.file.name, report.start))
    seams: list[Parsed] = []
    rows_before: dict[Key, int] = {}
    wrong = []
    for file, own in groupby(reports, lambda report: report.file):
        rows, lines, tail = 0, 0, list[str]()
        for report in [*own, Report(file, file.size + 1)]:
            if crossing := tail + report.head:
                text = "".join(line + "\n" for line in crossing).encode(errors="surrogatepass")
                seam = Report(file, -report.start)
                split = FileSplit([text], "utf-8", starts_file=False, ends_file=False, starts_row=True)
                seams += _tables(layouts[file.name], split, seam, skip=False)
                if seam.broken or seam.tail:
                    wrong.append(file.name)
                    break
                rows_before[file.name, seam.start], rows = rows, rows + seam.rows
            _refuse_broken(report, lines)
            if rows and report.rows:
                rows_before[file.name, report.start] = rows
            rows, lines, tail = rows + report.rows, lines + report.lines, report.tail
    if wrong:
        raise _WrongCuts(*wrong)

    def numbered(item: Parsed) -> Iterator[pa.Table]:
        if not isinstance(item, Report):
            key, table = item
            yield columns.with_columns(
                table, {columns.ROW: pc.add(table[columns.ROW], rows_before.get(key, 0))}
            )

    names, notes = dict[str, str](), dict[str, str]()
    for report in reports:
        for name in report.names:
            names.setdefault(name_key(name), name)
        for note in report.notes:
            notes.setdefault(note, report.file.name)
    size = sum(report.rows for report in reports) + sum(
        len(seam[1]) for seam in seams if isinstance(seam, tuple)
    )
    dataset = TableDataset(
        (parsed.union(LocalBlocks(seams)) if seams else parsed).flat_map(numbered),
        pa.schema(dict.fromkeys(names.values(), pa.string())),
        (size, sum(report.size for report in reports)),
    )
    dataset.notes = [f"{file}: {note}" for note, file in notes.items()]
    if len(notes) > _MAX_NOTES:
        dataset.notes[_MAX_NOTES:] = [f"{len(notes) - _MAX_NOTES:,} more such notes on other files or sheets"]
    return dataset


def _refuse_broken(report: Report, lines_before: int) -> None:
    if broken := report.broken:
        place = f"{report.file}, line {lines_before + broken.line:,}" if broken.line else report.file
        raise InputError(
            f"Cannot read {place}: {broken.reason}." + ("" if broken.fatal else f"\n{SKIP_HINT}")
        )


def _parse_splits(
    layouts: dict[str, Layout], format: str, settings: InputSettings, splits: Iterator[Split]
) -> Iterator[Parsed]:
    for file, start, ends_file, chunks in splits:
        layout, taken = (
            (layouts[file.name], b"") if file.name in layouts else sniff(file, chunks, format, settings)
        )
        split = FileSplit(filter(None, chain([taken], chunks)), layout.encoding, start == 0, ends_file)
        report = Report(file, start)
        yield from _tables(layout, split, report, skip=settings.on_malformed == "skip")
        yield report


def _tables(layout: Layout, split: FileSplit, report: Report, *, skip: bool) -> Iterator[Parsed]:
    """Fills in the report."""
    parser, file = copy.deepcopy(layout.parser), report.file
    added = {name: pa.scalar(value, pa.string()) for name, value in file.partition_values.items()}
    rows: list[list[str | None]] = []

    def flushed() -> Parsed:
        cells = dict(zip(parser.names, map(strings, zip_longest(*rows)), strict=False))
        table = positioned(
            pa.table(cells | {columns.ROW: pa.nulls(len(rows))}), file.name, report.rows, added
        )
        table = columns.with_columns(table, {columns.BROKEN: np.array([row is _BROKEN_ROW for row in rows])})
        report.rows, report.size = report.rows + len(rows), report.size + table.nbytes
        rows.clear()
        return (file.name, report.start), table

    for row in parser.rows(split):
        if isinstance(row, Broken) and (row.fatal or not skip):
            report.broken = row
            break
        rows.append(_BROKEN_ROW if isinstance(row, Broken) else row)
        if len(rows) >= _BATCH_ROWS or len(rows) * len(parser.names) >= _BATCH_CELLS:
            yield flushed()
    if rows:
        yield flushed()
    report.names, report.lines, report.notes = [*parser.names, *added], split.line_count, split.notes
    report.head, report.tail = split.head, split.tail
    report.notes += encoding_notes(split.decoder.encoding)


def encoding_notes(encoding: str) -> list[str]:
    return [] if encoding.startswith(("ascii", "utf-8")) else [f"read as {encoding}"]
