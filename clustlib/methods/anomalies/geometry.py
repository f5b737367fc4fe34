"""How strange a row's numbers are. Rows arrive centred and scaled; a score above 1 is beyond the ordinary."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import starmap
from operator import or_
from typing import Any

import numpy as np

from clustlib.io.models import Saved
from clustlib.kernels import strangeness
from clustlib.kernels.arrays import Array
from clustlib.kernels.bells import Bell, inside_any, ordinary_bells
from clustlib.kernels.strangeness import Yardstick
from clustlib.kernels.strikes import Points, Round, count_strikes
from clustlib.methods.anomalies.kmeans import Member
from clustlib.settings.anomalies import AnomalySettings

_CALM = 0.8  # rows of an ordinary bell score little more than this, in their order


@dataclass(frozen=True)
class Geometry:
    yardsticks: list[Yardstick]  # the first gives the reported cluster
    bells: list[Bell]
    limit: float
    rounds: list[Round]  # only under the strikes rule
    out_at: int

    def clusters(self, points: Points) -> Array:
        return points.nearest(self.yardsticks[0].centres, self.yardsticks[0].weights)[0].astype(np.int32)

    def scores(self, points: Points) -> Array:
        scores = strangeness.mean_measure(points, self.yardsticks) / self.limit
        if self.rounds:
            strikes = count_strikes(points.rows, self.rounds, self.yardsticks[0].weights, self.out_at)
            return (strikes + 1 - 0.9 / (1 + scores)) / self.out_at  # distance only ranks equal strikes
        high = np.flatnonzero(scores > _CALM)
        at_home = high[inside_any(points.rows[high], self.bells)]
        scores[at_home] = _CALM + 0.1 * (1 - _CALM / scores[at_home])
        return scores

    def blame(self, points: Points) -> Array:
        return np.mean([yardstick.blame(points) for yardstick in self.yardsticks], axis=0)

    def saved(self) -> Saved:
        parts = {"yardsticks": self.yardsticks, "bells": self.bells, "rounds": self.rounds}
        return reduce(
            or_, starmap(saved_records, parts.items()), Saved({"limit": self.limit, "out_at": self.out_at})
        )

    @classmethod
    def restore(cls, saved: Saved) -> "Geometry":
        yardsticks = restored_records(saved, "yardsticks", Yardstick)
        bells, rounds = restored_records(saved, "bells", Bell), restored_records(saved, "rounds", Round)
        return cls(yardsticks, bells, saved.facts["limit"], rounds, saved.facts["out_at"])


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
        for place in range(saved.facts[name])
    ]


def fit_geometry(sample: Array, members: list[Member], settings: AnomalySettings, tabular: bool) -> Geometry:
    """For a table, members with the first metric measure by Mahalanobis distance, and bells are sought."""
    points, ensemble = Points(sample), settings.rule == "ensemble"
    yardsticks = []
    for member in members:
        whiten = ensemble and tabular and member.weights is members[0].weights
        yardsticks.append(
            strangeness.fit_yardstick(points, member.centres, member.weights, settings.kept_share, whiten)
        )
    if not ensemble:
        return Geometry(yardsticks, [], 1.0, list(members[0].rounds), settings.strikes)
    yardsticks.sort(
        key=lambda each: -round(strangeness.silhouette(points, each.centres, members[-1].weights), 6)
    )
    limit = strangeness.ordinary_limit(strangeness.mean_measure(points, yardsticks), sample.shape[1])
    geometry = Geometry(yardsticks, ordinary_bells(sample, settings.seed) if tabular else [], limit, [], 1)
    return replace(geometry, limit=limit * strangeness.heavy_tail_factor(geometry.scores(points)))
