from pathlib import Path

import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from pyspark import SparkFiles
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.clustering import KMeans
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from sklearn.metrics import normalized_mutual_info_score

from clustlib import FuzzyTopics, FuzzyTopicsModel, InputError, TextVectorizer
from tests.corpora import planted, write_jsonl

ROWS = planted([40, 30, 20])


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame([*ROWS, ROWS[0] | {"id": "copy"}, {"id": "blank", "label": 0, "text": None}])


@pytest.fixture(scope="module")
def model(frame):
    return FuzzyTopics(textCol="text").fit(frame)


def test_transform_keeps_the_callers_rows_and_columns(frame, model):
    result = model.transform(frame)
    rows = result.collect()
    assert result.columns[:3] == frame.columns
    assert [row.id for row in rows] == [row.id for row in frame.collect()]
    assert (
        normalized_mutual_info_score([row.label for row in rows[:-1]], [row.cluster for row in rows[:-1]])
        == 1
    )
    assert (rows[-1].cluster, rows[-1].skip_reason) == (None, "empty")
    assert [row.id for row in rows if row.duplicate_group is not None] == ["0", "copy"]


def test_duplicates_are_not_sought_unless_selected(frame, model, capsys):
    model.transform(frame).select("cluster").explain()
    assert "Join" not in capsys.readouterr().out


def test_transform_runs_nothing_until_asked(frame, model):
    failing = frame.withColumn("text", F.raise_error(F.col("text")).cast("string")).repartition(3)
    assert "duplicate_group" in model.transform(failing).columns


def test_clusters_are_listed_largest_first(model):
    assert [(each["size"], each["unique_size"]) for each in model.clusters()] == [
        (41, 40),
        (30, 30),
        (20, 20),
    ]


def test_a_pipeline_saves_and_loads(frame, tmp_path):
    Pipeline(stages=[TextVectorizer(), FuzzyTopics(clusters=3, outputPrefix="topic_")]).save(
        str(tmp_path / "plan")
    )
    fitted = Pipeline.load(str(tmp_path / "plan")).fit(frame)
    fitted.save(str(tmp_path / "model"))
    columns = ["id", "features", "topic_cluster", "topic_membership"]
    loaded = PipelineModel.load(str(tmp_path / "model"))
    assert_df_equality(loaded.transform(frame).select(columns), fitted.transform(frame).select(columns))


def test_a_runs_model_opens_in_python_and_agrees_with_the_run(spark, cli, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", ROWS)
    cli("fcm", "--input", source, "--output", tmp_path / "run")
    transformed = FuzzyTopicsModel.load(str(tmp_path / "run" / "model")).transform(
        spark.createDataFrame(ROWS)
    )
    columns = ["id", "cluster", "membership"]
    written = spark.read.parquet(str(tmp_path / "run" / "assignments"))
    assert_approx_df_equality(
        transformed.select(columns),
        written.select(columns),
        1e-9,
        ignore_row_order=True,
        ignore_nullable=True,
    )


def test_vectors_feed_mllib(frame):
    fitted = Pipeline(stages=[TextVectorizer(textCol="text"), KMeans(k=3, seed=1)]).fit(frame)
    assert fitted.transform(frame).select("prediction").distinct().count() == 3


def test_vectors_come_out_of_and_pass_through_a_parquet_frame(spark, frame, model, tmp_path):
    frame.write.parquet(str(tmp_path / "texts"))
    texts = spark.read.parquet(str(tmp_path / "texts"))
    TextVectorizer().fit(texts).transform(texts).write.parquet(str(tmp_path / "vectors"))
    vectors = spark.read.parquet(str(tmp_path / "vectors"))
    assigned = model.transform(vectors).drop("duplicate_group").collect()
    assert {row.id: row.features for row in assigned} == {row.id: row.features for row in vectors.collect()}
    assert sum(row.features.numNonzeros() > 0 for row in assigned) == len(ROWS) + 1


def test_a_distributed_fit_leaves_the_session_as_it_was(spark, frame):
    spark.catalog.clearCache()
    before = spark.conf.getAll, set(spark.sparkContext._jsc.getPersistentRDDs())
    FuzzyTopics(driverRows=0).fit(frame)
    assert spark.conf.getAll == before[0]
    assert set(spark.sparkContext._jsc.getPersistentRDDs()) <= before[1]
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_mllib_vectors_serve_as_embeddings(spark):
    rows = [
        (row["text"], Vectors.dense([row["label"] % 2, 1 - row["label"] % 2, int(row["id"]) / 900]))
        for row in ROWS
    ]
    frame = spark.createDataFrame([*rows, ("no vector", None)], ["text", "embedding"])
    model = FuzzyTopics(vectorCol="embedding", clusters=2).fit(frame)
    assert [each["size"] for each in model.clusters()] == [60, 30]
    assert model.transform(frame).where(F.col("skip_reason") == "bad_vector").count() == 1


def test_a_taken_column_name_is_refused(frame, model):
    with pytest.raises(InputError, match="outputPrefix"):
        model.transform(frame.withColumn("cluster", F.lit(1)))


@pytest.mark.parametrize("params", [{"fuzziness": 1.0}, {"min_clusters": 3}, {"clusters": "five"}])
def test_a_wrong_parameter_is_refused(params):
    with pytest.raises(InputError):
        FuzzyTopics(**params)


def test_saving_never_replaces_another_folder(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        model.write().overwrite().save(str(tmp_path))


def test_a_joined_frame_with_repeated_names_is_transformed(spark, frame, model):
    joined = frame.crossJoin(spark.range(1))
    assert model.transform(joined).columns[:5] == [*joined.columns, "cluster"]


@pytest.mark.parametrize("driver_rows", [0, 1000])
def test_a_frame_without_ids_is_run_with_its_rows_numbered_in_order(spark, driver_rows):
    frame = spark.createDataFrame([(row["text"], row["label"]) for row in ROWS], ["text", "label"])
    run = FuzzyTopics(driverRows=driver_rows).run(frame.union(frame.where("label = 9")))
    assert run.assignments.set_index("id")["cluster"].to_dict() == {
        f"row:{number}": row["label"] for number, row in enumerate(ROWS, 1)
    }


def test_a_large_pandas_table_goes_to_spark_with_the_same_result(spark):
    here, spread = (
        FuzzyTopics(driverRows=rows).run(ROWS).assignments.sort_values("id") for rows in (100, 10)
    )
    assert here["cluster"].tolist() == spread["cluster"].tolist()


def test_the_callers_columns_can_still_be_named_through_their_frame(frame, model):
    assert model.transform(frame).select(frame["id"], "cluster").count() == frame.count()


def test_a_local_sessions_cache_is_made_private(spark, frame):
    [folder] = Path(SparkFiles.getRootDirectory()).parents[1].glob("blockmgr-*")
    folder.chmod(0o755)
    TextVectorizer().fit(frame)
    assert folder.stat().st_mode & 0o777 == 0o700
