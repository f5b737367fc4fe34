import numpy as np
import pytest

from clustlib.engine import columns
from clustlib.engine.frames import Feed
from clustlib.kernels.hashing import mix
from clustlib.settings.text import TextSettings
from clustlib.text.corpus import open_corpus
from tests.corpora import planted


@pytest.mark.parametrize("copies", [1, 30])
def test_the_sample_is_the_lowest_distinct_hashes_however_many_are_copies(spark, copies):
    rows = [(row["id"], None, row["text"]) for row in planted([300])] * copies
    frame = spark.createDataFrame(rows, f"id string, skip_reason string, {columns.TEXT} string")
    with open_corpus(Feed(frame), TextSettings()) as corpus:
        hashes = np.concatenate(corpus.vectors.map(lambda block: block.column(columns.HASH)).collect())
        assert corpus.documents == len(rows)
        for size in (50, 1000):
            found = mix(corpus.sample(size, 7).column(columns.HASH), 7)
            assert np.array_equal(found, np.unique(mix(hashes, 7))[:size])
