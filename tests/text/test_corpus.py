import numpy as np
import pyarrow as pa
import pytest

from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.kernels.hashing import mix
from clustlib.settings.text import TextSettings
from clustlib.text.corpus import count_corpus
from tests.corpora import planted


@pytest.mark.parametrize("copies", [1, 30])
def test_the_sample_is_the_lowest_distinct_hashes_however_many_are_copies(copies):
    rows = [{"id": row["id"], columns.TEXT: row["text"]} for row in planted([300])]
    corpus = count_corpus(LocalBlocks([pa.Table.from_pylist(rows)] * copies), TextSettings())
    hashes = np.concatenate(corpus.vectors.map(lambda block: block.column(columns.HASH)).collect())
    assert corpus.documents == len(rows) * copies
    for size in (50, 1000):
        found = mix(corpus.sample(size, 7).column(columns.HASH), 7)
        assert np.array_equal(found, np.unique(mix(hashes, 7))[:size])
