"""Publishing, interrupted at every step."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import openpyxl
import pytest

import clustlib
from clustlib.engine.files import LocalPath
from clustlib.engine.hadoop import locate
from clustlib.errors import InputError, OutputError
from clustlib.io import lock
from clustlib.io.publishing import SUCCESS, WORK, entries, publishing
from clustlib.runs.folder import check_replaceable, writing_run
from tests.corpora import planted
from tests.kills import Killed, after_a_kill, troubled


def run_files(age, *parts):
    files = {"summary.json": json.dumps({"clustlib": age}), "model/model.json": f"{age} model"}
    return files | {f"assignments/{part}": f"{age} {part}" for part in parts}


DONE = {SUCCESS: ""}
OLD, NEW = run_files("old", "a", "b") | DONE, run_files("new", "a", "c") | DONE


def contents(path):
    files = (
        file
        for file in path.rglob("*")
        if file.is_file() and WORK not in file.parts and file.suffix != ".crc"
    )
    return {str(file.relative_to(path)): file.read_text() for file in files}


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def publish(path, files=NEW, source=None):
    with writing_run(target := locate(path), source) as publication:
        check_replaceable(target, overwrite=True)
        for name in files.keys() - DONE.keys():
            (publication.staged / name).write_bytes(files[name].encode())
        publication.commit(entries(target))


def recover(path):
    with publishing(locate(path)):
        pass


def each_kill(action, prepare):
    """For each change that `action` makes: its folder after a kill there."""
    for healthy in itertools.count():
        folder = prepare(healthy)
        with troubled(healthy) as store:
            action(folder)
        if not store.was_troubled:
            return
        yield folder


@pytest.mark.parametrize("earlier", [OLD, {}], ids=["replacing", "first"])
def test_a_kill_at_any_step_leaves_the_old_run_or_the_new_and_a_rerun_is_clean(tmp_path, earlier):
    outcomes = []
    for run in each_kill(publish, lambda step: lay_out(tmp_path / str(step) / "run", earlier)):
        assert SUCCESS not in contents(run) or contents(run) in (OLD, NEW)
        with after_a_kill():
            recover(run)
            outcomes.append([earlier, NEW].index(contents(run)))
            publish(run)
        assert (contents(run), os.listdir(run.parent), (run / WORK).exists()) == (NEW, ["run"], False)
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}


def test_a_second_kill_during_the_recovery_loses_nothing(tmp_path):
    kills = each_kill(publish, lambda step: lay_out(tmp_path / str(step) / "run", OLD))
    for first in itertools.islice(kills, 0, None, 3):
        for run in each_kill(
            recover,
            lambda step, killed=first: (
                shutil.copytree(killed, f"{killed}{step}") and killed.with_name(f"run{step}")
            ),
        ):
            assert SUCCESS not in contents(run) or contents(run) in (OLD, NEW)
            with after_a_kill():
                recover(run)
            assert contents(run) in (OLD, NEW)


def test_a_failed_write_before_the_commit_leaves_the_earlier_run_as_it_was(tmp_path):
    def fail_once():
        if store.changes == store.healthy + 1:
            raise OutputError("Cannot write: no space left")

    for healthy in range(9):  # the claim, three files in halves, the renewed claim and the plan
        run = lay_out(tmp_path / str(healthy), OLD)
        with (
            troubled(healthy, fail_once) as store,
            pytest.raises(OutputError, match=f"^Cannot write {run}: no space"),
        ):
            publish(run)
        assert (contents(run), (run / WORK).exists()) == (OLD, False)


def test_a_kill_while_a_model_is_replaced_leaves_the_old_one_or_the_new(tmp_path):
    old, new = (
        clustlib.FuzzyTopics(clusters=count).fit([r["text"] for r in planted([15] * count)])
        for count in (2, 3)
    )
    old.save(str(tmp_path / "old"))
    found = []
    for folder in each_kill(
        new.write().overwrite().save, lambda step: shutil.copytree(tmp_path / "old", tmp_path / str(step))
    ):
        model = clustlib.FuzzyTopicsModel.load(str(folder))
        found.append(len(model.clusters()))
        same = old if found[-1] == 2 else new
        assert (model.summary["rows"], len(model.fitted.vectoriser.vocabulary)) == (
            same.summary["rows"],
            len(same.fitted.vectoriser.vocabulary),
        )
    assert found == sorted(found)
    assert set(found) == {2, 3}


def test_a_kill_while_a_workbook_is_replaced_leaves_the_old_one(tmp_path, monkeypatch):
    run, book = clustlib.FuzzyTopics().run([row["text"] for row in planted([15, 15])]), tmp_path / "a.xlsx"
    run.export(book, top=1)

    def dying(*_):
        raise Killed

    monkeypatch.setattr(os, "replace", dying)
    with suppress(Killed):
        run.export(book, overwrite=True)
    assert openpyxl.load_workbook(book)["Documents"].max_row == 3


def test_a_second_writer_is_refused_and_the_first_goes_on(tmp_path):
    run = lay_out(tmp_path / "run", OLD)
    with publishing(locate(run)) as first:
        with pytest.raises(InputError, match="Another job is writing"):
            publish(run)
        (first.staged / "more").write_bytes(b"more")
        first.commit([])
    assert contents(run) == OLD | {"more": "more"}


def test_dead_writers_give_way_and_a_silent_one_cannot_commit(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    now, writers = int(time.time()), tmp_path / WORK / "writers"
    lay_out(
        writers, {f"a-{lock._machine()}-{ended.pid}-{now}": "", f"b-0-1-{now - lock.SILENT_SECONDS - 1}": ""}
    )
    with publishing(locate(tmp_path)) as publication:
        (own,) = writers.iterdir()
        own.rename(writers / f"c-0-1-{now}")
        with pytest.raises(InputError, match="taken over"):
            publication.commit([])
    with pytest.raises(InputError, match="Another job"):
        publish(tmp_path)


@pytest.mark.parametrize("summary", ['["clustlib"]', '{"rows": 3}', "clustlib"])
def test_another_programs_summary_does_not_make_a_run(tmp_path, summary):
    with pytest.raises(InputError, match="not a clustlib run"):
        publish(lay_out(tmp_path, {"summary.json": summary}))
    assert os.listdir(tmp_path) == ["summary.json"]


def test_a_link_and_its_folders_permissions_outlast_the_run(tmp_path):
    real = lay_out(tmp_path / "disk" / "结果 1", OLD)
    real.chmod(0o750)
    (tmp_path / "run").symlink_to(real)
    publish(tmp_path / "run")
    assert (contents(real), (tmp_path / "run").is_symlink(), real.stat().st_mode & 0o777) == (
        NEW,
        True,
        0o750,
    )


@pytest.mark.parametrize("driver_rows", [0, 100])
def test_results_inherit_the_group_of_a_setgid_folder(tmp_path, driver_rows):
    groups = [4321] if os.geteuid() == 0 else [group for group in os.getgroups() if group != os.getegid()]
    if not groups:
        pytest.skip("this user has only one group")
    (run := tmp_path / "run").mkdir()
    os.chown(run, -1, groups[0])
    run.chmod(0o2770)
    clustlib.TextVectorizer(driverRows=driver_rows).run([row["text"] for row in planted([20])], run)
    assert {path.stat().st_gid for path in run.rglob("*")} == {groups[0]}


@pytest.mark.parametrize("source", ["run/assignments", "r*/assignments", "{run,other}/assignments/a"])
def test_a_run_that_holds_the_input_is_not_replaced(tmp_path, source):
    with pytest.raises(InputError, match="contains the input"):
        publish(lay_out(tmp_path / "run", OLD), source=f"{tmp_path}/{source}")


def test_an_unwritable_output_is_named_as_the_user_gave_it(tmp_path):
    run = lay_out(tmp_path, {"file": ""}) / "file" / "run"
    with pytest.raises(OutputError, match=f"Cannot write {run}: "):
        publish(run)


def test_hadoop_is_written_and_read_through_a_temporary_folder_of_any_name(mount, tmp_path, monkeypatch):
    (scratch := tmp_path / "临时 files").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    for files in (OLD, NEW):
        publish(f"{mount}/run", files)
    assert not isinstance(locate(mount), LocalPath)
    assert locate(f"{mount}/run/model/model.json").read_bytes() == b"new model"
    assert contents(tmp_path / "run") == NEW
