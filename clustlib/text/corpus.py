"""The passes that every text fit starts with: survey, count, vocabulary, sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.frames import Feed
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.settings.text import TextSettings
from clustlib.text.analysis import Counted
from clustlib.text.survey import learn_analyser
from clustlib.text.vectoriser import Vectoriser
from clustlib.text.vocabulary import fit_vocabulary

_SAMPLE_COLUMNS = (
    columns.ID,
    columns.SKIP_REASON,
    columns.HASH,
    columns.SKETCH,
    columns.EXCERPT,
    columns.VECTOR,
)


@dataclass(frozen=True)
class Corpus:
    vectoriser: Vectoriser
    counted: Blocks[Counted]  # cached
    seed: int
    sample_limit: int  # the sample is the documents whose mixed hash is at most this
    is_all_sampled: bool  # whether the sample holds every distinct document

    @property
    def vectors(self) -> Blocks[Rows]:
        """Every row with its weighted term vector."""
        return self.counted.map(self.vectoriser.vocabulary.vectorise)

    def sample(self) -> Rows:
        """One pass for the usable, distinct documents of lowest hash, in the order of that hash."""
        vocabulary, seed, limit = self.vectoriser.vocabulary, self.seed, np.uint64(self.sample_limit)

        def pick(block: Counted) -> Rows:
            places = np.flatnonzero(mix(block.table[columns.HASH].to_numpy(), seed) <= limit)
            table = block.table.select([name for name in _SAMPLE_COLUMNS if name in block.table.column_names])
            picked = Counted(table.take(places), block.terms, block.counts[places])
            return _distinct(vocabulary.vectorise(picked).usable(), seed)

        return self.counted.reduce(pick, lambda left, right: _distinct(Rows.concat([left, right]), seed))


@contextmanager
def open_corpus(feed: Feed, settings: TextSettings, sample_size: int = 1) -> Iterator[Corpus]:
    """Segment the frame's `TEXT` once, and keep the counts until the exit."""
    with stage("read"):
        tables = feed.blocks(settings.driver_rows)
        analyser = learn_analyser(feed.frame.sparkSession, tables, settings)
    with tables.map(analyser.count).cached() as counted:
        with stage("segment"):
            documents, lowest = _census(counted, sample_size, settings.seed)
        if not documents:
            raise InputError(
                "No row has any words: all are empty, malformed or stop words. Check --text-column."
            )
        with stage("vocabulary"):
            vocabulary = fit_vocabulary(counted, documents, settings)
        yield Corpus(
            Vectoriser(analyser, vocabulary),
            counted,
            settings.seed,
            int(lowest[-1]),
            len(lowest) < sample_size,
        )


def _census(counted: Blocks[Counted], sample_size: int, seed: int) -> tuple[int, Array]:
    """How many rows are usable, and the lowest of their mixed hashes."""

    def measure(block: Counted) -> tuple[int, Array]:
        hashes = block.table[columns.HASH].to_numpy()[columns.usable(block.table)]
        return len(hashes), np.unique(mix(hashes, seed))[:sample_size]

    return counted.reduce(measure, lambda a, b: (a[0] + b[0], np.union1d(a[1], b[1])[:sample_size]))


def _distinct(rows: Rows, seed: int) -> Rows:
    """One row a hash. Which copy stands for the others must not depend on their order."""
    keys = {"hash": mix(rows.column(columns.HASH), seed), "id": rows.table[columns.ID]}
    table = pa.table(keys | {"excerpt": rows.table[columns.EXCERPT]})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
    _, firsts = np.unique(keys["hash"][order], return_index=True)
    return rows.take(order[firsts].astype(np.intp))
