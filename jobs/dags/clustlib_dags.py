"""Airflow DAGs: a daily `stream`, a daily `predict` and `anomalies`, and a weekly `fcm` refit.

What a run reads and writes follows from its date alone, so a retry or a backfill repeats it exactly.
"""

from datetime import date, timedelta

import pendulum
from airflow.sdk import DAG, Context, CronDataIntervalTimetable, Param
from clustlib_tasks import ClustlibJob, Settings

DAY, WEEK = timedelta(days=1), timedelta(days=7)

settings = Settings.load()
first_day = date.fromisoformat(settings.first_day)


def monday_of(day: date) -> date:
    return day - day.weekday() * DAY


def scheduled(name: str, description: str, first: date, weekday: str = "*") -> DAG:
    return DAG(
        name,
        description=description,
        schedule=CronDataIntervalTimetable(f"0 {settings.hour} * * {weekday}", timezone=settings.timezone),
        start_date=pendulum.datetime(first.year, first.month, first.day, tz=settings.timezone),
        catchup=True,  # a day that was never run would be a gap
        max_active_runs=1,
        tags={"clustlib"},
    )


def stream_flags(day: date, context: Context) -> list[str]:
    return [
        f"--output={settings.path('stream')}",
        f"--time-column={settings.time_column}",
        f"--timezone={settings.timezone}",
        f"--start={day}",
        f"--end={day + DAY}",
        settings.days(day, day + DAY),
        *([f"--replay-from={day}"] if context["params"]["replay"] else []),
    ]


def predict_flags(day: date, context: Context) -> list[str]:
    model = settings.path("topics", monday_of(day), "model")
    return [f"--model={model}", *daily_flags("predict", day)]


def anomalies_flags(day: date, context: Context) -> list[str]:
    return daily_flags("anomalies", day)


def daily_flags(job: str, day: date) -> list[str]:
    return [f"--output={settings.path(job, day)}", "--overwrite", settings.days(day, day + DAY)]


def refit_flags(interval_start: date, context: Context) -> list[str]:
    """The model for the week that starts where the interval ends, fitted on the days before it."""
    monday = monday_of(interval_start + (WEEK if context.get("data_interval_start") else DAY))
    previous = settings.path("topics", monday - WEEK, "model")
    return [
        f"--output={settings.path('topics', monday)}",
        "--overwrite",
        settings.days(monday - settings.refit_days * DAY, monday),
        *([f"--previous={previous}"] if monday > monday_of(first_day) else []),
    ]


with scheduled("clustlib_stream", "Track each day's topics", first_day) as stream:
    stream.params["replay"] = Param(
        False, type="boolean", description="Discard this day and all later ones, and compute this day again"
    )
    ClustlibJob(job="stream", settings=settings, own_flags=stream_flags, depends_on_past=True)

with scheduled(
    "clustlib_daily", "Assign each day's documents, and flag the strange ones", first_day
) as daily:
    ClustlibJob(job="predict", settings=settings, own_flags=predict_flags)
    ClustlibJob(job="anomalies", settings=settings, own_flags=anomalies_flags)

with scheduled(
    "clustlib_refit", "Fit the topics for the coming week", monday_of(first_day) - WEEK, "1"
) as refit:
    ClustlibJob(
        job="fcm", settings=settings, own_flags=refit_flags, skip_without_rows=False, depends_on_past=True
    )
