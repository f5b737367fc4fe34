"""Text as arrays of UTF-16 code units, so that folding and splitting run at NumPy's speed."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.strings import distinct_strings, string_bytes
from clustlib.kernels.arrays import Array

# Of the built-in rules. A model keeps those that it was fitted with; formats 1 and 2 have the first.
EDITION = 2
GAP, HAN, WORD = 0, 1, 2
DROPPED = 0  # the fold of a character that leaves no gap behind it
_HAN_RANGES = (range(0x3400, 0x4DC0), range(0x4E00, 0xA000))
_PACKED = 4  # code units that fit one integer
_CACHE_BITS, _SPREAD = 18, np.uint64(0x9E3779B97F4A7C15)  # 3 MB
_PACKING = np.array([(1 << 16 * length) - 1 for length in range(_PACKED + 1)], np.uint64)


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


def distinct_runs(chunks: Iterable[tuple[Array, Array, Array]]) -> tuple[pa.Array, list[Array]]:
    """From texts, each with the starts and ends of some runs: the distinct runs, and each run's place there.

    Nearly every Chinese word fits one integer, and most were met a moment ago. So a small cache of integers
    numbers most runs, and only those that it misses go to a hash table.
    """
    cached, cached_places = np.zeros(1 << _CACHE_BITS, np.uint64), np.zeros(1 << _CACHE_BITS, np.int32)
    missed, found, strings, total = [], [], [], 0
    for codes, starts, ends in chunks:
        lengths = ends - starts
        packed = np.ndarray(len(codes), np.uint64, np.append(codes, np.zeros(_PACKED, np.uint16)), strides=2)
        numbers = packed.take(starts) & _PACKING.take(lengths, mode="clip")
        long = np.flatnonzero(lengths > _PACKED)
        numbers[long] = (total + 1 + np.arange(len(long))) << 16  # new, since no run starts with the code 0
        bounds = np.column_stack([starts.take(long), ends.take(long)]).ravel()
        strings.append(strings_of(codes, bounds).take(np.arange(0, len(bounds), 2)))
        slots = (numbers * _SPREAD >> np.uint64(64 - _CACHE_BITS)).view(np.int64)
        places, new = cached_places.take(slots), np.flatnonzero(cached.take(slots) != numbers)
        places[new] = cached_places[slots[new]] = total + np.arange(len(new), dtype=np.int32)
        missed.append(numbers[new])
        cached[slots[new]] = missed[-1].take(cached_places[slots[new]] - total)
        found.append(places)
        total += len(new)
    long_runs, long_places = distinct_strings(strings)
    numbers = np.concatenate(missed)
    numbers[numbers.astype(np.uint16) == 0] = np.concatenate(long_places).astype(np.uint64) << np.uint64(16)
    distinct, [final] = distinct_strings([pa.array(numbers)])
    units = distinct.to_numpy().view(np.uint16).reshape(-1, _PACKED)
    short_runs = strings_of(units[units > 0], np.append(0, np.cumsum((units > 0).sum(axis=1))))
    indices = np.where(
        units[:, 0], np.arange(len(units)), len(units) + (distinct.to_numpy() >> 16).astype(int)
    )
    return pa.concat_arrays([short_runs, long_runs]).take(indices), [final.take(places) for places in found]


def decoded(strings: pa.Array) -> pa.Array:
    """UTF-16 strings as ordinary ones."""
    if not len(strings):
        return pa.array([], pa.string())
    codes, offsets = codes_in(strings)
    widths = 1 + (codes >= 0x80) + ((codes >= 0x800) & (codes >> 11 != 0xD800 >> 11))
    in_bytes = np.concatenate([[0], np.cumsum(widths)]).astype(np.int32)[offsets]
    buffers = [None, pa.py_buffer(in_bytes), pa.py_buffer(text_of(codes).encode())]
    return pa.Array.from_buffers(pa.string(), len(strings), buffers)


def among(strings: pa.Array, words: tuple[str, ...]) -> Array:
    if not words:
        return np.zeros(len(strings), bool)
    return pc.is_in(strings, pa.array(words, pa.string())).to_numpy(zero_copy_only=False)


def matching(strings: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)
