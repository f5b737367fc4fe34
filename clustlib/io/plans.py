"""Choosing a file's parser and encoding from its first bytes."""

from collections.abc import Iterable

from clustlib.errors import InputError
from clustlib.io.delimited import delimited_parser
from clustlib.io.json_rows import json_parser
from clustlib.io.listing import InputFile, Listing
from clustlib.io.names import USUAL_NAMES, name_key
from clustlib.io.parsing import MAX_COLUMNS, Parser, Piece, TextLines
from clustlib.io.pieces import FilePlan
from clustlib.io.sheets import MAX_WORKBOOK_BYTES, Workbook
from clustlib.settings.common import InputSettings

_START_BYTES = 1 << 18
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_SIGNATURES = {b"\x1f\x8b": "gzip. Add .gz to its name", b"PAR1\x15": "Parquet. Give --format parquet"}


def plan_file(listing: Listing, file: InputFile, settings: InputSettings) -> FilePlan:
    start, complete = _start_of(listing.chunks(file))
    named = (*settings.text_column, *settings.keep_columns, settings.id_column or "id")
    familiar_names = USUAL_NAMES | set(map(name_key, named))
    # Names mislead: exports call tab-separated text `.xls`, and people rename workbooks to `.csv`.
    if start.startswith(_WORKBOOK_SIGNATURES) or (file.suffix == ".xlsx" and listing.format == "xlsx"):
        if file.size > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{listing.shown(file)} is over {MAX_WORKBOOK_BYTES >> 20} MB, the limit for a workbook."
                " Save it as CSV."
            )
        return FilePlan(file, Workbook(settings.sheet, familiar_names), None, split=False)
    for signature, mend in _OTHER_SIGNATURES.items():
        if start.startswith(signature):
            raise InputError(f"{listing.shown(file)} is not {listing.format} but {mend}.")
    piece = Piece([start], settings.encoding)
    lines = list(piece.lines())
    parser = _text_parser(lines if complete else lines[:-1] or lines, listing, settings, familiar_names)
    if fault := piece.fault_in("".join(parser.names)):
        raise InputError(f"Cannot read the header of {listing.shown(file)}: {fault}.")
    if len(parser.names) > MAX_COLUMNS:
        raise InputError(
            f"{listing.shown(file)} has {len(parser.names):,} columns; the limit is {MAX_COLUMNS:,}."
        )
    if not parser.names:  # JSON: learn the usual keys now, so that one pass is enough
        for _ in parser.rows(Piece([start], piece.decoder.encoding)):
            pass
    # In UTF-16 the byte of a line end also occurs inside characters.
    split = parser.splittable and not piece.decoder.encoding.startswith(("utf-16", "utf-32"))
    return FilePlan(file, parser, piece.decoder.encoding, split)


def _start_of(chunks: Iterable[bytes]) -> tuple[bytes, bool]:
    """The first bytes, and whether they are the whole file."""
    start = b""
    for chunk in chunks:
        start += chunk
        if len(start) >= _START_BYTES and (start.count(b"\n") > 2 or len(start) >= 16 * _START_BYTES):
            return start, False
    return start, True


def _text_parser(
    lines: list[str], listing: Listing, settings: InputSettings, familiar_names: frozenset[str]
) -> Parser:
    if listing.format in ("json", "jsonl"):
        return json_parser(lines)
    if listing.format != "text":
        return delimited_parser(lines, familiar_names, tabs=listing.format != "csv")
    # Excel saves "Unicode text" as a tab-separated table named `.txt`.
    cells = lines[0].split("\t") if lines and settings.format is None else []
    if len(cells) > 1 and any(name_key(cell) in familiar_names for cell in cells):
        return delimited_parser(lines, familiar_names, tabs=True)
    return TextLines()
