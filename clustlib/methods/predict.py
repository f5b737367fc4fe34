"""New rows through a saved model of any kind."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from clustlib.engine.frames import Feed
from clustlib.engine.progress import stage
from clustlib.errors import InputError
from clustlib.methods.model import Fit, Model
from clustlib.methods.tally import Tally, take_tally
from clustlib.text.duplicates import tables_with_duplicates


@contextmanager
def predict_rows(feed: Feed, model: Model, driver_rows: int) -> Iterator[Fit]:
    with ExitStack() as caches:
        with stage("predict"):
            assignments = caches.enter_context(feed.blocks(driver_rows).map(model.predict).cached())
            if model.inputs.text:
                assignments = caches.enter_context(tables_with_duplicates(assignments).cached())
            tally = take_tally(assignments)
        if tally.skipped["empty"] + tally.skipped["malformed"] == tally.rows:
            raise InputError("No row is usable: all are empty or malformed. Check the input's columns.")
        recounted = [cluster | tally.size_entries(cluster["cluster"]) for cluster in model.clusters]
        recounted.sort(key=lambda cluster: -cluster["size"])
        yield Fit(model, assignments, tally, recounted, _summary(model, tally))


def _summary(model: Model, tally: Tally) -> dict[str, Any]:
    summary: dict[str, Any] = {"model": model.kind}
    if "is_novel" in model.schema.names:
        judged = sum(tally.sizes.values()) + tally.skipped["no_known_terms"]
        novel = tally.flagged["is_novel"]
        summary |= {"novel": novel, "novel_share": round(novel / max(1, judged), 4)}
    if "is_anomaly" in model.schema.names:
        summary["anomalies"] = tally.flagged["is_anomaly"]
    return summary
