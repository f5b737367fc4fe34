"""Finding the table among the rows of a CSV file or a sheet.

Each column holds one kind of cell: names, sentences, dates or numbers. The rows that agree with the columns
are data. Of the rows before them, the header is the one that most clearly names the columns; the rest, like
the rows after the data, are notes.
"""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import fmean, multimode
from typing import TypeVar

from clustlib.io.names import distinct_names, name_key

T = TypeVar("T")

FOOTER = "below the table taken for totals or notes and"
SAMPLE_ROWS = 200  # the header must be among these
_JUDGED_ROWS = 30  # enough to tell a column's kind, and more than any footer has
# In this order: a cell can name a column of any later kind, as years do above numbers.
_BLANK, _NAME, _SENTENCE, _DATE, _NUMBER = range(5)
_KINDS = {
    _BLANK: re.compile(r"(?i)[-/?.—]{0,2}|#?n/?a|nan|null|none|unknown|\\N"),
    _DATE: re.compile(r"(19[5-9]|20[0-4])\d|(\d+[-/.年]\d\d?[-/.月]\d|\d\d?:\d\d|\d{4}-\d\d$).{0,25}"),
    _NUMBER: re.compile(r"[-+(]?[¥￥$€£]? ?[-+]?\.?\d[\d,.' \xa0]*([eE][-+]?\d+)?[%元€)]?"),
    # Punctuation, six words or ten Chinese characters.
    _SENTENCE: re.compile(r"(?s)(?=.*[，。！；]|.{10,}[.!]$|(\S+\s+){5}|([\0-\u0dff]*[^\0-\u0dff]){10}).*"),
}
_PLACEHOLDER = re.compile(r"(?i)(column|field|unnamed:|列|字段)[ _]?\d+")
_UNIT = re.compile(r"[(\[（].*|[^\W\d]{1,4}|\S{0,6}[/%°²³^$€¥]\S{0,6}")
_TOTALS = re.compile(r"((grand |sub)?totals?|sum|.{0,6}[合总總小][计計])( ?\(.*\))?:?")
_REMARK = re.compile(r"^[-=*#]|[:：](?!//)|^共\s*\d|\d (rows|records)")


def _kind(cell: str) -> int:
    text = cell.strip()[:200]
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(text)), _NAME)


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def _filled(cells: Iterable[str]) -> list[str]:
    return list(filter(None, map(str.strip, cells)))


class _Column:
    def __init__(self, cells: Iterable[str]) -> None:
        self.cells = [cell[:200] for cell in _filled(cells)]
        self.kinds = list(filter(None, map(_kind, self.cells)))
        self.kind = max(multimode(self.kinds), default=_BLANK)

    def evidence(self, cell: str, kind: int, familiar: bool) -> tuple[int, int]:
        """That the cell names this column, or below 0 that it is a value. Figures outweigh any words."""
        if not kind or not self.kind:
            return 0, 0
        if self.kind >= _DATE:
            return 1 if kind < min(self.kinds) or kind < _DATE else -1, familiar
        if self.cells.count(cell.strip()) > 1:
            return 0, -2
        if familiar and (self.kind == _SENTENCE or fmean(map(len, self.cells)) > 2 * len(cell)):
            return 0, 2  # among labels as short as itself, `comment` is one more label
        asks = [text.endswith(("?", "？", ":", "：")) for text in (cell, *self.cells)]
        is_name = kind == _NAME or (asks[0] and not any(asks[1:]))  # a survey's question heads its answers
        return 0, 0 if self.kind == _NAME else 1 if is_name else -1


@dataclass(frozen=True)
class Header:
    start: int  # the row at which the table starts
    rows_before_data: int
    cells: list[str]  # as written; empty if the table starts with data
    names: list[str]
    familiar: bool  # it has a usual name
    evident: bool  # its cells are unlike those below them
    columns: list[_Column]
    notes: list[str]

    def body(self, rows: Iterable[tuple[list[str] | None, T]], footer: list[T]) -> Iterator[T]:
        """From (cells, row) pairs, the rows of the table. Totals and notes that end it go to `footer`."""
        last: deque[tuple[list[str] | None, T]] = deque()
        for pair in rows:
            last.append(pair)
            while len(last) > (_JUDGED_ROWS if pair[0] else 0):
                yield last.popleft()[1]
        while last and self._is_note(last[-1][0] or []):
            footer.insert(0, last.pop()[1])
        yield from (row for _, row in last)

    def _is_note(self, cells: list[str]) -> bool:
        label, *rest = _filled(cells)
        if rest and _TOTALS.fullmatch(name_key(label)) and all(map(_is_sum, rest)):
            return True
        figures = [at for at, column in enumerate(self.columns) if column.kind >= _DATE]
        has_values = any(_kind(cells[at]) >= _DATE for at in figures if at < len(cells))
        is_sparse = 2 * len(rest) < len(self.names) - 1 or (rest and all(map(_REMARK.search, [label, *rest])))
        if label != cells[0].strip() or not is_sparse or (has_values and not _REMARK.search(label)):
            return False
        if 0 in figures:  # a code among numbers is an odd id, and a last line of digits was cut short
            is_code = label.isascii() and " " not in label and not _REMARK.search(label)
            return _kind(label) in (_NAME, _SENTENCE) and not is_code
        if has_values or not (figures or len(cells) < len(self.names)):
            return False
        others = [
            cell for cell in self.columns[0].cells if cell != label and not _TOTALS.fullmatch(name_key(cell))
        ]
        return bool(_REMARK.search(label)) and not any(map(_REMARK.search, others))


def _is_sum(cell: str) -> bool:
    """Such as `1,150.00`, `3 items` or a dash."""
    return _kind(cell) != _SENTENCE and (not _kind(cell) or any(map(str.isdigit, cell)))


def left_out(rows: Sequence[Sequence[str]], place: str) -> list[str]:
    """The note on rows that are no part of the table."""
    return [
        f"{len(rows)} row(s) {place} left out, starting {' '.join(_filled(row))[:40]!r}" for row in rows[:1]
    ]


def find_header(rows: Sequence[list[str]], familiar_names: Collection[str]) -> Header:
    """The header among a table's first rows, none of them blank."""
    if not rows:
        return Header(0, 0, [], [], False, False, [], [])
    # Power Query and pandas write `Column1, Column2…` above whatever they were given.
    generic = len(rows) > 1 and all(map(_PLACEHOLDER.fullmatch, _filled(rows[0])))
    extents = [0 if generic and not at else extent(row) for at, row in enumerate(rows)]
    width = _usual_width(rows, extents)
    full = [at for at, size in enumerate(extents) if size >= width]
    below = [rows[at] for at in full[1:] if rows[at] != rows[full[0]]][:_JUDGED_ROWS]
    columns = list(map(_Column, zip_longest(*below, fillvalue="")))

    def familiar(at: int) -> list[bool]:
        return [len(cell) < 100 and name_key(cell) in familiar_names for cell in rows[at]]

    def evidence(at: int) -> tuple[int, int]:
        found = list(map(_Column.evidence, columns, rows[at], _kinds(rows[at]), familiar(at)))
        return sum(figures for figures, _ in found), sum(words for _, words in found)

    def is_record(at: int) -> bool:
        agrees = all(kind in (_BLANK, own.kind) for kind, own in zip(_kinds(rows[at]), columns, strict=False))
        is_label = rows[at][0].endswith((":", "："))
        return not is_label and (agrees or evidence(at) < (0, 0))

    # No row below a record is the header, unless usual names show that record to be a title.
    end = next(filter(is_record, full), full[0])
    if end + 1 < len(rows) and any(familiar(end + 1)) and evidence(end + 1) >= (0, 2):
        end += 1
    wide = [at for at in range(end + 1) if 2 * extents[at] > width or any(familiar(at))]
    start = max(wide, key=lambda at: (evidence(at), any(familiar(at)), min(width, extents[at])))
    is_familiar = any(familiar(start))
    cells = rows[start] if is_familiar or evidence(start) >= (0, 0) else []
    if not cells:
        start = min(at for at in wide if evidence(at) < (0, 0))
    if generic and start == 1 and not (cells and (is_familiar or evidence(1) > (0, 0))):
        start, cells = 0, rows[0]
    size = min(len(rows[start]), max(map(extent, rows[start:])))
    first = start + bool(cells)
    notes = left_out(rows[:start], "above the table taken for a title and")
    if not cells:
        notes.append("it has no header, so its columns are named column_1, column_2 and so on")
    elif len(rows) > first + 2 and _are_units(rows[first], rows[first + 1 : first + _JUDGED_ROWS]):
        notes += left_out([rows[first]], "below the header taken for units and")
        first += 1
    elif size == 1 and not is_familiar and columns and columns[0].kind < _DATE:
        notes.append(f"the first row, {cells[0][:40]!r}, is taken for the header")  # a short text looks alike
    names = distinct_names((cells or [""] * size)[:size])
    return Header(start, first, cells, names, is_familiar, evidence(start) > (0, 0), columns, notes)


def _usual_width(rows: Sequence[list[str]], extents: list[int]) -> int:
    """That of most rows, unless those are notes above a row of names with wider rows of its own."""
    usual, at = max(multimode(extents)), extents.index(max(extents))
    block = rows[at : at + 3]
    if len(block) < 3 or len(set(map(len, block))) > 1 or max(_kinds(block[0])) > _NAME:
        return usual
    return max(usual, min(extents[at : at + 3])) if usual == 1 or max(_kinds(block[2])) > _NAME else usual


def _kinds(cells: list[str]) -> list[int]:
    """Numbers that count up in steps, as pandas' 0, 1, 2 or `sample, 400, 410, 420` do, are names."""
    kinds, filled = list(map(_kind, cells)), _filled(cells)
    numbers = [int(cell) for cell in filled if cell.isdecimal() and len(cell) < 10]
    steps = {after - before for before, after in pairwise(numbers)}
    is_scale = (
        len(filled) > len(numbers) > 2 and len(steps) == 1 and min(steps) > 0 and max(kinds[:1]) < _DATE
    )
    is_count = numbers == list(range(len(filled)))
    return [min(kind, _NAME) for kind in kinds] if is_count or is_scale else kinds


def _are_units(cells: list[str], below: Sequence[list[str]]) -> bool:
    """Whether the row has words such as `kg` above columns of nothing but figures, and no other value."""
    words = []
    for cell, column in zip(cells, map(_Column, zip_longest(*below, fillvalue="")), strict=False):
        kinds = column.kinds[:-1]  # the last may be a note
        if _kind(cell) == _NAME and min(kinds, default=_BLANK) >= _DATE:
            words.append(cell.strip())
        elif _kind(cell) and not re.fullmatch(r"(?i)units?|单位|[(\[（].*", cell.strip()):
            return False
    return any(map(_UNIT.fullmatch, words))
