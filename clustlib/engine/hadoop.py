"""Paths on Hadoop's file systems. PySpark has no public call for them, so this file uses its JVM."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from clustlib.engine.blocks import Blocks
from clustlib.engine.files import CHUNK_BYTES, LocalPath, Location, has_scheme
from clustlib.engine.session import is_classic, pinned, running_session, spark_session
from clustlib.engine.spark_blocks import SparkBlocks
from clustlib.errors import InputError, redact


def locate(path: str | os.PathLike[str]) -> Location:
    """A path as the user gave it. One without a scheme is on the session's default file system."""
    path, spark = os.fspath(path), running_session()
    shared = spark is None or is_classic(spark)
    if path.startswith("file:"):
        return LocalPath(re.sub("^file:(//[^/]*)?", "", path), shared)
    if not shared and has_scheme(path):
        raise InputError(
            f"Over Spark Connect, clustlib opens only the client's own disk, not {redact(path)}."
            " Read the data with spark.read, and save to a local path."
        )
    if has_scheme(path) or (spark and shared and not _default_system().startswith("file:")):
        return HadoopPath(path)
    return LocalPath(path, shared)


def java_reason(error: Exception) -> str:
    """One line from the root cause of a failure in the JVM."""
    cause: Any = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    while cause is not None and cause.getCause() is not None:
        cause = cause.getCause()
    return redact(str(error if cause is None else cause.getMessage() or cause).strip().partition("\n")[0])


@dataclass(frozen=True)
class HadoopPath(Location):
    def __reduce__(self) -> tuple[Any, ...]:
        return HadoopPath, (self.path,)  # without the JVM's objects

    @cached_property
    def uri(self) -> str:
        with self.reading():
            return str(self._system.makeQualified(self._java).toString())

    def exists(self) -> bool:
        with self.reading():
            return bool(self._system.exists(self._java))

    def is_folder(self) -> bool:
        with self.reading():
            return bool(self._system.isDirectory(self._java))

    def names(self) -> list[str]:
        if not self.is_folder():
            return []
        with self.reading():
            listed = _describer()(self._system.listStatus(self._java))
        return sorted(uri.rpartition("/")[2] for uri, *_ in listed)

    def files(self, *, glob: bool = False) -> Iterator[tuple[str, int]]:
        if not glob and not self.exists():
            return
        with self.reading():
            system, path, describe = self._system, _hadoop("Path"), _describer()
            pending = [system.globStatus(self._java) if glob else system.listStatus(self._java)]
            while pending:
                for uri, size, is_folder in () if (statuses := pending.pop()) is None else describe(statuses):
                    if is_folder == "true":
                        pending.append(system.listStatus(path(uri)))
                    else:
                        yield uri, int(size)

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        with self.reading():
            stream = self._system.open(self._java)
            try:
                stream.seek(start)
                while chunk := stream.readNBytes(CHUNK_BYTES):
                    yield bytes(chunk)
            finally:
                stream.close()

    def read_bytes(self) -> bytes:
        # Through a local file: Py4J would carry the bytes as Base64 text.
        with self.reading(), tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "copy")
            self._system.copyToLocalFile(False, self._java, _local(copy), True)
            return copy.read_bytes()

    def write_bytes(self, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            LocalPath(f"{folder}/copy").write_bytes(content)
            self.copy_from(Path(folder, "copy"))

    def copy_from(self, local: Path) -> None:
        with self.writing():
            self._system.copyFromLocalFile(False, True, _local(local), self._java)

    def replace(self, target: Self) -> None:
        target.delete()
        with target.writing():
            self._system.mkdirs(target._java.getParent())
            if not self._system.rename(self._java, target._java):
                raise OSError(f"{self} could not be moved there")

    def delete(self) -> None:
        with self.writing():
            if not self._system.delete(self._java, True) and self.exists():
                raise OSError("it could not be removed")

    def delete_if_empty(self) -> None:
        with self.writing():
            self._system.delete(self._java, False)

    @contextmanager
    def reading(self) -> Iterator[None]:
        with super().reading(), _as_os_errors():
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        with super().writing(), _as_os_errors():
            yield

    def _write_in_tasks(self, tables: Blocks[pa.Table], schema: pa.Schema) -> None:
        assert isinstance(tables, SparkBlocks)
        with pinned(spark_session()):
            tables.to_frame(schema).write.parquet(self.uri, compression="snappy")

    @cached_property
    def _java(self) -> Any:
        # Hadoop would take all before a colon for a scheme.
        return _hadoop("Path")(self.path) if has_scheme(self.path) else _hadoop("Path")(None, None, self.path)

    @cached_property
    def _system(self) -> Any:
        return self._java.getFileSystem(_configuration())


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        raise OSError(java_reason(error)) from error


def _configuration() -> Any:
    return spark_session()._jsparkSession.sessionState().newHadoopConf()


def _default_system() -> str:
    return str(_configuration().get("fs.defaultFS", "file:///"))


def _hadoop(name: str) -> Any:
    """A class, by its whole name: Py4J would search every jar for each package on the way."""
    return getattr(spark_session()._jvm, f"org.apache.hadoop.fs.{name}")


def _local(path: Path) -> Any:
    return _hadoop("Path")("file", None, path.absolute().as_posix())


def _describer() -> Callable[[Any], Iterator[tuple[str, ...]]]:
    """Gives each status's path, length and kind as text: a Py4J call for each would take minutes."""
    jvm: Any = spark_session()._jvm
    lists, steps, transformer = (
        getattr(jvm, f"org.apache.commons.collections4.{name}")
        for name in ("IteratorUtils", "TransformerUtils", "Transformer")
    )
    invoke, getters = jvm.java.lang.invoke, []
    for name in ("getPath", "getLen", "isDirectory"):
        # The base class's method: some file systems' own status classes are private.
        method = _hadoop("FileStatus")._java_lang_class.getMethod(name, None)
        getter = invoke.MethodHandleProxies.asInterfaceInstance(
            transformer._java_lang_class,
            invoke.MethodHandles.publicLookup().unreflect(method),
        )
        getters.append(steps.chainedTransformer([getter, steps.stringValueTransformer()]))

    def describe(statuses: Any) -> Iterator[tuple[str, ...]]:
        texts = [lists.toString(lists.getIterator(statuses), getter, "\0", "", "") for getter in getters]
        return zip(*(text.split("\0") for text in texts if text), strict=True)

    return describe
