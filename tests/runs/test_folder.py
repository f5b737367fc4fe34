"""Publishing, interrupted at every step on a store that renames and deletes one file at a time."""

import itertools
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from clustlib.engine.files import Location
from clustlib.errors import InputError, OutputError
from clustlib.runs.folder import SUCCESS, RunFolder


def run_files(age, *parts):
    files = {"summary.json": json.dumps({"clustlib": age}), "model/model.json": f"{age} model"}
    return files | {f"assignments/{part}": f"{age} {part}" for part in parts}


OLD, NEW = run_files("old", "a", "b"), run_files("new", "a", "c")
DONE = {SUCCESS: ""}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("clustlib.runs.folder.sleep", lambda seconds: None)


class Killed(BaseException):
    pass


class Store:
    """Counts its changes, and calls `trouble` before each one from the `healthy`-th on."""

    def __init__(self, healthy=float("inf"), trouble=None, order=sorted):
        self.healthy, self.trouble, self.order = healthy, trouble, order
        self.changes = 0

    def change(self):
        self.changes += 1
        if self.changes > self.healthy:
            self.trouble(self)

    @property
    def was_troubled(self):
        return self.changes > self.healthy


def kill(store):
    raise Killed


def fail_once(store):
    if store.changes == store.healthy + 1:
        raise OutputError("Cannot write: no space left")


@dataclass(frozen=True)
class Slow:
    """`Location`'s methods on a local folder, with no step that is atomic for more than half a file."""

    store: Store
    file: Path

    def __truediv__(self, name):
        return Slow(self.store, self.file / name)

    def __str__(self):
        return str(self.file)

    uri = property(lambda self: f"slow://store{self.file}")
    local_path = None
    name = property(lambda self: self.file.name)
    parent = property(lambda self: Slow(self.store, self.file.parent))

    def exists(self):
        return self.file.exists()

    def is_folder(self):
        return self.file.is_dir()

    def names(self):
        return sorted(os.listdir(self.file)) if self.is_folder() else []

    def size(self):
        return self.file.stat().st_size

    def matching_files(self, glob):
        return [((self / name).uri, len(text)) for name, text in contents(self.file).items()]

    def read_bytes(self):
        return self.file.read_bytes()

    def write_bytes(self, content):
        self.store.change()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(content)

    def make_folder(self):
        self.file.mkdir(parents=True, exist_ok=True)

    def rename(self, target):
        if target.exists() or not self.exists():
            raise OutputError(f"Cannot write {target}")
        copies = {name: text.encode() for name, text in contents(self.file).items()}
        for name in self.store.order(copies):
            (target / name).write_bytes(copies[name][: len(copies[name]) // 2])
            (target / name).write_bytes(copies[name])
        self.delete()

    def delete(self):
        for name in self.store.order(self.names()):
            (self / name).delete()
        if self.exists():
            self.store.change()
            shutil.rmtree(self.file) if self.is_folder() else self.file.unlink(missing_ok=True)


def backwards(names):
    return sorted(names, reverse=True)


def contents(path):
    files = [path] if path.is_file() else path.rglob("*")
    return {str(file.relative_to(path)): file.read_text() for file in files if file.is_file()}


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def publish(target, files=NEW):
    folder = RunFolder(target, overwrite=True)
    folder.check(None)
    with folder.staging() as staged:
        for name, text in files.items():
            (staged / name).write_bytes(text.encode())


def recover(target):
    RunFolder(target, overwrite=True).check(None)


def troubled(action, prepare, trouble, order=sorted):
    """For each change that `action` makes: the output after trouble at that change, and the error if any."""
    for healthy in itertools.count():
        run, store, raised = prepare(healthy), Store(healthy, trouble, order), None
        try:
            action(Slow(store, run))
        except (Killed, OutputError, InputError) as error:
            raised = error
        if not store.was_troubled:
            assert raised is None
            return
        yield run, raised


def assert_whole_if_marked(run, *wholes):
    found = contents(run)
    assert SUCCESS not in found or found in [files | DONE for files in wholes]


@pytest.mark.parametrize("order", [sorted, backwards])
@pytest.mark.parametrize("earlier", [OLD | DONE, {}], ids=["replacing", "first"])
def test_a_kill_at_any_step_loses_nothing_and_a_rerun_is_clean(tmp_path, earlier, order):
    outcomes = []
    for run, _ in troubled(publish, lambda step: lay_out(tmp_path / str(step) / "run", earlier), kill, order):
        assert_whole_if_marked(run, OLD, NEW)
        committed = contents(run) == NEW | DONE
        recover(Slow(Store(), run))
        assert contents(run) == (NEW | DONE if committed else earlier)
        publish(Slow(Store(), run))
        assert contents(run.parent) == {f"run/{name}": text for name, text in (NEW | DONE).items()}
        assert os.listdir(run.parent) == ["run"]
        outcomes.append(committed)
    assert set(outcomes) == {False, True}


def test_a_second_kill_during_the_recovery_loses_nothing(tmp_path):
    kills = troubled(publish, lambda step: lay_out(tmp_path / str(step) / "run", OLD | DONE), kill)
    for first, _ in itertools.islice(kills, 0, None, 3):
        expected = NEW if contents(first) == NEW | DONE else OLD

        def copy(step, killed=first.parent):
            return Path(shutil.copytree(killed, f"{killed}-{step}"), "run")

        for run, _ in troubled(recover, copy, kill):
            assert_whole_if_marked(run, expected)
            recover(Slow(Store(), run))
            assert contents(run) == expected | DONE


def test_a_failed_write_at_any_step_puts_the_earlier_run_back_at_once(tmp_path):
    def prepare(step):
        return lay_out(tmp_path / str(step) / "run", OLD | DONE)

    outcomes = [(contents(run), error) for run, error in troubled(publish, prepare, fail_once)]
    assert any(error for _, error in outcomes)
    assert all(found == (OLD if error else NEW) | DONE for found, error in outcomes)


def test_a_folder_put_there_after_a_kill_is_not_deleted(tmp_path):
    for run, _ in troubled(publish, lambda step: tmp_path / str(step) / "run", kill):
        shutil.rmtree(run, ignore_errors=True)
        lay_out(run, {"notes.txt": "mine"})
        with pytest.raises(InputError, match="not a clustlib run"):
            publish(Slow(Store(), run))
        assert contents(run) == {"notes.txt": "mine"}


def test_a_job_that_starts_at_any_step_of_another_leaves_one_whole_run(tmp_path, monkeypatch):
    later = run_files("later", "d")
    paused, first_ended = threading.Event(), threading.Event()
    runs, rivals = [], []

    def prepare(step):
        paused.clear()
        first_ended.clear()
        runs.append(lay_out(tmp_path / str(step) / "run", OLD | DONE))
        return runs[-1]

    def let_the_first_end(*_):
        paused.set()
        first_ended.wait()

    def rival():
        folder = RunFolder(Slow(Store(), runs[-1]), overwrite=True)
        folder.check(None)
        with folder.staging() as staged:
            let_the_first_end()
            lay_out(staged.file, later)

    def start_rival(store):
        if store.changes == store.healthy + 1:
            rivals.append(pool.submit(rival))
            rivals[-1].add_done_callback(lambda _: paused.set())
            paused.wait()

    monkeypatch.setattr("clustlib.runs.folder.sleep", let_the_first_end)
    with ThreadPoolExecutor(1) as pool:
        for run, error in troubled(publish, prepare, start_rival):
            after_the_first = contents(run)
            first_ended.set()
            gave_way = isinstance(rivals[-1].exception(), InputError)
            assert after_the_first == (OLD if error else NEW) | DONE
            assert contents(run) == (after_the_first if gave_way else later | DONE)
            assert not (error and gave_way)


def test_a_refused_job_does_not_stop_a_running_one(tmp_path):
    target = Slow(Store(), lay_out(tmp_path / "run", OLD | DONE))
    with RunFolder(target, overwrite=True).staging() as staged:
        lay_out(staged.file, NEW)
        with pytest.raises(InputError, match="--overwrite"):
            RunFolder(target, overwrite=False).check(None)
    assert contents(target.file) == NEW | DONE


@pytest.mark.parametrize("summary", ['["clustlib"]', '{"rows": 3}', "clustlib"])
def test_another_programs_summary_does_not_make_a_run(tmp_path, summary):
    with pytest.raises(InputError, match="not a clustlib run"):
        publish(Slow(Store(), lay_out(tmp_path, {"summary.json": summary})))


def test_a_link_and_its_folders_permissions_outlast_the_run(spark, tmp_path):
    real = lay_out(tmp_path / "disk" / "结果 1", OLD | DONE)
    real.chmod(0o750)
    (tmp_path / "run").symlink_to(real)
    publish(Location(spark, str(tmp_path / "run")))
    assert contents(real) == NEW | DONE
    assert (tmp_path / "run").is_symlink()
    assert real.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("source", ["run/assignments", "r*/assignments", "{run,other}/assignments/a"])
def test_a_run_that_holds_the_input_is_not_replaced(spark, tmp_path, source):
    run = lay_out(tmp_path / "run", OLD | DONE)
    with pytest.raises(InputError, match="contains the input"):
        RunFolder(Location(spark, str(run)), overwrite=True).check(f"{tmp_path}/{source}")


def test_an_unwritable_output_is_named_as_the_user_gave_it(spark, tmp_path):
    run = lay_out(tmp_path, {"file": ""}) / "file" / "run"
    with pytest.raises(OutputError, match=f"Cannot write {run}: "):
        publish(Location(spark, str(run)))
