"""A folder tree with a document a file."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.errors import InputError
from clustlib.io.base import SKIP_HINT, FileSplit
from clustlib.io.dataset import POSITION, TableDataset
from clustlib.io.decoding import detect_encoding
from clustlib.io.listing import InputFile, Listing
from clustlib.io.splits import Split, map_splits
from clustlib.io.text_reader import Parsed, Report, joined, parse_locally
from clustlib.settings.common import InputSettings

MAX_DOCUMENT_BYTES = 100 << 20
_FILES_PER_DETECTION = 50
_GLANCE_BYTES = 2048
_NAMES = ["id", "text", "folder"]
_SCHEMA = pa.schema([*((name, pa.string()) for name in _NAMES), *POSITION])


def read_documents(listing: Listing, settings: InputSettings) -> TableDataset:
    largest = max(listing.files, key=lambda file: file.size)
    _refuse_long(largest, largest.size)
    parse = partial(_documents, settings)
    found = parse_locally(listing, parse)
    return joined(
        map_splits(listing.files, set(), parse).cache() if found is None else LocalBlocks(found), {}
    )


def _refuse_long(file: InputFile, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{file} is over {MAX_DOCUMENT_BYTES >> 20} MB, the limit for one document."
            " If it holds a document a line, give --format text."
        )


def _content(split: Split) -> tuple[InputFile, bytes]:
    content = bytearray()
    for chunk in split.chunks:
        content += chunk
        _refuse_long(split.file, len(content))
    return split.file, bytes(content)


def _documents(settings: InputSettings, splits: Iterator[Split]) -> Iterator[Parsed]:
    while group := dict(map(_content, islice(splits, _FILES_PER_DETECTION))):
        encoding, rows = settings.encoding or _shared_encoding(b"\n".join(group.values())), []
        for file, content in group.items():
            split = FileSplit([content], encoding)
            text = "".join(split.texts())
            if (fault := split.fault_in(text)) and settings.on_malformed == "fail":
                raise InputError(f"Cannot read {file}: {fault}.\n{SKIP_HINT}")
            row = {"id": file.name, "text": None if fault else text, "folder": file.name.rpartition("/")[0]}
            rows.append(row | {columns.FILE: file.name, columns.ROW: 1, columns.BROKEN: bool(fault)})
        table = pa.Table.from_pylist(rows, _SCHEMA)
        yield (file.name, 0), table
        yield Report(file, 0, len(table), table.nbytes, names=_NAMES)


def _shared_encoding(contents: bytes) -> str | None:
    """UTF-8 proves itself, so one detection can serve many files. Other encodings may be mixed."""
    samples = (_GLANCE_BYTES, len(contents) + 1)  # ruling UTF-8 out takes far less than proving it
    return "utf-8" if all(detect_encoding(contents, size) in ("ascii", "utf-8") for size in samples) else None
