"""The settings and the operator of clustlib's DAGs. Runs in Airflow's environment, without clustlib."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import BaseHook, Context, Variable
from airflow.sdk.exceptions import AirflowException, AirflowSkipException

VARIABLE = "clustlib"
_NO_ROWS = "clustlib: The input has no rows."
_BEFORE_SECRET = r"(://[^/\s:@]*:(?=[^\s@]*@)|[\w.-]*(?:token|credential|signature|[._-]key)[\w.-]*=)"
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

    def __init__(
        self,
        *,
        job: str,
        settings: Settings,
        own_flags: Callable[[date, Context], list[str]],
        skip_without_rows: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(
            task_id=job,
            name=f"clustlib {job}",
            conn_id=settings.connection,
            spark_binary=f"{settings.bundle}/submit",
            retries=settings.retries,
            retry_delay=timedelta(minutes=15),
            durable=False,  # every job is safe to submit again
            **options,
        )
        self._job, self._settings = job, settings
        self._own_flags, self._skip_without_rows = own_flags, skip_without_rows

    def execute(self, context: Context) -> None:
        settings = self._settings
        BaseHook.get_connection(settings.connection)  # without one, the operator would quietly try YARN
        self.application = f"{settings.bundle}/jobs/{self._job}.py"
        self.properties_file, self.conf = settings.profile, dict(settings.spark)
        self.application_args = [
            f"--input={settings.input}",
            f"--text-column={settings.text_column}",
            *self._own_flags(self._first_day(context), context),
            *map(str, settings.flags.get(self._job, [])),
        ]
        try:
            super().execute(context)
        except AirflowException as error:
            if self._skip_without_rows and _NO_ROWS in str(error):
                raise AirflowSkipException("The day has no rows.") from None
            raise

    def _get_hook(self) -> Any:
        """The hook logs its command, and hides only values whose key says password or secret."""
        hook = super()._get_hook()
        mask = hook._mask_cmd
        hook._mask_cmd = lambda command: _SECRET.sub(r"\1***", mask(command))
        return hook

    def _first_day(self, context: Context) -> date:
        """The local day on which the run's interval starts. Airflow's own `ds` is a day in UTC."""
        start = context.get("data_interval_start")
        if start is None:  # triggered by hand with no date: the day before
            start = context["dag_run"].run_after - timedelta(days=1)
        return start.astimezone(ZoneInfo(self._settings.timezone)).date()
