"""Files of the formats that clustlib parses, read through Spark."""

import csv
import gzip
import json
from collections import Counter

import openpyxl
import pytest

import clustlib
from clustlib.engine.blocks import caching
from clustlib.engine.spark_blocks import task_number
from clustlib.errors import InputError

TEXTS = [f"第{number}條新聞，上午發布" + ', "引文"\n續行' * (number % 5) for number in range(120)]


def write_csv(path, texts=TEXTS, encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows([["number", "Text"], *enumerate(texts)])
    return path


def numbered(name, texts=TEXTS):
    return [(f"{name}:{row}", None, text) for row, text in enumerate(texts, 1)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "big5", "utf-16"])
def test_a_large_csv_gives_the_same_rows_and_ids_however_it_is_cut(read, in_tasks, tmp_path, encoding):
    assert read(write_csv(tmp_path / "新闻 [1]+.csv", encoding=encoding)) == numbered("新闻 [1]+.csv")


def test_a_large_csv_is_read_by_several_tasks(spark, in_tasks, tmp_path):
    with caching():
        tables = clustlib.read(write_csv(tmp_path / "a.csv")).scan(["Text"], 0)
        sizes = tables.reduce(lambda table: Counter({task_number(): len(table)}))
    assert sizes.total() == len(TEXTS) > 1.5 * max(sizes.values())


@pytest.mark.parametrize("name", ["a.csv", "wide.csv", "a.json", "a.jsonl.gz"])
@pytest.mark.parametrize("whole", [0, 1 << 20])
def test_spark_carries_the_same_rows_from_hadoop(read, in_tasks, mount, tmp_path, monkeypatch, name, whole):
    monkeypatch.setattr("clustlib.io.splits._WHOLE_BYTES", whole)
    records = [json.dumps({"text": text}) for text in TEXTS]
    write_csv(tmp_path / "a.csv")
    write_csv(tmp_path / "wide.csv", encoding="utf-16")
    (tmp_path / "a.json").write_text(f"[{', '.join(records)}]")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(records).encode()))
    assert read(f"{mount}/{name}") == numbered(name)


def test_a_cell_longer_than_a_piece_that_looks_like_rows_stays_one_cell(read, in_tasks, tmp_path):
    texts = ["first", "1,looks like a row\n" * 400, "last"]
    assert read(write_csv(tmp_path / "a.csv", texts)) == numbered("a.csv", texts)


def test_an_unclosed_quote_is_named_or_skipped_and_loses_nothing(read, either_way, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("id,text\n" + "7,a plain row\n" * 300 + '8,"never closed\n' + "9,a later row\n" * 200)
    with pytest.raises(InputError, match=r"a\.csv, line 302: a quote"):
        read(path)
    rows = read(path, on_malformed="skip")
    assert (
        rows
        == [("7", None, "a plain row")] * 300
        + [("a.csv:301", "malformed", None)]
        + [("9", None, "a later row")] * 200
    )


def test_a_broken_json_line_is_named(read, either_way, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "fine"}\n' * 300 + '{"text": "cut\n{"text": "fine"}\n')
    with pytest.raises(InputError, match=r"a\.jsonl, line 301: it is not valid JSON"):
        read(tmp_path / "a.jsonl")


def test_a_truncated_gzip_is_named_and_never_skipped(read, either_way, tmp_path):
    content = gzip.compress("".join(f"document {number**3}\n" for number in range(150_000)).encode())
    (tmp_path / "a.txt.gz").write_bytes(content[:-1000])
    with pytest.raises(InputError, match=r"a\.txt\.gz: the gzip file is cut short after line 149,"):
        read(tmp_path / "a.txt.gz", on_malformed="skip")


def test_a_key_that_first_appears_late_is_kept(read, either_way, tmp_path):
    lines = [json.dumps({"text": "word " * 2000})] * 60 + ['{"text": "half \\ud83d", "late": 1}']
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert read(tmp_path / "a.jsonl.gz", ["text", "late"])[-1] == ("a.jsonl.gz:61", None, "half ", "1")


def test_arrays_and_workbooks_are_read_whole(read, either_way, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": text} for text in TEXTS], indent=1))
    book = openpyxl.Workbook()
    for text in ["text", *TEXTS]:
        book.active.append([text])
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.json") == numbered("a.json")
    assert read(tmp_path / "a.xlsx") == numbered("a.xlsx")


def test_files_of_a_folder_are_joined_by_column_name(read, either_way, tmp_path):
    (tmp_path / "_a.csv").write_text("text,label\n今天下雨,x\n", encoding="gbk")
    (tmp_path / "b.CSV").write_text("Label;extra;Text\ny;1;dry\n")
    (tmp_path / "c 08:00.csv").write_text("text\nlate\n")
    for other in ("_SUCCESS", "README.txt", "empty.csv"):
        (tmp_path / other).touch()
    assert read(tmp_path, ["text", "label"]) == [
        ("_a.csv:1", None, "今天下雨", "x"),
        ("b.CSV:1", None, "dry", "y"),
        ("c 08:00.csv:1", None, "late", None),
    ]


def test_where_prunes_partition_folders_before_they_are_read(read, tmp_path):
    for day, content in {"1": "broken\n", "2": '{"text": "kept"}\n'}.items():
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}" / "a.jsonl").write_text(content)
    assert read(tmp_path, ["text", "day"], where="day > 1") == [("day=2/a.jsonl:1", None, "kept", "2")]


def test_a_text_file_is_a_document_a_line_unless_excel_wrote_it(read, tmp_path):
    (tmp_path / "lines.txt").write_text("one, two\n\n three \n")
    (tmp_path / "excel.txt").write_text("id\t正文\r\n007\t今天下雨\r\n", encoding="utf-16")
    assert read(tmp_path / "lines.txt") == numbered("lines.txt", ["one, two", "three"])
    assert read(tmp_path / "excel.txt", ["正文"]) == [("007", None, "今天下雨")]
