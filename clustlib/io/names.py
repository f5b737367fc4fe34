"""The usual names of columns, and when two names are the same."""

import unicodedata

# Each list is in order of preference.
BODY_NAMES = (
    *("text", "content", "body", "full_text", "article", "document", "message", "review", "review_text"),
    *(
        "正文",
        "内容",
        "文本",
        "內容",
        "內文",
        "全文",
        "微博正文",
        "微博内容",
        "新闻内容",
        "文章内容",
        "评论内容",
    ),
    *("comment", "comment_text", "tweet", "post", "sentence", "abstract", "description", "summary"),
    *("评论", "評論", "留言", "摘要", "描述"),
)
TITLE_NAMES = ("title", "headline", "标题", "標題", "新闻标题", "文章标题", "题目")
ID_NAMES = ("id", "编号", "編號")
USUAL_NAMES = frozenset(BODY_NAMES + TITLE_NAMES + ID_NAMES)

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
