"""Reading the formats that clustlib parses itself: CSV, JSON, text and workbooks.

Spark's own parsers garble other encodings and hide broken rows, so Spark only carries the bytes. A small
input is parsed on the driver. A large one is cut at line ends and parsed once, in tasks, into the cache.
Each piece reports back, and the driver then parses the few rows that cross two pieces and numbers the rest.
"""

import json
from collections import deque
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import groupby
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from clustlib.errors import InputError
from clustlib.io.listing import Listing, literal_glob, path_of
from clustlib.io.names import name_key
from clustlib.io.parsing import Broken, Piece
from clustlib.io.pieces import (
    PIECE,
    REPORT,
    FilePlan,
    Report,
    as_batch,
    parse_piece,
    parse_task,
    schema_of,
)
from clustlib.io.plans import plan_file
from clustlib.io.rows import FILE, ROW, SKIP_HINT, ReadRows
from clustlib.settings.common import InputSettings

DRIVER_BYTES = 16 << 20  # below this, starting tasks costs more than the parsing
_GZIP_RATIO = 4
_MAX_NOTES = 10


@dataclass
class _Outcome:
    """What the driver gathers from all pieces."""

    blocks: list[dict[str, pa.Array]] = field(default_factory=list)  # rows parsed on the driver
    rows_before: dict[str, int] = field(default_factory=dict)  # by piece, for all but a file's first
    notes: dict[str, str] = field(default_factory=dict)  # each with the first file that it is true of


def read_parsed(spark: SparkSession, listing: Listing, settings: InputSettings) -> ReadRows:
    reader = _Reader(spark, listing, settings)
    # A second pass is needed only for keys that appear late, or where a file could not be shared out.
    while (rows := reader.attempt()) is None:
        pass
    return rows


class _Reader:
    def __init__(self, spark: SparkSession, listing: Listing, settings: InputSettings) -> None:
        self.spark = spark
        self.listing = listing
        self.skip = settings.on_malformed == "skip"
        self.plans = {file.name: plan_file(listing, file, settings) for file in listing.files}
        self.columns: dict[str, str] = {}  # by `name_key`
        for plan in self.plans.values():
            self._learn([*plan.parser.names, *plan.file.partition_values])

    def attempt(self) -> ReadRows | None:
        """All rows; or None, having mended the plans for another attempt."""
        outcome = _Outcome()
        size = sum(file.size * (_GZIP_RATIO if file.compressed else 1) for file in self.listing.files)
        for_tasks = []
        for plan in self.plans.values():
            if size <= DRIVER_BYTES or plan.file.hidden_from_spark:
                report = Report(plan.file.name, 0, "")
                piece = Piece(self.listing.chunks(plan.file), plan.encoding)
                outcome.blocks += parse_piece(plan, piece, report, skip=self.skip)
                self._accept(report, 0, outcome)
            else:
                for_tasks.append(plan)
        if not for_tasks:
            return self._rows([], outcome)
        parsed = self._parse_in_tasks(for_tasks).persist()
        rows = None
        try:
            known = len(self.columns)
            joined = [
                self._join(list(reports), outcome) for _, reports in groupby(self._reports(parsed), _file_of)
            ]
            if all(joined) and len(self.columns) == known:
                rows = self._rows([parsed], outcome)
        finally:
            if rows is None:
                parsed.unpersist()
        return rows

    def _learn(self, names: list[str]) -> None:
        for name in names:
            self.columns.setdefault(name_key(name), name)

    def _parse_in_tasks(self, plans: list[FilePlan]) -> DataFrame:
        shared = [plan for plan in plans if plan.split or plan.file.compressed]  # Spark never splits gzip
        whole = [plan for plan in plans if not (plan.split or plan.file.compressed)]
        lines = [self._lines(shared)] if shared else []
        if whole:
            in_order = self._lines(whole).withColumn("order", F.monotonically_increasing_id())
            gathered = in_order.repartition("path").sortWithinPartitions("path", "start", "order")
            lines.append(
                gathered.select("path", F.lit(0).cast("long"), F.lit(True), "line").toDF(
                    *in_order.columns[:4]
                )
            )
        schema = schema_of(self.columns.values())
        by_path = {path_of(plan.file.uri): plan for plan in plans}
        task = partial(parse_task, plans=by_path, schema=schema, skip=self.skip)
        return reduce(DataFrame.union, lines).mapInArrow(task, from_arrow_schema(schema))

    def _lines(self, plans: list[FilePlan]) -> DataFrame:
        start = F.col("_metadata.file_block_start")
        paths = [literal_glob(plan.file.uri) for plan in plans]
        return self.spark.read.text(paths, lineSep="\n", recursiveFileLookup=True).select(
            F.col("_metadata.file_path").alias("path"),
            start.alias("start"),
            (start + F.col("_metadata.file_block_length") >= F.col("_metadata.file_size")).alias("ends_file"),
            F.concat(F.col("value").cast("binary"), F.lit(b"\n")).alias("line"),
        )

    def _reports(self, parsed: DataFrame) -> list[Report]:
        try:
            found = parsed.select(REPORT).where(F.col(REPORT).isNotNull()).collect()
        except (Py4JJavaError, PySparkException) as error:
            # Hadoop does not say where a gzip file breaks; reading it here does.
            failure = unquote(str(error))
            for file in self.listing.files:
                if file.compressed and path_of(file.uri) in failure:
                    deque(self.listing.chunks(file), maxlen=0)
            raise
        return sorted(
            (Report.from_json(row[0]) for row in found), key=lambda report: (report.file, report.start)
        )

    def _join(self, reports: list[Report], outcome: _Outcome) -> bool:
        """Number a file's pieces and parse the rows between them. False if a piece guessed a wrong start."""
        plan = self.plans[reports[0].file]
        rows = lines = 0
        tail: list[str] = []
        for report in [*reports, Report(plan.file.name, 0, f"end {plan.file.name}")]:
            if crossing := tail + report.head:
                text = "".join(line + "\n" for line in crossing).encode(errors="surrogatepass")
                piece = Piece([text], "utf-8", starts_file=False, ends_file=False, starts_row=True)
                seam = Report(plan.file.name, 0, f"before {report.key}")
                outcome.blocks += parse_piece(plan, piece, seam, skip=False)
                if seam.broken or seam.tail:
                    plan.split = False
                    return False
                outcome.rows_before[seam.key] = rows
                rows += seam.rows
            self._accept(report, lines, outcome)
            if rows and report.rows:
                outcome.rows_before[report.key] = rows
            rows, lines, tail = rows + report.rows, lines + report.lines, report.tail
        return True

    def _accept(self, report: Report, lines_before: int, outcome: _Outcome) -> None:
        shown = self.listing.shown(self.plans[report.file].file)
        if report.broken:
            raise InputError(_message(shown, report.broken, lines_before))
        self._learn(report.names)
        plain = report.encoding.startswith(("ascii", "utf-8"))
        for note in report.notes + ([] if plain else [f"read as {report.encoding}"]):
            outcome.notes.setdefault(note, report.file)

    def _rows(self, cached: list[DataFrame], outcome: _Outcome) -> ReadRows:
        columns = list(self.columns.values())
        frames = [frame.where(F.col(REPORT).isNull()) for frame in cached]
        if outcome.blocks or not frames:
            schema = schema_of(columns)
            table = pa.Table.from_batches([as_batch(block, schema) for block in outcome.blocks], schema)
            local = self.spark.createDataFrame(table)
            frames.append(local.coalesce(1) if cached else local)
        notes = [f"{file}: {note}" for note, file in outcome.notes.items()][:_MAX_NOTES]
        row = _row_number(outcome.rows_before)
        frame = reduce(DataFrame.union, frames)
        return ReadRows(frame, columns, True, F.concat_ws(":", FILE, row), F.struct(FILE, row), notes, cached)


def _file_of(report: Report) -> str:
    return report.file


def _row_number(rows_before: dict[str, int]) -> Column:
    row = F.col(ROW)
    if rows_before:
        offsets = F.from_json(F.lit(json.dumps(rows_before)), "map<string, long>")
        row += F.coalesce(F.try_element_at(offsets, F.col(PIECE)), F.lit(0))
    return row


def _message(file: str, broken: Broken, lines_before: int) -> str:
    place = f"{file}, line {lines_before + broken.line:,}" if broken.line else file
    return f"Cannot read {place}: {broken.reason}." + ("" if broken.fatal else f"\n{SKIP_HINT}")
