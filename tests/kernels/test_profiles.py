import numpy as np
from scipy import sparse

from clustlib.kernels.profiles import Calibration, misfit_signals, neighbour_signals, topic_profiles


def test_a_profile_has_neither_shared_terms_nor_those_of_one_document():
    shared, first, second, once = np.eye(4)
    vectors = np.array([shared + first + once] + [shared + first] * 19 + [shared + second] * 20)

    profiles = topic_profiles(sparse.csr_array(vectors), np.repeat([0, 1], 20), 2)

    np.testing.assert_allclose(profiles, [first, second])


def test_short_texts_score_no_higher_for_being_short():
    random = np.random.default_rng(0)
    terms = random.integers(5, 500, 4000)
    fits = 0.02 * np.sqrt(terms) * random.lognormal(0, 0.2, 4000)
    signals = misfit_signals(fits, terms, terms, random.normal(1, 0.1, 4000))
    signals = np.column_stack([signals, random.normal(-np.log(terms), 0.3), random.normal(size=4000)])

    scores = Calibration.fit(signals.T @ signals).scores(signals)

    assert abs(np.corrcoef(scores, terms)[0, 1]) < 0.05
    assert 0.01 < np.mean(scores >= 1) < 0.03


def test_a_document_is_not_its_own_neighbour_but_a_second_copy_is():
    references = sparse.csr_array(np.array([[1, 0, 0], [0, 1, 0], [0, 1, 0]], np.float32))

    remoteness, misfit = neighbour_signals(references[:2], references, np.array([5.0, 2, 2])).T

    np.testing.assert_allclose(remoteness, -np.log([0.01, 0.11]), rtol=1e-5)
    np.testing.assert_allclose(misfit, [0, 2 / 1.05], rtol=1e-5)
