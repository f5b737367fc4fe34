"""Runs several clustlib commands in one JVM, with faults between or inside them: driver.py STEPS.json.

Each step has a `name` and `arguments`, and may have a `fault`. Outcomes go to NAME.json beside the steps.
"""

import contextlib
import io
import json
import os
import signal
import sys
from pathlib import Path
from unittest import mock

import psutil

from clustlib.cli.main import _status
from clustlib.engine.files import Location
from clustlib.kernels.fuzzy import CMeans


def is_executor(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return any(word.endswith("ExecutorBackend") for word in process.cmdline())


def kill_executor(cluster_pid):
    """As the first iteration over all rows begins, when the executor holds cached blocks."""
    iterate = CMeans.iterate

    def troubled(self, centres, sums):
        def killing(now):
            if not killed and "fit_fcm" in sums.__qualname__:
                killed.append(next(filter(is_executor, psutil.Process(cluster_pid).children(recursive=True))))
                for process in [killed[0], *killed[0].children(recursive=True)]:
                    process.kill()
            return sums(now)

        return iterate(self, centres, killing)

    killed = []
    return mock.patch.object(CMeans, "iterate", troubled)


def kill_driver(file_name):
    """The JVM and this process, when they are about to write that file."""
    write_bytes = Location.write_bytes

    def troubled(self, content, **options):
        if self.name == file_name:
            os.kill(os.getppid(), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        write_bytes(self, content, **options)

    return mock.patch.object(Location, "write_bytes", troubled)


@contextlib.contextmanager
def fill_disk(folder):
    """Leaves room to begin, and too little to finish."""
    filler, disk = Path(folder, "filler"), os.statvfs(folder)
    filler.write_bytes(bytes((disk.f_bavail - 1) * disk.f_frsize))
    yield
    filler.unlink()


def sizes(folder):
    return {str(path.relative_to(folder)): path.stat().st_size for path in Path(folder).rglob("*")}


FAULTS = {fault.__name__: fault for fault in (kill_executor, kill_driver, fill_disk)}

if __name__ == "__main__":
    plan = Path(sys.argv[1])
    for step in json.loads(plan.read_text()):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.ExitStack() as stack:
            if "fault" in step:
                stack.enter_context(FAULTS[step["fault"][0]](step["fault"][1]))
            stack.enter_context(contextlib.redirect_stdout(out))
            stack.enter_context(contextlib.redirect_stderr(err))
            status = _status(step["arguments"])
        outcome = {"status": status, "out": out.getvalue(), "err": err.getvalue()}
        outcome["files"] = sizes(step["watch"]) if "watch" in step else None
        plan.with_name(f"{step['name']}.json").write_text(json.dumps(outcome))
