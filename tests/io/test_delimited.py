import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustlib.io.base import Broken, FileSplit
from clustlib.io.delimited import delimited_parser
from clustlib.io.names import USUAL_NAMES

ROWS = [
    ["007", "球迷湧上街頭，慶祝球隊奪冠", "1.5"],
    ["8", 'Rates; "up", again\n第二行', "2"],
    ["9", "C:\\data\\", "3"],
]


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def parse(content):
    data = content.encode() if isinstance(content, str) else content
    parser = delimited_parser(list(FileSplit([data]).lines()), USUAL_NAMES)
    split = FileSplit([data])
    return parser.names, list(parser.rows(split)), split.notes


TABLE = [["id", "text", "score"], *ROWS]
PLAIN = written(TABLE)


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "big5", "utf-16"])
def test_the_same_rows_come_from_every_encoding_and_delimiter(encoding, delimiter):
    content = written(TABLE, delimiter=delimiter, lineterminator="\r\n").encode(encoding)
    assert parse(content) == (TABLE[0], ROWS, [])


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n8", "\n\n  \n,,\n8") + ",,\n\n",
        PLAIN.rstrip("\n"),
        PLAIN + "\x1a",
        "sep=,\n" + PLAIN,
        PLAIN.replace("id,text,score", " id , text ,\u200bscore"),
        PLAIN.replace("\n8", "\n\ufeffid,text,score\n8"),
        written(TABLE, quoting=csv.QUOTE_ALL),
        written([[*row, ""] for row in TABLE]),
        written(TABLE, doublequote=False, escapechar="\\"),
    ],
)
def test_habits_of_saving_change_nothing(content):
    assert parse(content) == (TABLE[0], ROWS, [])


@pytest.mark.parametrize(
    "top", ["三月新闻\n\n", "March news,,\n,,\n", "Exported:,2024-03-05\nBy:,desk\n", "Story,,Result\n"]
)
def test_rows_above_the_header_are_passed_over_with_a_note(top):
    names, rows, notes = parse(top + PLAIN)
    assert (names, rows) == (TABLE[0], ROWS)
    assert "taken for a title" in notes[0]


def test_a_last_row_of_totals_is_left_out_with_a_note():
    _, rows, notes = parse(PLAIN + "合计,,6.5\n")
    assert rows == ROWS
    assert "totals" in notes[0]


def test_one_column_of_text_keeps_its_commas():
    assert parse("text\none, two\nthree, four\ntext\n")[1] == [["one, two"], ["three, four"], ["text"]]


def test_tab_separated_text_may_have_bare_quotes():
    assert parse('id\ttext\n1\t"Go," she said\n2\t5" disk\n')[1] == [
        ["1", '"Go," she said'],
        ["2", '5" disk'],
    ]


@pytest.mark.parametrize(
    ("content", "names", "count"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["column_1", "column_2", "column_3"], 2),
        (",0,1\n0,5.1,3.5\n", ["column_1", "0", "1"], 1),
        ("city,2023,2024\nWuhan,1,2\n", ["city", "2023", "2024"], 1),
        ("text,Text,\na,b,c\n", ["text", "Text_2", "column_3"], 1),
    ],
)
def test_every_column_gets_its_own_name(content, names, count):
    found, rows, _ = parse(content)
    assert (found, len(rows)) == (names, count)


@pytest.mark.parametrize("after", ["3,fine", '3,"fine"'])
@pytest.mark.parametrize(
    ("line", "reason"), [('2,"never closed', "quote"), ("2,one,two", "3 cell"), ("2", "1 cell")]
)
def test_a_broken_row_is_named_and_takes_no_other_with_it(line, reason, after):
    first, broken, last = parse(f"id,text\n1,good\n{line}\n{after}\n")[1]
    assert (first, last) == (["1", "good"], ["3", "fine"])
    assert isinstance(broken, Broken)
    assert broken.line == 3
    assert reason in broken.reason


@given(st.lists(st.text('a中,;"\n\\\t ', min_size=1), min_size=1, max_size=8))
def test_any_cells_come_back_exactly(texts):
    texts = [text.strip("\t") or "a" for text in texts]  # an outer tab is padding
    rows = [[str(number), text] for number, text in enumerate(texts)]
    assert parse(written([["id", "text"], *rows]))[1] == rows
