"""The errors that users can mend, and how they cross from an executor to the driver."""

import re
from urllib.parse import unquote

_CARRIED = re.compile(r"<clustlib-input-error>(.*?)</clustlib-input-error>", re.DOTALL)
_UNREADABLE = re.compile(r"\[FAILED_READ_FILE[\w.]*\] Encountered error while reading file (\S+?)\.?\s")
_CAUSE = re.compile(r"^Caused by: [\w.$]+: (.{1,200})", re.MULTILINE)
_BAD_CONDITION = re.compile(
    r"\[(?:CAST_INVALID_INPUT|DIVIDE_BY_ZERO)\] (.*?)(?: SQLSTATE: \w+)?\n== SQL.*\n(.*)"
)
_URI_PASSWORD = re.compile(r"(?<=://)([^/\s:@]*):[^\s@]*@")
# In a URI's query or a Spark setting. A folder such as `date_key=20240305` is neither.
_SECRET_VALUE = re.compile(
    r"(?i)((?:[?&;]|\b(?:spark|fs|hive|javax)\.)[\w.-]*"
    r"(?:password|passwd|secret|token|credential|signature|[._-]key|\bsig)[\w.-]*=)[^\s&;]+"
)
_FLAG = re.compile(r"(?<![\w'\"-])--([a-z]+(?:-[a-z]+)*)\b")


class InputError(ValueError):
    """The input or the settings are at fault. The message names the cause and the mend; exit status 2.

    It is written with the command's flags, and shown with the parameters of the same meaning.
    """

    def __str__(self) -> str:
        return with_parameters(self.args[0])


class NoRows(InputError):
    def __init__(self, message: str = "The input has no rows. Check --input, and any --where.") -> None:
        super().__init__(message)


class OutputError(OSError):
    """The result could not be written; exit status 1, with a plain message."""


def carried(error: InputError) -> Exception:
    """For a Spark task to raise: its message survives Spark's wrapping, for `input_error_in` to find."""
    return RuntimeError(f"<clustlib-input-error>{error.args[0]}</clustlib-input-error>")


def input_error_in(error: BaseException) -> InputError | None:
    """The user's fault behind a failed Spark job, if there is one."""
    if isinstance(error, InputError):
        return error
    if found := _CARRIED.findall(str(error)):
        return InputError(found[-1])
    if unreadable := _UNREADABLE.search(str(error)):
        file = re.sub("^file:(//)?", "", unquote(unreadable[1]))
        cause = ["it is damaged", *_CAUSE.findall(str(error))][-1]
        return InputError(redact(f"Cannot read {file}: {cause}\nFetch or write the file again."))
    if condition := _BAD_CONDITION.search(str(error)):  # `--where` on typed files fails only as they are read
        return InputError(f"The condition {condition[2]!r} cannot be applied: {condition[1]}")
    return None


def redact(text: str) -> str:
    """The text without the passwords that a URI or a `key=value` setting may hold."""
    return _SECRET_VALUE.sub(r"\1***", _URI_PASSWORD.sub(r"\1:***@", text))


def parameter_name(setting: str) -> str:
    """`min_clusters` is `minClusters`, and `time_column` is `timeCol`, as in pyspark.ml."""
    return re.sub(r"[_-](\w)", lambda found: found[1].upper(), re.sub(r"([_-]col)umn(s?)$", r"\1\2", setting))


def with_parameters(message: str) -> str:
    return _FLAG.sub(lambda found: f"`{parameter_name(found[1])}`", message)
