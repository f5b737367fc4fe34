"""Generated corpora with known topics, and readers for a run's results."""

import gzip
import json
import random

import numpy as np
import pyarrow.parquet as pq
from sklearn.metrics import normalized_mutual_info_score

PASSWORD = "hunter2-7f3a"


def word(number):
    """A pronounceable word that is no stop word."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aeiou"]
    return "".join(syllables[number // len(syllables) ** place % len(syllables)] for place in range(3))


def planted(sizes, seed=0, length=30, own_terms=100, shared_terms=500):
    """Rows of id, text and label. Half of a text's words come from its topic, half from a common pool."""
    rng = np.random.default_rng(seed)

    def draw(count):
        weights = 1 / np.arange(5, count + 5)
        return rng.choice(count, length // 2, p=weights / weights.sum())

    rows = []
    for label, size in enumerate(sizes):
        for _ in range(size):
            numbers = [*draw(shared_terms), *(shared_terms + label * own_terms + draw(own_terms))]
            rows.append({"id": str(len(rows)), "text": " ".join(map(word, numbers)), "label": label})
    return rows


def sampled(data, name, count, labels=None):
    with gzip.open(data / "text" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if labels is None or row["label"] in labels]
    return random.Random(0).sample(rows, count)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def assignments(run):
    return {row["id"]: row for row in pq.read_table(run / "assignments").to_pylist()}


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def nmi(rows, run):
    found = assignments(run)
    return normalized_mutual_info_score(
        [row["label"] for row in rows], [str(found[row["id"]]["cluster"]) for row in rows]
    )
