"""What the page says about a run as a whole, in plain words."""

import re
from typing import Any

from clustlib.text.excerpts import EXCERPT_CHARACTERS
from clustlib.text.masking import masked, masked_id

_SKIP_REASONS = {
    "empty": "Nothing was left to read: blank, or only punctuation, emoji and stop words.",
    "no_known_terms": "None of its words is in the vocabulary: they are too rare, too common or new.",
    "malformed": "The line could not be parsed, and --on-malformed skip let the run go on.",
    "bad_time": "The time was missing, could not be read, or lay years from all the others.",
    "bad_vector": "The embedding was missing, of another length, all zeros or not finite.",
    "no_topic": "The text shares no word with any topic of its window.",
}
_TITLES = {
    "anomalies": "Anomalies in",
    "predict": "Predictions for",
    "stream": "Topics over time in",
    "vectorize": "Vectors of",
}
_LISTED, _ID_LENGTH = 50, 80


def clipped(text: object, length: int) -> str:
    """Ids, names and values are the user's, and may be of any length."""
    whole = str(text)
    return whole if len(whole) <= length else whole[: length - 1] + "…"


def excerpt(text: str) -> str:
    """An opening that was cut gets an ellipsis. Its spaces were tidied later, so it may be shorter."""
    was_cut = len(text) > 0.9 * EXCERPT_CHARACTERS and not text.endswith(tuple(".!?。！？"))
    return clipped(masked(text) + "…" * was_cut, EXCERPT_CHARACTERS + 1)


def row_id(id_: str) -> str:
    """A long id is most often a path or an address, which differs from the next at its end."""
    id_ = masked_id(id_)
    return id_ if len(id_) <= _ID_LENGTH else "…" + id_[1 - _ID_LENGTH :]


def plural(count: int, noun: str) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(count, noun)}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def cluster_noun(summary: dict[str, Any]) -> str:
    """The clusters of the anomaly detector are only its picture of what is usual."""
    return "group" if "anomalies" in summary else "topic"


def title(summary: dict[str, Any]) -> str:
    settings = summary["settings"]
    source = str(settings.get("input") or settings.get("table") or "the input")
    name = re.split(r"[/\\]", source.rstrip("/"))[-1]
    return f"{_TITLES.get(summary['job'], 'Topics in')} {clipped(name, 80)}"


def facts(summary: dict[str, Any], clusters: list[dict[str, Any]]) -> list[tuple[int, str]]:
    """The headline figures, each with its caption."""
    rows, skipped = summary["rows"], sum(summary["skipped"].values())
    found = [(rows, plural(rows, "row")), (skipped, "skipped")]
    topics = plural(len(clusters), "topic")
    if "anomalies" in summary:
        flagged = summary["anomalies"]
        found.append((flagged, f"flagged ({percent(flagged / max(1, rows - skipped))})"))
    elif "newest_window" in summary:
        statuses = [cluster["status"] for cluster in clusters]
        found.append((len(clusters), f"{topics} in the window from {window_name(summary['newest_window'])}"))
        found += [(statuses.count(status), status) for status in ("new", "growing")]
    elif clusters:
        found.append((len(clusters), topics))
        if reposts := sum(each["size"] - each.get("unique_size", each["size"]) for each in clusters):
            found.append((reposts, plural(reposts, "repost")))
    elif "vocabulary" in summary:
        found.append((summary["vocabulary"], "terms"))
    if "novel" in summary:
        found.append((summary["novel"], f"novel, fitting no topic ({percent(summary['novel_share'])})"))
    return found


def window_name(window: str | int) -> str:
    """A window is named by its start: the local time, or the number of rows before it."""
    if isinstance(window, int):
        return f"row {window + 1:,}"
    return re.sub(r"T([\d:]+).*", r" \1", window)


def warnings(summary: dict[str, Any]) -> list[str]:
    return _first([clipped(warning, 500) for warning in summary["warnings"]])


def skipped(summary: dict[str, Any]) -> list[tuple[str, str, str]]:
    """For each reason, most frequent first: how many rows, its code in the assignments, and what it means."""
    return [
        (counted(count, "row"), reason, _SKIP_REASONS.get(reason, ""))
        for reason, count in sorted(summary["skipped"].items(), key=lambda entry: -entry[1])
    ]


def scored_columns(summary: dict[str, Any]) -> dict[str, str]:
    chosen = summary.get("columns", {})
    groups = {
        "Scored as numbers": list(chosen.get("numeric", ())),
        "Scored as categories": chosen.get("categorical", []),
        "Left out": [f"{name} ({why})" for name, why in chosen.get("left_out", {}).items()],
    }
    return {
        caption: ", ".join(_first([clipped(name, 100) for name in names]))
        for caption, names in groups.items()
        if names
    }


def lineage(summary: dict[str, Any]) -> str:
    if not (found := summary.get("lineage")):
        return ""
    ended = f" ({', '.join(_first([f'#{id_}' for id_ in found['ended']]))})" if found["ended"] else ""
    return (
        f"Since the previous model: {len(found['kept']):,} kept, {len(found['new']):,} new, "
        f"{len(found['ended']):,} ended{ended}."
    )


def settings(summary: dict[str, Any]) -> dict[str, str]:
    return {
        name: clipped(", ".join(map(str, value)) if isinstance(value, tuple | list) else value, 200)
        for name, value in summary["settings"].items()
        if value not in (None, (), [])
    }


def _first(items: list[str]) -> list[str]:
    more = len(items) - _LISTED
    return [*items[:_LISTED], f"and {more:,} more in summary.json"] if more > 0 else items
