"""Excel and WPS workbooks."""

import datetime
import io
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from clustlib.io.base import Broken, FileSplit, Parser, Row
from clustlib.io.header import SAMPLE_ROWS, Header, extent, find_header, header_notes, without_totals
from clustlib.io.names import name_key

MAX_WORKBOOK_BYTES = 500 << 20


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        digits = f"{value:.15g}"  # Excel keeps 15, and hides the rounding noise beyond them
        return str(int(Decimal(repr(value)))) if value.is_integer() and abs(value) < 1e21 else digits
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def _filled_rows(sheet: Any) -> Iterator[list[str]]:
    left = sheet.start[1] if sheet.start else 0
    for row in sheet.iter_rows() if sheet.height else ():
        cells = list(map(_cell_text, row[left - sheet.end[1] - 1 :]))
        if extent(cells):
            yield cells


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
            yield from self._rows_of(sheets, split)
        else:
            yield Broken(0, f"it has no sheet {self.sheet!r}, only {', '.join(book.sheet_names)}", fatal=True)

    def _rows_of(self, sheets: list[Any], split: FileSplit) -> Iterator[Row]:
        samples = [list(islice(_filled_rows(sheet), SAMPLE_ROWS)) for sheet in sheets]
        headers = [find_header(sample, self.familiar_names) for sample in samples]
        main = max(range(len(sheets)), key=lambda index: (headers[index].familiar, sheets[index].height))
        self.names = list(headers[main].names)
        for sheet, sample, header in zip(sheets, samples, headers, strict=True):
            if _keys(header) == _keys(headers[main]):
                split.notes += header_notes(header, sample)
                yield from without_totals(self._data_rows(sheet, header), split.notes)
            elif sample:
                split.notes.append(f"sheet {sheet.name!r} has other columns and is left out (see --sheet)")

    def _data_rows(self, sheet: Any, header: Header) -> Iterator[Row]:
        for cells in islice(_filled_rows(sheet), header.rows_before_data, None):
            width = extent(cells)
            self.names += [f"column_{index + 1}" for index in range(len(self.names), width)]
            yield [cell or None for cell in cells[:width]]


def _keys(header: Header) -> list[str]:
    return [name_key(name) for name in header.names]
