"""A topic job from end to end; `fcm` and `swarm` differ only in their fit."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from pyspark.sql import SparkSession

from clustlib.engine.frames import Feed
from clustlib.methods.model import Fit, Inputs
from clustlib.report.table import cluster_table
from clustlib.runs.results import open_run, text_inputs, working_feed, write_run
from clustlib.settings.common import InputSettings, OutputSettings
from clustlib.settings.text import TopicSettings

S = TypeVar("S", bound=TopicSettings)


def run_topics(
    fit_topics: Callable[[Feed, Inputs, S], AbstractContextManager[Fit]],
    spark: SparkSession,
    reading: InputSettings,
    output: OutputSettings,
    settings: S,
) -> str:
    with open_run(spark, reading, output) as (source, folder):
        inputs = text_inputs(source, settings.vector_column)
        with fit_topics(working_feed(source, inputs), inputs, settings) as fit:
            summary = write_run(folder, fit.model.kind, fit, (reading, settings))
    return cluster_table(summary, fit.clusters)
