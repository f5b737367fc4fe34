import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from clustlib.methods.anomalies.clocks import Clock, hours, weekdays

WALL = pd.Series(pd.date_range("2024-03-05 00:07:09", periods=60, freq="517min"))
ZONED = WALL.dt.tz_localize("Asia/Kolkata")
SECONDS = (WALL - pd.Timestamp(0)).dt.total_seconds().to_numpy()


@pytest.mark.parametrize(
    ("cells", "has_offsets"),
    [
        (WALL, False),
        (WALL.astype(str), False),
        (WALL.dt.strftime("%Y年%m月%d日 %H:%M:%S"), False),
        (WALL.dt.strftime("%d/%m/%Y %I:%M:%S %p"), False),
        (WALL.dt.strftime("%b %d, %Y %H:%M:%S"), False),
        (WALL.dt.strftime("%Y%m%d%H%M%S").astype(int), False),
        (ZONED, True),
        (ZONED.dt.tz_convert("UTC").astype(str), True),
        (ZONED.dt.strftime("[%d/%b/%Y:%H:%M:%S %z]"), True),
        (ZONED.map(lambda moment: int(moment.timestamp()) * 1000), True),
    ],
)
def test_every_spelling_gives_the_wall_clock_of_the_zone(cells, has_offsets):
    column = pa.chunked_array([pa.array(cells), pa.nulls(1, pa.array(cells).type)])

    clock = Clock.fit(column, "Asia/Kolkata")

    assert (clock.has_hours, clock.has_dates, clock.has_offsets) == (True, True, has_offsets)
    np.testing.assert_array_equal(clock.read(column), [*SECONDS, np.nan])


def test_hours_and_weekdays_are_the_calendars():
    seconds = np.append(SECONDS, np.nan)

    assert hours(seconds).tolist() == [*WALL.dt.hour, 24]
    assert weekdays(seconds).tolist() == [*WALL.dt.day_of_week, 7]


@pytest.mark.parametrize(
    ("cells", "tells"),
    [
        (["2024-03-05", "2024-03-06", "soon"], (False, True)),
        (["8:30", "17:45:10"], (True, False)),
        (["03/04/2024 08:30", "05/06/2024 09:30"], (True, False)),  # either number could be the month
        (["3月5日", "3月6日"], (False, False)),
    ],
)
def test_a_column_is_used_only_for_what_it_tells(cells, tells):
    clock = Clock.fit(pa.chunked_array([cells]), "UTC")

    assert (clock.has_hours, clock.has_dates) == tells
