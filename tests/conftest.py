import itertools
import uuid
from collections import namedtuple
from pathlib import Path

import pytest
from hypothesis import settings

from clustlib.cli.main import main
from clustlib.engine import session
from clustlib.engine.session import start_session
from clustlib.settings.common import SparkSettings
from tests.corpora import PASSWORD, write_jsonl

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
Outcome = namedtuple("Outcome", "status out err")

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark():
    """A failed task is tried once more, as on a cluster."""
    started = start_session(SparkSettings(master="local[2,2]", conf=("spark.driver.memory=2g",)))
    yield started
    started.stop()


@pytest.fixture(autouse=True)
def _spark_on_demand(request, monkeypatch):
    """Most tests need no JVM. The first that turns out to need one starts the shared session."""
    monkeypatch.setattr(session, "start_session", lambda _: request.getfixturevalue("spark"))


@pytest.fixture(scope="session")
def data():
    """The folder of public labelled corpora, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip("the labelled corpora are not beside this checkout")
    return DATA


@pytest.fixture(scope="session")
def cases():
    """The folder of small files in the shapes of real exports, which is not part of the project either."""
    if not (DATA.parent / "cases").is_dir():
        pytest.skip("the sample exports are not beside this checkout")
    return DATA.parent / "cases"


@pytest.fixture
def mount(spark, tmp_path):
    """`tmp_path` as a URI of another of Hadoop's file systems, viewfs. It carries a password."""
    table = f"user:{PASSWORD}@{uuid.uuid4().hex}"
    key = f"fs.viewfs.mounttable.{table}.link./data"
    spark.conf.set(key, tmp_path.as_uri())
    yield f"viewfs://{table}/data"
    spark.conf.unset(key)


@pytest.fixture
def cli(capsys):
    """Runs `clustlib ARGUMENTS` in this process, on the shared session if it needs one."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def job(cli, tmp_path):
    """Runs a job on rows given as dictionaries; returns the run folder and the outcome."""
    numbers = itertools.count()

    def run(name, rows, *flags, status=0):
        folder = tmp_path / f"run{next(numbers)}"
        outcome = cli(
            name, "--input", write_jsonl(folder.with_suffix(".jsonl"), rows), "--output", folder, *flags
        )
        assert outcome.status == status, outcome.err
        return folder, outcome

    return run
