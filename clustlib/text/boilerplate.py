"""Which repeated passages are boilerplate: those that are spread over the topics, not those that make one."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustlib.kernels.arrays import Array, Sparse
from clustlib.kernels.cooccurrence import shared_pairs, shuffled, testable
from clustlib.text.analysis import Analyser
from clustlib.text.glossary import Glossary
from clustlib.text.masking import masked_texts
from clustlib.text.phrases import phrase_length
from clustlib.text.terms import count_terms
from clustlib.text.vocabulary import inverse_frequencies, tfidf

_PASSAGE = re.compile(r"[^\n。]+。?")
_FEWEST_REPEATS = 5  # in a small corpus, fewer may well be chance
_MOST_PASSAGES, _LONGEST_PASSAGE = 500, 500  # they all go into one regular expression
_OWN_CHARACTERS = 20  # a short sentence
_LARGE_PART = 0.2  # of a text; a smaller passage cannot draw it from the topic of its other words
_NEIGHBOURS = 5
_BEYOND_CHANCE = 1.2  # words that make topics share documents at least so much more than shuffled ones
_SENTENCE_ENDS = re.compile(r'[\n。！？!?“”"「」【】:：]|\. |//')
_POST_BYTES, _SHORTEST_QUOTE = 600, 8  # a post or a review; a clause, by `phrase_length`
_QUOTED_SHARE = 0.02  # fewer texts seldom make a topic


def learn_boilerplate(analyser: Analyser, sample: pa.Array, share: float) -> tuple[str, ...]:
    """Of the passages that over `share` of the sample's documents repeat beside text of their own."""
    documents = [
        [passage for found in _PASSAGE.findall(text) if (passage := found.strip())]
        for text in masked_texts(analyser.cleaner.plain(sample)).unique().to_pylist()
    ]
    enough = max(_FEWEST_REPEATS, int(share * len(documents)) + 1)
    seen = Counter(passage for passages in documents for passage in set(passages))
    common = {passage for passage, count in seen.items() if count >= enough}
    # Copies of a story repeat its lines too, but unlike a site's pages they add nothing of their own.
    furnished = Counter(
        passage
        for passages in documents
        if (repeated := common.intersection(passages)) and _has_own_text(set(passages), common)
        for passage in repeated
        if len(passage) <= _LONGEST_PASSAGE and any(map(str.isalpha, passage))
    )
    found = [passage for passage, count in furnished.items() if count >= max(enough, seen[passage] / 2)]
    found = sorted(found, key=lambda passage: (-furnished[passage], passage))[:_MOST_PASSAGES]
    subjects = _subjects(found, documents, analyser)
    return tuple(passage for passage in found if passage not in subjects)


def learn_quotes(analyser: Analyser, sample: pa.Array) -> tuple[str, ...]:
    """The sentences that are a large part of many distinct posts."""
    posts = sample.filter(pc.less_equal(pc.binary_length(sample), _POST_BYTES))
    posts = masked_texts(analyser.cleaner.clean(posts)).to_pylist() if len(posts) else []
    # Posts that differ only in spaces and punctuation are one.
    seen = Counter(
        sentence
        for post in {re.sub(r"\W", "", post): post for post in posts}.values()
        for sentence in {found.strip() for found in _SENTENCE_ENDS.split(post)}
        if phrase_length(sentence) >= max(_SHORTEST_QUOTE, phrase_length(post) / 2)
    )
    enough = max(_FEWEST_REPEATS, _QUOTED_SHARE * len(sample))
    return tuple(sorted(sentence for sentence, count in seen.items() if count >= enough))


def _has_own_text(passages: set[str], common: set[str]) -> bool:
    return sum(map(len, passages - common)) >= min(_OWN_CHARACTERS, sum(map(len, passages)) / 3)


def _subjects(passages: list[str], documents: list[list[str]], analyser: Analyser) -> set[str]:
    """The passages that say what their documents are about, as a title or a quoted sentence does.

    Such a one is in a minority of the documents, and shows two of three signs: it opens them; it is a large
    part of them; their other words are not spread over the topics.
    """
    sets, lengths = list(map(set, documents)), np.array([sum(map(len, own)) for own in documents])
    subjects, doubtful = set(), {}
    for passage in passages:
        carriers = np.flatnonzero([passage in own for own in sets])
        opens = np.mean([documents[number][0] == passage for number in carriers]) > 0.5
        is_large = len(passage) >= _LARGE_PART * np.median(lengths[carriers])
        if len(carriers) > len(documents) / 2:
            continue
        if opens and is_large:
            subjects.add(passage)
        elif opens or is_large:
            doubtful[passage] = carriers
    if doubtful:
        present = _own_words(documents, set(passages), analyser)
        tested, nearest = testable(present, 0), _neighbours(present)
        has_topics = shared_pairs(tested) >= _BEYOND_CHANCE * shared_pairs(shuffled(tested, 0))
        for passage, carriers in doubtful.items():
            # Over halfway from chance to certainty, the neighbours of its documents have it too.
            is_gathered = np.isin(nearest[carriers], carriers).mean() > (1 + len(carriers) / len(sets)) / 2
            if is_gathered or not has_topics:
                subjects.add(passage)
    return subjects


def _own_words(documents: list[list[str]], passages: set[str], analyser: Analyser) -> Sparse:
    # The opening of an article shows its topic well enough.
    texts = ["\n".join(part for part in own if part not in passages)[:_LONGEST_PASSAGE] for own in documents]
    tokeniser = replace(analyser.tokeniser, characters="off", ngrams=1)
    _, counts = count_terms(analyser.words(pa.array(texts, pa.string())), tokeniser, Glossary())
    return counts.sign().sorted_indices()


def _neighbours(present: Sparse) -> Array:
    vectors = tfidf(present, inverse_frequencies(np.bincount(present.indices), present.shape[0]))
    cosines = (vectors @ vectors.T).toarray()
    np.fill_diagonal(cosines, -1)
    return np.argsort(-cosines, axis=1, kind="stable")[:, :_NEIGHBOURS]
