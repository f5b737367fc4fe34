"""What every reader hands to `Source`."""

from dataclasses import dataclass, field

from pyspark.sql import DataFrame

# Columns that readers add to the user's.
PLACE = "_clustlib_place"  # file and row number
BROKEN = "_clustlib_broken"

SKIP_HINT = "Mend it, or give --on-malformed skip to keep such rows as skipped."


@dataclass
class Rows:
    frame: DataFrame
    columns: list[str]  # the user's
    all_text: bool  # whether the format has no types, so that numbers arrive as text
    notes: list[str] = field(default_factory=list)
    cached: list[DataFrame] = field(default_factory=list)
