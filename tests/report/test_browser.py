"""The page as a reader meets it, in headless Chromium with no network."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from clustlib.report.history import topic_history
from clustlib.report.page import report_page
from tests.report.samples import MARKUP, SCRIPT, sample_of, scores, summary, topic, windows

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")

CLUSTERS = [
    topic(0, 30, ["软体", "电脑"], ["新的軟體今天發布"]),
    topic(1, 20, ["film", "director"], ["An iPhone15 film wins"]),
    topic(2, 10, [MARKUP], [SCRIPT]),
]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """One page with every kind of chart, since loading is the slow part; and all that went wrong on it."""
    newest = [cluster | {"status": "new", "burst_score": 1.0} for cluster in CLUSTERS]
    history = topic_history(windows((0, 0, 5), (9, 0, 30), (9, 1, 20), (9, 2, 10)), newest, int)
    trials = [{"clusters": count, "separation": 1 / count} for count in (2, 3, 4)]
    run = summary(search=trials, **scores({"id": "r1", "score": 3.0, "reason": "price = 9000"}))
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(report_page(run, CLUSTERS, sample_of(CLUSTERS), history), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        page, faults = browser.new_page(offline=True), []
        page.on(
            "request",
            lambda request: request.url.startswith(("data:", path.as_uri())) or faults.append(request),
        )
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        expect.set_options(timeout=30_000)
        yield page, faults
        browser.close()


@pytest.fixture
def page(opened):
    page, faults = opened
    page.fill("#query", "")
    expect(page.locator("#matches")).to_be_empty()
    yield page
    assert not faults


def test_every_chart_is_drawn_offline(page):
    expect(page.locator("#map .point")).to_have_count(60)
    expect(page.locator("#tree .point")).to_have_count(3)
    expect(page.locator("#search .point")).to_have_count(3)
    expect(page.locator("#scores .point")).to_have_count(3)
    expect(page.locator("#timeline .hm image")).to_have_count(1)


def test_the_map_keeps_topics_apart(page):
    strays = page.evaluate("""() => {
        const dots = document.querySelector("#map .chart").data.flatMap(
            (trace, topic) => trace.x.map((x, place) => ({ x, y: trace.y[place], topic })));
        const apart = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);
        const nearest = (dot) => dots.toSorted((a, b) => apart(dot, a) - apart(dot, b))[1];
        return dots.filter((dot) => nearest(dot).topic !== dot.topic);
    }""")
    assert strays == []


@pytest.mark.parametrize(
    ("query", "number", "marked", "dots"),
    [
        ("电脑", "#0", "电脑", 0),
        ("发布", "#0", "發布", 30),
        ("電腦", "#0", "电脑", 0),
        ("ＩＰＨＯＮＥ wins", "#1", "iPhone", 20),
    ],
)
def test_search_filters_in_either_language_and_script(page, query, number, marked, dots):
    page.fill("#query", query)
    expect(page.locator(".topic:visible .number")).to_have_text([number])
    expect(page.locator(".topic:visible mark").first).to_have_text(marked)
    expect(page.locator("#documents .example")).to_have_count(dots)
    expect(page.locator("#timeline .ytick text")).to_have_count(1)
    expect(page.locator("#map .annotation-text")).to_contain_text([number])


def test_search_finds_flagged_rows_and_says_when_nothing_matches(page):
    page.fill("#query", "price")
    expect(page.locator("#matches")).to_have_text("1 flagged row")
    page.fill("#query", "(.*")
    expect(page.locator("#matches")).to_contain_text("No match")
    expect(page.locator("article:visible")).to_have_count(0)


def test_markup_stays_text_in_labels_tooltips_and_results(page):
    for labels in ("#map .annotation-text", "#tree .ytick", "#timeline .ytick text"):
        expect(page.locator(labels).filter(has_text="#2")).to_have_text([f"#2 {MARKUP}"])
    page.evaluate(
        "Plotly.Fx.hover(document.querySelector('#map .chart'), [{curveNumber: 2, pointNumber: 0}])"
    )
    expect(page.locator("#map .hovertext")).to_contain_text(f"#2 {MARKUP}{SCRIPT}")
    page.fill("#query", "<script>")
    expect(page.locator("#documents .example").first).to_have_text(f"#2 {SCRIPT} d2-0")
    assert page.evaluate("window.ran") is None
    assert page.locator("a").count() == 0
