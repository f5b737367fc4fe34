"""A block of texts to term counts. Each distinct word is decoded, stemmed and judged once per block."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.strings import valid_texts
from clustlib.kernels.arrays import Array, Sparse
from clustlib.text.cleaning import Cleaner
from clustlib.text.excerpts import excerpts
from clustlib.text.glossary import Glossary
from clustlib.text.likeness import hashes_and_sketches
from clustlib.text.masking import masked
from clustlib.text.terms import count_terms
from clustlib.text.tokens import Tokeniser
from clustlib.text.words import Words


@dataclass(frozen=True)
class Counted:
    """Rows and their term counts. The table has a hash, sketch, excerpt and cut flag instead of text."""

    table: pa.Table
    terms: pa.Array  # this block's own dictionary
    counts: Sparse  # rows × terms

    @classmethod
    def of(cls, table: pa.Table, terms: pa.Array, counts: Sparse) -> "Counted":
        """A row with no term is skipped as `empty`."""
        return cls(columns.skipping(table, np.diff(counts.indptr) == 0, "empty"), terms, counts)


@dataclass(frozen=True)
class Analyser:
    """All that decides a text's terms. It is saved with the model."""

    cleaner: Cleaner
    tokeniser: Tokeniser
    max_characters: int = 1_000_000
    glossary: Glossary = field(default_factory=Glossary)
    quotes: tuple[str, ...] = ()  # sentences that many short texts repeat, each with a comment of its own

    def to_json(self) -> dict[str, Any]:
        parts = {"cleaner": asdict(self.cleaner), "tokeniser": asdict(self.tokeniser)}
        learned = {"glossary": self.glossary.to_json(), "quotes": self.quotes}
        return parts | {"max_characters": self.max_characters} | learned

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Analyser":
        def frozen(part: str) -> dict[str, Any]:
            fields = {"edition": 1} | saved[part]
            return {name: tuple(each) if isinstance(each, list) else each for name, each in fields.items()}

        cleaner = Cleaner(**frozen("cleaner"))
        return cls(
            replace(cleaner, boilerplate=tuple(map(masked, cleaner.boilerplate))),
            Tokeniser(**frozen("tokeniser")),
            saved["max_characters"],
            Glossary.from_json(saved.get("glossary", {})),
            tuple(saved.get("quotes", ())),
        )

    def count(self, table: pa.Table) -> Counted:
        """Count the table's `TEXT`."""
        table, words = self.read(table)
        return Counted.of(table, *count_terms(words, self.tokeniser, self.glossary))

    def read(self, table: pa.Table) -> tuple[pa.Table, Words]:
        """The first half of `count`, which no glossary changes: the table without its text, and the words."""
        texts = table[columns.TEXT].combine_chunks().cast(pa.string()).fill_null("")
        try:
            return self._read(table, texts)
        except (UnicodeDecodeError, pa.ArrowInvalid):  # rare, and checking every block first costs seconds
            return self._read(table, valid_texts(texts))

    def words(self, texts: pa.Array) -> Words:
        return self.tokeniser.words(self.cleaner.clean(self._within_limit(texts)[0]).to_pylist())

    def _read(self, table: pa.Table, texts: pa.Array) -> tuple[pa.Table, Words]:
        texts, cut = self._within_limit(texts)
        cleaned = self.cleaner.clean(texts)
        words = self.tokeniser.words(cleaned.to_pylist())
        hashes, sketches = hashes_and_sketches(
            cleaned, words, self.tokeniser.characters == "all", self.quotes
        )
        described = {
            columns.HASH: hashes,
            columns.SKETCH: columns.as_lists(sketches),
            columns.EXCERPT: excerpts(texts, cleaned, self.cleaner),
            columns.CUT: cut,
        }
        return columns.with_columns(table.drop_columns(columns.TEXT), described), words

    def _within_limit(self, texts: pa.Array) -> tuple[pa.Array, Array]:
        if pc.max(pc.binary_length(texts)).as_py() <= self.max_characters:
            return texts, np.zeros(len(texts), bool)
        cut = pc.utf8_length(texts).to_numpy() > self.max_characters
        return pc.utf8_slice_codeunits(texts, 0, self.max_characters), cut
