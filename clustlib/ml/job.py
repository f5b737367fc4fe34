"""From the caller's data to a published run: the steps that every job shares."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from os import PathLike, fspath
from typing import Any

from clustlib.engine.files import LocalPath, Location
from clustlib.engine.hadoop import locate
from clustlib.engine.progress import stage, warn
from clustlib.engine.session import shares_disk
from clustlib.errors import NoRows
from clustlib.io.dataset import Dataset
from clustlib.io.publishing import Publication, entries
from clustlib.io.reader import as_dataset
from clustlib.io.source import Source
from clustlib.methods.model import Fit
from clustlib.ml.params import library_call
from clustlib.ml.run import Run
from clustlib.runs.folder import check_replaceable, writing_run
from clustlib.runs.results import write_empty_run, write_run
from clustlib.settings.common import ColumnSettings, InputSettings
from clustlib.settings.text import FitSettings

TOPIC_COLUMNS = ("name", "subtopic")
Output = str | PathLike[str] | None


class Job:
    """One call of `run`: its data, its settings and its folder."""

    def __init__(self, data: Any, values: dict[str, Any], output: Output, options: dict[str, Any]) -> None:
        """`values` are the estimator's settings, and `options` those of `RunSettings`."""
        if isinstance(data, str | PathLike):
            data = InputSettings.pick(values | {"input": fspath(data)})
        self.data, self.options, self.output = data, options, output
        self.reading = data.settings if isinstance(data, Dataset) else {}
        if isinstance(data, InputSettings):
            self.reading = asdict(data)
        if isinstance(data, list | tuple) and isinstance(data and data[0], str):
            values = values | {"text_column": ("text",)}  # a list has no names to choose among
        # An estimator's own choice of columns goes before the reader's.
        self.values = values | {name: own for name, own in self.reading.items() if not values.get(name)}

    def source(self, stored: bool = True) -> Source:
        with stage("open"):
            dataset, rows = as_dataset(self.data), FitSettings.pick(self.values).driver_rows
            source = Source(dataset, ColumnSettings.pick(self.values), rows, stored)
        for note in dataset.notes:
            warn(note)
        return source

    @property
    def recorded(self) -> dict[str, Any]:
        """The summary's entries on how the job was called."""
        columns = asdict(ColumnSettings.pick(self.values))
        return {"tag": self.options["tag"], "settings": self.values | columns}

    def publish(self, write: Callable[[Publication], None]) -> Run:
        """Without an output, the run is in a private temporary folder for as long as the `Run` is in use."""
        target: Location = (
            LocalPath(tempfile.mkdtemp(), shares_disk()) if self.output is None else locate(self.output)
        )
        try:
            with library_call(), writing_run(target, self.reading.get("input")) as publication:
                write(publication)
        except BaseException:
            if self.output is None:
                shutil.rmtree(target.path, ignore_errors=True)
            raise
        return Run(target, None if self.reading else self.data, temporary=self.output is None)

    def run(self, name: str, method: Callable[[Source], Fit], kind: str) -> Run:
        """`kind` is the job that fitted the model."""

        def write(publication: Publication) -> None:
            check_replaceable(publication.target, self.options["overwrite"])
            try:
                source = self.source()
            except NoRows:
                if not self.options["allow_empty"]:
                    raise
                write_empty_run(publication.staged, name, self.recorded)
            else:
                source.reserved = source.reserved | set(TOPIC_COLUMNS if kind in ("fcm", "swarm") else ())
                fit = method(source)
                write_run(publication.staged, name, fit, self.recorded | {"content_columns": source.used})
            publication.commit(entries(publication.target))

        return self.publish(write)
