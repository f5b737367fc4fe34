"""A stream's report, which also looks back over the windows of earlier calls."""

from typing import Any

import pyarrow as pa

from clustlib.engine import columns
from clustlib.engine.rows import Rows
from clustlib.engine.tables import conformed
from clustlib.kernels.sparse import scaled, unit_rows
from clustlib.methods.model import Fit
from clustlib.methods.stream.model import StreamModel
from clustlib.methods.stream.topic_rows import topics_schema
from clustlib.report.history import WINDOW_COLUMNS, topic_history
from clustlib.report.page import report_page
from clustlib.runs.stream.folder import StreamFolder
from clustlib.settings.stream import StreamSettings

# Bounded, so that a call costs the same in a stream's third year as in its second month.
_MOST_FILES, _ENOUGH_ROWS = 31, 100_000


def stream_page(folder: StreamFolder, fit: Fit, summary: dict[str, Any], settings: StreamSettings) -> str:
    assert isinstance(fit.model, StreamModel)
    state = fit.model.state
    centres = Rows(
        pa.table({columns.CLUSTER: state.topics["id"]}), unit_rows(scaled(state.centres, state.idf))
    )
    history = topic_history(_recent_topics(folder, settings), fit.clusters, settings.show)
    return report_page(summary, fit.clusters, centres, history)


def _recent_topics(folder: StreamFolder, settings: StreamSettings) -> pa.Table:
    """The latest rows of `topics/`, as they will be once this call commits."""
    parts = sorted((part for part in folder.parts if part.has_topics), key=lambda part: -part.last)
    tables = [topics_schema(settings).empty_table().select(WINDOW_COLUMNS)]
    for part in parts[:_MOST_FILES]:
        tables.append(conformed(folder.topics(part, WINDOW_COLUMNS), tables[0].schema))
        if sum(map(len, tables)) >= _ENOUGH_ROWS:
            break
    return pa.concat_tables(tables)
