"""Learning a glossary with no dictionary: a phrase holds together, and stands in varied surroundings."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.text.characters import among
from clustlib.text.glossary import LONGEST_PHRASE, Glossary, Keys
from clustlib.text.tokens import Tokeniser
from clustlib.text.words import BREAK, JUNK, PART, STOP, TERM, Words

_FEWEST_TEXTS = 3  # two are often a story and its copy
# However a phrase is cut in two, the rarer half stands in it this often, and the two meet so many times more
# often than chance would have them.
_LEAST_SHARE, _LEAST_LIFT = 0.5, 20
_SAME_NEIGHBOUR = 0.7  # a run that has one neighbour more often than this is part of something longer
_LONGEST = 8  # by `phrase_length`; more is a sentence
# A lone letter; a qualifier on the wrong side; the two signs that part a saved glossary's entries.
_LOOSE_END = re.compile(r"^(?:\w|up|out|off) | (?:\w|not)$|(?:不|没有|无法|不能)$|[,=]")


def learn_glossary(words: Words, tokeniser: Tokeniser) -> Glossary:
    """Copies of a text count once, and the order of the texts does not matter."""
    if tokeniser.edition == 1:
        return Glossary()
    words = words.distinct()
    # With --ngrams, every run of words is a term already.
    listed = among(words.spellings, tokeniser.user_words)
    phrases = _phrases(words, Keys.of_stems(words), listed) if tokeniser.ngrams == 1 else []
    return Glossary.of(_usual_spellings(words), phrases)


def phrase_length(phrase: str) -> float:
    """In Chinese characters, each of which says about as much as four letters."""
    return 0.25 * len(phrase) + 0.75 * len(re.sub("[^\u3400-\u9fff]+", "", phrase))


def _usual_spellings(words: Words) -> list[tuple[str, str]]:
    counts = np.bincount(words.ids, minlength=len(words.roles))
    stemmed = np.flatnonzero(words.stems.is_valid().to_numpy(zero_copy_only=False) & (words.roles == TERM))
    table = pa.table({"count": counts[stemmed], "spelling": words.spellings.take(stemmed)})
    # Of the spellings of one stem, a glossary keeps the first.
    order = pc.sort_indices(table, [("count", "descending"), ("spelling", "ascending")])
    ranked = stemmed[order.to_numpy()]
    return list(
        zip(words.spellings.take(ranked).to_pylist(), words.stems.take(ranked).to_pylist(), strict=True)
    )


def _phrases(words: Words, keys: Keys, listed: Array) -> list[tuple[str, str]]:
    """The user's own words are `listed`. They are whole already, and no phrase may swallow them."""
    roles, single = words.roles.take(words.ids), keys[words.ids]
    counts = {1: _occurrences(keys.keys, np.bincount(words.ids, minlength=len(words.roles))).take(words.ids)}
    is_common = (counts[1] >= _FEWEST_TEXTS) & (roles != JUNK) & ~listed.take(words.ids)
    starts = np.flatnonzero(is_common[:-1] & is_common[1:] & (words.gaps[1:] < BREAK))
    runs, found = single[starts], []
    for length in range(2, LONGEST_PHRASE + 1):
        if not len(starts):
            break
        runs += single[starts + length - 1]
        counts[length] = np.zeros(len(roles), np.int32)
        counts[length][starts] = own = _occurrences(runs.keys)
        starts, runs = starts[own >= _FEWEST_TEXTS], runs[np.flatnonzero(own >= _FEWEST_TEXTS)]
        well_ended = (roles[starts] <= PART) & (roles[starts + length - 1] <= PART)
        whole = np.flatnonzero(well_ended & _hold_together(counts, starts, length))
        found += _in_varied_surroundings(words, single.keys, starts[whole], length, runs.keys[whole])
        # A run is common only if both of the shorter runs within it are.
        goes_on = np.flatnonzero(np.diff(starts) == 1)
        starts, runs = starts[goes_on], runs[goes_on]
    return [own for own in found if phrase_length(own[0]) <= _LONGEST and not _LOOSE_END.search(own[0])]


def _occurrences(keys: Array, weights: Array | None = None) -> Array:
    """For each key, how often it is there."""
    numbers = pa.array(keys).dictionary_encode().indices.to_numpy()
    return np.bincount(numbers, weights).astype(np.int32).take(numbers)


def _hold_together(counts: dict[int, Array], starts: Array, length: int) -> Array:
    together, held = counts[length][starts].astype(np.float64), np.ones(len(starts), bool)
    total = len(counts[1])
    for cut in range(1, length):
        left, right = counts[cut][starts], counts[length - cut][starts + cut]
        held &= together >= _LEAST_SHARE * np.minimum(left, right)
        lift = together * total / left / right
        # Among so many pairs some meet often by chance, but hardly with odds under one in the total squared.
        held &= (lift >= _LEAST_LIFT) & (together * np.log(lift) >= 2 * np.log(total))
    return held


def _in_varied_surroundings(
    words: Words, keys: Array, starts: Array, length: int, runs: Array
) -> list[tuple[str, str]]:
    """The usual spellings of those of these runs that are. `keys` are of each word of the texts."""
    if not len(starts):
        return []
    _, numbers = np.unique(runs, return_inverse=True)
    totals = np.bincount(numbers)
    once_a_text = np.unique(words.texts_of(starts) * len(totals) + numbers) % len(totals)
    varied = (np.bincount(once_a_text) >= _FEWEST_TEXTS) & (totals >= _FEWEST_TEXTS)
    after = (starts + length) % len(keys)
    for edges, beside, gaps in (
        (starts, starts - 1, words.gaps[starts]),
        (after - 1, after, words.gaps[after]),
    ):
        # Punctuation, a stop word or a number ends a phrase as well as ever new words do. But a lone
        # character beside numbers belongs to them, as in 2013款 and 第5期.
        roles = words.roles[words.ids[beside]]
        counted = (roles == JUNK) & (words.roles[words.ids[edges]] == PART)
        real = np.flatnonzero((gaps < BREAK) & ((roles < STOP) | counted))
        repeats = _occurrences(mix(runs[real]) + keys[beside[real]] * ~counted[real])
        varied[numbers[real][repeats > _SAME_NEIGHBOUR * totals[numbers[real]]]] = False
    return _spelled(words, starts[varied[numbers]], length)


def _spelled(words: Words, starts: Array, length: int) -> list[tuple[str, str]]:
    """The ways in which these runs are written, the commonest first; each with the letters of its stems."""
    places = starts[:, None] + np.arange(length)
    ids, gaps = words.ids[places], words.gaps[places] * (np.arange(length) > 0)
    forms = mix(ids.astype(np.int64) << 24 | gaps << 8 | np.arange(length)) * mix(np.arange(length), 1)
    _, firsts, counts = np.unique(forms.sum(axis=1), return_index=True, return_counts=True)
    written = Counter[tuple[str, str]]()
    pieces, stems = (
        np.array(own.spellings.take(ids[firsts].ravel()).to_pylist(), object).reshape(-1, length).tolist()
        for own in (words, words.as_stems())
    )
    for own, letters, between, count in zip(
        pieces, stems, gaps[firsts].tolist(), counts.tolist(), strict=True
    ):
        phrase = "".join(chr(gap) * (gap > 0) + piece for gap, piece in zip(between, own, strict=True))
        written[phrase, "".join(letters)] += count
    return sorted(written, key=lambda entry: (-written[entry], entry))
