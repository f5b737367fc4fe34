import json
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from clustlib.engine.files import Location
from clustlib.engine.progress import stage
from clustlib.errors import InputError
from clustlib.io.columns import quoted
from clustlib.io.typed import read_own_parquet
from clustlib.report.metrics import anomaly_metrics, cluster_metrics
from clustlib.runs.results import open_input
from clustlib.settings.common import InputSettings
from clustlib.settings.evaluate import EvaluateSettings

_LABEL = "_clustlib_label"
_MOST_PAIRS = 1_000_000
_MOST_LABELS = 5000


def run(spark: SparkSession, reading: InputSettings, settings: EvaluateSettings) -> str:
    folder = Location(spark, settings.run) / "assignments"
    if not folder.exists():
        raise InputError(f"--run {settings.run} is not a run: it has no assignments folder.")
    assignments = read_own_parquet(folder)
    if "cluster" not in assignments.columns:
        raise InputError("This run has no clusters or scores to evaluate.")
    with open_input(spark, reading) as source, stage("evaluate"):
        label = F.trim(quoted(source.column(settings.label_column)).cast("string"))
        labelled = source.select(**{_LABEL: label}).where(F.col(_LABEL) != "")
        # One row an id, so that repeated ids cannot multiply rows.
        labels = labelled.groupBy("id").agg(F.min(_LABEL).alias(_LABEL), F.max(_LABEL).alias("_other"))
        joined = assignments.join(labels.withColumn("_mixed", F.col(_LABEL) != F.col("_other")), "id", "left")
        scores = _anomalies(joined) if "is_anomaly" in assignments.columns else _clusters(joined)
    return json.dumps({name: round(value, 6) for name, value in scores.items()}, indent=2)


def _clusters(joined: DataFrame) -> dict[str, Any]:
    """Skipped rows count as one more cluster."""
    found, sizes = _counted(joined, cluster=F.coalesce("cluster", F.lit(-1)))
    labels, clusters = np.unique(found[_LABEL]), np.unique(found["cluster"])
    if len(labels) > _MOST_LABELS:
        raise InputError(
            f"The label column has over {_MOST_LABELS:,} different values. Check --label-column."
        )
    counts = {"labels": len(labels), "clusters": int((clusters >= 0).sum())}
    return cluster_metrics(found[_LABEL], found["cluster"], found["count"]) | sizes | counts


def _anomalies(joined: DataFrame) -> dict[str, Any]:
    """Skipped rows count as the least strange. Scores are ranked to about five digits."""
    rank = F.round(F.asinh(F.coalesce("score", F.lit(-1e300))), 5)
    found, sizes = _counted(joined, rank=rank, flag=F.coalesce("is_anomaly", F.lit(False)))
    names = np.char.lower(found[_LABEL].astype(str))
    truth = np.isin(names, ["1", "1.0", "true", "yes"])
    if truth.all() or not truth.any() or not np.isin(names[~truth], ["0", "0.0", "false", "no"]).all():
        raise InputError(
            "To evaluate anomalies the labels must be 1 or true for some rows, 0 or false for the rest."
        )
    return anomaly_metrics(truth, found["rank"], found["flag"], found["count"]) | sizes


def _counted(joined: DataFrame, **keys: Any) -> tuple[dict[str, Any], dict[str, int]]:
    """The labelled rows' counts by label and keys, as arrays; and how many rows have a label or none."""
    grouped = joined.groupBy(_LABEL, "_mixed", *(column.alias(name) for name, column in keys.items())).count()
    table = grouped.limit(_MOST_PAIRS + 1).toArrow()
    if table.num_rows > _MOST_PAIRS:
        raise InputError(f"There are over {_MOST_PAIRS:,} pairs of label and result. Check --label-column.")
    labelled = table.drop_null()
    if not labelled.num_rows:
        raise InputError(
            "No id of the run has a label in the input. Give the run's own input and --id-column."
        )
    if labelled["_mixed"].to_numpy().any():
        raise InputError("Some ids repeat with different labels. Run and evaluate with a unique --id-column.")
    rows = int(labelled["count"].to_numpy().sum())
    sizes = {"rows": rows, "unlabelled": int(table["count"].to_numpy().sum()) - rows}
    return {name: labelled[name].to_numpy() for name in labelled.column_names}, sizes
