"""A stream's state and updates as plain arrays, to the last bit."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from clustlib.io.models import Saved, json_bytes
from clustlib.kernels.arrays import Array
from clustlib.methods.stream.state import State, Update
from clustlib.text.glossary import Glossary
from clustlib.text.vocabulary import Vocabulary


def saved_state(state: State) -> Saved:
    arrays = Vocabulary(state.terms, None).to_arrays() | {
        "frequencies": state.frequencies,
        "topics": state.topics,
    }
    metadata = {"documents": state.documents, "next_id": state.next_id}
    return Saved(metadata, arrays | _saved_glossaries([state.glossary])) | Saved.of_sparse(
        "centres", state.centres
    )


def restored_state(saved: Saved) -> State:
    frequencies = saved.arrays["frequencies"]
    return State(
        terms=Vocabulary.from_arrays(saved.arrays).terms[: len(frequencies)],
        frequencies=frequencies,
        documents=saved.metadata["documents"],
        topics=saved.arrays["topics"],
        centres=saved.sparse("centres"),
        next_id=saved.metadata["next_id"],
        glossary=_restored_glossaries(saved, 1)[0],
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
    arrays |= _saved_glossaries([each.glossary for each in updates])
    return Saved({}, arrays | {"heads": np.array(heads, np.int64)} | Vocabulary(terms, None).to_arrays())


def restored_updates(saved: Saved) -> list[Update]:
    arrays, terms = saved.arrays, Vocabulary.from_arrays(saved.arrays).terms
    updates, starts = [], np.zeros(3, np.int64)
    heads = arrays["heads"].tolist()
    for (window, documents, *counts), glossary in zip(
        heads, _restored_glossaries(saved, len(heads)), strict=True
    ):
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
        updates.append(Update(window, terms[by_term], frequencies, documents, ids, sizes, sums, glossary))
    return updates


def _saved_glossaries(glossaries: list[Glossary]) -> dict[str, Array]:
    return {"glossaries": np.frombuffer(json_bytes([each.to_json() for each in glossaries]), np.uint8)}


def _restored_glossaries(saved: Saved, count: int) -> list[Glossary]:
    if "glossaries" not in saved.arrays:  # formats 1 and 2
        return [Glossary()] * count
    return list(map(Glossary.from_json, json.loads(saved.arrays["glossaries"].tobytes())))
