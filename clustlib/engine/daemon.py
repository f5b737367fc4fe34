"""Spark's worker daemon for local mode, with the libraries loaded once instead of in every worker."""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any


def main() -> None:
    # Where Spark's zip of pyspark lies inside the installed one, that is the same code, already compiled.
    folders = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", "-src.zip", ".jar"))]
    installed = PathFinder.find_spec("pyspark", folders)
    homes = tuple(installed.submodule_search_locations or ()) if installed else ()
    if any(entry.endswith("pyspark.zip") and entry.startswith(homes) for entry in sys.path):
        sys.path[:] = folders
    for name in ("pyspark.worker", "pandas", "pyarrow.compute", "scipy.sparse.csgraph", "scipy.special"):
        import_module(name)
    daemon: Any = import_module("pyspark.daemon")
    work = daemon.worker

    def work_quietly(*arguments: Any) -> int:
        try:
            return int(work(*arguments))
        except BrokenPipeError:  # Spark has stopped; a traceback would follow a successful run
            return 1

    daemon.worker = work_quietly
    daemon.manager()


if __name__ == "__main__":
    main()
