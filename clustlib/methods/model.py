"""What every method's model offers, and how any of them is saved and opened."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, Self

import pyarrow as pa
import pyspark

from clustlib.engine.blocks import Blocks
from clustlib.engine.files import Location
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.io.models import METADATA, Saved, damaged, json_bytes, read_saved, write_saved
from clustlib.io.publishing import published
from clustlib.io.source import Inputs
from clustlib.methods.stats import AssignmentStats
from clustlib.text.masking import masked_clusters

FIT_SUMMARY = "fit_summary.json"
# By job: the model's class, and the pyspark.ml class that wraps it. Named, not imported, to load only one.
_KINDS = {
    "anomalies": ("clustlib.methods.anomalies.model:AnomalyModel", "anomalies.AnomalyDetectorModel"),
    "fcm": ("clustlib.methods.topics.fcm:FuzzyModel", "fcm.FuzzyTopicsModel"),
    "stream": ("clustlib.methods.stream.model:StreamModel", "stream.StreamTopicsModel"),
    "swarm": ("clustlib.methods.topics.swarm:SwarmModel", "swarm.SwarmTopicsModel"),
    "vectorize": ("clustlib.methods.vectorize:VectorModel", "vectorize.TextVectorizerModel"),
}


class Model(ABC):
    """A fitted method. It is broadcast to executors, so it holds plain data and no session."""

    kind: ClassVar[str]
    inputs: Inputs
    clusters: list[dict[str, Any]]  # as in clusters.json

    @property
    @abstractmethod
    def schema(self) -> pa.Schema:
        """The columns that `predict` adds, `skip_reason` among them."""

    @abstractmethod
    def predict(self, table: pa.Table) -> pa.Table:
        """A table of the working columns named by `inputs`, with the `schema`'s columns added. Row by row."""

    @abstractmethod
    def saved(self) -> Saved:
        """All but `inputs` and `clusters`, which `save_model` adds."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: Saved, inputs: Inputs, clusters: list[dict[str, Any]]) -> Self: ...


@dataclass(frozen=True)
class Fit:
    """A fit's results. Its assignments are quick to read while the fit's caches last."""

    model: Model
    assignments: Blocks[pa.Table]
    stats: AssignmentStats
    clusters: list[dict[str, Any]]  # for clusters.json: the model's, with the sizes of these rows
    summary: dict[str, Any] = field(default_factory=dict)  # the method's own entries of summary.json
    sample: Rows | None = None  # for the report's map: points, with `id`, `cluster` and `EXCERPT`
    tables: dict[str, pa.Table] = field(default_factory=dict)  # further folders of the run, by name


def ml_class(model: Model) -> str:
    return f"clustlib.ml.{_KINDS[model.kind][1]}"


def save_model(
    model: Model,
    folder: Location,
    summary: dict[str, Any],
    params: dict[str, Any] | None = None,
    uid: str = "",
) -> None:
    """Also writes Spark's `metadata/`, so that pyspark.ml opens any run's model."""
    inputs = {"text": model.inputs.text, "others": model.inputs.others}
    write_saved(
        folder, Saved({"kind": model.kind, "inputs": inputs, "clusters": model.clusters}) | model.saved()
    )
    (folder / FIT_SUMMARY).write_bytes(json_bytes(summary))
    metadata = {
        "class": ml_class(model),
        "timestamp": 0,
        "sparkVersion": pyspark.__version__,
        "uid": uid or f"clustlib_{model.kind}",
        "paramMap": params or {},
        "defaultParamMap": {},
    }
    (folder / "metadata" / "part-00000").write_bytes(json.dumps(metadata).encode())


def model_folder(folder: Location) -> Location:
    """Users give a run's model folder, or the run itself."""
    return folder / "model" if published(folder / "model" / METADATA).exists() else folder


def load_model(folder: Location) -> Model:
    folder = model_folder(folder)
    saved = read_saved(folder)
    if saved.metadata.get("kind") not in _KINDS:
        raise InputError(
            f"{folder} holds a model of unknown kind {saved.metadata.get('kind')!r}. Upgrade clustlib."
        )
    module, name = _KINDS[saved.metadata["kind"]][0].split(":")
    kind: type[Model] = getattr(import_module(module), name)
    try:
        inputs = Inputs(tuple(saved.metadata["inputs"]["text"]), saved.metadata["inputs"]["others"])
        return kind.restore(saved, inputs, masked_clusters(saved.metadata["clusters"]))
    except KeyError as error:
        raise damaged(folder, f"its entry {error}") from error
