"""Runs several clustlib commands in one JVM, with faults between or inside them: driver.py STEPS.json.

Each step has a `name` and `arguments`, and may have a `fault`. Outcomes go to NAME.json beside the steps.
"""

import contextlib
import io
import json
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

import psutil

from clustlib.cli.main import _status
from clustlib.engine.hadoop import HadoopPath
from clustlib.io.publishing import Publication
from clustlib.kernels.fuzzy import CMeans

PLAN = Path(sys.argv[1])


def is_executor(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return any(word.endswith("ExecutorBackend") for word in process.cmdline())


def kill_executor(cluster_pid):
    """As the first iteration over all rows begins, when the executor holds cached blocks."""
    iterate = CMeans.iterate

    def troubled(self, centres, sums):
        def killing(now):
            if not killed and sums.__module__ != CMeans.__module__:
                killed.append(next(filter(is_executor, psutil.Process(cluster_pid).children(recursive=True))))
                for process in [killed[0], *killed[0].children(recursive=True)]:
                    process.kill()
            return sums(now)

        return iterate(self, centres, killing)

    killed = []
    return mock.patch.object(CMeans, "iterate", troubled)


def kill_driver(file_name):
    """The JVM and this process, when they are about to move that file into the published run."""
    replace = HadoopPath.replace

    def troubled(self, target):
        if target.name == file_name:
            os.kill(os.getppid(), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        replace(self, target)

    return mock.patch.object(HadoopPath, "replace", troubled)


def intrude(name, arguments, folder):
    """When all is staged: copy the folder as a kill would leave it, and run a second job on it."""
    commit = Publication.commit

    def troubled(self, removed):
        shutil.copytree(folder, PLAN.with_name(name))
        with mock.patch.object(Publication, "commit", commit):
            run(name, arguments)
        commit(self, removed)

    return mock.patch.object(Publication, "commit", troubled)


@contextlib.contextmanager
def fill_disk(folder):
    """Leaves room to begin, and too little to finish."""
    filler, disk = Path(folder, "filler"), os.statvfs(folder)
    filler.write_bytes(bytes((disk.f_bavail - 1) * disk.f_frsize))
    yield
    filler.unlink()


def sizes(folder):
    return {str(path.relative_to(folder)): path.stat().st_size for path in Path(folder).rglob("*")}


def run(name, arguments, fault=None, watch=None):
    out, err = io.StringIO(), io.StringIO()
    trouble = FAULTS[fault[0]](*fault[1:]) if fault else contextlib.nullcontext()
    with trouble, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = _status(arguments)
    outcome = {"status": status, "out": out.getvalue(), "err": err.getvalue()}
    outcome["files"] = sizes(watch) if watch else None
    PLAN.with_name(f"{name}.json").write_text(json.dumps(outcome))


FAULTS = {fault.__name__: fault for fault in (kill_executor, kill_driver, intrude, fill_disk)}

if __name__ == "__main__":
    for step in json.loads(PLAN.read_text()):
        run(**step)
