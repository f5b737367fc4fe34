"""Tables as an Excel workbook, written a row at a time."""

import datetime
import json
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter

SHEET_ROWS = 1_048_576
CELL_UNITS = 32_767  # of UTF-16, in which an emoji counts twice
CUT_MARK = " […cut at Excel's limit]"
_DIGITS = 15  # all that Excel keeps of a number
_FIRST_DATE = (1900, 3)  # Excel miscounts the days before this month
_WIDE = {
    "keywords": 60,
    "reason": 70,
    "name": 28,
    "value": 90,
    "id": 22,
    "window_start": 19,
    "first_seen": 19,
}
_TEXT_WIDTH = 80


class Workbook:
    """Every value stays what it is: text never becomes a formula, a link or a rounded number."""

    def __init__(self, path: Path) -> None:
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": str(path.parent)}
        self._book = xlsxwriter.Workbook(path, options)
        self._bold = self._book.add_format({"bold": True, "bottom": 1})
        self._text = self._book.add_format({"num_format": "@"})  # stays text when the cell is edited, too
        self._plain = self._book.add_format()
        self._date = self._book.add_format({"num_format": "yyyy-mm-dd"})
        self._time = self._book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self.cut_cells = 0

    def add(
        self, title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], prose: Sequence[str] = ()
    ) -> int:
        """Write a table over as many sheets as it needs, and count its rows. `prose` names wide columns."""
        widths = [
            _TEXT_WIDTH if name in prose else _WIDE.get(name, max(10, len(name) + 4)) for name in header
        ]
        sheet, count = self._sheet(title, header, widths), 0
        for row in rows:
            page, place = divmod(count, SHEET_ROWS - 1)
            if page and not place:
                sheet = self._sheet(f"{title} {page + 1}", header, widths)
            for column, value in enumerate(row):
                if value is not None:
                    self._write(sheet, place + 1, column, value)
            count += 1
        return count

    def close(self) -> None:
        for sheet in self._book.worksheets():
            sheet.autofilter(0, 0, sheet.dim_rowmax, sheet.dim_colmax)
        self._book.close()

    def _sheet(self, title: str, header: Sequence[str], widths: Sequence[int]) -> Any:
        sheet = self._book.add_worksheet(title)
        sheet.freeze_panes(1, 0)
        for column, (name, width) in enumerate(zip(header, widths, strict=True)):
            sheet.set_column(column, column, width)
            self._write_text(sheet, 0, column, name, self._bold)
        return sheet

    def _write(self, sheet: Any, row: int, column: int, value: Any) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif _fits_a_number(value):
            sheet.write_number(row, column, value)
        elif isinstance(value, datetime.date) and (value.year, value.month) >= _FIRST_DATE:
            sheet.write_datetime(row, column, value, self._time if hasattr(value, "hour") else self._date)
        else:
            text = _as_text(value)
            # Excel shows a long cell of the text format as ####.
            self._write_text(sheet, row, column, text, self._text if len(text) <= 255 else None)

    def _write_text(self, sheet: Any, row: int, column: int, text: str, style: Any) -> None:
        if len(text) > CELL_UNITS // 2 and len(units := text.encode("utf-16-le")) > 2 * CELL_UNITS:
            text = units[: 2 * (CELL_UNITS - len(CUT_MARK))].decode("utf-16-le", "ignore") + CUT_MARK
            self.cut_cells += 1
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML
            sheet.write_rich_string(row, column, text[0], self._plain, text[1:])
        else:
            sheet.write_string(row, column, text, style)


def _fits_a_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Decimal):
        return len(value.as_tuple().digits) <= _DIGITS
    return isinstance(value, int) and abs(value) < 10**_DIGITS


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.hex() if isinstance(value, bytes | bytearray) else str(value)
