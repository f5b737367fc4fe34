"""The passes that every text fit starts with: survey, count, vocabulary, sample."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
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
    documents: int  # the usable ones

    @property
    def vectors(self) -> Blocks[Rows]:
        """Every row with its weighted term vector."""
        return self.counted.map(self.vectoriser.vocabulary.vectorise)

    def sample(self, size: int, seed: int) -> Rows:
        """Up to `size` usable, distinct documents: those of lowest hash, in the order of that hash."""
        share = min(1.0, (1.05 * size + 100) / self.documents)
        while len(found := self._lowest(share, size, seed)) < size and share < 1:
            share = min(1.0, share * 2 * size / max(1, len(found)))  # many were copies
        return found

    def _lowest(self, share: float, size: int, seed: int) -> Rows:
        """One pass, which looks only at the hashes in the lowest share of their range."""
        vocabulary = self.vectoriser.vocabulary

        def pick(block: Counted) -> Rows:
            indices = np.flatnonzero(mix(block.table[columns.HASH].to_numpy(), seed) <= share * 2.0**64)
            table = block.table.select([name for name in _SAMPLE_COLUMNS if name in block.table.column_names])
            picked = Counted(table.take(indices), block.terms, block.counts[indices])
            return _distinct(vocabulary.vectorise(picked).usable(), size, seed)

        return self.counted.reduce(pick, lambda *both: _distinct(Rows.concat(both), size, seed))


def count_corpus(tables: Blocks[pa.Table], settings: TextSettings) -> Corpus:
    """Segment the `TEXT` once, and cache the counts."""
    with stage("read"):
        analyser = learn_analyser(tables, settings)
    counted = tables.map(analyser.count).cache()
    with stage("segment"):
        vocabulary, documents = fit_vocabulary(counted, settings)
    return Corpus(Vectoriser(analyser, vocabulary), counted, documents)


def _distinct(rows: Rows, size: int, seed: int) -> Rows:
    """One row a hash. Which copy stands for the others must not depend on their order."""
    keys = {"hash": mix(rows.column(columns.HASH), seed), "id": rows.table[columns.ID]}
    table = pa.table(keys | {"excerpt": rows.table[columns.EXCERPT]})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
    _, firsts = np.unique(keys["hash"][order], return_index=True)
    return rows.take(order[firsts[:size]].astype(np.intp))
