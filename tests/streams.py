"""Generated days of a stream, and readers for a stream's folder."""

import numpy as np
import pyarrow.parquet as pq

from tests.corpora import planted, read_json


def day(number, sizes):
    """Rows of March 2024 with that many documents on each topic."""
    rows = planted(sizes, seed=number, length=20, own_terms=15, shared_terms=500)
    return [row | {"id": f"{number}-{row['id']}", "time": f"2024-03-{number:02} 12:00"} for row in rows]


def topics(run):
    return (
        pq.read_table(run / "topics")
        .sort_by([("window_start", "ascending"), ("cluster", "ascending")])
        .to_pylist()
    )


def results(run):
    """All that two equal streams must share."""
    assert (run / "_SUCCESS").exists()
    summary = read_json(run / "summary.json")
    with np.load(run / "model/arrays.npz") as arrays:
        state = {name: values.tolist() for name, values in arrays.items()}
    return {
        "assignments": pq.read_table(run / "assignments").sort_by("id").to_pylist(),
        "topics": topics(run),
        "clusters": read_json(run / "clusters.json"),
        "model": read_json(run / "model/model.json"),
        "state": state,
        "counts": (summary["rows"], summary["skipped"]),
    }
