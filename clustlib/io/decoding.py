"""Bytes to text."""

import codecs
import io
from collections.abc import Iterable, Iterator

from clustlib.errors import InputError

# Stands for bytes that the encoding lacks. No valid bytes decode to a lone surrogate.
UNDECODABLE = "\udcff"
codecs.register_error("clustlib-mark", lambda error: (UNDECODABLE, error.end))  # type: ignore[attr-defined]

_DETECTED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "cp1252"),
)
# Files labelled with the narrow name are, in practice, written in the wide one.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "iso8859-1": "cp1252"}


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


def detect_encoding(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_DETECTED, compat_names=False)
    return codec_name(found["encoding"] or "utf-8")


def undecodable(encoding: str) -> str:
    return f"it has bytes that are not {encoding} text (--encoding names another encoding)"


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """A whole file's text, without a byte-order mark and with `\\n` for every line end."""
    decoder = Decoder(encoding)
    text = "".join(decoder.texts([data]))
    if (position := text.find(UNDECODABLE)) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"Line {line:,}: {undecodable(decoder.encoding)}.")
    return text


class Decoder:
    """Decodes a file that comes in chunks, marking bad bytes as `UNDECODABLE`."""

    def __init__(self, encoding: str | None) -> None:
        self.encoding = codec_name(encoding) if encoding else "ascii"

    def texts(self, chunks: Iterable[bytes]) -> Iterator[str]:
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        decoder = None
        for chunk in chunks:
            at_start = decoder is None
            # ASCII is the start of every other encoding, so it settles nothing.
            if decoder is None or self.encoding == "ascii":
                self.encoding = detect_encoding(chunk) if self.encoding == "ascii" else self.encoding
                decoder = codecs.getincrementaldecoder(self.encoding)("clustlib-mark")
            try:
                text = line_ends.decode(decoder.decode(chunk))
            except UnicodeError:  # "utf-16" without a byte-order mark
                text = UNDECODABLE
            yield text.removeprefix("\ufeff") if at_start else text
        # Spark ends a file's last line with one more byte, which is half a character in UTF-16.
        cut_short = decoder is not None and decoder.getstate()[0] not in (b"", b"\n")
        yield line_ends.decode(UNDECODABLE if cut_short else "", final=True)
