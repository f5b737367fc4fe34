"""A stream's report, which also looks back over the windows of earlier calls."""

import io
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clustlib.engine import columns
from clustlib.engine.rows import Rows
from clustlib.kernels.sparse import scaled, unit_rows
from clustlib.methods.model import Fit
from clustlib.methods.stream.model import StreamModel
from clustlib.methods.stream.topics import topics_schema
from clustlib.report.history import WINDOW_COLUMNS, topic_history
from clustlib.report.page import report_page
from clustlib.runs.stream_folder import TOPICS, StreamFolder
from clustlib.settings.stream import StreamSettings

# Bounded, so that a call costs the same in a stream's third year as in its second month.
_MOST_FILES, _ENOUGH_ROWS = 31, 100_000


def stream_report(folder: StreamFolder, fit: Fit, summary: dict[str, Any], settings: StreamSettings) -> str:
    assert isinstance(fit.model, StreamModel)
    state = fit.model.state
    centres = Rows(
        pa.table({columns.CLUSTER: state.topics["id"]}), unit_rows(scaled(state.centres, state.idf))
    )
    history = topic_history(_recent_topics(folder, settings), fit.clusters, settings.show)
    return report_page(summary, fit.clusters, centres, history)


def _recent_topics(folder: StreamFolder, settings: StreamSettings) -> pa.Table:
    """The latest rows of `topics/`, as they will be once this call commits."""
    staged = set((folder.staged / TOPICS).names())
    names = [f"{part.name}.0.parquet" for part in reversed(folder.parts) if part.has_updates]
    tables = [topics_schema(settings).empty_table().select(WINDOW_COLUMNS)]
    for name in names[:_MOST_FILES]:
        file = (folder.staged if name in staged else folder.target) / TOPICS / name
        content = pq.ParquetFile(io.BytesIO(file.read_bytes()))
        tables.append(content.read(WINDOW_COLUMNS, use_threads=False))
        if sum(map(len, tables)) >= _ENOUGH_ROWS:
            break
    return pa.concat_tables(tables)
