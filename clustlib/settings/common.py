"""Settings that most jobs share: where rows come from and where the run goes."""

from dataclasses import dataclass

from clustlib.errors import InputError
from clustlib.settings.base import Settings, setting

FORMATS = ("csv", "tsv", "xlsx", "jsonl", "json", "parquet", "orc", "text", "files")


@dataclass(frozen=True, kw_only=True)
class ColumnSettings(Settings):
    text_column: tuple[str, ...] = setting(
        (),
        "the column of text; give several for title plus body. By default found by name and content",
    )
    id_column: str | None = setting(None, "the column of ids; by default id, else the file and row number")
    keep_columns: tuple[str, ...] = setting((), "columns to copy to the assignments", commas=True)


@dataclass(frozen=True, kw_only=True)
class InputSettings(ColumnSettings):
    input: str | None = setting(None, "a file, folder, glob or Hadoop URI")
    table: str | None = setting(None, "a catalog table, instead of --input")
    format: str | None = setting(
        None,
        "the input's format, if its names don't tell; text is a document a line, files a document a file",
        choices=FORMATS,
    )
    encoding: str | None = setting(None, "the input's encoding, such as gb18030; detected if not given")
    sheet: str | None = setting(None, "the sheet of a workbook; by default the main one and those like it")
    where: str | None = setting(None, "a SQL condition that selects rows and prunes partitions")
    on_malformed: str = setting(
        "fail", "stop at a broken row, or keep it as skipped", choices=("fail", "skip")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.input) == bool(self.table):
            raise InputError("Give either --input PATH or --table NAME.")


@dataclass(frozen=True, kw_only=True)
class OutputSettings(Settings):
    output: str = setting(None, "where to write the result", required=True)
    overwrite: bool = setting(False, "replace an earlier result, once the new one is complete")


@dataclass(frozen=True, kw_only=True)
class RunSettings(OutputSettings):
    allow_empty: bool = setting(
        False, "if the input has no rows, write a run that says so instead of failing"
    )
    tag: str | None = setting(None, "a label for summary.json, by which a scheduler knows its own run")


@dataclass(frozen=True, kw_only=True)
class SparkSettings(Settings):
    master: str | None = setting(None, "the Spark master; by default spark-submit's, else all local cores")
    conf: tuple[str, ...] = setting((), "a Spark setting, as KEY=VALUE; repeat it for more")

    def __post_init__(self) -> None:
        super().__post_init__()
        if any("=" not in pair for pair in self.conf):
            raise InputError("--conf takes KEY=VALUE, such as spark.driver.memory=4g.")
