"""Progress on standard error: bars on a terminal, plain lines otherwise."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from clustlib.engine.session import task_counts


@contextmanager
def show_stage(name: str) -> Iterator[None]:
    if sys.stderr.isatty():
        with _bar(name):
            yield
    else:
        started = time.perf_counter()
        yield
        print(f"{name}: {time.perf_counter() - started:.1f} s", file=sys.stderr, flush=True)


@contextmanager
def _bar(name: str) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    finished = threading.Event()
    with Progress(
        "{task.description:<12}", BarColumn(), TimeElapsedColumn(), console=Console(stderr=True)
    ) as bars:
        bar = bars.add_task(name, total=None)

        def follow() -> None:
            while not finished.wait(0.3):
                done, total = task_counts()
                if total:
                    bars.update(bar, completed=done, total=total + 1)  # a stage may hold further Spark jobs

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
            finished.set()
            follower.join()
            bars.update(bar, completed=1, total=1)
        finally:
            finished.set()
