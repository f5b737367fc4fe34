from dataclasses import dataclass

from clustlib.settings.base import setting
from clustlib.settings.common import InputSettings
from clustlib.settings.text import FitSettings


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(FitSettings):
    run: str = setting(None, "the run to score", required=True)
    label_column: str = setting("label", "the input's column of true classes; 1 or true marks an anomaly")


GROUPS = (InputSettings, EvaluateSettings)
