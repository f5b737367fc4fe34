"""The text that a reader would see in HTML, in XML, or in a cell of JSON."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# Only real elements count, so `a < b` and a ticker such as `<DF>` stay text.
ELEMENT = (
    r"(?i:</(?:a|article|b|body|div|em|font|h[1-6]|html|i|li|p|script|section|span|strong|style|table|td|tr|u|ul)>"
    r"|<(?:br|hr|p|div|html|body)\s*/?>|<(?:a|br|div|font|iframe|img|meta|p|span|video)\s+[\w-]+=|<!doctype)"
)
ENTITY = r"&(?:#[0-9xX]|[a-zA-Z][a-zA-Z0-9]{1,7};|amp|lt|gt|quot|nbsp)"
# How a cell of XML or JSON opens. A group chat's export puts the sender before it.
WHOLE_CELL = r'^\s*(?:[\w@-]{1,40}:\s*)?(?:<[?!A-Za-z]|\[?\s*\{\s*")'
_IS_HTML, _HAS_ENTITY, _OPENS_CELL = map(re.compile, (ELEMENT, ENTITY, WHOLE_CELL))
_IS_XML = re.compile(r"(?:<\?xml|<msg\b)(?!.*<html)", re.DOTALL)  # even if some of its tags are HTML's
_XML_TAG = re.compile(r"</[\w:.-]+>|/>|<\?xml")
_NOT_CONTENT = ["script", "style", "noscript", "template", "nav", "footer", "select"]
_ENCLOSING = [*_NOT_CONTENT, "textarea", "title"]
_BLOCKS = "p,div,br,li,tr,td,th,dd,dt,h1,h2,h3,h4,h5,h6,title,header,section,article,aside,blockquote,pre"


def has_markup(texts: pa.Array) -> pa.Array:
    return pc.match_substring_regex(texts, f"{ELEMENT}|{ENTITY}|{WHOLE_CELL}")


def without_markup(text: str, any_kind: bool) -> str:
    """Of HTML anywhere in the text; with `any_kind`, also of XML or JSON that is all of it."""
    if "&lt;" in text and not _IS_HTML.search(text):
        text = html.unescape(text)  # a feed that escapes its markup
    if any_kind and _OPENS_CELL.match(text) and (_IS_XML.search(text) or not _IS_HTML.search(text)):
        text = _prose_of_cell(text)
    if "<" in text and _IS_HTML.search(text):
        text = _visible_text(text)
    return html.unescape(text) if "&" in text and _HAS_ENTITY.search(text) else text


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


def _prose_of_cell(text: str) -> str:
    """The values that someone wrote. One word of ASCII is a code: an id, a type or a file's name."""
    cell = text[min(at for at in map(text.find, "<[{") if at >= 0) :].rstrip()
    if cell[0] == "<" and _XML_TAG.search(cell):
        # Not parsed, since exports cut long cells short.
        values = re.split(r"<!\[CDATA\[|\]\]>|<[?!/A-Za-z][^<>]*(?:>|$)", cell)
    else:
        try:
            values = list(_strings(json.loads(cell)))
        except (ValueError, RecursionError):
            return text
    prose = "\n".join(value for value in values if len(value.split()) > 1 or not value.isascii())
    return prose.encode(errors="replace").decode()  # JSON can spell half an emoji


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
