"""The few words that reverse what a short text says, however much else two texts share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array
from clustlib.kernels.sketches import ANY_TAG

_SHORT_BYTES = 300  # about 100 Chinese characters or 50 English words: a review, not an article
_NEGATION = r"[不没未无勿]|(?i:\b(?:not?|never|cannot|without|(?:do|does|did|is|was|ca|wo)nt)\b|n['’]t\b)"
_DOWNWARD = r"[跌降差]"  # each has an opposite that is just as short: 涨, 升, 好


def polarities(texts: pa.Array) -> Array:
    """A tag that short texts share only if they have as many such words; `ANY_TAG` for the others."""
    short = pc.binary_length(texts).to_numpy() <= _SHORT_BYTES
    tags = np.full(len(texts), ANY_TAG, np.uint64)
    tags[short] = 1 + pc.count_substring_regex(texts.filter(short), f"{_NEGATION}|{_DOWNWARD}").to_numpy()
    return tags
