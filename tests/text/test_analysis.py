import gzip
import itertools
import json
import re
import tempfile
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustlib.engine import columns
from clustlib.text.analysis import Analyser
from clustlib.text.boilerplate import learn_boilerplate
from clustlib.text.characters import EDITION
from clustlib.text.cleaning import Cleaner
from clustlib.text.folding import fold_documents
from clustlib.text.segmenting import segmenter_for
from clustlib.text.tokens import Tokeniser
from clustlib.text.wordlists import function_words, parse_stop_words, parse_user_dictionary
from tests.corpora import planted

SENTENCE = "研究人员在沿海城市测试了新的污水处理技术，效果比预期更好。"  # model-written


def without_boilerplate(texts):
    analyser = Analyser(Cleaner(), Tokeniser(function_words()))
    return Cleaner((), learn_boilerplate(analyser, pa.array(texts), 0.02))


def counted(texts, cleaner=None, max_characters=10_000, **options):
    analyser = Analyser(cleaner or Cleaner(), Tokeniser(function_words(), **options), max_characters)
    return analyser.count(pa.table({columns.TEXT: pa.array(texts, pa.string())}))


def matrices(texts, **options):
    block = counted(texts, **options)
    return [
        Counter(dict(zip(block.terms.to_pylist(), row, strict=True))) + Counter()
        for row in block.counts.toarray()
    ]


def terms(text, **options):
    return set(matrices([text], **options)[0])


def test_words_are_jiebas(monkeypatch, tmp_path):
    import jieba

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    expected = Counter(word for word in jieba.Tokenizer().cut(SENTENCE * 2) if len(word) > 1)
    assert matrices([SENTENCE * 2])[0] == matrices([SENTENCE * 2], segmenter="jieba")[0] == expected


@pytest.mark.parametrize("corpus", ["sogou_reduced", "weibo_4class", "thucnews_titles"])
def test_cutting_distinct_spans_gives_the_words_of_cutting_whole_texts(data, corpus):
    import rjieba

    with gzip.open(data / "text" / f"{corpus}.jsonl.gz", "rt", encoding="utf-8") as lines:
        texts = [json.loads(line)["text"] for line in itertools.islice(lines, 0, None, 10)]
    runs = [run for text in texts for run in re.findall("[\u4e00-\u9fff]+", text)]
    text = " ".join(runs) + " "
    [(offsets, _)] = segmenter_for("rjieba", ()).split([fold_documents([text], EDITION)])
    expected = np.cumsum([0, *map(len, rjieba.cut(text))])
    # Where two cuts are exactly as likely, rounding chooses.
    assert len(np.setxor1d(offsets[:-1], expected[:-1])) <= 1e-4 * len(expected)


@given(st.lists(st.text("研究人员生命起源在沿海城市了的㐀a ", max_size=30), min_size=1, max_size=5))
def test_a_text_has_the_same_words_whatever_stands_beside_it(texts):
    assert matrices(texts) == [matrices([text])[0] for text in texts]


def test_a_planted_jieba_cache_changes_nothing(monkeypatch, tmp_path):
    import marshal

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "jieba.cache").write_bytes(marshal.dumps(({"究人": 9, "究": 0}, 9)))
    segmenter_for.cache_clear()
    assert terms(SENTENCE, segmenter="jieba") == terms(SENTENCE)


@pytest.mark.parametrize(
    ("dirty", "clean"),
    [
        ("軟體開發", "软体开发"),
        ("ｉＰｈｏｎｅ１５", "iphone15"),
        ("Cafe\u0301 ﬁnance 𝐛𝐨𝐥𝐝", "café finance bold"),
        ("<div class='x'><p>apple</p><p>pear</p><script>var junk</script></div>", "apple pear"),
        ("&lt;p&gt;apple&lt;/p&gt; caf&eacute; &#33529;&#26524;", "apple café 苹果"),
        ("apple&nbsp&nbsppear", "apple pear"),
        (
            "apple http:t.cn/x8Zq https://example.org/a?b=c @someone @某个用户: pear me@example.org",
            "apple pear",
        ),
        ("苹果 转发(360) 评论(2) (图) \ue5f1 责任编辑：某某", "苹果"),
        ("苹\u200b果 ap\u00adple", "苹果 apple"),
        ("研究人员在沿海城市测试了新的污水处理技\r\n术", "研究人员在沿海城市测试了新的污水处理技术"),
        ("coastal towns tested new waste treat-\nment", "coastal towns tested new waste treatment"),
        ("price < cost and cost > value, <DF>", "price cost value df"),
    ],
)
def test_dirt_leaves_the_same_terms(dirty, clean):
    assert terms(dirty) == terms(clean) != set()


def test_dictionary_entries_stay_whole_and_split_no_word():
    words = parse_user_dictionary("Louis Vuitton\nSK-II\narni\n锂\n云杉蓝图 5 n\nWindows 11\n\nA股\tn")
    text = "Louis Vuitton and sk-ii, learning 锂 的云杉蓝图 windows 11 a股"
    assert terms(text, user_words=words) == {
        "louis vuitton",
        "sk-ii",
        "learning",
        "锂",
        "云杉蓝图",
        "windows 11",
        "a股",
    }
    assert "云杉蓝图" not in terms(text)


def test_stop_words_are_folded_as_the_text_is():
    assert parse_stop_words("軟體\r\nＡＰＰ，foo\n\n") == ("app", "foo", "软体")


def test_rows_without_words_are_skipped_as_empty():
    block = counted([None, "", " \n", "😀🎉", "的 了 the and", "2024 3.5% 三十", "。！", "apple"])
    assert block.table[columns.SKIP_REASON].to_pylist() == ["empty"] * 7 + [None]


def test_ngrams_stay_within_a_sentence():
    assert terms("red the apple pie. green pear", ngrams=3) == {
        *("red", "apple", "pie", "green", "pear", "red apple", "apple pie", "green pear", "red apple pie")
    }


def test_short_texts_can_count_their_characters():
    assert matrices(["苹果的果汁"], characters="all")[0] == {"苹果": 1, "果汁": 1, "苹": 1, "果": 2, "汁": 1}


def test_a_long_text_is_cut_and_flagged():
    block = counted(["apple pear", "apple"], max_characters=6)
    assert (block.terms.to_pylist(), block.table[columns.CUT].to_pylist()) == (["apple"], [True, False])


def test_an_endless_run_of_characters_is_counted():
    assert matrices(["苹果" * 3000])[0] == {"苹果": 3000}


def test_strip_patterns_apply_to_markup_and_to_text():
    cleaner = Cleaner((r"<aside>.*?</aside>", r"^Sponsored.*$"))
    assert terms("<p>apple</p><aside>advert</aside><p>Sponsored link</p>", cleaner=cleaner) == {"apple"}


def test_a_footer_on_a_tenth_of_the_texts_is_removed_but_a_reposted_story_is_not():
    footer, story = "Subscribe (free!) to our daily newsletter.", "The harbour bridge reopened on schedule."
    own = [row["text"] for row in planted([50, 50], length=12)]
    texts = [f"{text}\n{footer}" if n % 10 == 0 else text for n, text in enumerate(own)]
    texts += [f"{story}\n{n}" for n in range(20)]
    cleaner = without_boilerplate(texts)
    assert cleaner.boilerplate == (footer,)
    assert terms(texts[0], cleaner=cleaner) == terms(own[0])


@given(
    st.lists(
        st.text(st.sampled_from("苹果軟體的ab C1-<>&;\n\r\0。😀\u0301") | st.characters(codec="utf-8")),
        min_size=1,
    )
)
def test_a_texts_counts_and_hash_never_depend_on_its_block(texts):
    assert matrices(texts) == [matrices([text])[0] for text in texts]
    alone = [counted([text]).table[columns.HASH][0].as_py() for text in texts]
    assert np.array_equal(counted(texts).table[columns.HASH].to_pylist(), alone)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("@客服我的快递丢了怎么还不赔偿", "快递"),
        ("基因编辑：人类胚胎研究的伦理争议", "胚胎"),
        ("Use a <div> with a <select> for the dropdown", "dropdown"),
        ("line<br>if x<y then profit falls", "profit"),
        ("<p>arrow <!-- then profit falls", "profit"),
    ],
)
def test_prose_that_resembles_dirt_stays(text, kept):
    assert kept in terms(text)


def test_a_text_of_boilerplate_alone_keeps_it():
    assert (
        matrices(["物流太慢了。", "物流太慢了。包装很好"], cleaner=Cleaner((), ("物流太慢了。",)))[0]["物流"]
        == 1
    )


def test_a_model_number_is_no_frequency():
    assert parse_user_dictionary("RTX 4090 ti\nWindows 11 home") == ("rtx 4090 ti", "windows 11 home")
