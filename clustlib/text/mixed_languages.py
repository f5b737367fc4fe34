"""Translations share no words, so in a mixed corpus the topics tend to be the languages."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.engine.progress import warn
from clustlib.kernels.arrays import Array
from clustlib.text.languages import LATIN, is_japanese
from clustlib.text.tokens import Tokeniser

_TESTED = 1000
# By script: what to call it, and how many letters one of its characters is worth.
_SCRIPTS = {
    "Latin": ("English", 1),
    "Han": ("Chinese", 4),
    "Hangul": ("Korean", 3),
    "Thai": ("Thai", 1),
    "Arabic": ("Arabic script", 1),
    "Cyrillic": ("Cyrillic script", 1),
    "Devanagari": ("Devanagari script", 1),
    "Greek": ("Greek", 1),
    "Hebrew": ("Hebrew", 1),
}
_WORTH_NAMING = 0.05  # of the documents
_UNEXPLAINED = 0.3  # the share of the languages' entropy that is left, at most, once the topic is known


def warn_if_topics_follow_languages(excerpts: pa.ChunkedArray, labels: Array, tokeniser: Tokeniser) -> None:
    """The documents must come in a random order."""
    names, found = np.unique(_languages(excerpts[:_TESTED].combine_chunks(), tokeniser), return_inverse=True)
    table = np.zeros((labels.max() + 1, len(names)))
    np.add.at(table, (labels[:_TESTED], found), 1)
    shares = table.sum(axis=0) / table.sum()
    common = [place for place in np.argsort(-shares, kind="stable") if shares[place] >= _WORTH_NAMING]
    table = table[:, common]
    unexplained = _entropy(table) - _entropy(table.sum(axis=1))
    if len(common) > 1 and unexplained <= _UNEXPLAINED * _entropy(table.sum(axis=0)):
        listed = ", ".join(f"{names[place]} {shares[place]:.0%}" for place in common)
        warn(
            f"The topics follow the languages ({listed}), so one subject may be several topics. "
            "Cluster each language apart, or give a multilingual --encoder."
        )


def _entropy(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))


def _languages(texts: pa.Array, tokeniser: Tokeniser) -> Array:
    letters = [
        pc.utf8_length(pc.replace_substring_regex(texts, rf"\P{{{script}}}+", "")).to_numpy() * worth
        for script, (_, worth) in _SCRIPTS.items()
    ]
    scripts = np.argmax(letters, axis=0)
    names = np.array([name for name, _ in _SCRIPTS.values()])[scripts]
    if tokeniser.languages and (scripts == 0).any():
        words = tokeniser.words(texts.filter(scripts == 0).to_pylist())
        names[scripts == 0] = np.array([*LATIN.values(), "English"])[tokeniser.languages_of(words)]
    names[list(map(is_japanese, texts.to_pylist()))] = "Japanese"
    return names
