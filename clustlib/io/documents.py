"""A folder tree with a document a file."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from clustlib.errors import ExecutorInputError, InputError
from clustlib.io.decoding import detect_encoding
from clustlib.io.gunzip import BrokenGzip, gunzipped
from clustlib.io.listing import HIDDEN_FROM_SPARK, LITTER, Listing
from clustlib.io.parsing import Piece
from clustlib.io.rows import BROKEN, SKIP_HINT, ReadRows
from clustlib.io.typed import relative_name
from clustlib.settings.common import InputSettings

DRIVER_FILES = 100  # below this, starting tasks costs more than the reading
MAX_DOCUMENT_BYTES = 100 << 20
_FILES_PER_TASK = 20_000
_FILES_PER_DETECTION = 50
_GLANCE_BYTES = 2048
_BYTES_PER_TASK = 128 << 20
Contents = Iterator[tuple[str, bytes]]  # of files, each with its name

_COLUMNS = ["id", "text", "folder"]
_SCHEMA = pa.schema([*((name, pa.string()) for name in _COLUMNS), (BROKEN, pa.bool_())])


def read_documents(spark: SparkSession, listing: Listing, settings: InputSettings) -> ReadRows:
    largest = max(listing.files, key=lambda file: file.size)
    if largest.size > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{listing.shown(largest)} is over {MAX_DOCUMENT_BYTES >> 20} MB, the limit for one document."
            " If it holds a document a line, give --format text."
        )
    size = sum(file.size for file in listing.files)
    few = len(listing.files) <= DRIVER_FILES and size <= MAX_DOCUMENT_BYTES // 4
    local = listing.root.direct_path
    here = [file for file in listing.files if few or (file.hidden_from_spark and not local)]
    frames = []
    if here:
        contents = ((file.name, listing.stored_bytes(file) if file.size else b"") for file in here)
        batches = _documents(contents, str(listing.root), settings, InputError)
        frames = [spark.createDataFrame(pa.Table.from_batches(batches))]
    cached = []
    if len(here) < len(listing.files):
        cores = spark.sparkContext.defaultParallelism
        tasks = max(len(listing.files) // _FILES_PER_TASK, size // _BYTES_PER_TASK, cores)
        read: Callable[[pa.RecordBatch], Contents]
        if local:  # Spark would list the folder again, and takes far longer to open a file
            names = [file.name for file in listing.files]
            stored, read = (
                spark.range(len(names), numPartitions=tasks),
                partial(_local_contents, local, names),
            )
        else:
            stored, read = _stored(spark, listing).coalesce(tasks), _stored_contents
        task = partial(_decode_task, read=read, root=str(listing.root), settings=settings)
        cached = [stored.mapInArrow(task, from_arrow_schema(_SCHEMA)).persist()]
    frame = reduce(DataFrame.union, cached + frames)
    return ReadRows(frame, list(_COLUMNS), True, F.col("id"), F.col("id"), cached=cached)


def _stored(spark: SparkSession, listing: Listing) -> DataFrame:
    """The name and bytes of each listed file that Spark can see. It lists a folder far faster than paths."""
    files = spark.read.load(listing.glob, format="binaryFile", recursiveFileLookup=True)
    name = relative_name(listing.root.uri)
    suffix = F.regexp_extract(F.regexp_replace(F.lower(name), r"\.gz$", ""), r"\.[^./]*$", 0)
    listed = suffix.isin(sorted({file.suffix for file in listing.files}))
    return files.where(listed & ~name.rlike(f"{LITTER.pattern}|{HIDDEN_FROM_SPARK}")).select(
        name.alias("name"), "content"
    )


def _stored_contents(batch: pa.RecordBatch) -> Contents:
    return ((name.as_py(), content.as_py()) for name, content in zip(*batch.columns, strict=True))


def _local_contents(root: Path, names: list[str], places: pa.RecordBatch) -> Contents:
    for place in places[0].to_pylist():
        try:
            yield names[place], (root / names[place]).read_bytes()
        except OSError as error:
            raise ExecutorInputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _decode_task(
    batches: Iterable[pa.RecordBatch],
    read: Callable[[pa.RecordBatch], Contents],
    root: str,
    settings: InputSettings,
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield from _documents(read(batch), root, settings, ExecutorInputError)


def _documents(
    contents: Contents, root: str, settings: InputSettings, error: type[InputError]
) -> Iterator[pa.RecordBatch]:
    while group := dict(islice(contents, _FILES_PER_DETECTION)):
        encoding, rows = settings.encoding or _shared_encoding(b"\n".join(group.values())), []
        for name, content in group.items():
            text, fault = _decoded(name, content, encoding)
            if fault and settings.on_malformed == "fail":
                raise error(f"Cannot read {root.rstrip('/')}/{name}: {fault}.\n{SKIP_HINT}")
            rows.append({"id": name, "text": text, "folder": name.rpartition("/")[0], BROKEN: bool(fault)})
        yield pa.RecordBatch.from_pylist(rows, _SCHEMA)


def _shared_encoding(contents: bytes) -> str | None:
    """UTF-8 proves itself, so one detection can serve many files. Other encodings may be mixed."""
    samples = (_GLANCE_BYTES, len(contents) + 1)  # ruling UTF-8 out takes far less than proving it
    return "utf-8" if all(detect_encoding(contents, size) in ("ascii", "utf-8") for size in samples) else None


def _decoded(name: str, content: bytes, encoding: str | None) -> tuple[str | None, str | None]:
    """The text, or else why there is none."""
    try:
        content = b"".join(gunzipped([content])) if name.lower().endswith(".gz") else content
    except BrokenGzip as broken:
        return None, str(broken)
    piece = Piece([content], encoding)
    text = "".join(piece.texts())
    return (None, fault) if (fault := piece.fault_in(text)) else (text, None)
