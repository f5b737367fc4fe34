"""`stream`: quality, the kernel against scikit-learn's, one huge window, and many small ones.

Usage: python scripts/benchmarks/stream.py [quality] [kernel] [large] [windows]
"""

import math
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import CLUSTLIB, SCRATCH, clusters_by_id, corpus_path, read_corpus, timed
from sklearn.cluster import AffinityPropagation
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from clustlib.kernels.affinity import propagate
from clustlib.kernels.neighbours import nearest
from clustlib.methods.stream.chain import tracker_params
from clustlib.settings.stream import StreamSettings

RUN = SCRATCH / "stream"


def stream(source, *flags):
    return timed([*CLUSTLIB, "stream", "--input", source, "--output", RUN, "--overwrite", *flags])


def scores(labels, found):
    nmi, ari = normalized_mutual_info_score(labels, found), adjusted_rand_score(labels, found)
    return f"NMI {nmi:.3f}, ARI {ari:.3f}, {len(set(found) - {-1}):,} topics for {len(set(labels))} classes"


def scores_of_run(ids, labels):
    found = clusters_by_id(RUN / "assignments")
    return scores(labels, [found[id_] for id_ in ids])


def posts(count):
    """A file of short posts, each made of half the words of two tweets on one subject; and its table."""
    path = SCRATCH / f"posts-{count}.parquet"
    if not path.exists():
        rows, rng = read_corpus("stream_tweets"), np.random.default_rng(0)
        rows.sort(key=lambda row: str(row["label"]))
        words, labels = [row["text"].split() for row in rows], np.array([str(row["label"]) for row in rows])
        firsts = rng.integers(len(rows), size=count)
        seconds = rng.integers(*(np.searchsorted(labels, labels, side)[firsts] for side in ("left", "right")))
        texts = [" ".join(words[a][::2] + words[b][1::2]) for a, b in zip(firsts, seconds, strict=True)]
        table = pa.table({"id": np.arange(count).astype(str), "text": texts, "label": labels[firsts]})
        SCRATCH.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path, row_group_size=50_000)
    return path, pq.read_table(path, columns=["id", "label"]).to_pydict().values()


def quality():
    for name in ("stream_news", "stream_news_t", "stream_tweets", "reuters_r52"):
        rows = read_corpus(name)
        flags = (
            ("--time-column", "time") if "time" in rows[0] else ("--window-size", math.ceil(len(rows) / 16))
        )
        stream(corpus_path(name), *flags)
        print(f"{name}: {scores_of_run([row['id'] for row in rows], [row['label'] for row in rows])}")


def kernel():
    rows = read_corpus("stream_news")[:5000]
    labels, params = [row["label"] for row in rows], tracker_params(StreamSettings(window_size=5000))
    vectors = TfidfVectorizer(sublinear_tf=True, dtype=np.float32).fit_transform(row["text"] for row in rows)
    peer = AffinityPropagation(
        affinity="precomputed", preference=params.preference, damping=params.schedule.damping, random_state=0
    )
    seconds = {}
    for name, cluster in {
        "clustlib": lambda: (
            propagate(nearest(vectors, params.neighbours), params.preference, params.schedule).of
        ),
        "scikit-learn": lambda: peer.fit_predict((vectors @ vectors.T).toarray()),
    }.items():
        started = time.process_time()
        found = cluster()
        seconds[name] = time.process_time() - started
        print(f"5,000 titles, {name}: {seconds[name]:.2f} s of CPU, {scores(labels, found.tolist())}")
    print(f"  ratio {seconds['scikit-learn'] / seconds['clustlib']:.0f}")


def large():
    seconds = []
    for count in (100_000, 1_000_000):
        path, truth = posts(count)
        took = stream(path, "--window-size", count)
        seconds.append(took.seconds)
        print(
            f"One window of {count:,}: {took.seconds:.1f} s, driver {took.driver_megabytes} MB, "
            f"{scores_of_run(*truth)}"
        )
    print(f"  ratio {seconds[1] / seconds[0]:.1f}")


def windows():
    (path, truth), seconds = posts(100_000), []
    for count in (16, 1000):
        seconds.append(stream(path, "--window-size", 100_000 // count).seconds)
        state = (RUN / "model" / "arrays.npz").stat().st_size >> 10
        print(
            f"100,000 posts in {count:,} windows: {seconds[-1]:.1f} s, state {state} kB, "
            f"{scores_of_run(*truth)}"
        )
    print(f"  ratio {seconds[1] / seconds[0]:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, kernel, large, windows)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
