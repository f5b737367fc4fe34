"""Personal identifiers, found by their shape and masked. All text that a job shows passes here."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.strings import valid_texts

_DATE = r"(?:0[1-9]|1[0-2])[0-3]\d"
_PERSONAL = (
    rf"\d{{6}}(?:19|20)\d\d{_DATE}\d{{3}}[\dXxＸ]",  # a Chinese ID card
    rf"\d{{6}}[ -](?:19|20)\d\d[ -]?{_DATE}[ -]\d{{3}}[\dXx]",
    r"(?:(?:\+|00)?86[ -]?)?1[3-9]\d[ .-]?\d{4}[ .-]?\d{4}",  # a Chinese mobile
    r"(?:\(0\d{2,3}\) ?|0\d{2,3}[ -])\d{3,4}[ -]?\d{4}",  # a landline with its area code
    r"\+\d{1,3}(?:[ .-]?\(?\d{2,4}\)?){3,5}",  # any number with a country code
    r"(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}|\d{3}-\d\d-\d{4}",  # a US phone or social security number
    r"[3-69]\d{3}(?:[ -]\d{4}){3}(?:[ -]?\d{1,3})?|62\d{14,17}",  # a bank card
)
_ANY_CARD = r"[3-69]\d{14,18}"  # in an id column, most such numbers are the ids of posts
_EMAIL = r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,63}(?=@[A-Za-z0-9-]+\.[A-Za-z])"
_IN_IDS, _IN_TEXT = (
    re.compile(rf"(?<!\d)(?<!\d\.)(?:{'|'.join(numbers)})(?!\d)|(?P<mailbox>{_EMAIL})")
    for numbers in (_PERSONAL, (*_PERSONAL, _ANY_CARD))
)
_WIDE = str.maketrans("０１２３４５６７８９＠－＋（）．\u3000\xa0", "0123456789@-+().  ")
_WORTH_A_LOOK = r"[0-9０-９](?:[\p{Zs}().（）．－-]{0,2}[0-9０-９]){8}|[A-Za-z0-9_][@＠][A-Za-z0-9-]+[.．]"


def masked(text: str) -> str:
    """The text with stars in its identifiers, as in 138****5678 and z****@example.com. Its length stays."""
    return _starred(text, _IN_TEXT)


def masked_id(id_: str) -> str:
    return _starred(id_, _IN_IDS)


def masked_texts(texts: pa.Array) -> pa.Array:
    """The same for a column. One scan finds the few texts that need Python."""
    picked = pc.match_substring_regex(texts, _WORTH_A_LOOK).fill_null(False)
    if not picked.true_count:
        return texts
    mended = list(map(masked, valid_texts(texts.filter(picked)).to_pylist()))
    return pc.replace_with_mask(texts, picked, pa.array(mended, texts.type))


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
