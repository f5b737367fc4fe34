"""One writer at a time, on file systems that have neither locks nor an atomic create.

A writer leaves an empty file whose name says who it is and when it was last alive, and then lists the
folder. Of two that start together at least one sees the other, and gives way.
"""

import os
import socket
import threading
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from clustlib.engine.files import Location
from clustlib.errors import InputError, OutputError

SILENT_SECONDS = 120  # after this long without a sign of life, a writer on another machine counts as dead
_BEAT_SECONDS = 15


class Claim:
    def __init__(self, folder: Location, target: Location) -> None:
        self._folder, self._target = folder, target
        self.token = uuid.uuid4().hex
        self._prefix = f"{self.token}-{_machine()}-{os.getpid()}-"

    def take(self) -> None:
        self._sign()
        for name in self._folder.names():
            if name.startswith(self._prefix):
                continue
            if _is_alive(name):
                raise InputError(
                    f"Another job is writing {self._target}. Run again when it has ended; "
                    f"if it was killed on another machine, wait {SILENT_SECONDS} seconds."
                )
            (self._folder / name).delete()

    def renew(self) -> None:
        """Also proves that nobody has taken this writer for dead."""
        if not self._own_names():
            raise InputError(f"Another job has taken over {self._target}, so this one gives way.")
        self._sign()

    def release(self) -> None:
        for name in self._own_names():
            (self._folder / name).delete()

    def _sign(self) -> None:
        now = f"{self._prefix}{int(time.time())}"
        (self._folder / now).write_bytes(b"")
        for name in self._own_names():
            if name < now:
                (self._folder / name).delete()

    def _own_names(self) -> list[str]:
        return [name for name in self._folder.names() if name.startswith(self._prefix)]


@contextmanager
def claimed(folder: Location, target: Location) -> Iterator[Claim]:
    claim, done = Claim(folder, target), threading.Event()

    def beat() -> None:
        while not done.wait(_BEAT_SECONDS):
            with suppress(InputError, OutputError):  # the commit renews too, and reports it
                claim.renew()

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        claim.take()
        yield claim
    finally:
        done.set()
        heart.join()
        with suppress(Exception):  # the first error is the one to report
            claim.release()


def _machine() -> int:
    """Equal where process ids mean the same. Containers may share a host name, but not this namespace."""
    namespace = Path("/proc/self/ns/pid")
    return zlib.crc32(f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}".encode())


def _is_alive(name: str) -> bool:
    try:
        machine, pid, last_alive = map(int, name.split("-")[1:])
        if machine != _machine():
            return time.time() - last_alive < SILENT_SECONDS
        process = psutil.Process(pid)
        # A process that started after the last sign of life has only inherited the id.
        return (
            process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= last_alive + _BEAT_SECONDS
        )
    except (ValueError, psutil.NoSuchProcess):
        return False
