"""Many texts as one array, in one width and case, but for the few words that would not survive that."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from clustlib.kernels.arrays import Array
from clustlib.text.characters import DROPPED, GAP, HAN, WORD, codes_of, tables, text_of
from clustlib.text.languages import UNSPACED, is_japanese, is_unspaced, word_ends

ACRONYMS = ("US", "WHO", "IT")  # in lower case, these are stop words
_WITH_SYMBOLS = ("c++", "c#", "f#")
_NEARBY = 12  # characters: a word or two either side
_NEWLINE, _HYPHEN, _SPACE = codes_of("\n- ")
_WRAP_COLUMN = 16  # a shorter line ended because its writer ended it
_RARE_HAN = range(0xD840, 0xD8C0)  # the first halves of the ideographs beyond Unicode's basic plane
_CAPITAL, _SYMBOL, _HALF, _UNSPACED = 1, 2, 3, 4


@dataclass(frozen=True)
class Folded:
    codes: Array  # each text is ended by two line breaks
    offsets: Array  # where each text starts and the last ends
    kinds: Array  # by character: GAP, HAN (for jieba to cut) or WORD
    cuts: Array  # further places where a word starts
    joins: Array  # places where none does


def fold_documents(texts: list[str], edition: int) -> Folded:
    fold, marks = (tables().fold, None) if edition == 1 else _gentle_tables()
    encoded = [text.encode("utf-16-le") for text in texts]
    codes = fold.take(np.frombuffer(b"\n\0\n\0".join([*encoded, b""]), np.uint16), mode="wrap")
    offsets = np.cumsum([0, *(len(text) // 2 + 2 for text in encoded)])
    codes, offsets = _without(codes, offsets, np.flatnonzero(codes == DROPPED))
    codes, offsets = _without(codes, offsets, _hard_wraps(codes))
    if marks is None:
        return Folded(codes, offsets, tables().kind.take(codes), np.arange(0), np.arange(0))
    kinds = marks.take(codes, mode="wrap")
    marked = np.flatnonzero(kinds > WORD)
    capitals, symbols, halves, unspaced = (
        marked[kinds[marked] == WORD + mark] for mark in (_CAPITAL, _SYMBOL, _HALF, _UNSPACED)
    )
    kinds[marked], kinds[symbols] = WORD, GAP
    _lower(codes, offsets, kinds, capitals)
    _keep_symbols(codes, offsets, kinds, symbols)
    joins = _keep_rare_han(codes, kinds, halves)
    return Folded(codes, offsets, kinds, _unspaced_cuts(codes, offsets, kinds, unspaced), joins)


@cache
def _gentle_tables() -> tuple[Array, Array]:
    """A fold that spares the characters that need a closer look, and kinds that mark them."""
    fold, kinds = tables().fold.copy(), tables().kind.copy()
    capitals, halves = np.arange(ord("A"), ord("Z") + 1), np.arange(0xD800, 0xE000)
    fold[capitals], fold[capitals + ord("Ａ") - ord("A")], fold[halves] = capitals, capitals, halves
    kinds[capitals], kinds[codes_of("+#")], kinds[halves] = WORD + _CAPITAL, WORD + _SYMBOL, WORD + _HALF
    for script in UNSPACED:
        kinds[script] = np.where(kinds[script] == WORD, WORD + _UNSPACED, GAP)
    return fold, kinds


def _standing_alone(word: str, codes: Array, kinds: Array, starts: Array) -> Array:
    """Those of the starts at which the word stands, with no letter before or after it."""
    for at, code in enumerate(codes_of(word)):
        starts = starts[codes[starts + at] == code]
    return starts[(kinds[starts - 1] != WORD) & (kinds[starts + len(word)] != WORD)]


def _nearby(codes: Array, offsets: Array, places: Array, reach: range) -> Array:
    """A row for each place: the characters at those distances, or a line break beyond its own text."""
    text = np.searchsorted(offsets, places, "right")[:, None]
    return codes[np.clip(places[:, None] + np.array(reach), offsets[text - 1] - 1, offsets[text] - 1)]


def _lower(codes: Array, offsets: Array, kinds: Array, capitals: Array) -> None:
    kept = []
    for word in ACRONYMS:
        starts = _standing_alone(word, codes, kinds, capitals)
        near = _nearby(codes, offsets, starts, range(-_NEARBY, _NEARBY + len(word)))
        upper, lower = ((near - np.uint16(ord(first)) < 26).sum(axis=1) for first in "Aa")
        is_shouted = (lower == 0) & (upper > 2 * len(word) + 1)  # as in "WHO DID IT"
        kept += [starts[~is_shouted] + at for at in range(len(word))]
    dotted = _standing_alone("U.S", codes, kinds, capitals)
    codes[capitals] += ord("a") - ord("A")
    codes[np.concatenate(kept)] -= ord("a") - ord("A")
    codes[dotted[:, None] + np.arange(3)] = codes_of("US ")
    kinds[dotted + 1], kinds[dotted + 2] = WORD, GAP


def _keep_symbols(codes: Array, offsets: Array, kinds: Array, symbols: Array) -> None:
    for word in _WITH_SYMBOLS if len(symbols) else ():
        starts = _standing_alone(word, codes, kinds, symbols[symbols > 0] - 1)
        # The second of two signs with no other Latin letter between them closes a hashtag: #维生素C#.
        before = _nearby(codes, offsets, starts, range(-_NEARBY, 0))
        is_tag = (before == ord(word[-1])).any(axis=1) & (before - np.uint16(ord("a")) >= 26).all(axis=1)
        kinds[starts[~is_tag, None] + np.arange(len(word))] = WORD


def _keep_rare_han(codes: Array, kinds: Array, halves: Array) -> Array:
    """Emoji become gaps. No dictionary knows a rare ideograph, so it joins the word after it: 𠮷野家."""
    pairs = halves.reshape(-1, 2)
    is_han = (codes[pairs[:, 0]] >= _RARE_HAN.start) & (codes[pairs[:, 0]] < _RARE_HAN.stop)
    codes[pairs[~is_han]], kinds[pairs[~is_han]] = _SPACE, GAP
    after = pairs[is_han, 1] + 1
    return after[kinds[after] != GAP]


def _unspaced_cuts(codes: Array, offsets: Array, kinds: Array, letters: Array) -> Array:
    """ICU cuts Japanese, its ideographs included, and Thai and its like."""
    cuts = [np.arange(0)]
    for number in np.unique(np.searchsorted(offsets, letters, "right")):
        own = slice(*offsets[number - 1 : number + 1])
        if is_japanese(text := text_of(codes[own])):
            kinds[own][kinds[own] == HAN] = WORD
        elif not is_unspaced(text):
            continue
        ends = own.start + word_ends(text)[:-1]
        is_inner = (kinds[ends - 1] == WORD) & (kinds[ends] == WORD)
        cuts.append(ends[is_inner & (np.maximum(codes[ends - 1], codes[ends]) > 0x7F)])
    return np.concatenate(cuts)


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
