"""What tells copies from other texts: a hash of all of a text's words, and a sketch of them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.kernels.sketches import ANY_TAG, sketch_rows
from clustlib.text.characters import matching
from clustlib.text.cleaning import literal
from clustlib.text.glossary import Keys
from clustlib.text.terms import character_counts
from clustlib.text.words import Words

_SHORT_BYTES = 300  # about 100 Chinese characters or 50 English words: a review, not an article
_NEGATION = r"[不没未无勿]|(?i:\b(?:not?|never|cannot|without|(?:do|does|did|is|was|ca|wo)nt)\b|n['’]t\b)"
_DOWNWARD = r"[跌降差]"  # each has an opposite that is just as short: 涨, 升, 好


def hashes_and_sketches(
    texts: pa.Array, words: Words, with_characters: bool, quotes: tuple[str, ...]
) -> tuple[Array, Array]:
    """Numbers, stop words and single characters all count here, whether or not they are terms.

    One word can reverse a short text, and one figure makes it another message. So two short texts are no
    copies unless they have as many negations and, if both have figures, the same ones. Comments on
    one of the `quotes` are mostly that sentence, so they are copies only if all their words are the same.
    """
    counts, hashes = words.counts, mix(Keys.of(words.spellings).keys)
    short = np.flatnonzero(pc.binary_length(texts).to_numpy() <= _SHORT_BYTES)
    tags = np.full((len(texts), 2), ANY_TAG, np.uint64)
    if len(short):
        tags[short, 0] = (
            1 + pc.count_substring_regex(texts.take(short), f"{_NEGATION}|{_DOWNWARD}").to_numpy()
        )
        is_figure = matching(words.spellings, "[0-9]")
        figures = counts[short] @ (hashes * is_figure)
        tags[short, 1] = np.where(figures, 1 + figures % 0xFFFF, ANY_TAG)
    content = counts @ hashes + tags[:, 0]
    if quotes:
        quoting = matching(texts, "|".join(map(literal, quotes)))
        tags[quoting, 1] = 1 + content[quoting] % 0xFFFF
        content += quoting
    if with_characters:  # a title has too few words to tell one changed word from another title
        characters, further = character_counts(words)
        counts, hashes = (
            sparse.hstack([counts, further], "csr"),
            np.append(hashes, mix(Keys.of(characters).keys, 1)),
        )
    return content, sketch_rows(counts, hashes, tags)
