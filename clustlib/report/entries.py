"""The page's lists: topics, in sections, and the strangest rows."""

from collections import defaultdict
from typing import Any, NamedTuple

from clustlib.report.history import History, news
from clustlib.report.wording import clipped, excerpt, percent, row_id, window_name

_KEYWORDS, _EXAMPLES = 12, 5
_EXAMPLES_PER_PLACE = 2  # with the list full; a shorter list shares out the same number


class Entry(NamedTuple):
    id: int
    name: str
    keywords: str  # those that the name lacks
    size: int
    unique_size: int
    share: str
    bar: int  # in percent of the section's largest
    status: str
    notes: str
    examples: list[tuple[str, str]]
    subtopics: list[str]


class Section(NamedTuple):
    title: str
    entries: list[Entry]
    unlisted: int


def sections(
    summary: dict[str, Any], clusters: list[dict[str, Any]], history: History | None, places: int
) -> list[Section]:
    """At most `places` topics in all."""
    groups = {"": _with_lineage(clusters, summary.get("lineage"))}
    if "newest_window" in summary:
        rising, ended = news(clusters), {cluster["cluster"] for cluster in summary.get("ended", [])}
        groups = {
            "New and growing": rising,
            "Others in the newest window" if rising else "In the newest window": [
                cluster for cluster in clusters if cluster["status"] in ("steady", "fading")
            ],
            "Earlier topics, sized over all the windows shown": [
                cluster | {"status": "ended" * (cluster["cluster"] in ended)}
                for cluster in (history.earlier if history else [])
            ],
        }
    groups = {title: group for title, group in groups.items() if group}
    each = places // max(1, len(groups))
    listed = sum(min(each, len(group)) for group in groups.values())
    examples = min(_EXAMPLES, _EXAMPLES_PER_PLACE * places // max(1, listed))
    total = max(1, sum(cluster["size"] for cluster in clusters))
    found = []
    for title, group in groups.items():
        largest = max(1, *(cluster["size"] for cluster in group))
        entries = [_entry(cluster, total, largest, examples) for cluster in group[:each]]
        found.append(Section(title, entries, len(group) - len(entries)))
    return found


def strangest_rows(summary: dict[str, Any]) -> list[dict[str, str]]:
    return [
        {
            "id": row_id(row["id"]),
            "score": f"{row['score']:,.2f}",
            "reason": clipped(row["reason"], 400),
            "excerpt": excerpt(row.get("excerpt") or ""),
        }
        for row in summary.get("top_anomalies", [])
    ]


def _entry(cluster: dict[str, Any], total: int, largest: int, examples: int) -> Entry:
    name, size = cluster.get("name", ""), cluster["size"]
    named = name.split(", ")
    return Entry(
        cluster["cluster"],
        clipped(name, 100) or "no keywords",
        clipped(", ".join(word for word in cluster["keywords"][:_KEYWORDS] if word not in named), 300),
        size,
        cluster.get("unique_size", size),
        "" if "last_seen" in cluster else percent(size / total),
        round(100 * size / largest),
        cluster.get("status", ""),
        " · ".join(_notes(cluster)),
        [(row_id(example["id"]), excerpt(example["excerpt"])) for example in cluster["examples"][:examples]],
        _subtopics(cluster.get("subtopics", [])),
    )


def _subtopics(subtopics: list[dict[str, Any]]) -> list[str]:
    """An only subtopic would repeat its topic."""
    return [
        f"{each['subtopic']}. {clipped(each['name'], 100)} · {each['size']:,} · "
        f"cohesion {each['cohesion']:.2f}"
        for each in subtopics
        if len(subtopics) > 1
    ]


def _notes(cluster: dict[str, Any]) -> list[str]:
    notes = [f"cohesion {cluster['cohesion']:.2f}"] if "cohesion" in cluster else []
    if "burst_score" in cluster:
        notes.append(f"burst {cluster['burst_score']:+.1f}")
    for key in ("first_seen", "last_seen"):
        if key in cluster and cluster.get("status") != "new":
            notes.append(f"{key.replace('_', ' ')} {window_name(cluster[key])}")
    return notes + cluster.get("sources", [])


def _with_lineage(clusters: list[dict[str, Any]], lineage: dict[str, Any] | None) -> list[dict[str, Any]]:
    if not lineage:
        return clusters
    sources, born = defaultdict(list), set(lineage["new"])
    for flow in lineage["flows"]:
        if flow["from"] != flow["to"]:
            sources[flow["to"]].append(
                f"has {flow['share']:.0%} of the rows that fit the earlier #{flow['from']}"
            )
    return [
        cluster | {"status": "new" * (cluster["cluster"] in born), "sources": sources[cluster["cluster"]][:3]}
        for cluster in clusters
    ]
