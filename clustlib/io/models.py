"""The model format: `model.json` and `arrays.npz`, with a version. Never pickle."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from clustlib.engine.files import Location
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array, Sparse

FORMAT_VERSION = 2  # version 1 lacks only the optional array `sharpening`
FACTS, ARRAYS = "model.json", "arrays.npz"


@dataclass(frozen=True)
class Saved:
    """A model, or a part of one, as plain data. Parts join with `|`."""

    facts: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)

    def __or__(self, other: "Saved") -> "Saved":
        return Saved(self.facts | other.facts, self.arrays | other.arrays)

    @classmethod
    def of_sparse(cls, name: str, matrix: Sparse) -> "Saved":
        parts = ("data", "indices", "indptr", "shape")
        return cls(arrays={f"{name}.{part}": np.asarray(getattr(matrix, part)) for part in parts})

    def sparse(self, name: str) -> Sparse:
        data, indices, indptr, shape = (
            self.arrays[f"{name}.{p}"] for p in ("data", "indices", "indptr", "shape")
        )
        return sparse.csr_array((data, indices, indptr), shape=tuple(shape))


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False) + "\n").encode()


def write_saved(folder: Location, saved: Saved) -> None:
    arrays = io.BytesIO()
    np.savez(arrays, allow_pickle=False, **saved.arrays)
    (folder / ARRAYS).write_bytes(arrays.getvalue())
    (folder / FACTS).write_bytes(json_bytes({"format_version": FORMAT_VERSION} | saved.facts))


def read_saved(folder: Location) -> Saved:
    if not (folder / FACTS).exists():
        raise InputError(f"{folder} is not a clustlib model: it has no {FACTS}. Give a run's model folder.")
    described = (folder / FACTS).read_bytes()
    try:
        facts = json.loads(described)
        is_newer = facts["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder, FACTS) from error
    if is_newer:
        raise InputError(
            f"{folder} has format version {facts['format_version']}, newer than this clustlib reads "
            f"({FORMAT_VERSION}). Upgrade clustlib."
        )
    try:
        with np.load(io.BytesIO((folder / ARRAYS).read_bytes()), allow_pickle=False) as arrays:
            return Saved(facts, dict(arrays))
    except (ValueError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise damaged(folder, ARRAYS) from error


def damaged(folder: Location, part: str) -> InputError:
    return InputError(
        f"The model {folder} is damaged: {part} is cut short or incomplete. Restore it or fit again."
    )
