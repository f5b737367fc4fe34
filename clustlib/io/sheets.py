"""Excel and WPS workbooks, and the HTML tables that sites export under their names."""

import datetime
import io
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

from clustlib.io.base import Broken, FileSplit, Parser, Row
from clustlib.io.decoding import UNDECODABLE
from clustlib.io.header import FOOTER, SAMPLE_ROWS, Header, extent, find_header, left_out
from clustlib.io.names import name_key

MAX_WORKBOOK_BYTES = 500 << 20

Sheet = tuple[str, int, Callable[[], Iterable[list[str]]]]  # its name, its height and its rows


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        digits = f"{value:.15g}"  # Excel keeps 15, and hides the rounding noise beyond them
        return str(int(Decimal(repr(value)))) if value.is_integer() and abs(value) < 1e21 else digits
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    for row in sheet.iter_rows() if sheet.height else ():
        yield list(map(_cell_text, row[sheet.start[1] - sheet.end[1] - 1 :]))


class Workbook(Parser):
    """The chosen sheet; else the main visible one, and those that have the same columns."""

    splittable = False

    def __init__(self, sheet: str | None, familiar_names: Collection[str]) -> None:
        self.names = []
        self.sheet = sheet
        self.familiar_names = familiar_names

    def rows(self, split: FileSplit) -> Iterator[Row]:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(b"".join(split.chunks)))
            if self.sheet is None:
                titles = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
            else:
                titles = [title for title in book.sheet_names if name_key(title) == name_key(self.sheet)]
            sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
        except CalamineError as error:
            reason = f"it is damaged, has a password or is not a workbook ({error}); save it again as .xlsx"
            yield Broken(0, reason, fatal=True)
            return
        if self.sheet is None:
            hidden = [title for title in book.sheet_names if title not in titles]
            split.notes += [f"sheet {title!r} is hidden and is left out (see --sheet)" for title in hidden]
        if sheets:
            yield from self._rows_of([(s.name, s.height, partial(_sheet_rows, s)) for s in sheets], split)
        else:
            yield Broken(0, f"it has no sheet {self.sheet!r}, only {', '.join(book.sheet_names)}", fatal=True)

    def _rows_of(self, sheets: list[Sheet], split: FileSplit) -> Iterator[Row]:
        samples = [list(islice(filter(extent, rows()), SAMPLE_ROWS)) for _, _, rows in sheets]
        headers = [find_header(sample, self.familiar_names) for sample in samples]
        # Usual names mark the data, but a short legend beside it has a `description` too.
        main = max(range(len(sheets)), key=lambda at: sheets[at][1] * (10 if headers[at].familiar else 1))
        self.names = list(headers[main].names)
        for (title, _, rows), header in zip(sheets, headers, strict=True):
            if sorted(_keys(header)) == sorted(_keys(headers[main])):
                order = list(map(_keys(header).index, _keys(headers[main])))
                data, footer = (
                    islice(filter(extent, rows()), header.rows_before_data, None),
                    list[list[str]](),
                )
                for cells in header.body(
                    ((row, row) for row in data if row != header.cells or not row[1:]), footer
                ):
                    self.names += [f"column_{at + 1}" for at in range(len(self.names), extent(cells))]
                    cells += [""] * (len(order) - len(cells))
                    yield [cells[at] or None for at in (*order, *range(len(order), extent(cells)))]
                split.notes += header.notes + left_out(footer, FOOTER)
            elif header.names:
                split.notes.append(f"sheet {title!r} has other columns and is left out (see --sheet)")


class HtmlTables(Workbook):
    """Each table of the page is a sheet, named by its number."""

    def rows(self, split: FileSplit) -> Iterator[Row]:
        from selectolax.lexbor import LexborHTMLParser

        if UNDECODABLE in (text := "".join(split.texts())):
            yield Broken(0, split.decoder.fault, fatal=True)
            return
        page = LexborHTMLParser(text)
        for line_break in page.css("br"):
            line_break.replace_with("\n")
        sheets: list[Sheet] = []
        for number, table in enumerate(page.css("table"), 1):
            rows = [_html_cells(row) for part in table.iter() for row in part.iter() if row.tag == "tr"]
            if self.sheet in (None, str(number)):
                sheets.append((str(number), len(rows), rows.copy))
        if sheets:
            yield from self._rows_of(sheets, split)
        else:
            yield Broken(0, "it is HTML or XML without such a table; save it again as .xlsx", fatal=True)


def _html_cells(row: Any) -> list[str]:
    cells = []
    for cell in row.iter():
        span = cell.attributes.get("colspan") or ""
        cells += [cell.text().strip(), *[""] * (int(span[:3]) - 1 if span.isdecimal() else 0)]
    return cells


def _keys(header: Header) -> list[str]:
    return [name_key(name) for name in header.names]
