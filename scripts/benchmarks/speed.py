"""Whole-process seconds of the jobs, as ratios within one run.

python scripts/benchmarks/speed.py [peers] [small] [interfaces] [scale]
"""

import json
import shutil
import statistics
import sys
from pathlib import Path

import pyarrow.parquet as pq
from common import CLUSTLIB, ROOT, SCRATCH, corpus_path, enlarged, large_table, nmi, timed

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
OUTPUT = SCRATCH / "speed-run"
SUBMIT = [Path(sys.executable).with_name("spark-submit"), "--driver-memory", "4g"]
SUBMIT_ENV = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
API = """
import json, sys, clustlib
folder, name, params, source, output = sys.argv[1:]
sys.path.insert(0, folder)
from peers import session
frame = session().read.parquet(source)
kind, params = getattr(clustlib, name), json.loads(params)
model = kind.load(params) if name.endswith("Model") else kind(**params).fit(frame)
model.transform(frame).drop("text", "duplicate_group").write.mode("overwrite").parquet(output)
"""


def flags(source):
    return ["--input", source, "--output", OUTPUT, "--overwrite"]


def peers():
    """The close rivals take turns three times; the medians are compared."""
    source = enlarged()
    rows = pq.read_table(source, columns=["id", "label"]).to_pylist()
    times, scores = {}, {}
    for name in (*("fcm", "swarm", "sklearn") * 3, "mllib-rjieba", "mllib-jieba"):
        ours = name in ("fcm", "swarm")
        folder = OUTPUT / "assignments" if ours else SCRATCH / f"speed-{name}"
        command = [*CLUSTLIB, name, *flags(source)] if ours else [*PEERS, name, source, folder, 9]
        times.setdefault(name, []).append(timed(command).seconds)
        found = set(pq.read_table(folder, columns=["id"])["id"].to_pylist())  # MLlib can't take an empty text
        scores[name] = nmi([row for row in rows if row["id"] in found], folder)
    print(f"\n| {len(rows):,} articles | seconds | over fcm | NMI |\n|---|---|---|---|")
    for name, own in times.items():
        ratio = statistics.median(own) / statistics.median(times["fcm"])
        print(f"| {name} | {', '.join(f'{each:.1f}' for each in own)} | {ratio:.2f} | {scores[name]:.3f} |")


def small_corpus():
    path = SCRATCH / "small.parquet"
    pq.write_table(pq.read_table(min(enlarged().glob("*.parquet"))).slice(0, 2000), path)
    return path


def small():
    commands = {
        "bare PySpark": [*PEERS, "bare", "", "", ""],
        "fcm, 2,000 Chinese articles": [*CLUSTLIB, "fcm", *flags(small_corpus())],
        "fcm, bbc as gzipped JSON Lines": [*CLUSTLIB, "fcm", *flags(corpus_path("bbc"))],
        "--help": [*CLUSTLIB, "fcm", "--help"],
    }
    rounds = [[timed(command).seconds for command in commands.values()] for _ in range(3)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print("\n| median of 3 | seconds | over bare |\n|---|---|---|")
    for name, seconds in zip(commands, medians, strict=True):
        print(f"| {name} | {seconds:.2f} | {seconds / medians[0]:.2f} |")


def interfaces():
    print("\n| seconds | command | spark-submit | Python |\n|---|---|---|---|")
    run = SCRATCH / "speed-model"
    for name, source in {
        "2,000 Chinese articles": small_corpus(),
        "292,335 Chinese titles": enlarged("baidu_titles_2013", 3),
        "94,230 English posts": enlarged("20ng", 5),
    }.items():
        usual, text = flags(source), {"textCol": "text"}
        jobs = {
            "fcm": (["--input", source, "--output", run, "--overwrite"], "FuzzyTopics", text),
            "swarm": (usual, "SwarmTopics", text),
            "stream": ([*usual, "--window-size", 20_000], "StreamTopics", text | {"windowSize": 20_000}),
            "anomalies": ([*usual, "--text-column", "text"], "AnomalyDetector", text),
            "vectorize": (usual, "TextVectorizer", text),
            "predict": ([*usual, "--model", run], "FuzzyTopicsModel", str(run)),
            "export": (["--run", run, "--output", SCRATCH / "speed.xlsx", "--overwrite"],),
            "evaluate": (["--run", run, "--input", source],),
        }
        for job, how in jobs.items():
            time_interfaces(job, name, source, *how)
    for rows in (2000, 2_000_000):
        table = large_table(rows)
        time_interfaces(
            "anomalies", f"{rows:,} rows of 20 numbers", table, flags(table), "AnomalyDetector", {}
        )


def time_interfaces(job, name, source, given, estimator=None, params=None):
    shutil.rmtree(OUTPUT, ignore_errors=True)
    runs = [
        timed([*CLUSTLIB, job, *given]),
        timed([*SUBMIT, ROOT / "jobs" / f"{job}.py", *given], SUBMIT_ENV),
    ]
    if estimator:
        arguments = [Path(__file__).parent, estimator, json.dumps(params), source, SCRATCH / "speed-api"]
        runs.append(timed([sys.executable, "-c", API, *arguments]))
    print(f"| {job}, {name} | {' | '.join(f'{run.seconds:.1f}' for run in runs)} |", flush=True)


def scale():
    runs = {
        "179,100 articles": flags(enlarged()),
        "the same, one core": [*flags(enlarged()), "--master", "local[1]"],
        "1,791,000 articles": flags(enlarged(times=100)),
        "those, a 1 GB JVM": [*flags(enlarged(times=100)), "--conf", "spark.driver.memory=1g"],
    }
    print("\n| fcm | seconds | over the first | Python driver, MB |\n|---|---|---|---|")
    first = None
    for name, given in runs.items():
        pinned = ["taskset", "-c", "0"] if "local[1]" in given else []
        run = timed([*pinned, *CLUSTLIB, "fcm", *given])
        first = first or run.seconds
        print(
            f"| {name} | {run.seconds:.1f} | {run.seconds / first:.2f} | {run.driver_megabytes} |", flush=True
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, small, interfaces, scale)}
    for name in sys.argv[1:] or parts:
        parts[name]()
