"""report.html: one file, whose text is written here and whose charts the browser draws."""

import base64
import zlib
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

from clustlib.engine.rows import Rows
from clustlib.io.packaged import package_file
from clustlib.report import entries, wording
from clustlib.report.history import History
from clustlib.report.topic_map import topic_map
from clustlib.text.cleaning import simplified

MOST_BYTES = 4_900_000
_TOPICS, _POINTS = 1000, 2000
_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("charts", "layout", "map", "tree", "timeline", "curves", "search", "main")


def report_page(
    summary: dict[str, Any],
    clusters: list[dict[str, Any]],
    sample: Rows | None,
    history: History | None = None,
) -> str:
    # Every string is clipped, so only text that is very long everywhere needs a second try.
    for cut in (1, 2, 4, 8, 16):
        sections = entries.sections(summary, clusters, history, _TOPICS // cut)
        # The charts take their names from the list, so they show no topic that it lacks.
        ids = {entry.id for section in sections for entry in section.entries}
        listed = [cluster for cluster in clusters if cluster["cluster"] in ids]
        charts = topic_map(sample, listed, _POINTS // cut) | _curves(summary)
        if history:
            charts["timeline"] = history.chart
        page = _template().render(
            summary=summary,
            clusters=clusters,
            wording=wording,
            noun=wording.cluster_noun(summary),
            sections=sections,
            strangest=entries.strangest_rows(summary),
            charts=charts,
            spellings=_spellings(),
            style=_asset("page.css"),
            script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
            plotly=_packed_plotly() if charts else "",
        )
        if len(page.encode()) <= MOST_BYTES:
            break
    return page


def _curves(summary: dict[str, Any]) -> dict[str, Any]:
    curves = {}
    if len(summary.get("search", ())) > 1:
        measure = "entropy" if summary["settings"].get("count_rule") == "entropy" else "separation"
        curves["search"] = {"trials": summary["search"], "measure": measure, "chosen": summary["clusters"]}
    if "score_histogram" in summary:
        curves["scores"] = summary["score_histogram"] | {"threshold": summary["threshold"]}
    return curves


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.from_string(_asset("page.html.j2"))


@cache
def _packed_plotly() -> str:
    """plotly.js is nearly 5 MB, so the browser inflates it."""
    source = package_file("plotly", "package_data/plotly.min.js").read_bytes()
    return base64.b64encode(zlib.compress(source, level=1)).decode()


@cache
def _spellings() -> str:
    """Each Traditional character followed by its Simplified form, so that either script finds the other."""
    han = [chr(code) for code in range(0x4E00, 0xA000)]
    pairs = zip(han, simplified("\n".join(han)).split("\n"), strict=True)
    return "".join(before + after for before, after in pairs if before != after and len(after) == 1)
