"""Stages and notes. Methods announce them; whoever runs the job decides how they are shown."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field

from clustlib.errors import with_parameters

log = logging.getLogger("clustlib")


@dataclass
class Journal:
    """What a run's summary says about how it went."""

    show: Callable[[str], AbstractContextManager[object]] = nullcontext
    seconds: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    worded: Callable[[str], str] = with_parameters  # the command leaves its flags in the messages


_journal: ContextVar[Journal] = ContextVar("journal")


def current_journal() -> Journal:
    return _journal.get(Journal())


@contextmanager
def keeping(journal: Journal) -> Iterator[Journal]:
    token = _journal.set(journal)
    try:
        yield journal
    finally:
        _journal.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """A timed step of the job, with a progress bar of its own. Stages don't nest."""
    journal, started = current_journal(), time.perf_counter()
    with journal.show(name):
        yield
    journal.seconds[name] = round(journal.seconds.get(name, 0) + time.perf_counter() - started, 3)


def warn(message: str) -> None:
    """Something the user should know before trusting the result; kept in the summary."""
    journal = current_journal()
    journal.warnings.append(journal.worded(message))
    log.warning(journal.warnings[-1])
