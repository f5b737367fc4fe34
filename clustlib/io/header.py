"""Where a table begins, in a CSV file or a sheet that may have a title above it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from clustlib.io.names import distinct_names, name_key

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?\s*")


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
    position = next(filter(familiar, [position, *range(reach)]), position)
    cells = rows[position]
    counted = [str(number) for number in range(len(cells))]  # pandas' names for unnamed columns
    filled = [cell for cell in cells if cell.strip()]
    if all(map(_NUMBER.fullmatch, filled)) and filled != counted[: len(filled)] and not familiar(position):
        return Header(position, [], distinct_names([""] * len(cells)), False)
    width = min(len(cells), max(extents[position:]))
    return Header(position, cells, distinct_names(cells[:width]), familiar(position))


def title_note(header: Header, rows: Sequence[list[str]]) -> list[str]:
    if not header.titles:
        return []
    first = " ".join(" ".join(rows[0]).split())
    return [f"{header.titles} row(s) above the header taken for a title, starting {first[:40]!r}"]
