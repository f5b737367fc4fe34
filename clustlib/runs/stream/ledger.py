"""The record of what a stream holds, and of the settings that it keeps for life."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from clustlib.engine.files import Location
from clustlib.errors import InputError
from clustlib.io.models import FORMAT_VERSION, json_bytes
from clustlib.settings.base import flag

LEDGER, PARTS = "state/stream.json", "history/parts.json"
WINDOWS, LATE, UNDATED = "windows", "late", "undated"


@dataclass(frozen=True)
class Part:
    """Rows that were written together. All their files start with this name."""

    name: str
    kind: str
    first: int  # window
    last: int
    rows: int
    skipped: dict[str, int]
    has_topics: bool = False
    has_updates: bool = False
    has_snapshot: bool = False  # of the state after its last window
    has_keys: bool = True  # formats 1 and 2 kept only the rows' ids


@dataclass(frozen=True)
class Ledger:
    serial: int  # of the latest call
    settings: dict[str, Any]
    text: dict[str, Any]  # the analyser
    date_order: str | None
    newest: int  # the latest window, with rows or not
    through: int  # the instant, or the number of rows, up to which the stream has run
    open: int | None  # the first window whose rows the state holds, so that more can be added
    parts: list[Part] = field(default_factory=list)

    def write(self, folder: Location) -> None:
        saved = asdict(self)
        (folder / PARTS).write_bytes(json.dumps(saved.pop("parts")).encode())
        (folder / LEDGER).write_bytes(json_bytes({"format_version": FORMAT_VERSION} | saved))

    @classmethod
    def read(cls, folder: Location) -> "Ledger":
        try:
            saved = json.loads((folder / LEDGER).read_bytes())
            refuse_newer(saved.pop("format_version"))
            return cls(**saved, parts=[Part(**part) for part in json.loads((folder / PARTS).read_bytes())])
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, AttributeError) as error:
            raise damaged(folder) from error

    def refuse_changes(self, settings: dict[str, Any]) -> None:
        changed = [
            f"{flag(name)} was {was!r} and is now {settings[name]!r}"
            for name, was in self.settings.items()
            if settings.get(name, was) != was
        ]
        if changed:
            raise InputError(
                f"A stream keeps its settings, but {'; '.join(changed)}. "
                "Give the earlier values, or start again with another --output or with --overwrite."
            )


def refuse_newer(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"The stream has format version {version}, newer than this clustlib reads ({FORMAT_VERSION}). "
            "Upgrade clustlib."
        )


def damaged(folder: Location) -> InputError:
    return InputError(f"The state of {folder} is damaged. Restore it, or start again with --overwrite.")
