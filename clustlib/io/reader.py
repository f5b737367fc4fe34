"""From a path, a catalog table or the caller's data to a `Dataset`."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from os import PathLike, fspath
from typing import Any

import pyarrow as pa

from clustlib.engine.blocks import Blocks, LocalBlocks, caching
from clustlib.engine.files import Location
from clustlib.errors import InputError, input_error_in, redact
from clustlib.io.columnar import ColumnarDataset
from clustlib.io.dataset import Dataset, TableDataset, in_memory
from clustlib.io.documents import read_documents
from clustlib.io.frames import FrameDataset, open_files, open_table
from clustlib.io.listing import InputFile, Listing, list_input
from clustlib.io.text_reader import read_text
from clustlib.io.where import pruned
from clustlib.settings.common import InputSettings
from clustlib.settings.text import DRIVER_ROWS


@contextmanager
def plain_errors() -> Iterator[None]:
    """A failed Spark job that the user can mend becomes an `InputError`."""
    try:
        yield
    except Exception as error:
        if (fault := input_error_in(error)) and fault is not error:
            raise fault from None
        raise


def open_dataset(settings: InputSettings) -> Dataset:
    """What it caches on Spark is freed when nothing refers to it any more."""
    with plain_errors(), caching() as caches:
        dataset, is_selected = (open_table(settings.table), False) if settings.table else _read(settings)
        if settings.where and not is_selected and dataset.columns:
            notes, dataset = dataset.notes, dataset.where(settings.where)
            dataset.notes = notes
        dataset.settings = asdict(settings)
        weakref.finalize(dataset, caches.pop_all().close).atexit = False
    return dataset


def _read(settings: InputSettings) -> tuple[Dataset, bool]:
    listing, is_selected = list_input(str(settings.input), settings.format), False
    if settings.where:
        listing, is_selected = pruned(listing, settings.where)
    if not listing.files:
        return TableDataset(LocalBlocks([]), pa.schema([]), (0, 0)), True
    if listing.format in ("parquet", "orc"):
        dataset = _typed(listing)
    else:
        dataset = (read_documents if listing.format == "files" else read_text)(listing, settings)
    if not dataset.columns and not settings.where:
        raise InputError(f"{redact(str(settings.input))} is empty: it has no rows.")
    dataset.notes = [*listing.notes, *dataset.notes]
    return dataset, is_selected


def _typed(listing: Listing) -> Dataset:
    return ColumnarDataset(listing) if listing.is_local else open_files(listing)


def is_spark_frame(data: Any) -> bool:
    """Before Spark 4, the frames of a classic session and of Spark Connect share no base class."""
    return type(data).__name__ == "DataFrame" and type(data).__module__.startswith("pyspark.sql")


def as_dataset(data: Any) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | PathLike):
        data = InputSettings(input=fspath(data))
    if isinstance(data, InputSettings):
        return open_dataset(data)
    return FrameDataset(data) if is_spark_frame(data) else in_memory(data)


def parquet_files(folder: Location, prefixes: Sequence[str] = ("",)) -> list[InputFile]:
    """What a job wrote there, under names that start so."""
    found = ((path.rpartition("/")[2], size) for path, size in folder.files())
    wanted = tuple(prefixes)
    return [
        InputFile(folder / name, name, size)
        for name, size in sorted(found)
        if name.startswith(wanted) and name.endswith(".parquet")
    ]


def read_parquet(
    files: list[InputFile], names: Sequence[str] | None = None, driver_rows: int = DRIVER_ROWS
) -> tuple[Blocks[pa.Table], pa.Schema]:
    """Those of the named columns that such files have, or all."""
    if not files:
        return LocalBlocks([]), pa.schema([])
    dataset = _typed(Listing(files[0].location.parent, files, "parquet", []))
    found = [name for name in dataset.columns if names is None or name in names]
    tables = dataset.scan(found, driver_rows).map(lambda table: table.select(found))
    return tables, pa.schema(map(dataset.schema.field, found))
