"""The topic space: a linear map from term vectors to a few dimensions in which topics stand apart.

Distances between TF-IDF vectors are nearly all equal, which defeats densities and memberships.
Averaging over the neighbour graph pulls each topic together, and a regression extends that to any text.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import pairwise
from operator import iadd

import numpy as np

from clustlib.kernels.arrays import Array, Matrix, Sparse
from clustlib.kernels.sparse import unit_rows

_PARTS = 2  # threads; a fixed number, or sums would round by the machine
_FAINT_SHARE = 0.03  # of ordinary documents are called novel: the price of finding the new ones


class Products:
    """A matrix's products with dense ones, on several cores: SciPy's sparse product uses one.

    The rows are always cut into the same parts, so the sums round alike on every machine.
    """

    def __init__(self, matrix: Matrix) -> None:
        self._cuts = list(pairwise(np.linspace(0, matrix.shape[0], _PARTS + 1).astype(int)))
        self._parts = [matrix[start:end] for start, end in self._cuts]

    def times(self, other: Array) -> Array:
        with ThreadPoolExecutor(_PARTS) as threads:
            return np.vstack(list(threads.map(lambda part: part @ other, self._parts)))

    def transposed_times(self, other: Array) -> Array:
        with ThreadPoolExecutor(_PARTS) as threads:
            return reduce(
                iadd, threads.map(lambda part, cut: part.T @ other[slice(*cut)], self._parts, self._cuts)
            )


def latent_coordinates(vectors: Sparse, dimensions: int, seed: int) -> Array:
    """LSA by a randomised SVD. Gram matrices stand in for QR, which is several times slower."""
    products, rng = Products(vectors), np.random.default_rng(seed)
    sketch = products.times(rng.standard_normal((vectors.shape[1], dimensions + 10), np.float32))
    for _ in range(2):
        sketch = products.times(products.transposed_times(_orthonormal(sketch)))
    basis = _orthonormal(sketch)
    values, directions = _principal(products.transposed_times(basis))
    return basis @ (directions * np.sqrt(values))[:, :dimensions].astype(np.float32)


def smoothed(coordinates: Array, graph: Sparse, dimensions: int, rounds: int) -> Array:
    """Each row repeatedly replaced by the mean direction of its neighbours, then the principal components."""
    points = unit_rows(coordinates)
    points -= points.mean(axis=0)
    neighbours = Products(graph)
    for _ in range(rounds):
        # A little more of itself, or documents that are all each other's neighbours would cancel out.
        points = unit_rows(neighbours.times(points) + 1.01 * points)
    return principal_components(points, dimensions)


def principal_components(points: Array, dimensions: int) -> Array:
    centred = points - points.mean(axis=0)
    return centred @ _principal(centred)[1][:, :dimensions].astype(np.float32)


def ridge(vectors: Matrix, targets: Array, penalty: float = 2.0, steps: int = 8) -> Array:
    """Terms × targets weights, by a few conjugate-gradient steps on all targets at once."""
    products = Products(vectors)
    residual = products.transposed_times(targets)
    weights, direction = np.zeros_like(residual), residual.copy()
    error = _column_dots(residual, residual)
    for _ in range(steps):
        image = products.transposed_times(products.times(direction)) + penalty * direction
        length = error / np.maximum(_column_dots(direction, image), 1e-30)
        weights += length * direction
        residual -= length * image
        error, earlier = _column_dots(residual, residual), error
        direction *= error / np.maximum(earlier, 1e-30)
        direction += residual
    return weights


def novelty_threshold(vectors: Matrix, targets: Array) -> float:
    """The length in the space that all but a few new documents of the known topics reach.

    Terms of no known topic, or of several at once, pull a document nowhere, so a novel one stays short.
    The regression flatters the rows that it saw, so this is measured on a fifth that are held out.
    """
    held = -(-len(targets) // 5)
    lengths = np.linalg.norm(vectors[:held] @ ridge(vectors[held:], targets[held:]), axis=1)
    return float(np.quantile(lengths, _FAINT_SHARE))


def topical_weights(vectors: Sparse, points: Array) -> Array:
    """For each term, how far the documents that use it lie from the middle, all in one direction."""
    pull = np.linalg.norm(vectors.T @ (points - points.mean(axis=0)), axis=1)
    return (pull / (vectors.sum(axis=0) + 1) + 1e-6).astype(np.float32)


def _column_dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)


def _principal(columns: Array) -> tuple[Array, Array]:
    """The Gram matrix's eigenvalues, largest first and above rounding noise, and their vectors."""
    values, vectors = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    kept = np.flatnonzero(values >= values[-1] * 1e-6)[::-1]
    return np.maximum(values[kept], 1e-30), vectors[:, kept]


def _orthonormal(columns: Array) -> Array:
    values, vectors = _principal(columns)
    return columns @ (vectors / np.sqrt(values)).astype(np.float32)
