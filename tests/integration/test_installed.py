"""clustlib installed from its wheel, away from the checkout, in an environment that nobody has activated."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.corpora import nmi, planted, read_json, write_jsonl
from tests.integration import installs
from tests.integration.checks import listening_hosts, stray_lines

ROWS = planted([40, 30, 20])
PASSWORD = "hunter2-7f3a"


@pytest.fixture(scope="module")
def programs():
    return installs.wheel_environment() / "bin"


@pytest.fixture
def posts(tmp_path):
    return write_jsonl(tmp_path / "帖子.jsonl", ROWS)


def test_the_command_needs_no_variable_and_listens_on_loopback_only(
    programs, posts, tmp_path, tmp_path_factory
):
    flags = ["--input", posts.name, "--output", "结果", "--driver-rows", "0"]
    secret = ["--conf", f"spark.hadoop.fs.s3a.secret.key={PASSWORD}"]
    hosts, modes, scratch = set(), set(), tmp_path_factory.mktemp("临时 files")
    sockets = set(Path("/tmp").glob(".*.sock"))
    with subprocess.Popen(
        [programs / "clustlib", "fcm", *flags, *secret],
        cwd=tmp_path,
        env=installs.plain_environment(TMPDIR=scratch),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as job:
        while job.poll() is None:
            hosts |= listening_hosts(psutil.Process(job.pid))
            with suppress(FileNotFoundError):
                modes |= {path.stat().st_mode & 0o777 for path in scratch.glob("clustlib-*/blockmgr-*/..")}
            time.sleep(0.5)
        out, err = job.communicate()
    assert job.returncode == 0, err
    assert nmi(ROWS, tmp_path / "结果") == 1
    assert (hosts, modes) == ({"127.0.0.1"}, {0o700})
    assert not list(scratch.iterdir())
    assert set(Path("/tmp").glob(".*.sock")) <= sockets
    assert not stray_lines(err)
    assert {path.name for path in tmp_path.iterdir()} == {posts.name, "结果"}
    assert PASSWORD not in out + err
    assert not any(PASSWORD.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize("after", ["open:", "read:"])
def test_ctrl_c_gives_one_line_and_leaves_nothing(programs, posts, tmp_path, after):
    """While Spark starts, and while it works. A terminal signals the whole process group."""
    command = [
        programs / "clustlib",
        "fcm",
        "--input",
        posts,
        "--output",
        tmp_path / "run",
        "--driver-rows",
        "0",
    ]
    with subprocess.Popen(
        command,
        env=installs.plain_environment(),
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as job:
        while not job.stderr.readline().startswith(after):
            assert job.poll() is None
        time.sleep(0.2)
        os.killpg(job.pid, signal.SIGINT)
        said = [line for line in job.stderr if not re.match(r"[\w ]+: ([\d.]+ s|text\.)", line)]
    assert (job.returncode, said) == (130, ["clustlib: Interrupted.\n"])
    assert not (tmp_path / "run").exists()
    group = []
    for process in psutil.process_iter():
        with suppress(ProcessLookupError):
            group += [process] * (os.getpgid(process.pid) == job.pid)
    _, alive = psutil.wait_procs(group, timeout=60)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def test_a_missing_java_is_named_with_the_mend(programs, posts, tmp_path):
    command = (
        programs / "clustlib",
        "fcm",
        "--input",
        posts,
        "--output",
        tmp_path / "run",
        "--driver-rows",
        0,
    )
    done = installs.run(*command, status=2, env={"PATH": str(tmp_path)})
    assert "\nclustlib: clustlib needs Java 17" in done.stderr
    assert "apt install" in done.stderr


def test_spark_submit_passes_on_status_2_with_a_plain_message(programs, tmp_path):
    job = shutil.copy(installs.CHECKOUT / "jobs/fcm.py", tmp_path)
    done = installs.run(
        *(programs / "spark-submit", job, "--input", "missing.csv", "--output", "run"),
        status=2,
        cwd=tmp_path,
        env=installs.plain_environment(PYSPARK_PYTHON=programs / "python"),
    )
    assert done.stdout == ""
    assert done.stderr.splitlines()[-1].startswith("clustlib: missing.csv does not exist")
    assert not stray_lines(done.stderr)
    assert not (tmp_path / "run").exists()


def test_a_full_disk_is_a_plain_error_and_the_earlier_run_stays(programs, posts, tmp_path):
    """On a small file system that only the job's own mount namespace sees."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mounted = ("unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"', disk)
    if not shutil.which("unshare") or installs.run(*mounted, "true", status=None).returncode:
        pytest.skip("this system lets no user mount a tmpfs")
    job = ["vectorize", "--input", str(posts), "--output", str(disk / "run"), "--overwrite"]
    full = {"fault": ["fill_disk", str(disk)]}
    steps = [
        {"name": "earlier", "arguments": job},
        {"name": "driver", "arguments": job} | full,
        {"name": "executors", "arguments": [*job, "--driver-rows", "0"]} | full,
    ]
    (tmp_path / "steps.json").write_text(json.dumps([step | {"watch": str(disk)} for step in steps]))
    driver = (programs / "python", Path(__file__).with_name("driver.py"), tmp_path / "steps.json")
    installs.run(*mounted, *driver, env=installs.plain_environment(), cwd=tmp_path)
    earlier, *failures = (read_json(tmp_path / f"{step['name']}.json") for step in steps)
    assert "run/_SUCCESS" in earlier["files"]
    for outcome in failures:
        assert outcome["status"] == 1
        message = outcome["err"].splitlines()[-1]
        assert message.startswith(f"clustlib: Cannot write {disk}/run")
        assert "No space left" in message
        assert not stray_lines(outcome["err"])
        assert outcome["files"] == earlier["files"]
