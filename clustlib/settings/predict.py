from dataclasses import dataclass

from clustlib.settings.base import setting
from clustlib.settings.common import InputSettings, RunSettings
from clustlib.settings.text import FitSettings


@dataclass(frozen=True, kw_only=True)
class PredictSettings(FitSettings):
    model: str = setting(None, "a run's model folder, such as RUN/model", required=True)


GROUPS = (InputSettings, RunSettings, PredictSettings)
