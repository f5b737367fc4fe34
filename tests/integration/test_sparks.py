"""Spark 3.5, and a real Spark Connect server on loopback, give what this process gives without Spark."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pyspark
import pytest

import clustlib
from tests.corpora import read_json, write_jsonl
from tests.integration import installs, on_session
from tests.integration.checks import listening_hosts
from tests.streams import day

SCRIPT = Path(on_session.__file__)
ROWS = [row for number in (1, 2) for row in day(number, [30, 20, 15])]
ROWS += [ROWS[0] | {"id": "copy"}, ROWS[1] | {"id": "blank", "text": None}]
ROWS = [row | {"amount": 900.5 if n == 7 else 10.5 + n % 13} for n, row in enumerate(ROWS)]


def lay_out(root):
    for number in (1, 2):
        (folder := root / f"posts/dt=2024-03-0{number}").mkdir(parents=True)
        write_jsonl(folder / "a.jsonl", [row for row in ROWS if row["time"].startswith(f"2024-03-0{number}")])
    frame = pd.DataFrame(ROWS).astype({"time": "datetime64[us]"})
    frame.assign(time=frame["time"].dt.tz_localize("UTC")).to_parquet(root / "posts.parquet")
    return root


def assert_estimators_agree(root):
    found, frame = read_json(root / "found.json"), pd.read_parquet(root / "posts.parquet")
    for name, params in on_session.ESTIMATORS.items():
        expected = getattr(clustlib, name)(**params).fit(frame).transform(frame).astype(object)
        rows = expected.where(expected.notna(), None).to_dict("records")
        assert found[name] == json.loads(json.dumps(on_session.plain(rows))), name
    assert found["run"] == [61, 40, 30]


@pytest.fixture(scope="module")
def older_spark():
    """Only Spark, to go before the tests' own on the path."""
    wanted = "pyspark==3.5.*"
    install = (sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, wanted, "--target")
    return installs._current("spark35", wanted, lambda folder: installs.run(*install, folder))


def test_every_job_and_estimator_on_spark_3_5(older_spark, cli, tmp_path):
    there, here = lay_out(tmp_path / "there"), lay_out(tmp_path / "here")
    path = os.pathsep.join(map(str, [older_spark, installs.CHECKOUT]))
    done = installs.run(
        sys.executable, SCRIPT, there, env=installs.plain_environment(PYTHONPATH=path), cwd=there
    )
    assert read_json(there / "found.json")["version"].startswith("3.5")
    printed = "".join(cli(*arguments).out for arguments in on_session.commands(here, here))
    assert done.stdout[: len(printed)] == printed
    for job in ("fcm", "swarm", "vectorize", "anomalies", "stream", "predict"):
        found, expected = (
            clustlib.open_run(root / job).assignments.drop(
                columns=["memberships", "features"], errors="ignore"
            )
            for root in (there, here)
        )
        pd.testing.assert_frame_equal(
            *(own.sort_values("id", ignore_index=True) for own in (found, expected)), atol=1e-4
        )
    assert (
        len(pd.read_excel(there / "a.xlsx", "Documents", engine="openpyxl")["text"].dropna()) == len(ROWS) - 1
    )
    assert_estimators_agree(there)


@pytest.fixture
def connect_url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.session.timeZone": "Asia/Shanghai",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    command = [
        *(Path(pyspark.__path__[0], "bin/spark-submit"), "--master", "local[2]"),
        *(f"--conf={key}={value}" for key, value in conf.items()),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"),
    ]
    variables = installs.spark_environment(PYSPARK_PYTHON=sys.executable, PYTHONPATH=installs.CHECKOUT)
    with (
        (tmp_path / "server.log").open("w") as log,
        subprocess.Popen(command, env=variables, cwd=tmp_path, stdout=log, stderr=log) as server,
    ):
        try:
            while "Spark Connect server started" not in (said := Path(log.name).read_text()):
                assert server.poll() is None, said
                time.sleep(0.3)
            assert listening_hosts(psutil.Process(server.pid)) == {"127.0.0.1"}
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.terminate()


def test_every_estimator_fits_saves_loads_and_transforms_over_connect(connect_url, tmp_path):
    """The client has no Java."""
    root = lay_out(tmp_path / "there")
    installs.run(
        sys.executable, SCRIPT, root, connect_url, env={"PYTHONPATH": str(installs.CHECKOUT)}, cwd=root
    )
    assert_estimators_agree(root)
