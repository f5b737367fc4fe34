"""What every run folder holds, written from a finished `Fit`."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from clustlib import __version__
from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.engine.files import Location
from clustlib.engine.progress import current_journal, stage, warn
from clustlib.errors import InputError, redact
from clustlib.io.models import json_bytes
from clustlib.methods.model import Fit, save_model
from clustlib.methods.stats import AssignmentStats
from clustlib.report.page import report_page
from clustlib.runs.folder import ASSIGNMENTS, CLUSTERS, MARK, REPORT, SUMMARY


def write_run(folder: Location, job: str, fit: Fit, recorded: dict[str, Any]) -> None:
    """`recorded` are the summary's entries on how the job was called."""
    if fit.stats.skipped["malformed"] == fit.stats.rows:
        raise InputError("Every row of the input is malformed. Check --format and --encoding.")
    with stage("write"):
        (folder / ASSIGNMENTS).write_parquet(fit.assignments, fit.stats.schema)
        for name, table in fit.tables.items():
            (folder / name).write_parquet(LocalBlocks([table]), table.schema)
    write_description(folder, job, fit, recorded, lambda own: report_page(own, fit.clusters, fit.sample))


def write_description(
    folder: Location, job: str, fit: Fit, recorded: dict[str, Any], page: Callable[[dict[str, Any]], str]
) -> None:
    """All but the assignments. `page` makes the report from the summary."""
    found = summarise(job, fit.stats, {"clusters": len(fit.clusters)} | fit.summary)
    with stage("write"):
        save_model(fit.model, folder / "model", found)
        (folder / CLUSTERS).write_bytes(json_bytes(fit.clusters))
    summary = _with_call(found, recorded)
    with stage("report"):
        (folder / REPORT).write_bytes(page(summary).encode())
    (folder / SUMMARY).write_bytes(json_bytes(summary))


def write_empty_run(folder: Location, job: str, recorded: dict[str, Any]) -> None:
    schema = pa.schema({columns.ID: pa.string(), columns.SKIP_REASON: pa.string()})
    (folder / ASSIGNMENTS).write_parquet(LocalBlocks([]), schema)
    (folder / CLUSTERS).write_bytes(json_bytes([]))
    summary = _with_call(summarise(job, AssignmentStats(), {"clusters": 0}), recorded)
    (folder / REPORT).write_bytes(report_page(summary, [], None).encode())
    (folder / SUMMARY).write_bytes(json_bytes(summary))


def summarise(job: str, stats: AssignmentStats, own: dict[str, Any]) -> dict[str, Any]:
    if stats.repeated_ids:
        warn(f"{stats.repeated_ids:,} rows repeat an earlier row's id. All are kept.")
    if cut := stats.flagged[columns.CUT]:
        warn(f"{cut:,} documents were cut at the length limit. --max-characters raises it.")
    journal = current_journal()
    return {
        "job": job,
        "rows": stats.rows,
        "skipped": dict(sorted(stats.skipped.items())),
        "truncated": cut,
        "repeated_ids": stats.repeated_ids,
        "converged": True,
        "iterations": 0,
        **own,
        "warnings": journal.warnings,
        "seconds": journal.seconds,
    }


def _with_call(summary: dict[str, Any], recorded: dict[str, Any]) -> dict[str, Any]:
    settings = {
        name: redact(own) if isinstance(own, str) else own for name, own in recorded["settings"].items()
    }
    return {MARK: __version__} | summary | recorded | {"settings": settings}
