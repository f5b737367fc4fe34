from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from clustlib.errors import InputError
from clustlib.settings.stream import StreamSettings
from clustlib.settings.times import Calendar, parse_time, possible_orders, window_seconds

BEIJING = ZoneInfo("Asia/Shanghai")


def instant(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (
            "2024-03-05T00:00+08:00",
            ["2024年3月5日", "20240305", "2024.03.05", " ２０２４-０３-０５ ", "45356"],
        ),
        ("2024-03-05T00:00+08:00", ["2.0240305E7", "20240305.0", "2024-03-05 12:00 AM"]),
        ("2024-03-05T08:00+08:00", ["2024/3/5 8:00", "2024年03月05日 8时", "20240305080000", "2024030508"]),
        (
            "2024-03-05T08:00+08:00",
            ["2024-03-05T00:00:00Z", "2024-03-04 19:00:00.250-05:00", "45356.33333333"],
        ),
        ("2024-03-05T08:00+08:00", ["1709596800", "1709596800000", "1.7095968E9", "1709596800000000"]),
        ("2024-03-05T08:00+08:00", ["Tue Mar 05 08:00:00 +0800 2024", "Tue, 5 Mar 2024 00:00:00 GMT"]),
        ("2024-03-05T08:00+08:00", ["2024-03-05 05:30+0530", "2024-03-05 08:00 GMT+8", "20240305T000000Z"]),
        ("2024-03-05T20:30+08:00", ["2024年3月5日 下午8:30", "2024/3/5 8:30:00 pm", "2024年3月5日20点30分"]),
    ],
)
def test_spellings(expected, spellings):
    assert {text: parse_time(text, BEIJING) for text in spellings} == dict.fromkeys(
        spellings, instant(expected)
    )


@pytest.mark.parametrize(
    "text",
    ["202403", "2024", "", "昨天", "2024-02-30", "20241305", "0001-01-01", "05/03/2024", "3/5/24", "1E99"],
)
def test_what_names_no_instant(text):
    assert parse_time(text, BEIJING) is None


def test_day_and_month_follow_the_given_order():
    assert (
        parse_time("05/03/2024 8:00", BEIJING, "dmy")
        == parse_time("3/5/2024 8:00", BEIJING, "mdy")
        == 1709596800
    )
    assert [possible_orders(text) for text in ("13/3/2024", "3/13/2024", "3/5/2024", "x")] == [
        {"dmy"},
        {"mdy"},
        {"dmy", "mdy"},
        None,
    ]


@given(st.text("0123456789-/:. TZ+年月日E", max_size=22) | st.text(max_size=30))
def test_no_text_raises(text):
    assert isinstance(parse_time(text, BEIJING, "dmy"), int | None)


def test_a_day_has_23_hours_when_the_clocks_go_forward_and_weeks_start_on_monday():
    zone = ZoneInfo("America/New_York")
    days, weeks = Calendar(window_seconds("1d"), zone), Calendar(window_seconds("7d"), zone)
    day = days.floor(instant("2024-03-10T12:00Z"))
    assert (days.show(day), days.after(day) - day) == ("2024-03-10", 23 * 3600)
    assert weeks.show(weeks.floor(day)) == "2024-03-04"


@given(
    st.sampled_from(
        ["Asia/Shanghai", "Asia/Kathmandu", "America/New_York", "Europe/Berlin", "America/Santiago"]
    ),
    st.sampled_from(["15m", "1h", "2h", "6h", "1d", "7d"]),
    st.sampled_from(["2024-03-10", "2024-03-31", "2024-04-07", "2024-09-08", "2024-10-27", "2024-11-03"]),
)
@example("Europe/Berlin", "2h", "2024-03-31")
@example("Europe/Berlin", "2h", "2024-10-27")
@example("America/New_York", "15m", "2024-11-03")
@example("America/Santiago", "1d", "2024-09-08")
def test_windows_tile_time_across_changes_of_the_clocks(zone, window, day):
    calendar = Calendar(window_seconds(window), ZoneInfo(zone))
    for moment in range(instant(f"{day}T00:00Z") - 7200, instant(f"{day}T12:00Z"), 1234):
        start = calendar.floor(moment)
        following = calendar.after(start)
        assert calendar.floor(start) == start == calendar.floor(following - 1)
        assert start <= moment < following


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"time_column": None}, "either `timeCol`"),
        ({"window_size": 5}, "either `timeCol`"),
        ({"time_column": None, "window_size": 5, "start": "2024-03-05"}, "needs time windows"),
        ({"window": "7m"}, "`window` must be"),
        ({"timezone": "Asia/Shangai"}, "Did you mean 'Asia/Shanghai'"),
        ({"start": "202403"}, "is not a time"),
        ({"start": "2024-03-05", "end": "2024-03-05"}, "must be later"),
        ({"replay_from": "2024-03-05 08:00"}, "such as 2024-03-05"),
        ({"replay_from": "2024-03-05", "start": "2024-03-06"}, "Leave `start` out"),
    ],
)
def test_settings_that_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        StreamSettings(**{"time_column": "time"} | values)


@pytest.mark.parametrize(
    ("text", "zone", "expected"),
    [
        ("Mar 5, 2024 8:30:00 PM", "Asia/Shanghai", "2024-03-05T20:30+08:00"),
        ("March 5th, 2024 at 12:05 a.m.", "UTC", "2024-03-05T00:05+00:00"),
        ("5 Mar 2024", "Asia/Shanghai", "2024-03-05T00:00+08:00"),
        ("05-Mar-2024 8:30 PM", "UTC", "2024-03-05T20:30+00:00"),
        ("Tue Mar 05 20:00:00 CST 2024", "Asia/Shanghai", "2024-03-05T20:00+08:00"),
        ("2024-03-05 20:00:00 CST", "Asia/Shanghai", "2024-03-05T20:00+08:00"),
        ("2024-03-05 20:00:00 +0800 CST", "UTC", "2024-03-05T20:00+08:00"),
        ("Tue Mar 05 20:00:00 CST 2024", "America/New_York", "2024-03-05T20:00-06:00"),
        ("Tue, 05 Mar 2024 8:00 PM EST", "Asia/Shanghai", "2024-03-05T20:00-05:00"),
        ("Tue Mar 05 2024 20:00:00 GMT+0800 (China Standard Time)", "UTC", "2024-03-05T20:00+08:00"),
        ("2024年3月5日 晚上8:30", "Asia/Shanghai", "2024-03-05T20:30+08:00"),
    ],
)
def test_halves_of_the_day_and_names_of_zones(text, zone, expected):
    assert parse_time(text, ZoneInfo(zone)) == datetime.fromisoformat(expected).timestamp()


def test_a_name_of_several_zones_is_refused_unless_the_zone_says_which():
    with pytest.raises(InputError, match=r"CST.*`timezone`"):
        parse_time("Tue Mar 05 20:00:00 CST 2024", ZoneInfo("UTC"))
