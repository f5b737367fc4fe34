"""Bytes to text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator

from clustlib.errors import InputError

# Stands for bytes that the encoding lacks. No valid bytes decode to a lone surrogate.
UNDECODABLE = "\udcff"
_DETECTED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "cp1252"),
)
# Files labelled with the narrow name are, in practice, written in the wide one.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "iso8859-1": "cp1252"}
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


def detect_encoding(data: bytes, sample_bytes: int = _SAMPLE_BYTES) -> str | None:
    """None for bytes that do not look like text."""
    import chardet

    # The evidence starts at the first byte that is not ASCII; the rounding keeps UTF-16 aligned.
    first = None if data.isascii() else _NOT_ASCII.search(data)
    sample = data[max(0, first.start() - 256) // 4 * 4 if first else 0 :]
    found = chardet.detect(sample, max_bytes=sample_bytes, include_encodings=_DETECTED, compat_names=False)
    return found["encoding"] and codec_name(found["encoding"])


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
                    self.encoding = detect_encoding(chunk) or "utf-8"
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
