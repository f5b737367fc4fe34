"""`--encoder`: with a real small model where the extra is installed, and its kernels without one."""

import sys
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.metrics.pairwise import cosine_similarity

from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.kernels.latent import latent_coordinates
from clustlib.kernels.neighbours import nearest_dense
from clustlib.kernels.views import Teacher
from clustlib.methods.topics import encoder
from clustlib.settings.text import SpaceSettings
from tests.corpora import assignments, nmi, planted, read_json, sampled

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUBJECTS = [
    "doctor illness hospital medicine wound cure nurse",
    "car road lorry petrol engine tyre brake",
    "money salary price tax loan profit debt",
]
ROWS = [
    {"id": " ".join(words), "text": " ".join(words), "label": label}
    for label, subject in enumerate(SUBJECTS)
    for words in combinations(subject.split(), 4)
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("sentence_transformers", reason="the extra `encoder` is not installed")
    saved = tmp_path_factory.mktemp("encoder")
    encoder.load_encoder(MODEL).save(str(saved))
    return saved


def test_a_fit_shows_progress_and_predict_does_without_the_encoder(job, folder, monkeypatch):
    run, outcome = job("fcm", ROWS, "--encoder", folder)
    assert nmi(ROWS, run) == 1
    assert "encode: 100%" in outcome.err
    assert read_json(run / "summary.json")["encoder_weights"]["subtopics"] > 0.5
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert nmi(ROWS, job("predict", ROWS, "--model", run)[0]) == 1


def test_it_makes_better_subtopics_of_short_messages(job, folder, data):
    rows = sampled(data, "banking77", 1200)

    def score(*flags):
        found = assignments(job("fcm", rows, *flags)[0])
        return adjusted_mutual_info_score(
            [row["label"] for row in rows], [str(found[row["id"]]["subtopic"]) for row in rows]
        )

    assert score("--encoder", MODEL) > score() + 0.03


def test_it_joins_two_vocabularies_also_beyond_the_sample(job, monkeypatch):
    rows, rng = planted([150] * 6, shared_terms=50), np.random.default_rng(0)
    rows = [row | {"label": row["label"] // 2} for row in rows]
    meanings = {row["text"]: np.eye(16)[row["label"]] + rng.normal(0, 0.2, 16) for row in rows}
    monkeypatch.setattr(encoder, "load_encoder", str)
    monkeypatch.setattr(encoder, "encode", lambda _, texts: np.array([meanings[text] for text in texts], "f"))
    assert nmi(rows, job("fcm", rows, "--clusters", 3, "--anchors", 400, "--encoder", "mock")[0]) > 0.95


@pytest.mark.parametrize("name", ["swarm", "anomalies"])
def test_the_other_jobs_take_one_too(job, folder, name):
    run, outcome = job(name, [*ROWS, {"id": "null", "text": None}], "--encoder", folder)
    assert "encode: 100%" in outcome.err
    assert sum(row["cluster"] is not None for row in assignments(run).values()) == len(ROWS)


def test_a_folder_that_holds_no_model_gets_a_plain_message(job, folder, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "could not be loaded" in job("fcm", ROWS, "--encoder", tmp_path / "empty", status=2)[1].err


def test_without_the_extra_the_message_says_what_to_install(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "clustlib[encoder]" in job("fcm", ROWS, "--encoder", MODEL, status=2)[1].err
    assert "Give one" in job("fcm", ROWS, "--encoder", MODEL, "--space", "terms", status=2)[1].err


def test_it_reads_the_sample_alone_and_each_text_for_its_own_row(monkeypatch):
    texts, read = [row["text"] for row in planted([100, 100], length=8)], []
    monkeypatch.setattr(encoder, "load_encoder", str)
    monkeypatch.setattr(encoder, "encode", lambda _, own: read.extend(own) or np.ones((len(own), 2)))
    table = pa.table({columns.ID: [str(n % 7) for n in range(200)], columns.TEXT: texts})
    tables = LocalBlocks([table[:120], table[120:]])
    _, sample = encoder.sample_corpus(tables, SpaceSettings(encoder="any", anchors=50))
    assert read == sample.table[columns.EXCERPT].to_pylist()
    assert len(read) == 50


def test_the_weight_follows_what_the_encoder_knows():
    rng, rows = np.random.default_rng(0), planted([100] * 6, shared_terms=50)
    terms = sparse.csr_array(TfidfVectorizer(dtype=np.float32).fit_transform(row["text"] for row in rows))
    labels, noise = np.array([row["label"] for row in rows]), rng.normal(0, 0.3, (600, 32))

    def taught(signal):
        return Teacher.weighed((signal + noise).astype("f"), terms, latent_coordinates(terms, 50, 0))

    meanings = rng.normal(size=(6, 32))
    ignorant, agreeing, bridging = map(taught, (0, meanings[labels], meanings[labels // 3]))
    assert max(ignorant.topic_weight, ignorant.subtopic_weight, agreeing.topic_weight) < 0.1
    assert min(agreeing.subtopic_weight, bridging.topic_weight, bridging.subtopic_weight) > 0.5


def test_blended_neighbours_are_those_of_the_joined_rows():
    joined = np.random.default_rng(0).random((40, 12), np.float32)
    joined /= np.linalg.norm(joined, axis=1, keepdims=True)
    found = nearest_dense(joined[:, :5], 3, sparse.csr_array(joined[:, 5:]))
    expected = np.argsort(-cosine_similarity(joined), axis=1)[:, 1:4]
    assert (np.sort(found.indices.reshape(-1, 3)) == np.sort(expected)).all()
