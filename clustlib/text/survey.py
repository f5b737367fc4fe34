"""What a first look at the corpus decides: its boilerplate, and whether its texts are short."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.hadoop import locate
from clustlib.engine.progress import log
from clustlib.engine.strings import string_bytes, valid_texts
from clustlib.errors import InputError
from clustlib.io.decoding import decode_text
from clustlib.kernels.hashing import mix
from clustlib.settings.text import AnalysisSettings
from clustlib.text.analysis import Analyser
from clustlib.text.cleaning import Cleaner
from clustlib.text.tokens import Tokeniser
from clustlib.text.wordlists import function_words, parse_stop_words, parse_user_dictionary

SURVEYED = 1000
_SURVEYED_BYTES = 200_000
_SUMMED_BYTES = 500
_SHORT_WORDS = 50


def _survey_texts(tables: Blocks[pa.Table]) -> pa.Array:
    """One pass for the texts of lowest checksum: a sample that no row order or partitioning changes."""

    def measure(table: pa.Table) -> pa.Table:
        texts = table[columns.TEXT].combine_chunks().cast(pa.string()).fill_null("")
        offsets, content = string_bytes(_openings(texts, _SUMMED_BYTES))
        filled = np.flatnonzero(np.diff(offsets))
        # The length and a plain sum of the opening are enough for a sample, and far quicker than a hash.
        sums = np.add.reduceat(content, offsets[filled], dtype=np.uint32)
        keys = mix(pc.binary_length(texts).to_numpy()[filled].astype(np.int64) << 32 | sums)
        low = keys <= np.sort(keys)[:SURVEYED].max(initial=0)
        return pa.table({"key": keys[low], "text": _openings(texts.take(filled[low]), _SURVEYED_BYTES)})

    def lowest(table: pa.Table) -> pa.Table:
        return table.sort_by([("key", "ascending"), ("text", "ascending")]).take(
            np.arange(len(table))[:SURVEYED]
        )

    found = tables.reduce(lambda table: lowest(measure(table)), lambda *both: lowest(pa.concat_tables(both)))
    return valid_texts(found["text"].combine_chunks())


def _openings(texts: pa.Array, size: int) -> pa.Array:
    return pc.binary_slice(texts.cast(pa.binary()), 0, size)


def read_tokeniser(settings: AnalysisSettings) -> Tokeniser:
    user_words = parse_user_dictionary(_read(settings.user_dict, "--user-dict"))
    user_stop_words = parse_stop_words(_read(settings.stopwords, "--stopwords"))
    return Tokeniser(
        stop_words=tuple(sorted({*function_words()} - {*user_words} | {*user_stop_words})),
        # A stop phrase has to be one token before it can be dropped.
        user_words=tuple(sorted({*user_words, *(word for word in user_stop_words if not word.isalnum())})),
        segmenter=settings.segmenter,
        characters="off" if settings.characters == "auto" else settings.characters,
        ngrams=settings.ngrams,
    )


def with_longer_lists(analyser: Analyser, settings: AnalysisSettings) -> Analyser:
    """A stream's analyser with the word lists as they are now. They may grow, but lose no entry."""
    earlier, now = analyser.tokeniser, read_tokeniser(settings)
    built_in = set(function_words())
    lost = {
        "--user-dict": set(earlier.user_words) - set(now.user_words),
        "--stopwords": set(earlier.stop_words) - built_in - set(now.stop_words) - set(now.user_words),
    }
    for flag, words in lost.items():
        if words:
            raise InputError(
                f"A stream's word lists may only grow, but {flag} no longer has {min(words)!r}. "
                "Give the earlier list or a longer one, or start again with --overwrite."
            )
    added = set(parse_stop_words(_read(settings.stopwords, "--stopwords")))
    stop_words = tuple(sorted(set(earlier.stop_words) - set(now.user_words) | added))
    return replace(analyser, tokeniser=replace(earlier, user_words=now.user_words, stop_words=stop_words))


def learn_analyser(tables: Blocks[pa.Table], settings: AnalysisSettings) -> Analyser:
    tokeniser, sample = read_tokeniser(settings), _survey_texts(tables)
    cleaner = Cleaner(settings.strip_pattern).learn_boilerplate(sample, settings.boilerplate_share)
    if cleaner.boilerplate:
        log.info(
            "Boilerplate: %d repeated passages are ignored; model.json lists them.", len(cleaner.boilerplate)
        )
    analyser = Analyser(cleaner, tokeniser, settings.max_characters)
    if settings.characters == "auto" and _is_short(analyser, sample):
        analyser = replace(analyser, tokeniser=replace(tokeniser, characters="all"))
    limit = settings.function_word_limit
    return _spare_rare_function_words(analyser, tables, limit) if limit else analyser


def _spare_rare_function_words(analyser: Analyser, blocks: Blocks[pa.Table], limit: int) -> Analyser:
    """CN101763404 drops only the function words seen over `limit` times, which takes a pass of its own."""
    counter = replace(analyser, tokeniser=replace(analyser.tokeniser, stop_words=(), ngrams=1))
    built_in = set(function_words())

    def occurrences(table: pa.Table) -> Counter[str]:
        block = counter.count(table)
        totals = np.bincount(block.counts.indices, block.counts.data, len(block.terms))
        return Counter(
            {
                term: int(n)
                for term, n in zip(block.terms.to_pylist(), totals, strict=True)
                if term in built_in
            }
        )

    seen = blocks.reduce(occurrences)
    dropped = tuple(
        word for word in analyser.tokeniser.stop_words if word not in built_in or seen[word] > limit
    )
    return replace(analyser, tokeniser=replace(analyser.tokeniser, stop_words=dropped))


def _is_short(analyser: Analyser, sample: pa.Array) -> bool:
    if not len(sample):
        return False
    counts = analyser.count(pa.table({columns.TEXT: sample[:200]})).counts
    return bool(np.median(counts.sum(axis=1)) < _SHORT_WORDS)


def _read(path: str | None, flag: str) -> str:
    if path is None:
        return ""
    file = locate(path)
    if not file.exists() or file.is_folder():
        raise InputError(f"{flag} names {file}, which is not a file. Give a text file with one entry a line.")
    return decode_text(file.read_bytes())
