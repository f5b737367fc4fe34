"""Writes an archive of small runs with the clustlib in the current folder: write.py ARCHIVE.zip.

Run it in a checkout of a release, with that checkout on PYTHONPATH. The texts are model-written or generated.
"""

import csv
import os
import sys
import tempfile
import zipfile
from pathlib import Path

from clustlib.cli.main import main
from tests.corpora import write_jsonl
from tests.streams import day

archive = Path(sys.argv[1]).resolve()
with open("conf/demo/news.csv", encoding="utf-8-sig") as file:
    news = [{"id": str(n), "text": row["text"]} for n, row in enumerate(csv.DictReader(file))]
sales = [
    {"id": n, "price": 900 if n == 77 else 50 + n * 7 % 23, "units": 10 + n * 5 % 13, "shop": "abc"[n % 3]}
    | {"phone": f"1380013{8000 + n % 20}"}
    for n in range(200)
]
undated = [{"id": "undated", "time": "soon", "text": "comet", "label": 9}]
inputs = {
    "news": news[::2],
    "more-news": news[1::4],
    "sales": sales,
    "more-sales": [*sales[70:80], sales[0] | {"shop": "z"}, sales[1] | {"phone": "13912345678"}],
    "days": day(1, [20, 20]) + day(2, [0, 20, 20]) + undated,
    "third-day": day(3, [10, 20]),
}
small = ["--vocabulary-size", "300"]
timed = ["--time-column", "time", "--keep-columns", "label"]
runs = [
    ("fcm", "fcm", "news", "more-news", small),
    ("swarm", "swarm", "news", "more-news", small),
    ("vectorize", "vectorize", "news", "more-news", small),
    ("texts", "anomalies", "news", "more-news", ["--text-column", "text", *small]),
    ("table", "anomalies", "sales", "more-sales", []),
    ("stream", "stream", "days", None, timed),
    ("stream", "stream", "third-day", "days", timed),
    ("counted", "stream", "days", "third-day", ["--window-size", "30"]),
]
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name, rows in inputs.items():
        write_jsonl(Path(f"{name}.jsonl"), rows)
    for name, job, fitted, later, flags in runs:
        assert main([job, "--input", f"{fitted}.jsonl", "--output", name, *flags]) == 0
        if later:
            predict = ["--model", name, "--input", f"{later}.jsonl", "--output", f"predicted-{name}"]
            assert main(["predict", *predict]) == 0
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in sorted(Path().rglob("*")):
            wanted = "assignments" in path.parts or not path.parts[0].startswith("predicted-")
            if path.is_file() and wanted and path.name != "report.html":
                packed.write(path)
