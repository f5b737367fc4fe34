"""Settings of the text pipeline and of the topic space."""

import re
from dataclasses import dataclass

from clustlib.errors import InputError
from clustlib.settings.base import Settings, setting

DRIVER_ROWS = 20_000  # so many articles take about as long on one core as Spark takes to start
MOST_CLUSTERS = 1000
NEIGHBOURS_HELP = "how many neighbours shape the space; fewer keep smaller topics apart"


@dataclass(frozen=True, kw_only=True)
class FitSettings(Settings):
    seed: int = setting(0, "the seed of every sample and random choice", at_least=0, below=2**32)
    driver_rows: int = setting(
        DRIVER_ROWS,
        "an input of up to this many rows is handled in this process, without Spark; 0 always uses Spark",
        at_least=0,
        at_most=200_000,
    )


@dataclass(frozen=True, kw_only=True)
class AnalysisSettings(FitSettings):
    """From text to term counts."""

    user_dict: str | None = setting(None, "a file of terms to keep whole, one a line")
    stopwords: str | None = setting(None, "a file of further words to ignore, one a line")
    strip_pattern: tuple[str, ...] = setting((), "a regular expression to remove; repeat it for more")
    segmenter: str = setting("rjieba", "the implementation of jieba", choices=("rjieba", "jieba"))
    max_characters: int = setting(
        1_000_000, "a longer document is cut here, and counted", at_least=1, at_most=20_000_000
    )
    boilerplate_share: float = setting(
        0.02, "remove lines that this share of the documents repeat; 1 keeps them", above=0, at_most=1
    )
    characters: str = setting(
        "auto",
        "which single Chinese characters count: all, words, or off; auto is all for short texts",
        choices=("auto", "all", "words", "off"),
    )
    ngrams: int = setting(1, "count runs of up to this many words within a sentence", at_least=1, at_most=3)
    function_word_limit: int = setting(
        0, "drop a built-in stop word only if the corpus has it over this many times", at_least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for pattern in self.strip_pattern:
            try:
                re.compile(pattern)
            except re.error as error:
                raise InputError(
                    f"--strip-pattern {pattern!r} is not a regular expression: {error}."
                ) from None


@dataclass(frozen=True, kw_only=True)
class TextSettings(AnalysisSettings):
    """From text to weighted vectors."""

    vocabulary_size: int = setting(30_000, "the most terms to keep", at_least=1, at_most=1_000_000)
    min_documents: int | None = setting(
        None, "a term must be in this many documents; by default 3, or 2 in a small corpus", at_least=1
    )
    max_document_share: float = setting(
        1.0, "a term may be in at most this share of the documents", above=0, at_most=1
    )
    weighting: str = setting(
        "tfidf", "sublinear TF-IDF at unit length, or raw frequency", choices=("tfidf", "frequency")
    )


@dataclass(frozen=True, kw_only=True)
class SpaceSettings(TextSettings):
    """From text to points that can be clustered."""

    space: str = setting(
        "topics", "cluster in the topic space, or on term vectors", choices=("topics", "terms")
    )
    neighbours: int = setting(50, NEIGHBOURS_HELP, at_least=2, at_most=50)
    anchors: int = setting(
        20_000, "the most documents in the sample that shapes the space", at_least=10, at_most=100_000
    )
    vector_column: str | None = setting(
        None, "cluster on these embeddings; keywords still come from the text"
    )
    encoder: str | None = setting(
        None, "a pretrained sentence encoder that teaches the fit: its name on Hugging Face, or its folder"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder and (self.vector_column or self.space == "terms"):
            other = "--vector-column" if self.vector_column else "--space terms"
            raise InputError(
                f"--encoder shapes the topic space of the words, which {other} replaces. Give one."
            )


@dataclass(frozen=True, kw_only=True)
class TopicSettings(SpaceSettings):
    """What `fcm` and `swarm` share."""

    neighbours: int = setting(12, NEIGHBOURS_HELP, at_least=2, at_most=50)
    subtopics: int | None = setting(
        None, "the number of subtopics in all; found if not given", at_least=1, at_most=MOST_CLUSTERS
    )
    previous: str | None = setting(None, "an earlier RUN/model: topics that persist keep their ids and names")
