import gzip
import os

import pytest

from clustlib.errors import InputError, input_error_in

FILES = {
    "_草稿/notes.txt": ("在下划线文件夹里的草稿", "utf-8"),
    "_first.txt": ("starts with an underscore", "utf-8"),
    "empty.txt": ("", "utf-8"),
    "page 100%+.html": ("<p>a page</p>", "utf-8-sig"),
    "体育/Re: 决赛.txt": ("球队赢得了决赛", "utf-16"),
    "体育/三月 新闻.TXT": ("球迷涌上街头庆祝胜利", "gbk"),
    "财经/1001": ("央行宣佈調高利率，股市應聲下跌", "big5"),
}


@pytest.fixture
def folder(tmp_path):
    others = {".DS_Store": ("x", "ascii"), "Thumbs.db": ("x", "ascii"), "体育/photo.jpg": ("x", "ascii")}
    for name, (text, encoding) in (FILES | others).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path


def test_a_folder_gives_one_row_a_file(read, either_way, folder):
    expected = [(name, None, text, name.rpartition("/")[0]) for name, (text, _) in FILES.items()]
    assert read(folder, ["text", "folder"]) == sorted(expected)


def test_a_glob_names_files_from_its_first_pattern(read, either_way, folder):
    (folder / "财经" / "packed.txt.gz").write_bytes(gzip.compress(b"unpacked"))
    assert read(folder / "财*") == [
        ("财经/1001", None, FILES["财经/1001"][0]),
        ("财经/packed.txt.gz", None, "unpacked"),
    ]


@pytest.mark.parametrize("pattern", ["", "*.txt"])
def test_a_file_whose_name_is_not_utf8_is_never_passed_over(read, tmp_path, pattern):
    (tmp_path / "good.txt").write_text("fine")
    (tmp_path / os.fsdecode("照片.jpg".encode("gbk"))).write_text("no document")
    assert read(tmp_path / pattern) == [("good.txt", None, "fine")]
    (tmp_path / os.fsdecode("新闻.txt".encode("gbk"))).write_text("from a zip made on Windows")
    with pytest.raises(InputError, match="is not UTF-8"):
        read(tmp_path / pattern)


def test_a_folder_on_another_file_system_gives_the_same_rows(spark, read, in_tasks, folder):
    (folder / "体育/Re: 决赛.txt").unlink()  # viewfs cannot list a name with a colon
    spark.conf.set("fs.viewfs.mounttable.documents.link./data", folder.as_uri())
    assert read("viewfs://documents/data") == read(folder)


def test_an_undecodable_file_is_named_or_skipped(read, either_way, tmp_path):
    (tmp_path / "good.txt").write_text("fine")
    (tmp_path / "bad.txt").write_bytes("今天天气很好".encode() + b"\xff.")
    with pytest.raises(Exception, match=r"bad\.txt") as failure:
        read(tmp_path)
    assert "`encoding`" in str(input_error_in(failure.value))
    assert read(tmp_path, on_malformed="skip") == [("bad.txt", "malformed", None), ("good.txt", None, "fine")]


@pytest.mark.parametrize("corpus", ["sogou-gbk", "fudan-gbk"])
def test_real_gbk_corpora_are_read_as_they_are(read, data, corpus):
    root = data / "raw" / corpus
    expected = {str(path.relative_to(root)): path.read_text("gb18030") for path in root.rglob("*.txt")}
    assert {name: text for name, _, text in read(root)} == expected


@pytest.mark.parametrize(
    ("encoding", "odd"), [("gbk", ["媒体称CIA联合", "2011欧", "学习"]), ("big5", ["Netflix華"])]
)
def test_very_short_files_take_the_encoding_of_their_folder(read, tmp_path, encoding, odd):
    texts = [f"今天的天空很好，我和朋友去了第{number}家商店" for number in range(20)] + odd
    for number, text in enumerate(texts):
        (tmp_path / f"{number:02}.txt").write_text(text, encoding)
    assert [row[2] for row in read(tmp_path)] == texts
