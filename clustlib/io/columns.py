"""Users' column names: how they are typed, matched and referred to."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from clustlib.errors import InputError
from clustlib.io.names import BODY_NAMES, TITLE_NAMES, name_key
from clustlib.settings.base import did_you_mean

_LISTED_COLUMNS = 30


def backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quoted(name: str) -> Column:
    """The column of exactly this name, which may hold dots, spaces or backticks."""
    return F.col(backticked(name))


def joined_text(names: Sequence[str]) -> Column:
    """The columns as one text, a line each."""
    return F.concat_ws("\n", *(quoted(name).cast("string") for name in names))


def find_column(name: str, columns: Sequence[str]) -> str | None:
    if name in columns:
        return name
    return next((column for column in columns if name_key(column) == name_key(name)), None)


def resolve_column(name: str, columns: Sequence[str]) -> str:
    """The column that a user means by `name`."""
    if (found := find_column(name, columns)) is None:
        raise InputError(f"The input has no column {name!r}.{did_you_mean(name, columns)} {listed(columns)}")
    return found


def usual_text_columns(columns: Sequence[str]) -> list[str]:
    """The title and the body, or the one of them that exists."""
    found = [first_column(names, columns) for names in (TITLE_NAMES, BODY_NAMES)]
    return [name for name in found if name is not None]


def first_column(names: Sequence[str], columns: Sequence[str]) -> str | None:
    return next(filter(None, (find_column(name, columns) for name in names)), None)


def listed(columns: Sequence[str]) -> str:
    shown = ", ".join(name if len(name) <= 40 else name[:40] + "…" for name in columns[:_LISTED_COLUMNS])
    more = len(columns) - _LISTED_COLUMNS
    return f"Its columns are: {shown}" + (f" and {more:,} more." if more > 0 else ".")
