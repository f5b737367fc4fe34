"""What is learned about a corpus's own words: the usual spelling of each stem, and its phrases.

A word or phrase is known by a *key*: a hash of the letters of its stems. The key of two words follows from
their own keys, so a phrase is found wherever its letters stand, however jieba cut them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.strings import string_bytes
from clustlib.kernels.arrays import Array
from clustlib.text.words import BREAK, JUNK, Words

LONGEST_PHRASE = 5  # words
_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 2**64)
_SCHEMA = pa.schema(
    {"key": pa.uint64(), "term": pa.string(), "letters": pa.string(), "is_phrase": pa.bool_()}
)


@dataclass(frozen=True)
class Keys:
    """Polynomial hashes of strings. A string that follows one has its key multiplied by that one's shift."""

    keys: Array
    shifts: Array

    @classmethod
    def of(cls, strings: pa.Array) -> "Keys":
        offsets, sums, unshift = _running_sums(strings)
        shifts = _powers(_BASE, np.diff(offsets).max(initial=0))
        return cls(np.diff(sums[offsets]) * unshift, shifts[np.diff(offsets)])

    @classmethod
    def of_stems(cls, words: Words) -> "Keys":
        return cls.of(pc.coalesce(words.stems, words.spellings))

    def __getitem__(self, indices: Array) -> "Keys":
        return Keys(self.keys.take(indices), self.shifts.take(indices))

    def __add__(self, other: "Keys") -> "Keys":
        return Keys(self.keys + self.shifts * other.keys, self.shifts * other.shifts)


def _powers(base: int, highest: int) -> Array:
    factors = np.full(highest + 1, base, np.uint64)
    factors[0] = 1
    return np.cumprod(factors)


def _running_sums(strings: pa.Array) -> tuple[Array, Array, Array]:
    """The strings' offsets; the keys of all their bytes up to each; and what undoes each string's shift."""
    offsets, content = string_bytes(strings) if len(strings) else (np.zeros(1, int), np.zeros(0, np.uint8))
    sums = np.zeros(len(content) + 1, np.uint64)
    np.cumsum(content * _powers(_BASE, len(content))[1:], out=sums[1:])
    return offsets, sums, _powers(_INVERSE, len(content))[offsets[:-1]]


@dataclass(frozen=True)
class Glossary:
    # By ascending `key`: the `letters` that it is a hash of, and the `term` that stands for them.
    entries: pa.Table = field(default_factory=_SCHEMA.empty_table)

    def __len__(self) -> int:
        return len(self.entries)

    @classmethod
    def of(cls, words: Sequence[tuple[str, str]], phrases: Sequence[tuple[str, str]]) -> "Glossary":
        """From terms, each with its letters. Of those with the same letters, the first is kept."""
        terms, letters = (pa.array([own[at] for own in (*phrases, *words)], pa.string()) for at in (0, 1))
        is_phrase = np.arange(len(terms)) < len(phrases)
        return cls._distinct(pa.table([Keys.of(letters).keys, terms, letters, is_phrase], schema=_SCHEMA))

    @classmethod
    def _distinct(cls, entries: pa.Table) -> "Glossary":
        return cls(entries.take(np.unique(entries["key"].to_numpy(), return_index=True)[1]).combine_chunks())

    def to_json(self) -> dict[str, str]:
        """Each list is one string, as `cards=card,credit`, so that thousands of words take no line each."""
        rows = sorted(zip(*(self.entries[name].to_pylist() for name in _SCHEMA.names[1:]), strict=True))
        return {
            name: ",".join(
                term if term == own else f"{term}={own}" for term, own, kind in rows if kind == wanted
            )
            for name, wanted in (("words", False), ("phrases", True))
        }

    @classmethod
    def from_json(cls, saved: dict[str, str]) -> "Glossary":
        def entries(name: str) -> list[tuple[str, str]]:
            parts = (entry.split("=") for entry in saved.get(name, "").split(",") if entry)
            return [(own[0], own[-1]) for own in parts]

        return cls.of(entries("words"), entries("phrases"))

    def __or__(self, later: "Glossary") -> "Glossary":
        """A term keeps the spelling that it had first."""
        return self._distinct(pa.concat_tables([self.entries, later.entries])) if len(later) else self

    def __sub__(self, known: "Glossary") -> "Glossary":
        return Glossary(self.entries.filter(known.places(self._keys) < 0))

    def among(self, terms: pa.Array) -> "Glossary":
        return Glossary(self.entries.filter(pc.is_in(self.entries["term"], terms)))

    def terms(self, places: Array) -> pa.Array:
        """Null for a place of -1."""
        return self.entries["term"].take(pa.array(places, mask=places < 0)).combine_chunks()

    def places(self, keys: Array) -> Array:
        """Of these keys among the entries, or -1."""
        if not len(self):
            return np.full(len(keys), -1)
        places = np.minimum(np.searchsorted(self._keys, keys), len(self) - 1)
        return np.where(self._keys[places] == keys, places, -1)

    def find_phrases(self, words: Words, keys: Keys) -> tuple[Array, Array, Array]:
        """Where each phrase starts and ends, and its entry. One within another does not count."""
        if not self._is_phrase.any():
            return np.arange(0), np.arange(0), np.arange(0)
        # Nothing is looked up for a run of words that no phrase opens with, and few runs get past two words.
        starts = np.flatnonzero(self._may_open(keys.keys).take(words.ids[:-1]) & (words.gaps[1:] < BREAK))
        runs, found = keys[words.ids.take(starts)], []
        for length in range(2, LONGEST_PHRASE + 1):
            lasts = words.ids[length - 1 :].take(starts)
            runs += keys[lasts]
            hopeful = np.flatnonzero(self._may_open(runs.keys))
            hopeful = hopeful[words.roles[lasts[hopeful]] != JUNK]
            starts, runs = starts[hopeful], runs[hopeful]
            places = self.places(runs.keys)
            whole = np.flatnonzero(places >= 0)
            whole = whole[self._is_phrase[places[whole]]]
            found.append((starts[whole], starts[whole] + length, places[whole]))
            goes_on = np.flatnonzero(words.gaps.take(starts + length, mode="wrap") < BREAK)
            starts, runs = starts[goes_on], runs[goes_on]
        starts, ends, places = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(starts * LONGEST_PHRASE - (ends - starts), kind="stable")
        order = order[np.diff(np.maximum.accumulate(ends[order]), prepend=0) > 0]
        return starts[order], ends[order], places[order]

    @cached_property
    def _keys(self) -> Array:
        return self.entries["key"].to_numpy()

    @cached_property
    def _is_phrase(self) -> Array:
        return self.entries["is_phrase"].to_numpy()

    def _may_open(self, keys: Array) -> Array:
        return self._openings.take(_slots(keys, len(self._openings)))

    @cached_property
    def _openings(self) -> Array:
        """A Bloom filter of the keys of every opening of every phrase."""
        offsets, sums, unshift = _running_sums(
            self.entries["letters"].filter(self._is_phrase).combine_chunks()
        )
        lengths = np.diff(offsets)
        keys = (sums[offsets[0] + 1 :] - np.repeat(sums[offsets[:-1]], lengths)) * np.repeat(unshift, lengths)
        flags = np.zeros(32 << len(keys).bit_length(), bool)
        flags[_slots(keys, len(flags))] = True
        return flags


def _slots(keys: Array, count: int) -> Array:
    return (keys >> np.uint64(65 - count.bit_length())).view(np.int64)
