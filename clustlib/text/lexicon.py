"""Where a word of jieba's dictionary could span two neighbouring characters. Anywhere else it must cut."""

from collections.abc import Sequence

import numpy as np

from clustlib.io.packaged import package_file
from clustlib.kernels.arrays import Array
from clustlib.text.characters import HAN, codes_of, tables

_BITS = 23
_WORD, _OPENS_TRIPLE, _ENDS_TRIPLE, _TRIPLE = 1, 2, 4, 8


class Lexicon:
    """Hashed flags of the words' pairs and triples. A collision only leaves one more place to jieba."""

    def __init__(self, user_words: Sequence[str]) -> None:
        dictionary = package_file("jieba", "dict.txt").read_text(encoding="utf-8")  # rjieba embeds the same
        codes = codes_of("\n".join(["", dictionary, *user_words, ""]))
        han = tables().kind.take(codes) == HAN
        pairs, triples = _slots(codes)
        longer = np.flatnonzero(han[:-2] & han[1:-1] & han[2:])
        self._flags = np.zeros(1 << _BITS, np.uint8)
        self._flags[pairs[1:-1][~han[:-3] & han[1:-2] & han[2:-1] & ~han[3:]]] |= _WORD
        self._flags[pairs[longer]] |= _OPENS_TRIPLE
        self._flags[pairs[longer + 1]] |= _ENDS_TRIPLE
        self._flags[triples[longer]] |= _TRIPLE

    def may_join(self, codes: Array) -> Array:
        """For each character and the next: whether they are a word, or part of three within one."""
        pairs, triples = map(self._flags.take, _slots(codes))
        in_longer = (
            (pairs[:-1] & _OPENS_TRIPLE > 0) & (pairs[1:] & _ENDS_TRIPLE > 0) & (triples & _TRIPLE > 0)
        )
        links = pairs & _WORD > 0
        links[:-1] |= in_longer
        links[1:] |= in_longer
        return links


def _slots(codes: Array) -> tuple[Array, Array]:
    """The table's place for every two and every three characters in a row."""
    wide, spread = codes.astype(np.uint32), np.uint32(0x85EBCA6B)
    pairs = (wide[:-1] * np.uint32(0x9E3779B1) + wide[1:]) * spread
    return pairs >> 32 - _BITS, (pairs[:-1] + wide[2:]) * spread >> 32 - _BITS
