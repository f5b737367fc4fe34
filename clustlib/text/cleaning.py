"""Markup, links, page furniture and boilerplate out; Traditional Chinese to Simplified."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

import opencc
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.strings import valid_texts
from clustlib.text.characters import EDITION, tables
from clustlib.text.languages import is_japanese, normalised
from clustlib.text.markup import ELEMENT, ENTITY, WHOLE_CELL, without_markup
from clustlib.text.masking import STARRED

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

# What platforms add. A pattern that opened with a counted run of any characters would slow RE2 twentyfold.
_FURNITURE = (
    r"回复 ?(?:@[^\s:：]+|[^\s:：，。]+ ) ?[:：]",
    r"(?:L[^\sL，。！？]+| [^\sL，。！？]+|\w+)?的(?:微博|秒拍|酷燃)(?:视频|直播)",
    r"O?网页链接|查看图片|(?:展开|收起)(?:全文[cd]?|[cd]\b)|转发微博|分享(?:图片|视频)|图片评论",
    r"\[em\]\w+\[/em\]",
    # Emoticons and attachments: [偷笑R], [doge], [图片], #(滑稽), :smile:. Capitals make a label: [ERROR].
    r"\[(?:(?:[A-Za-z0-9]+_?)?\p{Han}{1,6}(?:_\p{Han}+|[A-Za-z]*)|[A-Za-z][a-z]+|OK|NO)\]",
    r"\[/[a-z]+\]|\[[a-z]+=[^\]\s]+\]|#\(\p{Han}+\)|\B:[a-z][a-z_]+:\B",
    r"Sent from my \w+(?: \w+)?$|<Media omitted>",
)
_VOICING = re.compile("[\u3099\u309aﾞﾟ]")  # the marks that NFKC joins to their kana
_SAFE_ANYWHERE = 12  # characters; a shorter passage could be part of a real sentence


@dataclass(frozen=True)
class Cleaner:
    strip_patterns: tuple[str, ...] = ()
    boilerplate: tuple[str, ...] = ()
    edition: int = EDITION

    def clean(self, texts: pa.Array) -> pa.Array:
        plain = self.plain(texts)
        cleaned = self._denoised(plain, self.boilerplate)
        if self.boilerplate:
            # A text that says nothing else is no page with a footer: the passage is its content.
            emptied = pc.invert(pc.match_substring_regex(cleaned, r"\pL"))
            if emptied.true_count:
                cleaned = pc.replace_with_mask(cleaned, emptied, self._denoised(plain.filter(emptied), ()))
        return cleaned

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

    def plain(self, texts: pa.Array) -> pa.Array:
        """Without markup, in Simplified characters. One scan finds the few texts that need Python."""
        picked = pc.match_substring_regex(texts, "" if self.strip_patterns else _needs_python())
        if not picked.true_count:
            return texts
        mended = [self._plain_text(text) for text in texts.filter(picked).to_pylist()]
        return pc.replace_with_mask(texts, picked, pa.array(mended, texts.type))

    def _plain_text(self, text: str) -> str:
        # Before and after, since users write patterns for the markup as well as for the text they see.
        text = self._stripped(without_markup(self._stripped(text), any_kind=self.edition > 1))
        if _has_expanding().search(text) or (self.edition > 1 and _VOICING.search(text)):
            text = normalised(text) if self.edition > 1 else unicodedata.normalize("NFKC", text)
        return self._stripped(text if self.edition > 1 and is_japanese(text) else simplified(text))

    def _denoised(self, texts: pa.Array, boilerplate: tuple[str, ...]) -> pa.Array:
        longest_first = sorted(boilerplate, key=len, reverse=True)
        anywhere = [literal(passage) for passage in longest_first if len(passage) >= _SAFE_ANYWHERE]
        alone = [literal(passage) for passage in longest_first if len(passage) < _SAFE_ANYWHERE]
        lines = [rf"^[\t\r\p{{Z}}]*(?:{'|'.join(alone)})[\t\r\p{{Z}}]*$"] if alone else []
        patterns = [*anywhere, *lines, *_FURNITURE * (self.edition > 1), *_NOISE]
        return pc.replace_substring_regex(texts, "(?m)" + "|".join(patterns), " ")

    def _stripped(self, text: str) -> str:
        for pattern in self.strip_patterns:
            text = re.sub(pattern, " ", text, flags=re.MULTILINE)
        return text


def simplified(text: str) -> str:
    return text if text.isascii() else str(_converter().convert(text.replace("\0", " ")))


def literal(passage: str) -> str:
    """Passages are saved masked, so a star also stands for what it may have hidden."""
    escaped = (letter if letter.isalnum() else rf"\x{{{ord(letter):x}}}" for letter in passage)
    return "".join(escaped).replace(r"\x{2a}", STARRED)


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
    entity = ENTITY.replace("[a-zA-Z][a-zA-Z0-9]", "(?:[a-mo-zA-Z]|n[ac-z])[a-zA-Z0-9]").replace("|nbsp", "")
    return "|".join(
        [ELEMENT, WHOLE_CELL, entity, f"[{traditional}]", _has_expanding().pattern, _VOICING.pattern]
    )
