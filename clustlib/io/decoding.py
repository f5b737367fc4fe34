"""Bytes to text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator

from clustlib.errors import InputError

# Stands for bytes that the encoding lacks. No valid bytes decode to a lone surrogate.
UNDECODABLE = "\udcff"
# By encoding, the weight of chardet's confidence. A few Chinese characters often pass for Japanese or Korean.
_EAST_ASIAN = {"gb18030": 1, "big5hkscs": 1, "cp932": 0.5, "euc_jis_2004": 0.5, "cp949": 0.5}
_DETECTED = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", *_EAST_ASIAN)
_SURE = 0.5  # no wrong guess at a headline came near this confidence
_USUAL_BONUS = 0.15  # about chardet's confidence in ten characters
# Files labelled with the narrow name are, in practice, written in the wide one.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "iso8859-1": "cp1252"}
_SUPERSETS |= {"shift_jis": "cp932", "euc_kr": "cp949"}
_WINDOWS_EUROS = {"gb18030": b"\x80", "big5hkscs": b"\xa3\xe1"}
_SAMPLE_BYTES = 16_384
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
# cp1252 accepts nearly any bytes, but no Western text has six varied non-ASCII characters in a row.
_NOT_WESTERN = re.compile(r"(?:([^\x00-\x7f])(?!\1|.\1)){6,}")


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    euro = _WINDOWS_EUROS.get(error.encoding)
    if euro and error.object.startswith(euro, error.start):
        return "€", error.start + len(euro)
    return UNDECODABLE, error.end


codecs.register_error("clustlib-mark", _mark)


def codec_name(encoding: str) -> str:
    """Python's name for the encoding that a user named."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(
            f"--encoding {encoding!r} is unknown. Usual ones are utf-8, gb18030, big5, utf-16 and cp1252."
        ) from None
    name = codecs.lookup(encoding).name
    return _SUPERSETS.get(name, name)


def detect_encoding(data: bytes, usual: str | None = None) -> str:
    """Where the bytes say little, the `usual` encoding of the files around them decides."""
    # The evidence starts at the first byte that is not ASCII; the rounding keeps UTF-16 aligned.
    first = None if data.isascii() else _NOT_ASCII.search(data)
    start = max(0, first.start() - 256) // 4 * 4 if first else 0
    sample = data[start : start + _SAMPLE_BYTES]
    if b"\0" not in sample and not first:
        return "ascii"
    # UTF-8 proves itself, unless there are only a few bytes of it.
    if b"\0" not in sample and (sound := _sound(sample, "utf-8")):
        return usual if usual in _EAST_ASIAN and _is_slight(sound) and _sound(sample, usual) else "utf-8"
    import chardet

    def confidences(content: bytes, among: Iterable[str]) -> dict[str, float]:
        options: dict = {"include_encodings": among, "compat_names": False, "no_match_encoding": None}
        found = chardet.detect_all(content, ignore_threshold=True, **options)
        return {codec_name(one["encoding"]): one["confidence"] for one in found if one["encoding"]}

    scores = confidences(sample, _DETECTED)
    for name, weight in _EAST_ASIAN.items() if max(scores.values(), default=0) < _SURE else ():
        if sound := _sound(sample, name):
            # For one bad byte chardet rules the right encoding out, and would choose a wrong one.
            own = scores if name in scores else confidences(sound.encode(name, "ignore"), [name])
            scores[name] = weight * own.get(name, 0) + _USUAL_BONUS * (name == usual)
    return max(scores, key=scores.__getitem__, default="cp1252")


def _sound(sample: bytes, encoding: str) -> str:
    """The text without its bad bytes; nothing if there is more than one for five good characters."""
    decoder = codecs.getincrementaldecoder(encoding)
    text = decoder("ignore").decode(sample)
    bad = len(decoder("replace").decode(sample)) - len(text)
    return text if len(text) - len(text.encode("ascii", "ignore")) >= max(1, 5 * bad) else ""


def _is_slight(text: str) -> bool:
    """Whether it has only what one to three Chinese characters in GBK may give when read as UTF-8."""
    return len(text.encode()) - len(text) <= 3 and "\xff" < max(text) < "\u0800"


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """A whole file's text, without a byte-order mark and with `\\n` for every line end."""
    decoder = Decoder(encoding)
    text = "".join(decoder.texts([data]))
    if (position := text.find(UNDECODABLE)) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"Cannot read line {line:,}: {decoder.fault}.")
    return text


class Decoder:
    """Decodes a file that comes in chunks, marking bad bytes as `UNDECODABLE`."""

    def __init__(self, encoding: str | None) -> None:
        self.encoding = codec_name(encoding) if encoding else "ascii"

    @property
    def fault(self) -> str:
        """What is wrong with a line that has the mark."""
        if self.encoding == "cp1252":
            return "its encoding is unclear; name it with --encoding, such as gb18030 or utf-8"
        return f"it has bytes that are not {self.encoding} text (--encoding names another encoding)"

    def texts(self, chunks: Iterable[bytes]) -> Iterator[str]:
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        decoder = None
        chunks = iter(chunks)
        for chunk in chunks:
            at_start = decoder is None
            # ASCII is the start of every other encoding, so it settles nothing.
            if decoder is None or (self.encoding == "ascii" and not chunk.isascii()):
                if self.encoding == "ascii":
                    chunk += next(chunks, b"")  # the evidence may begin at the chunk's very end
                    self.encoding = detect_encoding(chunk)
                decoder = codecs.getincrementaldecoder(self.encoding)("clustlib-mark")
            try:
                text = line_ends.decode(decoder.decode(chunk))
            except UnicodeError:  # "utf-16" without a byte-order mark
                text = UNDECODABLE
            if self.encoding == "cp1252":
                text = _NOT_WESTERN.sub(UNDECODABLE, text)
            yield text.removeprefix("\ufeff") if at_start else text
        # Spark ends a file's last line with one more byte, which is half a character in UTF-16.
        cut_short = decoder is not None and decoder.getstate()[0] not in (b"", b"\n")
        yield line_ends.decode(UNDECODABLE if cut_short else "", final=True)
