"""NMI of fcm and swarm with their defaults, on the labelled corpora and on class subsets.

python scripts/benchmarks/quality.py [corpora] [subtopics] [subsets] [swarm] [small] [features] [beyond]

`beyond` needs the extra `encoder`, and runs only when it is named.
"""

import contextlib
import io
import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import ENCODER, FINE, SCRATCH, SIX, nmi, read_corpus, report
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

from clustlib.cli.main import main
from clustlib.engine import columns
from clustlib.engine.blocks import LocalBlocks
from clustlib.methods.topics.encoder import sample_corpus
from clustlib.settings.text import SpaceSettings

RUN = SCRATCH / "quality-run"
FCM_HEADER = ("classes", "NMI, count given", "NMI, count found", "count found")


def run(job, rows, *flags, output=RUN):
    """A real command, in this process so that the JVM starts once. The labels stay out of its input."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    source = SCRATCH / "quality-input.parquet"
    pq.write_table(pa.Table.from_pylist(rows).select(["id", "text"]), source)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as said:
        if main(list(map(str, [job, "--input", source, "--output", output, "--overwrite", *flags]))):
            sys.exit(said.getvalue())
    return json.loads((output / "summary.json").read_text(encoding="utf-8"))


def scored(job, rows, *flags):
    count = run(job, rows, *flags)["clusters"]
    return nmi(rows, RUN / "assignments"), count


def classes(rows):
    return sorted({row["label"] for row in rows})


def labels_in(name, rows):
    """The last run's; the skipped rows are one more cluster."""
    found = column(name)
    return np.array([-1 if found[row["id"]] is None else found[row["id"]] for row in rows]) + 1


def levels(job, rows, *flags):
    """NMI rewards many clusters, so the subtopics are judged by AMI."""
    summary, truth = run(job, rows, *flags), [row["label"] for row in rows]
    fine = adjusted_mutual_info_score(truth, labels_in("subtopic", rows))
    return nmi(rows, RUN / "assignments"), summary["clusters"], fine, summary["subtopics"]


def both_levels(job, names, *flags):
    header = (f"{' '.join([job, *map(str, flags)])}: NMI", "topics", "AMI", "subtopics")
    report(header, ((name, read_corpus(name)) for name in names), lambda rows: levels(job, rows, *flags))


def fcm_both_ways(rows):
    count = len(classes(rows))
    return count, scored("fcm", rows, "--clusters", count)[0], *scored("fcm", rows)


def corpora():
    report(FCM_HEADER, ((name, read_corpus(name)) for name in SIX), fcm_both_ways)
    report(FCM_HEADER, [("stream_news", read_corpus("stream_news"))], fcm_both_ways)


def subtopics():
    for job in ("fcm", "swarm"):
        both_levels(job, SIX)
        both_levels(job, FINE)


def beyond(name="baidu_titles_2013"):
    """The encoder's gain for the rows of the sample, which it read, and for the others."""
    rows, scores = read_corpus(name), []
    truth = np.array([row["label"] for row in rows])
    table = pa.table({columns.ID: [row["id"] for row in rows], columns.TEXT: [row["text"] for row in rows]})
    sample = sample_corpus(LocalBlocks([table]), SpaceSettings())[1]
    read = np.isin([row["id"] for row in rows], sample.table[columns.ID].to_pylist())
    for flags in ([], ["--encoder", ENCODER]):
        run("fcm", rows, *flags)
        measures = {"cluster": normalized_mutual_info_score, "subtopic": adjusted_mutual_info_score}
        found = [(labels_in(level, rows), measure) for level, measure in measures.items()]
        scores.append(
            [measure(truth[own], labels[own]) for labels, measure in found for own in (read, ~read)]
        )
    header = ("NMI, sample", "NMI, others", "AMI, sample", "AMI, others")
    report(header, zip((f"{name}, words", f"{name}, encoder"), scores, strict=True), tuple)


def subsets():
    """Random classes of each corpus, on which no default was chosen."""
    rng = np.random.default_rng(2027)

    def drawn():
        for name, counts in {
            "sogou_reduced": (2, 5),
            "20ng": (2, 4, 8),
            "bbc": (2, 3),
            "thucnews_titles": (3, 6),
        }.items():
            rows = read_corpus(name)
            for count in counts:
                kept = set(rng.choice(classes(rows), count, replace=False))
                yield name, [row for row in rows if row["label"] in kept]

    report(FCM_HEADER, drawn(), fcm_both_ways)


def swarm():
    """What the fish add: the same run with and without their moves."""
    for names in (SIX, FINE):
        both_levels("swarm", names, "--iterations", 0)
        both_levels("swarm", names)


def small():
    """The best subtopic's F1 for a class cut to 1.5% of the corpus."""

    def cut():
        for name in ("bbc", "sogou_reduced"):
            rows = read_corpus(name)
            for label in classes(rows):
                others = [row | {"label": False} for row in rows if row["label"] != label]
                own = [row | {"label": True} for row in rows if row["label"] == label]
                picked = np.random.default_rng(1).permutation(len(own))[: round(0.015 * len(others))]
                yield f"{name} {label}", others + [own[place] for place in picked]

    def best_f1(job, rows):
        run(job, rows)
        clusters, truth = labels_in("subtopic", rows), np.array([row["label"] for row in rows])
        return (2 * np.bincount(clusters, truth) / (np.bincount(clusters) + truth.sum())).max()

    report(("swarm", "fcm"), cut(), lambda rows: (best_f1("swarm", rows), best_f1("fcm", rows)))


def column(name):
    table = pq.read_table(RUN / "assignments")
    return dict(zip(table["id"].to_pylist(), table[name].to_pylist(), strict=True))


def novelty(rows, label):
    rng = np.random.default_rng(0)
    fitted = [row["label"] != label and rng.random() < 0.7 for row in rows]
    run(
        "fcm", [row for row, used in zip(rows, fitted, strict=True) if used], output=SCRATCH / "quality-model"
    )
    unseen = [row for row, used in zip(rows, fitted, strict=True) if not used]
    run("predict", unseen, "--model", SCRATCH / "quality-model")
    novel = column("is_novel")
    held, rest = (
        np.mean([bool(novel[row["id"]]) for row in unseen if (row["label"] == label) == own])
        for own in (True, False)
    )
    return held, rest, held / rest


def kept_ids(rows):
    half = [rows[place] for place in np.random.default_rng(0).permutation(len(rows))[: len(rows) // 2]]
    shares = []
    for job in ("fcm", "swarm"):
        run(job, half, output=SCRATCH / "quality-model")
        before = pq.read_table(SCRATCH / "quality-model" / "assignments").to_pydict()
        run(job, rows, "--previous", SCRATCH / "quality-model" / "model")
        for level in ("cluster", "subtopic"):
            after = column(level)
            shares.append(
                np.mean([after[id_] == own for id_, own in zip(before["id"], before[level], strict=True)])
            )
    return shares


def reposts(rows):
    """A copy of every tenth text, with 5% of its words replaced by other words of the corpus."""
    import rjieba

    rng, originals = np.random.default_rng(0), list({row["text"]: row for row in rows}.values())
    pool = [word for row in originals[::20] for word in rjieba.cut(row["text"]) if word.isalpha()]
    copies = []
    for row in originals[::10]:
        words = rjieba.cut(row["text"])
        text = "".join(
            pool[rng.integers(len(pool))] if w.isalpha() and rng.random() < 0.05 else w for w in words
        )
        copies.append({"id": f"copy {row['id']}", "text": text})
    run("vectorize", originals + copies)
    groups, members = column("duplicate_group"), {}
    texts = {
        row["id"]: set(filter(str.isalnum, rjieba.cut(row["text"].lower()))) for row in originals + copies
    }
    for id_, group in groups.items():
        members.setdefault(group, []).append(id_)
    recall = np.mean([groups[c["id"]] is not None and groups[c["id"]] == groups[c["id"][5:]] for c in copies])
    # The corpora have near copies of their own, so a flag is right if its group holds a mostly equal text.
    right = [
        any(len(texts[a] & texts[b]) >= 0.6 * len(texts[a] | texts[b]) for b in ids if b != a)
        for group, ids in members.items()
        if group is not None
        for a in ids
    ]
    return recall, np.mean(right)


def features():
    named = [
        (name, read_corpus(name)) for name in ("sogou_reduced", "bbc", "thucnews_titles", "weibo_4class")
    ]
    report(("repost recall", "precision"), named, reposts)
    report(("fcm keeps topics", "subtopics", "swarm keeps topics", "subtopics"), named, kept_ids)
    sogou = named[0][1]
    report(
        ("novel, held-out class", "novel, others", "ratio"),
        ((c, c) for c in classes(sogou)),
        lambda c: novelty(sogou, c),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (corpora, subtopics, subsets, swarm, small, features)}
    for name in sys.argv[1:] or parts:
        (parts | {"beyond": beyond})[name]()
