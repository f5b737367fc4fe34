"""What every run folder holds, written from a finished `Fit`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession

from clustlib import __version__
from clustlib.engine import columns
from clustlib.engine.files import Location
from clustlib.engine.frames import Feed
from clustlib.engine.parquet import write_parquet
from clustlib.engine.progress import current_journal, log, stage, warn
from clustlib.errors import InputError, redact
from clustlib.io.direct import direct_blocks
from clustlib.io.models import json_bytes
from clustlib.io.source import Source, open_source
from clustlib.methods.inputs import as_expected, input_columns
from clustlib.methods.model import Fit, Inputs, save_model
from clustlib.methods.tally import Tally
from clustlib.report.page import report_page
from clustlib.runs.folder import MARK, SUMMARY, RunFolder
from clustlib.settings.base import Settings
from clustlib.settings.common import InputSettings, OutputSettings

# A kept column with one of these names is written as `input_NAME`.
_RESULT_COLUMNS = {
    *("id", "cluster", "skip_reason", "duplicate_group", "is_novel", "membership", "memberships", "distance"),
    *("window_start", "similarity", "score", "is_anomaly", "reason", "features"),
}


@contextmanager
def open_run(
    spark: SparkSession, source: InputSettings, output: OutputSettings
) -> Iterator[tuple[Source, Location]]:
    """The input, and a folder that is published as the run if the block succeeds."""
    folder = RunFolder(Location(spark, output.output), output.overwrite)
    folder.check(source.input)
    with open_input(spark, source) as rows, folder.staging() as staged:
        yield rows, staged


def open_input(spark: SparkSession, settings: InputSettings) -> Source:
    with stage("open"):
        source = open_source(spark, settings)
    for note in source.notes:
        warn(note)
    return source


def text_inputs(source: Source, vector_column: str | None = None) -> Inputs:
    others = {columns.VECTOR: source.column(vector_column)} if vector_column else {}
    return Inputs(tuple(source.text_columns()), others)


def working_frame(source: Source, inputs: Inputs, more: dict[str, Column] | None = None) -> DataFrame:
    """`id`, `skip_reason`, the kept columns, and the working columns that a model with these inputs reads."""
    if inputs.text:
        log.info("Text: %s. Ids: %s.", " + ".join(inputs.text), source.id_column or "file and row number")
    working = input_columns(inputs) | (more or {})
    kept = [_kept_name(name, source.kept) for name in source.kept]
    return as_expected(source.select(**working).toDF(columns.ID, columns.SKIP_REASON, *kept, *working))


def _kept_name(name: str, kept: list[str]) -> str:
    if name.lower() in _RESULT_COLUMNS:
        while name in kept:
            name = f"input_{name}"
    return name


def working_feed(source: Source, inputs: Inputs) -> Feed:
    frame = working_frame(source, inputs)
    return Feed(frame, direct_blocks(source, frame, inputs.text, inputs.others))


def write_run(folder: Location, job: str, fit: Fit, settings: Sequence[Settings]) -> dict[str, Any]:
    """Write all but `_SUCCESS`, and return the summary."""
    if fit.tally.skipped["malformed"] == fit.tally.rows:
        raise InputError("Every row of the input is malformed. Check --format and --encoding.")
    with stage("write"):
        write_parquet(fit.assignments, folder / "assignments", fit.tally.schema)
        save_model(fit.model, folder / "model")
        (folder / "clusters.json").write_bytes(json_bytes(fit.clusters))
    summary = summarise(job, fit.tally, len(fit.clusters), fit.summary, settings)
    with stage("report"):
        (folder / "report.html").write_bytes(report_page(summary, fit.clusters, fit.sample).encode())
    (folder / SUMMARY).write_bytes(json_bytes(summary))
    return summary


def summarise(
    job: str, tally: Tally, clusters: int, own: dict[str, Any], settings: Sequence[Settings]
) -> dict[str, Any]:
    if tally.repeated_ids:
        warn(f"{tally.repeated_ids:,} rows repeat an earlier row's id. All are kept.")
    if cut := tally.flagged[columns.CUT]:
        warn(f"{cut:,} documents were cut at the length limit. --max-characters raises it.")
    journal = current_journal()
    return {
        MARK: __version__,
        "job": job,
        "rows": tally.rows,
        "skipped": dict(sorted(tally.skipped.items())),
        "truncated": cut,
        "repeated_ids": tally.repeated_ids,
        "clusters": clusters,
        "converged": True,
        "iterations": 0,
        **own,
        "warnings": journal.warnings,
        "settings": {name: _redacted(value) for group in settings for name, value in asdict(group).items()},
        "seconds": journal.seconds,
    }


def _redacted(value: Any) -> Any:
    return redact(value) if isinstance(value, str) else value
