"""Every job from the bundle, on a master and two workers, with every path on a viewfs mount."""

import io
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import psutil
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from clustlib.cli.arguments import JOBS
from clustlib.cli.main import main
from tests.corpora import read_json, write_jsonl
from tests.integration import installs
from tests.integration.checks import listening_hosts, stray_lines
from tests.streams import day

MOUNT = "viewfs://lake/data"
INVENTED = "蓝鲸云链"
SPREAD = ["--driver-rows", "0"]


def commands(root):
    """By name, the arguments of each job; results go to ROOT/NAME."""
    posts = ["--input", f"{root}/posts 帖子"]
    words = ["--user-dict", f"{root}/words.txt", "--stopwords", f"{root}/stop.txt"]
    stream = ["stream", *posts, *words, "--time-column", "time", "--output", f"{root}/stream"]
    return {
        "fcm": ["fcm", *posts, *words, "--output", f"{root}/fcm"],
        "swarm": ["swarm", *posts, "--output", f"{root}/swarm"],
        "vectorize": ["vectorize", *posts, *words, "--segmenter", "jieba", "--output", f"{root}/vectorize"],
        "anomalies": ["anomalies", "--input", f"{root}/sales.csv", "--output", f"{root}/anomalies"],
        "stream-begun": [*stream, "--end", "2024-03-02"],
        "stream": [*stream, "--start", "2024-03-02", "--end", "2024-03-03"],
        "predict": ["predict", *posts, "--model", f"{root}/fcm/model", "--output", f"{root}/predict"],
        "evaluate": ["evaluate", *posts, "--run", f"{root}/fcm"],
        "export": ["export", "--run", f"{root}/fcm", "--output", f"{root}/topics.xlsx"],
        "stream-ended": [*stream, "--start", "2024-03-03", "--end", "2024-03-04"],
    }


def lay_out_inputs(root):
    (root / "posts 帖子").mkdir(parents=True)
    for number in (1, 2, 3):
        rows = day(number, [30, 20, 15])
        for row in rows[:30:2]:
            row["text"] += f" {INVENTED}发布了新产品"
        write_jsonl(root / "posts 帖子" / f"{number}.jsonl", rows)
    (root / "words.txt").write_text(INVENTED, encoding="utf-8")
    (root / "stop.txt").write_text("产品", encoding="utf-8")
    sales = [f"{n},{50 + n * 7 % 23},{900 if n == 77 else 10 + n * 5 % 13}" for n in range(300)]
    (root / "sales.csv").write_text("\n".join(["id,price,units", *sales]))
    return root


def site_with_another_python(folder):
    folder.mkdir()
    (folder / "spark-env.sh").write_text("PYSPARK_PYTHON=/bin/false\nPYSPARK_DRIVER_PYTHON=/bin/false\n")
    (folder / "spark-defaults.conf").write_text(
        "spark.pyspark.python /bin/false\nspark.pyspark.driver.python /bin/false\n"
    )
    return folder


@contextmanager
def local_cluster(folder):
    command = [sys.executable, installs.CHECKOUT / "scripts/local-cluster", "--folder", folder]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=installs.plain_environment()
    ) as script:
        try:
            url = script.stdout.readline().strip()
            assert url.startswith("spark://127.0.0.1:")
            yield url, psutil.Process(script.pid)
        finally:
            script.terminate()
    for unpacked in folder.glob("worker-*/app-*/*/environment*"):  # hundreds of megabytes each
        shutil.rmtree(unpacked) if unpacked.is_dir() else unpacked.unlink()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """What happened on the cluster. One application runs all jobs and is then killed; a second follows."""
    work, bundle = tmp_path_factory.mktemp("cluster"), installs.bundle()
    root, jobs = lay_out_inputs(work / "mounted"), commands(MOUNT)
    site = site_with_another_python(work / "site")
    with local_cluster(work / "daemons") as (url, script):

        def submit(*arguments, status=0):
            return installs.run(
                *(bundle / "submit", "--master", url, "--load-spark-defaults"),
                *("--properties-file", bundle / "conf/spark/local-cluster.conf"),
                *("--conf", f"spark.hadoop.fs.viewfs.mounttable.lake.link./data={root.as_uri()}"),
                *arguments,
                status=status,
                env=installs.spark_environment(SPARK_CONF_DIR=site),
                cwd=work,
            )

        spread = {name: arguments + SPREAD * (name != "export") for name, arguments in jobs.items()}
        last = spread.pop("stream-ended")
        spread |= {"executor": [*spread["fcm"], "--output", f"{MOUNT}/again"], "driver": last}
        faults = {
            "stream": ["intrude", "intruder", spread["stream"], str(root / "stream")],
            "executor": ["kill_executor", script.pid],
            "driver": ["kill_driver", "clusters.json"],
        }
        steps = [{"name": name, "arguments": own, "fault": faults.get(name)} for name, own in spread.items()]
        (work / "steps.json").write_text(json.dumps(steps))
        killed = submit(Path(__file__).with_name("driver.py"), "steps.json", status=-9)
        shutil.copytree(root / "stream", work / "after-the-kill")
        rerun = submit(bundle / "jobs/stream.py", *jobs["stream"][1:])
        hosts = listening_hosts(script)
    outcomes = {name: read_json(work / f"{name}.json") for name in spread.keys() - {"driver"} | {"intruder"}}
    return SimpleNamespace(root=root, work=work, outcomes=outcomes, killed=killed, rerun=rerun, hosts=hosts)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """The same jobs in this process, on the local disk, and the standard output of each."""
    root, printed = lay_out_inputs(tmp_path_factory.mktemp("local")), {}
    for name, arguments in commands(root).items():
        with redirect_stdout(io.StringIO()) as out:
            assert main(arguments) == 0
        printed[name] = out.getvalue()
        if name == "stream-begun":
            shutil.copytree(root / "stream", root / name)
    return SimpleNamespace(root=root, printed=printed)


def assert_same_run(found, expected):
    """Clusters must be equal. Distances come from a float32 projection, and may differ a little."""
    assert (found / "_SUCCESS").exists()
    tables = (pq.read_table(run / "assignments").sort_by("id") for run in (found, expected))
    frames = (table.flatten().to_pandas().drop(columns="memberships", errors="ignore") for table in tables)
    assert_frame_equal(*frames, rtol=0, atol=1e-3)


@pytest.mark.parametrize("job", JOBS)
def test_a_job_gives_the_in_process_result(cluster, local, job):
    outcome = cluster.outcomes[job]
    assert outcome["status"] == 0, outcome["err"]
    assert outcome["out"] == local.printed[job]
    if job == "export":
        found, expected = (openpyxl.load_workbook(side.root / "topics.xlsx") for side in (cluster, local))
        assert found.sheetnames == expected.sheetnames
        assert [sheet.max_row for sheet in found] == [sheet.max_row for sheet in expected]
    elif "--output" in commands(MOUNT)[job]:
        assert_same_run(cluster.root / job, local.root / job)


def test_the_word_lists_reach_the_executors(cluster):
    terms = pq.read_table(cluster.root / "vectorize/vocabulary")["term"].to_pylist()
    assert INVENTED in terms
    assert "产品" not in terms


def test_both_workers_ran_tasks_and_listened_on_loopback_only(cluster):
    logs = cluster.work.glob("daemons/worker-*/app-*-0000/*/stderr")
    assert len({log.parents[2] for log in logs if "Finished task" in log.read_text()}) == 2
    assert cluster.hosts == {"127.0.0.1"}


def test_an_executor_killed_in_the_iterations_changes_nothing(cluster):
    assert re.search(r"Lost executor \d", cluster.killed.stderr)
    assert cluster.outcomes["executor"]["out"] == cluster.outcomes["fcm"]["out"]
    assert_same_run(cluster.root / "again", cluster.root / "fcm")


def test_a_second_writer_is_refused(cluster):
    assert cluster.outcomes["intruder"]["status"] == 2
    assert "Another job is writing" in cluster.outcomes["intruder"]["err"]


def test_the_earlier_run_stays_until_the_commit(cluster, local):
    assert list(cluster.work.glob("intruder/.clustlib/*/assignments/*.parquet"))
    assert_same_run(cluster.work / "intruder", local.root / "stream-begun")


def test_the_next_job_finishes_what_a_killed_driver_was_publishing(cluster, local):
    """The killed call held the third day. The next one repeats the second, and so adds nothing."""
    left, stream = cluster.work / "after-the-kill", cluster.root / "stream"
    assert (left / ".clustlib/plan.json").exists()
    assert not (left / "_SUCCESS").exists()
    assert read_json(stream / "summary.json")["already_stored"] == 65
    assert_same_run(stream, local.root / "stream")
    assert not (stream / ".clustlib").exists()
    assert "write: " in cluster.rerun.stderr
    assert not stray_lines(cluster.rerun.stderr)
