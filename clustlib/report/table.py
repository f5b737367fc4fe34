"""The result on standard output: the same for the same input, so free of timings and paths."""

import unicodedata
from collections.abc import Sequence
from typing import Any

SHOWN_CLUSTERS = 30
_SHOWN_KEYWORDS = 8


def cluster_table(summary: dict[str, Any], clusters: list[dict[str, Any]]) -> str:
    rows = [
        (cluster["cluster"], f"{cluster['size']:,}", ", ".join(cluster["keywords"][:_SHOWN_KEYWORDS]))
        for cluster in clusters[:SHOWN_CLUSTERS]
    ]
    lines = [headline(summary, f"{len(clusters):,} topic{'' if len(clusters) == 1 else 's'}")]
    lines.append(table(("cluster", "size", "keywords"), rows))
    if len(clusters) > SHOWN_CLUSTERS:
        lines.append(f"and {len(clusters) - SHOWN_CLUSTERS:,} more in clusters.json")
    return "\n".join(lines)


def headline(summary: dict[str, Any], found: str) -> str:
    """Such as `1,000 rows, 9 topics; skipped: 2 empty`."""
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in summary["skipped"].items())
    return f"{summary['rows']:,} row{'' if summary['rows'] == 1 else 's'}, {found}" + (
        skipped and f"; skipped: {skipped}"
    )


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Right-aligned columns, then a last one of free text."""
    cells = [[_printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header) - 1)]
    return "\n".join("  ".join([*map(str.rjust, row, widths), row[-1]]) for row in cells)


def _printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text)
