import re

import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel
from sklearn.datasets import make_blobs
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from clustlib import AnomalyDetector

PLANTED = [0, 1, 2, 3, 4]


def payments(rows=1500):
    random = np.random.default_rng(0)
    amount = random.normal(2000, 300, rows).round(2)
    frame = pd.DataFrame(
        {
            "amount": amount,
            "fee.eur": (amount / 100 + random.normal(0, 0.2, rows)).round(2),
            "score": random.normal(50, 5, rows).round(1),
            "country": random.choice(["CN", "DE", "US"], rows, p=[0.6, 0.3, 0.1]),
            "at": pd.date_range("2024-03-05", periods=rows, freq="min").astype(str),
            "source": "web",
        }
    )
    frame.loc[0, "amount"] = 9e9  # so gross that it would hide the others from a plain standard deviation
    frame.loc[1, ["amount", "fee.eur"]] = 1600, 24  # each is usual alone
    frame.loc[2, "country"] = "AQ"
    frame.loc[3, "score"] = np.inf
    frame.loc[4, "score"] = 95
    frame.loc[10:60, "fee.eur"] = np.nan
    frame.loc[61, ["amount", "fee.eur", "score", "country"]] = None
    return frame


def test_planted_faults_are_flagged_and_explained(run_on):
    found, summary, outcome = run_on(payments(), "--keep-columns", "score")

    assert found["is_anomaly"][PLANTED].all()
    assert summary["anomalies"] <= 12
    assert not found["is_anomaly"].loc[10:60].any()
    assert summary["skipped"] == {"empty": 1}
    assert np.isfinite(found["score"].drop(61)).all()
    assert found["reason"].notna().equals(found["score"] >= summary["threshold"])
    low, high = re.fullmatch(
        r"amount = 9,000,000,000 \(usually (\S+) to (\S+)\)", found["reason"][0]
    ).groups()
    assert (float(low.replace(",", "")), float(high.replace(",", ""))) == pytest.approx(
        (1300, 2700), rel=0.05
    )
    assert "amount = 1,600" in found["reason"][1] or "fee.eur = 24" in found["reason"][1]
    assert found["reason"][2].startswith("country = AQ (in 1 of 1,500 rows; usually CN, DE, US)")
    assert found["reason"][3].startswith("score = inf (infinite; usually ")
    assert found["input_score"][4] == 95
    assert "Times: at\nLeft out: source (constant)" in outcome.out


def test_decimal_commas_give_the_scores_of_typed_numbers(run_on):
    typed, _, _ = run_on(payments(400))
    frame = payments(400)
    frame["amount"] = frame["amount"].map("{:,.2f}".format).str.translate(str.maketrans(",.", ".,"))

    written, _, outcome = run_on(frame, name="german", suffix="csv", sep=";", decimal=",")

    pd.testing.assert_frame_equal(written, typed)
    assert "amount (decimal comma)" in outcome.out


def test_row_order_and_executors_change_nothing(run_on):
    flags = ("--sample-rows", 500, "--contamination", 0.02)
    on_driver, summary, _ = run_on(payments(), *flags)

    spread, _, _ = run_on(
        payments().sample(frac=1, random_state=0), *flags, "--driver-rows", 0, name="spread"
    )

    pd.testing.assert_frame_equal(spread, on_driver)
    assert summary["anomalies"] == 30


def test_predict_judges_one_row_as_the_fit_did_and_notices_new_values(run_on, tmp_path):
    frame = payments()
    fitted, _, _ = run_on(frame)
    model = ("--model", tmp_path / "run" / "model")
    new = frame.loc[[100, 101]].astype(str).assign(country=["FR", "CN"], amount=["2000", "two"])

    alone, _, _ = run_on(frame.loc[[1]], *model, job="predict", name="alone")
    odd, _, _ = run_on(new, *model, job="predict", name="odd", suffix="csv")

    pd.testing.assert_frame_equal(alone, fitted.loc[[1]], check_dtype=False)
    assert "country = FR (never seen in 1,500 rows" in odd["reason"][100]
    assert "amount = two (not a number" in odd["reason"][101]


@pytest.mark.parametrize("dimensions", [2, 8, 50])
def test_unequal_blobs_are_clean_and_a_tight_far_group_is_not(run_on, dimensions):
    rows, _ = make_blobs([1500, 500, 120], dimensions, cluster_std=[0.5, 1, 3], random_state=dimensions)
    group = np.random.default_rng(0).normal(30, 0.1, (90, dimensions))

    clean, _, _ = run_on(pd.DataFrame(rows).add_prefix("f"))
    mixed, _, _ = run_on(pd.DataFrame(np.vstack([group, rows])).add_prefix("f"), name="mixed")

    assert clean["is_anomaly"].mean() <= 0.01
    assert mixed["is_anomaly"][:90].all()
    assert mixed["is_anomaly"][90:].mean() <= 0.01


@pytest.mark.parametrize("flags", [(), ("--clusters", 40), ("--rule", "strikes", "--clusters", 2)])
def test_mostly_identical_rows_get_finite_scores(run_on, flags):
    frame = pd.DataFrame({"a": [1.5] * 180 + [2.5, 7.5] * 10, "b": [0.5] * 199 + [3.5], "constant": 4.5})

    found, _, _ = run_on(frame, *flags)

    assert np.isfinite(found["score"]).all()
    assert not found["is_anomaly"][:180].any()


def test_a_table_of_categories_alone_is_scored(run_on):
    frame = pd.DataFrame(
        {"action": ["read", "write"] * 150, "status": [200] * 299 + [500], "message": ["ok", "done"] * 150}
    )

    found, _, _ = run_on(frame, "--categorical-columns", "status")

    assert found.index[found["is_anomaly"]].tolist() == [299]


def test_vectors_are_scored_without_any_text(run_on):
    vectors = np.random.default_rng(0).normal(size=(300, 12))
    vectors[0, 5] = 15

    found, _, _ = run_on(pd.DataFrame({"v": [*vectors[:-1], None]}), "--vector-column", "v")

    assert found["reason"][0].startswith("v[5] = 15 ")
    assert found["skip_reason"][299] == "bad_vector"


@pytest.mark.parametrize(
    ("frame", "flags", "message"),
    [
        (pd.DataFrame({"a": [1.5, 2.5, 3.5]}), (), "Too few usable rows"),
        (pd.DataFrame({"a": [1] * 30, "when": "2024-03-05"}), (), "No column can be scored"),
        (pd.DataFrame({"a": np.arange(30.5)}), ("--exclude-columns", "a"), "no column to score"),
        (pd.DataFrame({"amount": np.arange(30.5)}), ("--columns", "amont"), "Did you mean 'amount'"),
        (pd.DataFrame({"amount": np.arange(30.5)}), ("--encoder", "any"), "--encoder reads text"),
    ],
)
def test_a_table_that_cannot_be_scored_gets_a_plain_message(run_on, frame, flags, message):
    _, _, outcome = run_on(frame, *flags)

    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize("name", ["ionosphere", "letter"])
def test_real_anomalies_rank_better_than_by_isolation_forest(run_on, data, name):
    frame = pd.read_csv(data / "numeric" / f"{name}.csv.gz")
    rows = frame.drop(columns="label")

    found, summary, _ = run_on(frame)

    assert summary["columns"]["left_out"] == {"label": "labels"}
    forest = -IsolationForest(random_state=0).fit(rows).score_samples(rows)
    assert roc_auc_score(frame["label"], found["score"]) > roc_auc_score(frame["label"], forest) + 0.05


def test_the_estimator_survives_a_saved_pipeline(spark, tmp_path):
    frame = spark.createDataFrame(payments(300).drop(columns="score").reset_index(names="id"))
    fitted = Pipeline(stages=[AnomalyDetector(excludeCols=["source"])]).fit(frame)
    fitted.write().save(str(tmp_path / "pipeline"))

    def results(model):
        return model.transform(frame).select("id", "cluster", "score", "is_anomaly", "reason")

    assert_df_equality(results(PipelineModel.load(str(tmp_path / "pipeline"))), results(fitted))
    assert {0, 1, 2} <= {row.id for row in results(fitted).where("is_anomaly").collect()}


def test_the_few_values_of_a_mostly_empty_column_are_not_flagged_for_being_there(run_on):
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(1000, 4)), columns=["a", "b", "sparse", "stray"]
    )
    frame.loc[100:, "sparse"] = frame.loc[3:, "stray"] = np.nan

    found, summary, _ = run_on(frame)

    assert found["is_anomaly"].sum() <= 10
    assert summary["columns"]["left_out"] == {"stray": "nearly empty"}


@pytest.mark.parametrize("with_ids", [True, False])
def test_parquet_read_without_spark_gives_the_same_run(cli, tmp_path, mount, with_ids):
    frame = payments(600).assign(at=pd.date_range("2024-03-05", periods=600, freq="min", unit="us"))
    if with_ids:
        frame["id"] = pd.array([None, *range(1, 600)], "Int64")
    (tmp_path / "in").mkdir()
    frame[:500].to_parquet(tmp_path / "in" / "a.parquet", index=False, row_group_size=70)
    frame[500:].drop(columns="fee.eur").to_parquet(tmp_path / "in" / "b.parquet", index=False)

    def run(name, folder):
        flags = ("--keep-columns", "score", "--sample-rows", 200, "--driver-rows", 0)
        outcome = cli("anomalies", "--input", f"{folder}/in", "--output", tmp_path / name, *flags)
        assert outcome.status == 0, outcome.err
        return pd.read_parquet(tmp_path / name / "assignments").sort_values("id", ignore_index=True)

    pd.testing.assert_frame_equal(run("direct", tmp_path), run("spark", mount))


def test_a_column_of_a_few_values_gives_one_result_in_any_row_order():
    frame = pd.DataFrame({"amount": [900.5 if n == 7 else 10.5 + n % 13 for n in range(132)]})
    models = [AnomalyDetector().fit(frame.sample(frac=1, random_state=seed)) for seed in range(6)]
    assert len({tuple(model.transform(frame)["cluster"]) for model in models}) == 1
