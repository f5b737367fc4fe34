"""Where a word of jieba's dictionary could span two neighbouring characters. Anywhere else it must cut."""

from collections.abc import Sequence

import numpy as np

from clustlib.io.packaged import package_file
from clustlib.kernels.arrays import Array
from clustlib.text.characters import HAN, codes_of, tables

_BITS = 23
_SHIFT, _SPREAD = 32 - _BITS, np.uint32(0x85EBCA6B)
_WORD, _OPENS_TRIPLE, _ENDS_TRIPLE, _TRIPLE = 1, 2, 4, 8


class Lexicon:
    """Hashed flags of the words' pairs and triples. A collision only leaves one more place to jieba."""

    def __init__(self, user_words: Sequence[str]) -> None:
        dictionary = package_file("jieba", "dict.txt").read_text(encoding="utf-8")  # rjieba embeds the same
        codes = codes_of("\n".join(["", dictionary, *user_words, ""]))
        han = tables().kind.take(codes) == HAN
        hashes = _pair_hashes(codes)
        pairs = hashes >> _SHIFT
        longer = np.flatnonzero(han[:-2] & han[1:-1] & han[2:])
        self._flags = np.zeros(1 << _BITS, np.uint8)
        self._flags[pairs[1:-1][~han[:-3] & han[1:-2] & han[2:-1] & ~han[3:]]] |= _WORD
        self._flags[pairs[longer]] |= _OPENS_TRIPLE
        self._flags[pairs[longer + 1]] |= _ENDS_TRIPLE
        self._flags[_triple_slots(hashes, codes, longer)] |= _TRIPLE

    def may_join(self, codes: Array) -> Array:
        """For each character and the next: whether they are a word, or part of three within one."""
        hashes = _pair_hashes(codes)
        pairs = self._flags.take(hashes >> _SHIFT, mode="wrap")
        links = pairs & _WORD > 0
        likely = np.flatnonzero((pairs[:-1] & _OPENS_TRIPLE > 0) & (pairs[1:] & _ENDS_TRIPLE > 0))
        longer = likely[self._flags.take(_triple_slots(hashes, codes, likely)) & _TRIPLE > 0]
        links[longer] = links[longer + 1] = True
        return links


def _pair_hashes(codes: Array) -> Array:
    return np.ndarray(len(codes) - 1, np.uint32, codes, strides=2) * _SPREAD  # two code units as one integer


def _triple_slots(pair_hashes: Array, codes: Array, starts: Array) -> Array:
    return (pair_hashes.take(starts) + codes[2:].take(starts)) * _SPREAD >> _SHIFT
