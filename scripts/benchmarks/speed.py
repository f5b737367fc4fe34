"""Whole-process seconds of fcm and swarm, as ratios within one run.

python scripts/benchmarks/speed.py [peers] [small] [interfaces] [scale]
"""

import statistics
import sys
from pathlib import Path

import pyarrow.parquet as pq
from common import CLUSTLIB, ROOT, SCRATCH, corpus_path, enlarged, nmi, timed

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
OUTPUT = SCRATCH / "speed-run"
SUBMIT = [Path(sys.executable).with_name("spark-submit"), "--driver-memory", "4g"]
SUBMIT_ENV = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
API = """
import sys, clustlib
sys.path.insert(0, sys.argv[1])
from peers import session
frame = session().read.parquet(sys.argv[3])
model = getattr(clustlib, sys.argv[2])(textCol="text").fit(frame)
model.transform(frame).select("id", "cluster").write.mode("overwrite").parquet(sys.argv[4])
"""


def flags(source):
    return ["--input", source, "--output", OUTPUT, "--overwrite"]


def peers():
    source = enlarged()
    rows = pq.read_table(source, columns=["id", "label"]).to_pylist()
    print(f"\n| {len(rows):,} articles | seconds | over fcm | NMI |\n|---|---|---|---|")
    times = {}
    for name in ("fcm", "swarm", "sklearn", "mllib-rjieba", "mllib-jieba"):
        ours = name in ("fcm", "swarm")
        folder = OUTPUT / "assignments" if ours else SCRATCH / f"speed-{name}"
        times[name] = timed(
            [*CLUSTLIB, name, *flags(source)] if ours else [*PEERS, name, source, folder, 9]
        ).seconds
        found = set(pq.read_table(folder, columns=["id"])["id"].to_pylist())  # MLlib can't take an empty text
        score = nmi([row for row in rows if row["id"] in found], folder)
        print(f"| {name} | {times[name]:.1f} | {times[name] / times['fcm']:.2f} | {score:.3f} |", flush=True)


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
    sources = {
        "2,000 Chinese articles": small_corpus(),
        "292,335 Chinese titles": enlarged("baidu_titles_2013", 3),
        "94,230 English posts": enlarged("20ng", 5),
    }
    print("\n| seconds | command | spark-submit | Python fit and transform |\n|---|---|---|---|")
    for job, estimator in {"fcm": "FuzzyTopics", "swarm": "SwarmTopics", "vectorize": None}.items():
        for name, source in sources.items():
            runs = [
                timed([*CLUSTLIB, job, *flags(source)]),
                timed([*SUBMIT, ROOT / "jobs" / f"{job}.py", *flags(source)], SUBMIT_ENV),
            ]
            if estimator:
                runs.append(
                    timed(
                        [
                            sys.executable,
                            "-c",
                            API,
                            Path(__file__).parent,
                            estimator,
                            source,
                            SCRATCH / "speed-api",
                        ]
                    )
                )
            print(f"| {job}, {name} | {' | '.join(f'{run.seconds:.1f}' for run in runs)} |", flush=True)


def scale():
    runs = {
        "179,100 articles": flags(enlarged()),
        "the same, one core": [*flags(enlarged()), "--master", "local[1]"],
        "the same, a 1 GB JVM": [*flags(enlarged()), "--conf", "spark.driver.memory=1g"],
        "1,791,000 articles": flags(enlarged(times=100)),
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
