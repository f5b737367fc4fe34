"""CSV and TSV as spreadsheets and scripts write them."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

from clustlib.io.base import MAX_ROW_CHARACTERS, Broken, FileSplit, Parser, Row
from clustlib.io.header import FOOTER, SAMPLE_ROWS, extent, find_header, left_out

_DELIMITERS = (",", "\t", ";", "|", "，")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)  # Excel's hint, on the first line
_LOOKAHEAD_LINES = 5_000
_UNCLOSED = (
    "a quote opens here and is not closed where the cell ends (a quote inside a cell is written twice)"
)


class _Record(NamedTuple):
    line: int
    lines: list[str]
    cells: list[str] | None  # None where the quotes are wrong


def _records(
    lines: Iterable[str], dialect: dict[str, Any], tail: list[str] | None = None
) -> Iterator[_Record]:
    """The records that are not blank. After bad quoting, reading resumes on the record's second line.

    A record that is still open after the last line goes to `tail`, if one is given.
    """
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    padding = re.compile(f'"[ \t]+(?={re.escape(dialect["delimiter"])}|$)')
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []
    exhausted = False

    def feed() -> Iterator[str]:
        nonlocal exhausted
        while (line := again.popleft() if again else next(source, None)) is not None:
            taken.append(line)
            yield line + "\n"
        exhausted = True

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), strict=True, **dialect):
                if any(map(str.strip, cells)):
                    yield _Record(number, taken, cells)
                number += len(taken)
                taken = []
            return
        except csv.Error:
            if exhausted and tail is not None:
                tail.extend(taken)
                return
        if (mended := padding.sub('"', taken[-1])) != taken[-1] and "\t" not in dialect["delimiter"]:
            again.extendleft(reversed([*taken[:-1], mended]))
        else:
            # Most tab-separated files are written without quoting, so a quote there may be plain text.
            yield _Record(number, taken[:1], taken[0].split("\t") if dialect["delimiter"] == "\t" else None)
            again.extendleft(reversed(taken[1:]))
            number += 1
        taken, exhausted = [], False


class Delimited(Parser):
    """One way to read a file, with a score for how well it fits the file's first lines."""

    def __init__(self, lines: list[str], dialect: dict[str, Any], familiar_names: Collection[str]) -> None:
        self.dialect = dialect
        hinted = bool(lines and _SEPARATOR_LINE.fullmatch(lines[0]))
        sample = list(islice(_records(["", *lines[1:]] if hinted else lines, dialect, []), SAMPLE_ROWS))
        self.header = header = find_header(
            [record.cells or record.lines for record in sample], familiar_names
        )
        self.names = header.names
        above = sample[: header.rows_before_data]
        self.lines_before_data = above[-1].line - 1 + len(above[-1].lines) if above else hinted
        pairs = ((record.cells, record.cells) for record in sample[len(above) :])
        fits = [True, *(cells is not None and self._fits(cells) for cells in header.body(pairs, []))]
        share = sum(fits) / len(fits)
        is_table = len(self.names) > 1 and share >= 0.5
        if dialect["delimiter"] == "，":  # far more often it is punctuation
            is_table &= header.familiar or (header.evident and not header.start)
            share *= is_table or len(self.names) == 1
        is_clear = is_table and share >= 0.9 and bool(header.cells)  # despite a few broken rows
        self.score = (header.familiar, is_table, is_clear, share, len(self.names))

    def rows(self, split: FileSplit) -> Iterator[Row]:
        lines = split.lines()
        if split.starts_file:
            split.notes += self.header.notes
            passed = len(list(islice(lines, self.lines_before_data)))
        else:
            ahead = list(islice(lines, _LOOKAHEAD_LINES))
            passed = 0 if split.starts_row else self._lines_of_open_record(ahead)
            split.head, lines = ahead[:passed], chain(ahead[passed:], lines)
        # Files joined with `cat` repeat their header, perhaps with its byte-order mark.
        cells = self.header.cells
        repeats = [cells, ["\ufeff" + cells[0], *cells[1:]]] if len(cells) > 1 else []
        records = _records(lines, self.dialect, None if split.ends_file else split.tail)
        pairs = (self._parsed(record, passed, split) for record in records if record.cells not in repeats)
        footer: list[tuple[Row, _Record]] = []
        yield from map(itemgetter(0), self.header.body(pairs, footer))
        if split.ends_file:
            split.notes += left_out([record.cells or [] for _, record in footer], FOOTER)
        else:  # only what follows can tell whether they end the table
            split.tail[:0] = [line for _, record in footer for line in record.lines]

    def _parsed(
        self, record: _Record, lines_before: int, split: FileSplit
    ) -> tuple[list[str] | None, tuple[Row, _Record]]:
        cells, text = record.cells, "".join(record.lines)
        if (fault := split.fault_in(text)) or cells is None:
            return None, (Broken(lines_before + record.line, fault or _UNCLOSED), record)
        if len(cells) != len(self.names) and not self._fits(cells):
            fault = (
                f"it has {len(cells)} cell(s) where the header has {len(self.names)}"
                f" (a cell that holds {self.dialect['delimiter']!r} or a line break must be in quotes)"
            )
            return cells, (Broken(lines_before + record.line, fault), record)
        if "\t" in text and self.dialect["delimiter"] != "\t":
            # Banks pad a cell with a tab, so that Excel takes it for text.
            cells = [cell.strip(" \t") if "\t" in (cell[:1], cell[-1:]) else cell for cell in cells]
        return cells, ([cell or None for cell in cells[: len(self.names)]], record)

    def _fits(self, cells: list[str]) -> bool:
        return extent(self.header.cells or self.names) <= len(cells) and extent(cells) <= len(self.names)

    def _lines_of_open_record(self, lines: list[str]) -> int:
        """A guess at how many of these lines end a record that began before them.

        The quotes up to the first closing quote are odd in number if the lines start inside a cell.
        The caller checks the guess against the previous split's tail.
        """
        delimiter = re.escape(self.dialect["delimiter"])
        closing = re.compile(f'[^"{delimiter}]"(?:"")*(?:{delimiter}|$)')
        quotes = 0
        for line in lines:
            if '"' in line and (found := closing.search(line)):
                quotes += line.count('"', 0, found.end())
                break
            quotes += line.count('"')
        else:
            return 0
        inside, count = quotes % 2, 0
        while inside and count < len(lines):
            inside ^= lines[count].count('"') % 2
            count += 1
        return count


def delimited_parser(lines: list[str], familiar_names: Collection[str], *, tabs: bool = False) -> Delimited:
    """The reading that fits a file's first lines best; among equals, the most usual."""
    hint = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
    delimiters = [hint[1]] if hint else sorted(_DELIMITERS, key=lambda mark: tabs and mark != "\t")
    text = "\n".join(lines)
    dialects: list[dict[str, Any]] = []
    absent = [mark for mark in delimiters if mark not in text]  # these all read it as one column
    for delimiter in (mark for mark in delimiters if mark not in absent[1:]):
        dialects.append({"delimiter": delimiter})
        if '\\"' in text:  # Spark and MySQL write a quote this way
            dialects.append({"delimiter": delimiter, "escapechar": "\\"})
    best = max((Delimited(lines, dialect, familiar_names) for dialect in dialects), key=lambda one: one.score)
    if best.header.cells[1:] and all(cell.startswith(" ") for cell in best.header.cells[1:]):
        return Delimited(lines, best.dialect | {"skipinitialspace": True}, familiar_names)
    return best
