"""Choosing the columns of text by their content."""

import random

import pandas as pd
import pytest

import clustlib
from clustlib.engine.blocks import caching
from clustlib.errors import InputError
from clustlib.io.reader import as_dataset
from clustlib.io.source import Source
from clustlib.settings.common import ColumnSettings

ROWS = 600
_random = random.Random(0)


def english(words):
    known = [
        "bank",
        "loan",
        "late",
        "fee",
        "card",
        "called",
        "never",
        "again",
        "they",
        "charged",
        "my",
        "twice",
    ]
    return [" ".join(_random.choices(known, k=words)) for _ in range(ROWS)]


def chinese(words):
    known = ["小区", "噪音", "道路", "施工", "学校", "收费", "公交", "物业", "停水", "垃圾", "投诉", "夜间"]
    return ["".join(_random.choices(known, k=words)) for _ in range(ROWS)]


NO_TEXT = {
    "a": [f"https://example.org/news/the-bank-charged-me-{n}?from=a" for n in range(ROWS)],
    "b": [f"{n:08x}-beef-cafe-face-fade" for n in range(ROWS)],
    "c": [f"{n} North Old Mill Road, Little Town" for n in range(ROWS)],
    "d": [f"湖南省长沙市岳麓区枫林路{n}号" for n in range(ROWS)],
    "e": english(8)[:6] * (ROWS // 6),
    "f": [f'{{"kind": "a very long tag", "n": {n}}}' for n in range(ROWS)],
    "g": english(2),
    "authorName": english(5),
    "用户昵称": chinese(5),
}


def chosen(data, driver_rows=ROWS):
    with caching():
        return list(Source(as_dataset(data), ColumnSettings(), driver_rows, stored=False).text_columns())


@pytest.mark.parametrize(
    "texts",
    [
        {
            "Consumer complaint narrative": [
                text if n % 3 == 0 else None for n, text in enumerate(english(40))
            ]
        },
        {"留言主题": chinese(5), "留言详情": chinese(40)},
        {"Article Title": english(7), "Abstract": english(60)},
        {"title": chinese(2), "desc": chinese(12)},
        {"pros": english(12), "cons": english(15)},
        {"description": english(5), "story": english(80)},
    ],
)
def test_prose_is_found_among_labels_links_names_and_addresses(texts):
    assert chosen(pd.DataFrame(NO_TEXT | texts)) == list(texts)


def test_a_table_without_prose_is_refused():
    with pytest.raises(InputError, match="No column holds sentences"):
        chosen(pd.DataFrame(NO_TEXT))


def test_a_count_of_comments_is_not_the_text():
    assert chosen(pd.DataFrame({"评论": list(map(str, range(ROWS))), "博文": chinese(20)})) == ["博文"]


def test_prose_beside_a_usual_body_is_left_out_with_a_warning():
    run = clustlib.FuzzyTopics().run(pd.DataFrame({"text": english(9), "reply": english(30)}))
    assert any("The text is text. To read reply" in warning for warning in run.summary["warnings"])


def test_usual_names_beside_labels_need_no_pass(monkeypatch):
    data = as_dataset(pd.DataFrame(dict.fromkeys(["id", "title", "text", "label", "created_at"], ("a",))))
    monkeypatch.setattr(data, "scan", None)
    assert chosen(data) == ["title", "text"]


def test_a_spark_frame_gives_the_same_columns(spark):
    frame = pd.DataFrame(NO_TEXT | {"留言详情": chinese(40)})
    assert chosen(spark.createDataFrame(frame[::-1]).repartition(3), 0) == ["留言详情"]


def test_a_stream_and_a_model_keep_their_columns(tmp_path):
    first = pd.DataFrame({"story": english(9), "more": "", "time": "2024-03-01"})
    second = first.assign(story=english(8), more=english(60), time="2024-03-02")
    for day in (first, second):
        run = clustlib.StreamTopics(timeCol="time", window="1d").run(day, tmp_path / "stream")
    assert run.summary["newest_window"].startswith("2024-03-02")
    model = clustlib.FuzzyTopics().fit(first)
    assert list(model.transform(second).cluster) == list(model.transform(second[["story"]]).cluster)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("crawler_desc.json", ["title", "desc"]),
        ("headerless_reviews.csv", ["column_2"]),
        ("html_xls.xls", ["Summary-摘要"]),
        ("tagged_records.txt", ["title", "abstract"]),
    ],
)
def test_the_text_of_exports_is_found(cases, name, expected):
    assert chosen(cases / name) == expected
