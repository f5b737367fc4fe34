from clustlib.settings.common import InputSettings, OutputSettings
from clustlib.settings.text import TextSettings

GROUPS = (InputSettings, OutputSettings, TextSettings)
