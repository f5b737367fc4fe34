from dataclasses import dataclass

from clustlib.errors import InputError
from clustlib.settings.base import setting
from clustlib.settings.common import OutputSettings


@dataclass(frozen=True, kw_only=True)
class ExportSettings(OutputSettings):
    run: str = setting(None, "the run to export", required=True)
    input: str | None = setting(None, "the run's input, for the documents' text, if it has moved since")
    cluster: tuple[str, ...] = setting((), "only these clusters", commas=True)
    window: str | None = setting(None, "of a stream, only the window that holds this time or row number")
    top: int | None = setting(
        None, "only each topic's N most typical documents, or the N strangest rows", at_least=1
    )

    mask: bool = setting(
        True, "mask phone, ID-card and bank-card numbers and e-mail addresses in the rows' text"
    )

    def __post_init__(self) -> None:
        # TOML gives numbers, the command line text.
        for name in ("cluster", "window"):
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(
                    self, name, [*map(str, value)] if isinstance(value, list | tuple) else str(value)
                )
        super().__post_init__()
        if not self.output.lower().endswith(".xlsx"):
            raise InputError(f"--output must name a workbook, such as topics.xlsx, not {self.output!r}.")
        if not all(cluster.isdecimal() for cluster in self.cluster):
            raise InputError(f"--cluster takes cluster numbers, such as 0,3, not {','.join(self.cluster)!r}.")


GROUPS = (ExportSettings,)
