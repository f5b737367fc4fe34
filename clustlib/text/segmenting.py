"""Where words start. jieba cuts the runs of Chinese characters; a change of script cuts the rest.

jieba is the slowest step of a run, and most of what it would read repeats. So the text is first parted
wherever no dictionary word could span, and jieba cuts each distinct span once: a fifth of the characters.
As in its own two steps, the dictionary goes first and the HMM then joins what is left single.
A *link* says that a character and the next lie in one span or word.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from clustlib.kernels.arrays import Array, Sparse
from clustlib.text.characters import (
    HAN,
    WORD,
    codes_in,
    codes_of,
    distinct_runs,
    tables,
    text_of,
)
from clustlib.text.folding import Folded
from clustlib.text.lexicon import Lexicon
from clustlib.text.words import run_places

_LONGEST_SPAN = 250  # so that every word's length fits a byte
_USER_FREQUENCY = 2000  # high enough to win against the neighbours of a term, not only its own parts


class Segmenter:
    def __init__(self, implementation: str, user_words: tuple[str, ...]) -> None:
        chinese = [word for word in user_words if (tables().kind[codes_of(word)] == HAN).all()]
        phrases = sorted(set(user_words) - set(chinese))
        self._implementation = implementation
        self._words = [word for word in chinese if len(word) > 1]
        self._phrases: Any = None
        if phrases:
            from ahocorasick_rs import AhoCorasick

            self._phrases = AhoCorasick(phrases)

    def split(self, chunks: Sequence[Folded]) -> list[tuple[Array, Array]]:
        """Each chunk as words and gaps: where each starts and the last ends, and its kind."""
        phrases = [self._find_phrases(chunk.codes, chunk.kinds) for chunk in chunks]
        han = [chunk.kinds == HAN for chunk in chunks]
        for own, found in zip(han, phrases, strict=True):
            for start, end in found:
                own[start:end] = False
        return list(map(_words, chunks, self._chinese_links([chunk.codes for chunk in chunks], han), phrases))

    def _find_phrases(self, codes: Array, kinds: Array) -> list[tuple[int, int]]:
        """The user's terms that jieba can't hold, leftmost and longest first, never inside a Latin word."""
        if self._phrases is None:
            return []
        text = text_of(tables().fold.take(codes)).replace("\n", " ")
        found: list[tuple[int, int]] = []
        matches = self._phrases.find_matches_as_indexes(text, overlapping=True)
        for _, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
            whole = not any(kinds[edge - 1] == kinds[edge] == WORD for edge in (start, end))
            if whole and (not found or start >= found[-1][1]):
                found.append((start, end))
        return found

    def _chinese_links(self, chunks: Sequence[Array], han: list[Array]) -> list[Array]:
        runs = [own[:-1] & own[1:] for own in han]
        if not any(map(np.any, runs)):
            return runs
        spans = [own & self._lexicon.may_join(codes) for own, codes in zip(runs, chunks, strict=True)]
        known = self._cut(chunks, spans, hmm=False)
        guessed = self._cut(chunks, list(map(_among_singles, runs, known)), hmm=True)
        return list(map(np.logical_or, known, guessed))

    def _cut(self, chunks: Sequence[Array], links: list[Array], hmm: bool) -> list[Array]:
        """The links, less those that jieba cuts."""
        bounds = list(map(_span_bounds, links))
        distinct, numbers = distinct_runs(
            (codes, own[::2], own[1::2]) for codes, own in zip(chunks, bounds, strict=True)
        )
        if len(distinct):
            cuts = self._inner_cuts(distinct, hmm)
            sizes = np.diff(cuts.indptr)
            is_cut = sizes > 0
            for own_links, own_bounds, own_numbers in zip(links, bounds, numbers, strict=True):
                parted = np.flatnonzero(is_cut.take(own_numbers))
                firsts, counts = (own.take(own_numbers.take(parted)) for own in (cuts.indptr, sizes))
                entries = run_places(firsts, counts)
                own_links[np.repeat(own_bounds.take(2 * parted), counts) + cuts.indices.take(entries)] = False
        return links

    def _inner_cuts(self, spans: pa.Array, hmm: bool) -> Sparse:
        """Spans × their links, marked where jieba cuts. Only its words' lengths are kept."""
        codes, offsets = codes_in(spans)
        spaced = np.insert(codes, offsets[1:], ord(" "))
        lengths = b"".join(bytes(map(len, self._jieba(piece, hmm))) for piece in _pieces(spaced))
        ends = np.cumsum(np.frombuffer(lengths, np.uint8), dtype=np.intp)[:-1]
        inner = ends[(spaced[ends - 1] != ord(" ")) & (spaced[ends] != ord(" "))] - 1
        begins = offsets + np.arange(len(offsets))
        pointers = np.searchsorted(inner, begins)
        indices = inner - np.repeat(begins[:-1], np.diff(pointers))
        return sparse.csr_array((np.ones(len(inner), bool), indices, pointers), (len(spans), len(spaced)))

    # Both load with the first Chinese text, since English never needs them.
    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self._words)

    @cached_property
    def _jieba(self) -> Any:
        """From a text, and whether to use the HMM, to its words."""
        if self._implementation == "rjieba":
            import rjieba

            return self._with_words(rjieba.Jieba() if self._words else rjieba).cut
        import jieba

        tokenizer = jieba.Tokenizer()
        # Built in memory: jieba's own start-up trusts a cache file in the shared temporary folder.
        tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
        tokenizer.initialized = True
        self._with_words(tokenizer)
        return lambda text, hmm: tokenizer.cut(text, HMM=hmm)

    def _with_words(self, tokenizer: Any) -> Any:
        for word in self._words:
            tokenizer.add_word(word, max(_USER_FREQUENCY, tokenizer.suggest_freq(word)), None)
        return tokenizer


@lru_cache(maxsize=2)
def segmenter_for(implementation: str, user_words: tuple[str, ...]) -> Segmenter:
    """Kept between tasks, and by its words, so that one dictionary never leaks into another's run."""
    return Segmenter(implementation, user_words)


def _span_bounds(links: Array) -> Array:
    """Where each span starts and ends, in turn."""
    bounds = np.flatnonzero(np.diff(links, prepend=False, append=False))
    bounds[1::2] += 1
    return bounds


def _among_singles(runs: Array, joined: Array) -> Array:
    """The links of a run between two characters that are each a word alone."""
    links = runs & ~joined
    links[1:] &= ~joined[:-1]
    links[:-1] &= ~joined[1:]
    return links


def _words(chunk: Folded, chinese_links: Array, phrases: list[tuple[int, int]]) -> tuple[Array, Array]:
    kinds = chunk.kinds
    starts = np.ones(len(kinds) + 1, bool)
    starts[1:-1] = ((kinds[1:] != kinds[:-1]) | (kinds[1:] == HAN)) & ~chinese_links
    starts[chunk.cuts], starts[chunk.joins] = True, False
    for start, end in phrases:
        kinds[start] = WORD
        starts[start:end] = False
        starts[[start, end]] = True
    offsets = np.flatnonzero(starts)
    return offsets, kinds.take(offsets[:-1])


def _pieces(spans: Array) -> list[str]:
    """The text in pieces of about 2,000 characters, cut between spans and within the overlong ones."""
    ends = np.flatnonzero(spans == ord(" ")) + 1
    begins = np.concatenate([[0], ends[:-1]])
    cuts = {0, len(spans), *ends[np.searchsorted(ends, np.arange(0, len(spans), 2000))].tolist()}
    for span in np.flatnonzero(ends - begins > _LONGEST_SPAN):
        cuts.update(range(begins[span], ends[span], _LONGEST_SPAN))
    text, indices = text_of(spans), sorted(cuts)
    return [text[start:end] for start, end in pairwise(indices)]
