from pathlib import Path

import pytest

from clustlib.cli.arguments import JOBS, parse
from clustlib.errors import InputError, redact

FCM = ["fcm", "--input", "in.csv", "--output", "run"]
CONF = Path(__file__).resolve().parents[2] / "conf"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_the_config_which_overrides_the_defaults(tmp_path, encoding):
    config = tmp_path / "job.toml"
    config.write_text('seed = 1\nmin-clusters = 4\ntext_column = "正文"\n', encoding=encoding)
    reading, _, settings = parse([*FCM, "--config", str(config), "--seed", "2"]).groups
    assert (settings.seed, settings.min_clusters, settings.tolerance) == (2, 4, 0.003)
    assert reading.text_column == ("正文",)


def test_lists_take_repeats_and_commas():
    reading = parse([*FCM, "--keep-columns", "a, b，c", "--text-column", "x,y", "--text-column", "z"]).groups[
        0
    ]
    assert (reading.keep_columns, reading.text_column) == (("a", "b", "c"), ("x,y", "z"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--fuzziness", "1"], "--fuzziness must be above 1"),
        (["--fuzziness", "nan"], "must be a number"),
        (["--clusters", "many"], "--clusters"),
        (["--min-clusters", "9", "--max-clusters", "3"], "above --max-clusters"),
        (["--cluster", "3"], "Did you mean '--clusters'"),
        (["--strip-pattern", "("], "not a regular expression"),
        (["--table", "news"], "either --input"),
        (["--config", "absent.toml"], "Cannot read --config"),
    ],
)
def test_a_wrong_flag_is_named(flags, said):
    with pytest.raises(InputError) as refusal:
        parse([*FCM, *flags])
    assert said in refusal.value.args[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [("clusers = 3", "Did you mean 'clusters'"), ("clusters = '3'", "whole number"), ("=", "not valid TOML")],
)
def test_a_wrong_config_is_named(tmp_path, text, said):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(InputError, match=said):
        parse([*FCM, "--config", str(tmp_path / "job.toml")])


@pytest.mark.parametrize("job", JOBS)
def test_every_job_has_help(job, capsys):
    with pytest.raises(SystemExit):
        parse([job, "--help"])
    assert "--master" in capsys.readouterr().out


def test_the_example_config_is_valid():
    assert parse([*FCM, "--config", str(CONF / "example.toml")]).groups[0].text_column == ("title", "body")


def test_passwords_are_redacted():
    assert "hunter2" not in redact("s3a://me:hunter2@bucket/x fs.s3a.secret.key=hunter2")
