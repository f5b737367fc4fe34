"""A run's agreement with true labels. Rows are joined by id, and only their counts reach the driver."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.files import Location
from clustlib.engine.rows import joined_by_key
from clustlib.engine.strings import as_texts, hash_strings
from clustlib.errors import InputError
from clustlib.io.reader import parquet_files, read_parquet
from clustlib.io.source import Inputs, Source
from clustlib.report.metrics import anomaly_metrics, cluster_metrics
from clustlib.runs.folder import ASSIGNMENTS

_MOST_PAIRS, _MOST_LABELS = 1_000_000, 5000  # a column with more holds ids or free text


def evaluate(folder: Location, source: Source, label_column: str, driver_rows: int) -> dict[str, Any]:
    wanted = [columns.ID, columns.CLUSTER, "score", "is_anomaly"]
    rows, schema = read_parquet(parquet_files(folder / ASSIGNMENTS), wanted, driver_rows)
    if columns.CLUSTER not in schema.names:
        raise InputError("This run has no clusters or scores to evaluate.")
    labels = source.tables(Inputs(others={"label": source.column(label_column)})).map(_labelled)
    pairs = joined_by_key(rows, labels, lambda table: hash_strings(table[columns.ID]))
    table = pairs.flat_map(lambda pair: _with_labels(*pair)).reduce(
        _totals, lambda *both: _totals(pa.concat_tables(both))
    )
    labelled = table.drop_null()
    if not labelled.num_rows:
        raise InputError(
            "No id of the run has a label in the input. Give the run's own input and --id-column."
        )
    found = {name: labelled[name].to_numpy() for name in labelled.column_names}
    count = int(found["count"].sum())
    scores = (_anomalies if "is_anomaly" in schema.names else _clusters)(found)
    scores |= {"rows": count, "unlabelled": int(table["count"].to_numpy().sum()) - count}
    return {name: round(value, 6) for name, value in scores.items()}


def _labelled(table: pa.Table) -> pa.Table:
    labels = pc.utf8_trim_whitespace(as_texts(table["label"]))
    return pa.table({columns.ID: table[columns.ID], "label": labels}).filter(pc.field("label") != "")


def _with_labels(rows: pa.Table, labels: pa.Table | None) -> Iterator[pa.Table]:
    """Skipped rows count as one more cluster, or as the least strange. Scores are ranked to five digits."""
    own = pa.nulls(len(rows), pa.string())
    if labels:
        distinct = labels.group_by([columns.ID, "label"]).aggregate([])
        indices = pc.index_in(rows[columns.ID], distinct[columns.ID])
        if pc.is_in(distinct[columns.ID], rows[columns.ID]).to_numpy().sum() > len(
            indices.drop_null().unique()
        ):
            raise InputError(
                "Some ids repeat with different labels. Run and evaluate with a unique --id-column."
            )
        own = distinct["label"].take(indices)
    results = {"cluster": rows[columns.CLUSTER].fill_null(-1)}
    if "is_anomaly" in rows.column_names:
        ranks = np.arcsinh(rows["score"].fill_null(-1e300).to_numpy()).round(5)
        results = {"rank": ranks, "flag": rows["is_anomaly"].fill_null(False)}
    yield pa.table({"label": own} | results | {"count": np.ones(len(rows), np.int64)})


def _totals(table: pa.Table) -> pa.Table:
    totals = table.group_by(table.column_names[:-1]).aggregate([("count", "sum")])
    if len(totals) > _MOST_PAIRS:
        raise InputError(f"There are over {_MOST_PAIRS:,} pairs of label and result. Check --label-column.")
    return totals.rename_columns(table.column_names)


def _clusters(found: dict[str, Any]) -> dict[str, Any]:
    labels, clusters = np.unique(found["label"]), np.unique(found["cluster"])
    if len(labels) > _MOST_LABELS:
        raise InputError(
            f"The label column has over {_MOST_LABELS:,} different values. Check --label-column."
        )
    counts = {"labels": len(labels), "clusters": int((clusters >= 0).sum())}
    return cluster_metrics(found["label"], found["cluster"], found["count"]) | counts


def _anomalies(found: dict[str, Any]) -> dict[str, Any]:
    names = np.char.lower(found["label"].astype(str))
    truth = np.isin(names, ["1", "1.0", "true", "yes"])
    if truth.all() or not truth.any() or not np.isin(names[~truth], ["0", "0.0", "false", "no"]).all():
        raise InputError(
            "To evaluate anomalies the labels must be 1 or true for some rows, 0 or false for the rest."
        )
    return anomaly_metrics(truth, found["rank"], found["flag"], found["count"])
