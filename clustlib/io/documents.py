"""A folder tree with a document a file."""

from collections import Counter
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
from clustlib.io.text_reader import Parsed, Report, encoding_notes, joined, parse_locally
from clustlib.settings.common import InputSettings

MAX_DOCUMENT_BYTES = 100 << 20
_FILES_PER_TABLE = 50
_NAMES = ["id", "text", "folder"]
_SCHEMA = pa.schema([*((name, pa.string()) for name in _NAMES), *POSITION])


def read_documents(listing: Listing, settings: InputSettings) -> TableDataset:
    largest = max(listing.files, key=lambda file: file.size)
    _refuse_long(largest, largest.size)
    parse = partial(_documents, settings, None if settings.encoding else _usual_encoding(listing.files))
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


def _documents(settings: InputSettings, usual: str | None, splits: Iterator[Split]) -> Iterator[Parsed]:
    while group := dict(map(_content, islice(splits, _FILES_PER_TABLE))):
        rows, encodings = [], dict[str, InputFile]()
        for file, content in group.items():
            split = FileSplit([content], settings.encoding or detect_encoding(content, usual))
            encodings.setdefault(split.decoder.encoding, file)
            text = "".join(split.texts())
            if (fault := split.fault_in(text)) and settings.on_malformed == "fail":
                raise InputError(f"Cannot read {file}: {fault}.\n{SKIP_HINT}")
            row = {"id": file.name, "text": None if fault else text, "folder": file.name.rpartition("/")[0]}
            rows.append(row | {columns.FILE: file.name, columns.ROW: 1, columns.BROKEN: bool(fault)})
        table = pa.Table.from_pylist(rows, _SCHEMA)
        yield (file.name, 0), table
        yield Report(file, 0, len(table), table.nbytes, names=_NAMES)
        for encoding, first in encodings.items():
            yield from (Report(first, 0, notes=[note]) for note in encoding_notes(encoding))


def _usual_encoding(files: list[InputFile]) -> str | None:
    """That of four in five, among some files from all over the folder."""
    some = files[:: len(files) // _FILES_PER_TABLE + 1]
    votes = Counter(detect_encoding(next(file.chunks(), b"")) for file in some)
    del votes["ascii"]
    return next(
        (name for name, count in votes.items() if count >= 0.8 * votes.total() and name != "utf-8"), None
    )
