"""How a setting is declared and checked."""

import difflib
import math
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from clustlib.errors import InputError

_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(default: Any, help: str, **rules: Any) -> Any:
    """Declare a field of a `Settings` class; `rules` are the optional fields of `Setting`."""
    return field(default=default, metadata={"help": help, **rules})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Setting:
    name: str
    kind: type
    many: bool
    default: Any
    help: str
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    commas: bool = False  # one value may list several, as in `--keep-columns a,b`
    required: bool = False

    def checked(self, value: Any) -> Any:
        """The value in its stored form, or an `InputError`."""
        if value is None and self.default is None:
            if self.required:
                raise InputError(f"{flag(self.name)} is required: {self.help}.")
            return None
        if not self.many:
            return self._checked_item(value)
        items = [self._checked_item(item) for item in (value if isinstance(value, list | tuple) else [value])]
        if self.commas:
            items = [part.strip() for item in items for part in item.replace("，", ",").split(",")]
        return tuple(item for item in items if item != "")

    def _checked_item(self, value: Any) -> Any:
        if self.kind is float and type(value) is int:
            value = float(value)
        if (isinstance(value, float) and not math.isfinite(value)) or type(value) is not self.kind:
            self._refuse(value, _KIND_NAMES[self.kind])
        if self.choices and value not in self.choices:
            self._refuse(value, "one of " + ", ".join(self.choices))
        if self.at_least is not None and value < self.at_least:
            self._refuse(value, f"at least {self.at_least:,}")
        if self.above is not None and value <= self.above:
            self._refuse(value, f"above {self.above:,}")
        if self.at_most is not None and value > self.at_most:
            self._refuse(value, f"at most {self.at_most:,}")
        if self.below is not None and value >= self.below:
            self._refuse(value, f"below {self.below:,}")
        return value

    def _refuse(self, value: Any, wanted: str) -> None:
        raise InputError(f"{flag(self.name)} must be {wanted}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A checked group of settings. Subclasses add rules across fields in `__post_init__`."""

    def __post_init__(self) -> None:
        for declared in settings_of(type(self)):
            object.__setattr__(self, declared.name, declared.checked(getattr(self, declared.name)))

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """An instance from those of the values that belong to this group."""
        return cls(**{own.name: values[own.name] for own in fields(cls) if own.name in values})


def settings_of(group: type[Settings]) -> tuple[Setting, ...]:
    declared = []
    for own in fields(group):
        hint: Any = own.type
        many = typing.get_origin(hint) is tuple
        kind = typing.get_args(hint)[0] if many or isinstance(hint, types.UnionType) else hint
        declared.append(Setting(own.name, kind, many, own.default, **own.metadata))
    return tuple(declared)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
