"""Spark's worker daemon for local mode, with the libraries loaded once instead of in every worker."""

import sys
from importlib import import_module

if __name__ == "__main__":
    # The installed pyspark is the same code as Spark's zip of it, and is already compiled.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", "-src.zip", ".jar"))]
    for name in ("pyspark.worker", "pandas", "pyarrow.compute", "scipy.sparse.csgraph", "scipy.special"):
        import_module(name)
    import_module("pyspark.daemon").manager()
