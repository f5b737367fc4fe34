"""Find, track and audit the topics of Chinese and English text, on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:  # for editors
    from clustlib.errors import InputError as InputError
    from clustlib.ml.anomalies import AnomalyDetector as AnomalyDetector
    from clustlib.ml.anomalies import AnomalyDetectorModel as AnomalyDetectorModel
    from clustlib.ml.fcm import FuzzyTopics as FuzzyTopics
    from clustlib.ml.fcm import FuzzyTopicsModel as FuzzyTopicsModel
    from clustlib.ml.model import open_model as open_model
    from clustlib.ml.reading import read as read
    from clustlib.ml.run import Run as Run
    from clustlib.ml.run import open_run as open_run
    from clustlib.ml.stream import StreamTopics as StreamTopics
    from clustlib.ml.stream import StreamTopicsModel as StreamTopicsModel
    from clustlib.ml.swarm import SwarmTopics as SwarmTopics
    from clustlib.ml.swarm import SwarmTopicsModel as SwarmTopicsModel
    from clustlib.ml.vectorize import TextVectorizer as TextVectorizer
    from clustlib.ml.vectorize import TextVectorizerModel as TextVectorizerModel

# Resolved on first use: executors import this package and must not pay for pyspark.ml.
_MODULES = {
    "AnomalyDetector": "clustlib.ml.anomalies",
    "AnomalyDetectorModel": "clustlib.ml.anomalies",
    "FuzzyTopics": "clustlib.ml.fcm",
    "FuzzyTopicsModel": "clustlib.ml.fcm",
    "InputError": "clustlib.errors",
    "Run": "clustlib.ml.run",
    "StreamTopics": "clustlib.ml.stream",
    "StreamTopicsModel": "clustlib.ml.stream",
    "SwarmTopics": "clustlib.ml.swarm",
    "SwarmTopicsModel": "clustlib.ml.swarm",
    "TextVectorizer": "clustlib.ml.vectorize",
    "TextVectorizerModel": "clustlib.ml.vectorize",
    "open_model": "clustlib.ml.model",
    "open_run": "clustlib.ml.run",
    "read": "clustlib.ml.reading",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'clustlib' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
