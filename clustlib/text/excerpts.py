"""The opening of each text, which is all of it that a run keeps."""

import pyarrow as pa
import pyarrow.compute as pc

from clustlib.text.cleaning import Cleaner
from clustlib.text.markup import has_markup
from clustlib.text.masking import LONGEST_IDENTIFIER, masked_texts

EXCERPT_CHARACTERS = 120


def excerpts(texts: pa.Array, cleaned: pa.Array, cleaner: Cleaner) -> pa.Array:
    """In the writer's own characters, unless those would show markup or what the user strips."""
    openings = _opening(cleaner.stripped(texts))
    unfit = pc.or_(pc.or_(has_markup(openings), pc.utf8_is_space(openings)), cleaner.would_strip(openings))
    plain = pc.replace_substring_regex(pc.utf8_ltrim_whitespace(cleaned.filter(unfit)), r"\s\s+", " ")
    words = pc.utf8_split_whitespace(pc.replace_with_mask(openings, unfit, _opening(plain)))
    # Closing up white space can bring the parts of a number together.
    return masked_texts(pc.utf8_trim_whitespace(pc.binary_join(words, " ")))


def _opening(texts: pa.Array) -> pa.Array:
    """Masked before it is cut, since the first half of an identifier no longer looks like one."""
    longer = pc.utf8_slice_codeunits(texts, 0, EXCERPT_CHARACTERS + LONGEST_IDENTIFIER)
    return pc.utf8_slice_codeunits(masked_texts(longer), 0, EXCERPT_CHARACTERS)
