"""report.html."""

import html
from typing import Any

from clustlib.engine.rows import Rows
from clustlib.report.table import cluster_table


def report_page(summary: dict[str, Any], clusters: list[dict[str, Any]], sample: Rows | None) -> str:
    return f'<!doctype html><meta charset="utf-8"><pre>{html.escape(cluster_table(summary, clusters))}</pre>'
