"""Every job from the bundle, on a master and two workers, with every path on a viewfs mount."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import psutil
import pyarrow.parquet as pq
import pytest
from chispa import assert_approx_df_equality

from clustlib.cli.arguments import JOBS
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
        "stream": [*stream, "--start", "2024-03-02"],
        "predict": ["predict", *posts, "--model", f"{root}/fcm/model", "--output", f"{root}/predict"],
        "evaluate": ["evaluate", *posts, "--run", f"{root}/fcm"],
        "export": ["export", "--run", f"{root}/fcm", "--output", f"{root}/topics.xlsx"],
    }


def lay_out_inputs(root):
    (root / "posts 帖子").mkdir(parents=True)
    for number in (1, 2):
        rows = day(number, [40, 30, 20])
        for row in rows[:40:2]:
            row["text"] += f" {INVENTED}发布了新产品"
        write_jsonl(root / "posts 帖子" / f"{number}.jsonl", rows)
    (root / "words.txt").write_text(INVENTED, encoding="utf-8")
    (root / "stop.txt").write_text("产品", encoding="utf-8")
    sales = [f"{n},{50 + n * 7 % 23},{900 if n == 77 else 10 + n * 5 % 13}" for n in range(300)]
    (root / "sales.csv").write_text("\n".join(["id,price,units", *sales]))
    return root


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
    with local_cluster(work / "daemons") as (url, script):

        def submit(*arguments, status=0):
            return installs.run(
                *(bundle / "submit", "--master", url),
                *("--properties-file", bundle / "conf/spark/local-cluster.conf"),
                *("--conf", f"spark.hadoop.fs.viewfs.mounttable.lake.link./data={root.as_uri()}"),
                *arguments,
                status=status,
                env=installs.spark_environment(),
                cwd=work,
            )

        steps = [{"name": name, "arguments": [*arguments, *SPREAD]} for name, arguments in jobs.items()]
        steps[-1]["arguments"] = jobs["export"]
        again = [*jobs["fcm"][:-1], f"{MOUNT}/again", *SPREAD, "--overwrite"]
        replacing = [*jobs["vectorize"], *SPREAD, "--overwrite", "--where", "label = 0"]
        steps += [
            {"name": "executor", "arguments": again, "fault": ["kill_executor", script.pid]},
            {"name": "driver", "arguments": replacing, "fault": ["kill_driver", "clusters.json"]},
        ]
        (work / "steps.json").write_text(json.dumps(steps))
        killed = submit(Path(__file__).with_name("driver.py"), work / "steps.json", status=-9)
        left = shutil.copytree(root, work / "after-the-kill")
        rerun = submit(bundle / "jobs/vectorize.py", *jobs["vectorize"][1:], *SPREAD, "--overwrite")
        hosts = listening_hosts(script)
    outcomes = {step["name"]: read_json(work / f"{step['name']}.json") for step in steps[:-1]}
    return SimpleNamespace(
        root=root,
        daemons=work / "daemons",
        outcomes=outcomes,
        killed=killed,
        left=left,
        rerun=rerun,
        hosts=hosts,
    )


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """The same inputs on the local disk, and the standard output of each job that has run on them."""
    return SimpleNamespace(root=lay_out_inputs(tmp_path_factory.mktemp("local")), printed={})


@pytest.fixture
def run_locally(local, cli):
    def run(name):
        needed = {"stream": ["stream-begun"], "predict": ["fcm"], "evaluate": ["fcm"], "export": ["fcm"]}
        for step in [*needed.get(name, []), name]:
            if step not in local.printed:
                outcome = cli(*commands(local.root)[step])
                assert outcome.status == 0, outcome.err
                local.printed[step] = outcome.out
        return local.printed[name]

    return run


def assert_same_run(spark, found, expected):
    """Clusters must be equal. Distances come from a float32 projection, and may differ a little."""
    assert (found / "_SUCCESS").exists()
    frames = (spark.read.parquet(str(run / "assignments")) for run in (found, expected))
    ordered = (frame.drop("memberships").orderBy("id") for frame in frames)
    assert_approx_df_equality(*ordered, 1e-3, ignore_nullable=True)


@pytest.mark.parametrize("job", JOBS)
def test_a_job_gives_local_modes_result(spark, cluster, local, run_locally, job):
    outcome = cluster.outcomes[job]
    assert outcome["status"] == 0, outcome["err"]
    assert outcome["out"] == run_locally(job)
    if job == "export":
        found, expected = (openpyxl.load_workbook(side.root / "topics.xlsx") for side in (cluster, local))
        assert found.sheetnames == expected.sheetnames
        assert [sheet.max_row for sheet in found] == [sheet.max_row for sheet in expected]
    elif job != "evaluate":
        assert_same_run(spark, cluster.root / job, local.root / job)


def test_the_word_lists_reach_the_executors(cluster):
    terms = pq.read_table(cluster.root / "vectorize/vocabulary")["term"].to_pylist()
    assert INVENTED in terms
    assert "产品" not in terms


def test_both_workers_ran_tasks_and_listened_on_loopback_only(cluster):
    logs = cluster.daemons.glob("worker-*/app-*-0000/*/stderr")
    assert len({log.parents[2] for log in logs if "Finished task" in log.read_text()}) == 2
    assert cluster.hosts == {"127.0.0.1"}


def test_an_executor_killed_in_the_iterations_changes_nothing(spark, cluster):
    assert re.search(r"Lost executor \d", cluster.killed.stderr)
    assert cluster.outcomes["executor"]["out"] == cluster.outcomes["fcm"]["out"]
    assert_same_run(spark, cluster.root / "again", cluster.root / "fcm")


def test_a_driver_killed_mid_write_leaves_the_earlier_run(spark, cluster, local, run_locally):
    (half_written,) = cluster.left.glob(".vectorize*/*/new")
    assert list(half_written.glob("assignments/part-*"))
    assert not (half_written / "_SUCCESS").exists()
    run_locally("vectorize")
    assert_same_run(spark, cluster.left / "vectorize", local.root / "vectorize")


def test_the_run_after_the_kill_is_clean(cluster):
    assert cluster.rerun.stdout == cluster.outcomes["vectorize"]["out"]
    assert not list(cluster.root.glob(".vectorize*"))
    assert "write: " in cluster.rerun.stderr
    assert not stray_lines(cluster.rerun.stderr)
