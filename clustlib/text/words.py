"""Texts as sequences of words: what segmenting gives, and what terms and phrases are counted from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.hashing import hash_runs, mix

# What a word can be: a term; else a part of a phrase; else a part in the middle of one; or nothing.
TERM, PART, STOP, JUNK = range(4)
# What stands before a word, if not nothing or the one character that joins it to the last: a space, say.
BREAK, SENTENCE_END = 0xFFFE, 0xFFFF


@dataclass(frozen=True)
class Words:
    spellings: pa.Array  # the dictionary
    stems: pa.Array  # by entry of the dictionary; null for a word that is not stemmed
    roles: Array  # by entry
    ids: Array  # by word of the texts: its entry
    gaps: Array  # by word
    offsets: Array  # where each text starts and the last ends

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def counts(self) -> Sparse:
        """Texts × entries."""
        return tally(self.ids, self.offsets, len(self.spellings))

    def texts_of(self, places: Array) -> Array:
        return np.searchsorted(self.offsets, places, "right") - 1

    def take(self, texts: Array) -> "Words":
        """With a dictionary of their own."""
        lengths = np.diff(self.offsets)[texts]
        offsets = np.append(0, np.cumsum(lengths))
        places = run_places(self.offsets[texts], lengths)
        used, ids = np.unique(self.ids[places], return_inverse=True)
        dictionary = (self.spellings.take(used), self.stems.take(used), self.roles[used])
        return Words(*dictionary, ids.astype(np.int32), self.gaps[places], offsets)

    def as_stems(self) -> "Words":
        return replace(self, spellings=pc.coalesce(self.stems, self.spellings))

    def distinct(self) -> "Words":
        """Each text once, as far as its words tell."""
        gaps = self.gaps.copy()
        gaps[self.offsets[:-1][np.diff(self.offsets) > 0]] = 0  # the gap before a text is not its own
        hashes = mix(hash_runs(self.ids, self.offsets)) + hash_runs(gaps, self.offsets)
        firsts = np.unique(hashes, return_index=True)[1]
        return self if len(firsts) == len(self) else self.take(firsts)

    def with_stop_words(self, places: Array) -> "Words":
        """The words at those places are stop words, though the same words elsewhere are not."""
        entries, copies = np.unique(self.ids[places], return_inverse=True)
        ids = self.ids.copy()
        ids[places] = len(self.roles) + copies
        return replace(
            self,
            spellings=pa.concat_arrays([self.spellings, self.spellings.take(entries)]),
            stems=pa.concat_arrays([self.stems, self.stems.take(entries)]),
            roles=np.append(self.roles, np.full(len(entries), STOP, np.uint8)),
            ids=ids,
        )


def run_places(starts: Array, lengths: Array) -> Array:
    """Every place in those runs, in turn."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def tally(ids: Array, offsets: Array, width: int) -> Sparse:
    """How often each run of ids has each; at most 65,535."""
    bits = max(1, width - 1).bit_length()
    step, parts = 1 << min(31 - bits, 8), []  # so that a text's number and an id fit 32 bits, and the cache
    for first in range(0, max(1, len(offsets) - 1), step):
        own = offsets[first : first + step + 1]
        texts = np.arange(len(own), dtype=np.uint32) << bits
        pairs = np.sort(np.repeat(texts[:-1], np.diff(own)) | ids[own[0] : own[-1]].astype(np.uint32))
        is_first = np.ones(len(pairs) + 1, bool)
        np.not_equal(pairs[1:], pairs[:-1], out=is_first[1:-1])
        firsts = np.flatnonzero(is_first)
        pairs, counts = pairs.take(firsts[:-1]), np.minimum(np.diff(firsts), 0xFFFF).astype(np.uint16)
        parts.append(
            (counts, (pairs & (1 << bits) - 1).view(np.int32), np.diff(np.searchsorted(pairs, texts)))
        )
    counts, indices, lengths = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array(
        (counts, indices, np.append(0, np.cumsum(lengths)).astype(np.int32)), (len(lengths), width)
    )
