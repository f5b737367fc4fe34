"""A block of texts to term counts. Each distinct term is decoded and filtered once per block."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from clustlib.engine import columns
from clustlib.engine.strings import distinct_strings, valid_texts
from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.hashing import hash_runs
from clustlib.kernels.sketches import sketch_rows
from clustlib.kernels.sparse import kept_indices, reduce_rows, renumbered
from clustlib.text.characters import codes_in, text_of
from clustlib.text.cleaning import Cleaner
from clustlib.text.excerpts import excerpts
from clustlib.text.masking import PART_OF_IDENTIFIER, masked
from clustlib.text.polarity import polarities
from clustlib.text.tokens import Tokeniser, Tokens

EDITION = 2  # of the built-in rules; a model is always read by those that it was fitted with
# A number; a lone letter; a string too long to be a word.
_NOT_A_TERM = r"^[\pN零〇一二两三四五六七八九十百千万亿]+$|^\P{Han}$|[^ ]{41}"


@dataclass(frozen=True)
class Counted:
    """Rows and their term counts. The table has a hash, sketch, excerpt and cut flag instead of text."""

    table: pa.Table
    terms: pa.Array  # this block's own dictionary
    counts: Sparse  # rows × terms


@dataclass(frozen=True)
class Analyser:
    """All that decides a text's terms. It is saved with the model."""

    cleaner: Cleaner
    tokeniser: Tokeniser
    max_characters: int = 1_000_000
    edition: int = EDITION

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Analyser":
        def frozen(part: str) -> dict[str, Any]:
            return {
                name: tuple(each) if isinstance(each, list) else each for name, each in saved[part].items()
            }

        cleaner = Cleaner(**frozen("cleaner"))
        cleaner = replace(cleaner, boilerplate=tuple(map(masked, cleaner.boilerplate)))
        return cls(
            cleaner, Tokeniser(**frozen("tokeniser")), saved["max_characters"], saved.get("edition", 1)
        )

    def count(self, table: pa.Table) -> Counted:
        """Count the table's `TEXT`. A row with no term is skipped as `empty`."""
        texts = table[columns.TEXT].combine_chunks().cast(pa.string()).fill_null("")
        try:
            return self._counted(table, texts)
        except (UnicodeDecodeError, pa.ArrowInvalid):  # rare, and checking every block first costs seconds
            return self._counted(table, valid_texts(texts))

    def _counted(self, table: pa.Table, texts: pa.Array) -> Counted:
        texts, cut = self._within_limit(texts)
        cleaned = self.cleaner.clean(texts)
        dictionary, all_counts = _count(self.tokeniser.tokens(cleaned.to_pylist()))
        terms, term_hashes = _decoded(dictionary)
        wanted = self._wanted(terms)
        counts = renumbered(all_counts, kept_indices(wanted), int(wanted.sum()))
        polarity = polarities(cleaned)
        described = {
            # Numbers and stop words count here: two reports that differ only in figures are not copies.
            columns.HASH: reduce_rows(all_counts, term_hashes.take(all_counts.indices) * all_counts.data)
            + polarity,
            columns.SKETCH: columns.as_lists(sketch_rows(all_counts, term_hashes, polarity)),
            columns.EXCERPT: excerpts(texts, cleaned, self.cleaner),
            columns.CUT: cut,
        }
        table = columns.with_columns(table.drop_columns(columns.TEXT), described)
        return Counted(
            columns.skipping(table, np.diff(counts.indptr) == 0, "empty"), terms.filter(wanted), counts
        )

    def _within_limit(self, texts: pa.Array) -> tuple[pa.Array, Array]:
        if pc.max(pc.binary_length(texts)).as_py() <= self.max_characters:
            return texts, np.zeros(len(texts), bool)
        cut = pc.utf8_length(texts).to_numpy() > self.max_characters
        return pc.utf8_slice_codeunits(texts, 0, self.max_characters), cut

    def _wanted(self, terms: pa.Array) -> Array:
        def among(words: tuple[str, ...]) -> Array:
            return pc.is_in(terms, pa.array(words, pa.string())).to_numpy(zero_copy_only=False)

        patterns = [_NOT_A_TERM, *[PART_OF_IDENTIFIER] * (self.edition > 1)]
        patterns += ["^.$"] * (self.tokeniser.characters == "off")
        junk = pc.match_substring_regex(terms, "|".join(patterns)).to_numpy(zero_copy_only=False)
        return (~junk | among(self.tokeniser.user_words)) & ~among(self.tokeniser.stop_words)


def _count(chunks: list[Tokens]) -> tuple[pa.Array, Sparse]:
    """The distinct tokens, and how often each document has each."""
    dictionary, ids = distinct_strings([chunk.strings for chunk in chunks])
    parts = []
    for chunk, chunk_ids in zip(chunks, ids, strict=True):
        pairs = np.sort(chunk.documents << 32 | chunk_ids)
        firsts = np.flatnonzero(np.diff(pairs, prepend=-1))
        counts = np.minimum(np.diff(firsts, append=len(pairs)), 0xFFFF).astype(np.uint16)
        pairs = pairs[firsts]
        pointers = np.searchsorted(pairs, np.arange(chunk.document_count + 1) << 32).astype(np.int32)
        shape = (chunk.document_count, len(dictionary))
        parts.append(sparse.csr_array((counts, pairs.astype(np.int32), pointers), shape=shape))
    return dictionary, sparse.vstack(parts, format="csr")


def _decoded(dictionary: pa.Array) -> tuple[pa.Array, Array]:
    """UTF-16 tokens as Arrow strings, and a hash of each."""
    if not len(dictionary):
        return pa.array([], pa.string()), np.zeros(0, np.uint64)
    codes, offsets = codes_in(dictionary)
    widths = 1 + (codes >= 0x80) + (codes >= 0x800)
    in_bytes = np.concatenate([[0], np.cumsum(widths)]).astype(np.int32)[offsets]
    buffers = [None, pa.py_buffer(in_bytes), pa.py_buffer(text_of(codes).encode())]
    return pa.Array.from_buffers(pa.string(), len(dictionary), buffers), hash_runs(codes, offsets)
