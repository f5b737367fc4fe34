"""Near copies by bottom-k sketches and locality-sensitive hashing.

A document's sketch is the smallest few hashes of its tokens. Two sketches estimate the Jaccard similarity
of their token sets, exactly for short texts. MinHashes of a sketch bring likely copies side by side.
After the hashes come tags: two documents are no copies if a tag differs, and is `ANY_TAG` in neither.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.hashing import mix
from clustlib.kernels.sparse import row_numbers

SKETCH_SIZE = 32  # the share of equal hashes then has a standard error of at most 0.09
BANDS = 8  # a pair that shares 0.85 meets in one with a chance of 0.997
NEAR_COPY = 0.7  # a twentieth of the words changed leaves about 0.85
_NEAR_SHORT_COPY, _SHORT = 0.85, 14  # among so few tokens, one changed word can reverse the meaning
_BAND_ROWS = 4
_EMPTY = 0xFFFF
ANY_TAG = 0


def sketch_rows(counts: Sparse, term_hashes: Array, tags: Array) -> Array:
    """Rows × SKETCH_SIZE ascending 16-bit codes, padded where a document has few tokens; and its tags."""
    # A 16-bit float keeps the order of the hashes, and is finest among the small ones that sketches hold.
    bits = ((term_hashes >> np.uint64(33)) | np.uint64(1)).astype(np.float32).view(np.int32)
    codes = (bits >> 12) - (127 << 11)
    own = codes.take(counts.indices)
    pairs = np.sort(row_numbers(counts).astype(np.int64) << 16 | own)
    indices = counts.indptr[:-1, None] + np.arange(SKETCH_SIZE)
    held = indices < counts.indptr[1:, None]
    sketches = np.full(indices.shape, _EMPTY, np.uint16)
    sketches[held] = pairs[indices[held]] & 0xFFFF
    return np.column_stack([sketches, tags.astype(np.uint16)])


def band_keys(sketches: Array) -> Array:
    """BANDS × rows keys; near copies share at least one with high probability."""
    # Padding repeats the first code, which changes no minimum.
    sketches = sketches[:, :SKETCH_SIZE]
    codes = np.where(sketches == _EMPTY, sketches[:, :1], sketches).T
    spread = mix(np.arange(0x10000)).astype(np.uint32).take(np.ascontiguousarray(codes))
    keys = np.zeros((BANDS, len(sketches)), np.uint64)
    for number, factor in enumerate(mix(np.arange(BANDS * _BAND_ROWS), 1).astype(np.uint32) | 1):
        keys[number % BANDS] = mix(keys[number % BANDS] + (spread * factor).min(axis=0), number)
    return keys


def similarity(left: Array, right: Array) -> Array:
    """Estimated Jaccard similarity, row by row, from the range of codes that both sketches cover."""
    left, right = left[:, :SKETCH_SIZE], right[:, :SKETCH_SIZE]
    reach = np.minimum(np.minimum(left[:, -1], right[:, -1]), _EMPTY - 1)
    merged = np.sort(np.hstack([left, right]), axis=1)
    counted = merged <= reach[:, None]
    shared = _per_row(counted[:, 1:] & (merged[:, 1:] == merged[:, :-1]))
    return np.minimum(1, shared / np.maximum(1, _per_row(counted) - shared))


def _per_row(marks: Array) -> Array:
    return np.einsum("ij->i", marks.view(np.uint8))


def near_pairs(keys: Array, hashes: Array, sketches: Array) -> Array:
    """Pairs of hashes, as rows, of near copies among the documents that share a key.

    Each document is compared with its next two in the bucket, so a huge bucket costs no more a row.
    """
    by_key = np.argsort(keys)
    repeated = np.diff(keys[by_key]) == 0
    crowd = by_key[np.append(repeated, False) | np.append(False, repeated)] if len(keys) else by_key
    lowest = sketches[crowd, :4].view(np.uint64).ravel()
    order = crowd[np.lexsort((hashes[crowd], lowest, *sketches[crowd, SKETCH_SIZE:].T, keys[crowd]))]
    ordered = keys[order]
    pairs = []
    for gap in (1, 2):
        shared = np.flatnonzero(ordered[:-gap] == ordered[gap:])
        left, right = order[shared], order[shared + gap]
        one, other = sketches.take(left, axis=0), sketches.take(right, axis=0)
        near = similarity(one, other) >= np.where(
            one[:, _SHORT] & other[:, _SHORT] == _EMPTY, _NEAR_SHORT_COPY, NEAR_COPY
        )
        near &= ((one == other) | (one == ANY_TAG) | (other == ANY_TAG))[:, SKETCH_SIZE:].all(axis=1)
        pairs.append(np.column_stack([hashes[left[near]], hashes[right[near]]]))
    return np.vstack(pairs)


def group_pairs(pairs: Array) -> Array:
    """Every hash in the pairs, ascending, beside the smallest one that it is linked to."""
    hashes, nodes = np.unique(pairs.ravel(), return_inverse=True)
    links = sparse.coo_array((np.ones(len(pairs), bool), (nodes[::2], nodes[1::2])), shape=(len(hashes),) * 2)
    _, groups = connected_components(links, directed=False)
    _, smallest = np.unique(groups, return_index=True)
    return np.column_stack([hashes, hashes[smallest][groups]])
