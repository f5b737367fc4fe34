"""`clustlib stream` from end to end: one call adds its windows to the folder."""

import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, SparkSession

from clustlib.engine.blocks import DriverBlocks
from clustlib.engine.files import Location
from clustlib.engine.progress import log, stage, warn
from clustlib.io.columns import quoted
from clustlib.io.models import json_bytes
from clustlib.io.names import name_key
from clustlib.io.source import Source
from clustlib.methods.model import Fit, Inputs, save_model
from clustlib.methods.stream.fit import finish_fit, first_analyser, undated_rows
from clustlib.methods.stream.timeline import TIME, Census, Timeline, open_timeline, window_column
from clustlib.methods.stream.tracker import Tracker
from clustlib.report.stream_table import stream_table
from clustlib.runs.folder import SUMMARY
from clustlib.runs.results import open_input, summarise, text_inputs, working_frame
from clustlib.runs.stream_folder import StreamFolder, open_stream
from clustlib.runs.stream_ledger import Call, Ledger, plan_counted, plan_timed
from clustlib.runs.stream_report import stream_report
from clustlib.settings.common import InputSettings, OutputSettings
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser
from clustlib.text.survey import read_tokeniser
from clustlib.text.wordlists import function_words


def run(spark: SparkSession, reading: InputSettings, output: OutputSettings, settings: StreamSettings) -> str:
    # Spark's files and the driver's share a folder, so they must store times alike.
    spark.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
    with ExitStack() as stack:
        folder = stack.enter_context(
            open_stream(Location(spark, output.output), output.overwrite, reading.input)
        )
        source = stack.enter_context(open_input(spark, reading))
        inputs = text_inputs(source)
        frame = _frame(source, inputs, settings)
        lasting = _lasting(frame, settings) | {"text_column": list(map(name_key, inputs.text))}
        if folder.ledger:
            folder.ledger.refuse_changes(lasting)
            settings = replace(settings, date_order=settings.date_order or folder.ledger.date_order)
        with stage("read"):
            timeline, call = stack.enter_context(_planned(frame, folder, settings))
        tracker = _track(folder, timeline, call, settings)
        fit = finish_fit(tracker, inputs, call.newest)
        summary = _stage_results(folder, fit, call, reading, settings)
        ledger = Ledger(folder.serial, lasting, tracker.analyser.to_json(), timeline.date_order, call)
        with stage("commit"):
            folder.commit(ledger)
    return stream_table(summary, fit.clusters)


def _frame(source: Source, inputs: Inputs, settings: StreamSettings) -> DataFrame:
    """`id`, `skip_reason`, the kept columns, the text and `TIME`."""
    if not settings.time_column:
        return working_frame(source, inputs, {TIME: source.file_order()})
    log.info("Windows: %s in %s.", settings.window, settings.timezone)
    return working_frame(source, inputs, {TIME: quoted(source.column(settings.time_column))})


def _lasting(frame: DataFrame, settings: StreamSettings) -> dict[str, Any]:
    """What may not change between calls. Word lists count by their content, wherever the files lie."""
    words = read_tokeniser(frame.sparkSession, settings)
    lists = {"user_dict": words.user_words, "stopwords": sorted({*words.stop_words} - {*function_words()})}
    described = {
        name: f"a list of {len(found)} with checksum {zlib.crc32(' '.join(found).encode()):08x}"
        if found
        else None
        for name, found in lists.items()
    }
    kept = [f"{own.name} {own.dataType.simpleString()}" for own in frame.schema.fields[2:-2]]
    return settings.lasting() | described | {"keep_columns": kept}


@contextmanager
def _planned(
    frame: DataFrame, folder: StreamFolder, settings: StreamSettings
) -> Iterator[tuple[Timeline, Call]]:
    last = folder.ledger.call if folder.ledger else None
    with ExitStack() as stack:
        if last and None not in settings.bounds and frame.isEmpty():
            timeline = Timeline(DriverBlocks([]), Census(), settings.date_order)
        else:
            timeline = stack.enter_context(open_timeline(frame, settings))
        if settings.window_size:
            call = plan_counted(last, timeline.census)
            yield timeline.later_by(call.first), call
        else:
            yield timeline, plan_timed(last, folder.was_interrupted, timeline.census, settings)


def _track(folder: StreamFolder, timeline: Timeline, call: Call, settings: StreamSettings) -> Tracker:
    """Stage the call's windows after those that the folder keeps."""
    with stage("restore"):
        state = folder.keep_before(call.first, window_column(np.array([call.first]), settings)[0], settings)
        if folder.ledger and (folder.parts or not timeline.census.rows):
            analyser = Analyser.from_json(folder.ledger.text)
        else:
            analyser = first_analyser(folder.target.spark, timeline, settings)
    tracker = Tracker(state, analyser, settings)
    for batch in tracker.batches(timeline):
        with stage("write"):
            folder.add(batch, tracker.state)
    if count := timeline.census.undated:
        example = f", such as {timeline.census.unread[0]!r}" if timeline.census.unread else ""
        warn(f"{count:,} rows have no readable time{example}. They are kept as skipped.")
        with stage("write"):
            folder.add_undated(*undated_rows(timeline, settings), call.first)
    return tracker


def _stage_results(
    folder: StreamFolder, fit: Fit, call: Call, reading: InputSettings, settings: StreamSettings
) -> dict[str, Any]:
    """Stage the files that describe the newest window, and return the summary."""
    show = settings.show
    skipped = sum((Counter(part.skipped) for part in folder.parts), Counter[str]())
    whole = replace(fit.tally, rows=sum(part.rows for part in folder.parts), skipped=skipped)
    own = fit.summary | {
        "through": show(call.through),
        "call": {"from": show(call.first), "rows": fit.tally.rows},
    }
    with stage("write"):
        save_model(fit.model, folder.staged / "model")
        (folder.staged / "clusters.json").write_bytes(json_bytes(fit.clusters))
    summary = summarise("stream", whole, len(fit.clusters), own, (reading, settings))
    with stage("report"):
        (folder.staged / "report.html").write_bytes(stream_report(folder, fit, summary, settings).encode())
    (folder.staged / SUMMARY).write_bytes(json_bytes(summary))
    return summary
