"""Languages other than Chinese and English: how their words are cut, and which of them are stop words.

Each library loads with the first text that could need it.
"""

import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from clustlib.engine.strings import indices_in
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import with_values
from clustlib.text.characters import codes_of, matching

# Thai and Lao, Burmese, Khmer, and the kana.
UNSPACED = (slice(0x0E00, 0x0F00), slice(0x1000, 0x10A0), slice(0x1780, 0x1800), slice(0x3040, 0x3100))
_SOUTHEAST_ASIAN = re.compile("|".join(f"[{chr(own.start)}-{chr(own.stop - 1)}]" for own in UNSPACED[:-1]))
_KANA, _HAN = re.compile("[ぁ-ゖァ-ヺｦ-ﾝ]"), re.compile("[\u3400-\u9fff]")

# Those in Latin letters share words with English ("die", "war", "car"), so each text must show its own.
LATIN = {
    **{"de": "German", "es": "Spanish", "fr": "French", "id": "Indonesian", "it": "Italian", "nl": "Dutch"},
    **{"pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "sv": "Swedish", "tr": "Turkish"},
    "vi": "Vietnamese",
}
_OTHER_SCRIPTS = ("ar", "bn", "el", "fa", "he", "hi", "ja", "ko", "mr", "ru", "th", "uk", "ur")
_IN_OTHER_SCRIPT = r"[^\p{Latin}\p{Han}\p{Common}\p{Inherited}]"
_INFLECTION = r"^\p{Hiragana}{1,3}$"  # ICU leaves the endings of Japanese verbs in such pieces
_FEWEST_SIGNS = 2  # distinct stop words that show a language, since one may be a name: Los Angeles
_LEAST_SHARE = 0.2  # of a text's words in Latin letters; in running prose, stop words are about half


def is_japanese(text: str) -> bool:
    """Chinese borrows the odd の. Even a Japanese headline has a kana for every six ideographs."""
    kana = len(_KANA.findall(text))
    return kana > 0 and (kana > 1 or len(text) < 10) and 6 * kana >= len(_HAN.findall(text))


def is_unspaced(text: str) -> bool:
    return bool(_SOUTHEAST_ASIAN.search(text))


def normalised(text: str) -> str:
    """NFKC, but for the one Thai vowel that it takes apart, which no dictionary would then know."""
    return unicodedata.normalize("NFKC", text).replace("\u0e4d\u0e32", "\u0e33")


def word_ends(text: str) -> Array:
    """In UTF-16 code units."""
    from icu4py.breakers import WordBreaker

    return np.cumsum([len(codes_of(word)) for word in WordBreaker(text, "und")])


def stop_words_of_other_scripts(words: pa.Array) -> Array:
    """Which of these words are. Their script says what language they are in."""
    found = matching(words, _IN_OTHER_SCRIPT)
    if found.any():
        own = words.filter(found)
        listed = pc.or_(
            pc.is_in(own, _stop_words(*_OTHER_SCRIPTS)), pc.match_substring_regex(own, _INFLECTION)
        )
        found[found] = listed.to_numpy(zero_copy_only=False)
    return found


def latin_languages(counts: Sparse, words: pa.Array, is_english: Array, expected: tuple[str, ...]) -> Array:
    """For each row of counts of these words, all in Latin letters: its place in `LATIN`, or -1.

    It has more stop words of that language than of any other, and than of English. For a language that is
    `expected`, one is enough.
    """
    present = with_values(counts, np.ones(counts.nnz, np.int32))
    sizes, english = np.diff(counts.indptr), present @ is_english.astype(np.int32)
    doubtful = np.flatnonzero((english < _LEAST_SHARE * sizes) & (sizes > 1) | (english == 1))
    found = np.full(len(sizes), -1)
    if len(doubtful):
        signs = (
            present[doubtful] @ sparse.csr_array(latin_stop_words(words) & ~is_english[:, None])
        ).toarray()
        is_expected = np.isin(list(LATIN), expected)
        best = np.argmax(2 * signs + is_expected, axis=1)
        most = signs[np.arange(len(best)), best]
        enough = np.where(is_expected[best], 1, np.maximum(_FEWEST_SIGNS, _LEAST_SHARE * sizes[doubtful]))
        found[doubtful] = np.where((most >= enough) & (most > english[doubtful]), best, -1)
    return found


def latin_stop_words(words: pa.Array) -> Array:
    """Words × `LATIN`."""
    listed, marks = _latin_table()
    return marks[indices_in(listed, words)]


@cache
def _latin_table() -> tuple[pa.Array, Array]:
    listed = _stop_words(*LATIN)
    marks = np.zeros((len(listed) + 1, len(LATIN)), bool)  # the last row is for any other word
    for column, code in enumerate(LATIN):
        marks[indices_in(listed, _stop_words(code)), column] = True
    return listed, marks


@cache
def _stop_words(*codes: str) -> pa.Array:
    from stopwordsiso import stopwords

    return pa.array(sorted({normalised(word).lower() for word in stopwords(codes) if len(word) > 1}))
