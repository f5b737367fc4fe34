"""Publishing: a result appears whole or not at all, also where a rename is a copy and a delete.

Each attempt has a hidden folder, and builds its result there in `new/`. Then the earlier run moves to `old/`,
`_SUCCESS` first; the new one moves in; and `_SUCCESS` is written. Until that last step the attempt's folder
holds all that is needed to put the earlier run back, which the next job on the same output does after a kill.
"""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from time import sleep
from urllib.parse import urlsplit

from clustlib.engine.files import Location
from clustlib.errors import InputError, OutputError

SUCCESS = "_SUCCESS"
SUMMARY = "summary.json"
MARK = "clustlib"  # the entry of summary.json, holding the version, that tells a run from any other folder

_WORK = ".clustlib-publishing"
_CLAIM = "claim"  # a later job deletes it, before anything else, to stop this attempt
_SWAPPING = "swapping"  # exists from just before the output is first touched
_INCOMING = "incoming"  # lists the new run's entries; exists from when the earlier run is out of the way
_STILL_SECONDS = 5  # a swap that moves nothing for this long was killed


def is_run(folder: Location) -> bool:
    if not (folder / SUMMARY).exists():
        return False
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except ValueError:
        return False
    return isinstance(summary, dict) and MARK in summary


@dataclass(frozen=True)
class RunFolder:
    target: Location
    overwrite: bool

    def check(self, source: str | None) -> None:
        """Refuse, before any work, an output that may not be replaced."""
        if source and self._holds(source):
            raise InputError(f"--output {self.target} contains the input. Choose another folder.")
        for attempt in self._attempts():
            if attempt.stalls_in_swap():
                attempt.close()
        if not self.target.exists() or (self.target.is_folder() and not _entries(self.target)):
            return
        if not is_run(self.target):
            raise _not_a_run(self.target)
        if not self.overwrite:
            raise InputError(
                f"{self.target} holds an earlier run. Add --overwrite, or choose another --output."
            )

    @contextmanager
    def staging(self) -> Iterator[Location]:
        """A folder to write into. It becomes the run if the block ends without an error."""
        # A killed job cannot be told from a slow one, so the later job wins.
        for earlier in self._attempts():
            (earlier.folder / _CLAIM).delete()
            earlier.stalls_in_swap()  # if it has just begun to swap, it undoes that itself
            earlier.close()
        attempt = self._begin()
        try:
            yield attempt.new
            self.check(None)
            attempt.publish()
        except OutputError as error:
            raise attempt.in_users_terms(error, attempt.new) from error
        finally:
            with suppress(Exception):  # the first error is the one to report, and the next job tidies up
                attempt.close()

    def _holds(self, source: str) -> bool:
        given = Location(self.target.spark, source)
        if self.target.contains(given):
            return True
        if not (set(source) & set("*?[{") and self.target.exists()) or given.exists():
            return False
        inside = self.target.uri.rstrip("/") + "/"
        return any(uri.startswith(inside) for uri, _ in given.matching_files(glob=True))

    def _begin(self) -> "_Attempt":
        for place in self._work_places():
            attempt = _Attempt(place / uuid.uuid4().hex, self.target)
            try:
                (attempt.folder / _CLAIM).write_bytes(b"")
                return attempt
            except OutputError as error:
                failure = attempt.in_users_terms(error, attempt.folder / _CLAIM)
                with suppress(Exception):
                    attempt.close()
        raise failure

    def _attempts(self) -> list["_Attempt"]:
        places = self._work_places()
        return [_Attempt(place / name, self.target) for place in places for name in place.names()]

    def _work_places(self) -> list[Location]:
        """Beside the output; or in it, where its parent is closed to us or is another disk."""
        uri, local, inside = self.target.uri, self.target.local_path, self.target / _WORK
        if not urlsplit(uri).path.strip("/") or (local and (os.path.ismount(local) or os.path.islink(local))):
            return [inside]
        beside = self.target.parent / f".{self.target.name}{_WORK}"
        return [beside, inside] if self.target.is_folder() else [beside]


@dataclass(frozen=True)
class _Attempt:
    folder: Location
    target: Location

    @property
    def new(self) -> Location:
        return self.folder / "new"

    @property
    def old(self) -> Location:
        return self.folder / "old"

    def stalls_in_swap(self) -> bool:
        """Wait for a swap in progress: two jobs that move the same files can lose them."""
        before = None
        while (self.folder / _SWAPPING).exists():
            with suppress(InputError):  # files vanish under the listing
                if before == (before := _files(self.folder)):
                    return True
            sleep(_STILL_SECONDS)
        return False

    def publish(self) -> None:
        written, names = _files(self.new), _entries(self.new)
        (self.folder / _SWAPPING).write_bytes(b"")
        self._confirm((self.folder / _CLAIM).exists())
        # An existing folder stays where it is: it may be a mount, a link, or carry permissions.
        for name in sorted(_entries(self.target), key=lambda name: name != SUCCESS):
            self.old.make_folder()
            (self.target / name).rename(self.old / name)
        (self.folder / _INCOMING).write_bytes("\n".join(names).encode())
        if self.target.exists():
            for name in names:
                (self.new / name).rename(self.target / name)
        else:
            self.new.rename(self.target)
        self._confirm((self.folder / _CLAIM).exists() and _files(self.target) == written)
        (self.target / SUCCESS).write_bytes(b"")

    def close(self) -> None:
        """Leave the new run if it is complete, else the earlier one. Safe to interrupt and to repeat."""
        (self.folder / _CLAIM).delete()
        incoming = self.folder / _INCOMING
        if incoming.exists():
            if (self.target / SUCCESS).exists():
                self.old.delete()
            else:
                self._withdraw(incoming.read_bytes().decode().split("\n"))
            incoming.delete()
        if self.old.exists():
            _move_back(self.old, self.target)
        self.folder.delete()
        if not self.folder.parent.names():
            self.folder.parent.delete()

    def in_users_terms(self, error: OutputError, hidden: Location) -> OutputError:
        return OutputError(str(error).replace(str(hidden), str(self.target)))

    def _withdraw(self, names: list[str]) -> None:
        found = _entries(self.target)
        if not set(found) <= set(names):  # someone has used the folder since the kill
            raise _not_a_run(self.target)
        for name in found:
            (self.target / name).delete()

    def _confirm(self, undisturbed: bool) -> None:
        if not undisturbed:
            raise InputError(f"Another job started to write {self.target}, so this one gives way.")


def _not_a_run(folder: Location) -> InputError:
    return InputError(f"{folder} exists and is not a clustlib run, so it stays. Choose another --output.")


def _entries(folder: Location) -> list[str]:
    return [name for name in folder.names() if name != _WORK]


def _files(folder: Location) -> dict[str, int]:
    """Sizes by relative path. Checksum files are left out: a mount of a local disk keeps its own."""
    if not folder.exists():
        return {}
    start = len(folder.uri.rstrip("/")) + 1
    sizes = {uri[start:]: size for uri, size in folder.matching_files(glob=False)}
    return {
        path: size for path, size in sizes.items() if not (path.startswith(_WORK) or path.endswith(".crc"))
    }


def _move_back(source: Location, target: Location) -> None:
    """Join the two halves that an interrupted rename leaves, `_SUCCESS` last."""
    if not target.exists() and not (source / SUCCESS).exists():
        source.rename(target)
    elif source.is_folder():
        target.make_folder()
        for name in sorted(source.names(), key=lambda name: name == SUCCESS):
            _move_back(source / name, target / name)
    elif target.size() < source.size():  # a copy that was cut short
        target.delete()
        source.rename(target)
    source.delete()
