from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from clustlib.methods.anomalies.choosing import Choice
from clustlib.methods.anomalies.fit import fit_anomalies
from clustlib.report.table import headline, table
from clustlib.runs.results import open_run, working_feed, write_run
from clustlib.settings.anomalies import AnomalySettings
from clustlib.settings.common import InputSettings, OutputSettings

SHOWN_ROWS = 10


def run(
    spark: SparkSession, reading: InputSettings, output: OutputSettings, settings: AnomalySettings
) -> str:
    with open_run(spark, reading, output) as (source, folder):
        text = source.text_columns() if reading.text_column else []
        feed_for = partial(working_feed, source)
        with fit_anomalies(feed_for, source.columns, text, source.id_column, settings) as fit:
            summary = write_run(folder, "anomalies", fit, (reading, settings))
    return _result(summary)


def _result(summary: dict[str, Any]) -> str:
    count = summary["anomalies"]
    lines = [headline(summary, f"{count:,} anomal{'y' if count == 1 else 'ies'}")]
    if chosen := summary.get("columns"):
        lines += Choice(**chosen).lines()
    if top := summary["top_anomalies"][:SHOWN_ROWS]:
        lines.append(
            table(
                ("id", "score", "reason"), [(row["id"], f"{row['score']:.2f}", row["reason"]) for row in top]
            )
        )
    if count > SHOWN_ROWS:
        lines.append(f"and {count - SHOWN_ROWS:,} more in assignments/")
    return "\n".join(lines)
