"""Stop words and user dictionaries, folded as the documents are."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from clustlib.text.characters import fold_word
from clustlib.text.cleaning import simplified
from clustlib.text.folding import ACRONYMS
from clustlib.text.languages import is_japanese, normalised

# jieba's format: the term, then an optional frequency and part of speech. After Latin letters a lone
# number is part of the term, as in `Windows 11`.
_TAG = r"(?:[a-z]|n[rstzgw]|nrt|nrfg|v[ndg]|a[dng]|eng)"
_ENTRY = re.compile(rf"(.+?)(?:\s+\d+\s+{_TAG}|(?<=[\u3400-\u9fff])\s+(?:\d+|{_TAG})|\t.*)?")


@cache
def function_words() -> tuple[str, ...]:
    lines = files(__package__).joinpath("stopwords.txt").read_text(encoding="utf-8").splitlines()
    return tuple(sorted({word for line in lines if not line.startswith("#") for word in line.split()}))


def parse_user_dictionary(text: str) -> tuple[str, ...]:
    return _folded(entry[1] for line in text.splitlines() if (entry := _ENTRY.fullmatch(line.strip())))


def parse_stop_words(text: str) -> tuple[str, ...]:
    words = re.split(r"[\r\n,，、;；\t]", text)
    return tuple(sorted({*_folded(words), *(word for word in ACRONYMS if word in map(str.strip, words))}))


def _folded(words: Iterable[str]) -> tuple[str, ...]:
    folded = {fold_word(word if is_japanese(word) else simplified(word)) for word in map(normalised, words)}
    return tuple(sorted(word for word in folded if any(map(str.isalnum, word))))
