"""The published preset against CN109522926's steps, written out with no code of the product."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from clustlib.kernels import entropy
from tests.corpora import read_json

PRESET = Path(__file__).resolve().parents[3] / "conf" / "published" / "anomalies.toml"


def patent(rows, seeds, count=3, epsilon=0.001):
    scaled = (rows - rows.min(axis=0)) / np.ptp(rows, axis=0)
    shares = scaled / scaled.sum(axis=0)
    entropies = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=0) / np.log(len(rows))
    weights = (1 - entropies) / (1 - entropies).sum()
    nearest = ((rows[:, None] - seeds) ** 2 @ weights).argmin(axis=1)
    groups = [rows[nearest == seed] for seed in range(len(seeds))]
    groups = [group for group in groups if len(group) >= len(rows) / len(seeds) / 2]
    groups.sort(key=lambda group: np.mean((group - group.mean(axis=0)) ** 2 @ weights))
    centres = np.array([group.mean(axis=0) for group in groups[:count]])

    strikes, error, iterations = np.zeros(len(rows), int), 0.0, 0
    while True:
        iterations += 1
        distances = np.linalg.norm(rows[:, None] - centres, axis=2)
        cluster, distance, playing = distances.argmin(axis=1), distances.min(axis=1), strikes < 3
        for own in np.unique(cluster[playing]):
            members = playing & (cluster == own)
            strikes[members & (distance > distance[members].mean() + 1e-6)] += 1
        kept = strikes < 3
        previous, error = error, np.sum(distance[kept] ** 2)
        if abs(error - previous) <= epsilon:
            return weights, ~kept, iterations
        centres = np.array([rows[kept & (cluster == own)].mean(axis=0) for own in np.unique(cluster[kept])])


@pytest.mark.parametrize(("seed", "flags"), [(0, []), (1, []), (2, ["--driver-rows", 0, "--tolerance", 600])])
def test_the_preset_removes_the_rows_that_the_patent_does(cli, tmp_path, monkeypatch, seed, flags):
    rows = np.random.default_rng(seed).gamma([1, 3, 9], size=(400, 3)) + np.repeat([[0], [12]], 200, axis=0)
    pd.DataFrame(rows, columns=["a", "b", "c"]).assign(id=range(400)).to_parquet(tmp_path / "in.parquet")
    drawn, draw = [], entropy.block_seeds  # the patent's seeds are random, so both sides get the same draw
    monkeypatch.setattr(entropy, "block_seeds", lambda *given: drawn.append(draw(*given)) or drawn[0])

    outcome = cli(
        "anomalies",
        "--input",
        tmp_path / "in.parquet",
        "--output",
        tmp_path / "run",
        "--config",
        PRESET,
        *flags,
    )

    assert outcome.status == 0, outcome.err
    model = np.load(tmp_path / "run" / "model" / "arrays.npz")
    weights, removed, iterations = patent(
        rows, drawn[0] * model["span"] + model["centre"], epsilon=600 if flags else 0.001
    )
    found = pd.read_parquet(tmp_path / "run" / "assignments").astype({"id": int}).sort_values("id")
    summary = read_json(tmp_path / "run" / "summary.json")
    np.testing.assert_allclose(list(summary["entropy_weights"].values()), weights, atol=1e-5)
    np.testing.assert_array_equal(found["is_anomaly"], removed)
    assert removed.any()
    assert summary["iterations"] == iterations
    assert ("degenerate" in outcome.err) == (removed.mean() > 0.5)
