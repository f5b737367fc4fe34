"""Learned spellings and phrases, and the keywords and names that are made of them."""

import numpy as np
import pyarrow as pa
import pyarrow.json
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import clustlib
from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.settings.text import TextSettings
from clustlib.text.analysis import Analyser
from clustlib.text.cleaning import Cleaner
from clustlib.text.glossary import Glossary, Keys
from clustlib.text.keywords import keywords, topic_name
from clustlib.text.survey import learn_analyser
from clustlib.text.tokens import Tokeniser
from tests.corpora import planted, word, write_jsonl
from tests.streams import day, results, topics

# Model-written. jieba cuts the name in three.
NAME = "植物大战僵尸"
BESIDE = ["下载", "攻略", "评测", "更新", "销量", "电影", "玩具", "比赛"]
NAMED = [f"{before}{NAME}{after}" for before, after in zip(BESIDE, BESIDE[3:] + BESIDE[:3], strict=True)]
OTHERS = [row["text"] for row in planted([100], length=10)]


def learned(texts, blocks=1):
    tables = [pa.table({columns.TEXT: texts[first::blocks]}) for first in range(blocks)]
    return learn_analyser(LocalBlocks(tables), TextSettings(characters="off"))


def phrases(texts):
    return {row["term"] for row in learned(texts).glossary.entries.to_pylist() if row["is_phrase"]}


def terms(analyser, text):
    block = analyser.count(pa.table({columns.TEXT: [text]}))
    return dict(
        zip(block.terms.take(block.counts.indices).to_pylist(), block.counts.data.tolist(), strict=True)
    )


@given(st.lists(st.text(max_size=5), min_size=2, max_size=2))
def test_the_key_of_two_strings_follows_from_theirs(pair):
    keys = Keys.of(pa.array([*pair, "".join(pair)]))
    assert (keys[np.array([0])] + keys[np.array([1])]).keys[0] == keys.keys[2]


def test_a_run_that_holds_together_in_varied_surroundings_is_a_phrase_and_no_part_of_it_is():
    cards = [
        f"{verb} credit {noun} {n}"
        for n, verb in enumerate(["lost", "new", "my"])
        for noun in ("card", "cards")
    ]
    assert phrases([*NAMED, *cards, *OTHERS]) - phrases(OTHERS) == {NAME, "credit card"}


def test_copies_and_measure_words_make_no_phrase():
    copies = [f"{n} 市长视察港口扩建工程进度并慰问建设工人" for n in range(9)]
    cars = [f"{2010 + n}款宝马{after}" for n, after in enumerate(BESIDE)]
    assert phrases([*copies, *[NAMED[0]] * 9, *cars, *OTHERS]) == phrases(OTHERS)


@pytest.mark.parametrize("short", [True, False])
def test_a_phrase_counts_beside_its_words_or_for_them_but_not_across_punctuation(short):
    glossary = Glossary.of([("cards", "card")], [("credit card", "creditcard"), (NAME, NAME)])
    analyser, alone = (
        Analyser(Cleaner(), Tokeniser((), keeps_phrase_words=short), glossary=glossary),
        1 + 2 * short,
    )
    for own in (analyser, Analyser.from_json(analyser.to_json())):
        assert terms(own, "Credit cards, credit-card; credit. Card") == {
            "credit card": 2,
            "credit": alone,
            "cards": alone,
        }
        assert terms(own, NAME) == dict.fromkeys([NAME, *["植物", "大战", "僵尸"] * short], 1)


def test_a_stem_is_one_term_in_its_usual_spelling():
    analyser = learned(["companies merged", "two companies", "a company"])
    assert terms(analyser, "company, companies") == {"companies": 2}


def test_what_is_learned_depends_on_no_order_or_partitioning():
    texts = [*NAMED, *OTHERS, *NAMED]
    assert learned(texts).to_json() == learned(texts[::-1], blocks=3).to_json()


@pytest.mark.parametrize(
    ("corpus", "whole"),
    [
        ("baidu_titles_2013", {"莱赫维亚", "植物大战僵尸", "阿斯姆森"}),
        ("shopping10", {"没收到"}),
        ("banking77", {"credit card"}),
    ],
)
def test_real_names_are_learned_whole(data, corpus, whole):
    table = pa.json.read_json(data / "text" / f"{corpus}.jsonl.gz")
    assert whole - phrases(table["text"].to_pylist()) == set()


def test_no_keyword_is_a_fragment_of_another():
    weights = {
        "维亚": 9,
        "莱赫": 8,
        "莱赫维亚": 7,
        "card": 6,
        "art": 5,
        "party": 4,
        "credit card": 1,
        "cards": 1,
    }
    sums = sparse.csr_array([list(weights.values()), [0] * len(weights)], dtype=np.float32)
    found = keywords(sums, np.array([9, 9]), pa.array(list(weights)), Analyser(Cleaner(), Tokeniser(())))
    assert found[0] == ["莱赫维亚", "card", "art", "party"]


@pytest.mark.parametrize(
    ("words", "excerpts", "name"),
    [
        (
            ["地震", "灾区", "雅安"],
            ["驰援雅安地震灾区", "雅安地震灾区降雨", "走进雅安地震灾区"],
            "雅安地震灾区",
        ),
        (["card", "working"], ["My card is not working", "Card is not working!"] * 2, "card is not working"),
        (["热火", "雷霆", "火箭"], ["热火，雷霆"] * 3, "热火与雷霆"),
        (["oil", "prices"], [], "oil and prices"),
        ([], [], ""),
    ],
)
def test_a_name_is_the_wording_of_the_texts_or_else_two_keywords(words, excerpts, name):
    assert topic_name(words, excerpts) == name


@pytest.mark.parametrize("shard_size", [5000, 20], ids=["small windows", "large windows"])
def test_a_stream_learns_a_phrase_when_it_appears_and_keeps_it_however_it_is_called(
    cli, tmp_path, shard_size
):
    def story(number, texts):
        return [
            {"id": f"{number}s{n}", "text": text, "time": f"2024-03-0{number}"}
            for n, text in enumerate(texts)
        ]

    named = [f"{word(n)} {NAME} {word(n + 100)}" for n in range(64)]
    days = [day(1, [30, 30]), day(2, [40, 40]) + story(2, named), day(3, [20, 20]) + story(3, [NAME])]

    def call(name, rows, *flags):
        source, run = write_jsonl(tmp_path / "rows.jsonl", rows), tmp_path / name
        flags = ("--time-column", "time", "--shard-size", shard_size, *flags)
        assert cli("stream", "--input", source, "--output", run, *flags).status == 0
        return run

    whole = call("whole", [row for rows in days for row in rows])
    assert {row["window_start"].day for row in topics(whole) if NAME in row["keywords"]} == {2, 3}
    assert not [row for row in topics(whole) if "僵尸" in row["keywords"]]
    for rows in (days[0], days[1][:100], days[1][100:], days[2]):
        parts = call("parts", rows)
    assert results(parts) == results(whole)
    assert results(call("parts", days[2], "--replay-from", "2024-03-03")) == results(whole)
    model = clustlib.open_model(whole).fitted
    assert NAME in model.count(pa.table({columns.TEXT: [NAME]})).terms.to_pylist()


def test_no_phrase_swallows_a_word_of_the_users_dictionary(tmp_path):
    (tmp_path / "words.txt").write_text("僵尸", encoding="utf-8")
    settings = TextSettings(characters="off", user_dict=str(tmp_path / "words.txt"))
    analyser = learn_analyser(LocalBlocks([pa.table({columns.TEXT: NAMED + OTHERS})]), settings)
    assert "僵尸" in terms(analyser, NAMED[0])
    assert NAME not in terms(analyser, NAMED[0])
