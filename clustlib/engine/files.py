"""Paths, as the driver sees them. `LocalPath` needs no JVM; `HadoopPath` reaches any other file system."""

import io
import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

import pyarrow as pa
import pyarrow.parquet as pq

from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.tables import conformed, spark_schema
from clustlib.errors import InputError, OutputError, redact

CHUNK_BYTES = 1 << 18


@dataclass(frozen=True)
class Location(ABC):
    """A file or folder, with a few of pathlib's methods. `str()` is for messages, `uri` for Spark."""

    path: str
    shared: bool = True  # whether executors see the same files there

    def __str__(self) -> str:
        return redact(self.path)

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.uri.rstrip("/").rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, path=self.absolute.rstrip("/").rpartition("/")[0] + "/")

    def contains(self, other: "Location") -> bool:
        """Whether `other` is this folder or lies below it, also through a local symbolic link."""
        return (other.resolved.rstrip("/") + "/").startswith(self.resolved.rstrip("/") + "/")

    def read_bytes(self) -> bytes:
        return b"".join(self.chunks())

    def write_parquet(self, tables: Blocks[pa.Table], schema: pa.Schema) -> None:
        """One pass that writes the schema's columns to this new folder, as files named `part-*`."""
        if isinstance(tables, LocalBlocks):
            content = io.BytesIO()
            _write_parquet(tables, content, schema)
            (self / "part-00000.parquet").write_bytes(content.getvalue())
        else:
            with self.writing():
                self._write_in_tasks(tables, schema)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot read {self}: {error.strerror or error}") from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(f"Cannot write {self}: {error.strerror or error}") from error

    @property
    @abstractmethod
    def uri(self) -> str: ...

    @property
    def absolute(self) -> str:
        """The path, whatever the working folder."""
        return self.uri

    @property
    def resolved(self) -> str:
        return self.uri

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def names(self) -> list[str]:
        """The names in this folder, sorted; none if it is missing."""

    @abstractmethod
    def files(self, *, glob: bool = False) -> Iterator[tuple[str, int]]:
        """The absolute path and size of every file in or below this path, or below its matches as a glob."""

    @abstractmethod
    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """The file's bytes from that position on."""

    @abstractmethod
    def write_bytes(self, content: bytes) -> None:
        """Write the file, making its folders."""

    @abstractmethod
    def copy_from(self, local: Path) -> None:
        """Write the file as a copy of one on the driver's disk, which may be too large for memory."""

    @abstractmethod
    def replace(self, target: Self) -> None:
        """Move this file over `target`, making its folders. An object store copies and deletes it."""

    @abstractmethod
    def delete(self) -> None:
        """Remove the file or the whole folder, if it exists."""

    @abstractmethod
    def delete_if_empty(self) -> None:
        """Remove the folder; fails if it holds anything, as when another writer has just come."""

    @abstractmethod
    def _write_in_tasks(self, tables: Blocks[pa.Table], schema: pa.Schema) -> None: ...


@dataclass(frozen=True)
class LocalPath(Location):
    """Tasks open such a path themselves, which is several times quicker than Spark's readers and writers."""

    @property
    def uri(self) -> str:
        return f"file:{self.absolute}"

    @property
    def absolute(self) -> str:
        return os.path.abspath(self.path)

    @property
    def resolved(self) -> str:
        return f"file:{os.path.realpath(self.path)}"

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_folder(self) -> bool:
        return os.path.isdir(self.path)

    def names(self) -> list[str]:
        with self.reading():
            return sorted(os.listdir(self.path)) if self.is_folder() else []

    def files(self, *, glob: bool = False) -> Iterator[tuple[str, int]]:
        with self.reading():
            pending = _matches(self.path) if glob else [self.absolute]
            while pending:
                if os.path.isdir(path := pending.pop()):
                    pending += [os.path.join(path, name) for name in os.listdir(path)]
                elif os.path.lexists(path):  # a dead link is listed, so that reading it names it
                    yield path, os.stat(path, follow_symlinks=os.path.exists(path)).st_size

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        with self.reading(), open(self.path, "rb") as file:
            file.seek(start)
            yield from iter(partial(file.read, CHUNK_BYTES), b"")

    def write_bytes(self, content: bytes) -> None:
        with self.writing():
            self._with_folders().write_bytes(content)

    def copy_from(self, local: Path) -> None:
        with self.writing():
            shutil.copyfile(local, self._with_folders())

    def replace(self, target: Self) -> None:
        with target.writing():
            os.replace(self.path, target._with_folders())

    def delete(self) -> None:
        with self.writing(), suppress(FileNotFoundError, NotADirectoryError):
            (shutil.rmtree if self.is_folder() and not os.path.islink(self.path) else os.remove)(self.path)

    def delete_if_empty(self) -> None:
        with self.writing():
            os.rmdir(self.path)

    def _write_in_tasks(self, tables: Blocks[pa.Table], schema: pa.Schema) -> None:
        """Only the attempts that Spark accepts are kept."""
        attempts = Path(self.absolute, "_attempts")
        attempts.mkdir(parents=True)
        attempt = partial(_attempt, attempts, schema)
        files = tables.map_partitions(attempt).collect() if self.shared else attempt(iter(tables))
        for number, written in enumerate(files):
            if isinstance(written, OSError):
                raise written
            written.rename(attempts.parent / f"part-{number:05}.parquet")
        shutil.rmtree(attempts)

    def _with_folders(self) -> Path:
        Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        return Path(self.path)


def has_scheme(path: str) -> bool:
    """A name such as `news 08:00.csv` has none, and nor has a Windows drive."""
    return bool(re.match(r"[a-zA-Z][\w+.-]+:/", path))


def _matches(pattern: str) -> list[str]:
    """By Hadoop's syntax, which has `{a,b}` and takes hidden names too."""
    from wcmatch import glob

    return sorted(map(os.path.abspath, glob.glob(pattern, flags=glob.BRACE | glob.DOTGLOB)))


def _attempt(folder: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> Iterator[Path | OSError]:
    path = folder / uuid.uuid4().hex
    try:
        with path.open("wb") as file:
            _write_parquet(tables, file, schema)
    except OSError as error:
        yield OSError(error.strerror or str(error))
    else:
        yield path


def _write_parquet(tables: Iterable[pa.Table], file: BinaryIO, schema: pa.Schema) -> None:
    # Spark reads its own types, such as MLlib's vectors, from this entry.
    schema = schema.with_metadata({"org.apache.spark.sql.parquet.row.metadata": spark_schema(schema).json()})
    with pq.ParquetWriter(file, schema) as writer:
        for table in tables:
            writer.write_table(conformed(table, schema))
