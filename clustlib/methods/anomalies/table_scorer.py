"""The scorer of a table's rows: the geometry of their numbers, and the rarity of everything else."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array
from clustlib.kernels.rarity import RARE_GAP_SHARE, combined, rare_share, rarities
from clustlib.kernels.strikes import Points, in_chunks
from clustlib.methods.anomalies import reasons
from clustlib.methods.anomalies.categories import Category
from clustlib.methods.anomalies.cells import read_categories
from clustlib.methods.anomalies.geometry import Geometry
from clustlib.methods.anomalies.numbers import INFINITE, MISSING, NUMBER, Numbers, Scaling, read_table
from clustlib.methods.anomalies.scoring import ScoredBatch
from clustlib.methods.topics.projector import given_vectors

_INFINITE_SCORE = 10.0
_LEAST_PART = 0.6  # of the threshold, or of the largest part if that is less, to be in the reason


def working_name(name: str) -> str:
    """A user's column may be called `id`, or have dots that Spark misreads, so it travels renamed."""
    return f"{columns.INTERNAL}column_{name.encode().hex()}"


def spread_vectors(table: pa.Table, name: str, dimensions: int) -> pa.Table:
    """The table with the dimensions of its `VECTOR` as columns `name[0]`, `name[1]`…"""
    if not dimensions:
        return table
    vectors = given_vectors(table, dimensions)
    table = columns.skipping(
        table.drop_columns(columns.VECTOR), np.count_nonzero(vectors, axis=1) == 0, "bad_vector"
    )
    names = [working_name(f"{name}[{place}]") for place in range(dimensions)]
    return pa.table([*table.columns, *np.ascontiguousarray(vectors.T)], [*table.column_names, *names])


@dataclass(frozen=True)
class Measures:
    """What a model knows of the numeric columns."""

    scaling: Scaling
    geometry: Geometry
    state_counts: Array  # columns × states
    ranges: Array  # as from `usual_ranges`

    def score(self, numbers: Numbers) -> tuple[Array, Array]:
        """Each row's cluster, and its score."""
        chunks = map(Points, in_chunks(self.scaling.scale(numbers)))
        fitted = [(self.geometry.clusters(points), self.geometry.scores(points)) for points in chunks]
        clusters, scores = map(np.concatenate, zip(*fitted, strict=True))
        return clusters, scores


@dataclass(frozen=True)
class TableScorer:
    decimals: dict[str, str]  # the numeric columns, each with its decimal mark
    measures: Measures | None  # None if there are none
    categories: dict[str, Category]
    vector: tuple[str, int] = ("", 0)  # the name and dimensions of a vector column that stands for them all

    @cached_property
    def _state_scores(self) -> Array:
        counts = self.measures.state_counts if self.measures else np.zeros((0, 4))
        scores = np.zeros(counts.shape)
        for place, column in enumerate(counts):
            scores[place] = rarities(column, 0, rare_share(column.sum()))[:-1]
            scores[place, MISSING] = rarities(column, 0, RARE_GAP_SHARE)[MISSING]
        scores[:, NUMBER], scores[:, INFINITE] = 0, _INFINITE_SCORE
        return scores

    def read(self, table: pa.Table) -> Numbers:
        return read_table(table, {working_name(name): mark for name, mark in self.decimals.items()})

    def score(self, table: pa.Table) -> ScoredBatch:
        table = spread_vectors(table, *self.vector)
        numbers = self.read(table)
        read = {name: read_categories(table[working_name(name)]) for name in self.categories}
        filled = (numbers.states != MISSING).any(axis=1)
        # The score's parts: the geometry, each categorical column, each numeric column with faulty cells.
        clusters, distances = (
            self.measures.score(numbers)
            if self.measures
            else (np.zeros(len(table), np.int32), np.zeros(len(table)))
        )
        parts = [distances]
        for name, (values, indices) in read.items():
            parts.append(self.categories[name].scores(values, len(read))[indices])
            filled |= np.asarray(pc.not_equal(values, ""))[indices]
        faulty = np.flatnonzero(numbers.states.any(axis=0)).tolist()
        parts += [self._state_scores[place, numbers.states[:, place]] for place in faulty]
        table, scores = columns.skipping(table, ~filled, "empty"), np.array(parts)

        def explain(rows: Array) -> list[str]:
            named = scores[:, rows] >= _LEAST_PART * np.minimum(scores[:, rows].max(axis=0), 1)
            texts = np.full(named.shape, "", object)
            texts[0, named[0]] = self._number_reasons(numbers, clusters, rows[named[0]])
            for part, (name, (values, indices)) in enumerate(read.items(), 1):
                texts[part, named[part]] = self._category_reasons(
                    name, values.take(indices[rows[named[part]]])
                )
            for part, place in enumerate(faulty, 1 + len(read)):
                texts[part, named[part]] = self._state_reasons(table, numbers, place, rows[named[part]])
            ranked = np.take_along_axis(texts, np.argsort(-scores[:, rows], axis=0, kind="stable"), axis=0)
            return ["; ".join([text for text in row if text][:4]) for row in ranked.T]

        return ScoredBatch(table, clusters, combined(scores), explain)

    def _number_reasons(self, numbers: Numbers, clusters: Array, rows: Array) -> list[str]:
        if self.measures is None:
            return [""] * len(rows)
        names, ranges = list(self.decimals), self.measures.ranges
        picked = Numbers(numbers.values[rows], numbers.states[rows])
        blame = self.measures.geometry.blame(Points(self.measures.scaling.scale(picked)))
        blame = np.where(picked.states == NUMBER, np.maximum(blame, 0), -1)
        return [
            reasons.number_reason(names, values, blamed, ranges[cluster], ranges[-1])
            if blamed.max() >= 0
            else ""
            for values, blamed, cluster in zip(picked.values, blame, clusters[rows], strict=True)
        ]

    def _category_reasons(self, name: str, values: pa.Array) -> list[str]:
        category = self.categories[name]
        pairs = zip(values.to_pylist(), category.indices(values), strict=True)
        return [reasons.category_reason(name, value, place, category) for value, place in pairs]

    def _state_reasons(self, table: pa.Table, numbers: Numbers, place: int, rows: Array) -> list[str]:
        assert self.measures is not None
        name, counts, usual = (
            list(self.decimals)[place],
            self.measures.state_counts[place],
            self.measures.ranges[-1, place],
        )
        pairs = zip(
            numbers.states[rows, place], table[working_name(name)].take(rows).to_pylist(), strict=True
        )
        return [
            reasons.state_reason(name, state, cell, counts, usual) if state else "" for state, cell in pairs
        ]

    def saved(self) -> Saved:
        listed = {name: [category.values, category.unlisted] for name, category in self.categories.items()}
        counts = {
            f"counts.{place}": category.counts for place, category in enumerate(self.categories.values())
        }
        saved = Saved({"numeric": self.decimals, "categorical": listed, "vector": self.vector}, counts)
        if (measures := self.measures) is None:
            return saved
        arrays = vars(measures.scaling) | {"state_counts": measures.state_counts, "ranges": measures.ranges}
        return saved | Saved(arrays=arrays) | measures.geometry.saved()

    @classmethod
    def restore(cls, saved: Saved) -> "TableScorer":
        metadata, arrays, measures = saved.metadata, saved.arrays, None
        if metadata["numeric"]:
            scaling = Scaling(arrays["centre"], arrays["span"], arrays["donors"], arrays["slopes"])
            measures = Measures(scaling, Geometry.restore(saved), arrays["state_counts"], arrays["ranges"])
        categories = {
            name: Category(values, arrays[f"counts.{place}"], unlisted)
            for place, (name, (values, unlisted)) in enumerate(metadata["categorical"].items())
        }
        if metadata["format_version"] < 3:
            categories = {name: category.converted() for name, category in categories.items()}
        return cls(metadata["numeric"], measures, categories, tuple(metadata["vector"]))
