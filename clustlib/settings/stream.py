"""Settings of `stream`."""

from dataclasses import asdict, dataclass
from typing import Any

from clustlib.errors import InputError
from clustlib.settings.base import flag, setting
from clustlib.settings.common import InputSettings, RunSettings
from clustlib.settings.text import AnalysisSettings
from clustlib.settings.times import Calendar, parse_time, window_seconds, zone_named

# These may differ from call to call; a change of any other would make the windows incomparable.
_PER_CALL = (
    "start",
    "end",
    "replay_from",
    "discard_windows",
    "date_order",
    "driver_rows",
    "user_dict",
    "stopwords",
)


@dataclass(frozen=True, kw_only=True)
class StreamSettings(AnalysisSettings):
    time_column: str | None = setting(None, "the column of times")
    window: str = setting("1d", "the length of a time window, such as 15m, 6h, 1d or 7d")
    timezone: str = setting(
        "UTC", "the zone of the windows and of times without an offset, such as Asia/Shanghai"
    )
    date_order: str | None = setting(
        None, "how to read 05/03/2024, if the column itself does not tell", choices=("dmy", "mdy")
    )
    window_size: int | None = setting(
        None, "instead of times: windows of this many rows, in the input's order", at_least=1
    )
    start: str | None = setting(None, "leave out rows before this time")
    end: str | None = setting(
        None, "leave out rows at or after this time; with --start, the call replaces that range"
    )
    replay_from: str | None = setting(
        None, "compute the windows from this one on again, from this call's rows"
    )
    discard_windows: bool = setting(
        False, "let a replay discard the later windows that this call has no rows for"
    )

    # Shared characters tie together stories that are merely on one subject.
    characters: str = setting(
        "off", "which single Chinese characters count: all, words or off", choices=("all", "words", "off")
    )
    carry: str = setting(
        "centres",
        "carry fading sums of documents, or as published the last window's exemplars, comparing all pairs",
        choices=("centres", "exemplars"),
    )
    attraction: float = setting(0.1, "γ: how much more a carried centre attracts", at_least=0, at_most=1)
    decay: float = setting(0.9, "the share of a topic's past that outlasts a window", at_least=0, below=1)
    neighbours: int = setting(
        20, "the nearest documents that may stand for a document", at_least=1, at_most=200
    )
    preference: float = setting(
        -0.3, "higher gives more and smaller groups in a window", at_least=-10, at_most=1
    )
    link_similarity: float = setting(
        0.2, "the cosine at which a group may join a topic; higher gives more topics", above=0, at_most=1
    )
    min_similarity: float = setting(0.05, "the cosine at which a document may move", at_least=0, at_most=1)
    size_power: float = setting(0.35, "how strongly large topics draw documents", at_least=0, at_most=1)
    rounds: int = setting(5, "rounds that move documents to their best topics", at_least=0, at_most=50)
    damping: float = setting(0.8, "the damping of affinity propagation", at_least=0.5, below=1)
    max_iterations: int = setting(1000, "the most iterations of affinity propagation", at_least=1)
    shard_size: int = setting(5000, "a larger window is cut into shards", at_least=10, at_most=20_000)
    max_topics: int = setting(10_000, "the most live topics to carry", at_least=1, at_most=100_000)
    vocabulary_size: int = setting(200_000, "the most terms to carry", at_least=10, at_most=1_000_000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.time_column) == bool(self.window_size):
            raise InputError(
                "Give either --time-column COLUMN (with --window, such as 1d) or --window-size ROWS."
            )
        calendar = self.calendar
        for name in ("start", "end", "replay_from"):
            if self.window_size and getattr(self, name):
                raise InputError(f"{flag(name)} needs time windows: give --time-column, not --window-size.")
        start, end, replay = map(self.instant, ("start", "end", "replay_from"))
        if end is not None and any(bound is not None and bound >= end for bound in (start, replay)):
            raise InputError("--end is not included, so it must be later than --start and --replay-from.")
        if None not in (start, replay) and start != replay:
            raise InputError(
                "A replay starts at --replay-from. Leave --start out, or give it the same value."
            )
        if replay is not None and calendar.floor(replay) != replay:
            raise InputError(
                f"--replay-from must be a window's start, such as {calendar.show(calendar.floor(replay))}."
            )

    @property
    def calendar(self) -> Calendar:
        return Calendar(window_seconds(self.window), zone_named(self.timezone))

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        """The half-open interval of the rows to take."""
        return self.instant("start" if self.start else "replay_from"), self.instant("end")

    @property
    def replaced(self) -> tuple[int, int] | None:
        """The range of which the call says that it holds all the rows."""
        start, end = self.bounds
        return None if start is None or end is None else (start, end)

    def instant(self, name: str) -> int | None:
        """The value of `start`, `end` or `replay_from`."""
        if (text := getattr(self, name)) is None:
            return None
        if (instant := parse_time(text, self.calendar.zone, self.date_order)) is None:
            raise InputError(f"{flag(name)} {text!r} is not a time such as 2024-03-05 or '2024-03-05 08:00'.")
        return instant

    def show(self, window: int) -> str | int:
        """A window as users name it: its start, or for count windows the number of rows before it."""
        return window if self.window_size else self.calendar.show(window)

    def lasting(self) -> dict[str, Any]:
        """The settings that a stream keeps for life, as JSON holds them."""
        values = {name: value for name, value in asdict(self).items() if name not in _PER_CALL}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


GROUPS = (InputSettings, RunSettings, StreamSettings)
