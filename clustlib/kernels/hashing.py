"""Hashes of content, so that samples and ties never depend on row order or partitioning."""

import numpy as np

from clustlib.kernels.arrays import Array


def mix(values: Array, seed: int = 0) -> Array:
    """Well-spread 64-bit hashes of integers (the SplitMix64 finaliser)."""
    mixed = values.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def hash_runs(values: Array, offsets: Array) -> Array:
    """A hash of each run `values[offsets[i]:offsets[i + 1]]` of integers under 2**32, such as characters."""
    indices = np.arange(offsets[0], offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
    totals = np.zeros(len(indices) + 1, np.uint64)
    np.cumsum(mix(indices << 32 | values[offsets[0] : offsets[-1]]), out=totals[1:])
    return mix(np.diff(totals[offsets - offsets[0]]))


def hash_rows(rows: Array) -> Array:
    """A hash of each row of a dense matrix of floats."""
    bits = np.ascontiguousarray(rows + 0.0, np.float64).view(np.uint64)  # adding 0 turns -0.0 into 0.0
    return mix(mix(bits + mix(np.arange(rows.shape[1]))).sum(axis=1, dtype=np.uint64))
