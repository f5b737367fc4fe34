"""New rows through a saved model of any kind."""

from typing import Any

from clustlib.engine.progress import stage, warn
from clustlib.errors import InputError
from clustlib.io.names import find_column
from clustlib.io.source import Inputs, Source
from clustlib.methods.model import Fit, Model
from clustlib.methods.stats import SUBTOPIC, AssignmentStats, assignment_stats
from clustlib.text.duplicates import tables_with_duplicates


def predict_rows(source: Source, model: Model) -> Fit:
    tables = source.tables(_inputs(model.inputs, source))
    with stage("predict"):
        assignments = tables.map(model.predict).cache()
        if model.inputs.text:
            assignments = tables_with_duplicates(assignments).cache()
        stats = assignment_stats(assignments)
    if stats.skipped["empty"] + stats.skipped["malformed"] == stats.rows:
        raise InputError("No row is usable: all are empty or malformed. Check the input's columns.")
    recounted = _largest_first([_recounted(cluster, stats) for cluster in model.clusters])
    return Fit(model, assignments, stats, recounted, _summary(model, stats))


def _recounted(cluster: dict[str, Any], stats: AssignmentStats) -> dict[str, Any]:
    cluster = cluster | stats.size_entries(cluster["cluster"])
    if "subtopics" in cluster:
        sized = [each | {"size": stats.subtopic_sizes[each[SUBTOPIC]]} for each in cluster["subtopics"]]
        cluster["subtopics"] = _largest_first(sized)
    return cluster


def _largest_first(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(entries, key=lambda entry: -entry["size"])


def _inputs(fitted: Inputs, source: Source) -> Inputs:
    """The columns that the model was fitted on; text may come under other names."""
    found = tuple(filter(None, (find_column(name, source.columns) for name in fitted.text)))
    if fitted.text and (source.settings.text_column or not found):
        found = source.text_columns()
    elif len(found) < len(fitted.text):
        warn(
            f"The model was fitted on {' + '.join(fitted.text)}, and the input has only {' + '.join(found)}."
        )
    return Inputs(found, {key: source.column(name) for key, name in fitted.others.items()})


def _summary(model: Model, stats: AssignmentStats) -> dict[str, Any]:
    summary: dict[str, Any] = {"model": model.kind}
    if "is_novel" in model.schema.names:
        fitted = sum(stats.sizes.values()) + stats.skipped["no_known_terms"]
        novel = stats.flagged["is_novel"]
        summary |= {"novel": novel, "novel_share": round(novel / max(1, fitted), 4)}
    if "is_anomaly" in model.schema.names:
        summary["anomalies"] = stats.flagged["is_anomaly"]
    return summary
