"""Personal identifiers, found by their shape and masked. All text that a job shows passes here."""

import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.strings import valid_texts

LONGEST_IDENTIFIER = 80  # characters, up to the dot in an e-mail address
PART_OF_IDENTIFIER = r"\d{7}"  # within a word, as in tel13712345678
STARRED = r"[*\w.+０-９－＋．-]"  # what a star may have been

_DATE = r"(?:0[1-9]|1[0-2])[0-3]\d"
_PERSONAL = (
    rf"\d{{6}}(?:19|20)\d\d{_DATE}\d{{3}}[\dXxＸ]",  # a Chinese ID card
    rf"\d{{6}}[ -](?:19|20)\d\d[ -]?{_DATE}[ -]\d{{3}}[\dXxＸ]",
    r"(?:(?:\+|00)?86[ -]?)?1[3-9]\d(?:[ .-]?\d{4}[ .-]?\d{4}|\d[ -]\d{3}[ -]\d{4})",  # a Chinese mobile
    r"(?:\(0\d{2,3}\) ?|0\d{2,3}[ -]?)[2-9]\d{2,3}[ -]?\d{4}",  # a landline with its area code
    r"\+\d{1,3}(?:[ .-]?\(?\d{2,4}\)?){3,5}",  # any number with a country code
    r"(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}|\d{3}-\d\d-\d{4}",  # a US phone or social security number
    r"[3-69]\d{3}(?:[ -]\d{4}){3}(?:[ -]?\d{1,3})?|62\d{14,17}",  # a bank card
)
_ANY_CARD = r"[3-69]\d{14,18}"  # in an id column, most such numbers are the ids of posts
_EMAIL = r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,63}(?=@[A-Za-z0-9-]+\.[A-Za-z])"
# No digits after a decimal point, though a mobile's number may follow that of a list's item.
_NO_FRACTION = r"(?<!\d)(?:(?<!\d\.)|(?<!0\.)(?=1[3-9]\d{9}(?!\d)))"
_IN_IDS, _IN_TEXT = (
    re.compile(rf"(?P<mailbox>{_EMAIL})|{_NO_FRACTION}(?:{'|'.join(numbers)})(?!\d)")
    for numbers in (_PERSONAL, (*_PERSONAL, _ANY_CARD))
)
_WIDE = str.maketrans("０１２３４５６７８９＠－–—＋（）．\u3000\xa0", "0123456789@---+().  ")
_WORTH_A_LOOK = (
    r"[0-9０-９](?:[ \x{3000}\xa0().（）．－–—-]{0,2}[0-9０-９]){8}|[A-Za-z0-9_][@＠][A-Za-z0-9-]+[.．]"
)


def masked(text: str) -> str:
    """The text with stars in its identifiers, as in 138****5678 and z****@example.com. Its length stays."""
    return _starred(text, _IN_TEXT)


def masked_id(id_: str) -> str:
    """A row of a Spark DataFrame may have no id, which stays as it is."""
    return id_ and _starred(id_, _IN_IDS)


def masked_texts(texts: pa.Array, mask: Callable[[str], str] = masked) -> pa.Array:
    """The same for a column. One scan finds the few texts that need Python."""
    picked = pc.match_substring_regex(texts, _WORTH_A_LOOK).fill_null(False)
    if not picked.true_count:
        return texts
    mended = list(map(mask, valid_texts(texts.filter(picked)).to_pylist()))
    return pc.replace_with_mask(texts, picked, pa.array(mended, texts.type))


def masked_clusters(described: Any, is_id: bool = False) -> Any:
    """The entries of clusters.json, or any part of one. Earlier releases saved them unmasked."""
    if isinstance(described, dict):
        return {name: masked_clusters(part, name == "id") for name, part in described.items()}
    if isinstance(described, list):
        return list(map(masked_clusters, described))
    if isinstance(described, str):
        return masked_id(described) if is_id else masked(described)
    return described


def _starred(text: str, pattern: re.Pattern[str]) -> str:
    if not (matches := list(pattern.finditer(text.translate(_WIDE)))):
        return text
    letters = list(text)
    for found in matches:
        span = range(*found.span())
        own = [at for at in span if text[at].isalnum()]
        # A number keeps enough for someone who knows it to tell which is meant.
        for at in span[len(span) > 1 :] if found["mailbox"] else own[3 * (len(own) > 10) : -4]:
            letters[at] = "*"
    return "".join(letters)
