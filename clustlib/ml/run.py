"""A finished run of any job, for a notebook or a script."""

import html
import io
import json
import shutil
import weakref
from collections.abc import Sequence
from functools import cached_property
from os import PathLike, fspath
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import clustlib
from clustlib.engine import columns
from clustlib.engine.files import Location
from clustlib.engine.hadoop import locate
from clustlib.engine.progress import stage
from clustlib.errors import InputError
from clustlib.io.names import find_column
from clustlib.io.reader import as_dataset, parquet_files
from clustlib.io.source import Source
from clustlib.ml.params import library_call
from clustlib.ml.transforming import to_pandas
from clustlib.report.console import result_text
from clustlib.runs.folder import ASSIGNMENTS, CLUSTERS, REPORT, finished_summary, subtopic_rows
from clustlib.settings.common import ColumnSettings
from clustlib.settings.export import ExportSettings
from clustlib.settings.text import DRIVER_ROWS
from clustlib.text.keywords import topic_name
from clustlib.text.masking import masked

_SHOWN_ROWS = 30


class Run:
    """The results of a job, from an estimator's `run` or `open_run`. It prints as the command does.

    Attributes
    ----------
    summary : dict
        As in summary.json.
    topics : pandas.DataFrame
        A row for each topic, largest first; for a stream, a row for each topic and window.
    subtopics : pandas.DataFrame
        A row for each subtopic of `fcm` or `swarm`, with its topic's `cluster`.
    assignments : pandas.DataFrame
        A row for each input row. Read a run that is too large for memory with Spark, from `path`.
    model
        For new rows: it has `transform`, and `run`.

    Examples
    --------
    >>> import clustlib
    >>> run = clustlib.FuzzyTopics().run(clustlib.read("conf/demo/news.csv"))
    >>> len(run.assignments) == run.summary["rows"] == run.topics["size"].sum().item()
    True
    """

    def __init__(self, folder: Location, data: Any = None, *, temporary: bool = False) -> None:
        self._location, self._data = folder, data
        self.summary = finished_summary(folder)
        self.clusters: list[dict[str, Any]] = json.loads((folder / CLUSTERS).read_bytes())
        if temporary:
            weakref.finalize(self, shutil.rmtree, folder.path, ignore_errors=True)

    @property
    def path(self) -> str:
        return self._location.path

    @property
    def _folder(self) -> Location:
        if finished_summary(self._location) != self.summary:
            raise InputError(f"Another job has written {self._location} since. Open it again with open_run.")
        return self._location

    @cached_property
    def topics(self) -> pd.DataFrame:
        if self.summary["job"] != "stream":
            return topic_table(self.clusters)
        topics = self._table("topics")
        topics.insert(2, "name", [topic_name(list(words)) for words in topics["keywords"]])
        topics = topics.assign(
            keywords=topics["keywords"].map(list), examples=topics["examples"].map(_masked)
        )
        order = ["window_start", "size", columns.CLUSTER]
        return topics.sort_values(order, ascending=[True, False, True], ignore_index=True)

    @cached_property
    def subtopics(self) -> pd.DataFrame:
        rows = subtopic_rows(self.clusters)
        return pd.DataFrame(rows, columns=None if rows else [columns.CLUSTER, "subtopic", "name", "size"])

    @cached_property
    def assignments(self) -> pd.DataFrame:
        return self._table(ASSIGNMENTS)

    @cached_property
    def model(self) -> Any:
        return clustlib.open_model(self._folder)

    def report(self, path: str | PathLike[str]) -> None:
        """Save the report, which is one HTML file."""
        locate(path).write_bytes((self._folder / REPORT).read_bytes())

    def export(
        self,
        path: str | PathLike[str],
        *,
        input: Any = None,
        cluster: int | Sequence[int] = (),
        window: str | int | None = None,
        top: int | None = None,
        mask: bool = True,
        overwrite: bool = False,
    ) -> str:
        """Save the run as an Excel workbook, and say what it holds.

        `input` is a path or a table with the run's rows, if they are no longer where the run read them.
        `cluster`, `window` and `top` choose among the rows. With `mask=False`, personal identifiers show in
        the rows' text.
        """
        from clustlib.runs.export import export

        is_path = isinstance(input, str | PathLike)
        choices = {"cluster": cluster, "window": window, "top": top, "mask": mask, "overwrite": overwrite}
        paths = {"run": self.path, "output": fspath(path), "input": fspath(input) if is_path else None}
        with library_call():
            data = self._data if input is None else input
            return export(self._folder, self.summary, ExportSettings.pick(choices | paths), data)

    def evaluate(
        self, data: Any, labelCol: str = "label", *, idCol: str | None = None, driverRows: int = DRIVER_ROWS
    ) -> dict[str, Any]:
        """Agreement with the true labels in `data`, by id: NMI, ARI and accuracy, or ROC AUC and F1."""
        from clustlib.runs.evaluate import evaluate

        with library_call(), stage("evaluate"):
            dataset = as_dataset(data)
            own = find_column(self.summary["settings"].get("id_column") or "", dataset.columns)
            ids = ColumnSettings(id_column=idCol or dataset.settings.get("id_column") or own)
            source = Source(dataset.numbered(), ids, driverRows, stored=False)
            return evaluate(self._folder, source, labelCol, driverRows)

    def __repr__(self) -> str:
        return result_text(self.summary, self.clusters)

    def _repr_html_(self) -> str:
        flagged = self.summary.get("top_anomalies")
        table = pd.DataFrame(flagged) if flagged else topic_table(self.clusters)
        return as_html(repr(self).partition("\n")[0], self.summary["warnings"], table)

    def _table(self, name: str) -> pd.DataFrame:
        files = parquet_files(self._folder / name)
        tables = [pq.read_table(io.BytesIO(file.location.read_bytes())) for file in files]
        frame = to_pandas(pa.concat_tables(tables, promote_options="permissive"))
        zone = self.summary["settings"].get("timezone", "UTC")
        for column in frame.select_dtypes("datetimetz"):
            frame[column] = frame[column].dt.tz_convert(zone)
        return frame


def _masked(examples: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """Formats 1 and 2 stored them as they were."""
    return [own | {"excerpt": masked(own["excerpt"])} for own in examples]


def open_run(path: str | PathLike[str]) -> Run:
    """The run in that folder, whichever job or interface wrote it."""
    return Run(locate(path))


def topic_table(clusters: list[dict[str, Any]]) -> pd.DataFrame:
    """`subtopics` is their number; a run's `subtopics` has the rest."""
    rows = [own | ({"subtopics": len(own["subtopics"])} if "subtopics" in own else {}) for own in clusters]
    return pd.DataFrame(rows, columns=None if rows else [columns.CLUSTER, "name", "size", "keywords"])


def as_html(headline: str, warnings: Sequence[str], table: pd.DataFrame) -> str:
    """Users' text is escaped, and `$` starts no formula."""
    shown = table.head(_SHOWN_ROWS).copy()
    if "examples" in shown:
        shown["keywords"] = shown["keywords"].map(", ".join)
        shown["examples"] = shown["examples"].map(lambda own: own[0]["excerpt"] if own else "")
    notes = [
        *warnings,
        *[f"The first {_SHOWN_ROWS} of {len(table):,} are shown."] * (len(table) > _SHOWN_ROWS),
    ]
    with pd.option_context("display.max_colwidth", 160):
        body = shown.rename(columns={"examples": "example"}).to_html(index=False, justify="left", border=0)
    paragraphs = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
    style = "<style>.clustlib td { text-align: left }</style>"
    classes = "clustlib tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}">{style}<p><b>{html.escape(headline)}</b></p>{body}{paragraphs}</div>'
