from dataclasses import dataclass

from clustlib.errors import InputError
from clustlib.settings.base import setting
from clustlib.settings.common import InputSettings, RunSettings
from clustlib.settings.text import MOST_CLUSTERS, TopicSettings


@dataclass(frozen=True, kw_only=True)
class FcmSettings(TopicSettings):
    clusters: int | None = setting(
        None, "the number of topics; found if not given", at_least=1, at_most=MOST_CLUSTERS
    )
    min_clusters: int = setting(
        2, "the fewest topics that the search tries", at_least=2, at_most=MOST_CLUSTERS
    )
    max_clusters: int = setting(
        400, "the most topics that the search tries", at_least=2, at_most=MOST_CLUSTERS
    )
    count_rule: str = setting(
        "modularity",
        "choose the count by modularity and entropy, or stop when entropy first rises",
        choices=("modularity", "entropy"),
    )
    fuzziness: float | None = setting(
        None,
        "m: how softly documents are shared; by default 1.2, or less if centres would coincide",
        above=1,
        at_most=5,
    )
    outlier_weight: float = setting(0.8, "λ: lower values mute outliers more", at_least=0, at_most=1)
    density_radius: float = setting(0.5, "α: the reach of a document's density", above=0, at_most=1)
    tolerance: float = setting(0.003, "ε: stop when no centre moves this far", above=0)
    max_iterations: int = setting(100, "the most iterations of one fit", at_least=1)
    refine: bool = setting(
        True, "where the anchors are the whole corpus, correct the space by the topics' terms"
    )
    discount_copies: bool = setting(True, "let the reposts of a text move the centres little more than one")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_clusters > self.max_clusters:
            raise InputError(
                f"--min-clusters ({self.min_clusters}) is above --max-clusters ({self.max_clusters})."
            )
        if self.subtopics and self.subtopics < (fewest := self.clusters or self.min_clusters):
            raise InputError(f"Each topic has a subtopic, so --subtopics must be at least {fewest}.")


GROUPS = (InputSettings, RunSettings, FcmSettings)
