"""The chain without Spark."""

import tomllib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from clustlib.errors import InputError
from clustlib.methods.stream.chain import take_step, tracker_params
from clustlib.methods.stream.saving import restored_state, restored_updates, saved_state, saved_updates
from clustlib.methods.stream.state import State
from clustlib.methods.stream.window_matrix import grouped, window_matrix
from clustlib.settings.stream import StreamSettings
from tests.corpora import planted, word

PUBLISHED = tomllib.loads((Path(__file__).parents[3] / "conf/published/stream.toml").read_text())


def advance(state, window, texts, settings):
    """The next state, the window's update, and each text's topic id."""
    counter = CountVectorizer()
    counts = sparse.csr_array(counter.fit_transform(texts).astype(np.uint16))
    matrix, distinct = window_matrix(counts, pa.array(counter.get_feature_names_out(), pa.string()))
    matrix = grouped(matrix, tracker_params(settings)) if settings.carry == "centres" else matrix
    step = take_step(state, window, matrix, settings)
    return (
        step.opened.closed(step.update, step.indices, settings),
        step.update,
        step.update.ids[step.topic_of[distinct]],
    )


def texts_of(sizes, seed, **shape):
    return [row["text"] for row in planted(sizes, seed, **shape)]


def plain_propagation(similarities):
    """Frey and Dueck's updates on a dense matrix that has the preference on its diagonal."""
    count = len(similarities)
    own, responsibility, availability = np.eye(count, dtype=bool), 0, 0
    for _ in range(200):
        offers = availability + similarities
        rivals = np.where(own[None], -np.inf, offers[:, None, :]).max(axis=2)
        responsibility = 0.8 * responsibility + 0.2 * (similarities - rivals)
        support = np.where(own, 0, np.maximum(responsibility, 0))
        from_others = np.minimum(0, responsibility.diagonal() + support.sum(axis=0) - support)
        availability = 0.8 * availability + 0.2 * np.where(own, support.sum(axis=0), from_others)
    exemplars = np.flatnonzero((availability + responsibility).diagonal() > 0)
    found = exemplars[similarities[:, exemplars].argmax(axis=1)]
    found[exemplars] = exemplars
    return found


@pytest.mark.parametrize("attraction", [0.1, 0.6])
def test_the_published_form_follows_a_plain_transcription(attraction):
    settings = StreamSettings(window_size=1, **PUBLISHED | {"attraction": attraction})
    windows = [texts_of([9, 8, 7], seed, own_terms=20, shared_terms=60) for seed in range(3)]
    counter = CountVectorizer().fit([text for texts in windows for text in texts])
    state, carried, frequencies, documents = State(), np.zeros((0, len(counter.vocabulary_))), 0, 0
    for window, texts in enumerate(windows):
        counts = counter.transform(texts).toarray()
        frequencies, documents = 0.9 * frequencies + (counts > 0).sum(axis=0), 0.9 * documents + len(texts)
        points = np.vstack([carried, np.where(counts > 0, 1 + np.log(np.maximum(counts, 1)), 0)])
        unit = normalize(points * (1 + np.log((1 + documents) / (1 + frequencies))))
        similarities = unit @ unit.T * np.repeat([1 + attraction, 1], [len(carried), len(texts)])
        np.fill_diagonal(similarities, np.median(similarities[~np.eye(len(points), dtype=bool)]) / 2)
        expected = plain_propagation(similarities)[len(carried) :]
        carried = points[np.unique(expected)]

        state, _, found = advance(state, window, texts, settings)
        assert adjusted_rand_score(expected, found) == 1
        assert len(state.topics) == len(carried)


def test_the_published_form_refuses_too_many_pairs():
    with pytest.raises(InputError, match="at most 3,000"):
        advance(State(), 0, list(map(word, range(3001))), StreamSettings(window_size=1, **PUBLISHED))


@pytest.mark.parametrize("carry", ["centres", "exemplars"])
def test_a_snapshot_and_the_saved_updates_give_the_later_state_to_the_last_bit(carry):
    settings, states, updates = StreamSettings(window_size=1, carry=carry, vocabulary_size=400), [State()], []
    for window in range(5):
        state, update, _ = advance(states[-1], window, texts_of([0] * window + [15, 15], window), settings)
        states.append(state)
        updates.append(update)
    replayed = restored_state(saved_state(states[2]))
    for update in restored_updates(saved_updates(updates))[2:]:
        replayed = replayed.after(update, settings)
    assert saved_state(replayed).metadata == saved_state(states[-1]).metadata
    np.testing.assert_equal(saved_state(replayed).arrays, saved_state(states[-1]).arrays)


def test_the_state_stays_bounded_and_keeps_the_lasting_topic_as_new_words_pour_in():
    settings, state, lasting = (
        StreamSettings(window_size=1, vocabulary_size=500, max_topics=25),
        State(),
        set(),
    )
    for window in range(40):
        passing = [
            " ".join(word(1000 + 100 * window + 4 * text + at) for at in range(4)) for text in range(20)
        ]
        steady = texts_of([10], window, length=10, own_terms=8, shared_terms=8)
        state, _, found = advance(state, window, steady + passing, settings)
        lasting |= set(found[:10])
        assert len(state.terms) <= 500
        assert len(state.topics) <= 25
    assert len(lasting) == 1


def test_a_faint_topic_retires_and_its_id_is_not_used_again():
    settings = StreamSettings(window_size=1)
    state, _, (first,) = advance(State(), 0, ["comet telescope"], settings)
    for window in range(1, 32):
        state, _, (other,) = advance(state, window, ["harvest wheat"], settings)
    assert state.topics["id"].tolist() == [other]
    assert advance(state, 32, ["comet telescope"], settings)[2][0] not in (first, other)
