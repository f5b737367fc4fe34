"""How strange a row's numbers are. Rows arrive centred and scaled; a score above 1 is beyond the ordinary."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import starmap
from operator import or_
from typing import Any

import numpy as np

from clustlib.io.models import Saved
from clustlib.kernels import outlier_scores
from clustlib.kernels.arrays import Array
from clustlib.kernels.gaussian_components import GaussianComponent, inside_any, ordinary_components
from clustlib.kernels.outlier_scores import DistanceModel
from clustlib.kernels.strikes import Points, Round, count_strikes
from clustlib.methods.anomalies.kmeans import Member
from clustlib.settings.anomalies import AnomalySettings

CALM = 0.8  # far rows that prove ordinary score little more than this, in their order
_POWER = 8  # of the mean over a table's members: near their largest, since an oddity may show in one metric


def calmed(scores: Array) -> Array:
    return CALM + 0.1 * (1 - CALM / scores)


@dataclass(frozen=True)
class Geometry:
    distance_models: list[DistanceModel]  # the first gives the reported cluster
    components: list[GaussianComponent]
    limit: float
    rounds: list[Round]  # only under the strikes rule
    out_at: int
    power: int = 1  # of the mean over the distance models

    def clusters(self, points: Points) -> Array:
        return points.nearest(self.distance_models[0].centres, self.distance_models[0].weights)[0].astype(
            np.int32
        )

    def scores(self, points: Points) -> Array:
        scores = outlier_scores.mean_measure(points, self.distance_models, self.power) / self.limit
        if self.rounds:
            strikes = count_strikes(points.rows, self.rounds, self.distance_models[0].weights, self.out_at)
            return (strikes + 1 - 0.9 / (1 + scores)) / self.out_at  # distance only ranks equal strikes
        high = np.flatnonzero(scores > CALM)
        at_home = high[inside_any(points.rows[high], self.components)]
        scores[at_home] = calmed(scores[at_home])
        return scores

    def blame(self, points: Points) -> Array:
        return np.mean([metric.blame(points) for metric in self.distance_models], axis=0)

    def saved(self) -> Saved:
        parts = {"yardsticks": self.distance_models, "bells": self.components, "rounds": self.rounds}
        return reduce(
            or_,
            starmap(saved_records, parts.items()),
            Saved({"limit": self.limit, "out_at": self.out_at, "power": self.power}),
        )

    @classmethod
    def restore(cls, saved: Saved) -> "Geometry":
        distance_models = restored_records(saved, "yardsticks", DistanceModel)
        components, rounds = (
            restored_records(saved, "bells", GaussianComponent),
            restored_records(saved, "rounds", Round),
        )
        return cls(
            distance_models,
            components,
            saved.metadata["limit"],
            rounds,
            saved.metadata["out_at"],
            saved.metadata.get("power", 1),
        )


def saved_records(name: str, records: Any) -> Saved:
    """A list of named tuples of arrays."""
    arrays = {
        f"{name}.{place}.{field}": np.asarray(value)
        for place, record in enumerate(records)
        for field, value in record._asdict().items()
    }
    return Saved({name: len(records)}, arrays)


def restored_records(saved: Saved, name: str, kind: Any) -> list[Any]:
    return [
        kind(*(saved.arrays[f"{name}.{place}.{field}"] for field in kind._fields))
        for place in range(saved.metadata[name])
    ]


def fit_geometry(sample: Array, members: list[Member], settings: AnomalySettings, tabular: bool) -> Geometry:
    """For a table, members with the first metric measure by Mahalanobis distance, and bells are sought."""
    points, ensemble = Points(sample), settings.rule == "ensemble"
    distance_models = []
    for member in members:
        whiten = ensemble and tabular and member.weights is members[0].weights
        distance_models.append(
            outlier_scores.fit_distance_model(
                points, member.centres, member.weights, settings.kept_share, whiten
            )
        )
    if not ensemble:
        return Geometry(distance_models, [], 1.0, list(members[0].rounds), settings.strikes)
    distance_models.sort(
        key=lambda each: -round(outlier_scores.silhouette(points, each.centres, members[-1].weights), 6)
    )
    power = _POWER if tabular else 1
    limit = outlier_scores.ordinary_limit(
        outlier_scores.mean_measure(points, distance_models, power), sample.shape[1]
    )
    geometry = Geometry(
        distance_models, ordinary_components(sample, settings.seed) if tabular else [], limit, [], 1, power
    )
    return replace(geometry, limit=limit * outlier_scores.heavy_tail_factor(geometry.scores(points)))
