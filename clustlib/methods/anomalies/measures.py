"""The check of a row's numbers: each against its peers, and all together against the K-means centres."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array
from clustlib.kernels.copula import Copula
from clustlib.kernels.gaussian_components import inside_any
from clustlib.kernels.rarity import RARE_GAP_SHARE, rare_share, rarities
from clustlib.kernels.strikes import Points, in_chunks
from clustlib.methods.anomalies import reasons
from clustlib.methods.anomalies.geometry import CALM, Geometry, calmed, restored_records, saved_records
from clustlib.methods.anomalies.numbers import INFINITE, MISSING, NUMBER, Numbers, Scaling
from clustlib.methods.anomalies.quantities import Quantity
from clustlib.methods.anomalies.records import Finding, Records, each_row

_INFINITE_SCORE = 10.0
_EXCUSED = 3  # ordinary tails in one row; a row that is far out in more columns is of another kind


class Judged(NamedTuple):
    numbers: Numbers  # as K-means sees them
    reach: Array  # rows × columns: 1 is on a fence
    levels: list[list[Array]]  # by column, as from `Peers.levels`


def judge(quantities: list[Quantity], records: Records) -> Judged:
    values, states = records.numbers
    seen, reach = values.copy(order="F"), np.zeros(values.shape, order="F")
    found: dict[bytes, list[Array]] = {}
    levels = []
    for place, quantity in enumerate(quantities):
        if (key := repr(quantity.peers.columns).encode() + quantity.peers.keys.tobytes()) not in found:
            found[key] = quantity.peers.levels(records.codes, len(records))
        levels.append(found[key])
        seen[:, place], reach[:, place] = quantity.judge(values[:, place], levels[-1][-1])
    reach[states != NUMBER] = 0
    return Judged(Numbers(seen, states), reach, levels)


@dataclass(frozen=True)
class Measures:
    """What a model knows of the numeric columns."""

    scaling: Scaling
    geometry: Geometry
    state_counts: Array  # columns × states
    ranges: Array  # as from `usual_ranges`
    quantities: list[Quantity] = field(default_factory=list)  # none under the strikes rule
    copula: Copula | None = None  # None where no column has ordinary tails

    @cached_property
    def _tailing_off(self) -> Array:
        return np.array([quantity.tails_off for quantity in self.quantities], bool)

    def score(self, judged: Judged) -> tuple[Array, Array]:
        """Each row's cluster, and its score."""
        rows = self.scaling.scale(judged.numbers)
        fitted = [
            (self.geometry.clusters(own), self.geometry.scores(own)) for own in map(Points, in_chunks(rows))
        ]
        clusters, scores = map(np.concatenate, zip(*fitted, strict=True))
        if self.copula is None:
            return clusters, scores
        farthest = judged.reach[:, self._tailing_off].max(axis=1)
        if len(components := self.geometry.components) > 1:
            # One fence does not suit several populations. But twice as far, a bell has swallowed anomalies.
            beyond = np.flatnonzero((farthest > 1) & (farthest < 2))
            farthest[beyond[inside_any(rows[beyond], components)]] = 0
        high = np.flatnonzero(scores > CALM)
        ranks = self.copula.normal_scores(rows[high])
        by_tails = self._is_far_by_tails(rows[high], ranks)
        # Such a row is judged by the fences, and by whether its values go together.
        high, second = (
            high[by_tails],
            np.maximum(farthest[high[by_tails]], self.copula.distances(ranks[by_tails])),
        )
        scores[high] = np.where(second < 1, calmed(scores[high]), np.minimum(scores[high], second))
        return clusters, np.where(farthest > 1, np.maximum(scores, farthest), scores)

    def _is_far_by_tails(self, rows: Array, ranks: Array) -> Array:
        """Whether rows would be near a centre, but for a few values in columns that tail off."""
        if self._tailing_off.all():  # then the fences and the copula describe the whole table
            return np.ones(len(rows), bool)
        extremity = np.where(self._tailing_off, np.abs(ranks) + 1e-9, 0)
        least = np.sort(extremity, axis=1)[:, -min(_EXCUSED, rows.shape[1])]
        rest = np.where(extremity >= np.maximum(least, 1e-9)[:, None], 0, rows)
        if (is_near := ~rest.any(axis=1)).all():
            return np.asarray(is_near)
        return is_near | (self.geometry.scores(Points(rest)) < 1)

    @cached_property
    def _state_scores(self) -> Array:
        scores = np.zeros(self.state_counts.shape)
        for place, column in enumerate(self.state_counts):
            scores[place] = rarities(column, 0, rare_share(column.sum()))[:-1]
            scores[place, MISSING] = rarities(column, 0, RARE_GAP_SHARE)[MISSING]
        scores[:, NUMBER], scores[:, INFINITE] = 0, _INFINITE_SCORE
        return scores

    def findings(self, records: Records) -> tuple[Array, list[Finding]]:
        """Each row's cluster; a finding on its numbers, and one for each column that has faulty cells."""
        judged, names = judge(self.quantities, records), list(records.layout.decimals)
        clusters, scores = self.score(judged)
        found = [Finding("quantity", scores, lambda rows: self._reasons(records, judged, clusters, rows))]
        faulty = np.flatnonzero(judged.numbers.states.any(axis=0)).tolist()
        return clusters, found + [self._faults(records, names[place], place) for place in faulty]

    def _faults(self, records: Records, name: str, place: int) -> Finding:
        states = records.numbers.states[:, place]

        def reason(row: int) -> str:
            facts = self.state_counts[place], self.ranges[-1, place]
            return reasons.state_reason(name, states[row], records.column(name)[row].as_py(), *facts)

        return Finding("bad_cell", self._state_scores[place, states], each_row(reason))

    def _reasons(self, records: Records, judged: Judged, clusters: Array, rows: Array) -> list[str]:
        picked = Numbers(judged.numbers.values[rows], judged.numbers.states[rows])
        blame = self.geometry.blame(Points(self.scaling.scale(picked)))
        if self.quantities:
            beyond = np.where(self._tailing_off & (judged.reach[rows] > 1), judged.reach[rows], 0)
            blame = np.where(beyond.any(axis=1, keepdims=True), beyond, blame)
        blame = np.where(picked.states == NUMBER, np.maximum(blame, 0), -1)
        names = list(records.layout.decimals)

        def value(row: int, place: int) -> reasons.Value:
            overall, own, where = self.ranges[-1, place], self.ranges[clusters[row], place], ""
            if self.quantities and (peers := self.quantities[place].peers).columns:
                groups = [level[row] for level in judged.levels[place]]
                overall = own = self.quantities[place].ranges[groups[-1]]
                where = reasons.where(
                    {name: records.value(name, row) for name in peers.columns[: groups.index(groups[-1])]}
                )
            return reasons.Value(names[place], records.numbers.values[row, place], overall, own, where)

        return [
            reasons.number_reason([value(row, place) for place in reasons.most_blamed(blamed)])
            for row, blamed in zip(rows.tolist(), blame, strict=True)
        ]

    def saved(self) -> Saved:
        arrays = vars(self.scaling) | {"state_counts": self.state_counts, "ranges": self.ranges}
        saved = Saved({"quantities": len(self.quantities)}, arrays) | self.geometry.saved()
        for place, quantity in enumerate(self.quantities):
            own = quantity.saved(f"quantity.{place}")
            saved.metadata.update(own.metadata)
            saved.arrays.update(own.arrays)
        return saved | saved_records("copula", [self.copula] if self.copula else [])

    @classmethod
    def restore(cls, saved: Saved) -> "Measures":
        arrays, count = saved.arrays, saved.metadata.get("quantities", 0)
        return cls(
            Scaling(arrays["centre"], arrays["span"], arrays["donors"], arrays["slopes"]),
            Geometry.restore(saved),
            arrays["state_counts"],
            arrays["ranges"],
            [Quantity.restore(saved, f"quantity.{place}") for place in range(count)],
            next(iter(restored_records(saved, "copula", Copula)), None) if count else None,
        )
