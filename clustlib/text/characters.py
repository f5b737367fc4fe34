"""Text as arrays of UTF-16 code units, so that folding and splitting run at NumPy's speed."""

import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from clustlib.engine.strings import string_bytes
from clustlib.kernels.arrays import Array

GAP, HAN, WORD = 0, 1, 2
DROPPED = 0  # the fold of a character that leaves no gap behind it
_NEWLINE, _HYPHEN = ord("\n"), ord("-")
_HAN_RANGES = (range(0x3400, 0x4DC0), range(0x4E00, 0xA000))
_WRAP_COLUMN = 16  # a shorter line ended because its writer ended it


@dataclass(frozen=True)
class Tables:
    fold: Array  # to one width and case
    kind: Array  # GAP, HAN or WORD
    expanding: str  # the letters and marks that only NFKC can fold, as they change the text's length


@cache
def tables() -> Tables:
    fold, kind = np.arange(0x10000, dtype=np.uint16), np.zeros(0x10000, np.uint8)
    expanding = []
    fold[0xD800:0xF900] = fold[0] = ord(" ")  # emoji and other astral characters; private use
    for han in _HAN_RANGES:
        kind[han.start : han.stop] = HAN
    kind[0xAC00:0xD7A4] = WORD  # Hangul
    for code in (*range(1, 0x3400), *range(0xA000, 0xAC00), *range(0xF900, 0x10000)):
        category = unicodedata.category(chr(code))
        folded = unicodedata.normalize("NFKC", chr(code))
        if category == "Cf" or code == ord("\r") or 0xFE00 <= code <= 0xFE0F:
            fold[code] = DROPPED
        elif category[0] in "LM" or category in ("Nd", "Nl"):
            kind[code] = WORD
            if len(folded) > 1 or 0x300 <= code < 0x370:
                expanding.append(chr(code))
        if len(folded) == 1 and ord(folded) < 0x10000 and fold[code] and category not in ("No", "So"):
            fold[code] = ord(folded.lower()[0])
    return Tables(fold, kind, "".join(expanding))


def codes_of(text: str) -> Array:
    return np.frombuffer(text.encode("utf-16-le"), np.uint16)


def text_of(codes: Array) -> str:
    return str(codes.data, "utf-16-le")


def strings_of(codes: Array, offsets: Array) -> pa.Array:
    """The text between each two offsets as a UTF-16 string in Arrow, without a copy."""
    buffers = [None, pa.py_buffer(2 * offsets.astype(np.int32)), pa.py_buffer(codes)]
    return pa.Array.from_buffers(pa.binary(), max(0, len(offsets) - 1), buffers)


def codes_in(strings: pa.Array) -> tuple[Array, Array]:
    """The reverse: the text of those strings, and their offsets."""
    offsets, content = string_bytes(strings)
    return content.view(np.uint16), offsets // 2


def fold_word(word: str) -> str:
    codes = tables().fold.take(codes_of(word))
    return " ".join(text_of(codes[codes != DROPPED]).split())


def fold_documents(texts: list[str]) -> tuple[Array, Array]:
    """The texts folded and joined, each ended by two line breaks; and where each starts and the last ends."""
    encoded = [text.encode("utf-16-le") for text in texts]
    codes = tables().fold.take(np.frombuffer(b"\n\0\n\0".join([*encoded, b""]), np.uint16))
    offsets = np.cumsum([0, *(len(text) // 2 + 2 for text in encoded)])
    codes, offsets = _without(codes, offsets, np.flatnonzero(codes == DROPPED))
    return _without(codes, offsets, _hard_wraps(codes))


def _hard_wraps(codes: Array) -> Array:
    """The line breaks, and their hyphens, that a fixed line width put inside a word."""
    kind = tables().kind
    breaks = np.flatnonzero(codes[:-1] == _NEWLINE)
    breaks = breaks[np.diff(breaks, prepend=-1) > _WRAP_COLUMN]
    before, after = codes[breaks - 1], kind[codes[breaks + 1]]
    in_han = breaks[(kind[before] == HAN) & (after == HAN)]
    hyphenated = breaks[(before == _HYPHEN) & (kind[codes[breaks - 2]] == WORD) & (after == WORD)]
    return np.sort(np.concatenate([in_han, hyphenated, hyphenated - 1]))


def _without(codes: Array, offsets: Array, indices: Array) -> tuple[Array, Array]:
    if not len(indices):
        return codes, offsets
    return np.delete(codes, indices), offsets - np.searchsorted(indices, offsets)
