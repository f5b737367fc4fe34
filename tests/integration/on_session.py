"""Runs the estimators, and on a classic session the jobs too, on the Spark that this process has.

on_session.py FOLDER [CONNECT_URL]. The results go to FOLDER, for test_sparks.py to compare.
"""

import json
import sys
from pathlib import Path

import pyspark
from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import SparkSession

import clustlib
from clustlib.cli.main import main
from clustlib.engine.session import start_session
from clustlib.settings.common import SparkSettings

ESTIMATORS = {
    "FuzzyTopics": {},
    "SwarmTopics": {},
    "StreamTopics": {"timeCol": "time"},
    "AnomalyDetector": {"columns": ["amount"]},
    "TextVectorizer": {},
}


def commands(root, mount):
    """The inputs are read from both kinds of file system."""
    posts, typed = ["--input", f"{mount}/posts"], ["--input", f"{root}/posts.parquet"]
    timed = ["--output", f"{mount}/stream", "--time-column", "time"]
    return [
        ["fcm", *typed, "--output", f"{root}/fcm", "--where", "amount > 10"],
        ["swarm", *posts, "--output", f"{mount}/swarm", "--where", "dt = '2024-03-01' and label < 2"],
        ["vectorize", "--input", f"{mount}/posts.parquet", "--output", f"{mount}/vectorize"],
        ["anomalies", *typed, "--columns", "amount", "--output", f"{root}/anomalies"],
        ["stream", *posts, *timed, "--end", "2024-03-01 13:00"],
        ["stream", *posts, *timed],
        ["predict", *posts, "--model", f"{mount}/fcm", "--output", f"{root}/predict"],
        ["evaluate", *typed, "--run", f"{root}/fcm"],
    ]


def plain(rows):
    """Of rows with a model's columns, what must be equal everywhere."""
    shown = ("cluster", "skip_reason", "is_novel", "is_anomaly", "reason", "duplicate_group")
    return {
        row["id"]: [row.get(name) for name in shown]
        + [
            sorted(row.get("memberships") or ()),
            row["features"].indices.tolist() if "features" in row else None,
        ]
        for row in rows
    }


if __name__ == "__main__":
    root, found = Path(sys.argv[1]), {"version": pyspark.__version__}
    if sys.argv[2:]:
        spark = SparkSession.builder.remote(sys.argv[2]).getOrCreate()
    else:
        mount = f"spark.hadoop.fs.viewfs.mounttable.lake.link./data={root.as_uri()}"
        spark = start_session(SparkSettings(master="local[2]", conf=(mount, "spark.driver.memory=1g")))
        for arguments in commands(root, "viewfs://lake/data"):
            assert main([*arguments, "--driver-rows", "0"]) == 0
        assert main(["export", "--run", "viewfs://lake/data/stream", "--output", f"{root}/a.xlsx"]) == 0
    frame = spark.read.parquet(f"{root}/posts.parquet")
    for name, params in ESTIMATORS.items():
        # The jobs have made each fit on the executors of a classic session already.
        estimator = getattr(clustlib, name)(driverRows=0 if sys.argv[2:] else 1000, **params)
        Pipeline(stages=[estimator]).fit(frame).save(f"{root}/{name}")
        found[name] = plain(
            row.asDict() for row in PipelineModel.load(f"{root}/{name}").transform(frame).collect()
        )
    found["run"] = clustlib.FuzzyTopics(driverRows=0).run(frame.drop("id")).topics["size"].tolist()
    (root / "found.json").write_text(json.dumps(found))
