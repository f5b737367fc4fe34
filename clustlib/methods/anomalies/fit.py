"""From the user's columns to a finished fit: table or text, the threshold, and the strangest rows."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, add
from clustlib.engine.progress import stage, warn
from clustlib.errors import InputError
from clustlib.io.names import listed, resolve_column, usual_text_columns
from clustlib.io.source import Inputs, Source
from clustlib.kernels.arrays import Array
from clustlib.kernels.outlier_scores import histogram_threshold, score_histogram
from clustlib.methods.anomalies.model import AnomalyModel
from clustlib.methods.anomalies.records import working_name
from clustlib.methods.anomalies.scoring import DEFAULT_THRESHOLD, IS_ANOMALY, KIND, REASON, SCORE, ScoredInput
from clustlib.methods.anomalies.table_fit import NoNumbers, fit_table
from clustlib.methods.anomalies.text_scorer import fit_text
from clustlib.methods.model import Fit
from clustlib.methods.stats import assignment_stats
from clustlib.methods.topics.describe import examples
from clustlib.settings.anomalies import AnomalySettings
from clustlib.text.duplicates import tables_with_duplicates
from clustlib.text.keywords import topic_name
from clustlib.text.masking import masked_id

TOP_ROWS, TOP_OF_A_KIND = 100, 10  # so that many of one kind do not hide the others
_SCORE_EDGES = 2 ** np.arange(-4, 6.01, 0.125)  # of the summary's histogram, in thresholds


def fit_anomalies(source: Source, settings: AnomalySettings) -> Fit:
    available, id_column = source.columns, source.id_column
    text = source.text_columns() if source.settings.text_column else ()
    settings = _with_exact_names(settings, available)
    chosen = settings.columns or settings.categorical_columns
    if text and chosen:
        raise InputError("Give either --text-column, or --columns, --categorical-columns and --peer-columns.")
    rest = [name for name in available if name not in settings.exclude_columns]
    usual_text = () if chosen else tuple(usual_text_columns(rest))
    vector = {columns.VECTOR: settings.vector_column} if settings.vector_column else {}
    if settings.encoder and not (text := text or usual_text):
        raise InputError("--encoder reads text, not numbers or categories. Name the text with --text-column.")
    fitted = None
    if not text and not (vector and usual_text):
        names = settings.columns or [name for name in rest if name != id_column]
        others = {working_name(name): name for name in (*names, *settings.categorical_columns)}
        if not others:
            raise InputError(
                f"The input has no column to score beside its ids and the excluded. {listed(available)}"
            )
        inputs = Inputs(others=vector or others)
        with suppress(NoNumbers):
            fitted = fit_table(source.tables(inputs), inputs, settings, usual_text)
    if fitted is None:
        inputs = Inputs(tuple(text) or usual_text, vector)
        fitted = fit_text(source.tables(inputs), inputs, settings)
    return _finish(fitted, settings)


def _with_exact_names(settings: AnomalySettings, available: Sequence[str]) -> AnomalySettings:
    def exact(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(resolve_column(name, available) for name in names)

    return replace(
        settings,
        columns=exact(settings.columns),
        exclude_columns=exact(settings.exclude_columns),
        categorical_columns=tuple(
            dict.fromkeys(exact((*settings.categorical_columns, *settings.peer_columns)))
        ),
        peer_columns=tuple(dict.fromkeys(exact(settings.peer_columns))),
        vector_column=settings.vector_column and resolve_column(settings.vector_column, available),
    )


def _finish(fitted: ScoredInput, settings: AnomalySettings) -> Fit:
    threshold = DEFAULT_THRESHOLD
    if settings.contamination:
        with stage("threshold"):
            histogram = fitted.batches.reduce(lambda batch: score_histogram(batch.usable_scores()))
        threshold = histogram_threshold(histogram, settings.contamination)
    scored = fitted.batches.map(lambda batch: _slim(batch.assignments(threshold))).cache()
    with stage("score"):
        top, (counts, kinds) = scored.reduce(
            lambda table: (_strangest(table), (_score_counts(table, threshold), _kind_counts(table))),
            lambda left, right: (_strangest(pa.concat_tables([left[0], right[0]])), add(left[1], right[1])),
        )
        assignments = _with_reposts(scored) if fitted.inputs.text else scored
        stats = assignment_stats(assignments)
    labels = fitted.sample.column(columns.CLUSTER)
    clusters = [
        {
            "cluster": label,
            "name": topic_name(fitted.keywords[label]),
            **stats.size_entries(label),
            "keywords": fitted.keywords[label],
            "examples": _masking_ids(examples(fitted.sample.table, np.flatnonzero(labels == label))),
        }
        for label in sorted(stats.sizes, key=lambda label: (-stats.sizes[label], label))
    ]
    flagged, rows = stats.flagged[IS_ANOMALY], int(counts.sum())
    if flagged > rows / 2:
        warn(f"The run is degenerate: {flagged / rows:.0%} of the rows are flagged.")
    summary = fitted.summary | _score_summary(top, counts, threshold) | {"anomalies": flagged}
    summary["anomaly_kinds"] = dict(sorted(kinds.items(), key=lambda kind: (-kind[1], kind[0])))
    return Fit(
        AnomalyModel(fitted.inputs, fitted.scorer, threshold, clusters),
        assignments,
        stats,
        clusters,
        summary,
        fitted.sample,
    )


def _slim(table: pa.Table) -> pa.Table:
    """Without the scored values, which would be most of the cache."""
    wanted = (
        (columns.HASH, columns.SKETCH, columns.CUT, columns.EXCERPT)
        if columns.SKETCH in table.column_names
        else ()
    )
    return table.select([*columns.without_internal(table).column_names, *wanted])


def _with_reposts(scored: Blocks[pa.Table]) -> Blocks[pa.Table]:
    return tables_with_duplicates(scored.map(lambda table: table.drop_columns(columns.EXCERPT)))


def _strangest(table: pa.Table) -> pa.Table:
    shown = (columns.ID, columns.CLUSTER, SCORE, IS_ANOMALY, REASON, KIND, columns.EXCERPT)
    flagged = table.select([name for name in shown if name in table.column_names]).filter(
        pc.field(IS_ANOMALY)
    )
    flagged = flagged.sort_by([(SCORE, "descending"), (columns.ID, "ascending")])
    kinds = flagged[KIND].to_numpy()
    firsts = [np.flatnonzero(kinds == kind)[:TOP_OF_A_KIND] for kind in set(kinds)]
    return flagged.take(np.unique(np.concatenate([np.arange(min(len(flagged), TOP_ROWS)), *firsts])))


def _kind_counts(table: pa.Table) -> Counter[str]:
    return Counter(table[KIND].drop_null().to_pylist())


def _score_counts(table: pa.Table, threshold: float) -> Array:
    scores = table[SCORE].drop_null().to_numpy() / threshold
    return np.histogram(np.clip(scores, *_SCORE_EDGES[[0, -1]]), _SCORE_EDGES)[0]


def _score_summary(top: pa.Table, counts: Array, threshold: float) -> dict[str, Any]:
    names = [name.removeprefix(columns.INTERNAL) for name in top.column_names]
    return {
        "threshold": threshold,
        "score_histogram": {"edges": (_SCORE_EDGES * threshold).round(5).tolist(), "counts": counts.tolist()},
        "top_anomalies": _masking_ids(top.rename_columns(names).drop_columns(IS_ANOMALY).to_pylist()),
    }


def _masking_ids(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row | {columns.ID: masked_id(row[columns.ID])} for row in rows]
