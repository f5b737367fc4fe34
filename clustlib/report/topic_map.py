"""From a sample of points: what the browser lays out as the map, and the tree of topics."""

import base64
from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from threadpoolctl import threadpool_limits

from clustlib.engine import columns
from clustlib.engine.rows import Rows
from clustlib.kernels.arrays import Array, Matrix
from clustlib.kernels.distances import squared_distances
from clustlib.kernels.sparse import group_sums
from clustlib.report.wording import excerpt, row_id

MAPPED_TOPICS = 100
_DIMENSIONS = 48
_FEWEST_POINTS = 5  # of a topic, so that a small one shows beside a large one


def topic_map(sample: Rows | None, clusters: list[dict[str, Any]], points: int) -> dict[str, Any]:
    """`map` and `tree` of the largest topics, where they say something. Rows without text make no map."""
    if sample is None or not sample.matrix.shape[1]:
        return {}
    labels = sample.table[columns.CLUSTER].fill_null(-1).to_numpy()
    present = set(np.unique(labels).tolist())
    ids = [cluster["cluster"] for cluster in clusters if cluster["cluster"] in present][:MAPPED_TOPICS]
    members = _thinned([np.flatnonzero(labels == id_) for id_ in ids], points)
    if not members:
        return {}
    shown, sizes = sample.take(np.concatenate(members)), np.array([len(own) for own in members])
    found: dict[str, Any] = {}
    # On matrices this small, the idle threads of BLAS would burn more time than the work takes.
    with threadpool_limits(1, "blas"):
        if columns.EXCERPT in shown.table.column_names:
            found["map"] = {
                "topics": shown.table[columns.CLUSTER].to_pylist(),
                "ids": [row_id(id_) for id_ in shown.table[columns.ID].to_pylist()],
                "excerpts": [excerpt(text) for text in shown.table[columns.EXCERPT].to_pylist()],
                "coordinates": _as_bytes(_principal_coordinates(shown.matrix.astype(np.float32))),
            }
        if len(ids) > 2:
            groups = np.repeat(np.arange(len(ids)), sizes)
            centres = group_sums(shown.matrix, groups, len(ids), 1 / sizes[groups])
            found["tree"] = {"topics": ids, "joins": _joins(centres)}
    return found


def _joins(centres: Matrix) -> list[tuple[int, int, float]]:
    apart = np.sqrt(squared_distances(centres, centres))[np.triu_indices(centres.shape[0], 1)]
    return [
        (int(one), int(other), round(gap, 5)) for one, other, gap, _ in linkage(apart, "average").tolist()
    ]


def _thinned(members: list[Array], points: int) -> list[Array]:
    """Evenly spaced, since a sample may be sorted by how typical its rows are."""
    rate = points / max(1, sum(map(len, members)))
    counts = [min(len(own), max(_FEWEST_POINTS, int(rate * len(own)))) for own in members]
    return [own[np.arange(count) * len(own) // count] for own, count in zip(members, counts, strict=True)]


def _principal_coordinates(rows: Matrix) -> Array:
    """Centred, with the widest axis first. Wide rows are first sketched by one step of randomised SVD."""
    if sparse.issparse(rows):
        rows = rows[:, np.unique(rows.indices)]
    if rows.shape[1] > _DIMENSIONS:
        axes = rows.T @ np.random.default_rng(0).standard_normal((rows.shape[0], _DIMENSIONS), np.float32)
        lengths, turn = np.linalg.eigh((axes.T @ axes).astype(np.float64))
        spanned = lengths >= 1e-6 * lengths[-1]
        rows = (rows @ axes) @ (turn[:, spanned] / np.sqrt(np.maximum(lengths[spanned], 1e-30)))
    elif sparse.issparse(rows):
        rows = rows.toarray()
    centred = rows - rows.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]


def _as_bytes(coordinates: Array) -> str:
    """One signed byte each is enough to find neighbours."""
    scale = 127 / max(float(np.abs(coordinates).max(initial=0)), 1e-30)
    return base64.b64encode(np.round(coordinates * scale).astype(np.int8).tobytes()).decode()
