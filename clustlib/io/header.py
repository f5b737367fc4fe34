"""Where a table begins, in a CSV file or a sheet that may have a title above it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from clustlib.io.base import Row
from clustlib.io.names import distinct_names, name_key

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_NAME = re.compile(r"[A-Za-z_]+|[^\W\dA-Za-z]{1,4}")
_TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计", "合計", "總計")


@dataclass(frozen=True)
class Header:
    titles: int  # rows above the table
    cells: list[str]  # as written; empty if the table starts with data
    names: list[str]
    familiar: bool

    @property
    def rows_before_data(self) -> int:
        return self.titles + bool(self.cells)


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def find_header(rows: Sequence[list[str]], familiar_names: Collection[str]) -> Header:
    """The header among a table's first rows, none of them blank."""
    if not rows:
        return Header(0, [], [], False)
    extents = [extent(row) for row in rows]
    counts = Counter(extents)
    usual = max(counts, key=lambda width: (counts[width], width))
    position = next((index for index, width in enumerate(extents[:_MAX_TITLE_ROWS]) if width >= usual), 0)

    def familiar(index: int) -> bool:
        return any(name_key(cell) in familiar_names for cell in rows[index] if len(cell) < 100)

    # A title is as wide as a table of one or two columns, and a header may leave its last columns unnamed.
    reach = min(len(rows), _MAX_TITLE_ROWS) if usual <= 2 else position
    if "" in rows[position][1 : extents[position]]:  # names of groups, each merged over several columns
        reach = max(reach, min(len(rows), position + 2))
    if not familiar(position):
        named = (index for index in range(reach) if familiar(index) and _outranks(rows, index, position))
        position = next(named, position)
    cells = rows[position]
    if _is_data(cells) and not familiar(position):
        return Header(position, [], distinct_names([""] * len(cells)), False)
    width = min(len(cells), max(extents[position:]))
    return Header(position, cells, distinct_names(cells[:width]), familiar(position))


def _outranks(rows: Sequence[list[str]], index: int, first: int) -> bool:
    """Whether a row with a usual name is the header, not a row of data in which a cell says `comment`."""
    if index < first:
        return True
    is_value = any(rows[index][0] == row[0] for row in rows[index + 1 :])
    if is_value or any(map(_NUMBER.fullmatch, rows[index])):
        return False
    # What stands above a header reads like a title: it has a gap, a figure, or several words.
    above = [cell.strip() for cell in rows[first][: len(rows[index])]]
    return len(above) < extent(rows[index]) or not all(map(_NAME.fullmatch, above))


def _is_data(cells: list[str]) -> bool:
    """Whether a first row is numbers rather than names. Years, and pandas' 0, 1, 2…, are names."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    numbers = list(filter(_NUMBER.fullmatch, filled))
    if numbers == [str(count) for count in range(len(numbers))]:
        return False
    like_names = len(set(numbers)) == len(numbers) and all(map(str.isdigit, numbers))
    return len(numbers) == len(filled) or (2 * len(numbers) > len(filled) and not like_names)


def header_notes(header: Header, rows: Sequence[list[str]]) -> list[str]:
    """What was assumed about the top of the table."""
    notes = []
    if header.titles:
        first = " ".join(" ".join(rows[0]).split())
        notes.append(f"{header.titles} row(s) above the header taken for a title, starting {first[:40]!r}")
    if header.names and not header.cells:
        notes.append("it has no header, so its columns are named column_1, column_2 and so on")
    if len(body := rows[header.rows_before_data :]) > 3:
        filled = [column for column in zip(*body, strict=False) if column[0].strip()]
        if filled and all(
            not _NUMBER.fullmatch(top) and all(map(_NUMBER.fullmatch, rest)) for top, *rest in filled
        ):
            notes.append(
                "the row below the header looks like units, yet is read as data; delete it if it is not"
            )
    return notes


def without_totals(rows: Iterable[Row], notes: list[str]) -> Iterator[Row]:
    """A table's rows, but for a last one that sums up the others."""
    last = None
    for row in rows:
        if last is not None:
            yield last
        last = row
    cells = list(filter(None, last)) if isinstance(last, list) else []
    if cells[1:] and name_key(cells[0]).rstrip(":") in _TOTALS and all(map(_NUMBER.fullmatch, cells[1:])):
        notes.append(f"the last row, {cells[0]!r}, is taken for totals and left out")
    elif last is not None:
        yield last
