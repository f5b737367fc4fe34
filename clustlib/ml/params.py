"""pyspark.ml Params from declared settings, and what every call of the library shares."""

import inspect
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from os import PathLike, fspath
from typing import Any, ClassVar, Self

import numpy as np
from pyspark.ml.param import Param, Params

from clustlib.engine.blocks import caching
from clustlib.engine.progress import current_journal, keeping
from clustlib.engine.session import hide_cache, running_session
from clustlib.errors import InputError, parameter_name, with_parameters
from clustlib.io.reader import plain_errors
from clustlib.settings.base import Setting, Settings, did_you_mean, settings_of


class DeclaredParams(Params):
    """Has a Param, a getter and a setter for each setting of its `groups`, and documents them."""

    groups: ClassVar[tuple[type[Settings], ...]] = ()
    _declared: ClassVar[dict[str, Setting]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._declared = {parameter_name(own.name): own for group in cls.groups for own in settings_of(group)}
        for name, own in cls._declared.items():
            title = name[0].upper() + name[1:]
            setattr(cls, name, Param(Params._dummy(), name, own.help))
            setattr(cls, f"get{title}", lambda self, name=name: self.getOrDefault(name))
            setattr(cls, f"set{title}", lambda self, value, name=name: self.setParams(**{name: value}))
        if cls.__doc__ and "Examples\n" in cls.__doc__:
            listed = "".join(f"{name}\n{_wrapped(own.help)}\n" for name, own in cls._declared.items())
            section = f"Parameters\n----------\n{listed}\nExamples\n"
            cls.__doc__ = inspect.cleandoc(cls.__doc__).replace("Examples\n", section)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        defaults = {name: own.default for name, own in self._declared.items()}
        self._setDefault(**defaults)
        self.setParams(
            **{name: own for name, own in params.items() if not _is_same(own, defaults.get(name, self))}
        )

    def setParams(self, **params: Any) -> Self:
        params = {name: _plain(value) for name, value in params.items()}
        for name, value in params.items():
            if name not in self._declared:
                hint = did_you_mean(parameter_name(name), self._declared)
                raise InputError(f"{type(self).__name__} has no parameter {name!r}.{hint}")
            self._declared[name].checked(value)
        return self._set(**params)

    def values(self) -> dict[str, Any]:
        """Every parameter under its setting's name, for `Settings.pick`."""
        return {own.name: self.getOrDefault(name) for name, own in self._declared.items()}


def arguments(scope: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments of an `__init__`, from its `locals()`. Its `**other` are refused with a hint."""
    named = {name: value for name, value in scope.items() if name not in ("self", "__class__", "other")}
    return named | dict(scope["other"])


@contextmanager
def library_call() -> Iterator[None]:
    """Has its own timings and warnings, leaves nothing cached, and raises plain errors."""
    if spark := running_session():
        hide_cache(spark)
    with keeping(replace(current_journal(), seconds={}, warnings=[])), plain_errors(), caching():
        yield


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


def _plain(value: Any) -> Any:
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, date):
        return value.isoformat()
    return value.item() if isinstance(value, np.generic) else value


def _wrapped(text: str) -> str:
    return textwrap.indent(textwrap.fill(with_parameters(text), 100), "    ")
