"""Markup, links, page furniture and boilerplate out; Traditional Chinese to Simplified."""

import html
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache

import opencc
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.strings import valid_texts
from clustlib.text.characters import tables
from clustlib.text.masking import STARRED, masked_texts

# Only real elements count, so `a < b` and a ticker such as `<DF>` stay text.
_ELEMENT = (
    r"(?i:</(?:a|article|b|body|div|em|font|h[1-6]|html|i|li|p|script|section|span|strong|style|table|td|tr|u|ul)>"
    r"|<(?:br|hr|p|div|html|body)\s*/?>|<(?:a|br|div|font|iframe|img|meta|p|span|video)\s+[\w-]+=|<!doctype)"
)
_ENTITY = r"&(?:#[0-9xX]|[a-zA-Z][a-zA-Z0-9]{1,7};|amp|lt|gt|quot|nbsp)"
_IS_HTML = re.compile(_ELEMENT)
_HAS_ENTITY = re.compile(_ENTITY)
_NOT_CONTENT = ["script", "style", "noscript", "template", "nav", "footer", "select"]
_ENCLOSING = [*_NOT_CONTENT, "textarea", "title"]
_BLOCKS = "p,div,br,li,tr,td,th,dd,dt,h1,h2,h3,h4,h5,h6,title,header,section,article,aside,blockquote,pre"

_URL_PART = r"[\w/.?=&%#~+:@!$*;,-]"
_NOISE = (
    rf"(?i:(?:https?|ftp):{_URL_PART}+|www\.{_URL_PART}+)",
    r"(?:[\w.+-]+|\w\*+)[@＠][\w-]+(?:[.．][\w-]+)+",
    # A Chinese name has no visible end unless a colon follows it, or it is short and a space does.
    r"@[\p{Han}\w·-]{1,20}[:：]|@[\p{Han}\w·-]{1,8}(?:[ )）]|$)|@[\w-]+",
    r"&nbsp;?",
    r"(?:转发|评论|收藏|阅读|赞) ?[(（]\d+[)）]",
    r"[(（\[【](?:组图|附图|多图|高清|图文|视频|图)\d*[)）\]】]",
    r"(?:责任编辑|责编|(?:^|[\s\p{Z}(（\[【。])(?:编辑|来源|稿源|校对))[:：] ?[\p{Han}\w]{0,12}",
    r"[(（]分享自[^)）]{0,20}[)）]|标签[:：]|[上下]一页",
)

_FEWEST_REPEATS = 5
_MOST_PASSAGES = 500
_LONGEST_PASSAGE = 500
_SAFE_ANYWHERE = 12  # characters; a shorter passage could be part of a real sentence
_OWN_CHARACTERS = 20
_PASSAGE = re.compile(r"[^\n。]+。?")


@dataclass(frozen=True)
class Cleaner:
    strip_patterns: tuple[str, ...] = ()
    boilerplate: tuple[str, ...] = ()

    def clean(self, texts: pa.Array) -> pa.Array:
        plain = self._plain(texts)
        cleaned = _denoised(plain, self.boilerplate)
        if self.boilerplate:
            # A text that says nothing else is no page with a footer: the passage is its content.
            emptied = pc.invert(pc.match_substring_regex(cleaned, r"\pL"))
            if emptied.true_count:
                cleaned = pc.replace_with_mask(cleaned, emptied, _denoised(plain.filter(emptied), ()))
        return cleaned

    def learn_boilerplate(self, sample: pa.Array, share: float) -> "Cleaner":
        """This cleaner, also removing the passages that over `share` of the sample's documents repeat."""
        documents = [
            {passage for found in _PASSAGE.findall(text) if (passage := found.strip())}
            for text in masked_texts(self._plain(sample)).unique().to_pylist()
        ]
        enough = max(_FEWEST_REPEATS, int(share * len(documents)) + 1)
        seen = Counter(passage for passages in documents for passage in passages)
        # Copies of a story repeat its lines too, but unlike a site's pages they add nothing of their own.
        furnished = Counter(
            passage
            for passages in documents
            if _has_own_text(passages, seen, enough)
            for passage in passages
            if seen[passage] >= enough and len(passage) <= _LONGEST_PASSAGE and any(map(str.isalpha, passage))
        )
        repeated = [
            passage for passage, count in furnished.items() if count >= max(enough, seen[passage] / 2)
        ]
        repeated.sort(key=lambda passage: (-furnished[passage], passage))
        return Cleaner(self.strip_patterns, tuple(repeated[:_MOST_PASSAGES]))

    def stripped(self, texts: pa.Array) -> pa.Array:
        """The texts as they were written, less what the user's patterns match."""
        if not self.strip_patterns:
            return texts
        return pa.array(
            [text and self._stripped(text) for text in valid_texts(texts).to_pylist()], pa.string()
        )

    def would_strip(self, texts: pa.Array) -> pa.Array:
        """Whether a pattern matches each text once it is in plain, Simplified characters."""
        if not self.strip_patterns:
            return pa.repeat(False, len(texts))
        plain = (simplified(unicodedata.normalize("NFKC", text)) for text in texts.to_pylist())
        return pa.array([self._stripped(text).split() != text.split() for text in plain], pa.bool_())

    def _plain(self, texts: pa.Array) -> pa.Array:
        """One scan finds the few texts that need Python; the others stay in Arrow."""
        picked = pc.match_substring_regex(texts, "" if self.strip_patterns else _needs_python())
        if not picked.true_count:
            return texts
        mended = [self._plain_text(text) for text in texts.filter(picked).to_pylist()]
        return pc.replace_with_mask(texts, picked, pa.array(mended, texts.type))

    def _plain_text(self, text: str) -> str:
        # Before and after, since users write patterns for the markup as well as for the text they see.
        text = self._stripped(text)
        if "&lt;" in text and not _IS_HTML.search(text):
            text = html.unescape(text)  # a feed that escapes its markup
        if _IS_HTML.search(text):
            text = _visible_text(text)
        if _HAS_ENTITY.search(text):
            text = html.unescape(text)
        text = self._stripped(text)
        if _has_expanding().search(text):
            text = unicodedata.normalize("NFKC", text)
        return self._stripped(simplified(text))

    def _stripped(self, text: str) -> str:
        for pattern in self.strip_patterns:
            text = re.sub(pattern, " ", text, flags=re.MULTILINE)
        return text


def _denoised(texts: pa.Array, boilerplate: tuple[str, ...]) -> pa.Array:
    longest_first = sorted(boilerplate, key=len, reverse=True)
    anywhere = [_literal(passage) for passage in longest_first if len(passage) >= _SAFE_ANYWHERE]
    alone = [_literal(passage) for passage in longest_first if len(passage) < _SAFE_ANYWHERE]
    lines = [rf"^[\t\r\p{{Z}}]*(?:{'|'.join(alone)})[\t\r\p{{Z}}]*$"] if alone else []
    return pc.replace_substring_regex(texts, "(?m)" + "|".join([*anywhere, *lines, *_NOISE]), " ")


def simplified(text: str) -> str:
    return text if text.isascii() else str(_converter().convert(text.replace("\0", " ")))


def has_markup(texts: pa.Array) -> pa.Array:
    return pc.match_substring_regex(texts, f"{_ELEMENT}|{_ENTITY}")


def _has_own_text(passages: set[str], seen: Counter[str], enough: int) -> bool:
    own = sum(len(passage) for passage in passages if seen[passage] < enough)
    return own >= min(_OWN_CHARACTERS, sum(map(len, passages)) / 3)


def _literal(passage: str) -> str:
    """Passages are saved masked, so a star also stands for what it may have hidden."""
    escaped = (letter if letter.isalnum() else rf"\x{{{ord(letter):x}}}" for letter in passage)
    return "".join(escaped).replace(r"\x{2a}", STARRED)


def _visible_text(markup: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    # Text about HTML, or with `x<y`, opens tags that never close, and a parser would drop all that follows.
    lowered = markup.lower()
    unclosed = "".join(rf"|{name}\b" for name in _ENCLOSING if f"</{name}" not in lowered)
    comments = "|!--" if "-->" in markup else ""
    markup = re.sub(
        rf"<(?=(?!){unclosed})|<(?![/!]?[a-z][^<>]*>{comments})", "&lt;", markup, flags=re.IGNORECASE
    )
    page = LexborHTMLParser(markup)
    page.strip_tags(_NOT_CONTENT, recursive=True)
    for block in page.css(_BLOCKS):
        block.insert_before("\n")
        block.insert_after("\n")
    return page.text()


@cache
def _converter() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


@cache
def _has_expanding() -> re.Pattern[str]:
    return re.compile(f"[{tables().expanding}\U0001d400-\U0001d7ff]")  # the latter: bold and italic letters


@cache
def _needs_python() -> str:
    han = [chr(code) for code in range(0x3400, 0xA000)]
    converted = simplified("\n".join(han)).split("\n")
    traditional = "".join(before for before, after in zip(han, converted, strict=True) if before != after)
    # `&nbsp;` is so common that the noise pattern takes it without Python.
    entity = _ENTITY.replace("[a-zA-Z][a-zA-Z0-9]", "(?:[a-mo-zA-Z]|n[ac-z])[a-zA-Z0-9]").replace("|nbsp", "")
    return "|".join([_ELEMENT, entity, f"[{traditional}]", _has_expanding().pattern])
