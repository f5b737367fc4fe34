"""Kills a writer at any step, on a store where no step is atomic for more than half a file."""

import os
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

from clustlib.engine.files import LocalPath
from clustlib.io import lock


class Killed(BaseException):
    pass


def kill():
    raise Killed


class Store:
    """Counts its changes, and calls `trouble` before each one past the `healthy` ones."""

    def __init__(self, healthy, trouble):
        self.healthy, self.trouble, self.changes = healthy, trouble, 0

    @property
    def was_troubled(self):
        return self.changes > self.healthy

    def change(self):
        self.changes += 1
        if self.was_troubled:
            self.trouble()


@contextmanager
def troubled(healthy, trouble=kill):
    """After a kill not even cleaning up works, and the writer's claim stays behind."""
    store, write, delete, empty = (
        Store(healthy, trouble),
        LocalPath.write_bytes,
        LocalPath.delete,
        LocalPath.delete_if_empty,
    )

    def write_bytes(self, content):
        for part in (content[: len(content) // 2], content) if content else (content,):
            store.change()
            write(self, part)

    def replace(self, target):
        write_bytes(target, Path(self.path).read_bytes())
        delete_slowly(self)

    def delete_slowly(self):
        for name in self.names():
            delete_slowly(self / name)
        if os.path.lexists(self.path):
            store.change()
            delete(self)

    def delete_if_empty(self):
        store.change()
        empty(self)

    slow = {
        "write_bytes": write_bytes,
        "replace": replace,
        "delete": delete_slowly,
        "delete_if_empty": delete_if_empty,
    }
    # A claim that is left names this process, which lives on.
    with (
        mock.patch.multiple(LocalPath, **slow),
        mock.patch.object(lock, "_is_alive", return_value=False),
        suppress(Killed),
    ):
        yield store


def after_a_kill():
    return troubled(float("inf"))
