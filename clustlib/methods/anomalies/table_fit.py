"""The passes that fit a table: sample, choose the columns, count the categories, weigh, seed, iterate."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, add
from clustlib.engine.progress import stage, warn
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.io.source import Inputs
from clustlib.kernels import entropy
from clustlib.kernels.arrays import Array, ranks_among_equals
from clustlib.kernels.hashing import hash_rows, mix
from clustlib.kernels.strikes import in_chunks
from clustlib.methods.anomalies import kmeans, reasons
from clustlib.methods.anomalies.categories import Category, count_categories
from clustlib.methods.anomalies.cells import read_categories
from clustlib.methods.anomalies.choosing import Choice, choose_columns
from clustlib.methods.anomalies.geometry import fit_geometry
from clustlib.methods.anomalies.numbers import NUMBER, UNREADABLE, Numbers, Scaling, read_table, robust_span
from clustlib.methods.anomalies.sampling import sample_table, with_hashes
from clustlib.methods.anomalies.scoring import DEFAULT_THRESHOLD, ScoredInput, require_rows
from clustlib.methods.anomalies.table_scorer import Measures, TableScorer, spread_vectors, working_name
from clustlib.methods.topics.projector import given_dimensions
from clustlib.settings.anomalies import AnomalySettings

COUNTS = (2, 3, 5, 8, 13)
MOST_COLUMNS = 2048
_FENCE = 5  # in spans: a value further out is fitted as if it were here, or one typo would set the weights
_SHOWN_ROWS = 2000


class NoNumbers(Exception):
    """The table has no numeric column, and its free text is the better thing to score."""


def fit_table(
    stored: Blocks[pa.Table], inputs: Inputs, settings: AnomalySettings, text: Sequence[str]
) -> ScoredInput:
    with stage("read"):
        hashed = stored.map(partial(with_hashes, sorted(inputs.others)))
        sample, rows = sample_table(hashed, settings.sample_rows, settings.seed)
    require_rows(rows)
    vector = (inputs.others[columns.VECTOR], given_dimensions(sample)) if settings.vector_column else ("", 0)
    names = [f"{vector[0]}[{place}]" for place in range(vector[1])] or list(inputs.others.values())
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{len(names):,} columns are over the limit of {MOST_COLUMNS:,}. Choose fewer.")
    tables, sample = (
        stored.map(lambda table: spread_vectors(table, *vector)),
        spread_vectors(sample, *vector),
    )
    with stage("columns"):
        named = sample.select(map(working_name, names)).rename_columns(names)
        choice = choose_columns(
            named,
            rows,
            replace(settings, vector_column=None, columns=tuple(names)) if vector[1] else settings,
        )
        if not choice.numeric and set(text) - set(choice.categorical):
            raise NoNumbers
        categories = _varied_categories(tables, choice, settings)
    measures = None
    summary: dict[str, Any] = {}
    numeric = dict(sorted(choice.numeric.items()))  # so that the order of the columns changes nothing
    if numeric:
        sample, measures, summary = _fit_numbers(tables, sample, numeric, settings)
    scorer = TableScorer(numeric, measures, dict(sorted(categories.items())), vector)
    if not vector[1]:
        inputs = Inputs(others={working_name(name): name for name in (*choice.numeric, *categories)})
    summary["columns"] = asdict(choice)
    shown, keywords = _describe(scorer, sample[:_SHOWN_ROWS], [*choice.numeric, *categories][:8])
    return ScoredInput(scorer, inputs, stored.map(scorer.score), shown, keywords, summary)


def _varied_categories(
    tables: Blocks[pa.Table], choice: Choice, settings: AnomalySettings
) -> dict[str, Category]:
    """Count the categorical columns, and move the constant ones to `left_out`."""
    counted = count_categories(tables, [working_name(name) for name in choice.categorical])
    categories = {}
    for name, category in zip(choice.categorical, counted, strict=True):
        # A constant column that was asked for is kept, so that a new value in it is noticed later.
        if len(category.values) > 1 or name in settings.categorical_columns:
            categories[name] = category
        else:
            choice.left_out[name] = "constant" if category.values != [""] else "empty"
    choice.categorical = list(categories)
    if not choice.numeric and not categories:
        raise InputError(
            f"No column can be scored. {' '.join(choice.lines())}.\n"
            "Name the columns with --columns or --categorical-columns, or the text with --text-column."
        )
    return categories


def _fit_numbers(
    tables: Blocks[pa.Table], sample: pa.Table, numeric: dict[str, str], settings: AnomalySettings
) -> tuple[pa.Table, Measures, dict[str, Any]]:
    """Also gives the sample's rows that hold a number, in the order in which they were used."""
    decimals = {working_name(name): mark for name, mark in numeric.items()}
    sample, numbers = _by_value(sample, decimals, settings.seed)
    scaling, fence = Scaling.fit(numbers), _FENCE if settings.rule == "ensemble" else np.inf

    def fitted(read: Numbers) -> Array:
        return np.clip(scaling.scale(read), -fence, fence).astype(np.float32)

    def encode(table: pa.Table) -> tuple[Array, Array]:
        read = read_table(table, decimals)
        rows = columns.usable(table) & (read.states == NUMBER).any(axis=1)
        return fitted(read)[rows], Numbers(read.values, read.states[columns.usable(table)]).state_counts()

    points = fitted(numbers).astype(np.float64)
    encoded = tables.map(encode).cache()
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
        seeding = weights / np.maximum(moments.variance, 1e-30)
        metrics = [seeding, robust_span(points, 0.005) ** -2]
    members = kmeans.fit_members(blocks, moments.rows, points, seeding, metrics, COUNTS, settings)
    with stage("calibrate"):
        geometry = fit_geometry(points, members, settings, tabular=True)
        measures = Measures(scaling, geometry, state_counts, np.zeros(0))
        clusters, scores = measures.score(numbers)
        usual = scores <= max(DEFAULT_THRESHOLD, np.median(scores))
        values = np.where(numbers.states == NUMBER, numbers.values, np.nan)[usual]
        ranges = reasons.usual_ranges(values, clusters[usual], len(geometry.distance_models[0].centres))
    for name, count in zip(numeric, state_counts[:, UNREADABLE], strict=True):
        if count:
            warn(
                f"{count:,} cells of the numeric column {name!r} are not numbers. They are scored by rarity."
            )
    summary = kmeans.summary(members) | {
        "entropy_weights": dict(zip(numeric, weights.round(6).tolist(), strict=True))
    }
    return sample, replace(measures, ranges=ranges), summary


def _by_value(sample: pa.Table, decimals: dict[str, str], seed: int) -> tuple[pa.Table, Numbers]:
    """Shuffled by a hash of the numbers themselves, so that how they were typed changes no seed."""
    values, states = read_table(sample, decimals)
    rows = np.flatnonzero((states == NUMBER).any(axis=1))
    hashes = hash_rows(np.where(states == NUMBER, values, np.inf))[rows]
    rows, hashes = rows[np.argsort(hashes, kind="stable")], np.sort(hashes)
    # Copies of a row are told apart by their rank, or they would stay together.
    ranks = ranks_among_equals(hashes)
    rows = rows[np.argsort(mix(hashes + mix(ranks), seed), kind="stable")]
    return sample.take(rows), Numbers(values[rows], states[rows])


def _describe(scorer: TableScorer, sample: pa.Table, names: list[str]) -> tuple[Rows, list[list[str]]]:
    """The sample as the report shows it, least strange first, and what sets each cluster apart."""
    batch = replace(scorer, vector=("", 0)).score(sample)
    cells = [sample[working_name(name)] for name in names]
    for place, name in enumerate(names):
        if name in scorer.categories:
            cells[place] = pc.take(*read_categories(cells[place]))
    excerpts = [reasons.excerpt(names, row) for row in zip(*(own.to_pylist() for own in cells), strict=True)]
    table = pa.table(
        {columns.ID: sample[columns.ID], columns.CLUSTER: batch.clusters, columns.EXCERPT: excerpts}
    )
    order = np.argsort(batch.scores, kind="stable")
    if scorer.measures is None:
        return Rows.without_vectors(table).take(order), [[]]
    points = np.clip(scorer.measures.scaling.scale(scorer.read(sample)), -_FENCE, _FENCE)
    keywords = reasons.cluster_traits(list(scorer.decimals), scorer.measures.ranges)
    return Rows(table, points).take(order), keywords
