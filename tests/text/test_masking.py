import json
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustlib.engine import columns
from clustlib.text.cleaning import Cleaner
from clustlib.text.masking import masked, masked_id, masked_texts
from tests.corpora import planted, read_json, write_jsonl
from tests.text.test_analysis import counted, terms, without_boilerplate

# All made up.
SHOWN = {
    "请拨13712345678。": "请拨137****5678。",
    "Tel13712345678": "Tel137****5678",
    "1.13712345678": "1.137****5678",
    "+86 137-1234-5678": "+86 1**-****-5678",
    "１３７１２３４５６７８": "１３７****５６７８",
    "010-62345678": "010-****5678",
    "01062345678": "010****5678",
    "(415) 555-0134": "(***) ***-0134",
    "证11010519491231002X号": "证110***********002X号",
    "6222 0212 3456 7890 123": "622* **** **** ***0 123",
    "4111111111111111": "411*********1111",
    "写给zhang.san@example.com": "写给z********@example.com",
    "13712345678@example.com": "1**********@example.com",
}


@pytest.mark.parametrize(("text", "shown"), SHOWN.items())
def test_an_identifier_is_masked_once_and_for_all(text, shown):
    assert masked(text) == masked(shown) == shown
    assert masked_texts(pa.array([text, None])).to_pylist() == [shown, None]


@pytest.mark.parametrize(
    "text", ["2024-03-05 08:00:00", "1,234,567,890.12元", "0.13712345678", "1709625600000", "@someone hi."]
)
def test_other_figures_stay(text):
    assert masked(text) == text


def test_a_posts_id_is_no_bank_card():
    assert [masked_id(id_) for id_ in ("4987654321098765", "13712345678")] == [
        "4987654321098765",
        "137****5678",
    ]


@given(st.lists(st.sampled_from([*SHOWN, " ", "-", "7", "好", "a", "."])).map("".join))
def test_the_quick_scan_misses_nothing_and_lengths_stay(text):
    assert masked_texts(pa.array([text]))[0].as_py() == masked(text)
    assert len(masked(text)) == len(text)


def excerpt(text, **options):
    return counted([text], **options).table[columns.EXCERPT][0].as_py()


@pytest.mark.parametrize("opening", ["字" * 110, "<p>" + "字" * 110, "字" + " " * 109])
def test_an_identifier_is_masked_before_the_excerpt_cuts_it(opening):
    assert "1234" not in excerpt(opening + "13712345678 and on")


@pytest.mark.parametrize("text", ["工号A771的投诉", "工號A771的投诉", "<p>工号<b>A771</b>的投诉</p>"])
def test_strip_patterns_reach_excerpts(text):
    assert excerpt(text, cleaner=Cleaner((r"工号A\d+",))) == "的投诉"


def test_a_footer_is_saved_masked_and_still_removed():
    texts = [f"{row['text']}\nWrite to desk@example.com or ring 13712345678 today" for row in planted([60])]
    cleaner = without_boilerplate(texts)
    assert cleaner.boilerplate == ("Write to d***@example.com or ring 137****5678 today",)
    assert "ring" not in terms(texts[0], cleaner=cleaner)


def all_text(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        if path.suffix == ".parquet":
            table = pd.read_parquet(path)
            yield path, str(table.drop(columns="id", errors="ignore").to_numpy().tolist())
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from ((path, archive.read(name).decode(errors="ignore")) for name in archive.namelist())
        else:
            yield path, path.read_bytes().decode(errors="ignore")


@pytest.mark.parametrize("name", ["fcm", "swarm", "stream", "anomalies", "vectorize"])
def test_no_file_of_a_run_or_of_its_predictions_holds_an_identifier(job, name):
    own = "Tel13712345678 11010519491231002X zhangsan＠example.com 6222021234567890123 staff-kqzv"
    footer = "Our desk answers on 13987654321 every weekday"
    rows = [
        {"id": f"1501234{n:04}", "text": f"{own} {row['text']}\n{footer}", "time": f"2024-03-0{1 + n % 2}"}
        for n, row in enumerate(planted([60, 60]))
    ]
    flags = {"stream": ["--time-column", "time"], "anomalies": ["--text-column", "text"]}.get(name, [])
    run, outcome = job(name, rows, "--strip-pattern", r"staff-\w+", *flags)
    predicted, _ = job("predict", rows, "--model", run)
    secrets = ["13712345678", "19491231", "zhangsan", "6222021234567", "13987654321", "kqzv", "15012340"]
    for path, text in [*all_text(run), *all_text(predicted), ("printed", outcome.out + outcome.err)]:
        assert [secret for secret in secrets if secret in text] == [], path


def test_the_excerpts_of_an_earlier_model_are_masked(job, cli, tmp_path):
    run, _ = job("fcm", rows := planted([40, 40]))
    saved = read_json(run / "model/model.json")
    saved["clusters"][0]["examples"][0]["excerpt"] = "请拨13712345678"
    (run / "model/model.json").write_text(json.dumps(saved))
    source = write_jsonl(tmp_path / "more.jsonl", rows)
    assert cli("predict", "--model", run, "--input", source, "--output", tmp_path / "more").status == 0
    assert "请拨137****5678" in (tmp_path / "more/clusters.json").read_text(encoding="utf-8")
