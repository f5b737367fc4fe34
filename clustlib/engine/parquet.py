"""Blocks of Arrow tables, written as a folder of Parquet files."""

import io
import uuid
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from clustlib.engine.blocks import Blocks
from clustlib.engine.files import Location
from clustlib.engine.schemas import spark_schema
from clustlib.engine.spark_blocks import FrameBlocks, RddBlocks


def write_parquet(tables: Blocks[pa.Table], folder: Location, schema: pa.Schema) -> None:
    """One pass that writes the schema's columns to a new folder, as files named `part-*`."""
    if not isinstance(tables, RddBlocks | FrameBlocks):
        content = io.BytesIO()
        _write(tables.collect(), content, schema)
        (folder / "part-00000.parquet").write_bytes(content.getvalue())
    elif local := folder.direct_path:
        with folder.writing():
            _write_by_arrow(tables, local, schema)
    else:
        frame = tables.to_frame(schema)
        with folder.writing():
            frame.write.parquet(folder.uri)


def _write_by_arrow(tables: Blocks[pa.Table], folder: Path, schema: pa.Schema) -> None:
    """Several times quicker than Spark's writer. Only the attempts that Spark accepts are kept."""
    attempts = folder / "_attempts"
    attempts.mkdir(parents=True)
    for number, written in enumerate(tables.map_partitions(partial(_attempt, attempts, schema)).collect()):
        if isinstance(written, OSError):
            raise written
        written.rename(folder / f"part-{number:05}.parquet")
    for lost in attempts.iterdir():
        lost.unlink()
    attempts.rmdir()


def _attempt(folder: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> Iterator[Path | OSError]:
    path = folder / uuid.uuid4().hex
    try:
        with path.open("wb") as file:
            _write(tables, file, schema)
    except OSError as error:
        yield OSError(error.strerror or str(error))
    else:
        yield path


def _write(tables: Iterable[pa.Table], file: BinaryIO, schema: pa.Schema) -> None:
    # Spark reads its own types, such as MLlib's vectors, from this entry.
    schema = schema.with_metadata({"org.apache.spark.sql.parquet.row.metadata": spark_schema(schema).json()})
    with pq.ParquetWriter(file, schema) as writer:
        for table in tables:
            writer.write_table(table.select(schema.names).cast(schema))
