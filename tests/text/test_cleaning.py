"""What platforms add goes, and what a text is about stays. The texts are model-written."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

import clustlib
from clustlib.engine import columns
from tests.corpora import planted, read_json, word
from tests.text.test_analysis import counted, terms, without_boilerplate


def fitted(job, rows, *flags):
    """The topics, and how well they match the labels."""
    run, _ = job("fcm", [{"id": n, "text": row["text"]} for n, row in enumerate(rows)], *flags)
    found = clustlib.open_run(run).assignments.astype({"id": int}).sort_values("id")
    score = normalized_mutual_info_score([row["label"] for row in rows], found["cluster"].fillna(-1))
    return read_json(run / "clusters.json"), score, found


def case(cases, name):
    table = pd.read_csv(cases / f"{name}.csv", encoding="utf-8-sig")
    texts = table.iloc[:, 1:-1].agg("\n".join, axis=1)
    return [{"text": text, "label": label} for text, label in zip(texts, table["label"], strict=True)]


@pytest.mark.parametrize(
    "dirty",
    [
        "火锅[偷笑R][偷笑R]",
        "[doge][doge_金箍]火锅[笑cry][tv_微笑][Facepalm]",
        "火锅[em]e113[/em] #(滑稽) :thumbs_up:",
        "[b]火锅[/b][img]http://example.org/a.png[/img]",
        "回复 @小明同学 :火锅",
        "回复@小明同学:火锅//@路人甲:转发微博",
        "回复 山间清风 ：火锅",
        "火锅L美食小分队的微博视频",
        "火锅 美食小分队的秒拍视频 ",
        "火锅O网页链接 ...展开全文c",
        "火锅\nSent from my iPhone",
        '<?xml version="1.0"?><msg appid="wx12"><title><![CDATA[火锅]]></title><type>url</type></msg>',
        '{"msgtype": "text", "content": "\\u706b\\u9505"}',
    ],
)
def test_furniture_leaves_no_term(dirty):
    assert terms(dirty) == {"火锅"}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("客服一直没有回复", "回复"),
        ("这个视频的链接失效", "视频"),
        ("[ERROR] disk is full", "error"),
        ("【示例银行】账户变动", "银行"),
        ("<Hamlet> opens tonight", "hamlet"),
        ('{"unfinished": thought', "unfinished"),
    ],
)
def test_prose_that_resembles_furniture_stays(text, kept):
    assert kept in terms(text)


def test_a_cell_of_markup_alone_is_empty():
    cells = [
        '<msg><emoji fromusername="wxid_a" md5="9f3c" cdnurl="http://example.org/e"/></msg>',
        'wxid_abc:\n<?xml version="1.0"?>\n<msg>\n<img aeskey="beef" encryver="1" length="88',
        "<sysmsg type='pat'><pat><chatusername>wxid_b</chatusername></pat></sysmsg>",
        '<img src="a.png" alt="">',
        '[{"type": "sticker", "file": "cat.webp"}]',
    ]
    assert counted(cells).table[columns.SKIP_REASON].to_pylist() == ["empty"] * len(cells)


@pytest.mark.parametrize("name", ["emoticon_codes", "platform_furniture"])
def test_furniture_makes_no_keyword(job, cases, name):
    topics, _, _ = fitted(job, case(cases, name))
    shown = " ".join(own for topic in topics for own in topic["keywords"])
    furniture = ["偷笑", "doge", "吃瓜", "失望", "捂脸", "星星", "回复", "视频", "微博", "链接", "网页"]
    assert [own for own in furniture if own in shown] == []
    assert "医生" in shown


@pytest.mark.parametrize(("name", "count"), [("dropdown_titles", 5), ("templated_sms", 8)])
def test_titles_and_templates_make_the_topics(job, cases, name, count):
    topics, score, found = fitted(job, case(cases, name))
    assert (len(topics), round(score, 2)) == (count, 1)
    assert name == "dropdown_titles" or found["duplicate_group"].notna().mean() < 0.1


def chatter(rng, length=8):
    return " ".join(word(5000 + n) for n in rng.integers(60, size=length))


@pytest.mark.parametrize("shape", ["{title}\n{body}", "{body}\n{title}"])
def test_titles_from_a_list_are_no_boilerplate(shape):
    rng = np.random.default_rng(0)
    titles = ["宽带无法连接网络", "账单金额存在疑问", "申请更换手机套餐", "上门安装人员迟到"]
    texts = [shape.format(title=titles[n % 4], body=chatter(rng, 4)) for n in range(400)]
    assert without_boilerplate(texts).boilerplate == ()


@pytest.mark.parametrize("shape", ["{quote}{comment}", "{comment}\n{quote}"])
def test_a_quoted_sentence_makes_a_topic_though_a_signature_goes(job, shape):
    rng, quote = np.random.default_rng(0), "跨江大桥因货船撞击桥墩而封闭，预计抢修三周。"
    rows = planted([325] * 4, length=12)
    rows += [{"text": shape.format(quote=quote, comment=chatter(rng, 5)), "label": 4} for _ in range(200)]
    signature = "来自示例客户端，下载即可领取新人红包"
    rows = [row | {"text": row["text"] + f"\n{signature}" * (n % 3 == 0)} for n, row in enumerate(rows)]
    topics, score, _ = fitted(job, rows)
    assert score > 0.9
    assert [topic["size"] for topic in topics if topic["keywords"][0] in quote] == [200]
    assert not [own for topic in topics for own in topic["keywords"] if own in signature]


def test_messages_cluster_by_template(job):
    rng = np.random.default_rng(0)
    templates = [
        "Your code is {}. It expires in {} minutes.",
        "Parcel {} is out for delivery and arrives by {} pm.",
        "尊敬的用户，您的话费余额为{}元，请于{}日前充值。",
        "您预约的{}号门诊将于{}点开始，请提前取号。",
        "WARN disk {} is {} percent full on the backup host",
    ]
    rows = [
        {"text": templates[label].format(*rng.integers(1, 99_999, 2)), "label": label}
        for label in rng.integers(len(templates), size=600).tolist()
    ]
    topics, score, found = fitted(job, rows)
    assert (len(topics), round(score, 2), found["duplicate_group"].notna().sum()) == (5, 1, 0)
