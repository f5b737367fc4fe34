"""The passes that fit a table: sample, choose the columns, count the categories, then fit every check."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import stage, warn
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.io.source import Inputs
from clustlib.kernels.arrays import Sparse
from clustlib.methods.anomalies import reasons
from clustlib.methods.anomalies.categories import Category, count_categories
from clustlib.methods.anomalies.choosing import Choice, choose_columns
from clustlib.methods.anomalies.clocks import Clock
from clustlib.methods.anomalies.duplicates import Signatures, find_duplicates, signatures
from clustlib.methods.anomalies.measures import judge
from clustlib.methods.anomalies.measures_fit import (
    FARTHEST,
    Encoded,
    Encoder,
    fit_measures,
    shuffled_by_value,
)
from clustlib.methods.anomalies.pairs import MOST_CELLS, Pair, PairCheck, added_counts, choose_pairs
from clustlib.methods.anomalies.records import Layout, Records, working_name
from clustlib.methods.anomalies.sampling import sample_table, with_hashes
from clustlib.methods.anomalies.scoring import ScoredInput, require_rows
from clustlib.methods.anomalies.table_scorer import TableScorer, filled_rows, spread_vectors
from clustlib.methods.topics.projector import given_dimensions
from clustlib.settings.anomalies import AnomalySettings

MOST_COLUMNS = 2048
# Columns of each sort that are tried with the others, so that the work stays linear in a wide table's.
_MOST_GROUPINGS, _MOST_TIMES, _MOST_REFERENCES = 24, 4, 4
_SHOWN_ROWS, _SHOWN_COLUMNS = 2000, 8


class NoNumbers(Exception):
    """The table has no numeric column, and its free text is the better thing to score."""


class Digest(NamedTuple):
    """All that the later passes need of a block, so that its cells are read only once for them."""

    encoded: Encoded
    pair_counts: list[Sparse]
    signatures: Signatures


def fit_table(
    stored: Blocks[pa.Table], inputs: Inputs, settings: AnomalySettings, text: Sequence[str]
) -> ScoredInput:
    with stage("read"):
        hashed = stored.map(partial(with_hashes, sorted(inputs.others)))
        sample, rows = sample_table(hashed, settings.sample_rows, settings.seed)
    require_rows(rows)
    vector = (inputs.others[columns.VECTOR], given_dimensions(sample)) if settings.vector_column else ("", 0)
    names = [f"{vector[0]}[{place}]" for place in range(vector[1])] or list(inputs.others.values())
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{len(names):,} columns are over the limit of {MOST_COLUMNS:,}. Choose fewer.")
    tables, sample = stored.map(lambda table: spread_vectors(table, *vector)), spread_vectors(sample, *vector)
    with stage("columns"):
        named = sample.select(map(working_name, names)).rename_columns(names)
        asked = replace(settings, vector_column=None, columns=tuple(names)) if vector[1] else settings
        choice = choose_columns(named, rows, asked)
        if not choice.numeric and set(text) - set(choice.categorical):
            raise NoNumbers
        # By name, so that the order of the columns changes nothing.
        categories = dict(sorted(_varied_categories(tables, choice, settings).items()))
        layout = Layout(dict(sorted(choice.numeric.items())), categories, _clocks(named, choice, settings))
    records = Records(layout, sample)
    scorer, summary = _fit_checks(tables, rows, records, choice, settings)
    if not vector[1]:
        read = [*choice.numeric, *choice.categorical, *choice.times]
        read += [check.rule.witness for check in scorer.duplicates if check.rule.witness]
        inputs = Inputs(others={working_name(name): name for name in read})
    shown, keywords = _describe(scorer, sample[:_SHOWN_ROWS], [*choice.numeric, *choice.categorical])
    scorer, summary = replace(scorer, vector=vector), summary | {"columns": asdict(choice)}
    return ScoredInput(scorer, inputs, stored.map(scorer.score), shown, keywords, summary)


def _varied_categories(
    tables: Blocks[pa.Table], choice: Choice, settings: AnomalySettings
) -> dict[str, Category]:
    """Count the categorical columns, and move the constant ones to `left_out`."""
    counted = count_categories(tables, [working_name(name) for name in choice.categorical])
    categories = {}
    for name, category in zip(choice.categorical, counted, strict=True):
        # A constant column that was asked for is kept, so that a new value in it is noticed later.
        if len(category.values) > 1 or name in settings.categorical_columns:
            categories[name] = category
        else:
            choice.left_out[name] = "constant" if category.values != [""] else "empty"
    choice.categorical = list(categories)
    if not choice.numeric and not categories:
        raise InputError(
            f"No column can be scored. {' '.join(choice.lines())}.\n"
            "Name the columns with --columns or --categorical-columns, or the text with --text-column."
        )
    return categories


def _clocks(sample: pa.Table, choice: Choice, settings: AnomalySettings) -> dict[str, Clock]:
    """Move the times that tell neither hours nor weekdays to `left_out`."""
    tried = sorted(choice.times) if settings.rule == "ensemble" else []
    fitted = [(name, Clock.fit(sample[name], settings.timezone)) for name in tried]
    clocks = dict([(name, own) for name, own in fitted if own.has_hours or own.has_dates][:_MOST_TIMES])
    choice.left_out |= {name: "times" for name in choice.times if name not in clocks}
    choice.times = [name for name in choice.times if name in clocks]
    return clocks


def _fit_checks(
    tables: Blocks[pa.Table], rows: int, sample: Records, choice: Choice, settings: AnomalySettings
) -> tuple[TableScorer, dict[str, Any]]:
    layout, ensemble = sample.layout, settings.rule == "ensemble"
    groupings = sorted(layout.categories, key=lambda name: len(layout.categories[name].values))[
        :_MOST_GROUPINGS
    ]
    references = sorted(choice.references)[:_MOST_REFERENCES]
    with stage("peers"):
        numbered = shuffled_by_value(sample, settings.seed)
        encoder = Encoder.fit(numbered, groupings, settings) if layout.decimals else None
        pairs = choose_pairs(sample, groupings, settings.peer_columns) if ensemble else []
    digests = tables.map(partial(_digest, layout, encoder, pairs, references if ensemble else None)).cache()
    scorer, summary = TableScorer(layout, None), dict[str, Any]()
    if encoder:
        measures, summary = fit_measures(encoder, digests.map(lambda own: own.encoded), numbered, settings)
        scorer = replace(scorer, measures=measures)
    if pairs:
        with stage("pairs"):
            scorer = replace(scorer, pairs=_pair_checks(digests, pairs))
    if ensemble:
        with stage("duplicates"):
            found = find_duplicates(digests.map(lambda own: own.signatures), rows, sample, references)
        scorer = replace(scorer, duplicates=found)
    return scorer, summary


def _digest(
    layout: Layout, encoder: Encoder | None, pairs: list[Pair], references: list[str] | None, table: pa.Table
) -> Digest:
    usable = columns.usable(table)
    records = Records(layout, table if usable.all() else table.filter(usable))
    found, filled = {} if references is None else signatures(records, references), filled_rows(records)
    return Digest(
        encoder.encode(records) if encoder else (np.zeros(0), np.zeros(0)),
        [pair.count(records) for pair in pairs],
        {name: own[filled] for name, own in found.items()},
    )


def _pair_checks(digests: Blocks[Digest], pairs: list[Pair]) -> list[PairCheck]:
    totals: list[Any] = digests.reduce(
        lambda own: list[Any](own.pair_counts), lambda *both: list(map(added_counts, *both))
    )
    checks = []
    for pair, counts in zip(pairs, totals, strict=True):
        if counts is None:
            warn(f"{pair.group!r} and {pair.outcome!r} have over {MOST_CELLS:,} pairings: not judged.")
        elif counts.nnz:
            checks.append(PairCheck.of(pair, counts))
    return checks


def _describe(scorer: TableScorer, sample: pa.Table, names: list[str]) -> tuple[Rows, list[list[str]]]:
    """The sample as the report shows it, least strange first, and what sets each cluster apart."""
    batch, records, names = scorer.score(sample), Records(scorer.layout, sample), names[:_SHOWN_COLUMNS]
    cells = [
        pc.take(*records.values[name]) if name in records.values else records.column(name) for name in names
    ]
    excerpts = [reasons.excerpt(names, row) for row in zip(*(own.to_pylist() for own in cells), strict=True)]
    table = pa.table(
        {columns.ID: sample[columns.ID], columns.CLUSTER: batch.clusters, columns.EXCERPT: excerpts}
    )
    order = np.argsort(batch.scores, kind="stable")
    if (measures := scorer.measures) is None:
        return Rows.without_vectors(table).take(order), [[]]
    points = np.clip(measures.scaling.scale(judge(measures.quantities, records).numbers), -FARTHEST, FARTHEST)
    return Rows(table, points).take(order), reasons.cluster_traits(
        list(scorer.layout.decimals), measures.ranges
    )
