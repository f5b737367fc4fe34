"""Inputs for the report, shaped as each job gives them."""

import json

import numpy as np
import pyarrow as pa
from selectolax.lexbor import LexborHTMLParser

from clustlib.engine import columns
from clustlib.engine.rows import Rows

# Short enough to survive every label's clipping, and meaningful to HTML, Jinja and Plotly.
MARKUP = "<b>&lt;%{x}"
SCRIPT = '</script><script>window.ran=1</script><!-- "{{7*7}}" <a href="#">link</a>'


def summary(job="fcm", **own):
    settings = {"input": "data/news.csv"}
    return {"job": job, "rows": 100, "skipped": {}, "clusters": 3, "warnings": [], "settings": settings} | own


def topic(id_, size, keywords, excerpts=("some text",), **own):
    examples = [{"id": f"d{id_}-{place}", "excerpt": text} for place, text in enumerate(excerpts)]
    named = {"cluster": id_, "name": ", ".join(keywords[:3]), "size": size, "unique_size": size}
    return named | {"keywords": keywords, "examples": examples} | own


def sample_of(clusters, dimensions=8):
    """A tight blob of points for each cluster, with as many as its size and its first example's text."""
    rng = np.random.default_rng(0)
    indices = np.repeat(np.arange(len(clusters)), [cluster["size"] for cluster in clusters])
    points = rng.normal(size=(len(clusters), dimensions))[indices]
    points += 0.05 * rng.normal(size=points.shape)
    table = {
        columns.ID: [clusters[place]["examples"][0]["id"] for place in indices],
        columns.CLUSTER: [clusters[place]["cluster"] for place in indices],
        columns.EXCERPT: [clusters[place]["examples"][0]["excerpt"] for place in indices],
    }
    return Rows(pa.table(table), points.astype(np.float32))


def windows(*rows):
    """Rows of a stream's `topics/`, from (window, cluster, size)."""
    return pa.Table.from_pylist(
        [
            {"window_start": window} | topic(id_, size, [f"topic{id_}", f"window{window}"])
            for window, id_, size in rows
        ]
    )


def scores(*top):
    histogram = {"edges": [0.25, 0.5, 1, 2, 4], "counts": [60, 40 - len(top), 0, len(top)]}
    return {"anomalies": len(top), "threshold": 1.0, "score_histogram": histogram, "top_anomalies": list(top)}


def texts(page, selector):
    return [" ".join(node.text().split()) for node in LexborHTMLParser(page).css(selector)]


def charts(page):
    return json.loads(LexborHTMLParser(page).css_first("#data").text())["charts"]
