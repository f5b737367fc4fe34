"""Publishing: a result appears whole or not at all, also where a rename is a copy and a delete.

The new result is built in a hidden sibling. Then the old one moves aside, the new one moves in, `_SUCCESS`
is written and the old one is deleted. A sibling marks that swap, so the next run can undo an interrupted one.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from clustlib.engine.files import Location
from clustlib.errors import InputError, OutputError

SUCCESS = "_SUCCESS"
SUMMARY = "summary.json"
MARK = "clustlib"  # the entry of summary.json, holding the version, that tells a run from any other folder


def is_run(folder: Location) -> bool:
    if not (folder / SUMMARY).exists():
        return False
    try:
        return MARK in json.loads((folder / SUMMARY).read_bytes())
    except (ValueError, TypeError):
        return False


@dataclass(frozen=True)
class RunFolder:
    target: Location
    overwrite: bool

    def check(self, source: str | None) -> None:
        """Refuse, before any work, an output that may not be replaced."""
        self._undo_interrupted_swap()
        if source and self.target.contains(Location(self.target.spark, source)):
            raise InputError(f"--output {self.target} contains the input. Choose another folder.")
        if not self.target.exists() or (self.target.is_folder() and not self.target.names()):
            return
        if not is_run(self.target):
            raise InputError(
                f"{self.target} exists and is not a clustlib run, so it stays. Choose another --output."
            )
        if not self.overwrite:
            raise InputError(
                f"{self.target} holds an earlier run. Add --overwrite, or choose another --output."
            )

    @contextmanager
    def staging(self) -> Iterator[Location]:
        """A folder to write into. It becomes the run if the block ends without an error."""
        for name in self.target.parent.names():
            if name.startswith(self._sibling("staging-").name):
                (self.target.parent / name).delete()  # a killed run's
        folder, token = self._sibling(f"staging-{uuid.uuid4().hex}"), "_STARTED"
        try:
            (folder / token).write_bytes(b"")
        except OutputError as error:
            raise OutputError(str(error).replace(str(folder / token), str(self.target))) from error
        try:
            yield folder
            if not (folder / token).exists():
                raise InputError(f"Another job started to write {self.target}, so this one gives way.")
            (folder / token).delete()
            self.check(None)
            self._swap_in(folder)
        finally:
            with suppress(Exception):  # the first error is the one to report
                folder.delete()
                self._undo_interrupted_swap()

    def _swap_in(self, staged: Location) -> None:
        self._sibling("swap").write_bytes(b"")
        if self.target.exists():
            self.target.rename(self._sibling("replaced"))
        self._sibling("swap-in").write_bytes(b"")
        staged.rename(self.target)
        (self.target / SUCCESS).write_bytes(b"")

    def _undo_interrupted_swap(self) -> None:
        """Leave the new run if it is complete, else the old one; and no siblings."""
        swap, swap_in, replaced = map(self._sibling, ("swap", "swap-in", "replaced"))
        if not swap.exists():
            return
        if swap_in.exists():
            if (self.target / SUCCESS).exists():
                replaced.delete()
            else:
                self.target.delete()
            swap_in.delete()
        if replaced.exists():
            _merge(replaced, self.target)
        swap.delete()

    def _sibling(self, role: str) -> Location:
        return self.target.parent / f".{self.target.name}.{role}"


def _merge(source: Location, target: Location) -> None:
    """Move back what a rename had moved when it stopped, `_SUCCESS` last."""
    if source.is_folder():
        target.make_folder()
        for name in sorted(source.names(), key=lambda name: name == SUCCESS):
            _merge(source / name, target / name)
    elif not target.exists():
        source.rename(target)
    source.delete()
