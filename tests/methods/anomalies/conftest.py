import pandas as pd
import pytest

from tests.corpora import read_json


@pytest.fixture
def run_on(cli, tmp_path):
    """Runs a job on a pandas frame; gives the assignments by its index, the summary and the outcome."""

    def run(frame, *flags, job="anomalies", name="run", suffix="parquet", **writing):
        path, frame = tmp_path / f"{name}.{suffix}", frame.assign(id=frame.index)
        getattr(frame, f"to_{suffix}")(path, index=False, **writing)
        outcome = cli(job, "--input", path, "--output", tmp_path / name, *flags)
        if outcome.status:
            assert outcome.status == 2, outcome.err
            return None, None, outcome
        found = pd.read_parquet(tmp_path / name / "assignments").astype({"id": int}).set_index("id")
        assert len(found) == len(frame)
        return (
            found.sort_index().drop(columns="fingerprint"),
            read_json(tmp_path / name / "summary.json"),
            outcome,
        )

    return run
