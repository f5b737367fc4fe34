"""The `--where` condition."""

import re
from dataclasses import replace

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clustlib.errors import InputError, input_error_in
from clustlib.io.columns import backticked, listed, quoted
from clustlib.io.listing import Listing
from clustlib.io.rows import BROKEN, ROW, ReadRows

_AS_READ = "_clustlib_as_read"
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
# A leading zero or a very long number marks a code, which stays text.
_TYPE_PATTERNS = {
    "long": r"^[-+]?(0|[1-9]\d{0,17})$",
    "double": r"^[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)(e[-+]?\d+)?$",
    "boolean": r"^(true|false)$",
    # ISO dates sort rightly as text; 2024/3/5 and 2024年3月5日 do not.
    "string": r"^\d{4}-\d\d-\d\d",
    "timestamp": r"^\d{4}[-/.年]\d\d?[-/.月]\d\d?日?( \d\d?:\d\d(:\d\d)?)?$",
}
_QUOTED_SQL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""


def selected(rows: ReadRows, where: str) -> DataFrame:
    """The rows that meet the condition, and the broken ones, of which nobody can tell."""
    try:
        condition = F.expr(_with_quoted_names(where, rows.columns))
        if not rows.all_text:
            return rows.frame.where(condition)
        named = [name for name in rows.columns if name.casefold() in where.casefold()]
        typed = rows.frame.select(F.struct("*").alias(_AS_READ), BROKEN, *_typed_columns(rows, named))
        frame = typed.where(F.col(BROKEN) | condition).select(f"{_AS_READ}.*")
        frame.count()  # a value that the condition cannot compare fails here, not in the middle of a job
        return frame
    except (Py4JJavaError, PySparkException) as error:
        reason = re.sub(r"^\[[\w.]+\] | SQLSTATE.*", "", str(error).strip().partition("\n")[0])
        hint = f"Text goes in single quotes. {listed(rows.columns)}"
        message = f"--where {where!r} cannot be applied: {reason}\n{hint}"
        raise input_error_in(error) or InputError(message) from error


def pruned(listing: Listing, where: str) -> Listing:
    """The listing without the partition folders that a condition on their columns alone rules out."""
    values = [file.partition_values for file in listing.files]
    columns = list(dict.fromkeys(name for found in values for name in found))
    if not columns or any(len(found) < len(columns) for found in values):
        return listing
    table = pa.table({name: pa.array([found[name] for found in values], pa.string()) for name in columns})
    table = table.append_column(ROW, pa.array(range(len(values))))
    frame = listing.root.spark.createDataFrame(table).withColumn(BROKEN, F.lit(False))
    try:
        found = selected(ReadRows(frame, columns, True, F.col(ROW), F.col(ROW)), where).select(ROW).collect()
    except InputError:  # it needs the files' own columns
        return listing
    return replace(listing, files=[listing.files[row[0]] for row in found] or listing.files[:1])


def _with_quoted_names(where: str, columns: list[str]) -> str:
    """SQL wants backticks around a name such as 评分 or `user.age`; users leave them out."""
    awkward = [
        name for name in columns if not re.fullmatch(r"[\w]+", name, re.ASCII) and re.search(r"[^\W\d]", name)
    ]
    if not awkward:
        return where
    names = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True)))
    pattern = re.compile(rf"{_QUOTED_SQL}|(?<![\w.])({names})(?!\w)", re.IGNORECASE)
    return pattern.sub(lambda found: backticked(found[1]) if found[1] else found[0], where)


def _typed_columns(rows: ReadRows, names: list[str]) -> list[Column]:
    """Each column as the first type that all of its values have, else as text."""
    if not names:
        return []
    values = [F.lower(F.trim(quoted(name))) for name in names]
    values = [F.when(~value.isin(*_MISSING), value) for value in values]
    tests = [
        F.array(*(F.every(value.rlike(pattern)) for pattern in _TYPE_PATTERNS.values())) for value in values
    ]
    columns = []
    for name, value, passed in zip(names, values, rows.frame.select(*tests).collect()[0], strict=True):
        kind = next((kind for kind, fits in zip(_TYPE_PATTERNS, passed, strict=True) if fits), "string")
        if kind == "timestamp":
            value = F.translate(value, "/.年月日", "----")
        columns.append((quoted(name) if kind == "string" else value.try_cast(kind)).alias(name))
    return columns
