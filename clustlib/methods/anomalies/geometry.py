"""How strange a row's numbers are. Rows arrive centred and scaled; a score above 1 is beyond the ordinary."""

from dataclasses import dataclass

import numpy as np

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


def fit_geometry(sample: Array, members: list[Member], settings: AnomalySettings) -> Geometry:
    """Members that share the first one's metric measure by Mahalanobis distance, under the ensemble rule."""
    points, ensemble = Points(sample), settings.rule == "ensemble"
    yardsticks = [
        strangeness.fit_yardstick(
            points,
            member.centres,
            member.weights,
            settings.kept_share,
            ensemble and member.weights is members[0].weights,
        )
        for member in members
    ]
    if not ensemble:
        return Geometry(yardsticks, [], 1.0, list(members[0].rounds), settings.strikes)
    yardsticks.sort(
        key=lambda yardstick: -strangeness.separation(points, yardstick.centres, members[-1].weights)
    )
    limit = strangeness.ordinary_limit(strangeness.mean_measure(points, yardsticks), sample.shape[1])
    bells = ordinary_bells(points.rows, settings.seed)
    limit *= strangeness.heavy_tail_factor(Geometry(yardsticks, bells, limit, [], 1).scores(points))
    return Geometry(yardsticks, bells, limit, [], 1)
