"""Choosing a file's parser and encoding from its first bytes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from clustlib.errors import InputError
from clustlib.io.base import MAX_COLUMNS, FileSplit, Parser, TextLines
from clustlib.io.delimited import delimited_parser
from clustlib.io.json_rows import json_parser
from clustlib.io.listing import InputFile
from clustlib.io.names import USUAL_NAMES, name_key
from clustlib.io.sheets import MAX_WORKBOOK_BYTES, HtmlTables, Workbook
from clustlib.io.tagged import TaggedRecords, opening_tag
from clustlib.settings.common import InputSettings

_START_BYTES = 1 << 18
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = re.compile(r"(?i)\s*<(!doctype|\?xml|html|head|meta|style|body|table)\b")
_OTHER_SIGNATURES = {b"\x1f\x8b": "gzip. Add .gz to its name", b"PAR1\x15": "Parquet. Give --format parquet"}


@dataclass(frozen=True)
class Layout:
    """How to read one file, as judged from its start."""

    parser: Parser
    encoding: str | None

    @property
    def splittable(self) -> bool:
        """Whether tasks may share the file. In UTF-16 a line end's byte also occurs inside characters."""
        return self.parser.splittable and not str(self.encoding).startswith(("utf-16", "utf-32"))


def sniff(
    file: InputFile, chunks: Iterator[bytes], format: str, settings: InputSettings
) -> tuple[Layout, bytes]:
    """The file's layout, and the bytes that it took from `chunks`."""
    start, complete = _start_of(chunks)
    named = (*settings.text_column, *settings.keep_columns, settings.id_column or "id")
    familiar_names = USUAL_NAMES | set(map(name_key, named))
    # Names mislead: exports call tab-separated text `.xls`, and people rename workbooks to `.csv`.
    if start.startswith(_WORKBOOK_SIGNATURES) or (file.suffix == ".xlsx" and format == "xlsx"):
        if file.size > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{file} is over {MAX_WORKBOOK_BYTES >> 20} MB, the limit for a workbook. Save it as CSV."
            )
        return Layout(Workbook(settings.sheet, familiar_names), None), start
    for signature, mend in _OTHER_SIGNATURES.items():
        if start.startswith(signature):
            raise InputError(f"{file} is not {format} but {mend}.")
    split = FileSplit([start], settings.encoding)
    lines = list(split.lines())
    parser = _text_parser(lines if complete else lines[:-1] or lines, format, settings, familiar_names)
    if fault := split.fault_in("".join(parser.names)):
        raise InputError(f"Cannot read the header of {file}: {fault}.")
    if len(parser.names) > MAX_COLUMNS:
        raise InputError(f"{file} has {len(parser.names):,} columns; the limit is {MAX_COLUMNS:,}.")
    return Layout(parser, split.decoder.encoding), start


def _start_of(chunks: Iterable[bytes]) -> tuple[bytes, bool]:
    """The first bytes, and whether they are the whole file."""
    start = b""
    for chunk in chunks:
        start += chunk
        if len(start) >= _START_BYTES and (start.count(b"\n") > 2 or len(start) >= 16 * _START_BYTES):
            return start, False
    return start, True


def _text_parser(
    lines: list[str], format: str, settings: InputSettings, familiar_names: frozenset[str]
) -> Parser:
    if format in ("json", "jsonl"):
        return json_parser(lines)
    if format != "text" and _MARKUP.match("".join(lines[:10])):
        return HtmlTables(settings.sheet, familiar_names)
    if settings.format is None and (tag := opening_tag(lines)):
        return TaggedRecords(tag)
    if format != "text":
        return delimited_parser(lines, familiar_names, tabs=format != "csv")
    # Excel saves "Unicode text" as a tab-separated table named `.txt`.
    if settings.format is None and lines and "\t" in lines[0]:
        table = delimited_parser(lines, familiar_names, tabs=True)
        header = table.header
        if table.dialect["delimiter"] == "\t" and header.cells[1:] and (header.familiar or header.evident):
            return table
    return TextLines()
