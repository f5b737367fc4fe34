"""What a first look at the corpus decides: its boilerplate, and whether its texts are short."""

import zlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks, DriverBlocks
from clustlib.engine.files import Location
from clustlib.errors import InputError
from clustlib.io.decoding import decode_text
from clustlib.settings.text import AnalysisSettings
from clustlib.text.analysis import Analyser
from clustlib.text.cleaning import Cleaner
from clustlib.text.tokens import Tokeniser
from clustlib.text.wordlists import function_words, parse_stop_words, parse_user_dictionary

SURVEYED = 1000
_SURVEYED_CHARACTERS = 100_000
_SHORT_WORDS = 50


def survey_texts(frame: DataFrame, blocks: Blocks[pa.Table] | None = None) -> pa.Array:
    """The texts of lowest checksum: a sample that no row order or partitioning changes.

    Give the frame's blocks too, and they serve instead if they are on the driver.
    """
    if isinstance(blocks, DriverBlocks):
        texts = [text for table in blocks.collect() for text in table[columns.TEXT].to_pylist() if text]
        texts.sort(key=lambda text: zlib.crc32(text.encode()))
        return pa.array([text[:_SURVEYED_CHARACTERS] for text in texts[:SURVEYED]], pa.string())
    text = F.col(columns.TEXT)
    lowest = frame.where(text != "").select(text).orderBy(F.crc32(text.cast("binary"))).limit(SURVEYED)
    return pa.array(
        [row[0] for row in lowest.select(text.substr(1, _SURVEYED_CHARACTERS)).collect()], pa.string()
    )


def learn_analyser(spark: SparkSession, sample: pa.Array, settings: AnalysisSettings) -> Analyser:
    user_words = parse_user_dictionary(_read(spark, settings.user_dict, "--user-dict"))
    user_stop_words = parse_stop_words(_read(spark, settings.stopwords, "--stopwords"))
    tokeniser = Tokeniser(
        stop_words=tuple(sorted({*function_words()} - {*user_words} | {*user_stop_words})),
        # A stop phrase has to be one token before it can be dropped.
        user_words=tuple(sorted({*user_words, *(word for word in user_stop_words if not word.isalnum())})),
        segmenter=settings.segmenter,
        characters="off" if settings.characters == "auto" else settings.characters,
        ngrams=settings.ngrams,
    )
    cleaner = Cleaner(settings.strip_pattern).learn_boilerplate(sample, settings.boilerplate_share)
    analyser = Analyser(cleaner, tokeniser, settings.max_characters)
    if settings.characters == "auto" and _is_short(analyser, sample):
        return replace(analyser, tokeniser=replace(tokeniser, characters="all"))
    return analyser


def spare_rare_function_words(analyser: Analyser, blocks: Blocks[pa.Table], limit: int) -> Analyser:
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


def _read(spark: SparkSession, path: str | None, flag: str) -> str:
    if path is None:
        return ""
    file = Location(spark, path)
    if not file.exists() or file.is_folder():
        raise InputError(f"{flag} names {file}, which is not a file. Give a text file with one entry a line.")
    return decode_text(file.read_bytes())
