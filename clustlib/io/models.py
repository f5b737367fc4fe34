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
from clustlib.io.publishing import published
from clustlib.kernels.arrays import Array, Sparse

FORMAT_VERSION = 3  # each model fills in, as it is restored, what an earlier version lacks
METADATA, ARRAYS = "model.json", "arrays.npz"


@dataclass(frozen=True)
class Saved:
    """A model, or a part of one, as plain data. Parts join with `|`."""

    metadata: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)

    def __or__(self, other: "Saved") -> "Saved":
        return Saved(self.metadata | other.metadata, self.arrays | other.arrays)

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
    (folder / METADATA).write_bytes(json_bytes({"format_version": FORMAT_VERSION} | saved.metadata))


def read_saved(folder: Location) -> Saved:
    if not published(folder / METADATA).exists():
        raise InputError(
            f"{folder} is not a clustlib model: it has no {METADATA}. Give a run's model folder."
        )
    described = published(folder / METADATA).read_bytes()
    try:
        metadata = json.loads(described)
        is_newer = metadata["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder, METADATA) from error
    if is_newer:
        raise InputError(
            f"{folder} has format version {metadata['format_version']}, newer than this clustlib reads "
            f"({FORMAT_VERSION}). Upgrade clustlib."
        )
    try:
        with np.load(io.BytesIO(published(folder / ARRAYS).read_bytes()), allow_pickle=False) as arrays:
            return Saved(metadata, dict(arrays))
    except (ValueError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise damaged(folder, ARRAYS) from error


def damaged(folder: Location, part: str) -> InputError:
    return InputError(
        f"The model {folder} is damaged: {part} is cut short or incomplete. Restore it or fit again."
    )
