"""The settings and the operator of clustlib's DAGs. Runs in Airflow's environment, without clustlib."""

import json
import re
import subprocess
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import BaseHook, Context, Variable
from airflow.sdk.exceptions import AirflowException, AirflowSkipException

VARIABLE = "clustlib"
DAY = timedelta(days=1)
_BEFORE_SECRET = (
    r"(://[^/\s:@]*:(?=[^\s@]*@)|[\w.-]*(?:password|secret|token|credential|signature|[._-]key)[\w.-]*=)"
)
_SECRET = re.compile(_BEFORE_SECRET + r"[^\s@]+", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The Airflow Variable `clustlib`; docs/airflow.md describes each entry."""

    bundle: str
    input: str
    output: str
    first_day: str
    day_column: str = "dt"
    time_column: str = "time"
    text_column: str = "text"
    timezone: str = "Asia/Shanghai"
    hour: int = 2
    refit_days: int = 28
    retries: int = 3
    retry_minutes: float = 15
    connection: str = "spark_default"
    profile: str | None = None
    spark: dict[str, str] = field(default_factory=dict)
    flags: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def load(cls) -> "Settings":
        values = Variable.get(VARIABLE, default={}, deserialize_json=True)
        try:
            return cls(**values)
        except TypeError as error:
            raise ValueError(f"Mend the Airflow Variable {VARIABLE!r}: {error}") from None

    def path(self, *names: object) -> str:
        return "/".join([self.output.rstrip("/"), *map(str, names)])

    def days(self, first: date, end: date) -> str:
        """The flag that selects the days from `first` up to, but without, `end`."""
        # The cast fails on a value that is no date, where comparing text would quietly select nothing.
        day = f"CAST(`{self.day_column.replace('`', '``')}` AS DATE)"
        return f"--where={day} >= DATE '{first}' AND {day} < DATE '{end}'"


class ClustlibJob(SparkSubmitOperator):
    """A job of the bundle. Its flags are built as a list when it runs: no template or shell reads them."""

    job: str
    lag = DAY  # from the day that a run works on to the end of its interval
    needs_rows = False

    def __init__(self, *, settings: Settings, **options: Any) -> None:
        super().__init__(
            task_id=self.job,
            name=f"clustlib {self.job}",
            conn_id=settings.connection,
            spark_binary=f"{settings.bundle}/submit",
            retries=settings.retries,
            retry_delay=timedelta(minutes=settings.retry_minutes),
            durable=False,  # every job is safe to submit again
            **options,
        )
        self.settings = settings

    def folder(self, day: date) -> str:
        return self.settings.path(self.job, day)

    def flags(self, day: date, context: Context) -> list[str]:
        return ["--overwrite", self.settings.days(day, day + DAY)]

    def execute(self, context: Context) -> None:
        settings, day = self.settings, self._day(context)
        BaseHook.get_connection(settings.connection)  # without one, the operator would quietly try YARN
        folder, tag = self.folder(day), f"airflow-{uuid.uuid4()}"
        self.application = f"{settings.bundle}/jobs/{self.job}.py"
        self.properties_file, self.conf = settings.profile, dict(settings.spark)
        self.application_args = [
            f"--input={settings.input}",
            f"--text-column={settings.text_column}",
            f"--output={folder}",
            *self.flags(day, context),
            *map(str, settings.flags.get(self.job, [])),
            "--no-allow-empty" if self.needs_rows else "--allow-empty",
            f"--tag={tag}",
        ]
        super().execute(context)
        # In Kubernetes cluster mode, spark-submit exits with 0 even if the job failed (SPARK-26365).
        if (summary := self.finished_summary(folder, tag)) is None:
            raise AirflowException(
                f"{_masked(folder)} holds no finished run with the tag {tag}. See the driver's log."
            )
        if not summary["rows"]:
            raise AirflowSkipException("The day has no rows.")

    def finished_summary(self, folder: str, tag: str | None = None) -> dict[str, Any] | None:
        """That of the run in the folder, if it is finished and has the tag. The disk is quicker to ask."""
        for read in (_summary_on_disk, self._summary_through_spark):
            if (summary := read(folder)) and tag in (None, summary.get("tag")):
                return summary
        return None

    def _summary_through_spark(self, folder: str) -> dict[str, Any] | None:
        """A local Spark with the job's settings and keytab opens every path that the job can."""
        bundle = self.settings.bundle
        command = [
            f"{bundle}/submit",
            *self._get_hook()._build_spark_common_args(),
            *("--master", "local", "--deploy-mode", "client"),  # of a repeated option, the last counts
            *("--conf", f"spark.pyspark.driver.python={bundle}/environment/bin/python"),
            *(f"{bundle}/jobs/summary.py", folder),
        ]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        for line in done.stdout.splitlines():
            if line.startswith('{"clustlib":'):
                return json.loads(line)
        self.log.warning("Spark read no run in %s", _masked(f"{folder}:\n{done.stderr}{done.stdout}"))
        return None

    def _get_hook(self) -> Any:
        hook = super()._get_hook()
        mask = hook._mask_cmd
        hook._mask_cmd = lambda command: _masked(mask(command))
        return hook

    def _day(self, context: Context) -> date:
        """A local day. Airflow's own `ds` is a day in UTC."""
        if named := context["params"]["day"]:
            return date.fromisoformat(named)
        end = context.get("data_interval_end") or context["dag_run"].run_after
        return end.astimezone(ZoneInfo(self.settings.timezone)).date() - self.lag


def _summary_on_disk(folder: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        if Path(folder, "_SUCCESS").exists():
            return json.loads(Path(folder, "summary.json").read_bytes())
    return None


def _masked(text: str) -> str:
    """Airflow's hook hides no token or key, and no password in a URI."""
    return _SECRET.sub(r"\1***", text)
