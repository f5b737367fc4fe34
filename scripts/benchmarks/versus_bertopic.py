"""BERTopic beside fcm, by words alone and with the same encoder, on every labelled corpus. No count is given.

python scripts/benchmarks/versus_bertopic.py [bertopic] [words] [encoder] [CORPUS ...]

It needs `pip install bertopic ".[encoder]"`. BERTopic has its defaults, and its outliers are then placed by
their embeddings, which raises its scores. It has one level, which is scored as topics and as subtopics.
"""

import sys

import numpy as np
from common import ENCODER, FINE, SCRATCH, SIX, read_corpus, report
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score


def embeddings(name, texts):
    """Read as clustlib reads them: the first 96 tokens. They are kept, since they take most of the time."""
    file = SCRATCH / f"encoded-{name}.npy"
    if not file.exists():
        from clustlib.methods.topics.encoder import encode, load_encoder

        SCRATCH.mkdir(parents=True, exist_ok=True)
        np.save(file, encode(load_encoder(ENCODER), texts))
    return np.load(file)


def bertopic(name):
    from bertopic import BERTopic

    rows = read_corpus(name)
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
    vectors, model = embeddings(name, texts), BERTopic(language="multilingual")
    model.language = None  # or it would load an encoder that it has no use for
    model.umap_model.random_state = 0
    found = np.array(model.fit_transform(texts, vectors)[0])
    outliers = np.mean(found < 0)
    if outliers:
        found = model.reduce_outliers(texts, found.tolist(), strategy="embeddings", embeddings=vectors)
    scores = normalized_mutual_info_score(labels, found), adjusted_mutual_info_score(labels, found)
    return *scores, len(set(found)), outliers


if __name__ == "__main__":
    parts = ("bertopic", "words", "encoder")
    chosen = [part for part in parts if part in sys.argv] or parts
    names = [name for name in sys.argv[1:] if name not in parts] or [*SIX, *FINE]
    if "bertopic" in chosen:
        report(("BERTopic's NMI", "AMI", "topics", "outliers"), zip(names, names, strict=True), bertopic)
    for part, flags in {"words": [], "encoder": ["--encoder", ENCODER]}.items():
        if part in chosen:
            from quality import both_levels

            both_levels("fcm", names, *flags)
