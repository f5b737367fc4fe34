"""Finding the table among titles, notes, units and totals, in CSV files and sheets alike."""

import csv
import html

import openpyxl
import pytest

import clustlib
from clustlib.errors import InputError

NAMES = ["day", "shop", "amount", "weight"]
ROWS = [[f"2024-03-{day:02}", f"shop {day % 3}", f"{day * 7}.50", str(day * day)] for day in range(1, 7)]


def write(path, rows):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".xls":
        lines = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows)
        path.write_text("<html><table><tr>" + "<tr>".join(lines) + "</table></html>")
    else:
        width = max(map(len, rows)) if path.stem == "padded" else 0
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([*row, *[""] * (width - len(row))] for row in rows)
    return path


def found(path):
    data = clustlib.read(path)
    rows = [[cell or "" for cell in row.values()] for row in data.to_arrow().to_pylist()]
    return data.columns, rows, " ".join(data.notes)


@pytest.fixture(params=["a.csv", "padded.csv", "a.xlsx", "a.xls"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize(
    "top",
    [
        [["March sales"], []],
        [[f"Note {number} on this export"] for number in range(60)],
        [[f"Setting {number}:", "on"] for number in range(40)],
        [["Column1", "Column2", "Column3", "Column4"], ["账单明细"], ["共6笔记录"]],
        [["Account:", "0042", "Printed:", "2024-04-01"]],
        [["Where", "", "How much", ""]],
    ],
)
def test_notes_above_the_table_are_left_out(path, top):
    names, rows, notes = found(write(path, [*top, NAMES, *ROWS]))
    assert (names, rows) == (NAMES, ROWS)
    assert f"{sum(map(bool, top))} row(s) above" in notes


@pytest.mark.parametrize(
    "end",
    [
        [["Total", "", "150"]],
        [["合计：", "6笔", "150", "-"], ["制表：甲", "审核：乙", "批准：丙"]],
        [[], ["人民币合计", "", "1,150.00", "91"]],
        [["-----"], ["共6笔记录"], ["已支出:6笔", "150.00元"], ["导出时间:[2024-04-01]"]],
        [["Grand total", "", "150", "91"], [], ["Source: the till"]],
    ],
)
def test_totals_and_notes_below_the_table_are_left_out(path, end):
    names, rows, notes = found(write(path, [NAMES, *ROWS, *end]))
    assert (names, rows) == (NAMES, ROWS)
    assert f"{sum(map(bool, end))} row(s) below" in notes


@pytest.mark.parametrize(
    "units", [["", "", "EUR", "kg"], ["单位", "-", "元", "千克"], ["", "(text)", "[$]", "%"]]
)
def test_a_row_of_units_is_left_out(path, units):
    names, rows, notes = found(write(path, [NAMES, units, *ROWS]))
    assert (names, rows) == (NAMES, ROWS)
    assert "units" in notes


@pytest.mark.parametrize(
    "rows",
    [
        [["name", "mark"], ["Bo", "ill"], ["Al", "3"], ["Cy", "4"], ["Di", "5"], ["Ed Lee", ""]],
        [["x", "y"], ["n/a", "n/a"], ["1", "2"], ["3", "4"], ["5", "6"], ["7", ""]],
        [["film", "year", "stars"], ["Up", "2009", "4"], ["Total Recall", "1990", "3"]],
        [["title", "text"], ["Hello", "How are you today, Al?"], ["Re: Hello", ""]],
        [["id", "text"], ["1", "one"], ["2", "two"], ["A3", ""]],
        [["id", "text"], ["1", "one"], ["2", "two"], ["新3", "Re: one"]],
        [["kind", "state"], ["comment", "open"], ["like", "open"], ["share", "shut"]],
        [["city", "2023", "2024"], ["Wuhan", "n/a", "none"], ["Xi'an", "5", "8"], ["Hefei", "3", "9"]],
        [["sample", "400", "410", "420"], ["A", "17", "23", "12"], ["B", "11", "25", "19"]],
        [["Column1", "Column2"], ["red", "round"], ["green", "long"]],
        [["When", "Tell us about your last visit."], ["2024-03-01", "Fine"], ["2024-03-02", "好，很好。"]],
    ],
)
def test_odd_rows_of_data_stay(path, rows):
    assert found(write(path, rows)) == (rows[0], rows[1:], "")


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["0", "房间很小，隔音也差。"], ["1", "早餐丰富，下次还来。"], ["1", "位置方便，服务热情。"]],
        [["How do I reset it?", "card"], ["Where is my new card?", "card"], ["It never came.", "card"]],
        [["The room was small and very noisy."], ["Breakfast was good, and so was the bed."]],
    ],
)
def test_a_table_without_a_header_keeps_its_first_row(path, rows):
    names, read, notes = found(write(path, rows))
    assert (names[0], read) == ("column_1", rows)
    assert "no header" in notes


@pytest.mark.parametrize("last", ["2024-03-0", "2024-03-07,shop 1"])
def test_a_last_row_that_was_cut_short_is_no_note(tmp_path, last):
    with write(tmp_path / "a.csv", [NAMES, *ROWS]).open("a") as file:
        file.write(last)
    with pytest.raises(InputError, match="line 8"):
        clustlib.read(tmp_path / "a.csv")


def test_a_footer_is_found_below_a_first_column_of_names(path):
    rows = [["名称", "金额", "数量"], ["甲", "1", "2"], ["乙", "2", "3"], ["丙", "3", "4"]]
    assert found(write(path, [*rows, ["合计：", "6", "9"], ["制表：甲", "审核：乙"]]))[:2] == (
        rows[0],
        rows[1:],
    )


def test_the_commas_of_chinese_prose_part_no_columns(tmp_path):
    rows = [["感想"], ["物流很快，好评"], ["太差，不买了"], ["很脆，很甜"], ["环境好，服务好"]]
    assert found(write(tmp_path / "a.csv", rows)) == (
        rows[0],
        rows[1:],
        "a.csv: the first row, '感想', is taken for the header",
    )


def test_tabs_that_pad_cells_are_dropped(tmp_path):
    lines = [",".join(NAMES), *(f'{day}\t,"{shop}"\t,"{amount}  \t","{n}" ' for day, shop, amount, n in ROWS)]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    assert found(tmp_path / "a.csv") == (NAMES, ROWS, "")


def test_sheets_with_their_columns_in_another_order_are_joined(tmp_path):
    book = openpyxl.load_workbook(write(tmp_path / "a.xlsx", [NAMES, *ROWS]))
    sheet = book.create_sheet()
    for row in (NAMES, ROWS[0]):
        sheet.append(row[::-1])
    book.save(tmp_path / "a.xlsx")
    assert found(tmp_path / "a.xlsx") == (NAMES, [*ROWS, ROWS[0]], "")


@pytest.mark.parametrize("lines", [1, 25])
def test_splits_find_the_same_table(in_tasks, tmp_path, lines):
    """The longer footer crosses a split's edge, as do some of the notes that are rows."""
    body = [row for _ in range(40) for row in (*ROWS, ["Subtotal", "", "150", "91"])] + ROWS
    footer = [[f"Note {number}: " + "small print " * 8] for number in range(lines)]
    names, rows, notes = found(
        write(tmp_path / "a.csv", [["March"], NAMES, ["", "", "$", "kg"], *body, *footer])
    )
    assert (names, sorted(rows)) == (NAMES, sorted(body))
    assert f"{lines} row(s) below" in notes


def test_markup_without_a_table_is_refused_as_such(tmp_path):
    (tmp_path / "a.xls").write_text("<!DOCTYPE html><p>Please sign in</p>")
    with pytest.raises(InputError, match="it is HTML"):
        clustlib.read(tmp_path / "a.xls")


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("headerless_reviews.csv", 300, "column_1"),
        ("wechat_bill_mixed.csv", 200, "交易时间"),
        ("bank_totals.csv", 200, "交易日期"),
        ("bill_workbook.xlsx", 60, "交易时间"),
        ("html_xls.xls", 200, "SrcDatabase-来源库"),
        ("tagged_records.txt", 200, "RT"),
    ],
)
def test_exports_give_their_rows(cases, name, count, first):
    names, rows, _ = found(cases / name)
    assert (len(rows), names[0]) == (count, first)


@pytest.mark.parametrize("name", ["wechat_bill_mixed.csv", "bill_workbook.xlsx"])
def test_the_one_large_payment_of_a_bill_is_flagged(cases, name):
    amounts = (
        clustlib.read(cases / name).to_pandas()["金额(元)"].str.replace("[¥,]", "", regex=True).astype(float)
    )
    rows = clustlib.AnomalyDetector().run(cases / name).assignments
    assert list(rows[rows.is_anomaly].id) == [f"{name}:{amounts.argmax() + 1}"]
