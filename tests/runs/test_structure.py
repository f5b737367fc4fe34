"""The warning that a corpus has no topics: for shuffled words, and for nothing that people wrote."""

import random

import numpy as np
import pytest
import rjieba
from scipy import sparse

from clustlib.kernels.cooccurrence import shared_pairs, shuffled
from tests.corpora import sampled

WARNING = "no topic structure"


@pytest.mark.parametrize(
    ("job_name", "name"),
    [("fcm", "20ng"), ("swarm", "csl_abstracts"), ("fcm", "shopping10"), ("fcm", "banking77")],
)
def test_real_text_passes_and_its_words_shuffled_do_not(job, data, job_name, name):
    rows = sampled(data, name, 300 if name == "20ng" else 1000)
    assert WARNING not in job(job_name, rows)[1].err
    texts = [[word for word in rjieba.cut(row["text"]) if word.strip()] for row in rows]
    pool = [word for text in texts for word in text]
    random.Random(0).shuffle(pool)
    assert WARNING in job(job_name, [{"text": " ".join(pool.pop() for _ in text)} for text in texts])[1].err


def test_many_topics_and_a_few_short_complaints_pass(job, data):
    assert WARNING not in job("fcm", sampled(data, "csl_abstracts", 1500), "--clusters", 67)[1].err
    assert WARNING not in job("fcm", sampled(data, "shopping10", 300, {"水果", "酒店", "手机"}))[1].err


@pytest.mark.parametrize("seed", range(3))
def test_shared_pairs_are_counted_and_a_shuffle_keeps_the_margins(seed):
    present = np.random.default_rng(seed).random((30, 20)) < 0.2
    rows, weights = sparse.csr_array(present.astype(float)), 1 / np.maximum(present.sum(axis=0), 1)
    together = present.T.astype(int) @ present
    np.fill_diagonal(together, 0)
    assert shared_pairs(rows) == pytest.approx(weights @ (together * (together - 1)) @ weights, abs=1e-5)
    dealt = shuffled(rows, seed).toarray()
    assert all((dealt.sum(axis=axis) == present.sum(axis=axis)).all() for axis in (0, 1))
    assert (dealt != present).sum() > present.sum()
