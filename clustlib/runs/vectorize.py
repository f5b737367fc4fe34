import pyarrow as pa
from pyspark.sql import SparkSession

from clustlib.engine.blocks import DriverBlocks
from clustlib.engine.parquet import write_parquet
from clustlib.methods.vectorize import VectorModel, fit_vectors
from clustlib.report.table import headline
from clustlib.runs.results import open_run, text_inputs, working_feed, write_run
from clustlib.settings.common import InputSettings, OutputSettings
from clustlib.settings.text import TextSettings


def run(spark: SparkSession, reading: InputSettings, output: OutputSettings, settings: TextSettings) -> str:
    with open_run(spark, reading, output) as (source, folder):
        inputs = text_inputs(source)
        with fit_vectors(working_feed(source, inputs), inputs, settings) as fit:
            summary = write_run(folder, "vectorize", fit, (reading, settings))
        assert isinstance(fit.model, VectorModel)
        vocabulary = fit.model.vectoriser.vocabulary
        listed = {"index": pa.array(range(len(vocabulary)), pa.int32()), "term": vocabulary.terms}
        table = pa.table(listed | ({} if vocabulary.idf is None else {"idf": vocabulary.idf}))
        write_parquet(DriverBlocks([table]), folder / "vocabulary", table.schema)
    return headline(summary, f"{len(vocabulary):,} terms")
