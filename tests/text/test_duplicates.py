import numpy as np
import pyarrow as pa
import pytest

from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.engine.rows import Rows
from clustlib.kernels.sketches import similarity
from clustlib.text.analysis import Analyser
from clustlib.text.cleaning import Cleaner
from clustlib.text.duplicates import with_duplicates
from clustlib.text.tokens import Tokeniser
from tests.corpora import planted, word


def described(texts, characters="off"):
    table = pa.table({"id": range(len(texts)), columns.TEXT: texts})
    return Analyser(Cleaner(), Tokeniser((), characters=characters)).count(table).table


def grouped(texts, block_rows=97, **options):
    table = described(texts, **options)
    blocks = LocalBlocks(
        [Rows.without_vectors(table.slice(at, block_rows)) for at in range(0, len(texts), block_rows)]
    )
    return Rows.concat(with_duplicates(blocks).collect()).table.sort_by("id")


def test_sketches_give_the_exact_jaccard_similarity_of_short_texts():
    sketches = columns.as_matrix(described(["aa bb cc dd", "aa bb cc ee ff"])[columns.SKETCH])
    assert similarity(sketches[:1], sketches[1:]) == pytest.approx(3 / 6)


@pytest.mark.parametrize("length", [20, 400])
def test_reposts_with_a_twentieth_of_their_words_changed_are_found(length):
    rng = np.random.default_rng(0)
    texts = [row["text"] for row in planted([200, 200], length=length, own_terms=2000, shared_terms=2000)]
    for text in texts[:100]:
        words = text.split()
        for place in rng.choice(length, length // 20, replace=False):
            words[place] = word(rng.integers(10_000))
        texts.append(" ".join(words))
    groups = grouped(texts)[columns.DUPLICATE_GROUP].to_pylist()
    assert sum(groups[n] is not None and groups[n] == groups[400 + n] for n in range(100)) >= 95
    assert set(groups[100:400]) == {None}


def test_copies_are_counted_across_blocks_and_empty_rows_are_no_copies():
    table = grouped(
        ["aa bb cc dd ee gg hh", "", "AA, bb cc dd ee gg hh!", "", "xx yy", "aa bb cc dd ee gg hh ff"],
        block_rows=2,
    )
    assert table[columns.COPIES].to_pylist() == [3, 1, 3, 1, 1, 3]
    assert len(set(table[columns.DUPLICATE_GROUP].drop_null().to_pylist())) == 1


@pytest.mark.parametrize("characters", ["off", "words", "all"])
@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        ("I {} this phone and it is the best", "love", "hate"),
        ("我{}喜欢这部电影", "", "不"),
        ("今天股价{}了", "涨", "跌"),
        ("主队昨晚{}了", "赢", "输"),
        ("受海外市场影响，今天沪深两市的银行和地产板块全都{}了", "涨", "跌"),
        ("酒店位置很好，房间干净整洁，早餐种类丰富，前台服务热情周到，下次出差我{}会再来住", "", "不"),
        ("The room was clean, breakfast was varied and staff were kind, so I would{} stay again", "", "n't"),
    ],
)
def test_short_texts_of_opposite_meaning_are_no_copies(text, one, other, characters):
    table = grouped([text.format(one), text.format(other), text.format(other) + "!!"], characters=characters)
    assert table[columns.COPIES].to_pylist() == [1, 2, 2]
    assert table[columns.HASH][0] != table[columns.HASH][1]


def test_a_flood_of_one_text_is_spread_over_blocks_and_still_one_group(monkeypatch):
    monkeypatch.setattr(LocalBlocks, "partitions", 3)
    table = described(["aa bb"] * 1200 + ["cc dd"])
    blocks = with_duplicates(LocalBlocks([Rows.without_vectors(table)])).collect()
    assert max(map(len, blocks)) <= 401
    assert sorted(Rows.concat(blocks).column(columns.COPIES)) == [1] + [1200] * 1200
