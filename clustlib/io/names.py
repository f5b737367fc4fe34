"""The usual names of columns, and when two names are the same."""

import unicodedata
from collections.abc import Sequence

from clustlib.errors import InputError
from clustlib.settings.base import did_you_mean

# Each list is in order of preference.
BODY_NAMES = (
    *("text", "content", "body", "full_text", "article", "document", "message", "review", "review_text"),
    *("正文", "内容", "文本", "內容", "內文", "全文"),
    *("微博正文", "微博内容", "新闻内容", "文章内容", "评论内容"),
    *("comment", "comment_text", "tweet", "post", "sentence", "abstract", "description", "summary"),
    *("评论", "評論", "留言", "摘要", "描述"),
)
# These also stand beside the main text, or describe a whole answer or data set.
SIDE_NAMES = frozenset(("message", "description", "summary", "描述"))
TITLE_NAMES = ("title", "headline", "标题", "標題", "新闻标题", "文章标题", "题目")
ID_NAMES = ("id", "编号", "編號")
USUAL_NAMES = frozenset(BODY_NAMES + TITLE_NAMES + ID_NAMES)

_LISTED_COLUMNS = 30
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


def tidy_name(name: str) -> str:
    """A header cell on one line, without the spaces around it."""
    return " ".join(name.translate(_INVISIBLE).split())


def name_key(name: str) -> str:
    """What is left of a name when case, width and outer spaces are ignored."""
    return unicodedata.normalize("NFKC", tidy_name(name)).casefold()


def distinct_names(cells: list[str]) -> list[str]:
    """Names for a header's cells: a blank one is named for its position, a repeat is numbered."""
    names: dict[str, str] = {}
    for position, cell in enumerate(cells, 1):
        name = stem = tidy_name(cell) or f"column_{position}"
        copy = 1
        while name_key(name) in names:
            copy += 1
            name = f"{stem}_{copy}"
        names[name_key(name)] = name
    return list(names.values())


def find_column(name: str, columns: Sequence[str]) -> str | None:
    if name in columns:
        return name
    return next((column for column in columns if name_key(column) == name_key(name)), None)


def resolve_column(name: str, columns: Sequence[str]) -> str:
    """The column that a user means by `name`."""
    if (found := find_column(name, columns)) is None:
        raise InputError(f"The input has no column {name!r}.{did_you_mean(name, columns)} {listed(columns)}")
    return found


def usual_text_columns(columns: Sequence[str]) -> list[str]:
    """The title and the body, or the one of them that exists."""
    found = [first_column(names, columns) for names in (TITLE_NAMES, BODY_NAMES)]
    return [name for name in found if name is not None]


def first_column(names: Sequence[str], columns: Sequence[str]) -> str | None:
    return next(filter(None, (find_column(name, columns) for name in names)), None)


def listed(columns: Sequence[str]) -> str:
    shown = ", ".join(name if len(name) <= 40 else name[:40] + "…" for name in columns[:_LISTED_COLUMNS])
    more = len(columns) - _LISTED_COLUMNS
    return f"Its columns are: {shown}" + (f" and {more:,} more." if more > 0 else ".")
