"""What makes a folder a run, and when one may be replaced."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from clustlib.engine.files import Location
from clustlib.engine.hadoop import locate
from clustlib.errors import InputError
from clustlib.io.publishing import SUCCESS, WORK, Publication, entries, publishing

SUMMARY, CLUSTERS, ASSIGNMENTS, REPORT = "summary.json", "clusters.json", "assignments", "report.html"
MARK = "clustlib"  # the entry of summary.json, holding the version, that tells a run from any other folder


def read_summary(folder: Location) -> dict[str, Any] | None:
    """None if the folder is no run."""
    with suppress(ValueError):
        summary = json.loads((folder / SUMMARY).read_bytes())
        return summary if isinstance(summary, dict) and MARK in summary else None
    return None


def finished_summary(folder: Location) -> dict[str, Any]:
    if not (folder / SUCCESS).exists() or (summary := read_summary(folder)) is None:
        raise InputError(f"{folder} is not a finished clustlib run. Give a job's --output folder.")
    return summary


def check_replaceable(target: Location, overwrite: bool, found: str = "an earlier run") -> None:
    if entries(target) and read_summary(target) is None:
        raise _not_a_run(target)
    if entries(target) and not overwrite:
        raise InputError(f"{target} holds {found}. Add --overwrite, or choose another --output.")


@contextmanager
def writing_run(target: Location, source: str | None) -> Iterator[Publication]:
    """Refuses, before any work, an output that is a file or that holds the input."""
    if source and _holds(target, locate(source)):
        raise InputError(f"--output {target} contains the input. Choose another folder.")
    if target.exists() and not target.is_folder():
        raise _not_a_run(target)
    with publishing(target) as publication:
        yield publication


def _holds(target: Location, given: Location) -> bool:
    if target.contains(given):
        return True
    if not (set(given.path) & set("*?[{") and target.exists()) or given.exists():
        return False
    inside = target.absolute.rstrip("/") + "/"
    return any(path.startswith(inside) and WORK not in path for path, _ in given.files(glob=True))


def _not_a_run(folder: Location) -> InputError:
    return InputError(f"{folder} exists and is not a clustlib run, so it stays. Choose another --output.")


def subtopic_rows(clusters: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The subtopics of clusters.json, each with its topic."""
    return [{"cluster": topic["cluster"]} | own for topic in clusters for own in topic.get("subtopics", [])]
