"""`anomalies` beside its peers: python scripts/benchmarks/anomalies.py [numeric blobs text speed]."""

import argparse
import contextlib
import io
import json
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from common import CLUSTLIB, DATA, SCRATCH, large_table, read_corpus, timed
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.preprocessing import scale

from clustlib.cli.main import main as clustlib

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


def detect(frame):
    """The command's scores and flags, in the frame's order. Every call shares one Spark session."""
    frame.assign(id=range(len(frame))).to_parquet(HOME / "input.parquet", index=False)
    arguments = [
        "anomalies",
        "--input",
        str(HOME / "input.parquet"),
        "--output",
        str(HOME / "run"),
        "--overwrite",
    ]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        status = clustlib(arguments)
    if status:
        sys.exit(errors.getvalue())
    found = pd.read_parquet(HOME / "run" / "assignments").astype({"id": int}).sort_values("id")
    return found["score"].fillna(0).to_numpy(), found["is_anomaly"].eq(True).to_numpy()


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
        found = {
            method: quality(truth, *result) for method, result in all_methods(table.to_numpy(float)).items()
        }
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


def speed(options):
    table, run = large_table(options.rows), HOME / "large-run"
    ours = timed([*CLUSTLIB, "anomalies", "--input", table, "--output", run, "--overwrite"])
    flagged = pq.read_table(run / "assignments", columns=["id"], filters=[("is_anomaly", "=", True)])["id"]
    planted = np.sum(flagged.cast(pa.int64()).to_numpy() % 1000 == 0)
    print(f"\n{options.rows:,} rows of 20 columns, whole process")
    print(f"clustlib {ours.seconds:.1f} s, Python driver {ours.driver_megabytes} MB")
    print(f"  flagged {len(flagged):,}, with {planted:,} of the {options.rows // 1000:,} scattered rows")
    print(f"  stages: {json.loads((run / 'summary.json').read_text())['seconds']}", flush=True)
    theirs = timed([sys.executable, "-c", MLLIB, table, HOME / "mllib-run"], {"SPARK_LOCAL_IP": "127.0.0.1"})
    print(f"MLlib {theirs.seconds:.1f} s: {theirs.seconds / ours.seconds:.2f} times as long")


def main():
    parts = {part.__name__: part for part in (speed, numeric, blobs, text)}  # timings before a session is up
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
