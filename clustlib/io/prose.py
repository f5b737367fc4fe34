"""Which columns hold the text, judged by their names and by a sample of their values."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.progress import warn
from clustlib.engine.strings import as_texts, hash_strings, valid_texts
from clustlib.io.dataset import Dataset
from clustlib.io.names import BODY_NAMES, SIDE_NAMES, TITLE_NAMES, first_column, name_key, usual_text_columns

_SAMPLE = 400  # distinct values of a column; their number is then known to about 5%
_CLIP = 2_000  # characters of each
_SENTENCE_WORDS = 4  # names, places and labels mostly have fewer
_LABELS = 1_000  # the most that a list of labels has
_MINOR = 3  # a column with so many times less text than another is not the body
# In English as in Chinese, a name's last word says what it holds.
_NO_TEXT = re.compile(
    r"(\b(id|url|link|path|(user|nick|file)?name|user|author|address|location|email|agent|company|affiliation"
    r"|label|class|category|categorie|type|tag|keyword|source|lang|language|time|date|at|job title)e?s?"
    r"|编号|链接|地址|住址|昵称|用户名?|作者|姓名|名称|单位|机构|标签|类别|分类|类型|关键词|来源|时间|日期)$"
    r"|^(user|author)\."
)
_TITLE = re.compile(r"\b(title|headline|subject)\b|标题|標題|题名|篇名|主题")
_WORD = re.compile(r"[\u0e00-\u0e7f]{4}|[\u3040-\u9fff]{2}|(?<![\w/.@=-])[^\W\d_]+(?![\w/@=])")
_NO_SENTENCE = re.compile(
    r"""\s*(\{\s*["']|\[\s*["'{\d])"""  # JSON
    r"|\d+\w?,? [\w .]{1,30} (St|Street|Rd|Road|Ave|Avenue|Lane|Drive|Blvd|Way)\b.{0,50}$"
    r"|\w{2,8}[省市区县]\w{0,20}[路街道镇村]\w{0,12}\d[\w-]{0,15}$"
)


@dataclass(frozen=True)
class _Values:
    """A column's distinct values with the lowest hashes: the same in any order and partitioning."""

    filled: int
    sample: dict[int, str]

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "_Values":
        texts = pc.utf8_slice_codeunits(valid_texts(as_texts(column)), 0, _CLIP)
        texts = texts.filter(pc.not_equal(texts, ""))
        hashes = hash_strings(distinct := texts.unique())
        lowest = np.argsort(hashes)[:_SAMPLE]
        return cls(
            len(texts), dict(zip(hashes[lowest].tolist(), distinct.take(lowest).to_pylist(), strict=True))
        )

    def __add__(self, other: "_Values") -> "_Values":
        return _Values(
            self.filled + other.filled, dict(sorted((self.sample | other.sample).items())[:_SAMPLE])
        )

    @property
    def distinct(self) -> float:
        return len(self.sample) if len(self.sample) < _SAMPLE else _SAMPLE * 2**64 / max(self.sample)

    def words(self, least: int, variety: float) -> float:
        """Of the distinct values; 0 unless most have `least` words and they are that share of all."""
        counts = [
            0 if _NO_SENTENCE.match(text) else len(_WORD.findall(text)) for text in self.sample.values()
        ]
        is_text = (
            counts and np.median(counts) >= least and self.distinct >= min(variety * self.filled, _LABELS)
        )
        return self.distinct * float(np.mean(counts)) if is_text else 0


def find_text_columns(dataset: Dataset, id_column: str | None, driver_rows: int) -> list[str]:
    """The title and the body. The rows are read only if a column without a usual name could be either."""
    if {"TI", "AB"} <= set(dataset.columns):  # Web of Science, whose references outweigh the abstract
        return ["TI", "AB"]
    usual = usual_text_columns(dataset.columns)
    others = [
        field.name
        for field in dataset.schema
        if field.type == pa.string()
        and field.name not in (*usual, id_column)
        and not _NO_TEXT.search(_spaced(field.name))
    ]
    if not others:
        return usual
    names = [*usual, *others]
    measured = dataset.scan(names, driver_rows).reduce(lambda t: tuple(_Values.of(t[name]) for name in names))
    values = dict(zip(names, measured, strict=True))
    title, body = first_column(TITLE_NAMES, usual), first_column(BODY_NAMES, usual)
    # Labels repeat. So do reposts, but far less; a title must be nearly as varied as the rows.
    titles = {name: values[name].words(2, 1 / 2) for name in others if _TITLE.search(_spaced(name))}
    title = title or max(filter(titles.get, titles), key=titles.__getitem__, default=None)
    sizes = {name: values[name].words(_SENTENCE_WORDS, 1 / 2 if title else 1 / 5) for name in others}
    prose = {name: size for name, size in sizes.items() if size and name != title}
    most = max(prose.values(), default=0)
    found = [name for name, size in prose.items() if _MINOR * size >= most]
    if title and _MINOR * most < values[title].words(1, 0):
        found = []
    # A usual name settles it, unless it holds no words (`评论` may be a count) or only a short description.
    if body and (own := values[body].words(1, 0)):
        found = [body, *found] if name_key(body) in SIDE_NAMES and _MINOR * own < most else [body]
    chosen = [*filter(None, [title]), *(found or filter(None, [body]))]
    if left := [name for name in prose if name not in chosen and values[name].words(_SENTENCE_WORDS, 1 / 2)]:
        warn(
            f"The text is {' + '.join(chosen)}. To read {', '.join(left)} too, name each with --text-column."
        )
    return chosen


def _spaced(name: str) -> str:
    """`authorName` and `author_name` as `author name`."""
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name))
