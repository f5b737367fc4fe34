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
_SECRET_VALUE = re.compile(
    r"(?i)([\w.-]*(?:password|passwd|secret|token|credential|signature|[._-]key|\bsig)[\w.-]*=)[^\s&;]+"
)


class InputError(ValueError):
    """The input or the settings are at fault. The message names the cause and the mend; exit status 2."""


class OutputError(OSError):
    """The result could not be written; exit status 1, with a plain message."""


class ExecutorInputError(InputError):
    """Raise this inside a Spark task: it marks its message so that `input_error_in` finds it again."""

    def __str__(self) -> str:
        return carried(super().__str__())


def carried(message: str) -> str:
    """The message, marked to survive Spark's wrapping. Also serves SQL's `raise_error`."""
    return f"<clustlib-input-error>{message}</clustlib-input-error>"


def input_error_in(error: BaseException) -> InputError | None:
    """The user's fault behind a failed Spark job, if there is one."""
    if found := _CARRIED.findall(str(error)):
        return InputError(found[-1])
    if unreadable := _UNREADABLE.search(str(error)):
        file = re.sub("^file:(//)?", "", unquote(unreadable[1]))
        cause = ["it is damaged", *_CAUSE.findall(str(error))][-1]
        return InputError(redact(f"Cannot read {file}: {cause}\nFetch or write the file again."))
    if condition := _BAD_CONDITION.search(str(error)):  # `--where` on typed files fails only as they are read
        return InputError(f"The condition {condition[2]!r} cannot be applied: {condition[1]}")
    return error if isinstance(error, InputError) else None


def redact(text: str) -> str:
    """The text without the passwords that a URI or a `key=value` setting may hold."""
    return _SECRET_VALUE.sub(r"\1***", _URI_PASSWORD.sub(r"\1:***@", text))
