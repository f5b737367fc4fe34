"""The spellings of a time, and the windows of a time zone. An instant is whole seconds since 1970."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime
from zoneinfo import ZoneInfo, available_timezones

from clustlib.errors import InputError
from clustlib.settings.base import did_you_mean

HOUR, DAY = 3600, 86400
_UNITS = {"m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_A_MONDAY = datetime(1970, 1, 5)
_EXCEL_DAY_ZERO = datetime(1899, 12, 30)
YEARS = range(1800, 2200)

_ZONE = r"\s*(?P<zone>Z|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|UTC?|GMT)?(?: ?(?P<name>[A-Z][A-Z]?[SDKG]?T)\b)?"
_CLOCK = (
    r"(?:[T\s,]*(?P<half>上午|凌晨|早上|下午|晚上)?\s*(?P<hour>\d\d?)"
    r"(?:[时点]|[:时点](?P<minute>\d\d?)(?:分|[:分](?P<second>\d\d?)(?:[.,]\d+)?秒?)?)\s*(?P<suffix>[AP]M)?)?"
)
_YEAR_FIRST = re.compile(
    r"(?P<year>\d{4})\s*[-/.年]\s*(?P<month>\d\d?)\s*[-/.月]\s*(?P<day>\d\d?)(?!\d)\s*[日号]?"
    + _CLOCK
    + _ZONE
)
_COMPACT = re.compile(
    r"(?P<year>(?:19(?!\d{8}$)|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    r"(?:[T ]?(?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d))?)?)?" + _ZONE
)
_YEAR_LAST = re.compile(r"(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{4})(?!\d)" + _CLOCK + _ZONE)
_NAMED_CLOCK = re.compile(
    r"\b(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?\s*(?P<suffix>[AP]M)?" + _ZONE
)
_NAMED_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_NAMED_ZONES |= {"CET": 1, "CEST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9}
_NUMBER = re.compile(r"\d+(?:\.\d*)?(?:E\+?\d\d?)?")


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, sorted(available_timezones()))
        raise InputError(f"--timezone {name!r} is not a zone such as Asia/Shanghai or UTC.{hint}") from None


def window_seconds(text: str) -> int:
    if found := re.fullmatch(r"([1-9]\d{0,3})([mhdw])", text):
        seconds = int(found[1]) * _UNITS[found[2]]
        if HOUR % seconds == 0 or (DAY % seconds == 0 and seconds % HOUR == 0) or seconds % DAY == 0:
            return seconds
    raise InputError(
        "--window must be minutes that divide an hour (15m), hours that divide a day (6h), "
        f"or days (1d, 7d), not {text!r}."
    )


def possible_orders(text: str) -> set[str] | None:
    """For a date with the year last, which of `dmy` and `mdy` it allows; else None."""
    if not (found := _YEAR_LAST.fullmatch(_normal(text))):
        return None
    return {order for order, month in (("dmy", "other"), ("mdy", "one")) if int(found[month]) <= 12}


def parse_time(text: str, zone: tzinfo, date_order: str | None = None) -> int | None:
    """The instant, or None if the text names none. A time without an offset is in `zone`."""
    try:
        moment = _moment(_normal(text), zone, date_order)
    except InputError:
        raise
    except (ValueError, OverflowError):
        return None
    if moment is None or moment.year not in YEARS:
        return None
    return math.floor((moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp())


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().upper().replace(".M.", "M")


def _moment(text: str, zone: tzinfo, date_order: str | None) -> datetime | None:
    if found := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return _assembled(found.groupdict(), found["month"], found["day"], zone)
    if found := _YEAR_LAST.fullmatch(text):
        day, month = found.group("one", "other") if date_order == "dmy" else found.group("other", "one")
        return _assembled(found.groupdict(), month, day, zone) if date_order else None
    if _NUMBER.fullmatch(text):
        return _from_number(text)
    return _with_month_name(text, zone) if re.search(r"\b\d{4}\b", text) else None


def _with_month_name(text: str, zone: tzinfo) -> datetime:
    """Mail and RSS dates, and those of Weibo, Twitter, Java and JavaScript."""
    text = re.sub(r"\(.*\)|(?<=\d)(?:ST|ND|RD|TH)\b|\bAT\b", "", text)
    date = parsedate_to_datetime(re.sub("[,-]", " ", _NAMED_CLOCK.sub(" ", text)) + " 0:00")
    parts = clock.groupdict() if (clock := _NAMED_CLOCK.search(text)) else {}
    return _assembled(parts | {"year": str(date.year)}, str(date.month), str(date.day), zone)


def _in_named_zone(moment: datetime, name: str, zone: tzinfo) -> datetime:
    """Such a name means the user's own zone if it can: CST is China's as well as Chicago's."""
    for fold in (0, 1):
        if (own := moment.replace(tzinfo=zone, fold=fold)).tzname() == name:
            return own
    is_american = str(zone).startswith(("America/", "US/", "Canada/"))
    if (hours := (_NAMED_ZONES | ({"CST": -6} if is_american else {})).get(name)) is None:
        raise InputError(
            f"The times are in {name}, which names no single zone. Give the --timezone that it means."
        )
    return moment.replace(tzinfo=timezone(timedelta(hours=hours)))


def _assembled(parts: dict[str, str], month: str, day: str, zone: tzinfo) -> datetime:
    hour, minute, second = (int(parts.get(name) or 0) for name in ("hour", "minute", "second"))
    if half := parts.get("half") or parts.get("suffix"):
        hour = hour if hour > 12 else hour % 12 + (12 if half in ("下午", "晚上", "PM") else 0)
    moment = datetime(
        int(parts["year"]), int(month), int(day), hour, minute, second, 0, _offset(parts.get("zone"))
    )
    return _in_named_zone(moment, parts["name"], zone) if parts.get("name") and not moment.tzinfo else moment


def _offset(text: str | None) -> tzinfo | None:
    if not text:
        return None
    if not (found := re.search(r"([+-])(\d\d??):?(\d\d)?$", text)):
        return UTC
    ahead = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return timezone(ahead if found[1] == "+" else -ahead)


def _from_number(text: str) -> datetime | None:
    number = float(text)
    # A date such as 20240305 that has passed through a float.
    if number.is_integer() and not text.isdigit() and _COMPACT.fullmatch(whole := str(int(number))):
        return _moment(whole, UTC, None)
    if 20_000 <= number < 80_000:  # Excel's days, from 1954 to 2119
        return _EXCEL_DAY_ZERO + timedelta(seconds=round(number * DAY))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 5e9:
            return datetime.fromtimestamp(number / per_second, UTC)
    return None


@dataclass(frozen=True)
class Calendar:
    """Windows of one length on a zone's wall clock; a window is named by the instant that it starts."""

    seconds: int
    zone: ZoneInfo

    def floor(self, instant: int) -> int:
        """The window that holds the instant. Windows of several days are counted from a Monday."""
        wall = datetime.fromtimestamp(instant, self.zone).replace(tzinfo=None, fold=0)
        into = (wall - _A_MONDAY) % timedelta(seconds=self.seconds)
        if self.seconds <= HOUR:
            # By elapsed time, so that the hour repeated when the clocks go back has windows of its own.
            return instant - into.seconds
        return int((wall - into).replace(tzinfo=self.zone).timestamp())

    def after(self, window: int) -> int:
        """The next window. A change of the clocks makes a window up to an hour longer or shorter."""
        instant = window + max(self.seconds - HOUR, min(self.seconds, HOUR // 2))
        while self.floor(instant) <= window:
            instant += min(self.seconds, HOUR // 2)
        return self.floor(instant)

    def show(self, instant: int) -> str:
        """The instant as the user would type it."""
        moment = datetime.fromtimestamp(instant, self.zone)
        if moment.time() == datetime.min.time() and self.seconds >= DAY:
            return moment.date().isoformat()
        return moment.isoformat(timespec="seconds" if moment.second else "minutes")
