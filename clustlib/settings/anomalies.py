"""Settings of the anomaly detector."""

from dataclasses import dataclass

from clustlib.errors import InputError
from clustlib.settings.base import setting
from clustlib.settings.common import InputSettings, RunSettings
from clustlib.settings.text import SpaceSettings
from clustlib.settings.times import zone_named


@dataclass(frozen=True, kw_only=True)
class AnomalySettings(SpaceSettings):
    columns: tuple[str, ...] = setting((), "the columns to score; by default all that suit", commas=True)
    exclude_columns: tuple[str, ...] = setting((), "columns to leave out, such as labels", commas=True)
    categorical_columns: tuple[str, ...] = setting(
        (), "columns to score by rarity even if they hold numbers, such as status codes", commas=True
    )
    peer_columns: tuple[str, ...] = setting(
        (), "the groups within which a row is judged, coarsest first; by default they are found", commas=True
    )
    timezone: str = setting("UTC", "where hours and weekdays are read, for times that name an instant")
    decimal: str = setting(
        "auto", "the decimal mark of numbers typed as text", choices=("auto", "point", "comma")
    )
    clusters: int | None = setting(
        None, "K; by default several are fitted together, and their scores averaged", at_least=1, at_most=200
    )
    contamination: float | None = setting(
        None, "flag this share of the rows; by default the threshold is found", above=0, at_most=0.5
    )
    rule: str = setting(
        "ensemble",
        "what makes a row an anomaly: its distances to all sets of centres, or the patent's strikes",
        choices=("ensemble", "strikes"),
    )
    seed_blocks: int | None = setting(
        None, "k₁, the blocks that each give a seed; by default 32, or 3 K if more", at_least=2, at_most=1000
    )
    kept_share: float = setting(
        0.8, "under the ensemble rule, the share of rows that move the centres", at_least=0.5, at_most=1
    )
    strikes: int = setting(3, "under the strikes rule, the strikes that remove a row", at_least=1)
    tolerance: float = setting(
        0.001,
        "ε: stop when the squared error changes by no more; relative under the ensemble rule",
        at_least=0,
    )
    max_iterations: int = setting(50, "the most K-means iterations", at_least=1, at_most=1000)
    sample_rows: int = setting(
        20_000,
        "the most rows in the sample that sets scales and the threshold",
        at_least=100,
        at_most=200_000,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if both := sorted(
            set(self.exclude_columns) & {*self.columns, *self.categorical_columns, *self.peer_columns}
        ):
            raise InputError(f"The column {both[0]!r} is both chosen and in --exclude-columns; drop one.")
        if self.vector_column and (self.columns or self.categorical_columns or self.peer_columns):
            raise InputError(
                "Give either --vector-column, or --columns, --categorical-columns and --peer-columns."
            )
        if self.rule == "strikes" and self.peer_columns:
            raise InputError("--rule strikes has no peer groups. Drop it, or --peer-columns.")
        zone_named(self.timezone)
        if self.rule == "strikes" and self.clusters is None:
            raise InputError("--rule strikes needs --clusters K.")
        if self.seed_blocks and self.clusters and self.seed_blocks <= self.clusters:
            raise InputError(f"--seed-blocks must be above --clusters, {self.clusters}.")
        if self.space != "topics":
            raise InputError("anomalies takes no --space terms: it uses both spaces.")


GROUPS = (InputSettings, RunSettings, AnomalySettings)
