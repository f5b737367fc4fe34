"""The printed result of `anomalies`."""

from typing import Any

from clustlib.methods.anomalies.choosing import Choice, first_few
from clustlib.report.plain_text import headline, table

KINDS = {
    "quantity": "Unusual quantities",
    "rare_value": "Rare values",
    "rare_pairing": "Rare pairings",
    "odd_time": "Odd times",
    "duplicate": "Duplicates",
    "bad_cell": "Missing or faulty cells",
    "text": "Unusual documents",
}
_SHOWN_ANOMALIES, _LEAST_OF_A_KIND = 10, 3


def anomaly_text(summary: dict[str, Any]) -> str:
    count = summary["anomalies"]
    lines = [headline(summary, f"{count:,} anomal{'y' if count == 1 else 'ies'}")]
    if chosen := summary.get("columns"):
        lines += Choice(**chosen).lines()
    if peers := summary.get("peer_columns"):
        lines.append(
            "Peer groups: " + first_few([f"{name} by {' and '.join(own)}" for name, own in peers.items()])
        )
    top = summary.get("top_anomalies", [])
    kinds = summary.get("anomaly_kinds") or {None: count}  # older runs have no kinds
    for kind, size in kinds.items():
        own = [row for row in top if row.get("anomaly_kind") == kind]
        if shown := own[: max(_SHOWN_ANOMALIES // len(kinds), _LEAST_OF_A_KIND)]:
            lines.append(f"\n{KINDS.get(kind or '', 'Anomalies')}: {size:,}")
            lines.append(
                table(("id", "score", "reason"), [(r["id"], f"{r['score']:.2f}", r["reason"]) for r in shown])
            )
            if size > len(shown):
                lines.append(f"and {size - len(shown):,} more in assignments/")
    return "\n".join(lines)
