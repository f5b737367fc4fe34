"""What a first look at the corpus decides: its boilerplate, languages, glossary and length of text."""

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
from clustlib.kernels.arrays import Array
from clustlib.kernels.hashing import mix
from clustlib.settings.text import AnalysisSettings
from clustlib.text.analysis import Analyser
from clustlib.text.boilerplate import learn_boilerplate, learn_quotes
from clustlib.text.cleaning import Cleaner
from clustlib.text.languages import LATIN
from clustlib.text.phrases import learn_glossary
from clustlib.text.tokens import Tokeniser
from clustlib.text.wordlists import function_words, parse_stop_words, parse_user_dictionary
from clustlib.text.words import TERM

_SURVEYED = 1000  # texts at least: twenty of them then show a passage that 2% repeat
# More texts are taken up to this size, since a name must come up a few times to be learned. Articles repeat
# their names, and many of them take long to cut, so less of them is read.
_SAMPLE_BYTES, _SAMPLE_BYTES_OF_LONG_TEXTS = 6_000_000, 1_000_000
_TEXT_BYTES = 200_000
_SUMMED_BYTES = 500
_SHORT_WORDS, _SENTENCE_WORDS = 50, 20  # terms in the median text: a post, and a title or a question
_COMMON_LANGUAGE = 0.05  # of the texts; English ones are taken for another language far more rarely


def _survey_texts(tables: Blocks[pa.Table]) -> pa.Array:
    """One pass for the distinct texts of lowest checksum, which no row order or partitioning changes."""

    def measure(table: pa.Table) -> pa.Table:
        texts = table[columns.TEXT].combine_chunks().cast(pa.string()).fill_null("")
        offsets, content = string_bytes(_openings(texts, _SUMMED_BYTES))
        filled = np.flatnonzero(np.diff(offsets))
        # The length and a plain sum of the opening are enough for a sample, and far quicker than a hash.
        sums = np.add.reduceat(content, offsets[filled], dtype=np.uint32)
        sizes = pc.binary_length(texts).to_numpy()[filled].astype(np.int64)
        keys = mix(sizes << 32 | sums)
        distinct, firsts = np.unique(keys, return_index=True)
        low = keys <= distinct[: _sample_size(np.minimum(sizes[firsts], _TEXT_BYTES))].max(initial=0)
        return pa.table({"key": keys[low], "text": _openings(texts.take(filled[low]), _TEXT_BYTES)})

    def lowest(table: pa.Table) -> pa.Table:
        table = table.sort_by([("key", "ascending"), ("text", "ascending")])
        is_new = np.ones(len(table), bool)
        is_new[1:] = pc.not_equal(table["text"][1:], table["text"][:-1]).to_numpy()
        rows = np.flatnonzero(is_new)
        return table.take(rows[: _sample_size(pc.binary_length(table["text"]).to_numpy()[rows])])

    found = tables.reduce(lambda table: lowest(measure(table)), lambda *both: lowest(pa.concat_tables(both)))
    return valid_texts(found["text"].combine_chunks())


def _sample_size(sizes: Array) -> int:
    return max(_SURVEYED, int(np.searchsorted(np.cumsum(sizes), _SAMPLE_BYTES)))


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


def learn_analyser(
    tables: Blocks[pa.Table], settings: AnalysisSettings, with_glossary: bool = True
) -> Analyser:
    """A stream learns its glossary as it goes, and so asks for none here."""
    sample = _survey_texts(tables)
    analyser = Analyser(Cleaner(settings.strip_pattern), read_tokeniser(settings), settings.max_characters)
    if limit := settings.function_word_limit:
        analyser = _spare_rare_function_words(analyser, tables, limit)
    if not len(sample):
        return analyser
    if passages := learn_boilerplate(analyser, sample[:_SURVEYED], settings.boilerplate_share):
        log.info("Boilerplate: %d repeated passages are ignored; model.json lists them.", len(passages))
        analyser = replace(analyser, cleaner=replace(analyser.cleaner, boilerplate=passages))
    tokeniser, words = analyser.tokeniser, analyser.words(_up_to(sample[:200], _SAMPLE_BYTES // 50))
    length = np.median(words.counts @ (words.roles == TERM).astype(np.int64))
    is_short = length < _SHORT_WORDS
    if settings.characters == "auto" and is_short:
        tokeniser = replace(tokeniser, characters="all")
    shares = np.bincount(tokeniser.languages_of(words) + 1, minlength=len(LATIN) + 1)[1:] / len(words)
    common = tuple(code for code, share in zip(LATIN, shares, strict=True) if share >= _COMMON_LANGUAGE)
    is_sentence = bool(length < _SENTENCE_WORDS)
    tokeniser = replace(
        tokeniser,
        languages=common,
        # In a stream, a new phrase that replaced its words would part its texts from their topic's centre.
        keeps_phrase_words=is_sentence or not with_glossary,
        # A stream keeps its first spelling of a stem for life, where a full stem would show a wrong word.
        full_stems=is_sentence and with_glossary,
    )
    analyser = replace(analyser, tokeniser=tokeniser, quotes=learn_quotes(analyser, sample[:_SURVEYED]))
    if not with_glossary:
        return analyser
    words = analyser.words(sample if is_short else _up_to(sample, _SAMPLE_BYTES_OF_LONG_TEXTS))
    return replace(analyser, glossary=learn_glossary(words, analyser.tokeniser))


def _up_to(texts: pa.Array, size: int) -> pa.Array:
    return texts[: 1 + np.searchsorted(np.cumsum(pc.binary_length(texts).to_numpy()), size)]


def _spare_rare_function_words(analyser: Analyser, blocks: Blocks[pa.Table], limit: int) -> Analyser:
    """CN101763404 drops only the function words seen over `limit` times, which takes a pass of its own."""
    counter = replace(
        analyser, tokeniser=replace(analyser.tokeniser, stop_words=(), ngrams=1, characters="words")
    )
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


def _read(path: str | None, flag: str) -> str:
    if path is None:
        return ""
    file = locate(path)
    if not file.exists() or file.is_folder():
        raise InputError(f"{flag} names {file}, which is not a file. Give a text file with one entry a line.")
    return decode_text(file.read_bytes())
