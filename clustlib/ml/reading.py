"""`clustlib.read`."""

from collections.abc import Sequence
from os import PathLike, fspath

from clustlib.engine.progress import log
from clustlib.io.dataset import Dataset
from clustlib.io.reader import open_dataset
from clustlib.settings.common import InputSettings


def read(
    path: str | PathLike[str] | None = None,
    *,
    table: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    where: str | None = None,
    onMalformed: str = "fail",
    textCol: str | Sequence[str] = (),
    idCol: str | None = None,
    keepCols: str | Sequence[str] = (),
) -> Dataset:
    """Read a file, folder, glob or Hadoop URI as the command does, for an estimator's `fit` or `run`.

    The format, encoding, delimiter and header are found from the files. A small local input starts no Spark.

    Parameters
    ----------
    path, table
        What to read: files, or else a catalog table.
    format, encoding, sheet
        Give these where what is found is wrong.
    where
        A Spark SQL condition that selects rows and prunes partition folders.
    onMalformed
        "fail" stops at a broken row, and "skip" keeps it as skipped.
    textCol, idCol, keepCols
        The columns that estimators use, unless they name their own.

    Examples
    --------
    >>> import clustlib
    >>> clustlib.read("conf/demo/news.csv").columns
    ['id', 'time', 'text']
    """
    named = {
        "text_column": textCol,
        "id_column": idCol,
        "keep_columns": keepCols,
        "on_malformed": onMalformed,
    }
    files = {"input": path and fspath(path), "format": format, "encoding": encoding, "sheet": sheet}
    dataset = open_dataset(InputSettings.pick(named | files | {"table": table, "where": where}))
    for note in dataset.notes:
        log.info(note)
    return dataset
