import io

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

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
        content = io.BytesIO()
        pq.write_table(
            pa.table(listed | ({} if vocabulary.idf is None else {"idf": vocabulary.idf})), content
        )
        (folder / "vocabulary" / "part-00000.parquet").write_bytes(content.getvalue())
    return headline(summary, f"{len(vocabulary):,} terms")
