"""JSON Lines, and JSON arrays of any size."""

import json
import re
from collections.abc import Iterator
from typing import Any

from clustlib.io.base import MAX_COLUMNS, MAX_ROW_CHARACTERS, Broken, FileSplit, Parser, Row
from clustlib.io.names import BODY_NAMES, ID_NAMES, SIDE_NAMES, name_key, tidy_name


class _Number(str):
    """A number as it was written, so that a long id or `1.10` is not rounded."""


# Not strict: scripts often write tabs into strings as they are.
_DECODER = json.JSONDecoder(
    parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None, strict=False
)
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\x1a]*")
_OWN_TEXT = set(BODY_NAMES) - SIDE_NAMES
_ROW_LISTS = {"data", "items", "list", "records", "result", "results", "rows"}  # even beside a request's id
_MAX_DEPTH = 100
_LONG_VALUE = f", or one value is longer than the limit of {MAX_ROW_CHARACTERS:,} characters"


def _json_text(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(_json_text, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json_text(key)}: {_json_text(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _wrapped_rows(value: Any, depth: int = 5) -> list[Any] | None:
    """The rows of an answer such as `{"total": 2, "data": [{…}, {…}]}`, or of pandas' `to_json()`."""
    if not isinstance(value, dict):
        return None
    if any(isinstance(item, str) and name_key(key) in _OWN_TEXT for key, item in value.items()):
        return None  # a record, whose lists are its comments or pictures
    columns = list(value.values())
    if columns and all(isinstance(cells, dict) and "".join(cells).isdigit() for cells in columns):
        return [{name: cells.get(row) for name, cells in value.items()} for row in columns[0]]
    has_id = any(name_key(key) in ID_NAMES for key in value)
    held = [item for key, item in value.items() if not has_id or name_key(key) in _ROW_LISTS]
    lists = [
        item if isinstance(item, list) or depth == 0 else _wrapped_rows(item, depth - 1) for item in held
    ]
    tables = [rows for rows in lists if isinstance(rows, list) and rows and isinstance(rows[0], dict)]
    return tables[0] if len(tables) == 1 else None


class RecordParser(Parser):
    """An object is a row. Nested keys are joined by dots; a list stays JSON text."""

    def __init__(self) -> None:
        self.names = []
        self._positions: dict[str, int] = {}  # by a key as written
        self._named: dict[str, int] = {}  # by `name_key`

    def _row(self, value: Any, line: int) -> Row:
        if type(value) is str:
            value = {"text": value}
        if not isinstance(value, dict):
            return Broken(line, 'it is not a JSON object such as {"text": "…"}')
        cells: list[str | None] = [None] * len(self.names)
        try:
            self._fill(cells, value, "")
        except RecursionError as error:
            return Broken(line, _not_json(error))
        if len(self.names) > MAX_COLUMNS:
            return Broken(line, f"the keys so far exceed the limit of {MAX_COLUMNS:,} columns", fatal=True)
        return cells

    def _fill(self, cells: list[str | None], value: dict[str, Any], prefix: str) -> None:
        for key, item in value.items():
            if isinstance(item, dict):
                if prefix.count(".") > _MAX_DEPTH:
                    raise RecursionError
                self._fill(cells, item, f"{prefix}{key}.")
                continue
            if (position := self._positions.get(prefix + key)) is None:
                position = self._add_key(prefix + key)
                cells += [None] * (len(self.names) - len(cells))
            if item is not None and cells[position] is None:
                cells[position] = item if isinstance(item, str) else _json_text(item)

    def _add_key(self, key: str) -> int:
        name = tidy_name(key.encode(errors="replace").decode()) or "unnamed"
        position = self._positions[key] = self._named.setdefault(name_key(name), len(self.names))
        if position == len(self.names):
            self.names.append(name)
        return position


class JsonLines(RecordParser):
    def rows(self, split: FileSplit) -> Iterator[Row]:
        for number, line in enumerate(split.lines(), 1):
            if fault := split.fault_in(line):
                yield Broken(number, fault)
            elif text := line.strip("\ufeff\x1e\t ,"):
                try:
                    yield self._row(_DECODER.decode(text), number)
                except (ValueError, RecursionError) as error:
                    yield Broken(number, _not_json(error))


class JsonValues(RecordParser):
    """An array's items, or objects one after another, however they are laid out in lines."""

    splittable = False

    def rows(self, split: FileSplit) -> Iterator[Row]:
        texts = split.texts()
        text, position, line = "", 0, 1  # `line` is that of `position`
        in_array, more = False, True
        while True:
            start = _BETWEEN_VALUES.match(text, position).end()  # type: ignore[union-attr]
            line, position = line + text.count("\n", position, start), start
            if text[position : position + 1] == ("]" if in_array else "["):
                in_array, position = not in_array, position + 1
                continue
            try:
                value, end = _DECODER.raw_decode(text, position)
            except (ValueError, RecursionError) as error:
                if more and len(text) - position <= MAX_ROW_CHARACTERS:
                    text, more = _extended(text[position:], texts)
                    position = 0
                    continue
                if position < len(text):
                    line += text.count("\n", position, getattr(error, "pos", position))
                    yield Broken(line, _not_json(error) + _LONG_VALUE * more, fatal=True)
                elif in_array:
                    yield Broken(line, "the file ends before the array is closed", fatal=True)
                return
            if fault := split.fault_in(text[position:end]):
                yield Broken(line, fault, fatal=not in_array)
            else:
                items = None if in_array else _wrapped_rows(value)
                yield from (self._row(item, line) for item in items or [value])
            line, position = line + text.count("\n", position, end), end


def _extended(text: str, texts: Iterator[str]) -> tuple[str, bool]:
    """The text at twice its length, so that a long value is retried rarely; and whether more follows."""
    parts, size = [text], 0
    for part in texts:
        parts.append(part)
        size += len(part)
        if size > len(text):
            return "".join(parts), True
    return "".join(parts), False


def _not_json(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "its JSON is nested too deeply"
    return f"it is not valid JSON ({error.msg.removesuffix(' at')} near {error.doc[error.pos :][:30]!r})"


def json_parser(lines: list[str]) -> Parser:
    """The parser for a file that starts with these lines. Its name is no guide: `.json` is used for both."""
    filled = [line.lstrip("\x1e") for line in lines if line.strip()]
    if len(filled) < 2:
        return JsonValues()
    if filled[0].lstrip().startswith("["):
        # Lists of cells, a line each, would pass for one array of texts.
        return JsonLines() if filled[0].endswith("]") and "{" not in filled[0] else JsonValues()
    whole = [line.startswith(("{", '"')) and line.rstrip(", \t").endswith(("}", '"')) for line in filled[:3]]
    return JsonLines() if any(whole) and filled[0].strip() != "{" else JsonValues()
