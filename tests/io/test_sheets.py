import datetime
import io

import openpyxl

from clustlib.io.base import FileSplit
from clustlib.io.names import USUAL_NAMES
from clustlib.io.sheets import Workbook


def parse(sheets, sheet=None):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        page.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            page.append(row)
    book.save(content)
    parser, split = Workbook(sheet, USUAL_NAMES), FileSplit([content.getvalue()])
    rows = list(parser.rows(split))
    return parser.names, rows, split.notes


def test_cells_arrive_as_they_are_shown():
    cells = ["007", 12, 0.1 + 0.2, 1.10101199003077e17, True, datetime.date(2024, 3, 5)]
    _, rows, _ = parse({"data": [list("abcdefg"), [*cells, datetime.datetime(2024, 3, 5, 8)]]})
    assert rows == [["007", "12", "0.3", "110101199003077000", "TRUE", "2024-03-05", "2024-03-05T08:00:00"]]


def test_a_table_is_found_below_a_title_and_away_from_the_corner():
    names, rows, _ = parse(
        {"data": [[], [None, "三月"], [], [None, "id", "正文"], [None, 1, "甲"], [], [None, 2, "乙"]]}
    )
    assert (names, rows) == (["id", "正文"], [["1", "甲"], ["2", "乙"]])


SHEETS = {
    "cover": [["About"], ["this"], ["workbook"]],
    "March": [["id", "text"], [1, "one"]],
    "April": [["ID", "Text"], [2, "two"]],
    "hidden": [["id", "text"], [3, "three"]],
}


def test_like_sheets_are_read_together_and_others_are_reported():
    _, rows, notes = parse(SHEETS)
    assert rows == [["1", "one"], ["2", "two"]]
    assert len(notes) == 2
    assert "'cover'" in " ".join(notes)
    assert "'hidden'" in " ".join(notes)


def test_a_legend_is_not_taken_for_the_data():
    legend = [["field", "description"], ["x", "a length"]]
    assert parse({"legend": legend, "data": [["x", "y"], *[[1, 2]] * 50]})[0] == ["x", "y"]


def test_a_sheet_can_be_chosen():
    assert parse(SHEETS, "april")[1] == [["2", "two"]]
    assert "March, April" in parse(SHEETS, "May")[1][0].reason


def test_a_damaged_workbook_is_refused():
    [broken] = Workbook(None, ()).rows(FileSplit([b"PK\x03\x04 cut short"]))
    assert broken.fatal
    assert "damaged" in broken.reason
