"""Whole-process seconds of the jobs, as ratios within one run.

python scripts/benchmarks/speed.py [peers] [small] [doors] [interfaces] [scale]
"""

import json
import shutil
import statistics
import sys
from pathlib import Path

import pyarrow.parquet as pq
from common import CLUSTLIB, ROOT, SCRATCH, enlarged, large_table, nmi, timed

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
OUTPUT = SCRATCH / "speed-run"
SUBMIT = [Path(sys.executable).with_name("spark-submit"), "--driver-memory", "4g"]
SUBMIT_ENV = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
API = """
import json, sys, clustlib
name, params, source, output = sys.argv[1:]
job = clustlib.open_model(params) if name == "model" else getattr(clustlib, name)(**json.loads(params))
job.run(clustlib.read(source), output, overwrite=True)
"""


def flags(source):
    return ["--input", source, "--output", OUTPUT, "--overwrite"]


def peers():
    """The close rivals take turns three times; the medians are compared."""
    source = enlarged()
    rows = pq.read_table(source, columns=["id", "label"]).to_pylist()
    times, scores = {}, {}
    for name in (*("fcm", "swarm", "sklearn") * 3, "mllib-rjieba"):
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


def medians(commands):
    """The commands take turns three times. Each is compared with the first."""
    rounds = [[timed(command, SUBMIT_ENV).seconds for command in commands.values()] for _ in range(3)]
    middles = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print("\n| median of 3 | seconds | over the first |\n|---|---|---|")
    for name, seconds in zip(commands, middles, strict=True):
        print(f"| {name} | {seconds:.2f} | {seconds / middles[0]:.2f} |", flush=True)


def small():
    medians(
        {
            "scikit-learn, 2,000 articles": [*PEERS, "sklearn", small_corpus(), SCRATCH / "speed-sklearn", 9],
            "fcm": [*CLUSTLIB, "fcm", *flags(small_corpus())],
            "--help": [*CLUSTLIB, "fcm", "--help"],
        }
    )


def doors():
    """One fit of the large corpus through each way in. The condition names a folder and a column."""
    source, days = enlarged(), SCRATCH / "by-day"
    for number, file in enumerate(sorted(source.glob("*.parquet"))):
        (folder := days / f"dt=2024-03-{number + 1:02}").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    medians(
        {
            "command": [*CLUSTLIB, "fcm", *flags(source)],
            "run in Python": [sys.executable, "-c", API, "FuzzyTopics", "{}", source, OUTPUT],
            "spark-submit": [*SUBMIT, ROOT / "jobs/fcm.py", *flags(source)],
            "partitioned, with --where": [
                *CLUSTLIB,
                "fcm",
                *flags(days),
                "--where",
                "dt >= '2024-03-01' and id != ''",
            ],
        }
    )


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
            "predict": ([*usual, "--model", run], "model", str(run)),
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
        arguments = [
            estimator,
            params if estimator == "model" else json.dumps(params),
            source,
            SCRATCH / "speed-api",
        ]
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
    parts = {part.__name__: part for part in (peers, small, doors, interfaces, scale)}
    for name in sys.argv[1:] or parts:
        parts[name]()
