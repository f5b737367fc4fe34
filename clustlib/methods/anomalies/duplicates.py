"""Rows that were entered twice: equal in every scored column, where chance does not explain that.

In a large table some rows are equal by chance. So a match may need a witness as well: the same reference,
such as an invoice number, or a time close by. Each such rule is kept only if it finds far more matches than
chance would, and only a few rows in all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import pdtrc

from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import warn
from clustlib.engine.rows import by_key
from clustlib.engine.strings import as_texts, hash_strings
from clustlib.io.models import Saved
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.methods.anomalies import reasons
from clustlib.methods.anomalies.records import Finding, Records, each_row
from clustlib.settings.times import DAY, HOUR

MOST_ROWS = 200_000  # that a model lists for one rule
_WINDOWS = {0: "the same", HOUR: "within an hour", DAY: "within a day", 7 * DAY: "within a week"}
_MOST_SHARE = 0.02  # where more rows repeat, repeating is what this table's rows do
_MOST_COPIES = 3  # without a witness, more are a standing order or a list price
_TIMES_CHANCE = 4  # so that three in four of the flagged matches are real
_SIGNIFICANCE = 0.002  # a table is tried by some ten rules
_LAGS = 10
_SCORES = {True: 1.5, False: 1.1}  # with a witness, and without
_NO_REFERENCE = hash_strings(pa.chunked_array([[""]]))[0]


class Rule(NamedTuple):
    witness: str = ""  # a column of references or times
    window: int | None = None  # in seconds, for times


class Tally(NamedTuple):
    surplus: int  # the matching rows beyond the first of each set
    rows: int
    marks: Array  # of those rows, as from `_marks`; none if there are over `MOST_ROWS`

    def merged(self, other: "Tally") -> "Tally":
        rows, marks = self.rows + other.rows, np.append(self.marks, other.marks)
        return Tally(self.surplus + other.surplus, rows, marks if rows <= MOST_ROWS else marks[:0])


Signatures = dict[str, Array]  # by witness, a number for each row; under "", the hash of its scored values


def signatures(records: Records, references: Sequence[str]) -> Signatures:
    found = {name: _references(records.column(name)) for name in references}
    return {"": records.content} | found | records.seconds


def _references(column: pa.ChunkedArray) -> Array:
    return hash_strings(as_texts(column))


def _marks(content: Array, witness: Array) -> Array:
    return mix(content + mix(witness.view(np.uint64)))


def _tallies(parts: list[Signatures], rules: Sequence[Rule]) -> tuple[int, list[Tally]]:
    """Of a bucket, which has every row of each content: the pairs of equal content, and each rule's finds."""
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.argsort(found[""])
    copies = np.diff(np.flatnonzero(np.r_[True, np.diff(found[""][order]) != 0, True]))
    repeated, sizes = order[np.repeat(copies > 1, copies)], np.repeat(copies[copies > 1], copies[copies > 1])
    content, tallies, witness = found[""][repeated], [], None
    for rule in rules:
        if rule.witness != witness:
            witness, own = rule.witness, found[rule.witness][repeated]
            own = own[np.lexsort((own, content))]
        if rule.window is not None:
            agree = np.diff(own) <= rule.window
        else:
            agree = (np.diff(own) == 0) & (own[1:] != _NO_REFERENCE if witness else sizes[1:] <= _MOST_COPIES)
        links = (np.diff(content) == 0) & agree
        rows = np.flatnonzero(np.r_[links, False] | np.r_[False, links])
        listed = rows[: 0 if len(rows) > MOST_ROWS else None]
        tallies.append(Tally(int(links.sum()), len(rows), _marks(content[listed], own[listed])))
    return int((copies * (copies - 1) // 2).sum()), tallies


def _agreement(values: Array, window: int | None) -> float:
    """The chance that two rows agree in a witness."""
    known = np.sort(values[values != _NO_REFERENCE] if window is None else values[np.isfinite(values)])
    later = np.searchsorted(known, known + (window or 0), "right") - np.arange(1, len(known) + 1)
    return float(2 * later.sum() / len(values) ** 2)


def _chance_matches(sample: Records, rows: int) -> float:
    """The pairs that are equal in the finest quantity, times the chance that near rows are so in the rest."""
    values = sample.numbers.values
    if not values.shape[1]:
        return np.inf
    finest = int(np.argmax([len(np.unique(own)) for own in values.T]))
    order = np.argsort(values[:, finest], kind="stable")
    own, rest = values[order, finest], sample.hashes(without=finest)[order]
    lags = range(1, min(_LAGS, len(own) - 1) + 1)
    alike = np.concatenate([(rest[lag:] == rest[:-lag])[own[lag:] != own[:-lag]] for lag in lags])
    return _agreement(own, 0) * rows**2 / 2 * (alike.sum() + 1) / (len(alike) + 1)


@dataclass(frozen=True)
class DuplicateCheck:
    rule: Rule
    marks: Array  # ascending

    def finding(self, records: Records) -> Finding:
        (witness, window), content = self.rule, records.content
        own = (
            records.seconds[witness]
            if window is not None
            else _references(records.column(witness))
            if witness
            else content
        )
        marks = _marks(content, own)
        found = self.marks[np.searchsorted(self.marks, marks).clip(max=len(self.marks) - 1)] == marks

        def reason(row: int) -> str:
            also = ""
            if window is not None:
                also = f"{witness} {_WINDOWS[window]}"
            elif witness:
                also = reasons.stated(witness, str(records.column(witness)[row].as_py()))
            return reasons.duplicate_reason([*records.layout.decimals, *records.layout.categories], also)

        return Finding("duplicate", found * _SCORES[bool(witness)], each_row(reason))

    def saved(self, name: str) -> Saved:
        return Saved({name: self.rule}, {name: self.marks})

    @classmethod
    def restore(cls, saved: Saved, name: str) -> "DuplicateCheck":
        return cls(Rule(*saved.metadata[name]), saved.arrays[name])


def find_duplicates(
    blocks: Blocks[Signatures], rows: int, sample: Records, references: Sequence[str]
) -> list[DuplicateCheck]:
    """One shuffle of 8 bytes a row, and as many again for each witness."""
    timed = [Rule(name, window) for name in sample.layout.clocks for window in _WINDOWS]
    rules, count = [*map(Rule, references), *timed, Rule()], blocks.partitions

    def split(block: Signatures) -> Iterator[tuple[int, Signatures]]:
        for bucket, indices in by_key(block[""], count):
            yield bucket, {name: own[indices] for name, own in block.items()}

    pairs, tallies = (
        blocks.flat_map(split)
        .shuffle(count)
        .reduce(
            lambda bucket: _tallies(bucket[1], rules),
            lambda left, right: (left[0] + right[0], list(map(Tally.merged, left[1], right[1]))),
        )
    )
    known, checks, explained = signatures(sample, references), [], 0
    for rule, tally in zip(rules, tallies, strict=True):
        # A looser rule must earn its place by what it adds to the stricter ones.
        if (new := tally.surplus - explained) <= 0 or tally.rows > max(_MOST_SHARE * rows, 2):
            continue
        if rule.witness:
            chance = (pairs - explained) * _agreement(known[rule.witness], rule.window)
        else:
            chance = _chance_matches(sample, rows) if pairs <= max(_MOST_SHARE * rows, 1) else np.inf
        if new >= _TIMES_CHANCE * chance and pdtrc(new - 1, chance) < _SIGNIFICANCE:
            if len(tally.marks):
                checks.append(DuplicateCheck(rule, np.unique(tally.marks)))
            else:
                warn(f"{tally.rows:,} rows are duplicates, too many to flag. Fit a shorter period at a time.")
            explained = tally.surplus
    return checks
