"""The words that set each group of documents apart, and a name made of them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array, Sparse
from clustlib.text.analysis import Analyser
from clustlib.text.languages import is_japanese
from clustlib.text.phrases import phrase_length

KEYWORDS = 10
_CANDIDATES = 4 * KEYWORDS  # enough to leave ten once the fragments are gone
_PRIOR = 0.02  # of a term's own weight: caps the lift of a term that no other group uses
# A word gives way to the phrases that hold it if they have this share of its weight in the group. A phrase
# of over twice its length needs more, since it is far rarer, and so weighs more for each use.
_WHOLE, _LONG_WHOLE = 0.5, 0.7
_STUTTER = re.compile(r"([^ -~]{2,})\1")  # 不好不好不好
_SPACED = r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"  # a letter of a script that has spaces
NAMING_TEXTS = 100  # enough to show a wording that a twentieth of a topic's texts share
_USUAL, _FEWEST_USES = 0.05, 3
_NAME_ALONE, _NAME_LENGTH = 4, 10  # by `phrase_length`: a keyword that says enough, and the longest name
_FILLER = re.compile(r"[\u3400-\u9fff]{0,2}| (?:[a-z']+ ){0,3}")  # between two keywords of one phrase


def keywords(sums: Sparse, sizes: Array, terms: pa.Array, analyser: Analyser) -> list[list[str]]:
    """For each group, from the sum of its documents' vectors: the terms common in it and rare outside."""
    totals = sums.sum(axis=0)
    # Single characters may be features, but no keywords unless the user listed them.
    listed = pc.is_in(terms, pa.array(analyser.tokeniser.user_words, pa.string()))
    is_word = pc.or_(pc.greater(pc.utf8_length(terms), 1), listed).to_numpy(zero_copy_only=False)
    found = []
    for group, size in enumerate(sizes):
        entries = slice(*sums.indptr[group : group + 2])
        indices, weights = sums.indices[entries], sums.data[entries].astype(np.float64)
        inside = weights / max(size, 1e-9)
        outside = np.maximum(totals[indices] - weights, 0) / max(sizes.sum() - size, 1)
        scores = inside * np.log((1 + _PRIOR) * inside / (outside + _PRIOR * inside))
        ranked = np.lexsort((indices, -scores.round(9)))
        ranked = ranked[is_word[indices[ranked]]][:_CANDIDATES]
        ranked = ranked[scores[ranked] > 0] if (scores[ranked] > 0).any() else ranked
        candidates = zip(terms.take(indices[ranked]).to_pylist(), weights[ranked].tolist(), strict=True)
        found.append(_without_fragments({word: own for word, own in candidates if not _STUTTER.search(word)}))
    return found


def topic_name(words: list[str], excerpts: Sequence[str] = ()) -> str:
    """The usual wording that joins these keywords in the topic's texts, or else the first one or two."""
    if len(words) < 2:
        return "".join(words)
    if wording := _usual_wording(words, excerpts):
        return wording
    if phrase_length(words[0]) >= _NAME_ALONE:
        return words[0]
    if re.search("[\u3400-\u9fff]", words[0] + words[1]) and not is_japanese("".join(words)):
        return f"{words[0]}与{words[1]}"
    return (" and " if "".join(words).isascii() else ", ").join(words[:2])


def _usual_wording(words: list[str], excerpts: Sequence[str]) -> str | None:
    """From one of the first two keywords to another, or the reverse: 雅安地震, card is not working."""
    if not excerpts:
        return None
    groups = "|".join(f"({re.escape(word)})" for word in words)
    any_word = re.compile(rf"(?<![a-z0-9])(?:{groups})(?:s|ed|ing)?(?![a-z])", re.IGNORECASE)
    uses, merits = Counter[str](), {}
    for text in excerpts:
        found, own = list(any_word.finditer(text)), set()
        for place, first in enumerate(found):
            ranks = [first.lastindex or 0]
            for before, last in pairwise(found[place:]):
                if last.lastindex in ranks or not _FILLER.fullmatch(text, before.end(), last.start()):
                    break
                ranks.append(last.lastindex or 0)
                if min(ranks) <= 2:
                    parts = text[first.start() : last.end()].split()
                    own.add(wording := " ".join(part if part in words else part.lower() for part in parts))
                    merits[wording] = sum(1 / rank for rank in ranks)
        uses.update(own)
    enough = max(_FEWEST_USES, _USUAL * len(excerpts))
    usual = [own for own in sorted(uses) if uses[own] >= enough and phrase_length(own) <= _NAME_LENGTH]
    return max(usual, key=lambda own: uses[own] * merits[own] ** 2, default=None)


def _without_fragments(weights: dict[str, float]) -> list[str]:
    """The first few terms, each as the phrase that it most often stands in, and none within another."""
    kept: list[str] = []
    for word in weights:
        wholes = [other for other in weights if word in other != word and _is_within(word, other)]
        held = sum(weights[own] / (_WHOLE if len(own) <= 2 * len(word) else _LONG_WHOLE) for own in wholes)
        if wholes and held >= weights[word]:
            word = max(wholes, key=lambda whole: weights[whole] * len(whole))
        if not any(
            _is_within(*sorted((word, other), key=len)) for other in kept if word in other or other in word
        ):
            kept.append(word)
        if len(kept) == KEYWORDS:
            break
    return kept


def _is_within(part: str, whole: str) -> bool:
    """As 维亚 is in 莱赫维亚, and card in cards or credit card; but not art in party."""
    before, _, after = whole.partition(part)
    after = after[after[:1] == "s" :]
    return not (
        re.fullmatch(_SPACED * 2, before[-1:] + part[0]) or re.fullmatch(_SPACED * 2, part[-1] + after[:1])
    )
