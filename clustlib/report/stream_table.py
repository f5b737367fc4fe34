"""A stream's result on standard output: what is new and spiking in the newest window, and what has ended."""

from typing import Any

from clustlib.report.history import news
from clustlib.report.table import headline, table

_SHOWN_NEWS = 20
_SHOWN_OTHERS = 10
_SHOWN_KEYWORDS = 8


def stream_table(summary: dict[str, Any], clusters: list[dict[str, Any]]) -> str:
    rising = news(clusters)
    others = [cluster for cluster in clusters if cluster["status"] not in ("new", "growing")]
    fresh = sum(cluster["status"] == "new" for cluster in rising)
    lines = [
        headline(summary, f"{summary['live_topics']:,} live topics"),
        f"Window {summary['newest_window']}: {sum(cluster['size'] for cluster in clusters):,} documents in "
        f"{len(clusters):,} topics, {fresh:,} new and {len(rising) - fresh:,} growing",
    ]
    sections = {
        "New and growing": rising[:_SHOWN_NEWS],
        "Largest of the rest": others[:_SHOWN_OTHERS],
        "Ended": summary["ended"],
    }
    for title, shown in sections.items():
        if shown:
            lines += [
                "",
                title,
                table(("cluster", "status", "size", "burst", "keywords"), list(map(_cells, shown))),
            ]
    return "\n".join(lines)


def _cells(cluster: dict[str, Any]) -> tuple[object, ...]:
    words = ", ".join(cluster["keywords"][:_SHOWN_KEYWORDS])
    return (
        cluster["cluster"],
        cluster["status"],
        f"{cluster['size']:,}",
        f"{cluster['burst_score']:.1f}",
        words,
    )
