"""What a stream remembers between windows, and how a window changes it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from clustlib.engine.strings import indices_in
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import group_sums, kept_indices, renumbered, scaled, top_per_row
from clustlib.kernels.tracking import flattening
from clustlib.methods.stream.window_matrix import heaviest
from clustlib.settings.stream import StreamSettings
from clustlib.text.glossary import Glossary
from clustlib.text.vocabulary import inverse_frequencies

CENTRE_TERMS = 100  # the heaviest; they bound the state, whatever the vocabulary
_FAINT = 0.05  # documents; by default a topic of one document is carried for about 30 windows
_TERM_DECAY = 0.9  # a window; so the IDF is that of about the last ten
_ROOM = 0.9  # a full vocabulary is cut to this share, so that it is not cut in every window

TOPIC = np.dtype(
    [
        ("id", np.int64),
        ("first_seen", np.int64),
        ("last_size", np.int64),
        ("past_size", np.float64),  # its documents, and those of all topics since it began, both fading
        ("past_total", np.float64),
    ]
)


@dataclass(frozen=True)
class Update:
    """All that one window adds. A snapshot and the updates after it give any later state exactly."""

    window: int
    terms: pa.Array
    frequencies: Array
    documents: int
    ids: Array  # ascending
    sizes: Array
    sums: Sparse  # a row for each id, over `terms`, without IDF
    glossary: Glossary = field(default_factory=Glossary)  # the new spellings and phrases

    def with_sizes(self, sizes: Array) -> "Update":
        """Without the topics that turn out to have no document."""
        filled = np.flatnonzero(sizes)
        return replace(self, ids=self.ids[filled], sizes=sizes[filled], sums=self.sums[filled])


@dataclass(frozen=True)
class State:
    terms: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    frequencies: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    documents: float = 0.0
    topics: Array = field(default_factory=lambda: np.zeros(0, TOPIC))  # by ascending id
    centres: Sparse = field(default_factory=lambda: sparse.csr_array((0, 0), dtype=np.float32))  # without IDF
    next_id: int = 0
    glossary: Glossary = field(default_factory=Glossary)

    @cached_property
    def idf(self) -> Array:
        return inverse_frequencies(self.frequencies, self.documents)

    @property
    def power(self) -> float:
        return flattening(self.frequencies.sum(dtype=np.float64) / max(self.documents, 1))

    def after(self, update: Update, settings: StreamSettings) -> "State":
        opened, indices = self.opened(update.terms, update.frequencies, update.documents, settings)
        return replace(opened, glossary=self.glossary | update.glossary).closed(update, indices, settings)

    def opened(
        self, terms: pa.Array, frequencies: Array, documents: int, settings: StreamSettings
    ) -> tuple["State", Array]:
        """The state as a window finds it: faded, and with the window's terms, whose places come too."""
        # The window's terms make the hash table, since they are the fewer.
        found = indices_in(terms, self.terms)
        indices = np.full(len(terms), -1, np.int32)
        indices[found[found >= 0]] = np.flatnonzero(found >= 0)
        unseen = indices < 0
        indices[unseen] = len(self.terms) + np.arange(unseen.sum())
        known = pa.concat_arrays([self.terms, terms.filter(unseen)])
        counts = np.pad(self.frequencies * np.float32(_TERM_DECAY), (0, len(known) - len(self.terms)))
        counts[indices] += frequencies.astype(np.float32)
        faded = (self.centres.data * np.float32(_fading(settings)), self.centres.indices, self.centres.indptr)
        centres = sparse.csr_array(faded, shape=(len(self.topics), len(known)))
        total = self.documents * _TERM_DECAY + documents
        return replace(self, terms=known, frequencies=counts, documents=total, centres=centres), indices

    def closed(self, update: Update, indices: Array, settings: StreamSettings) -> "State":
        """An opened state with the window's topics added, and the faint ones retired."""
        born = np.zeros(np.count_nonzero(update.ids >= self.next_id), TOPIC)
        born["id"], born["first_seen"] = update.ids[update.ids >= self.next_id], update.window
        topics = np.concatenate([self.topics, born])
        active = np.searchsorted(topics["id"], update.ids)
        topics["last_size"] = 0
        topics["last_size"][active] = update.sizes
        topics["past_size"] = topics["past_size"] * settings.decay + topics["last_size"]
        topics["past_total"] = topics["past_total"] * settings.decay + update.sizes.sum()

        sums = renumbered(update.sums, indices, len(self.terms))
        if settings.carry == "centres":
            old = active[: len(active) - len(born)]
            both = sparse.vstack([self.centres[old], sums], "csr")
            sums = group_sums(
                both, np.concatenate([np.arange(len(old)), np.arange(len(active))]), len(active)
            )
            sums = scaled(top_per_row(scaled(sums, self.idf), CENTRE_TERMS), 1 / self.idf)
        rows = np.arange(len(topics))
        rows[active] = len(self.topics) + np.arange(len(active))
        live = topics["past_size"] >= _FAINT if settings.carry == "centres" else topics["last_size"] > 0
        live &= heaviest(topics["past_size"], settings.max_topics)
        centres = sparse.vstack([self.centres, sums], "csr")[rows[live]]
        next_id = max(self.next_id, int(update.ids.max(initial=-1)) + 1)
        return replace(self, topics=topics[live], centres=centres, next_id=next_id)._within(
            settings.vocabulary_size
        )

    def only(self, ids: Array) -> "State":
        kept = np.flatnonzero(np.isin(self.topics["id"], ids))
        return replace(self, topics=self.topics[kept], centres=self.centres[kept])

    def _within(self, most_terms: int) -> "State":
        if len(self.terms) <= most_terms:
            crowded = len(self.glossary) > most_terms
            return replace(self, glossary=self.glossary.among(self.terms)) if crowded else self
        in_a_centre = np.bincount(self.centres.indices, minlength=len(self.terms)) > 0
        kept = heaviest(self.frequencies + in_a_centre * self.documents, int(most_terms * _ROOM))
        centres = renumbered(self.centres, kept_indices(kept), int(kept.sum()))
        terms, frequencies = self.terms.filter(kept), self.frequencies[kept]
        return replace(
            self, terms=terms, frequencies=frequencies, centres=centres, glossary=self.glossary.among(terms)
        )


def _fading(settings: StreamSettings) -> float:
    return settings.decay if settings.carry == "centres" else 1.0
