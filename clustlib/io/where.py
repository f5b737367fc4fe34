"""The `--where` condition, which Spark's SQL judges whoever reads the rows."""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, LocalBlocks
from clustlib.engine.session import pinned, spark_session
from clustlib.engine.spark_blocks import SparkBlocks
from clustlib.errors import InputError
from clustlib.io.listing import InputFile, Listing
from clustlib.io.names import listed
from clustlib.kernels.arrays import Array

T = TypeVar("T")

_INDEX, _CARRIED = columns.INTERNAL + "index", columns.INTERNAL + "carried"
_MISSING = pa.array(["", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"])
# A leading zero or a very long number marks a code, which stays text.
_TYPE_PATTERNS = {
    pa.int64(): r"^[-+]?(0|[1-9]\d{0,17})$",
    pa.float64(): r"^[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)(e[-+]?\d+)?$",
    pa.bool_(): r"^(true|false)$",
    # ISO dates sort rightly as text; 2024/3/5 and 2024年3月5日 do not.
    pa.string(): r"^\d{4}-\d\d-\d\d",
    pa.timestamp("us"): r"^\d{4}[-/.年]\d\d?[-/.月]\d\d?日?( \d\d?:\d\d(:\d\d)?)?$",
}
_FOLDER_TYPES = {r"-?\d{1,9}": pa.int32(), r"-?\d{1,18}": pa.int64(), r"\d{4}-\d\d-\d\d": pa.date32()}
_QUOTED_SQL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""


def backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def filtered(frame: DataFrame, where: str, names: Sequence[str], spared: Column | None = None) -> DataFrame:
    """The rows that meet the condition, and the `spared` ones."""
    try:
        with pinned(frame.sparkSession):
            condition = F.expr(_with_quoted_names(where, names))
            return frame.where(condition if spared is None else spared | condition)
    except AnalysisException as error:
        reason = re.sub(r"^\[[\w.]+\] | SQLSTATE.*", "", str(error).strip().partition("\n")[0])
        hint = f"Text goes in single quotes. {listed(names)}"
        raise InputError(f"--where {where!r} cannot be applied: {reason}\n{hint}") from error


def selected(
    blocks: Blocks[T],
    compared: Callable[[T], Iterable[pa.Table]],
    schema: pa.Schema,
    where: str,
    names: Sequence[str],
) -> Blocks[tuple[T, Array]]:
    """Each block with a mask of its rows that meet the condition, or are broken so that nobody can tell.

    Only the `compared` columns become Spark's rows. The block itself follows them in one cell.
    """

    def spread(block: T) -> Iterator[pa.Table]:
        count = 0
        for table in compared(block):
            yield columns.with_columns(table, {_INDEX: np.arange(count, count := count + len(table))})
        yield pa.table({_INDEX: [count], _CARRIED: [pickle.dumps(block, protocol=5)]})

    def gathered(tables: Iterator[pa.Table]) -> Iterator[tuple[T, Array]]:
        found: list[Array] = []
        for table in tables:
            indices, start = table[_INDEX].to_numpy(), 0
            for end in np.flatnonzero(table[_CARRIED].is_valid()).tolist():
                mask = np.zeros(indices[end], bool)
                mask[np.concatenate([*found, indices[start:end]])] = True
                yield pickle.loads(table[_CARRIED][end].as_buffer()), mask
                found, start = [], end + 1
            found.append(indices[start:])

    spread_out = (blocks if isinstance(blocks, SparkBlocks) else SparkBlocks.of_blocks(blocks)).flat_map(
        spread
    )
    assert isinstance(spread_out, SparkBlocks)
    frame = spread_out.to_frame(pa.schema([*schema, (_INDEX, pa.int64()), (_CARRIED, pa.binary())]))
    chosen = filtered(frame, where, names, F.col(_CARRIED).isNotNull() | F.col(columns.BROKEN))
    return SparkBlocks.of_frame(chosen.select(_INDEX, _CARRIED), spread_out.partitions).map_partitions(
        gathered
    )


def pruned(listing: Listing, where: str) -> tuple[Listing, bool]:
    """The listing without the folders that the condition rules out, and whether it says no more."""
    folders = {file.name.rpartition("/")[0]: file.partition_values for file in listing.files}
    names = list(dict.fromkeys(name for values in folders.values() for name in values))
    if not names or any(len(values) < len(names) for values in folders.values()):
        return listing, False
    table = pa.table(
        {name: pa.array([each[name] for each in folders.values()], pa.string()) for name in names}
    )
    table = typed(table, common_types(LocalBlocks([table])))
    table = table.append_column(_INDEX, pa.array(list(folders)))
    frame, is_all = SparkBlocks.of_items([table], 1).to_frame(table.schema), True
    for part in _conjuncts(where):
        try:
            if not any(name.casefold() in part.casefold() for name in names):
                raise InputError(part)
            frame = filtered(frame, part, names)
        except InputError:  # it needs the files' own columns
            is_all = False
    with pinned(spark_session()):
        kept = {row[0] for row in frame.select(_INDEX).collect()}
    return replace(listing, files=[f for f in listing.files if f.name.rpartition("/")[0] in kept]), is_all


def folder_types(files: Sequence[InputFile]) -> dict[str, pa.DataType]:
    """The types that Spark gives the columns of partition folders beside typed files."""
    values: dict[str, set[str]] = {}
    for file in files:
        for name, value in file.partition_values.items():
            values.setdefault(name, set()).update(filter(None, [value]))
    return {
        name: next((kind for form, kind in _FOLDER_TYPES.items() if _all_match(form, found)), pa.string())
        for name, found in values.items()
    }


def common_types(tables: Blocks[pa.Table]) -> dict[str, pa.DataType]:
    """For each column of text, the first type that all of its values have."""

    def fitting(table: pa.Table) -> dict[str, list[pa.DataType]]:
        texts = [own.name for own in columns.without_internal(table).schema if own.type == pa.string()]
        values = {name: _values(table[name]).drop_null().unique() for name in texts}
        return {
            name: [
                k for k, form in _TYPE_PATTERNS.items() if not pc.match_substring_regex(own, form).false_count
            ]
            for name, own in values.items()
        }

    found = tables.reduce(
        fitting, lambda one, other: {name: [k for k in one[name] if k in other[name]] for name in one}, {}
    )
    return {name: kinds[0] for name, kinds in found.items() if kinds and kinds[0] != pa.string()}


def typed(table: pa.Table, types: dict[str, pa.DataType]) -> pa.Table:
    def converted(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
        if not pa.types.is_timestamp(kind):
            return pc.utf8_ltrim(values, "+").cast(kind)
        spaced = pc.replace_substring_regex(pc.utf8_trim(values, "日"), r"\D+", " ")
        forms = ("%Y %m %d", "%Y %m %d %H %M", "%Y %m %d %H %M %S")
        return pc.coalesce(*(pc.strptime(spaced, form, "us", error_is_null=True) for form in forms))

    return columns.with_columns(table, {name: converted(_values(table[name]), types[name]) for name in types})


def _values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    values = pc.ascii_lower(pc.utf8_trim_whitespace(column))
    return pc.if_else(pc.is_in(values, _MISSING), None, values)


def _all_match(form: str, values: Iterable[str]) -> bool:
    return all(re.fullmatch(form, value, re.ASCII) for value in values)


def _conjuncts(where: str) -> list[str]:
    """The conditions that an outermost AND joins."""
    parts, start, depth, in_between = [], 0, 0, False
    for found in re.finditer(rf"(?i){_QUOTED_SQL}|[()]|\b(?:and|or|between|case)\b", where):
        word = found[0].lower()
        depth += (word == "(") - (word == ")")
        if depth == 0 and word in ("or", "case"):
            return [where]
        if depth == 0 and word in ("and", "between"):
            if word == "and" and not in_between:
                parts.append(where[start : found.start()])
                start = found.end()
            in_between = word == "between"
    return [*parts, where[start:]]


def _with_quoted_names(where: str, names: Sequence[str]) -> str:
    """SQL wants backticks around a name such as 评分 or `user.age`; users leave them out."""
    awkward = [
        name for name in names if not re.fullmatch(r"\w+", name, re.ASCII) and re.search(r"[^\W\d]", name)
    ]
    if not awkward:
        return where
    choices = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True)))
    pattern = re.compile(rf"{_QUOTED_SQL}|(?<![\w.])({choices})(?!\w)", re.IGNORECASE)
    return pattern.sub(lambda found: backticked(found[1]) if found[1] else found[0], where)
