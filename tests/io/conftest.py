import pytest

from clustlib.engine import columns
from clustlib.engine.blocks import caching
from clustlib.io import splits, text_reader
from clustlib.io.reader import open_dataset, plain_errors
from clustlib.io.source import Inputs, Source
from clustlib.settings.common import InputSettings


@pytest.fixture
def read():
    """Reads an input as `(id, skip_reason, *columns)` tuples, in file order."""

    def read(path, names=("text",), driver_rows=1000, **settings):
        settings = InputSettings(input=path and str(path), **settings)
        with plain_errors(), caching():
            source = Source(open_dataset(settings), settings, driver_rows, stored=True)
            others = {f"_{index}": source.column(name) for index, name in enumerate(names)}
            tables = source.tables(Inputs(others=others), positions=True).collect()
        rows = [row for table in tables for row in table.to_pylist()]
        rows.sort(key=lambda row: (row[columns.FILE], row[columns.ROW]))
        return [tuple(row[name] for name in ("id", "skip_reason", *others)) for row in rows]

    return read


@pytest.fixture
def in_tasks(spark, monkeypatch):
    """Makes small inputs take the path of large ones: tasks, each with a split of about 2,000 bytes."""
    for name in ("DRIVER_BYTES", "QUICK_BYTES"):
        monkeypatch.setattr(text_reader, name, -1)
    monkeypatch.setattr(text_reader, "SPLIT_BYTES", 1000)
    monkeypatch.setattr(splits, "SPLIT_BYTES", 1000)
    monkeypatch.setattr(splits, "_TASK_BYTES", 2000)
    spark.conf.set("spark.sql.files.maxPartitionBytes", "2000")
    yield
    spark.conf.unset("spark.sql.files.maxPartitionBytes")


@pytest.fixture(params=["on the driver", "in tasks"])
def either_way(request):
    if request.param == "in tasks":
        request.getfixturevalue("in_tasks")
