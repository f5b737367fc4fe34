"""Find, track and audit the topics of Chinese and English text, on Spark."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use: executors import this package and must not pay for pyspark.ml.
_MODULES = {
    "AnomalyDetector": "clustlib.ml.anomalies",
    "AnomalyDetectorModel": "clustlib.ml.anomalies",
    "FuzzyTopics": "clustlib.ml.fcm",
    "FuzzyTopicsModel": "clustlib.ml.fcm",
    "InputError": "clustlib.errors",
    "StreamTopics": "clustlib.ml.stream",
    "StreamTopicsModel": "clustlib.ml.stream",
    "SwarmTopics": "clustlib.ml.swarm",
    "SwarmTopicsModel": "clustlib.ml.swarm",
    "TextVectorizer": "clustlib.ml.vectorize",
    "TextVectorizerModel": "clustlib.ml.vectorize",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'clustlib' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
