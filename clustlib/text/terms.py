"""From words to term counts: the words in their usual spellings, phrases, characters and n-grams."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from clustlib.engine.strings import distinct_strings
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import kept_indices, renumbered, with_values
from clustlib.text.characters import HAN, among, codes_of, decoded, matching, strings_of, tables
from clustlib.text.glossary import LONGEST_PHRASE, Glossary, Keys
from clustlib.text.tokens import Tokeniser
from clustlib.text.words import SENTENCE_END, STOP, TERM, Words, tally

Counts = tuple[pa.Array, Sparse]  # strings, and texts × those


def count_terms(words: Words, tokeniser: Tokeniser, glossary: Glossary) -> Counts:
    keys = Keys.of_stems(words)
    places = np.where(words.stems.is_valid().to_numpy(zero_copy_only=False), glossary.places(keys.keys), -1)
    spellings = pc.coalesce(glossary.terms(places), words.spellings)
    (starts, ends, places), counts = glossary.find_phrases(words, keys), words.counts
    if len(starts) and not tokeniser.keeps_phrase_words:
        inside = np.unique(np.minimum(starts[:, None] + np.arange(LONGEST_PHRASE), ends[:, None] - 1))
        covered = tally(words.ids[inside], np.searchsorted(inside, words.offsets), len(spellings))
        counts = counts - covered
    parts = [(spellings, counts, words.roles == TERM)]
    if len(starts):
        used, ids = np.unique(places, return_inverse=True)
        counts = tally(ids, np.searchsorted(starts, words.offsets), len(used))
        parts.append((phrases := glossary.terms(used), counts, tokeniser.are_terms(phrases)))
    further = [character_counts(words)] if tokeniser.characters == "all" else []
    further += [_ngram_counts(words, spellings, tokeniser, size) for size in range(2, tokeniser.ngrams + 1)]
    return _merged(parts + [(strings, counts, tokeniser.are_terms(strings)) for strings, counts in further])


def character_counts(words: Words) -> Counts:
    """Of the Chinese characters in all the words."""
    codes = codes_of("\n".join([*words.spellings.to_pylist(), ""]))
    han = np.flatnonzero(tables().kind.take(codes) == HAN)
    used, ids = np.unique(codes[han], return_inverse=True)
    by_entry = tally(ids, np.searchsorted(han, np.append(0, np.flatnonzero(codes == ord("\n")))), len(used))
    counts = words.counts.astype(np.int64) @ by_entry
    return decoded(strings_of(used, np.arange(len(used) + 1))), _capped(counts)


def _ngram_counts(words: Words, spellings: pa.Array, tokeniser: Tokeniser, size: int) -> Counts:
    """Runs within a sentence, which pass over stop words, numbers and the characters that do not count."""
    passed = matching(words.spellings, "^[0-9]" + r"|^\p{Han}$" * (tokeniser.characters != "words"))
    if tokeniser.characters != "all":
        passed &= ~among(words.spellings, tuple(word for word in tokeniser.user_words if len(word) == 1))
    passed |= among(words.spellings, tokeniser.stop_words)
    places = np.flatnonzero(~(passed | (words.roles == STOP))[words.ids])
    sentences = np.cumsum(words.gaps == SENTENCE_END)[places]
    firsts = np.flatnonzero(sentences[: max(0, len(places) - size + 1)] == sentences[size - 1 :])
    parts = (spellings.take(words.ids[places[firsts + at]]) for at in range(size))
    strings, [ids] = distinct_strings([pc.binary_join_element_wise(*parts, " ")])
    return strings, tally(ids, np.searchsorted(places[firsts], words.offsets), len(strings))


def _merged(parts: list[tuple[pa.Array, Sparse, Array]]) -> Counts:
    """The wanted columns of all the parts, with each string once."""
    terms, places = distinct_strings([strings.filter(wanted) for strings, _, wanted in parts])
    moved = []
    for (_, counts, wanted), own in zip(parts, places, strict=True):
        moved.append(renumbered(counts, np.append(own, np.int32(-1))[kept_indices(wanted)], len(terms)))
    # SciPy's sum also adds up the entries of one column, which two spellings of a stem leave.
    total = sum(moved[1:], start=sparse.csr_array(moved[0].shape, dtype=np.uint32)) + moved[0]
    return terms, _capped(total)


def _capped(counts: Sparse) -> Sparse:
    return with_values(counts, np.minimum(counts.data, 0xFFFF).astype(np.uint16))
