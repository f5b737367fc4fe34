"""Numbers and categories from Arrow columns, whose cells may be text just as people typed it."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array
from clustlib.text.masking import masked_texts

_BLANKS = pa.array(
    ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "--", "—", "?", "/", "无", "空"]
)
_CURRENCY = r"(?:[a-z]{0,2}\$|[€£¥₹元円]|cny|rmb|usd|eur|gbp|jpy|hkd|chf)"
# Each rewrites one way of typing a number; together they leave a sign, digits and separators.
_REWRITES = (
    ("[−–]", "-"),
    (rf"^'|{_CURRENCY}|%$", ""),
    (r"^\s*\((.*)\)\s*$|^\s*(.*\d)\s*-$", r"-\1\2"),  # accountants' negatives
    (r"^\s*(?:\+|(-))?\s*(.*?)\s*$", r"\1\2"),
    ("∞", "inf"),
)
_INVISIBLE = r"[\x{200b}\x{200e}\x{200f}\x{2060}\x{feff}]"
_LONG_FLOAT = r"^\d(?:\.\d+)?e\+1[0-8]$"  # how Arrow writes a phone number that was stored as a float
_RESPELLED = rf"(?i)[\s\p{{Z}}\p{{Cc}}]|{_INVISIBLE}|\.0$|^(?:nan|true|false)$|{_LONG_FLOAT}"
_MULTIPLES = {"万": 1e4, "亿": 1e8}


def _number_pattern(decimal: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}})"
    return rf"^-?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?[万亿]?|inf|infinity)$"


_PATTERNS = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_plain(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or pa.types.is_binary(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def tidy(cells: pa.Array) -> pa.Array:
    """The cells as lower-case text without currency signs and the like; null where they are blank."""
    cells = cells.cast(pa.string())
    if matches(cells.drop_null(), r"^-?[\d.,]*\d$").all():
        return cells
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC")))
    cells = pc.if_else(pc.is_in(cells, _BLANKS), None, cells)
    for pattern, replacement in _REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def matches(cells: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def reads_as_number(tidied: pa.Array, decimal: str) -> Array:
    return matches(tidied, _PATTERNS[decimal])


def read_numbers(column: pa.ChunkedArray, decimal: str) -> tuple[Array, Array]:
    """The column's numbers, NaN where there is none, and which cells hold something else instead."""
    if is_number(column.type) or decimal == "point":
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # most columns are plain
            return column.cast(pa.float64(), safe=False).to_numpy(), np.zeros(len(column), bool)
    encoded = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    tidied = tidy(encoded.dictionary)
    readable = reads_as_number(tidied, decimal)
    digits = pc.replace_substring_regex(tidied, "[, '’万亿]" if decimal == "point" else "[. '’万亿]", "")
    digits = pc.if_else(pa.array(readable), pc.replace_substring(digits, ",", "."), None)
    numbers = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
    for unit, multiple in _MULTIPLES.items():
        numbers = np.where(matches(tidied, unit), numbers * multiple, numbers)
    unreadable = tidied.is_valid().to_numpy(zero_copy_only=False) & ~readable
    indices = encoded.indices.to_numpy()
    return numbers[indices], unreadable[indices]


def read_categories(column: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The column's values as text, "" for a missing one, and each row's place among them.

    A value reads the same from any format: 200 and 200.0, true and TRUE, or with any kind of space.
    """
    encoded = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    values = encoded.dictionary
    if (odd := matches(values, _RESPELLED)).any():
        values = pc.replace_with_mask(values, pa.array(odd), _respelled(values.filter(odd)))
    return values, encoded.indices.to_numpy()


def _respelled(values: pa.Array) -> pa.Array:
    values = pc.replace_substring_regex(values, _INVISIBLE, "")
    values = pc.utf8_trim_whitespace(pc.replace_substring_regex(values, r"[\s\p{Z}]+", " "))
    values = pc.replace_substring_regex(values, r"^(-?\d+)\.0$|^nan$", r"\1")
    values = pc.if_else(pa.array(matches(values, "(?i)^(true|false)$")), pc.utf8_lower(values), values)
    long = pc.if_else(pa.array(matches(values, _LONG_FLOAT)), values, None).cast(pa.float64())
    whole = pc.if_else(pc.equal(long, pc.floor(long)), long, None).cast(pa.uint64(), safe=False)
    return pc.coalesce(whole.cast(pa.string()), values)


def are_personal(values: pa.Array) -> Array:
    """Which of the texts hold a phone number, a card number or the like."""
    return pc.not_equal(masked_texts(values), values).fill_null(False).to_numpy(zero_copy_only=False)
