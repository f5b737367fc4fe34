"""What every reader hands to `Source`."""

from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame

# Columns that readers add to the user's.
FILE = "_clustlib_file"
ROW = "_clustlib_row"
BROKEN = "_clustlib_broken"

SKIP_HINT = "Mend it, or give --on-malformed skip to keep such rows as skipped."


@dataclass
class ReadRows:
    frame: DataFrame
    columns: list[str]  # the user's
    all_text: bool  # whether the format has no types, so that numbers arrive as text
    place: Column  # the file and row number, as text
    order: Column  # sorts the rows as the files have them
    notes: list[str] = field(default_factory=list)
    cached: list[DataFrame] = field(default_factory=list)
