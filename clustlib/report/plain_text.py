"""Lines and tables for a terminal."""

import unicodedata
from collections.abc import Sequence
from typing import Any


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
