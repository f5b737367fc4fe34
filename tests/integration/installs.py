"""What the integration tests install, into git-ignored folders that are reused while they are current."""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pyspark

CHECKOUT = Path(__file__).resolve().parents[2]
AIRFLOW = ("apache-airflow==3.4.*", "apache-airflow-providers-apache-spark>=6.3,<7")
PATIENCE = 900  # seconds; only so that a hang ends


def bundle():
    def build(folder):
        run(sys.executable, CHECKOUT / "scripts/package", folder)

    return _current("bundle", _digest("clustlib", "jobs", "conf", "scripts/package", "pyproject.toml"), build)


def wheel_environment():
    def build(folder):
        _uv("venv", "--allow-existing", "--python", sys.executable, folder)
        _uv("build", "--wheel", "--clear", "--out-dir", folder / "wheel", CHECKOUT)
        (wheel,) = (folder / "wheel").glob("*.whl")
        _uv("pip", "install", "--python", folder, "--reinstall-package", "clustlib", wheel)

    return _current("wheel", _digest("clustlib", "pyproject.toml"), build)


def airflow_environment():
    """Apart from all else: its Spark provider installs pyspark-client over pyspark's files."""

    def build(folder):
        _uv("venv", "--clear", "--python", sys.executable, folder)
        _uv("pip", "install", "--python", folder, *AIRFLOW)

    return _current("airflow", " ".join(AIRFLOW), build)


def plain_environment(**more):
    """Variables for a process that must owe nothing to the tests' own Python or Spark session."""
    # Another BLAS kernel rounds differently, which can move the subtopics of a corpus that has none.
    wanted = ("HOME", "JAVA_HOME", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    kept = {name: os.environ[name] for name in wanted if name in os.environ}
    path = [each for each in os.get_exec_path() if not Path(each).is_relative_to(sys.prefix)]
    return kept | {"PATH": os.pathsep.join(path)} | {name: str(value) for name, value in more.items()}


def spark_environment(**more):
    """A machine that has Spark, and nothing of ours."""
    return plain_environment(
        SPARK_HOME=pyspark.__path__[0], SPARK_LOCAL_IP="127.0.0.1", LANG="C.UTF-8", **more
    )


def run(*command, status=0, **options):
    """The finished process, which must have ended with that status, unless that is None."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", timeout=PATIENCE, **options
    )
    assert status in (None, done.returncode), f"{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
    return done


def _uv(*arguments):
    run(sys.executable, "-m", "uv", *arguments)


def _digest(*paths):
    files = [file for path in paths for file in [CHECKOUT / path, *sorted((CHECKOUT / path).rglob("*"))]]
    digest = hashlib.sha256()
    for file in files:
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(bytes(file) + file.read_bytes())
    return digest.hexdigest()


def _current(name, version, build):
    home = CHECKOUT / f".venv-{name}"
    home.mkdir(exist_ok=True)
    with (home / "version").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)  # parallel test processes share the folder
        stamp.seek(0)
        if stamp.read() != (wanted := f"{sys.version} {version}"):
            stamp.truncate(0)
            build(home / name)
            stamp.write(wanted)
    return home / name
