"""One call on a stream: it adds its rows, and computes again only the window that is still open."""

from collections import Counter
from dataclasses import replace
from math import inf
from typing import Any

import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.engine.progress import log, stage, warn
from clustlib.engine.tables import conformed, spark_schema
from clustlib.errors import InputError, NoRows
from clustlib.io.names import find_column, name_key
from clustlib.io.source import Inputs, Source
from clustlib.methods.stream.fit import (
    assignment_schema,
    check_times,
    describe_stream,
    first_analyser,
    read_rows,
    stream_model,
)
from clustlib.methods.stream.model import WINDOW_START
from clustlib.methods.stream.timeline import (
    WINDOW,
    Arrivals,
    Timeline,
    window_numbers,
    with_count_windows,
)
from clustlib.methods.stream.topic_rows import topics_schema
from clustlib.methods.stream.tracker import Tracker
from clustlib.runs.results import write_description
from clustlib.runs.stream import open_windows, revising
from clustlib.runs.stream.folder import StreamFolder
from clustlib.runs.stream.ledger import WINDOWS, Ledger
from clustlib.runs.stream.page import stream_page
from clustlib.settings.stream import StreamSettings
from clustlib.text.analysis import Analyser
from clustlib.text.survey import with_longer_lists


def add_to_stream(
    folder: StreamFolder, source: Source | None, settings: StreamSettings, recorded: dict[str, Any]
) -> None:
    """`source` is None where the input has no rows. `recorded` are further entries of the summary."""
    ledger = folder.ledger
    lasting, inputs = _lasting(ledger, source, settings)
    analyser = with_longer_lists(Analyser.from_json(ledger.text), settings) if ledger else None
    settings = replace(settings, date_order=settings.date_order or (ledger and ledger.date_order) or None)
    with stage("read"):
        arrivals = Arrivals(Timeline.of(LocalBlocks([])), settings.date_order)
        if source:
            arrivals = read_rows(source, inputs, settings, folder.rows_by_window())
        given = arrivals.timeline
        check_times(arrivals, settings, is_first=not ledger)
        _check_gap(ledger, given, settings)

    with stage("compare"):
        held, first, removed = open_windows.reopened(folder, given, settings)
        tables, repeats = revising.new_rows(folder, given, held.tables, first, settings)
        through = ledger.through if ledger else 0
        if settings.window_size:
            start = through if not ledger or ledger.open is None else ledger.open
            tables = with_count_windows(tables, start, through, settings.window_size)
        new = Timeline.of(tables) if repeats or settings.window_size else given
        changes, gone = revising.remove_unlisted(folder, given, first, settings)
        schema = new.tables.union(held.tables).reduce(_row_schema, lambda one, _: one, pa.schema([]))
        late = new.between(-inf, first - 1)
        current, first = open_windows.to_compute(
            held, new.between(first, inf), first, removed, schema, settings
        )
        if ledger:
            folder.drop_from(int(first))

    if not analyser or (current.counts.rows and not folder.of_kind(WINDOWS)):
        analyser = first_analyser(current, settings)
    tracker, stored = Tracker(folder.state(), analyser, settings), assignment_schema(schema, settings)
    tracker.track(current, lambda batch: folder.add(batch, tracker.state, stored))
    opened = open_windows.keep_open(folder, current, first, schema, settings)
    newest, through = _extent(ledger, new, settings)

    with stage("write"):
        if changes or late.counts.rows:
            model = stream_model(tracker, inputs, _topics_of(folder, newest, settings))
            revising.recount(folder, changes, model, settings)
            revising.add_late(folder, late, model, stored, settings)
        revising.revise_undated(folder, new, stored)
    counts = {"late": late.counts.total, "already_stored": repeats, "outside_range": arrivals.outside}
    counts["removed"] = removed + gone
    _announce(counts, bool(source and source.id_column))
    fit = describe_stream(tracker, inputs, _topics_of(folder, newest, settings), newest)
    skipped = sum((Counter(part.skipped) for part in folder.parts), Counter[str]())
    whole = replace(fit.stats, rows=sum(part.rows for part in folder.parts), skipped=skipped)
    call = {"from": settings.show(min(new.counts.rows, default=newest)), "rows": new.counts.total}
    summary = fit.summary | counts | {"through": settings.show(through), "call": call}
    recorded = recorded | {"content_columns": list(inputs.text)}
    fit = replace(fit, stats=whole, summary=summary)
    write_description(
        folder.staged, "stream", fit, recorded, lambda own: stream_page(folder, fit, own, settings)
    )
    with stage("commit"):
        folder.commit(
            Ledger(folder.serial, lasting, analyser.to_json(), arrivals.date_order, newest, through, opened)
        )


def _lasting(
    ledger: Ledger | None, source: Source | None, settings: StreamSettings
) -> tuple[dict[str, Any], Inputs]:
    """What may not change between calls, and the columns of the text."""
    lasting = settings.lasting()
    if source:
        known = ledger.settings["text_column"] if ledger and not source.settings.text_column else []
        found = tuple(filter(None, (find_column(name, source.columns) for name in known)))
        inputs = Inputs(found) if found and len(found) == len(known) else source.text_inputs()
        source.store_as(dict(own.rsplit(" ", 1) for own in ledger.settings["keep_columns"]) if ledger else {})
        lasting["id_column"] = source.settings.id_column and name_key(source.settings.id_column)
        kept = spark_schema(pa.schema((name, source.type_of(own)) for name, own in source.kept_names.items()))
        lasting["keep_columns"] = [f"{own.name} {own.dataType.simpleString()}" for own in kept]
        lasting["text_column"] = list(map(name_key, inputs.text))
    elif ledger:
        if not settings.replaced:
            warn("The input has no rows, so the stream stays as it was.")
        lasting, inputs = ledger.settings | lasting, Inputs(tuple(ledger.settings["text_column"]))
    else:
        raise NoRows
    if ledger:
        ledger.refuse_changes(lasting)
    return lasting, inputs


def _check_gap(ledger: Ledger | None, given: Timeline, settings: StreamSettings) -> None:
    if not ledger or settings.window_size:
        return
    show, start = settings.calendar.show, settings.bounds[0]
    resume = show(settings.calendar.floor(ledger.through))
    if start is not None and start > ledger.through:
        raise InputError(
            f"This would leave a gap: the stream has run up to {show(ledger.through)}, and this "
            f"call starts at {show(start)}. Run the missing windows first, or give --start {resume}."
        )
    if start is None and (first := min(given.counts.rows, default=0)) > ledger.through:
        warn(f"No row lies from {resume} until {show(first)}; those windows count as empty.")


def _row_schema(table: pa.Table) -> pa.Schema:
    """What the state keeps of a row."""
    return table.select([*columns.without_internal(table).column_names, columns.TEXT, WINDOW]).schema


def _extent(ledger: Ledger | None, new: Timeline, settings: StreamSettings) -> tuple[int, int]:
    """The newest window, and the instant or the number of rows up to which the stream has run."""
    reached = [(ledger.newest, ledger.through)] if ledger and not settings.replay_from else []
    if (end := settings.bounds[1]) is not None:
        reached.append((settings.calendar.floor(end - 1), end))
    elif new.counts.rows:
        last, rows = max(new.counts.rows), new.counts.total + (ledger.through if ledger else 0)
        reached.append((last, rows if settings.window_size else settings.calendar.after(last)))
    if not reached:
        raise InputError("No row with a usable time lies in the windows from --replay-from on.")
    return max(reached)


def _topics_of(folder: StreamFolder, window: int, settings: StreamSettings) -> pa.Table:
    schema = topics_schema(settings)
    tables = (
        conformed(folder.topics(part), schema)
        for part in folder.overlapping(window, window)
        if part.has_topics
    )
    topics = pa.concat_tables([schema.empty_table(), *tables])
    return topics.filter(window_numbers(topics[WINDOW_START]) == window)


def _announce(counts: dict[str, int], has_ids: bool) -> None:
    if counts["already_stored"]:
        alike = f"{counts['already_stored']:,} rows are stored already"
        if has_ids:
            log.info("%s.", alike)
        else:
            warn(
                f"{alike}, going by their time and text. "
                "With --id-column, rows that are only alike are all added."
            )
    messages = {
        "late": "rows are late for their windows, and join the topics that those have.",
        "outside_range": "rows lie before --start or from --end on, and are not added.",
        "removed": "rows that the stream held are not in the input that replaces them, and are removed.",
    }
    for name, message in messages.items():
        if counts[name]:
            warn(f"{counts[name]:,} {message}")
