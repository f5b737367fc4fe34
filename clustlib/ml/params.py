"""pyspark.ml Params from declared settings: `min_clusters` is `minClusters`, `time_column` is `timeCol`."""

import re
from typing import Any, ClassVar, Self

import numpy as np
from pyspark.ml.param import Param, Params

from clustlib.errors import InputError
from clustlib.settings.base import Setting, Settings, did_you_mean, settings_of


def param_name(setting: str) -> str:
    return re.sub(r"_(\w)", lambda found: found[1].upper(), re.sub(r"_column(s?)$", r"_col\1", setting))


class DeclaredParams(Params):
    """Has a Param, a getter and a setter for each setting of its `groups`."""

    groups: ClassVar[tuple[type[Settings], ...]] = ()
    _declared: ClassVar[dict[str, Setting]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._declared = {param_name(own.name): own for group in cls.groups for own in settings_of(group)}
        for name, own in cls._declared.items():
            title = name[0].upper() + name[1:]
            setattr(cls, name, Param(Params._dummy(), name, own.help))
            setattr(cls, f"get{title}", lambda self, name=name: self.getOrDefault(name))
            setattr(cls, f"set{title}", lambda self, value, name=name: self.setParams(**{name: value}))

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(**{name: own.default for name, own in self._declared.items()})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        params = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in params.items()
        }
        for name, value in params.items():
            if name not in self._declared:
                hint = did_you_mean(param_name(name), self._declared)
                raise InputError(f"{type(self).__name__} has no parameter {name!r}.{hint}")
            self._declared[name].checked(value)
        return self._set(**params)

    def values(self) -> dict[str, Any]:
        """Every parameter under its setting's name, for `Settings.pick`."""
        return {own.name: self.getOrDefault(name) for name, own in self._declared.items()}
