from pathlib import Path

import pytest

from clustlib.report.history import topic_history
from clustlib.report.page import report_page
from tests.corpora import read_json
from tests.report.samples import SCRIPT, charts, sample_of, scores, summary, texts, topic, windows

DEMO = Path(__file__).resolve().parents[2] / "conf" / "demo" / "news.csv"


def test_topics_show_sizes_keywords_and_examples():
    clusters = [
        topic(4, 75, ["台风", "暴雨", "沿海", "预警"], ["台风登陆", "暴雨预警"], unique_size=70),
        topic(0, 25, ["film"]),
    ]
    page = report_page(summary(), clusters, None)
    assert texts(page, ".topic button") == ["#4 台风, 暴雨, 沿海", "#0 film"]
    assert texts(page, ".topic .size") == ["75 (70 unique) · 75.0%", "25 · 25.0%"]
    assert texts(page, ".topic > p.text")[0] == "预警"
    assert texts(page, ".example")[:2] == ["台风登陆 d4-0", "暴雨预警 d4-1"]
    assert "5 reposts" in texts(page, ".facts li")


def test_warnings_and_skipped_rows_are_explained():
    run = summary(skipped={"empty": 1, "bad_time": 1200, "unheard_of": 2}, warnings=["Raise --max-clusters."])
    page = report_page(run, [], None)
    assert texts(page, "#warnings li") == ["Raise --max-clusters."]
    assert texts(page, "#input > dl dt") == ["1,200 rows", "2 rows", "1 row"]
    assert texts(page, "#input > dl dd")[:2] == [
        "The time was missing, could not be read, or lay years from all the others. bad_time",
        "unheard_of",
    ]


def test_a_refit_shows_its_lineage():
    lineage = {"kept": [0], "new": [7], "ended": [1], "flows": [{"from": 1, "to": 7, "share": 0.6}]}
    page = report_page(summary(lineage=lineage), [topic(0, 5, ["old"]), topic(7, 5, ["young"])], None)
    assert "1 kept, 1 new, 1 ended (#1)" in texts(page, "#topics .hint")[0]
    assert texts(page, '[data-id="7"] .status, .notes') == [
        "new",
        "has 60% of the rows that fit the earlier #1",
    ]


def test_predictions_show_the_novel_share():
    page = report_page(summary("predict", novel=30, novel_share=0.3), [topic(0, 0, ["unused"])], None)
    assert "30 novel, fitting no topic (30.0%)" in texts(page, ".facts li")


@pytest.mark.parametrize(("rule", "measure"), [("modularity", "separation"), ("entropy", "entropy")])
def test_the_curve_is_the_one_that_chose_the_count(rule, measure):
    trials = [{"clusters": count, "separation": 0.5, "entropy": 1.0} for count in (2, 3)]
    page = report_page(summary(search=trials, settings={"count_rule": rule}), [], None)
    assert charts(page)["search"] == {"trials": trials, "measure": measure, "chosen": 3}


def test_users_text_stays_text():
    clusters = [topic(0, 2, [SCRIPT], [SCRIPT])]
    strange = {"id": SCRIPT, "score": 3.0, "reason": SCRIPT, "excerpt": SCRIPT}
    run = summary(
        warnings=[SCRIPT], settings={"where": SCRIPT}, columns={"categorical": [SCRIPT]}, **scores(strange)
    )
    page = report_page(run, clusters, sample_of(clusters))
    assert len(texts(page, "script")) == 3
    assert not texts(page, "a")
    for selector in (".name", ".topic .example .text:not(.id)", ".row .text", "#warnings li", "#input dd"):
        assert set(texts(page, selector)) == {SCRIPT}
    assert charts(page)["map"]["excerpts"] == [SCRIPT, SCRIPT]


def test_a_thousand_chinese_topics_are_all_listed_within_the_bound():
    clusters = [topic(id_, 5, [f"关键词{n}" for n in range(10)], ["字" * 120] * 5) for id_ in range(1000)]
    page = report_page(summary(), clusters, sample_of(clusters, 40))
    assert len(page.encode()) < 5_000_000
    assert len(texts(page, ".topic")) == 1000
    assert len(charts(page)["tree"]["topics"]) == 100


def test_the_bound_holds_when_everything_is_long_and_numerous():
    long = "'😀" * 300
    described = {"examples": [{"id": long, "excerpt": long}] * 5, "status": "new", "burst_score": 1.0}
    clusters = [topic(id_, 5, [long] * 3 + [long + "!"] * 7, **described) for id_ in range(1500)]
    rows = windows(*((window, window % 1500, 1000) for window in range(3000)))
    strange = [{"id": long, "score": 3.0, "reason": long, "excerpt": long}] * 100
    run = summary(warnings=[long] * 1000, **scores(*strange))
    page = report_page(run, clusters, sample_of(clusters), topic_history(rows, clusters, int))
    assert len(page.encode()) < 5_000_000
    unlisted = 1500 - len(texts(page, ".topic"))
    assert f"{unlisted:,} more are not listed" in texts(page, "#topics .hint")[-1]


def test_a_stream_lists_what_rises_first_and_then_earlier_topics():
    newest = [
        topic(0, 50, ["large"], status="steady", burst_score=0.1, first_seen=0),
        topic(1, 9, ["rising"], status="growing", burst_score=2.5, first_seen=0),
        topic(3, 6, ["born"], status="new", burst_score=6.0, first_seen=100),
    ]
    rows = windows((0, 0, 50), (0, 1, 1), (0, 2, 30), (100, 0, 50), (100, 1, 9), (100, 2, 0), (100, 3, 6))
    page = report_page(summary("stream", newest_window=100), newest, None, topic_history(rows, newest, int))
    assert texts(page, ".number") == ["#3", "#1", "#0", "#2"]
    assert texts(page, ".notes")[-1] == "last seen row 1"
    assert charts(page)["timeline"]["topics"] == [3, 1, 0, 2]
    assert charts(page)["timeline"]["sizes"] == [[0, 6], [1, 9], [50, 50], [30, 0]]


def test_thousands_of_windows_are_summed_into_columns():
    rows = windows(*((window, window % 400, 1 + (window == 807)) for window in range(5000)))
    history = topic_history(rows, [], int)
    assert len(history.chart["starts"]) == len(history.chart["totals"]) <= 120
    assert sum(history.chart["totals"]) == 5001
    assert history.chart["totals"][-1] == history.chart["span"]
    largest = history.earlier[0]
    assert (largest["keywords"], largest["size"], largest["last_seen"]) == (["topic7", "window807"], 14, 4807)


def test_the_demo_sample_gives_its_subjects_and_every_view(cli, tmp_path):
    assert cli("fcm", "--input", DEMO, "--output", tmp_path / "run").status == 0
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    keywords = [cluster["keywords"] for cluster in read_json(tmp_path / "run" / "clusters.json")]
    subjects = ["联赛", "股票", "电池", "流感疫苗", "台风", "orbit", "harvest", "film"]
    assert sorted([word for word in subjects if word in own] for own in keywords) == sorted(
        [w] for w in subjects
    )
    assert set(charts(page)) == {"map", "tree", "search"}
    assert all(charts(page)["search"]["measure"] in trial for trial in charts(page)["search"]["trials"])


def test_a_streams_report_looks_back_over_earlier_calls(cli, tmp_path):
    stream = (
        "stream",
        "--input",
        DEMO,
        "--output",
        tmp_path / "run",
        "--time-column",
        "time",
        "--window",
        "1d",
    )
    assert cli(*stream, "--timezone", "UTC", "--end", "2025-09-05").status == 0
    # This call replaces the newest window, which must not be counted twice.
    assert cli(*stream, "--timezone", "UTC", "--start", "2025-09-04", "--end", "2025-09-06").status == 0
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    timeline = charts(page)["timeline"]
    assert timeline["starts"] == [f"2025-09-0{day}" for day in range(1, 6)]
    assert sum(timeline["totals"]) == read_json(tmp_path / "run" / "summary.json")["rows"]
    assert "台风" in texts(page, ".topic")[0]
    assert texts(page, ".status")[0] == "new"
