"""A stream's state and updates as plain arrays, to the last bit."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from clustlib.io.models import Saved
from clustlib.methods.stream.state import State, Update
from clustlib.text.vocabulary import Vocabulary


def saved_state(state: State) -> Saved:
    arrays = Vocabulary(state.terms, None).to_arrays() | {
        "frequencies": state.frequencies,
        "topics": state.topics,
    }
    metadata = {"documents": state.documents, "next_id": state.next_id}
    return Saved(metadata, arrays) | Saved.of_sparse("centres", state.centres)


def restored_state(saved: Saved) -> State:
    frequencies = saved.arrays["frequencies"]
    return State(
        terms=Vocabulary.from_arrays(saved.arrays).terms[: len(frequencies)],
        frequencies=frequencies,
        documents=saved.metadata["documents"],
        topics=saved.arrays["topics"],
        centres=saved.sparse("centres"),
        next_id=saved.metadata["next_id"],
    )


def saved_updates(updates: Sequence[Update]) -> Saved:
    """Laid end to end, since a thousand small windows must not take thousands of files."""
    heads = [(each.window, each.documents, len(each.terms), len(each.ids), each.sums.nnz) for each in updates]
    terms = pa.concat_arrays([each.terms for each in updates])
    parts = {
        "frequencies": [each.frequencies.astype(np.float32) for each in updates],
        "ids": [each.ids for each in updates],
        "sizes": [each.sizes for each in updates],
        "lengths": [np.diff(each.sums.indptr) for each in updates],
        "places": [each.sums.indices for each in updates],
        "values": [each.sums.data for each in updates],
    }
    arrays = {name: np.concatenate(values) for name, values in parts.items()}
    return Saved({}, arrays | {"heads": np.array(heads, np.int64)} | Vocabulary(terms, None).to_arrays())


def restored_updates(saved: Saved) -> list[Update]:
    arrays, terms = saved.arrays, Vocabulary.from_arrays(saved.arrays).terms
    updates, starts = [], np.zeros(3, np.int64)
    for window, documents, *counts in arrays["heads"].tolist():
        by_term, by_topic, by_entry = map(slice, starts.tolist(), (starts + counts).tolist())
        starts += counts
        pointers = np.cumsum([0, *arrays["lengths"][by_topic]], dtype=np.int32)
        entries = (arrays["values"][by_entry], arrays["places"][by_entry], pointers)
        sums = sparse.csr_array(entries, shape=(counts[1], counts[0]))
        frequencies, ids, sizes = (
            arrays["frequencies"][by_term],
            arrays["ids"][by_topic],
            arrays["sizes"][by_topic],
        )
        updates.append(Update(window, terms[by_term], frequencies, documents, ids, sizes, sums))
    return updates
