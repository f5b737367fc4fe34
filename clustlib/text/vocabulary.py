"""The terms that a model knows, and the weights of a document's terms."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.rows import Rows, by_key
from clustlib.engine.strings import commonest_first, hash_strings, indices_in, total_counts
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.sparse import renumbered, row_numbers, unit_rows, with_values
from clustlib.settings.text import TextSettings
from clustlib.text.analysis import Counted

SMALL_CORPUS = 1000
NO_WORDS = "No row has any words: all are empty, malformed or stop words. Check --text-column."


@dataclass(frozen=True)
class Vocabulary:
    terms: pa.Array  # in dictionary order
    idf: Array | None  # None for raw frequencies

    def __len__(self) -> int:
        return len(self.terms)

    def to_arrays(self) -> dict[str, Array]:
        joined = "\n".join(self.terms.to_pylist()).encode()  # no term holds a line break
        return {"terms": np.frombuffer(joined, np.uint8)} | ({} if self.idf is None else {"idf": self.idf})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Vocabulary":
        return cls(pa.array(arrays["terms"].tobytes().decode().split("\n")), arrays.get("idf"))

    def vectorise(self, block: Counted) -> Rows:
        """A row with none of the terms is skipped as `no_known_terms`."""
        counts = align(block.counts, block.terms, self.terms)
        vectors = counts.astype(np.float32) if self.idf is None else tfidf(counts, self.idf)
        return Rows(columns.skipping(block.table, np.diff(counts.indptr) == 0, "no_known_terms"), vectors)


def align(counts: Sparse, terms: pa.Array, known: pa.Array) -> Sparse:
    """Counts over `terms` as counts over `known`; other terms are dropped."""
    aligned = renumbered(counts, indices_in(known, terms), len(known))
    # In one order, a document's sums round the same way whichever block it is in.
    pairs = np.sort(
        row_numbers(aligned).astype(np.int64) << 40 | aligned.indices.astype(np.int64) << 16 | aligned.data
    )
    ordered = (pairs.astype(np.uint16), (pairs >> 16 & 0xFFFFFF).astype(np.int32), aligned.indptr)
    return sparse.csr_array(ordered, shape=aligned.shape)


def inverse_frequencies(document_counts: Array, documents: float) -> Array:
    return (np.log((1 + documents) / (1 + document_counts)) + 1).astype(np.float32)


def tfidf(counts: Sparse, idf: Array) -> Sparse:
    """Sublinear TF-IDF at unit length."""
    weights = (1 + np.log(counts.data, dtype=np.float32)) * idf.take(counts.indices)
    return unit_rows(with_values(counts, weights))


def fit_vocabulary(blocks: Blocks[Counted], settings: TextSettings) -> tuple[Vocabulary, int]:
    """Also counts the usable documents. Counts are shuffled by term; only the top terms reach the driver."""
    count = blocks.partitions

    def to_buckets(partition: Iterator[Counted]) -> Iterator[tuple[int, tuple[int, pa.Table]]]:
        if parts := [
            (int(columns.usable(block.table).sum()), _document_counts(block)) for block in partition
        ]:
            documents, totals = _summed(parts)
            indices = dict(by_key(hash_strings(totals["value"]), count))
            for bucket in range(count):  # each needs the number of documents
                yield bucket, (documents, totals.take(indices.get(bucket, np.arange(0))))

    def top(documents: int, totals: pa.Table) -> tuple[int, pa.Table]:
        fewest = settings.min_documents or min(documents, 3 if documents >= SMALL_CORPUS else 2)
        found = totals["count"].to_numpy()
        totals = totals.filter((found >= fewest) & (found <= settings.max_document_share * documents))
        kept = commonest_first(totals)
        return documents, kept.take(np.arange(min(len(kept), settings.vocabulary_size)))

    documents, kept = (
        blocks.map_partitions(to_buckets)
        .shuffle(count)
        .reduce(
            lambda bucket: top(*_summed(bucket[1])),
            lambda left, right: top(left[0], pa.concat_tables([left[1], right[1]])),
        )
    )
    if not documents:
        raise InputError(NO_WORDS)
    if not kept.num_rows:
        raise InputError(
            f"The {documents:,} usable documents share no words, so there is nothing to compare. "
            "Check --text-column, give more documents, or set --min-documents 1."
        )
    kept = kept.sort_by("value")
    idf = inverse_frequencies(kept["count"].to_numpy(), documents)
    return Vocabulary(
        kept["value"].combine_chunks(), idf if settings.weighting == "tfidf" else None
    ), documents


def _document_counts(block: Counted) -> pa.Table:
    documents = np.bincount(block.counts.indices, minlength=len(block.terms))
    return pa.table({"value": block.terms, "count": documents})


def _summed(parts: list[tuple[int, pa.Table]]) -> tuple[int, pa.Table]:
    """From numbers of documents, each with its counts by term."""
    return sum(documents for documents, _ in parts), total_counts(table for _, table in parts)
