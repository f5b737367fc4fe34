"""The scorer of a table's rows: it runs every check, and joins their scores and their reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array
from clustlib.kernels.rarity import combined
from clustlib.methods.anomalies import reasons
from clustlib.methods.anomalies.categories import Category
from clustlib.methods.anomalies.clocks import Clock
from clustlib.methods.anomalies.duplicates import DuplicateCheck
from clustlib.methods.anomalies.measures import Measures
from clustlib.methods.anomalies.numbers import MISSING
from clustlib.methods.anomalies.pairs import PairCheck
from clustlib.methods.anomalies.records import Finding, Layout, Records, each_row, working_name
from clustlib.methods.anomalies.scoring import ScoredBatch
from clustlib.methods.topics.projector import given_vectors

_LEAST_PART = 0.9  # of the threshold, or of the largest part if that is less, to be in the reason
_MOST_PARTS = 4
_POWER, _RELEASED_POWER = 16, 4  # with many checks, several middling scores must not add up to a flag
_CHECKS: dict[str, Any] = {"pairs": PairCheck, "duplicates": DuplicateCheck}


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


def filled_rows(records: Records) -> Array:
    filled = (records.numbers.states != MISSING).any(axis=1)
    for values, indices in records.values.values():
        filled |= np.asarray(pc.not_equal(values, ""))[indices]
    return filled


@dataclass(frozen=True)
class TableScorer:
    layout: Layout
    measures: Measures | None  # None if there is no numeric column
    pairs: list[PairCheck] = field(default_factory=list)
    duplicates: list[DuplicateCheck] = field(default_factory=list)
    vector: tuple[str, int] = ("", 0)  # the name and dimensions of a vector column that stands for them all
    released_rules: bool = False  # as models of formats 1 and 2 scored rare values and joined scores

    def score(self, table: pa.Table) -> ScoredBatch:
        records = Records(self.layout, spread_vectors(table, *self.vector))
        clusters, findings = (
            self.measures.findings(records) if self.measures else (np.zeros(len(table), np.int32), [])
        )
        findings += [*self._rare_values(records), *(check.finding(records) for check in self.pairs)]
        findings += [check.finding(records) for check in self.duplicates]
        scores, kinds = np.array([own.scores for own in findings]), np.array([own.kind for own in findings])

        def explain(rows: Array) -> tuple[list[str], list[str]]:
            own = scores[:, rows]
            ranked, texts = np.argsort(-own, axis=0, kind="stable"), np.full(own.shape, "", object)
            named = (own >= _LEAST_PART * np.minimum(own.max(axis=0), 1)) & (own > 0)
            repeats = kinds == "duplicate"
            named[repeats] &= np.cumsum(named[repeats], axis=0) == 1  # the strictest rule says it all
            for part in np.flatnonzero(named.any(axis=1)):
                texts[part, named[part]] = findings[part].explain(rows[named[part]])
            texts = np.take_along_axis(texts, ranked, axis=0)
            return kinds[ranked[0]].tolist(), [
                "; ".join([*filter(None, row)][:_MOST_PARTS]) for row in texts.T
            ]

        joined = combined(scores, _RELEASED_POWER if self.released_rules else _POWER)
        return ScoredBatch(
            columns.skipping(records.table, ~filled_rows(records), "empty"), clusters, joined, explain
        )

    def _rare_values(self, records: Records) -> Iterator[Finding]:
        for name, category in self.layout.categories.items():
            values, indices = records.values[name]

            def reason(row: int, name: str = name, own: Category = category) -> str:
                value, place = records.value(name, row), records.codes[name][row]
                return reasons.category_reason(name, value, place, own.values, own.counts, own.unlisted)

            scores = category.scores(values, len(records.values), self.released_rules)
            yield Finding("rare_value", scores[indices], each_row(reason))

    def saved(self) -> Saved:
        categories = self.layout.categories
        metadata = {
            "numeric": self.layout.decimals,
            "categorical": {name: [own.values, own.unlisted] for name, own in categories.items()},
            "clocks": self.layout.clocks,
            "vector": self.vector,
            "released_rules": self.released_rules,
        }
        saved = Saved(
            metadata, {f"counts.{place}": own.counts for place, own in enumerate(categories.values())}
        )
        for name in _CHECKS:
            saved |= Saved({name: len(getattr(self, name))})
            for place, check in enumerate(getattr(self, name)):
                saved |= check.saved(f"{name}.{place}")
        return saved | self.measures.saved() if self.measures else saved

    @classmethod
    def restore(cls, saved: Saved) -> "TableScorer":
        metadata = saved.metadata
        categories = {
            name: Category(values, saved.arrays[f"counts.{place}"], unlisted)
            for place, (name, (values, unlisted)) in enumerate(metadata["categorical"].items())
        }
        if metadata["format_version"] < 3:
            categories = {name: category.converted() for name, category in categories.items()}
        clocks = {name: Clock(*own) for name, own in metadata.get("clocks", {}).items()}
        pairs, duplicates = (
            [kind.restore(saved, f"{name}.{place}") for place in range(metadata.get(name, 0))]
            for name, kind in _CHECKS.items()
        )
        return cls(
            Layout(metadata["numeric"], categories, clocks),
            Measures.restore(saved) if metadata["numeric"] else None,
            pairs,
            duplicates,
            tuple(metadata["vector"]),
            metadata.get("released_rules", True),
        )
