import json

import pytest

from clustlib.io.base import Broken, FileSplit
from clustlib.io.json_rows import json_parser

RECORDS = [{"id": "007", "text": "球迷涌上街头"}, {"id": "8", "text": 'a ] and a "}"'}]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]


def parse(text):
    data = text.encode()
    parser = json_parser(text.split("\n"))
    chunks = [data[start : start + 7] for start in range(0, len(data), 7)]
    return [
        row
        if isinstance(row, Broken)
        else {name: cell for name, cell in zip(parser.names, row, strict=True) if cell}
        for row in parser.rows(FileSplit(chunks, "utf-8"))
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\r\n\r\n".join(LINES) + "\n",
        "".join(LINES),
        "[\n" + ",\n".join(LINES) + "\n]",
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        json.dumps({"total": 2, "result": {"items": RECORDS}}),
        json.dumps({key: {str(row): RECORDS[row][key] for row in (0, 1)} for key in ("id", "text")}),
        LINES[0] + "\n" + LINES[1].replace('"text"', '"Text "'),
    ],
)
def test_every_layout_gives_the_same_rows(text):
    assert parse(text) == RECORDS


def test_values_stay_as_written_and_nested_keys_become_columns():
    text = '{"id": 1234567890123456789012, "v": [1.10, "a"], "user": {"vip": true}, "text": "x", "n": NaN}'
    assert parse(text) == [
        {"id": "1234567890123456789012", "v": '[1.10, "a"]', "user.vip": "true", "text": "x"}
    ]


def test_a_post_with_a_list_of_comments_is_one_row():
    assert len(parse(json.dumps({"text": "post", "comments": RECORDS}))) == 1


@pytest.mark.parametrize("broken", ['{"id": "x", "text": "cut sh', "12", "[" * 5000])
def test_a_broken_line_is_named_and_takes_no_other_with_it(broken):
    first, middle, last = parse("\n".join([LINES[0], broken, LINES[1]]))
    assert [first, last] == RECORDS
    assert (middle.line, middle.fatal) == (2, False)


@pytest.mark.parametrize("end", ["", '{"id": '])
def test_an_array_that_is_cut_short_cannot_be_skipped(end):
    last = parse(f"[\n{LINES[0]},\n{end}")[-1]
    assert (last.line, last.fatal) == (3, True)


def test_lists_of_cells_are_not_taken_for_texts():
    assert all(isinstance(row, Broken) for row in parse('["1", "one"]\n["2", "two"]\n'))
