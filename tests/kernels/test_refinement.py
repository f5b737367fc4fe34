import numpy as np
from scipy import sparse
from sklearn.naive_bayes import MultinomialNB

from clustlib.kernels.distances import nearest_centres
from clustlib.kernels.refinement import likelihoods, refinement
from clustlib.kernels.sparse import unit_rows


def planted(rng, documents=90, terms=60):
    labels = np.arange(documents) % 3
    chances = np.where(np.arange(terms) % 3 == labels[:, None], 0.5, 0.08)
    return unit_rows(sparse.csr_array((rng.random(chances.shape) < chances).astype(np.float32))), labels


def test_likelihoods_are_those_of_naive_bayes_fitted_without_the_row():
    vectors, labels = planted(np.random.default_rng(0))
    found = likelihoods(vectors, labels, 3)
    for row in (0, 31, 89):
        others = np.delete(np.arange(len(labels)), row)
        logs = MultinomialNB(alpha=0.05).fit(vectors[others], labels[others]).feature_log_prob_
        own = vectors[[row]].toarray()[0]
        np.testing.assert_allclose(found[row], logs @ own / own.sum(), rtol=1e-4)


def test_sharpening_mends_what_a_noisy_projection_misplaces():
    rng = np.random.default_rng(1)
    vectors, labels = planted(rng)
    centres = np.eye(3)
    projection = (centres[np.arange(60) % 3] + rng.normal(0, 1, (60, 3))).astype(np.float32)
    before, after = (
        np.mean(nearest_centres(unit_rows(vectors @ each), centres) == labels)
        for each in (projection, projection + refinement(vectors, projection, centres))
    )
    assert before < 0.9 < after
