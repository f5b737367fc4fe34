"""Which columns of a table are numbers, which are categories, and which are left out and why."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.errors import InputError
from clustlib.kernels.arrays import Array
from clustlib.methods.anomalies import cells
from clustlib.methods.anomalies.clocks import epoch_seconds
from clustlib.methods.anomalies.scoring import LEAST_ROWS
from clustlib.settings.anomalies import AnomalySettings

_MOSTLY = 0.8  # of a column's filled cells, to take the rest for faults
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|uid)$)|[a-z](?:Id|ID)$|[^\x00-\x7f](?i:id)$|[编单序账帐卡工学水证机]号$"
)
_CODE_NAME = re.compile(
    r"(?i)^(?:is|has)_|^是否|(?:^|[\W_])(?:code|status|type|flag|port|zip|postcode)$|(?:[代编态]码|状态|类型|邮编)$"
)
_DATE_NAME = re.compile(r"(?i)date$|日期")
_SERIAL_NAME = re.compile(
    r"(?i)^unnamed|^__index_level|^column_1$|(?:^|[\W_])(?:index|idx|no|nr|number|seq|row|key)\.?$|^#$"
)
_TIME_NAME = re.compile(
    r"(?i)time|date|epoch|(?:^|[\W_])(?:ts|dt|ds|at|day|month|created|updated)$|时间|日期|年月"
)
_LABEL_NAME = re.compile(r"(?i)^(?:labels?|is_anomaly|标签)$")
_TIME_TEXT = (
    r"(?i)^(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?(?:\D|$)|\d{4}[-/年]\d\d?月?$|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})(?:\s|$)"
    r"|\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?$|\d\d?月\d\d?日"
    r"|(?:[a-z]{3,9},? )?\[?(?:\d\d?[ /-])?"
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[ /-]+\d)"
)
_PACKED_DATE = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:\d{4}|\d{6})?)?$"


@dataclass
class Choice:
    numeric: dict[str, str] = field(default_factory=dict)  # each with its decimal mark
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # each with the reason
    times: list[str] = field(default_factory=list)

    @property
    def references(self) -> list[str]:
        """The columns that are not scored, but may show that two rows are one."""
        return [name for name, why in self.left_out.items() if why.startswith("ids")]

    def lines(self) -> list[str]:
        marked = [name + " (decimal comma)" * (mark == "comma") for name, mark in self.numeric.items()]
        left_out = [f"{name} ({why})" for name, why in self.left_out.items()]
        groups = {
            "Numeric columns": marked,
            "Categorical columns": self.categorical,
            "Times": self.times,
            "Left out": left_out,
        }
        return [f"{title}: {first_few(names)}" for title, names in groups.items() if names]


def first_few(names: list[str]) -> str:
    return ", ".join(names[:40]) + (f" and {len(names) - 40} more" if len(names) > 40 else "")


def choose_columns(sample: pa.Table, rows: int, settings: AnomalySettings) -> Choice:
    """Type each column of a sample of a table that has `rows` rows in all."""
    tidied = {
        name: cells.tidy(sample[name].combine_chunks()).drop_null()
        for name in sample.column_names
        if cells.is_text(sample[name].type) and name not in settings.categorical_columns
    }
    evidence = {name: _decimal_evidence(name, texts) for name, texts in tidied.items()}
    shown = {mark for mark in evidence.values() if mark}
    choice = Choice()
    for name in sample.column_names:
        decimal = "point"
        if name in tidied:
            given = settings.decimal if settings.decimal != "auto" else None
            decimal = evidence[name] or given or _decimal_by_context(name, tidied[name], shown)
        kind = _kind(name, sample[name], decimal, rows, settings)
        if kind == "numeric":
            choice.numeric[name] = decimal
        elif kind == "categorical":
            choice.categorical.append(name)
        elif kind == "times":
            choice.times.append(name)
        elif name in (*settings.columns, *settings.categorical_columns):
            raise InputError(
                f"The column {name!r} can't be scored as a number ({kind}). Drop it from --columns, or give "
                "it as --categorical-columns to score it by rarity, or as --text-column if it is text."
            )
        else:
            choice.left_out[name] = kind
    return choice


def _decimal_evidence(name: str, texts: pa.Array) -> str | None:
    """The decimal mark that the column's own cells prove, if any do."""
    point, comma = cells.reads_as_number(texts, "point"), cells.reads_as_number(texts, "comma")
    only_point, only_comma = point & ~comma, comma & ~point
    if not (point ^ comma).any() or (point | comma).mean() < _MOSTLY:
        return None
    if min(only_point.sum(), only_comma.sum()) > 0.05 * len(texts):
        raise InputError(
            f"The column {name!r} mixes decimal points ({texts[only_point.argmax()].as_py()}) with decimal "
            f"commas ({texts[only_comma.argmax()].as_py()}). Retype it, or add it to --exclude-columns."
        )
    return "point" if only_point.sum() >= only_comma.sum() else "comma"


def _decimal_by_context(name: str, texts: pa.Array, shown: set[str]) -> str:
    """For a column whose every separator is followed by three digits, as in 1.234."""
    if len(shown) == 1:
        return next(iter(shown))
    pointed, bare = cells.matches(texts, r"^-?\d{1,3}\.\d{3}$"), cells.matches(texts, r"^-?[1-9]\d\d$")
    # Without bare hundreds beside them, the two readings differ by a factor that scaling removes.
    if pointed.any() and bare.any() and (pointed | bare).mean() >= _MOSTLY:
        raise InputError(
            f"In the column {name!r}, the point of {texts[pointed.argmax()].as_py()} could mark decimals or "
            "thousands. Give --decimal point for decimals, or --decimal comma for thousands."
        )
    return "point"


def _kind(name: str, column: pa.ChunkedArray, decimal: str, rows: int, settings: AnomalySettings) -> str:
    """`numeric`, `categorical`, or else why the column is left out."""
    if not cells.is_plain(column.type):
        return "not plain values"
    if name in settings.categorical_columns:
        return "categorical"
    asked = name in settings.columns
    if _LABEL_NAME.match(name) and not asked:
        return "labels"
    if pa.types.is_floating(column.type) and not _TIME_NAME.search(name) and _has_fractions(column):
        return "numeric"  # decided early, since turning floats into text is slow
    values, indices = cells.read_categories(column)
    texts = values.take(indices)
    texts = texts.filter(cells.tidy(values).is_valid().take(indices))
    if pa.types.is_temporal(column.type) or (
        len(texts) and cells.matches(texts, _TIME_TEXT).mean() >= _MOSTLY
    ):
        return "times"
    distinct = pc.count_distinct(texts).as_py()
    # Constant in the sample only, perhaps: counting all rows will tell, and will show up the exceptions.
    if distinct <= 1 or pa.types.is_boolean(column.type):
        return "categorical"
    numbers, unreadable = cells.read_numbers(column, decimal)
    as_category = (
        "ids or free text" if distinct > max(len(texts) / 2, 20) or distinct == len(texts) else "categorical"
    )
    # Whatever else such a column holds, the range of its numbers would show two people's.
    if not asked and (cells.are_personal(texts) & ~cells.matches(texts, r"^-?\d+\.\d+$")).mean() > 0.5:
        return as_category if as_category == "categorical" else "ids"
    if unreadable.sum() > (1 - _MOSTLY) * len(texts):
        mixed = as_category != "categorical" and unreadable.sum() < 0.7 * len(texts)
        return (
            f"numbers mixed with text such as {column[unreadable.argmax()].as_py()[:30]!r}"
            if mixed and not cells.are_personal(texts).any()
            else as_category
        )
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers) or numbers.min() == numbers.max():
        return "categorical"
    if asked:
        return "numeric"
    if len(numbers) < min(np.clip(len(column) / 20, LEAST_ROWS, 100), len(column) / 2):
        return "nearly empty"
    excel_days = _DATE_NAME.search(name) and 30_000 < np.median(numbers) < 60_000
    if excel_days or (_TIME_NAME.search(name) and _are_instants(numbers, texts)):
        return "times"
    if _are_codes(name, numbers, texts, rows):
        return "categorical" if as_category == "categorical" else "ids"
    return "numeric"


def _has_fractions(column: pa.ChunkedArray) -> bool:
    numbers = column.filter(pc.is_finite(column)).to_numpy()
    return bool(
        len(numbers) > len(column) / 2
        and (numbers != np.floor(numbers)).any()
        and numbers.min() < numbers.max()
    )


def _are_instants(numbers: Array, texts: pa.Array) -> bool:
    """Epoch seconds to nanoseconds of the years 2001 to 2065, or dates such as 20240305."""
    return bool(
        max(np.isfinite(epoch_seconds(numbers)).mean(), cells.matches(texts, _PACKED_DATE).mean()) >= _MOSTLY
    )


def _are_codes(name: str, numbers: Array, texts: pa.Array, rows: int) -> bool:
    """Whether the numbers name things rather than measure them."""
    if (numbers != np.floor(numbers)).any():
        return False
    if _ID_NAME.search(name) or _CODE_NAME.search(name) or cells.matches(texts, r"^0\d+$").mean() > 0.05:
        return True
    if (numbers >= 1e14).mean() >= _MOSTLY:  # order numbers: nothing is measured to fifteen digits
        return True
    distinct = len(np.unique(numbers))
    counts_rows = distinct == len(numbers) and 0.8 * rows <= np.ptp(numbers) + 1 <= 1.2 * rows
    return bool(counts_rows or (_SERIAL_NAME.search(name) and distinct >= 0.9 * len(numbers)))
