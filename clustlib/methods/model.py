"""What every method's model offers, and how any of them is saved and opened."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, Self

import pyarrow as pa

from clustlib.engine.blocks import Blocks
from clustlib.engine.files import Location
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.io.models import FACTS, Saved, damaged, read_saved, write_saved
from clustlib.methods.tally import Tally

# By job: the model's class, and the pyspark.ml class that wraps it. Named, not imported, to load only one.
_KINDS = {
    "anomalies": ("clustlib.methods.anomalies.model:AnomalyModel", "anomalies.AnomalyDetectorModel"),
    "fcm": ("clustlib.methods.fcm:FuzzyModel", "fcm.FuzzyTopicsModel"),
    "stream": ("clustlib.methods.stream.model:StreamModel", "stream.StreamTopicsModel"),
    "swarm": ("clustlib.methods.swarm:SwarmModel", "swarm.SwarmTopicsModel"),
    "vectorize": ("clustlib.methods.vectorize:VectorModel", "vectorize.TextVectorizerModel"),
}


@dataclass(frozen=True)
class Inputs:
    """The user's columns that a model reads."""

    text: tuple[str, ...] = ()  # joined into `TEXT`; empty if the model reads no text
    others: dict[str, str] = field(default_factory=dict)  # by working name, the user's name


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
    """A fit's results. The assignments read cached blocks, so use them before the fit's context exits."""

    model: Model
    assignments: Blocks[pa.Table]
    tally: Tally
    clusters: list[dict[str, Any]]  # for clusters.json: the model's, with the sizes of these rows
    summary: dict[str, Any] = field(default_factory=dict)  # the method's own entries of summary.json
    sample: Rows | None = None  # for the report's map: points, with `id`, `cluster` and `EXCERPT`


def save_model(model: Model, folder: Location, params: dict[str, Any] | None = None, uid: str = "") -> None:
    """Also writes Spark's `metadata/`, so that pyspark.ml opens any run's model."""
    inputs = {"text": model.inputs.text, "others": model.inputs.others}
    write_saved(
        folder, Saved({"kind": model.kind, "inputs": inputs, "clusters": model.clusters}) | model.saved()
    )
    metadata = {
        "class": f"clustlib.ml.{_KINDS[model.kind][1]}",
        "timestamp": 0,
        "sparkVersion": folder.spark.version,
        "uid": uid or f"clustlib_{model.kind}",
        "paramMap": params or {},
        "defaultParamMap": {},
    }
    (folder / "metadata" / "part-00000").write_bytes(json.dumps(metadata).encode())


def model_folder(folder: Location) -> Location:
    """Users give a run's model folder, or the run itself."""
    return folder / "model" if (folder / "model" / FACTS).exists() else folder


def load_model(folder: Location) -> Model:
    folder = model_folder(folder)
    saved = read_saved(folder)
    if saved.facts.get("kind") not in _KINDS:
        raise InputError(
            f"{folder} holds a model of unknown kind {saved.facts.get('kind')!r}. Upgrade clustlib."
        )
    module, name = _KINDS[saved.facts["kind"]][0].split(":")
    kind: type[Model] = getattr(import_module(module), name)
    try:
        inputs = Inputs(tuple(saved.facts["inputs"]["text"]), saved.facts["inputs"]["others"])
        return kind.restore(saved, inputs, saved.facts["clusters"])
    except KeyError as error:
        raise damaged(folder, f"its entry {error}") from error
