"""How a stream's folder behaves from call to call."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from clustlib.cli.main import main
from clustlib.engine.files import Location
from clustlib.errors import InputError
from clustlib.runs import stream_folder, stream_lock
from tests.corpora import read_json, write_jsonl
from tests.streams import day, results

DAYS = {1: day(1, [20, 20]), 2: day(2, [0, 20, 20]), 4: day(4, [10, 20])}
UNDATED = [{"id": "undated", "time": "soon", "text": "comet", "label": 9}]
ALL = [*DAYS[1], *UNDATED, *DAYS[2], *DAYS[4]]


def command(rows, run, *flags):
    source = write_jsonl(run.with_suffix(".jsonl"), rows)
    return ["stream", "--input", str(source), "--output", str(run), "--time-column", "time", *map(str, flags)]


def only(number):
    return "--start", f"2024-03-{number:02}", "--end", f"2024-03-{number + 1:02}"


def files(run):
    return {path.relative_to(run): path.read_bytes() for path in run.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def clean(spark, tmp_path_factory):
    """All four days in one call."""
    run = tmp_path_factory.mktemp("clean") / "run"
    assert main(command(ALL, run)) == 0
    return run


@pytest.fixture(scope="module")
def begun(spark, tmp_path_factory):
    """The first day, and a part of the second."""
    run = tmp_path_factory.mktemp("begun") / "run"
    assert main(command(DAYS[1] + UNDATED + DAYS[2][:9], run)) == 0
    return run


@pytest.fixture
def run(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "run")


def test_calls_day_by_day_equal_one_call(cli, clean, tmp_path, monkeypatch):
    monkeypatch.setattr(stream_folder, "_SNAPSHOT_EVERY", 1000)
    run = tmp_path / "run"
    for number in (1, 2, 3, 4, 4):
        assert cli(*command(ALL, run, *only(number))).status == 0
    assert results(run) == results(clean)
    assert len(list(run.glob("state/*-snapshot"))) == 2
    # The first day's snapshot is gone by now, so its updates have to stand in.
    assert cli(*command(ALL, run, "--replay-from", "2024-03-02")).status == 0
    assert results(run) == results(clean)


def test_the_newest_window_run_again_with_fewer_rows_leaves_no_trace(cli, run, tmp_path):
    assert "had 30 rows, and now has 15" in cli(*command(DAYS[4][:15], run)).err
    cli(*command(ALL[: -len(DAYS[4]) + 15], tmp_path / "once"))
    assert results(run) == results(tmp_path / "once")


def test_a_replay_takes_in_late_rows(cli, run, tmp_path):
    rows = [*ALL, *(row | {"id": f"late {row['id']}"} for row in day(2, [5]))]
    assert cli(*command(rows, run, "--replay-from", "2024-03-02")).status == 0
    cli(*command(rows, tmp_path / "once"))
    assert results(run) == results(tmp_path / "once")


def test_a_replay_that_stops_early_says_what_it_discards(cli, run):
    assert "after 2024-03-02 are discarded" in cli(*command(DAYS[2], run, "--replay-from", "2024-03-02")).err
    assert (
        read_json(run / "summary.json")["rows"] == len(ALL) - len(DAYS[4]) == len(results(run)["assignments"])
    )


def test_an_undated_row_is_new_if_its_text_is(cli, run):
    cli(*command([*day(5, [5]), *UNDATED, UNDATED[0] | {"text": "meteor"}], run))
    assert [row["skip_reason"] for row in results(run)["assignments"]].count("bad_time") == 2


def test_an_input_without_rows_commits_an_empty_window(cli, run):
    assert cli(*command(DAYS[4], run, *only(5), "--where", "id = 'none'")).status == 0
    assert read_json(run / "clusters.json") == []
    assert cli(*command(day(6, [5]), run, *only(6))).status == 0


@pytest.mark.parametrize(
    ("rows", "flags", "mend"),
    [
        (DAYS[2] + day(5, [5]), (), "--replay-from 2024-03-02"),
        (DAYS[4][:2] + day(5, [5]), (), "2 late rows"),
        (DAYS[4], ("--start", "2024-03-04 06:00"), "--start 2024-03-04."),
        (day(6, [5]), only(6), "gap"),
        (day(5, [5]), ("--window", "6h"), "--window was '1d'"),
        (day(5, [5]), ("--keep-columns", "label"), "--keep-columns was"),
    ],
)
def test_refusals_name_the_mend_and_change_nothing(cli, clean, run, rows, flags, mend):
    outcome = cli(*command(rows, run, *flags))
    assert outcome.status == 2
    assert mend in outcome.err
    assert files(run) == files(clean)


def test_a_changed_word_list_is_refused_until_overwrite_starts_again(cli, run, tmp_path):
    (tmp_path / "words.txt").write_text("comet tail\n")
    arguments = command(DAYS[1], run, "--user-dict", tmp_path / "words.txt")
    assert "--user-dict was None" in cli(*arguments).err
    assert cli(*arguments, "--overwrite").status == 0
    assert len(results(run)["assignments"]) == len(DAYS[1])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:50], "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "Upgrade"),
    ],
)
def test_a_ledger_that_cannot_be_read_is_refused(cli, run, damage, message):
    (ledger,) = run.glob("state/ledger-*")
    ledger.write_text(damage(ledger.read_text()))
    assert message in cli(*command(day(5, [5]), run)).err


def test_a_folder_of_other_files_is_left_alone(cli, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/notes.txt").write_text("mine")
    assert cli(*command(DAYS[1], tmp_path / "run", "--overwrite")).status == 2
    assert os.listdir(tmp_path / "run") == ["notes.txt"]


def test_a_second_writer_is_refused(cli, spark, run):
    with stream_lock.claimed(Location(spark, str(run))) as claim:
        outcome = cli(*command(day(5, [5]), run))
        claim.renew()
    assert (outcome.status, "Another job is writing" in outcome.err) == (2, True)


def test_dead_writers_give_way_and_a_silent_one_cannot_commit(spark, run):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    now, folder = int(time.time()), Location(spark, str(run))
    (run / "_writers" / f"a-{stream_lock._machine()}-{ended.pid}-{now}").touch()
    (run / "_writers" / f"b-0-1-{now - stream_lock.SILENT_SECONDS - 1}").touch()
    with stream_lock.claimed(folder) as claim:
        (own,) = (run / "_writers").iterdir()
        own.rename(run / "_writers" / f"c-0-1-{now}")
        with pytest.raises(InputError, match="taken over"):
            claim.renew()
    with pytest.raises(InputError, match="Another job"), stream_lock.claimed(folder):
        pass


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("operation", "path"),
    [
        ("rename", "/run/topics/"),
        ("write_bytes", "/run/state/ledger-"),
        ("delete", "/run/topics/"),
        ("rename", "/run/model"),
        ("write_bytes", "/run/_SUCCESS"),
    ],
)
def test_a_call_killed_in_its_commit_runs_again_cleanly(
    cli, clean, begun, tmp_path, monkeypatch, operation, path
):
    run = tmp_path / "run"
    shutil.copytree(begun, run)
    real, dead = {name: getattr(Location, name) for name in ("rename", "write_bytes", "delete")}, []

    def dying(name):
        """Leaves half a file or an unfinished move, and after that not even cleaning up works."""

        def step(self, *arguments):
            target = arguments[0] if name == "rename" else self
            if not dead and name == operation and path in target.path:
                dead.append(name)
                if name == "rename":
                    (shutil.copytree if self.is_folder() else shutil.copy)(self.path, target.path)
                elif name == "write_bytes" and arguments[0]:
                    real[name](self, arguments[0][:100])
            if dead:
                raise Killed
            return real[name](self, *arguments)

        return step

    arguments = command(DAYS[2] + DAYS[4], run)
    with monkeypatch.context() as patch:
        for name in real:
            patch.setattr(Location, name, dying(name))
        with pytest.raises(Killed):
            cli(*arguments)
    assert not (run / "_SUCCESS").exists()
    monkeypatch.setattr(stream_lock, "_is_alive", lambda name: False)  # its process is this one
    assert cli(*arguments).status == 0
    assert results(run) == results(clean)
    assert sorted(os.listdir(run)) == sorted(os.listdir(clean))
