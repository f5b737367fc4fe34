"""`anomalies` beside its peers: python scripts/benchmarks/anomalies.py [PART…].

The parts are numeric (which needs PyOD), blobs, trades, clean, text, speed and payments.
"""

import argparse
import itertools
import json
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from common import CLUSTLIB, DATA, ROOT, SCRATCH, large_table, read_corpus, timed
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.preprocessing import scale

from clustlib import AnomalyDetector

sys.path.insert(0, str(ROOT))
from tests import trades as generated

HOME = SCRATCH / "anomalies"
BLOBS = {
    "equal": ([700, 700, 700], [1, 1, 1]),
    "small wide": ([1900, 400, 120], [1, 0.5, 3]),
    "large wide": ([1200, 500, 200, 100], [2, 1, 0.5, 1]),
}
MLLIB = """
import sys
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import StandardScaler, VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession, functions as F

spark = (SparkSession.builder.master("local[*]").config("spark.driver.memory", "6g")
         .config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", "false").getOrCreate())
rows = spark.read.parquet(sys.argv[1])
rows = VectorAssembler(inputCols=rows.columns[1:], outputCol="raw").transform(rows).select("id", "raw")
rows = StandardScaler(inputCol="raw", outputCol="features", withMean=True).fit(rows).transform(rows)
model = KMeans(k=8, seed=0).fit(rows)
centre = F.lit([centre.tolist() for centre in model.clusterCenters()])[F.col("prediction")]
scored = model.transform(rows)
scored = scored.select("id", "prediction", vector_to_array("features").alias("x"), centre.alias("c"))
distance = F.sqrt(sum((F.col("x")[i] - F.col("c")[i]) ** 2 for i in range(len(model.clusterCenters()[0]))))
scored.select("id", "prediction", distance.alias("score")).write.mode("overwrite").parquet(sys.argv[2])
"""


PAYMENTS_MLLIB = """
import sys
from pyspark.ml import Pipeline
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import OneHotEncoder, StandardScaler, StringIndexer, VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession, functions as F

spark = (SparkSession.builder.master("local[*]").config("spark.driver.memory", "6g")
         .config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", "false").getOrCreate())
rows = spark.read.parquet(sys.argv[1])
rows = rows.withColumns({"hour": F.hour("paid_at"), "weekday": F.dayofweek("paid_at")})
names = ["department", "vendor", "method"]
codes, flags = [name + "_code" for name in names], [name + "_flags" for name in names]
model = Pipeline(stages=[
    StringIndexer(inputCols=names, outputCols=codes),
    OneHotEncoder(inputCols=codes, outputCols=flags),
    VectorAssembler(inputCols=["amount", "hour", "weekday", *flags], outputCol="raw"),
    StandardScaler(inputCol="raw", outputCol="features"),
    KMeans(k=8, seed=0),
]).fit(rows)
centres = model.stages[-1].clusterCenters()
scored = model.transform(rows).select(
    "id", "prediction", vector_to_array("features").alias("x"),
    F.lit([centre.tolist() for centre in centres])[F.col("prediction")].alias("c"))
squares = F.aggregate(F.zip_with("x", "c", lambda x, c: (x - c) * (x - c)), F.lit(0.0), lambda a, b: a + b)
scored.select("id", "prediction", F.sqrt(squares).alias("score")).write.mode("overwrite").parquet(sys.argv[2])
"""


def detect(frame):
    """The default scores and flags, in the frame's order. In process, which gives the same as Spark."""
    run = AnomalyDetector(driverRows=200_000).run(frame.assign(id=range(len(frame))))
    found = run.assignments.astype({"id": int}).sort_values("id")
    return found["score"].fillna(0).to_numpy(), found["is_anomaly"].fillna(False).to_numpy(bool)


def pyod_peers(rows):
    """On standardised columns, with PyOD's own threshold, which flags 10%."""
    from pyod.models import cblof, ecod, knn

    detectors = {"ECOD": ecod.ECOD(), "KNN": knn.KNN(), "CBLOF": cblof.CBLOF(random_state=0)}
    fitted = {name: detector.fit(scale(rows)) for name, detector in detectors.items()}
    return {name: (own.decision_scores_, own.labels_ > 0) for name, own in fitted.items()}


def peers(rows):
    """IsolationForest with its own threshold; K-means flags distances three deviations above the mean."""
    forest = IsolationForest(random_state=0).fit(rows)
    distances = KMeans(8, random_state=0).fit_transform(scale(rows)).min(axis=1)
    return {
        "IsolationForest": (-forest.score_samples(rows), forest.predict(rows) < 0),
        "KMeans": (distances, distances > distances.mean() + 3 * distances.std()),
    }


def all_methods(rows):
    return {"clustlib": detect(pd.DataFrame(rows).add_prefix("f"))} | peers(rows)


def quality(truth, scores, flags):
    return {
        "AUC": roc_auc_score(truth, scores),
        "AP": average_precision_score(truth, scores),
        "F1": f1_score(truth, flags),
    }


def show(title, results):
    table = pd.DataFrame(results).T
    table = pd.concat([table, table.mean().to_frame("mean").T])
    print(f"\n{title}\n{table.round(4).to_string()}", flush=True)


def numeric(_):
    results = {}
    for path in sorted((DATA / "numeric").glob("*.csv.gz")):
        table = pd.read_csv(path)
        truth = table.pop("label")
        rows = table.to_numpy(float)
        methods = all_methods(rows) | pyod_peers(rows)
        found = {method: quality(truth, *result) for method, result in methods.items()}
        results[path.name.split(".")[0]] = pd.DataFrame(found).stack()
    show("Labelled tables", results)


def blobs(_):
    results = {}
    for dimensions in (2, 5, 20, 50):
        for seed, (name, (sizes, widths)) in enumerate(BLOBS.items()):
            rows, _ = make_blobs(sizes, dimensions, cluster_std=widths, random_state=dimensions + seed)
            shares = {("clean", method): flags.mean() for method, (_, flags) in all_methods(rows).items()}
            group = np.random.default_rng(seed).normal(30, 0.1, (len(rows) // 25, dimensions))
            for method, (_, flags) in all_methods(np.vstack([group, rows])).items():
                shares["far group", method] = flags[: len(group)].mean()
            results[f"{dimensions}-d {name}"] = shares
    show("Share flagged: of clean blobs, and of a tight far group of 4%", results)


def text(options):
    for name in ("bbc", "sogou_reduced"):
        corpus = pd.DataFrame(read_corpus(name)).sample(frac=1, random_state=0)
        results = {}
        for label in sorted(set(corpus["label"])):
            usual = corpus[corpus["label"] != label][: options.documents]
            mixed = pd.concat([usual, corpus[corpus["label"] == label][: round(len(usual) * 2 / 98)]])
            results[label] = quality(mixed["label"] == label, *detect(mixed[["text"]]))
        show(f"{name}, each class in turn mixed into the others at 2%", results)


def trades(_):
    results = {}
    for name, trade in generated.TRADES.items():
        for seed in range(5):
            frame = trade(seed=seed)
            planted = frame.pop("planted").to_numpy() != ""
            _, flags = detect(frame)
            results[f"{name} {seed}"] = {
                "of 25": flags[planted].sum(),
                "% of others": 100 * flags[~planted].mean(),
            }
    show("Flagged in generated tables; the others include the first copy of each duplicate", results)


def clean(_):
    layouts = list(itertools.product((1, 3), (False, True)))
    results = {
        shape: {
            f"{columns} columns{', groups' * grouped}": 100
            * detect(generated.clean_table(shape, columns, grouped))[1].mean()
            for columns, grouped in layouts
        }
        for shape in generated.SHAPES
    }
    show("Percent flagged of clean tables", results)


def large_payments(rows):
    """The planted rows are those whose id starts with F."""
    folder = SCRATCH / f"payments-{rows}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for part in range(20):
            frame = generated.payments(rows // 20, seed=part)
            frame["vendor"] = frame["vendor"].str.replace(
                r"shell.*(\d)$", r"shell \1", regex=True
            )  # ten in all
            ids = np.where(frame.pop("planted") == "", "P", "F") + f"{part}-" + frame.index.astype(str)
            frame = frame.assign(id=ids).astype({"paid_at": "datetime64[us]"})
            frame.to_parquet(folder / f"part-{part:02}.parquet", index=False)
        (folder / "_SUCCESS").touch()
    return folder


def race(title, table, mllib, is_planted):
    run = HOME / "large-run"
    ours = timed([*CLUSTLIB, "anomalies", "--input", table, "--output", run, "--overwrite"])
    found = pq.read_table(run / "assignments", columns=["id", "is_anomaly"]).to_pandas()
    planted, flags = is_planted(found["id"]), found["is_anomaly"]
    print(f"\n{title}, whole process")
    print(f"clustlib {ours.seconds:.1f} s, Python driver {ours.driver_megabytes} MB")
    print(f"  flagged {flags.sum():,}, with {flags[planted].sum():,} of the {planted.sum():,} planted rows")
    print(f"  stages: {json.loads((run / 'summary.json').read_text())['seconds']}", flush=True)
    theirs = timed([sys.executable, "-c", mllib, table, HOME / "mllib-run"], {"SPARK_LOCAL_IP": "127.0.0.1"})
    print(f"MLlib {theirs.seconds:.1f} s: {theirs.seconds / ours.seconds:.2f} times as long")


def speed(options):
    title = f"{options.rows:,} rows of 20 columns"
    race(title, large_table(options.rows), MLLIB, lambda ids: ids.astype(int) % 1000 == 0)


def payments(options):
    title = f"{options.rows:,} payments"
    race(title, large_payments(options.rows), PAYMENTS_MLLIB, lambda ids: ids.str.startswith("F"))


def main():
    parts = {part.__name__: part for part in (speed, payments, numeric, blobs, trades, clean, text)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the timed table")
    parser.add_argument(
        "--documents", type=int, default=2900, help="the most usual documents in a text trial"
    )
    options = parser.parse_args()
    HOME.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
