"""`--encoder`: a pretrained sentence encoder reads the sample, on the driver. Nothing else ever needs it."""

import sys
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine import columns
from clustlib.engine.blocks import Blocks
from clustlib.engine.progress import stage
from clustlib.engine.rows import Rows
from clustlib.engine.strings import valid_texts
from clustlib.errors import InputError
from clustlib.kernels.arrays import Array
from clustlib.settings.text import SpaceSettings
from clustlib.text.analysis import Analyser
from clustlib.text.corpus import Corpus, count_corpus

ENCODED = columns.INTERNAL + "encoded"
_TOKENS = 96  # of a text's opening: they tell its subject, and the time grows with them
_CHARACTERS = 8 * _TOKENS  # more than those tokens take in any language
_BATCH = 32


def sample_corpus(tables: Blocks[pa.Table], settings: SpaceSettings) -> tuple[Corpus, Rows]:
    """The counted corpus, and the sample for `fit_space`: with an encoder, its vectors are in `ENCODED`."""
    encoder = load_encoder(settings.encoder) if settings.encoder else None  # first, to fail early
    corpus = count_corpus(tables, settings)
    with stage("sample"):
        sample = corpus.sample(settings.anchors, settings.seed)
        if encoder is None or not len(sample):
            return corpus, sample
        texts = _openings(tables, sample.table, corpus.vectoriser.analyser)
    vectors = columns.as_lists(encode(encoder, texts))
    return corpus, Rows(columns.with_columns(sample.table, {ENCODED: vectors}), sample.matrix)


def load_encoder(name: str) -> Any:
    """On a GPU where there is one, and in 16 bits where the hardware is quicker at those."""
    try:
        library, torch = import_module("sentence_transformers"), import_module("torch")
    except ImportError as error:
        raise InputError(
            f"--encoder needs the extra clustlib[encoder] on this machine ({error}). "
            'In clustlib\'s folder, run: pip install ".[encoder]"'
        ) from None
    try:
        encoder = library.SentenceTransformer(name)
    except Exception as error:  # the hub's client, the tokeniser and the weights each raise their own
        raise InputError(
            f"--encoder {name!r} could not be loaded: {str(error).strip().partition(chr(10))[0]}\n"
            "Give a model's name on Hugging Face, such as sentence-transformers/"
            "paraphrase-multilingual-MiniLM-L12-v2, or without a network the folder of a downloaded one."
        ) from None
    encoder.max_seq_length = min(encoder.max_seq_length or _TOKENS, _TOKENS)
    abilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    if encoder.device.type == "cuda":
        return encoder.half()
    if encoder.device.type == "cpu" and (abilities.get("avx512_bf16") or abilities.get("amx_bf16")):
        return encoder.bfloat16()
    return encoder


def encode(encoder: Any, texts: list[str]) -> Array:
    """Texts of like length go together, since a batch is padded to its longest."""
    order, parts = np.argsort([-len(text) for text in texts], kind="stable"), []
    pause = 0.5 if sys.stderr.isatty() else 30  # a log needs few lines
    with import_module("tqdm").tqdm(desc="encode", total=len(texts), unit=" texts", mininterval=pause) as bar:
        for start in range(0, len(texts), _BATCH):
            batch = [texts[place] for place in order[start : start + _BATCH]]
            parts.append(encoder.encode(batch, batch_size=_BATCH, show_progress_bar=False))
            bar.update(len(batch))
    return np.nan_to_num(np.vstack(parts).astype(np.float32))[np.argsort(order)]


def _openings(tables: Blocks[pa.Table], sample: pa.Table, analyser: Analyser) -> list[str]:
    """The sample's cleaned texts, which the counts no longer hold. One pass, which cleans only those."""
    ids, hashes = sample[columns.ID].combine_chunks(), sample[columns.HASH].combine_chunks()

    def one_each(*found: pa.Table) -> pa.Table:
        least = pa.concat_tables(found).group_by("hash").aggregate([("text", "min")])
        return pa.table({"hash": least["hash"], "text": least["text_min"]})

    def pick(table: pa.Table) -> pa.Table:
        table = table.filter(pc.is_in(table[columns.ID], ids))
        if not table.num_rows:
            return pa.table({"hash": hashes[:0], "text": pa.array([], pa.string())})
        # Ids may repeat, so the hash has the last word.
        own = analyser.read(table)[0][columns.HASH]
        texts = valid_texts(table[columns.TEXT].combine_chunks().cast(pa.string()).fill_null(""))
        cleaned = analyser.cleaner.clean(pc.utf8_slice_codeunits(texts, 0, analyser.max_characters))
        spaced = pc.replace_substring_regex(cleaned, r"[\s\p{Z}]+", " ")
        found = pa.table({"hash": own, "text": pc.utf8_slice_codeunits(spaced, 0, _CHARACTERS)})
        return one_each(found.filter(pc.is_in(own, hashes)))

    found = tables.reduce(pick, one_each)
    texts = found["text"].take(pc.index_in(hashes, found["hash"].combine_chunks()))
    # A query may give other ids when it runs again.
    return pc.coalesce(texts, sample[columns.EXCERPT]).to_pylist()
