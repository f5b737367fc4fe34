from dataclasses import dataclass

from clustlib.settings.base import setting
from clustlib.settings.common import InputSettings, RunSettings
from clustlib.settings.text import TopicSettings


@dataclass(frozen=True, kw_only=True)
class SwarmSettings(TopicSettings):
    fish: int | None = setting(
        None, "Total; by default two for each initial cluster", at_least=1, at_most=2000
    )
    iterations: int = setting(8, "IT: the rounds that the fish swim, a pass each", at_least=0, at_most=1000)
    tries: int = setting(3, "TryNumber: the states that a preying fish looks at", at_least=1, at_most=50)
    visual: float | None = setting(None, "Visual: how far a fish sees; from the data if not given", above=0)
    step: float | None = setting(None, "Step: its longest move; by default half of Visual", above=0)
    crowding: float = setting(0.1, "δ: higher values keep fish out of crowds", at_least=0, at_most=1)
    merge_threshold: float | None = setting(
        None, "global bests this close become one topic; from the data if not given", at_least=0
    )
    form: str = setting(
        "parallel",
        "published takes the strict partition and moves the fish in turn, for up to 2,000 documents",
        choices=("parallel", "published"),
    )


GROUPS = (InputSettings, RunSettings, SwarmSettings)
