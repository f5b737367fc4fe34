"""Where words start. jieba cuts the runs of Chinese characters; a change of script cuts the rest.

Only the lengths of jieba's words are kept: turning millions of Python strings into ids would cost
as much again as the segmentation.
"""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from clustlib.kernels.arrays import Array
from clustlib.text.characters import HAN, WORD, codes_of, tables, text_of

_LONGEST_RUN = 250  # so that every word's length fits a byte
_USER_FREQUENCY = 2000  # high enough to win against the neighbours of a term, not only its own parts


class Segmenter:
    def __init__(self, implementation: str, user_words: tuple[str, ...]) -> None:
        chinese = [word for word in user_words if (tables().kind[codes_of(word)] == HAN).all()]
        phrases = sorted(set(user_words) - set(chinese))
        self._cut = _jieba(implementation, [word for word in chinese if len(word) > 1])
        self._phrases: Any = None
        if phrases:
            from ahocorasick_rs import AhoCorasick

            self._phrases = AhoCorasick(phrases)

    def split(self, codes: Array) -> tuple[Array, Array]:
        """Folded text as words and gaps: where each starts and the last ends, and the kind of each."""
        kinds = tables().kind.take(codes)
        starts = np.ones(len(codes) + 1, bool)
        np.not_equal(kinds[1:], kinds[:-1], out=starts[1:-1])
        phrases = self._find_phrases(codes, kinds, starts)
        for start, end in phrases:
            kinds[start:end] = WORD
        self._mark_chinese(codes, kinds == HAN, starts)
        for start, end in phrases:
            starts[start:end] = False
            starts[[start, end]] = True
        offsets = np.flatnonzero(starts)
        return offsets, kinds.take(offsets[:-1])

    def _find_phrases(self, codes: Array, kinds: Array, starts: Array) -> list[tuple[int, int]]:
        """The user's terms that jieba can't hold, leftmost and longest first, never inside a Latin word."""
        if self._phrases is None:
            return []
        text = text_of(np.where(codes == ord("\n"), np.uint16(ord(" ")), codes))
        found: list[tuple[int, int]] = []
        matches = self._phrases.find_matches_as_indexes(text, overlapping=True)
        for _, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
            whole = all(starts[edge] or kinds[edge] != WORD for edge in (start, end))
            if whole and (not found or start >= found[-1][1]):
                found.append((start, end))
        return found

    def _mark_chinese(self, codes: Array, han: Array, starts: Array) -> None:
        han[1:-1] &= han[:-2] | han[2:]  # a lone character is a word without asking
        sent = han.copy()
        sent[1:] |= han[:-1]  # each run, and one more place for the space that ends it
        runs = np.where(han, codes, np.uint16(ord(" ")))[sent]
        if not len(runs):
            return
        lengths = b"".join(bytes(map(len, self._cut(piece))) for piece in _pieces(runs))
        marks = np.zeros(len(runs) + 1, bool)
        marks[0] = marks[np.cumsum(np.frombuffer(lengths, np.uint8), dtype=np.intp)] = True
        starts[:-1][sent] = marks[:-1]


@lru_cache(maxsize=2)
def segmenter_for(implementation: str, user_words: tuple[str, ...]) -> Segmenter:
    """Kept between tasks, and by its words, so that one dictionary never leaks into another's run."""
    return Segmenter(implementation, user_words)


def _pieces(runs: Array) -> list[str]:
    """The text in pieces of about 2,000 characters, cut between runs and within the overlong ones."""
    ends = np.flatnonzero(runs == ord(" ")) + 1
    begins = np.concatenate([[0], ends[:-1]])
    cuts = {0, len(runs), *ends[np.searchsorted(ends, np.arange(0, len(runs), 2000))].tolist()}
    for run in np.flatnonzero(ends - begins > _LONGEST_RUN):
        cuts.update(range(begins[run], ends[run], _LONGEST_RUN))
    text, places = text_of(runs), sorted(cuts)
    return [text[start:end] for start, end in pairwise(places)]


def _jieba(implementation: str, words: list[str]) -> Callable[[str], Iterable[str]]:
    @cache  # loaded by the first Chinese text, since English never needs it
    def load() -> Any:
        if implementation == "rjieba":
            import rjieba

            tokenizer = rjieba.Jieba() if words else rjieba
        else:
            import jieba

            tokenizer = jieba.Tokenizer()
            # Built in memory: jieba's own start-up trusts a cache file in the shared temporary folder.
            tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
            tokenizer.initialized = True
        for word in words:
            tokenizer.add_word(word, max(_USER_FREQUENCY, tokenizer.suggest_freq(word)), None)
        return tokenizer.cut

    return lambda piece: load()(piece)
