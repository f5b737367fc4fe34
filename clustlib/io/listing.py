"""Which files an input names, and in what format they are."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from urllib.parse import unquote

from clustlib.engine.files import LocalPath, Location
from clustlib.engine.hadoop import locate
from clustlib.errors import InputError
from clustlib.io.base import FileSplit
from clustlib.io.gunzip import BrokenGzip, gunzipped
from clustlib.io.tagged import opening_tag

MAX_FILES = 1_000_000

_CITATIONS = (".ris", ".ciw", ".nbib", ".enw")
_SUFFIXES = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "xlsx": (".xlsx", ".xlsm", ".xls", ".ods", ".et"),
    "json": (".json", ".jsonl", ".ndjson"),
    "parquet": (".parquet", ".parq", ".pq"),
    "orc": (".orc",),
    "files": (".txt", ".text", ".html", ".htm", ".md", *_CITATIONS),
}
_FORMAT_OF_SUFFIX = {suffix: format for format, suffixes in _SUFFIXES.items() for suffix in suffixes}
_SAME_FILES_AS = {"jsonl": "json", "text": "files"}
_SIGNATURES = {b"PAR1": "parquet", b"ORC": "orc"}  # Hive writes these without a suffix
_ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".lz4", ".snappy")
# What operating systems, Office and Hadoop leave beside the data.
LITTER = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/|_temporary/|_spark_metadata/|_(SUCCESS|metadata|common_metadata)$"
    r"|_(started|committed)_\d+$|Thumbs\.db$|desktop\.ini$)"
)
HIDDEN_FROM_SPARK = r"(^|/)_[^/=]*(/|$)|(^|/)\.|:[^/]*$|\._COPYING_$"
URI_START = r"^[\w+.-]+:(//[^/]*)?"  # the scheme, user and host, which Hadoop and Spark spell in several ways
_SINK_LOG = re.compile(r"(|.*/)_spark_metadata/\d+(\.compact)?")
_TABLE_LOGS = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/.*\.metadata\.json$)")


@dataclass(frozen=True, slots=True)
class InputFile:
    location: Location
    name: str  # relative to the input, so that it is the same on every machine
    size: int

    def __str__(self) -> str:
        return str(self.location).removeprefix("file:").removeprefix(os.getcwd() + os.sep)

    def chunks(self) -> Iterator[bytes]:
        """The file's content. A task can read it only from a local path."""
        return self.unpacked(self.location.chunks())

    def unpacked(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        try:
            yield from gunzipped(chunks) if self.compressed else chunks
        except BrokenGzip as error:
            raise InputError(f"Cannot read {self}: {error}. Fetch or pack it again.") from None

    @property
    def compressed(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def suffix(self) -> str:
        _, dot, suffix = self.name.rpartition("/")[2].lower().removesuffix(".gz").rpartition(".")
        return dot + suffix if dot else ""

    @property
    def hidden_from_spark(self) -> bool:
        """Spark passes over empty files and such names without a word, and Hadoop trips on a colon."""
        return self.size == 0 or bool(re.search(HIDDEN_FROM_SPARK, self.name))

    @property
    def partition_values(self) -> dict[str, str | None]:
        """The columns that folders such as `day=2024-03-05` stand for."""
        pairs = (folder.partition("=") for folder in self.name.split("/")[:-1])
        return {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }


@dataclass(frozen=True)
class Listing:
    root: Location  # the folder that the files' names start from
    files: list[InputFile]
    format: str
    notes: list[str]

    @property
    def is_local(self) -> bool:
        return isinstance(self.root, LocalPath)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def path_of(uri: str) -> str:
    return re.sub(URI_START, "", uri)


def literal_glob(uri: str) -> str:
    """The pattern that matches only this path: Spark takes every path for a glob."""
    path = path_of(uri)
    return uri.removesuffix(path) + re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def list_input(path: str, format: str | None) -> Listing:
    root = given = locate(path)
    if not given.exists():
        root = locate(re.sub(r"[^/]*[*?\[{].*", "", path) or ".")
        if root == given:
            raise InputError(f"{given} does not exist. Check the path of --input.")
    elif not given.is_folder():
        root = given.parent
        [file] = _files_below(root, given, glob=False)
        return Listing(root, [file], format or _format_of(file, alone=True) or _refuse(given, [file]), [])
    files = _committed(_files_below(root, given, glob=root != given))
    if any(_TABLE_LOGS.search(file.name) for file in files):
        raise InputError(
            f"{root} holds a Delta, Hudi or Iceberg table, whose files include deleted rows."
            " Read it through its catalog, with --table NAME."
        )
    if not (files := [file for file in files if not LITTER.search(file.name)]):
        raise InputError(f"{given} holds no files." if given == root else f"No file matches {given}.")
    chosen, found = _choose(given, files, format)
    if found == "files" and format is None and all(map(_holds_citations, chosen[:2])):
        found = "text"  # databases export a search in several files
    for file in chosen:
        if "\ufffd" in file.name and not (root / file.name).exists():
            raise InputError(
                f"The name of {root / file.name} is not UTF-8. Rename the files, as the program convmv does."
            )
    notes = []
    if len(chosen) < len(files):
        example = min(set(files) - set(chosen), key=lambda file: file.name)
        notes.append(f"{len(files) - len(chosen):,} file(s) of other kinds left out, such as {example.name}")
    return Listing(root, chosen, found, notes)


def _holds_citations(file: InputFile) -> bool:
    return bool(opening_tag(list(FileSplit(islice(file.chunks(), 1), "utf-8").lines())))


def _files_below(root: Location, given: Location, *, glob: bool) -> list[InputFile]:
    start = len(path_of(root.absolute).rstrip("/")) + 1
    files = {}
    for path, size in given.files(glob=glob):
        name = path_of(path)[start:].replace(os.sep, "/").encode(errors="surrogateescape")
        files[path] = InputFile(replace(root, path=path), name.decode(errors="replace"), size)
        if len(files) > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files, the limit. Pack them as Parquet.")
    return sorted(files.values(), key=lambda file: file.name)


def _committed(files: list[InputFile]) -> list[InputFile]:
    """Below a Structured Streaming sink, only the files that its log lists. Others are of failed batches."""
    logs: dict[str, list[InputFile]] = {}
    for file in files:
        if found := _SINK_LOG.fullmatch(file.name):
            logs.setdefault(found[1], []).append(file)
    listed = set()
    for entries in logs.values():
        entries.sort(key=lambda file: int(file.name.rpartition("/")[2].removesuffix(".compact")))
        start = max((at for at, file in enumerate(entries) if file.suffix == ".compact"), default=0)
        for entry in entries[start:]:
            lines = entry.location.read_bytes().splitlines()[1:]
            listed |= {unquote(json.loads(line)["path"]).rpartition("/")[2] for line in lines}
    sinks = tuple(logs)
    return [file for file in files if not file.name.startswith(sinks) or file.location.name in listed]


def _choose(given: Location, files: list[InputFile], format: str | None) -> tuple[list[InputFile], str]:
    """The files of a folder or glob that hold the data, and their format."""
    kinds = [_FORMAT_OF_SUFFIX.get(file.suffix) for file in files]
    if format is None:
        counts = Counter(kind for kind in kinds if kind)
        if not counts:
            return files, _format_of(files[0], alone=False) or _refuse(given, files)
        # Notes lie beside tables, and a table of labels beside documents.
        others = counts.total() - counts["files"]
        if others and counts["files"] <= 2:
            del counts["files"]
        elif counts["files"] >= 10 * others:
            counts = Counter(files=1)
        if len(counts) > 1:
            found = ", ".join(f"{count:,} {kind.replace('files', 'text')}" for kind, count in counts.items())
            raise InputError(
                f"{given} holds files of several formats ({found})."
                " Choose one with --format, or with a glob such as 'folder/*.csv'."
            )
        [format] = counts
    wanted = _SAME_FILES_AS.get(format, format)
    # Documents are often named without a suffix, as in 20 Newsgroups.
    chosen = [
        file
        for file, kind in zip(files, kinds, strict=True)
        if kind == wanted or (wanted == "files" and not file.suffix)
    ]
    return chosen or files, format


def _format_of(file: InputFile, *, alone: bool) -> str | None:
    if format := _FORMAT_OF_SUFFIX.get(file.suffix):
        return "text" if alone and file.suffix in (".txt", ".text", *_CITATIONS) else format
    start = next(file.location.chunks(), b"")
    return next((format for mark, format in _SIGNATURES.items() if start.startswith(mark)), None)


def _refuse(given: Location, files: list[InputFile]) -> str:
    if files[0].suffix in _ARCHIVES:
        raise InputError(f"{files[0].name} is an archive. Unpack it first; only gzip is read as it is.")
    raise InputError(
        f"The format of {given} is not known from the name {files[0].name!r}. Give --format: csv, tsv, xlsx,"
        " jsonl, json, parquet, orc, text (a document a line) or files (a document a file)."
    )
