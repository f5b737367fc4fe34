import gzip
import sys

import pytest

from clustlib.errors import InputError
from clustlib.io.decoding import Decoder, decode_text
from clustlib.io.gunzip import BrokenGzip, gunzipped

SIMPLIFIED = "云计算 5 n\n人工智能正在改变医院的工作方式\n"
TRADITIONAL = "颱風逼近，氣象局提醒沿海居民提早準備\n"
WESTERN = "The café’s crème brûlée — now €4 ••••••••\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((SIMPLIFIED, name) for name in ("utf-8", "utf-8-sig", "gbk", "utf-16", "utf-32")),
        (SIMPLIFIED + "𠮷😀", "gb18030"),
        (TRADITIONAL, "big5"),
        (TRADITIONAL, "gbk"),
        (WESTERN, "cp1252"),
        (WESTERN, "utf-16-le"),
        ("", "utf-8"),
    ],
)
def test_text_is_decoded_without_being_told_the_encoding(text, encoding):
    assert decode_text(text.replace("\n", "\r\n").encode(encoding)) == text


def test_gbk_is_read_as_its_superset_with_the_euro_that_windows_writes():
    assert decode_text("𠮷".encode("gb18030") + b"\x80\n", "GBK") == "𠮷€\n"


def test_bad_bytes_are_refused_with_their_line():
    with pytest.raises(InputError, match=r"line 3: .* not utf-8"):
        decode_text(SIMPLIFIED.encode() + b"\xff\n", "utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_a_stray_byte_never_turns_chinese_into_western_letters(encoding):
    with pytest.raises(InputError, match="`encoding`"):
        decode_text(SIMPLIFIED.encode(encoding) + b"\xff\n")


@pytest.mark.parametrize("name", ["gbk2312", "base64"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match="is unknown"):
        decode_text(b"text", name)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_the_encoding_is_found_after_a_long_ascii_start(encoding):
    text = "plain words\n" * 1000 + SIMPLIFIED
    data = text.encode(encoding)
    chunks = [data[:5000], data[5000:10000], data[10000:12001], data[12001:]]
    assert "".join(Decoder(None).texts(chunks)) == text


def test_joined_gzip_files_are_read_to_the_end():
    data = gzip.compress(b"one\n" * 1_000_000) + gzip.compress(b"two\n")
    assert b"".join(gunzipped([data[:7], data[7:]])) == b"one\n" * 1_000_000 + b"two\n"


def test_what_is_not_gzip_is_refused():
    with pytest.raises(BrokenGzip, match="not gzip"):
        list(gunzipped([b"id,text\n1,plain\n"]))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,text\n1,배송이 빠르고 품질도 좋아요\n2,가격이 너무 비쌉니다\n", "euc_kr"),
        ("id,text\n1,配送が早くて助かりました\n2,値段が少し高いと思います\n", "euc_jp"),
        ("id,text\n1,配送が早くて助かりました\n2,①値段が少し高いと思います\n", "cp932"),
    ],
)
def test_korean_and_japanese_are_not_taken_for_chinese(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_one_bad_byte_does_not_change_the_encoding():
    with pytest.raises(InputError, match=r"line 3: .* not gb18030"):
        decode_text(SIMPLIFIED.encode("gbk") + b"\xff\n")


def test_utf8_needs_no_chardet(monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert decode_text(SIMPLIFIED.encode("utf-8-sig")) == SIMPLIFIED
