"""The fit of the numeric columns: their scales and peers from the sample, then K-means over all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustlib.engine.blocks import Blocks, add
from clustlib.engine.progress import stage, warn
from clustlib.kernels import entropy
from clustlib.kernels.arrays import Array, ranks_among_equals
from clustlib.kernels.copula import Copula
from clustlib.kernels.gaussian_components import inside_any, ordinary_components
from clustlib.kernels.hashing import mix
from clustlib.kernels.strikes import in_chunks
from clustlib.methods.anomalies import kmeans, reasons
from clustlib.methods.anomalies.geometry import fit_geometry
from clustlib.methods.anomalies.measures import Measures, judge
from clustlib.methods.anomalies.numbers import NUMBER, UNREADABLE, Scaling, robust_span
from clustlib.methods.anomalies.peers import explaining_columns
from clustlib.methods.anomalies.quantities import Quantity, fit_quantity
from clustlib.methods.anomalies.records import Records
from clustlib.methods.anomalies.scoring import DEFAULT_THRESHOLD, require_rows
from clustlib.settings.anomalies import AnomalySettings

COUNTS = (2, 3, 5, 8, 13, 21)  # no one K suits every table, so they span from coarse to fine
FARTHEST = 5  # in spans: a value further out is fitted as if it were here, or one typo would set the weights
_MOSTLY_BELLS = 0.92  # of the rows: all but a group that is too small to be ordinary
_BEYOND_FENCES = 0.0005  # of a clean table's rows, all columns together: a small part of a review queue

Encoded = tuple[Array, Array]  # a block's points, and its `state_counts`


@dataclass(frozen=True)
class Encoder:
    """From rows to the points that K-means is fitted on."""

    quantities: list[Quantity]
    scaling: Scaling
    farthest: float

    @classmethod
    def fit(cls, sample: Records, candidates: Sequence[str], settings: AnomalySettings) -> "Encoder":
        if settings.rule == "strikes":
            return cls([], Scaling.fit(sample.numbers), np.inf)
        encoder = cls._fit(sample, candidates, settings, linear=False)
        logged = [own for own in encoder.quantities if own.knee]
        if 0 < len(logged) < len(encoder.quantities) / 2 and not any(own.peers.columns for own in logged):
            # Unnamed bell-shaped groups can make a column or two look skewed, and logarithms would bend them.
            linear = cls._fit(sample, candidates, settings, linear=True)
            share = linear._share_in_bells(sample, settings.seed)
            if share > _MOSTLY_BELLS and share > encoder._share_in_bells(sample, settings.seed):
                return linear
        return encoder

    @classmethod
    def _fit(
        cls, sample: Records, candidates: Sequence[str], settings: AnomalySettings, linear: bool
    ) -> "Encoder":
        values, states = sample.numbers
        quantities, share = [], _BEYOND_FENCES / 2 / values.shape[1]
        for column, known in zip(values.T, states.T == NUMBER, strict=True):
            codes = {name: sample.codes[name][known] for name in settings.peer_columns or candidates}
            peers = settings.peer_columns or explaining_columns(column[known], codes)
            quantities.append(fit_quantity(column[known], codes, peers, share, linear))
        return cls(quantities, Scaling.fit(judge(quantities, sample).numbers), FARTHEST)

    def _share_in_bells(self, sample: Records, seed: int) -> float:
        points = self.encode(sample)[0].astype(np.float64)
        return float(inside_any(points, ordinary_components(points, seed)).mean())

    def encode(self, records: Records) -> Encoded:
        numbers = judge(self.quantities, records).numbers
        points = np.clip(self.scaling.scale(numbers), -self.farthest, self.farthest).astype(np.float32)
        return points[(numbers.states == NUMBER).any(axis=1)], numbers.state_counts()


def shuffled_by_value(sample: Records, seed: int) -> Records:
    """The rows that hold a number, shuffled by their values, so that how they were typed changes no seed."""
    rows = np.flatnonzero((sample.numbers.states == NUMBER).any(axis=1))
    hashes = sample.content[rows]
    rows, hashes = rows[np.argsort(hashes, kind="stable")], np.sort(hashes)
    # Copies of a row are told apart by their rank, or they would stay together.
    rows = rows[np.argsort(mix(hashes + mix(ranks_among_equals(hashes)), seed), kind="stable")]
    return Records(sample.layout, sample.table.take(rows))


def fit_measures(
    encoder: Encoder, encoded: Blocks[Encoded], sample: Records, settings: AnomalySettings
) -> tuple[Measures, dict[str, Any]]:
    points, scaling = encoder.encode(sample)[0].astype(np.float64), encoder.scaling
    with stage("entropy"):
        moments, state_counts = encoded.reduce(
            lambda block: (entropy.column_moments(block[0].astype(np.float64)), block[1]),
            lambda left, right: (entropy.merge_moments(left[0], right[0]), add(left[1], right[1])),
        )
        require_rows(moments.rows)
        blocks = encoded.flat_map(lambda block: in_chunks(block[0]))
        weights = kmeans.weigh_columns(blocks, moments)
    if settings.rule == "strikes":
        metrics = [np.square(scaling.span)]  # the plain distance, in the columns' own units
        seeding = weights * metrics[0]
    else:
        # Single precision drops the trace of summing order, which would decide between equally near centres.
        seeding = (weights / np.maximum(moments.variance, 1e-30)).astype(np.float32).astype(np.float64)
        metrics = [seeding, robust_span(points, 0.005) ** -2]
    members = kmeans.fit_members(blocks, moments.rows, points, seeding, metrics, COUNTS, settings)
    with stage("calibrate"):
        geometry, judged = (
            fit_geometry(points, members, settings, tabular=True),
            judge(encoder.quantities, sample),
        )
        has_tails = any(quantity.tails_off for quantity in encoder.quantities)
        copula = Copula.fit(scaling.scale(judged.numbers)) if has_tails else None
        measures = Measures(scaling, geometry, state_counts, np.zeros(0), encoder.quantities, copula)
        clusters, scores = measures.score(judged)
        usual = scores <= max(DEFAULT_THRESHOLD, np.median(scores))
        values = np.where(sample.numbers.states == NUMBER, sample.numbers.values, np.nan)[usual]
        ranges = reasons.usual_ranges(values, clusters[usual], len(geometry.distance_models[0].centres))
    names = list(sample.layout.decimals)
    for name, count in zip(names, state_counts[:, UNREADABLE], strict=True):
        if count:
            warn(
                f"{count:,} cells of the numeric column {name!r} are not numbers. They are scored by rarity."
            )
    named = dict(zip(names, encoder.quantities, strict=False))
    summary = kmeans.summary(members) | {
        "entropy_weights": dict(zip(names, weights.round(6).tolist(), strict=True)),
        "logarithmic": [name for name, own in named.items() if own.knee],
        "peer_columns": {name: list(own.peers.columns) for name, own in named.items() if own.peers.columns},
    }
    return replace(measures, ranges=ranges), summary
