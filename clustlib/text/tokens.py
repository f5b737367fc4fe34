"""Cleaned texts to words, each with its stem and its role."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array
from clustlib.text import languages
from clustlib.text.characters import EDITION, GAP, HAN, among, codes_of, decoded, distinct_runs, matching
from clustlib.text.folding import Folded, fold_documents
from clustlib.text.masking import PART_OF_IDENTIFIER
from clustlib.text.segmenting import segmenter_for
from clustlib.text.words import BREAK, JUNK, PART, SENTENCE_END, STOP, TERM, Words

_CHUNK_CHARACTERS = 200_000  # the arrays of one chunk fit the CPU's cache
_SENTENCE_ENDS = codes_of("。.!?;\n")
# A number; a lone letter; a string too long to be a word.
_NUMBER, _TOO_LONG = r"^[\pN零〇一二两三四五六七八九十百千万亿]+$", r"[^ ]{41}"
NOT_A_TERM = rf"{_NUMBER}|^\P{{Han}}$|{_TOO_LONG}"
# Stop words that change the meaning of the word beside them: 不满意, top up.
_QUALIFIERS = ("不", "没有", "无法", "不能", "not", "up", "out", "off")


@dataclass(frozen=True)
class Tokeniser:
    stop_words: tuple[str, ...]
    user_words: tuple[str, ...] = ()
    segmenter: str = "rjieba"
    characters: str = "off"  # which single Chinese characters count: off, words (those that are one) or all
    ngrams: int = 1
    languages: tuple[str, ...] = ()  # those of `languages.LATIN` that the corpus has
    # Single sentences share few words, so they need all of theirs. Longer texts cluster better without these.
    keeps_phrase_words: bool = False  # a phrase counts beside its words, not in their place
    full_stems: bool = False
    edition: int = EDITION

    def words(self, texts: list[str]) -> Words:
        chunks = [fold_documents(chunk, self.edition) for chunk in _chunks(texts)]
        split = segmenter_for(self.segmenter, self.user_words).split(chunks)
        gaps, sizes = [], []

        def runs() -> Iterator[tuple[Array, Array, Array]]:
            for chunk, (offsets, kinds) in zip(chunks, split, strict=True):
                words = np.flatnonzero(kinds != GAP)
                starts = offsets.take(words)
                gaps.append(self._gaps(chunk, offsets, kinds))
                sizes.append(np.diff(np.searchsorted(starts, chunk.offsets)))
                yield chunk.codes, starts, offsets[1:].take(words)

        dictionary, ids = distinct_runs(runs())
        spellings, offsets = decoded(dictionary), np.append(0, np.cumsum(np.concatenate(sizes)))
        described = (spellings, self._stems(spellings), self._roles(spellings))
        words = Words(*described, np.concatenate(ids), np.concatenate(gaps), offsets)
        return words if self.edition == 1 else self._with_foreign_stop_words(words)

    def are_terms(self, strings: pa.Array) -> Array:
        """For single characters and runs of words."""
        junk = matching(strings, NOT_A_TERM + f"|{PART_OF_IDENTIFIER}" * (self.edition > 1))
        return (~junk | among(strings, self.user_words)) & ~among(strings, self.stop_words)

    def languages_of(self, words: Words) -> Array:
        """Each text's place in `languages.LATIN`, or -1."""
        is_latin = matching(words.spellings, r"^\p{Latin}{2,}$")
        own = words.spellings.filter(is_latin)
        counts = words.counts[:, np.flatnonzero(is_latin)]
        return languages.latin_languages(counts, own, among(own, self.stop_words), self.languages)

    def _gaps(self, chunk: Folded, offsets: Array, kinds: Array) -> Array:
        """For each word, what stands before it."""
        between = np.flatnonzero(kinds == GAP)
        starts, ends = offsets.take(between), offsets[1:].take(between)
        found = np.where(ends - starts == 1, _joiners().take(chunk.codes.take(starts)), np.uint16(BREAK))
        # Chinese puts a space between clauses, not words.
        spaces = np.flatnonzero(found == ord(" "))
        found[spaces[(chunk.kinds[starts[spaces] - 1] == HAN) | (chunk.kinds[ends[spaces]] == HAN)]] = BREAK
        if self.ngrams > 1:
            sentences = np.append(0, np.cumsum(np.isin(chunk.codes, _SENTENCE_ENDS)))
            found[sentences[ends] > sentences[starts]] = SENTENCE_END
        gaps = np.zeros(len(kinds) - len(between) + 1, np.uint16)
        gaps[between - np.arange(len(between))], gaps[0] = found, SENTENCE_END
        return gaps[:-1]

    def _roles(self, spellings: pa.Array) -> Array:
        is_single, is_listed = pc.utf8_length(spellings).to_numpy() == 1, among(spellings, self.user_words)
        is_stop = among(spellings, self.stop_words)
        roles = np.where(self.are_terms(spellings), TERM, JUNK).astype(np.uint8)
        # Where all characters count, they are counted apart from the words.
        alone = is_listed & (self.characters != "all") | (self.characters == "words")
        roles[is_single & ~alone & (roles == TERM)] = PART
        if self.edition > 1:
            singles = np.flatnonzero(is_single & (roles == JUNK))
            roles[singles[matching(spellings.take(singles), r"\pL")]] = PART  # A股, 三体
            is_stop |= languages.stop_words_of_other_scripts(spellings) & ~is_listed
        roles[is_stop] = STOP
        roles[is_stop & among(spellings, _QUALIFIERS)] = PART
        return roles

    def _stems(self, spellings: pa.Array) -> pa.Array:
        stemmed = pc.and_(pc.ascii_is_alpha(spellings), pc.ascii_is_lower(spellings)).to_numpy(
            zero_copy_only=False
        )
        stemmed &= ~among(spellings, self.user_words) & (self.edition > 1)
        found = pa.array(_english_stems(spellings.filter(stemmed).to_pylist(), self.full_stems), pa.string())
        return pc.replace_with_mask(pa.nulls(len(spellings), pa.string()), stemmed, found)

    def _with_foreign_stop_words(self, words: Words) -> Words:
        found = self.languages_of(words)
        if (found < 0).all():
            return words
        is_stop = (
            languages.latin_stop_words(words.spellings) & ~among(words.spellings, self.user_words)[:, None]
        )
        places = np.flatnonzero(np.repeat(found >= 0, np.diff(words.offsets)))
        return words.with_stop_words(places[is_stop[words.ids[places], found[words.texts_of(places)]]])


def _english_stems(words: list[str], in_full: bool) -> list[str]:
    """Snowball's. Unless `in_full`, a word loses little more than its plural: marketing is not market."""
    from Stemmer import Stemmer

    stems = list(Stemmer("english", 0).stemWords(words))
    if in_full:
        return stems
    singulars = (word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") for word in words)
    return [stem if len(own) <= len(stem) + 1 else own for stem, own in zip(stems, singulars, strict=True)]


@cache
def _joiners() -> Array:
    """By character: the gap that it makes alone. The dot is that of foreign names in Chinese."""
    gaps = np.full(0x10000, BREAK, np.uint16)
    gaps[codes_of(" -·")] = codes_of(" -·")
    return gaps


def _chunks(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _CHUNK_CHARACTERS or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
