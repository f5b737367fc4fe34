from clustlib.settings.common import InputSettings, RunSettings
from clustlib.settings.text import TextSettings

GROUPS = (InputSettings, RunSettings, TextSettings)
