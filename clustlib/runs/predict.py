from dataclasses import replace

from pyspark.sql import SparkSession

from clustlib.engine.files import Location
from clustlib.engine.progress import warn
from clustlib.errors import InputError
from clustlib.io.columns import find_column
from clustlib.io.source import Source
from clustlib.methods.model import Inputs, load_model
from clustlib.methods.predict import predict_rows
from clustlib.report.table import cluster_table, headline
from clustlib.runs.results import open_run, working_feed, write_run
from clustlib.settings.common import InputSettings, OutputSettings
from clustlib.settings.predict import PredictSettings


def run(
    spark: SparkSession, reading: InputSettings, output: OutputSettings, settings: PredictSettings
) -> str:
    location = Location(spark, settings.model)
    if Location(spark, output.output).contains(location):
        raise InputError("--output would replace the run that holds --model. Choose another folder.")
    model = load_model(location)
    with open_run(spark, reading, output) as (source, folder):
        feed = working_feed(source, _inputs(model.inputs, source, reading))
        with predict_rows(feed, model, settings.driver_rows) as fit:
            summary = write_run(folder, "predict", fit, (reading, settings))
    if "anomalies" in summary:
        return headline(summary, f"{summary['anomalies']:,} anomalies")
    if "novel" not in summary:
        return headline(summary, "vectorised")
    return (
        f"{cluster_table(summary, fit.clusters)}\n{summary['novel']:,} novel ({summary['novel_share']:.1%})"
    )


def _inputs(fitted: Inputs, source: Source, reading: InputSettings) -> Inputs:
    """The columns that the model was fitted on; text may come under other names."""
    found = tuple(filter(None, (find_column(name, source.columns) for name in fitted.text)))
    if fitted.text and (reading.text_column or not found):
        found = tuple(source.text_columns())
    elif len(found) < len(fitted.text):
        warn(
            f"The model was fitted on {' + '.join(fitted.text)}, and the input has only {' + '.join(found)}."
        )
    return replace(
        fitted, text=found, others={key: source.column(name) for key, name in fitted.others.items()}
    )
