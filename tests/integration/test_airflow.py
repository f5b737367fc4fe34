"""The DAGs under `airflow dags test`, with the bundle's `submit` or one that only records its arguments."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.corpora import assignments, read_json, write_jsonl
from tests.integration import installs
from tests.streams import day, results

PASSWORD = "hunter2-7f3a"
# A shell or a template that read this name would change it.
AWKWARD = "结果 $(echo x) `echo y`; $HOME"
TEMPLATE = "{{ 6 * 7 }}"


class Airflow:
    def __init__(self, home, **settings):
        self.home, self.programs = home, installs.airflow_environment() / "bin"
        self.output = home / AWKWARD
        bundle = installs.bundle()
        self.settings = {
            "bundle": str(bundle),
            "output": str(self.output),
            "first_day": "2024-03-04",
            "retries": 0,
            "spark": {"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"},
        } | settings
        self.variables = installs.spark_environment(
            AIRFLOW_HOME=home,
            AIRFLOW__CORE__DAGS_FOLDER=bundle / "jobs/dags",
            AIRFLOW__CORE__LOAD_EXAMPLES=False,
            AIRFLOW_CONN_SPARK_DEFAULT=json.dumps({"conn_type": "spark", "host": "local[1]"}),
            TZ="America/Los_Angeles",
        )

    def command(self, *arguments, status=0, **settings):
        variables = self.variables | {"AIRFLOW_VAR_CLUSTLIB": json.dumps(self.settings | settings)}
        done = installs.run(
            self.programs / "airflow", *arguments, status=status, env=variables, cwd=self.home
        )
        return done.stdout + done.stderr

    def morning_of(self, march_day, dag, *arguments, **options):
        """The log of the run that starts at 02:00 in Beijing, when it is still the day before in UTC."""
        return self.command(
            "dags", "test", dag, f"2024-03-{march_day:02}T02:00:00+08:00", *arguments, **options
        )

    def states(self, dag):
        """Each task's state in the DAG's latest run."""
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            query = "select task_id, state from task_instance where dag_id = ? order by start_date"
            return dict(database.execute(query, [dag]))


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    """March 3, 4 and 6 have posts, the first and last of each a minute from midnight; March 5 has none."""
    home = tmp_path_factory.mktemp("airflow")
    for number, sizes in {3: [30, 20], 4: [30, 20], 6: [0, 25, 15]}.items():
        rows = day(number, sizes)
        rows[0]["time"] = datetime(2024, 3, number - 1, 16, 1, tzinfo=UTC).isoformat()
        rows[-1]["time"] = f"2024-03-{number:02} 23:59"
        folder = home / "posts" / f"dt=2024-03-{number:02}"
        folder.mkdir(parents=True)
        write_jsonl(folder / "posts.jsonl", rows)
    airflow = Airflow(home, input=str(home / "posts"))
    airflow.command("db", "migrate")
    return airflow


@pytest.fixture
def idle_submit(tmp_path):
    """A bundle whose `submit` exits with 0 and runs nothing. Gives its settings, and what it was told."""
    submit, record = tmp_path / "submit", tmp_path / "submit.arguments"
    submit.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >> "$0.arguments"\n')
    submit.chmod(0o755)
    record.touch()
    return {"bundle": str(tmp_path), "output": str(tmp_path)}, lambda: set(record.read_text().splitlines())


def test_a_stream_starts_after_an_empty_day_and_a_replay_gives_the_result_of_one_call(airflow, cli, tmp_path):
    def track(output, start, *flags):
        times = ("--time-column=time", "--timezone=Asia/Shanghai", f"--start={start}", "--end=2024-03-07")
        outcome = cli("stream", "--input", airflow.home / "posts", *times, "--output", output, *flags)
        assert outcome.status == 0, outcome.err

    for morning, state in {3: "skipped", 4: "success"}.items():
        airflow.morning_of(morning, "clustlib_stream", first_day="2024-03-02")
        assert airflow.states("clustlib_stream") == {"stream": state}
    track(airflow.output / "stream", "2024-03-04", "--where", "label = 1")  # the other rows come late
    airflow.morning_of(20, "clustlib_stream", "--conf", '{"replay": true, "day": "2024-03-04"}')
    track(tmp_path, "2024-03-03")
    assert results(airflow.output / "stream") == results(tmp_path)
    assert len(assignments(tmp_path)) == 140


def test_a_manual_replay_that_names_no_day_is_refused(airflow, idle_submit):
    settings, told = idle_submit
    log = airflow.morning_of(5, "clustlib_stream", "--conf", '{"replay": true}', status=1, **settings)
    assert "Name the first day to replay" in log
    assert not told()


def test_a_day_is_assigned_by_its_weeks_refit(airflow):
    airflow.morning_of(4, "clustlib_refit", flags={"fcm": [f"--strip-pattern={TEMPLATE}"]})
    refit = read_json(airflow.output / "topics/2024-03-04/summary.json")
    assert (refit["rows"], refit["clusters"], refit["settings"]["strip_pattern"]) == (50, 2, [TEMPLATE])
    airflow.morning_of(5, "clustlib_daily")
    for job in ("predict", "anomalies"):
        assert set(assignments(airflow.output / job / "2024-03-04")) == {f"4-{row}" for row in range(50)}


def test_a_failed_job_fails_its_task_and_an_empty_day_is_skipped(airflow, tmp_path):
    """On a mount that only Hadoop can open. `predict` has no model to read there; `anomalies` needs none."""
    spark = {
        "spark.hadoop.fs.viewfs.mounttable.lake.link./data": tmp_path.as_uri(),
        "spark.hadoop.store.access.key": PASSWORD[::-1],
    }
    log = airflow.morning_of(
        20,
        "clustlib_daily",
        *("--conf", '{"day": "2024-03-05"}'),
        status=1,
        output="viewfs://lake/data",
        spark=airflow.settings["spark"] | spark,
        flags={"predict": [f"--model=viewfs://user:{PASSWORD}@lake/data/model"]},
    )
    assert airflow.states("clustlib_daily") == {"predict": "failed", "anomalies": "skipped"}
    assert "Error code is: 2" in log
    assert PASSWORD not in log
    assert PASSWORD[::-1] not in log
    assert [file.parent for file in tmp_path.rglob("_SUCCESS")] == [tmp_path / "anomalies/2024-03-05"]


def test_status_0_without_a_run_of_this_try_is_a_failure(airflow, idle_submit, tmp_path):
    """As in Kubernetes cluster mode. The folder holds the finished run of an earlier try."""
    settings, told = idle_submit
    (earlier := tmp_path / "topics/2024-03-11").mkdir(parents=True)
    (earlier / "summary.json").write_text(json.dumps({"clustlib": "1", "rows": 50, "tag": "earlier"}))
    (earlier / "_SUCCESS").touch()
    log = airflow.morning_of(25, "clustlib_refit", "--conf", '{"day": "2024-03-13"}', status=1, **settings)
    assert airflow.states("clustlib_refit") == {"fcm": "failed"}
    assert "holds no finished run with the tag" in log
    assert told() >= {
        f"--output={earlier}",
        f"--previous={tmp_path}/topics/2024-03-04/model",
        "--where=CAST(`dt` AS DATE) >= DATE '2024-02-12' AND CAST(`dt` AS DATE) < DATE '2024-03-11'",
        "--no-allow-empty",
    }
