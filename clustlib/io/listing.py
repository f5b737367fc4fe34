"""Which files an input names, and in what format they are."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from pyspark.sql import SparkSession

from clustlib.engine.files import Location
from clustlib.errors import InputError
from clustlib.io.gunzip import BrokenGzip, gunzipped

MAX_FILES = 1_000_000
_CHUNK_BYTES = 1 << 18

_SUFFIXES = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "xlsx": (".xlsx", ".xlsm", ".xls", ".ods", ".et"),
    "json": (".json", ".jsonl", ".ndjson"),
    "parquet": (".parquet", ".parq", ".pq"),
    "orc": (".orc",),
    "files": (".txt", ".text", ".html", ".htm", ".md"),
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
_TABLE_LOGS = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/.*\.metadata\.json$)")


@dataclass(frozen=True, slots=True)
class InputFile:
    uri: str
    name: str  # relative to the input, so that it is the same on every machine
    size: int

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
    glob: str  # matches the files, or a folder above them
    whole_folder: bool  # whether the files are all that the root holds
    notes: list[str]

    def chunks(self, file: InputFile) -> Iterator[bytes]:
        """The file's content, read on the driver."""
        chunks = Location(self.root.spark, file.uri).chunks(_CHUNK_BYTES)
        try:
            yield from gunzipped(chunks) if file.compressed else chunks
        except BrokenGzip as error:
            raise InputError(f"Cannot read {self.shown(file)}: {error}. Fetch or pack it again.") from None

    def stored_bytes(self, file: InputFile) -> bytes:
        return b"".join(Location(self.root.spark, file.uri).chunks(_CHUNK_BYTES))

    def shown(self, file: InputFile) -> str:
        return str(self.root / file.name).removeprefix("./")


def path_of(uri: str) -> str:
    return re.sub(URI_START, "", uri)


def literal_glob(uri: str) -> str:
    """The pattern that matches only this path: Spark takes every path for a glob."""
    path = path_of(uri)
    return uri.removesuffix(path) + re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def list_input(spark: SparkSession, path: str, format: str | None) -> Listing:
    given = Location(spark, path)
    if not given.exists():
        root = Location(spark, re.sub(r"[^/]*[*?\[{].*", "", path) or ".")
        if root == given:
            raise InputError(f"{given} does not exist. Check the path of --input.")
    elif given.is_folder():
        root = given
    else:
        folder, slash, name = path.rpartition("/")
        file = InputFile(given.uri, name, given.size())
        format = format or _format_of(spark, file, alone=True)
        root = Location(spark, folder + slash or ".")
        return Listing(root, [file], format or _refuse(given, [file]), literal_glob(file.uri), False, [])
    files = _files_below(root, given)
    chosen, format = _choose(given, files, format)
    for file in chosen:
        if "\ufffd" in file.name and not Location(spark, file.uri).exists():
            raise InputError(
                f"The name of {root / file.name} is not UTF-8, so Spark cannot open it."
                " Rename the files, as with: convmv -r -f gbk -t utf-8 --notest FOLDER"
            )
    notes = []
    if len(chosen) < len(files):
        example = min(set(files) - set(chosen), key=lambda file: file.name)
        notes.append(f"{len(files) - len(chosen):,} file(s) of other kinds left out, such as {example.name}")
    glob = literal_glob(root.uri) if root == given else path
    return Listing(root, chosen, format, glob, root == given and not notes, notes)


def _files_below(root: Location, given: Location) -> list[InputFile]:
    start = len(path_of(root.uri).rstrip("/")) + 1
    files = []
    for uri, size in given.matching_files(glob=given != root):
        name = path_of(uri)[start:]
        if _TABLE_LOGS.search(name):
            raise InputError(
                f"{root} holds a Delta, Hudi or Iceberg table, whose files include deleted rows."
                " Read it through its catalog, with --table NAME."
            )
        if not LITTER.search(name):
            files.append(InputFile(uri, name, size))
        if len(files) > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files, the limit. Pack them as Parquet.")
    if not files:
        raise InputError(f"{given} holds no files." if given == root else f"No file matches {given}.")
    return sorted(files, key=lambda file: file.name)


def _choose(given: Location, files: list[InputFile], format: str | None) -> tuple[list[InputFile], str]:
    """The files of a folder or glob that hold the data, and their format."""
    kinds = [_FORMAT_OF_SUFFIX.get(file.suffix) for file in files]
    if format is None:
        counts = Counter(kind for kind in kinds if kind)
        if not counts:
            return files, _format_of(given.spark, files[0], alone=False) or _refuse(given, files)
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


def _format_of(spark: SparkSession, file: InputFile, *, alone: bool) -> str | None:
    if format := _FORMAT_OF_SUFFIX.get(file.suffix):
        return "text" if alone and file.suffix in (".txt", ".text") else format
    start = next(Location(spark, file.uri).chunks(4), b"")
    return next((format for mark, format in _SIGNATURES.items() if start.startswith(mark)), None)


def _refuse(given: Location, files: list[InputFile]) -> str:
    if files[0].suffix in _ARCHIVES:
        raise InputError(f"{files[0].name} is an archive. Unpack it first; only gzip is read as it is.")
    raise InputError(
        f"The format of {given} is not known from the name {files[0].name!r}. Give --format: csv, tsv, xlsx,"
        " jsonl, json, parquet, orc, text (a document a line) or files (a document a file)."
    )
