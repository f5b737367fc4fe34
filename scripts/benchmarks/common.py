"""What the benchmarks share: the labelled corpora, the large corpus, and whole-process timing."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import normalized_mutual_info_score

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("CLUSTLIB_DATA", ROOT.parent / "shared" / "data"))
SCRATCH = Path(os.environ.get("CLUSTLIB_SCRATCH", Path(tempfile.gettempdir()) / "clustlib-benchmarks"))
CLUSTLIB = [sys.executable, "-m", "clustlib"]
SIX = ("sogou_reduced", "20ng", "bbc", "thucnews_titles", "reuters_r8", "weibo_4class")
FINE = ("banking77", "csl_abstracts", "sib200_zh_en", "shopping10")  # many subjects, short or mixed texts
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def corpus_path(name):
    path = DATA / "text" / f"{name}.jsonl.gz"
    if not path.exists():
        sys.exit(f"{path} is missing. Set CLUSTLIB_DATA to the folder of corpora (docs/benchmarks.md).")
    return path


def read_corpus(name):
    with gzip.open(corpus_path(name), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def enlarged(name="sogou_reduced", times=10):
    """Each text's first half joined to the second half of a random one of its class, `times` over."""
    folder = SCRATCH / f"{name}-x{times}"
    if (folder / "_SUCCESS").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    rows, rng = read_corpus(name), np.random.default_rng(0)
    labels = np.array([row["label"] for row in rows])
    peers = {label: np.flatnonzero(labels == label) for label in set(labels)}
    for part, numbers in enumerate(
        np.array_split(rng.permutation(times * len(rows)), max(1, times * 8 // 10))
    ):
        firsts = [rows[number % len(rows)] for number in numbers]
        seconds = [rows[rng.choice(peers[row["label"]])]["text"] for row in firsts]
        texts = [
            a["text"][: len(a["text"]) // 2] + b[len(b) // 2 :] for a, b in zip(firsts, seconds, strict=True)
        ]
        table = pa.table(
            {"id": numbers.astype(str), "text": texts, "label": [row["label"] for row in firsts]}
        )
        pq.write_table(table, folder / f"part-{part:03}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def large_table(rows):
    """Six blobs in 20 columns, with one row in a thousand scattered."""
    folder = SCRATCH / f"table-{rows}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(0)
        centres = random.uniform(-5, 5, (6, 20))
        for part, ids in enumerate(np.array_split(np.arange(rows), 20)):
            spreads = np.where(ids % 1000 == 0, 5, 1)[:, None]
            values = centres[random.integers(6, size=len(ids))] + spreads * random.normal(size=(len(ids), 20))
            table = pa.table({"id": ids} | {f"f{place}": column for place, column in enumerate(values.T)})
            pq.write_table(table, folder / f"part-{part:02}.parquet", use_dictionary=False)
        (folder / "_SUCCESS").touch()
    return folder


@dataclass(frozen=True)
class Timing:
    seconds: float
    driver_megabytes: int  # the Python driver's peak resident memory


def timed(command, env=None):
    """Run a whole process to its end."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | (env or {})
        )
        peak = 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        if process.returncode:
            output.seek(0)
            raise subprocess.SubprocessError(output.read().decode()[-3000:])
    time.sleep(1)  # its JVM is still closing, and would slow the next run
    return Timing(seconds, peak >> 20)


def report(header, named_rows, measure):
    print(f"\n| corpus | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
    results = []
    for name, rows in named_rows:
        results.append(measure(rows))
        print(f"| {name} | {' | '.join(f'{value:.3g}' for value in results[-1])} |", flush=True)
    print(f"| mean | {' | '.join(f'{value:.3f}' for value in np.mean(results, axis=0))} |")


def clusters_by_id(folder):
    table = pq.read_table(folder, columns=["id", "cluster"])
    return dict(zip(table["id"].to_pylist(), table["cluster"].fill_null(-1).to_pylist(), strict=True))


def nmi(rows, folder):
    """Over all rows; the skipped ones are one more cluster."""
    found = clusters_by_id(folder)
    return normalized_mutual_info_score([row["label"] for row in rows], [found[row["id"]] for row in rows])
