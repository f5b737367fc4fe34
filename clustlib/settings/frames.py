"""Parameters of the Python API alone: which columns of the caller's DataFrame go in and come out."""

from dataclasses import dataclass

from clustlib.settings.base import Settings, setting
from clustlib.settings.common import ColumnSettings


@dataclass(frozen=True, kw_only=True)
class TransformSettings(Settings):
    text_column: tuple[str, ...] = setting((), "the column of text, or a list such as title and body")
    output_prefix: str = setting("", "put before the names of the added columns")
    find_duplicates: bool = setting(True, "add duplicate_group, which reads the text a second time")


@dataclass(frozen=True, kw_only=True)
class FrameSettings(TransformSettings, ColumnSettings):
    """What every estimator takes."""


@dataclass(frozen=True, kw_only=True)
class VectorOutputSettings(Settings):
    output_column: str = setting("features", "the name of the column of vectors")
