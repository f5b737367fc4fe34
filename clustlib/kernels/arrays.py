"""Names for the array types that kernels pass around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray
from scipy.sparse import csr_array

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = csr_array
Matrix: TypeAlias = Any  # either of the two, a row per document
