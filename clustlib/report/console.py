"""The result on standard output: the same for the same input, so free of timings and paths."""

from collections.abc import Iterator
from typing import Any

from clustlib.report.anomaly_text import anomaly_text
from clustlib.report.history import news
from clustlib.report.plain_text import headline, table

SHOWN_CLUSTERS = 30
_SHOWN_SUBTOPICS = 36  # shared out among the topics, so that the table is about a screen
_SHOWN_NEWS, _SHOWN_OTHERS = 20, 10
_CALL_COUNTS = ("late", "already_stored", "outside_range", "removed")
_SHOWN_KEYWORDS = 8


def result_text(summary: dict[str, Any], clusters: list[dict[str, Any]]) -> str:
    if not summary["rows"]:
        return "0 rows"
    if "newest_window" in summary:
        return _stream(summary, clusters)
    if "anomalies" in summary:
        return anomaly_text(summary)
    if not clusters:
        return headline(
            summary, f"{summary['vocabulary']:,} terms" if "vocabulary" in summary else "vectorised"
        )
    novel = f"\n{summary['novel']:,} novel ({summary['novel_share']:.1%})" if "novel" in summary else ""
    return cluster_table(summary, clusters) + novel


def _stream(summary: dict[str, Any], clusters: list[dict[str, Any]]) -> str:
    rising = news(clusters)
    others = [cluster for cluster in clusters if cluster["status"] not in ("new", "growing")]
    fresh = sum(cluster["status"] == "new" for cluster in rising)
    counts = ((summary.get(name), name.replace("_", " ")) for name in _CALL_COUNTS)
    call = ", ".join(f"{count:,} {name}" for count, name in counts if count)
    lines = [
        headline(summary, f"{summary['live_topics']:,} live topics"),
        *[f"This call: {call}"] * bool(call),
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
                table(("cluster", "status", "size", "burst", "keywords"), list(map(_stream_cells, shown))),
            ]
    return "\n".join(lines)


def _stream_cells(cluster: dict[str, Any]) -> tuple[object, ...]:
    words = ", ".join(cluster["keywords"][:_SHOWN_KEYWORDS])
    return (
        cluster["cluster"],
        cluster["status"],
        f"{cluster['size']:,}",
        f"{cluster['burst_score']:.1f}",
        words,
    )


def cluster_table(summary: dict[str, Any], clusters: list[dict[str, Any]]) -> str:
    shown = clusters[:SHOWN_CLUSTERS]
    lines = [headline(summary, f"{len(clusters):,} topic{'' if len(clusters) == 1 else 's'}")]
    if all("subtopics" in cluster for cluster in clusters):
        each = max(1, _SHOWN_SUBTOPICS // len(shown))
        rows = [row for cluster in shown for row in _topic_rows(cluster, each)]
        lines.append(table(("cluster", "subtopic", "size", "cohesion", "keywords"), rows))
    else:
        rows = [(cluster["cluster"], f"{cluster['size']:,}", _keywords(cluster)) for cluster in shown]
        lines.append(table(("cluster", "size", "keywords"), rows))
    if len(clusters) > SHOWN_CLUSTERS:
        lines.append(f"and {len(clusters) - SHOWN_CLUSTERS:,} more in clusters.json")
    return "\n".join(lines)


def _topic_rows(cluster: dict[str, Any], most: int) -> Iterator[tuple[object, ...]]:
    """The topic, and beneath it its largest subtopics. An only one would repeat it, so they share a line."""

    def figures(entry: dict[str, Any]) -> tuple[str, str]:
        return f"{entry['size']:,}", f"{entry['cohesion']:.2f}"

    subtopics = cluster["subtopics"]
    only = subtopics[0]["subtopic"] if len(subtopics) == 1 else ""
    yield cluster["cluster"], only, *figures(cluster), _keywords(cluster)
    if len(subtopics) > 1:
        listed = subtopics if len(subtopics) <= most + 1 else subtopics[:most]
        for each in listed:
            yield "", each["subtopic"], *figures(each), f"  - {_keywords(each, _SHOWN_KEYWORDS - 2)}"
        if rest := subtopics[len(listed) :]:
            yield (
                "",
                "",
                f"{sum(each['size'] for each in rest):,}",
                "",
                f"  - and {len(rest):,} more subtopics",
            )


def _keywords(cluster: dict[str, Any], most: int = _SHOWN_KEYWORDS) -> str:
    return ", ".join(cluster["keywords"][:most])
