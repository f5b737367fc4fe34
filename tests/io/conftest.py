import pytest

from clustlib.io import documents, parsed
from clustlib.io.columns import quoted
from clustlib.io.source import open_source
from clustlib.settings.common import InputSettings


@pytest.fixture
def read(spark):
    """Reads an input as `(id, skip_reason, *columns)` tuples, in file order."""

    def read(path, columns=("text",), **settings):
        with open_source(spark, InputSettings(input=path and str(path), **settings)) as source:
            inputs = {f"_{index}": quoted(source.column(name)) for index, name in enumerate(columns)}
            rows = source.select(**inputs, _order=source.file_order()).collect()
        return [tuple(row[:-1]) for row in sorted(rows, key=lambda row: row[-1])]

    return read


@pytest.fixture
def in_tasks(spark, monkeypatch):
    """Makes small inputs take the path of large ones: tasks, each with a piece of 2,000 bytes."""
    monkeypatch.setattr(parsed, "DRIVER_BYTES", 0)
    monkeypatch.setattr(documents, "DRIVER_FILES", 0)
    spark.conf.set("spark.sql.files.maxPartitionBytes", "2000")
    yield
    spark.conf.unset("spark.sql.files.maxPartitionBytes")


@pytest.fixture(params=["on the driver", "in tasks"])
def either_way(request):
    if request.param == "in tasks":
        request.getfixturevalue("in_tasks")
