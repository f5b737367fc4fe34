"""The one way that a run, a stream's call or a model is published: whole or not at all.

The writer locks the folder, and builds its files in a hidden folder within it, where they inherit its group
and permissions. Writing the plan, which lists what goes and what comes, is the commit. The files are then
moved one by one, with `_SUCCESS` away meanwhile. Whoever next writes the folder finishes a plan that a kill
left, so no step needs an atomic rename.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from clustlib.engine.files import Location
from clustlib.errors import OutputError
from clustlib.io.lock import Claim, claimed

SUCCESS = "_SUCCESS"
WORK = ".clustlib"


class Publication:
    def __init__(self, target: Location, claim: Claim) -> None:
        self.target, self._claim = target, claim
        self.staged = target / WORK / claim.token  # laid out as the target is

    def commit(self, removed: Iterable[str]) -> None:
        """Remove those paths of the target, and then move in all that is staged."""
        plan = {"from": self._claim.token, "removed": sorted(removed), "added": _relative_files(self.staged)}
        self._claim.renew()
        try:
            (self.target / WORK / "plan.json").write_bytes(json.dumps(plan).encode())
        except OutputError:
            (self.target / WORK / "plan.json").delete()
            raise
        _finish(self.target)


@contextmanager
def publishing(target: Location) -> Iterator[Publication]:
    """The folder, for this writer alone. Nothing that a reader sees changes before `commit`."""
    is_new, work = not target.exists(), target / WORK
    try:
        with claimed(work / "writers", target) as claim:
            _finish(target)
            _drop_staged(target)
            try:
                yield Publication(target, claim)
            finally:
                with suppress(Exception):  # the first error is the one to report, and the next job tidies up
                    if not _plan(target):
                        (work / claim.token).delete()
    except OutputError as error:
        raise OutputError(f"Cannot write {target}: {str(error).rpartition(': ')[2]}") from error
    finally:
        with suppress(Exception):
            for folder in (work / "writers", work, *[target] * is_new):
                folder.delete_if_empty()


def entries(folder: Location) -> list[str]:
    """What a reader sees in the folder."""
    return [name for name in folder.names() if name != WORK]


def published(file: Location) -> Location:
    """Where a model's file is, even if a kill left its folder, or the run above that, half replaced."""
    folder, name = file.parent, file.name
    for _ in range(3):
        if (plan := _plan(folder)) and (staged := folder / WORK / plan["from"] / name).exists():
            return staged
        folder, name = folder.parent, f"{folder.name}/{name}"
    return file


def _plan(target: Location) -> dict | None:
    """None also for one that is cut short: its writer did not commit."""
    file = target / WORK / "plan.json"
    with suppress(ValueError):
        return json.loads(file.read_bytes()) if file.exists() else None
    return None


def _finish(target: Location) -> None:
    """Safe to interrupt and to repeat."""
    work = target / WORK
    if plan := _plan(target):
        staged, cleared = work / plan["from"], work / plan["from"] / "_cleared"
        (target / SUCCESS).delete()
        if not cleared.exists():
            for path in plan["removed"]:
                (target / path).delete()
            cleared.write_bytes(b"")
        for path in plan["added"]:
            if (staged / path).exists():
                (staged / path).replace(target / path)
        (target / SUCCESS).write_bytes(b"")
    (work / "plan.json").delete()


def _drop_staged(target: Location) -> None:
    for name in set((target / WORK).names()) - {"writers"}:
        (target / WORK / name).delete()


def _relative_files(folder: Location) -> list[str]:
    """Without the checksums and marks that Hadoop's writers leave."""
    start = len(folder.absolute.rstrip("/")) + 1
    paths = (path[start:] for path, _ in folder.files())
    return sorted(path for path in paths if not path.endswith((".crc", SUCCESS)))
