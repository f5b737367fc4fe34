"""The array types that kernels pass around, and an operation on plain ones."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = csr_array
Matrix: TypeAlias = Any  # either of the two, a row per document


def ranks_among_equals(ascending: Array) -> Array:
    """For each value, how many equal ones come before it."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)
