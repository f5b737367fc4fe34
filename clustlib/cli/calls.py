"""Each job's settings as one call of the library."""

import json
from dataclasses import asdict
from typing import Any

import clustlib
from clustlib.errors import parameter_name

_ESTIMATORS = {
    "fcm": "FuzzyTopics",
    "swarm": "SwarmTopics",
    "stream": "StreamTopics",
    "anomalies": "AnomalyDetector",
    "vectorize": "TextVectorizer",
}


def call(job: str, *groups: Any) -> str:
    """What the job prints."""
    *shared, own = groups
    if job == "export":
        return str(clustlib.open_run(own.run).export(own.output, **_parameters(own, "run", "output")))
    if job == "evaluate":
        scores = clustlib.open_run(own.run).evaluate(shared[0], own.label_column, driverRows=own.driver_rows)
        return json.dumps(scores, indent=2)
    data, output = shared
    if job == "predict":
        return str(
            clustlib.open_model(own.model).run(data, driverRows=own.driver_rows, **_parameters(output))
        )
    return str(getattr(clustlib, _ESTIMATORS[job])(**_parameters(own)).run(data, **_parameters(output)))


def _parameters(settings: Any, *without: str) -> dict[str, Any]:
    return {parameter_name(name): value for name, value in asdict(settings).items() if name not in without}
