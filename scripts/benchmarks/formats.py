"""Whole-process time of `clustlib fcm` on the same 50,000 documents in each format, against Parquet.

Run it on a quiet machine: python scripts/benchmarks/formats.py
"""

import csv
import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from common import CLUSTLIB, SCRATCH, clusters_by_id, enlarged, timed
from sklearn.metrics import adjusted_rand_score

DOCUMENTS = 50_000
MOST_RATIO = 2
FOLDER = SCRATCH / "formats"
INPUTS = {"Parquet": "news.parquet", "CSV": "news.csv", "JSON Lines": "news.jsonl", "50,000 files": "news"}


def write_inputs():
    if (FOLDER / "_SUCCESS").exists():
        return
    texts = pq.read_table(enlarged(times=3), columns=["text"])["text"][:DOCUMENTS].to_pylist()
    # The readers turn every line end into \n; Parquet must hold the same texts.
    rows = [
        {"id": f"{number % 20}/{number}.txt", "text": text.replace("\r\n", "\n").replace("\r", "\n")}
        for number, text in enumerate(texts)
    ]
    for row in rows:
        path = FOLDER / "news" / row["id"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(row["text"], encoding="utf-8")
    pq.write_table(pa.Table.from_pylist(rows), FOLDER / "news.parquet", row_group_size=5000)
    with open(FOLDER / "news.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text"])
        writer.writeheader()
        writer.writerows(rows)
    with open(FOLDER / "news.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (FOLDER / "_SUCCESS").touch()


def main():
    write_inputs()
    print("| Input | Seconds | Against Parquet | Driver MB | ARI with Parquet's clusters |")
    print("|---|---|---|---|---|")
    seconds, clusters = [], []
    for name, path in INPUTS.items():
        timing = timed(
            [*CLUSTLIB, "fcm", "--input", FOLDER / path, "--output", FOLDER / "run", "--overwrite"]
        )
        seconds.append(timing.seconds)
        clusters.append(
            [cluster for _, cluster in sorted(clusters_by_id(FOLDER / "run/assignments").items())]
        )
        ratio, agreement = seconds[-1] / seconds[0], adjusted_rand_score(clusters[0], clusters[-1])
        print(
            f"| {name} | {timing.seconds:.1f} | {ratio:.2f} | {timing.driver_megabytes} | {agreement:.3f} |",
            flush=True,
        )
    if max(seconds) > MOST_RATIO * seconds[0]:
        sys.exit(f"A format took over {MOST_RATIO} times as long as Parquet.")


if __name__ == "__main__":
    main()
