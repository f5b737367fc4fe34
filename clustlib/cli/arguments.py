"""Flags and the config file to checked settings. Imports nothing slow, so that a refusal is instant."""

import argparse
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from clustlib import __version__
from clustlib.errors import InputError
from clustlib.settings.base import Setting, Settings, did_you_mean, flag, settings_of
from clustlib.settings.common import SparkSettings

# Each takes the settings of `clustlib.settings.NAME.GROUPS`.
JOBS = {
    "fcm": "find topics, with soft memberships; their number is found too",
    "swarm": "find topics as density peaks, small ones included",
    "stream": "track topics through time",
    "anomalies": "score, flag and explain unusual rows, numeric or text",
    "vectorize": "write the vocabulary and TF-IDF vectors, for Spark MLlib",
    "predict": "assign or score new rows with a saved model",
    "export": "write a run as a workbook for analysts",
    "evaluate": "score a run against true labels",
}


@dataclass(frozen=True)
class Request:
    job: str
    groups: tuple[Settings, ...]
    spark: SparkSettings


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse(arguments: Sequence[str]) -> Request:
    job = _job_parser().parse_args(arguments[:1] or ["--help"]).job
    groups = (*import_module(f"clustlib.settings.{job}").GROUPS, SparkSettings)
    declared = {own.name: own for group in groups for own in settings_of(group)}
    parser = _Parser(
        prog=f"clustlib {job}", usage="%(prog)s [flags]", description=JOBS[job], allow_abbrev=False
    )
    parser.add_argument("--config", metavar="FILE", help="a TOML file of these settings; flags override it")
    for own in declared.values():
        _add_flag(parser, own)
    given, unknown = parser.parse_known_args(arguments[1:])
    if unknown:
        name = unknown[0].partition("=")[0]
        raise InputError(
            f"{job} takes no {name}.{did_you_mean(name, map(flag, declared))} See `clustlib {job} --help`."
        )
    values = vars(given)
    if path := values.pop("config"):
        values = _read_config(path, declared) | values
    *own_groups, spark = (group.pick(values) for group in groups)
    return Request(job, tuple(own_groups), spark)


def _job_parser() -> _Parser:
    parser = _Parser(
        prog="clustlib",
        usage="%(prog)s JOB [flags]",
        description="Find, track and audit the topics of Chinese and English text, on Spark.",
        epilog="Start with: clustlib fcm --input news.csv --output run",
    )
    parser.add_argument("--version", action="version", version=__version__)
    jobs = parser.add_subparsers(dest="job", metavar="JOB", required=True, title="jobs")
    for job, purpose in JOBS.items():
        jobs.add_parser(job, help=purpose)
    return parser


def _add_flag(parser: argparse.ArgumentParser, own: Setting) -> None:
    shown = "" if own.default in (None, ()) or own.default is False else f" (default: {own.default})"
    options: dict[str, Any] = {"help": (own.help + shown).replace("%", "%%"), "default": argparse.SUPPRESS}
    if own.kind is bool:
        options["action"] = argparse.BooleanOptionalAction
    else:
        metavar = (
            "|".join(own.choices) or {int: "N", float: "X", str: "A,B" if own.commas else "VALUE"}[own.kind]
        )
        options |= {"type": own.kind, "metavar": metavar, "action": "append" if own.many else "store"}
    parser.add_argument(flag(own.name), **options)


def _read_config(path: str, declared: dict[str, Setting]) -> dict[str, Any]:
    from clustlib.io.decoding import decode_text

    try:
        written = tomllib.loads(decode_text(Path(path).read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read --config {path}: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"--config {path} is not valid TOML: {error}.") from None
    values = {key.replace("-", "_"): value for key, value in written.items()}
    for key in values.keys() - declared.keys():
        raise InputError(f"--config {path} has the unknown key {key!r}.{did_you_mean(key, declared)}")
    return values
