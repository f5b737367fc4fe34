"""The printed result of `anomalies`."""

from typing import Any

from clustlib.methods.anomalies.choosing import Choice
from clustlib.report.plain_text import headline, table

_SHOWN_ANOMALIES = 10


def anomaly_text(summary: dict[str, Any]) -> str:
    count = summary["anomalies"]
    lines = [headline(summary, f"{count:,} anomal{'y' if count == 1 else 'ies'}")]
    if chosen := summary.get("columns"):
        lines += Choice(**chosen).lines()
    if top := summary.get("top_anomalies", [])[:_SHOWN_ANOMALIES]:
        lines.append(
            table(("id", "score", "reason"), [(r["id"], f"{r['score']:.2f}", r["reason"]) for r in top])
        )
        if count > len(top):
            lines.append(f"and {count - len(top):,} more in assignments/")
    return "\n".join(lines)
