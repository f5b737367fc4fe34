import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from tests.corpora import planted, word


def corpus():
    frame = pd.DataFrame(planted([200, 200, 200, 8], length=60))
    frame.loc[0, "text"] = "这篇文章用的是另一种语言"
    frame.loc[1, "text"] = ""
    frame.loc[2, "text"] = frame["text"][3]
    return frame


def test_a_foreign_topic_is_flagged_with_its_own_terms(run_on):
    frame = corpus()

    found, summary, _ = run_on(frame[["text"]])

    foreign = found[frame["label"] == 3]
    assert foreign["is_anomaly"].all()
    assert summary["anomalies"] <= 20
    foreign_words = {word(number) for number in range(800, 900)}
    assert all(foreign_words & set(reason.replace(",", "").split()) for reason in foreign["reason"])
    assert found["is_anomaly"][0]
    assert "语言" in found["reason"][0]
    assert found["skip_reason"][1] == "empty"
    assert found["duplicate_group"][2] == found["duplicate_group"][3]


def test_executors_and_predict_give_the_same_scores(run_on, tmp_path):
    frame = corpus().rename(columns={"text": "words"})
    fitted, _, _ = run_on(frame, "--text-column", "words")

    spread, _, _ = run_on(frame[::-1], "--text-column", "words", "--driver-rows", 0, name="spread")
    again, _, _ = run_on(frame[600:], "--model", tmp_path / "run", job="predict", name="again")

    pd.testing.assert_frame_equal(spread, fitted, rtol=1e-4)
    compared = ["cluster", "score", "is_anomaly", "reason"]
    pd.testing.assert_frame_equal(again[compared], fitted[compared][600:], check_dtype=False, rtol=1e-4)


def test_embeddings_give_the_score_and_the_text_gives_the_words(run_on):
    frame, random = pd.DataFrame(planted([150, 150])), np.random.default_rng(0)
    vectors = random.normal(size=(2, 16))[frame["label"]] + random.normal(0, 0.2, (300, 16))
    vectors[:4] = random.normal(size=(4, 16))

    found, summary, _ = run_on(frame.assign(vector=list(vectors)), "--vector-column", "vector")

    assert roc_auc_score(frame.index < 4, found["score"]) == 1
    assert found["reason"][:4].str.startswith("unusual terms: ").all()
    assert summary["anomalies"] <= 8
