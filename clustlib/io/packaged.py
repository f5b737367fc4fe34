"""Data files of other packages."""

from importlib.util import find_spec
from pathlib import Path


def package_file(package: str, name: str) -> Path:
    """Unlike `importlib.resources`, this does not import the package, which may be slow."""
    found = find_spec(package)
    if found is None or found.origin is None:
        raise ModuleNotFoundError(f"clustlib needs {package}: pip install {package}", name=package)
    return Path(found.origin).parent / name
