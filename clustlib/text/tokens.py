"""Cleaned texts to tokens: UTF-16 strings in Arrow, each with its document's number."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array
from clustlib.text.characters import GAP, HAN, WORD, codes_of, fold_documents, strings_of, tables
from clustlib.text.segmenting import segmenter_for

_CHUNK_CHARACTERS = 200_000  # the arrays of one chunk fit the CPU's cache
# Words and gaps. Among the first so many, words of one character are tokens even where they are no terms:
# they are all that tells some short texts apart, and would double the work on long ones.
_OPENING = 60
_SENTENCE_ENDS = codes_of("。.!?;\n")
_SPACE = pa.scalar(" ".encode("utf-16-le"))


@dataclass(frozen=True)
class Tokens:
    strings: pa.Array
    documents: Array
    document_count: int

    def __add__(self, other: "Tokens") -> "Tokens":
        strings = pa.concat_arrays([self.strings, other.strings])
        return Tokens(strings, np.concatenate([self.documents, other.documents]), self.document_count)


@dataclass(frozen=True)
class Tokeniser:
    stop_words: tuple[str, ...]
    user_words: tuple[str, ...] = ()
    segmenter: str = "rjieba"
    characters: str = "off"  # which single Chinese characters count: off, words (those that are one) or all
    ngrams: int = 1

    def tokens(self, texts: list[str]) -> list[Tokens]:
        """The tokens of each chunk of these texts."""
        chunks = [fold_documents(chunk) for chunk in _chunks(texts)]
        words = segmenter_for(self.segmenter, self.user_words).split([codes for codes, _ in chunks])
        return [self._tokens(*chunk, *own) for chunk, own in zip(chunks, words, strict=True)]

    def _tokens(self, codes: Array, document_offsets: Array, offsets: Array, kinds: Array) -> Tokens:
        starts = offsets[:-1]
        kept = (kinds != GAP) & ((np.diff(offsets) > 1) | self._counts_alone.take(codes.take(starts)))
        tokens = _pick(codes, offsets, kept, document_offsets)
        if self.ngrams > 1:
            sentences = np.cumsum(np.isin(codes, _SENTENCE_ENDS))[starts[kept]]
            numbers = np.isin(codes[starts[kept]], codes_of("0123456789"))
            tokens = self._with_ngrams(tokens, sentences, numbers)
        if self.characters == "all":
            han = tables().kind.take(codes) == HAN
            tokens += _pick(codes, np.arange(len(codes) + 1), han, document_offsets)
        elif self.characters == "off":
            firsts = np.searchsorted(offsets, document_offsets)
            opening = np.arange(len(kinds)) < np.repeat(firsts[:-1] + _OPENING, np.diff(firsts))
            tokens += _pick(codes, offsets, opening & (kinds == HAN) & ~kept, document_offsets)
        return tokens

    @cached_property
    def _counts_alone(self) -> Array:
        """By character: whether it is a token when it stands alone. Half of Chinese tokens end here."""
        alone = tables().kind == WORD
        if self.characters == "words":
            alone |= tables().kind == HAN
        if self.characters != "all":
            alone[[ord(word) for word in self.user_words if len(word) == 1]] = True
        return alone

    def _with_ngrams(self, tokens: Tokens, sentences: Array, numbers: Array) -> Tokens:
        stop_words = pa.array([word.encode("utf-16-le") for word in self.stop_words], pa.binary())
        content = ~pc.is_in(tokens.strings, stop_words).to_numpy(zero_copy_only=False) & ~numbers
        words, documents, sentences = (
            tokens.strings.filter(content),
            tokens.documents[content],
            sentences[content],
        )
        for length in range(2, min(self.ngrams, len(words)) + 1):
            count = len(words) - length + 1
            joined = pc.binary_join_element_wise(*(words.slice(at, count) for at in range(length)), _SPACE)
            within = sentences[:count] == sentences[length - 1 :]
            tokens += Tokens(joined.filter(within), documents[:count][within], tokens.document_count)
        return tokens


def _chunks(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _CHUNK_CHARACTERS or end == len(texts):
            yield texts[start:end]
            start, size = end, 0


def _pick(codes: Array, offsets: Array, kept: Array, document_offsets: Array) -> Tokens:
    indices = np.flatnonzero(kept)
    per_document = np.diff(np.searchsorted(indices, np.searchsorted(offsets, document_offsets)))
    return Tokens(
        strings_of(codes, offsets).take(indices),
        np.repeat(np.arange(len(per_document)), per_document),
        len(per_document),
    )
