"""Paths on any Hadoop file system, from the driver. For local ones it also gives Python's own path."""

import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from glob import iglob
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from clustlib.errors import InputError, OutputError, redact

_UNDECODED = re.compile("[\udc80-\udcff]")  # how Python keeps the bytes of a name that it cannot decode


def java_reason(error: Exception) -> str:
    """One line from the root cause of a failure in the JVM."""
    cause: Any = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    while cause is not None and cause.getCause() is not None:
        cause = cause.getCause()
    return redact(str(error if cause is None else cause.getMessage() or cause).strip().partition("\n")[0])


def _local_files(path: str) -> Iterator[tuple[str, int]]:
    """Ten times as quick as Hadoop's listing, which also passes over a name that it cannot decode."""
    with suppress(FileNotFoundError):  # a dead link, or a file that has just gone
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            for name in os.listdir(path):
                yield from _local_files(os.path.join(path, name))
        else:
            yield "file:" + _UNDECODED.sub("\ufffd", path), status.st_size


@dataclass(frozen=True)
class Location:
    """A file or folder, with a few of pathlib's methods. `str()` is for messages, `uri` for Spark."""

    spark: SparkSession
    path: str

    def __str__(self) -> str:
        return redact(self.path)

    def __truediv__(self, name: str) -> "Location":
        return Location(self.spark, f"{self.path.rstrip('/')}/{name}")

    @cached_property
    def uri(self) -> str:
        with self.reading():
            return str(self._system.makeQualified(self._java).toString())

    @property
    def name(self) -> str:
        return self.uri.rstrip("/").rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.spark, self.uri.rstrip("/").rpartition("/")[0] + "/")

    @property
    def local_path(self) -> Path | None:
        """The same place for Python and Arrow, if it is on the machine's own file system."""
        uri = self.uri
        return Path(uri.removeprefix("file:")) if uri.startswith("file:") else None

    @property
    def direct_path(self) -> Path | None:
        """The same, if Python can also spell every name below it."""
        return None if sys.getfilesystemencoding() == "ascii" else self.local_path

    def contains(self, other: "Location") -> bool:
        """Whether `other` is this folder or lies below it, also through a local symbolic link."""
        return (other._resolved() + "/").startswith(self._resolved() + "/")

    def exists(self) -> bool:
        with self.reading():
            return bool(self._system.exists(self._java))

    def is_folder(self) -> bool:
        with self.reading():
            return bool(self._system.isDirectory(self._java))

    def names(self) -> list[str]:
        """The names in this folder, sorted; none if it is missing."""
        if not self.is_folder():
            return []
        with self.reading():
            return sorted(status.getPath().getName() for status in self._system.listStatus(self._java))

    def size(self) -> int:
        with self.reading():
            return int(self._system.getFileStatus(self._java).getLen())

    def modified(self) -> int:
        """When it last changed, in milliseconds since 1970."""
        with self.reading():
            return int(self._system.getFileStatus(self._java).getModificationTime())

    def matching_files(self, *, glob: bool) -> Iterator[tuple[str, int]]:
        """The URI and size of every file in or below this path, or the paths that it matches as a glob."""
        with self.reading():
            if local := self.direct_path:
                for match in self._local_matches(local) if glob else [str(local)]:
                    yield from _local_files(match)
                return
            system, path, describe = self._system, self._hadoop("Path"), self._describer()
            pending = [system.globStatus(self._java) if glob else system.listStatus(self._java)]
            while pending:
                if (statuses := pending.pop()) is None:
                    continue
                for uri, size, is_folder in describe(statuses):
                    if is_folder == "true":
                        pending.append(system.listStatus(path(uri)))
                    else:
                        yield uri, int(size)

    def chunks(self, size: int) -> Iterator[bytes]:
        """The file's bytes, at most `size` at a time."""
        with self.reading():
            stream = self._system.open(self._java)
            try:
                while chunk := stream.readNBytes(size):
                    yield bytes(chunk)
            finally:
                stream.close()

    def read_bytes(self) -> bytes:
        # Through a local file: Py4J would carry the bytes as Base64 text.
        with self.reading(), tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "copy")
            self._system.copyToLocalFile(False, self._java, self._hadoop("Path")(copy.as_uri()), True)
            return copy.read_bytes()

    def write_bytes(self, content: bytes, *, overwrite: bool = True) -> None:
        """Write the file, making its folders. With `overwrite=False` an existing file is an error."""
        with self.writing(), tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "copy")
            copy.write_bytes(content)
            self._upload(copy, overwrite)

    def copy_from(self, local: Path) -> None:
        """Write the file as a copy of one on the driver's disk, which may be too large for memory."""
        with self.writing():
            self._upload(local, overwrite=True)

    def make_folder(self) -> None:
        with self.writing():
            if not self._system.mkdirs(self._java):
                raise OSError("the folder could not be made")

    def rename(self, target: "Location") -> None:
        """Move to `target`, which must not exist. On an object store this is a copy and a delete."""
        with target.writing():
            if target.exists() or not self._system.rename(self._java, target._java):
                raise OSError(f"{self} could not be moved there")

    def delete(self) -> None:
        """Remove the file or the whole folder, if it exists."""
        with self.writing():
            if not self._system.delete(self._java, True) and self.exists():
                raise OSError("it could not be removed")

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (Py4JJavaError, PySparkException, OSError) as error:
            raise InputError(f"Cannot read {self}: {java_reason(error)}") from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except (Py4JJavaError, PySparkException, OSError) as error:
            raise OutputError(f"Cannot write {self}: {java_reason(error)}") from error

    def _local_matches(self, pattern: Path) -> list[str]:
        """Hadoop's matches, by its own syntax; and those that it passes over for their undecodable names."""
        statuses = self._system.globStatus(self._java)
        found = (
            [] if statuses is None else [uri.removeprefix("file:") for uri, *_ in self._describer()(statuses)]
        )
        return found + [path for path in iglob(str(pattern)) if _UNDECODED.search(path)]

    def _describer(self) -> Callable[[Any], Iterator[tuple[str, ...]]]:
        """Gives each status's path, length and kind as text: a Py4J call for each would take minutes."""
        jvm: Any = self.spark._jvm
        commons = jvm.org.apache.commons.collections4
        join, iterate = commons.IteratorUtils.toString, commons.IteratorUtils.getIterator
        steps, invoke = commons.TransformerUtils, jvm.java.lang.invoke
        getters = []
        for name in ("getPath", "getLen", "isDirectory"):
            # The base class's method: some file systems' own status classes are private.
            method = self._hadoop("FileStatus")._java_lang_class.getMethod(name, None)
            handle = invoke.MethodHandles.publicLookup().unreflect(method)
            getter = invoke.MethodHandleProxies.asInterfaceInstance(
                commons.Transformer._java_lang_class, handle
            )
            getters.append(steps.chainedTransformer([getter, steps.stringValueTransformer()]))

        def describe(statuses: Any) -> Iterator[tuple[str, ...]]:
            texts = [join(iterate(statuses), getter, "\0", "", "") for getter in getters]
            return zip(*(text.split("\0") for text in texts if text), strict=True)

        return describe

    def _upload(self, local: Path, overwrite: bool) -> None:
        self._system.copyFromLocalFile(False, overwrite, self._hadoop("Path")(local.as_uri()), self._java)

    def _resolved(self) -> str:
        local = self.local_path
        return (str(local.resolve()) if local else self.uri).rstrip("/")

    def _hadoop(self, name: str) -> Any:
        """A class, by its whole name: Py4J would search every jar for each package on the way."""
        return getattr(self.spark._jvm, f"org.apache.hadoop.fs.{name}")

    @cached_property
    def _java(self) -> Any:
        if re.match(r"[^/]*:(?!/)", self.path):  # a name such as `news 08:00.csv`, which has no scheme
            return self._hadoop("Path")(None, None, self.path)
        return self._hadoop("Path")(self.path)

    @cached_property
    def _system(self) -> Any:
        system = self._java.getFileSystem(self.spark._jsparkSession.sessionState().newHadoopConf())
        # The local system's checksum files would clutter a run and break on a hand-edited file.
        return system.getRawFileSystem() if system.getUri().getScheme() == "file" else system
