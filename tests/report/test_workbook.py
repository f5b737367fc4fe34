import datetime
from decimal import Decimal

import openpyxl

from clustlib.report import workbook
from clustlib.report.workbook import CELL_UNITS, CUT_MARK, Workbook


def written(tmp_path, values):
    book = Workbook(tmp_path / "a.xlsx")
    assert book.add("Data", ["=name"], ([value] for value in values)) == len(values)
    book.close()
    return book, openpyxl.load_workbook(tmp_path / "a.xlsx")


def test_text_never_becomes_a_formula_a_link_or_a_number(tmp_path):
    texts = ["=SUM(A1:A2)", "{=1}", "+1", "@a", "http://example.com", "007", "<r>a & b</r>", " 中文 😀"]
    cells = written(tmp_path, texts)[1]["Data"]["A"]
    assert [cell.value for cell in cells] == ["=name", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_what_excel_would_change_is_written_as_text(tmp_path):
    values = [12, 110101199003077777, Decimal("1.5"), float("inf"), datetime.date(1850, 1, 2), ["a", "b"]]
    cells = written(tmp_path, values)[1]["Data"]["A"][1:]
    assert [cell.value for cell in cells] == [12, "110101199003077777", 1.5, "inf", "1850-01-02", "a, b"]


def test_a_cell_past_the_limit_is_cut_marked_and_counted(tmp_path):
    book, found = written(tmp_path, ["中" * CELL_UNITS, "😀" * 20_000])
    whole, cut = (cell.value for cell in found["Data"]["A"][1:])
    assert (whole, book.cut_cells) == ("中" * CELL_UNITS, 1)
    assert cut.endswith("😀" + CUT_MARK)
    assert len(cut.encode("utf-16-le")) <= 2 * CELL_UNITS


def test_rows_past_the_limit_go_on_in_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 3)
    found = written(tmp_path, [1, 2, 3, 4, 5])[1]
    assert {sheet.title: [cell.value for cell in sheet["A"]] for sheet in found} == {
        "Data": ["=name", 1, 2],
        "Data 2": ["=name", 3, 4],
        "Data 3": ["=name", 5],
    }
