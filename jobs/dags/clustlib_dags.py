"""Airflow DAGs: a daily `stream`, a daily `predict` and `anomalies`, and a weekly `fcm` refit.

What a run reads and writes follows from its day alone, so a retry or a backfill repeats it exactly.
"""

from datetime import date, datetime, timedelta

import pendulum
from airflow.sdk import DAG, Context, CronDataIntervalTimetable, Param
from airflow.sdk.exceptions import AirflowFailException
from clustlib_tasks import DAY, ClustlibJob, Settings

WEEK = timedelta(days=7)

settings = Settings.load()
first_day = date.fromisoformat(settings.first_day)


def monday_of(day: date) -> date:
    return day - day.weekday() * DAY


class Stream(ClustlibJob):
    job = "stream"

    def folder(self, day: date) -> str:
        return settings.path("stream")

    def flags(self, day: date, context: Context) -> list[str]:
        replay, end = context["params"]["replay"], day + DAY
        if replay and context["dag_run"].run_type == "manual" and not context["params"]["day"]:
            # Airflow takes such a run's interval from the clock, whatever logical date it was given.
            raise AirflowFailException('Name the first day to replay: {"replay": true, "day": "2024-03-05"}')
        if replay and (summary := self.finished_summary(self.folder(day))) and "through" in summary:
            newest = datetime.fromisoformat(summary["through"]) - timedelta(seconds=1)
            end = max(end, newest.date() + DAY)
        return [
            f"--time-column={settings.time_column}",
            f"--timezone={settings.timezone}",
            f"--start={day}",
            f"--end={end}",
            settings.days(day, end),
            *([f"--replay-from={day}"] if replay else []),
        ]


class Predict(ClustlibJob):
    job = "predict"

    def flags(self, day: date, context: Context) -> list[str]:
        return [f"--model={settings.path('topics', monday_of(day), 'model')}", *super().flags(day, context)]


class Anomalies(ClustlibJob):
    job = "anomalies"


class Refit(ClustlibJob):
    """The model for the day's week, fitted on the days before that week."""

    job = "fcm"
    lag = timedelta(0)
    needs_rows = True

    def folder(self, day: date) -> str:
        return settings.path("topics", monday_of(day))

    def flags(self, day: date, context: Context) -> list[str]:
        monday = monday_of(day)
        return [
            "--overwrite",
            settings.days(monday - settings.refit_days * DAY, monday),
            *([f"--previous={self.folder(day - WEEK)}/model"] if monday > monday_of(first_day) else []),
        ]


def scheduled(name: str, description: str, first: date, day: str, weekday: str = "*") -> DAG:
    """`day` describes the parameter of that name."""
    return DAG(
        name,
        description=description,
        schedule=CronDataIntervalTimetable(f"0 {settings.hour} * * {weekday}", timezone=settings.timezone),
        start_date=pendulum.datetime(first.year, first.month, first.day, tz=settings.timezone),
        catchup=True,  # a day that was never run would be a gap
        max_active_runs=1,
        params={"day": Param(None, type=["null", "string"], format="date", description=day)},
        tags={"clustlib"},
    )


_WHICH_DAY = "The day to run; by default the latest that has ended"

with scheduled("clustlib_stream", "Track each day's topics", first_day, _WHICH_DAY) as stream:
    stream.params["replay"] = Param(
        False, type="boolean", description="Compute the topics of `day` and of all later days again"
    )
    Stream(settings=settings, depends_on_past=True)

with scheduled(
    "clustlib_daily", "Assign each day's documents, and flag the strange ones", first_day, _WHICH_DAY
) as daily:
    Predict(settings=settings)
    Anomalies(settings=settings)

with scheduled(
    "clustlib_refit",
    "Fit the topics for the coming week",
    monday_of(first_day) - WEEK,
    "Any day of the week whose model is fitted; by default today",
    weekday="1",
) as refit:
    Refit(settings=settings, depends_on_past=True)
