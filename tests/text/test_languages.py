"""The sentences are model-written."""

import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustlib.text.mixed_languages import warn_if_topics_follow_languages
from clustlib.text.tokens import Tokeniser
from clustlib.text.wordlists import function_words, parse_stop_words
from tests.corpora import planted, read_json
from tests.text.test_analysis import matrices, terms


@pytest.mark.parametrize(
    ("text", "kept", "dropped"),
    [
        ("東京の図書館で新しいコンピューターを使いました", "東京 図書館 コンピューター", "东京 の した"),
        ("ﾃﾚﾋﾞで大阪の選挙を見た", "テレビ 大阪 選挙", "选挙"),
        ("รัฐบาลและเกษตรกรที่กังวลเรื่องน้ำท่วม", "รัฐบาล เกษตรกร น้ำ", "และ ที่"),
        ("𠮷野家😀牛肉", "𠮷野家 牛肉", "野家"),
        ("駅前の𠮷野家でランチ", "𠮷野家 ランチ", "野家"),
        ("這家優の良品的軟體設計", "软体 设计", "軟體"),
        ("La grève des cheminots est reconduite dans les gares", "grève cheminots gares", "des est dans les"),
        ("Die Regierung will den Ausbau der Bahn mit Steuern bezahlen", "regierung bahn", "die den der mit"),
        ("El precio de la vivienda sube en las ciudades", "precio vivienda", "el de la en las"),
        ("أعلنت الحكومة عن خطة في مجال التعليم من أجل المدارس", "الحكومة التعليم", "عن في من"),
        ("सरकार ने किसानों के लिए योजना की घोषणा की है", "सरकार किसानों योजना", "ने के लिए की है"),
        ("Правительство и банки не договорились о ставке", "правительство банки", "не"),
        ("Soldiers die in the war, and a son sells his car in Los Angeles", "die war son car los", "the"),
        ("WHO says the US needs IT staff who know C++, C# and F#.", "WHO US IT c++ c# f#", "who us it"),
        ("U.S. growth; 学习C++和IT技术", "US c++ IT", "us"),
        ("WHO DID IT TO US AGAIN TODAY? tell us about it", "tell", "WHO IT US"),
        ("#维生素C#的作用", "维生素", "c#"),
    ],
)
def test_words_keep_their_script_and_lose_their_own_stop_words(text, kept, dropped):
    found = terms(text)
    assert (set(kept.split()) - found, set(dropped.split()) & found) == (set(), set())


def test_one_stop_word_shows_a_language_that_the_corpus_has():
    assert terms("Grève des cheminots") - terms("Grève des cheminots", languages=("fr",)) == {"des"}


def test_an_acronym_can_be_a_stop_word():
    assert "US" in parse_stop_words("US\nfoo")


PIECES = [
    "US",
    "IT",
    "WHO",
    "U.S",
    " ",
    "c",
    "+",
    "#",
    "𠮷",
    "😀",
    "野家",
    "の東京で",
    "น้ำท่วม",
    "le ",
    "des ",
    "the ",
    "AB",
]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=1))
def test_a_texts_words_never_depend_on_the_texts_beside_it(texts):
    assert matrices(texts) == [matrices([text])[0] for text in texts]


def test_chinese_and_english_load_no_library_for_other_languages():
    code = (
        "import sys; from clustlib.text.tokens import Tokeniser; "
        "Tokeniser(('the', 'of')).words(['苹果发布 iPhone', 'the price of oil']); "
        "print({'icu4py', 'stopwordsiso'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_run_says_when_its_topics_follow_the_languages(job):
    english = planted([60, 60])
    chinese = [
        {"id": f"zh{n}", "text": f"{['足球比赛球队进球', '银行贷款利率下调'][n % 2]}{n}"} for n in range(80)
    ]
    mixed, plain = (
        str(read_json(job("fcm", rows)[0] / "summary.json")) for rows in (english + chinese, english)
    )
    assert "The topics follow the languages (English 60%, Chinese 40%)" in mixed
    assert "languages" not in plain


@pytest.mark.parametrize(("labels", "warned"), [([0, 1, 0, 1], True), ([0, 0, 1, 1], False)])
def test_languages_in_latin_letters_are_told_apart(monkeypatch, labels, warned):
    said = []
    monkeypatch.setattr("clustlib.text.mixed_languages.warn", said.append)
    texts = pa.chunked_array([["the price of the ticket", "le prix du billet"] * 2])
    tokeniser = Tokeniser(function_words(), languages=("fr",))
    warn_if_topics_follow_languages(texts, pa.array(labels).to_numpy(), tokeniser)
    assert ["French 50%" in message for message in said] == [True] * warned
