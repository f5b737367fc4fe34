"""Tables as real systems export them: with personal identifiers, odd spaces, long codes and many columns."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clustlib

PEOPLE = {
    "mobile": lambda n: f"138{n * 7919 + 10_000_000}",
    "whole mobile": lambda n: 13_810_000_000 + n * 7919,
    "float mobile": lambda n: 13_810_000_000.0 + n * 7919,
    "id card": lambda n: f"11010119900307{n:03}{'0123456789X'[n % 11]}",
    "bank card": lambda n: 6222020000000000000 + n * 104729,
    "email": lambda n: f"person{n}@example.com",
}


def sales(rows=600):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "price": random.normal(200, 20, rows).round(2),
            "units": random.normal(50, 5, rows).round(1),
            "city": random.choice(["New York", "San Jose"], rows),
            "channel": random.choice(["web", "shop"], rows),
        }
    )


def described(run):
    return "".join(path.read_text() for path in run.rglob("*") if path.suffix in (".json", ".html"))


@pytest.mark.parametrize("person", PEOPLE.values(), ids=PEOPLE)
def test_only_a_flagged_rows_reason_shows_an_identifier_and_that_masked(run_on, tmp_path, person):
    frame = sales().assign(who=[person(99), *(person(row % 30) for row in range(599))])

    found, summary, _ = run_on(frame)

    assert "who" in summary["columns"]["categorical"]
    shown = re.match(r"who = (\S*\*{4}\S*) \(in 1 of 600 rows", found["reason"][0])[1]
    text = described(tmp_path / "run").replace(shown, "")
    assert "****" not in text
    assert not [n for n in (*range(30), 99) if str(person(n)).removesuffix(".0") in text]


def test_ids_that_are_identifiers_are_masked_in_the_summary_and_the_examples(tmp_path):
    frame = sales().assign(id=[PEOPLE["mobile"](row) for row in range(600)])
    frame.loc[0, "price"] = 9000

    run = clustlib.AnomalyDetector().run(frame, tmp_path / "run")

    assert run.summary["top_anomalies"][0]["id"] == "138****0000"
    assert all("****" in example["id"] for cluster in run.clusters for example in cluster["examples"])


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_model_sheds_its_identifiers_as_it_loads(tmp_path, version):
    with zipfile.ZipFile(Path(__file__).parents[2] / "released" / f"format-{version}.zip") as archive:
        archive.extractall(tmp_path)
    assert "1380013" in described(tmp_path / "table")

    clustlib.open_model(tmp_path / "table").run(tmp_path / "more-sales.jsonl", tmp_path / "again")

    assert "1380013" not in described(tmp_path / "again")


def test_a_no_break_space_and_the_order_of_the_columns_change_nothing(run_on):
    frame = sales()
    frame.loc[0, ["price", "units", "channel"]] = 900, 200, "fax"
    clean, _, _ = run_on(frame, "--sample-rows", 300)
    frame.loc[1, "city"] = frame["city"][1].replace(" ", "\xa0")
    frame.loc[2, "city"] += "\u200b\xa0"

    found, _, _ = run_on(frame[frame.columns[::-1]], "--sample-rows", 300, name="other")

    pd.testing.assert_frame_equal(found, clean)


@pytest.mark.parametrize("kind", [str, float])
def test_order_numbers_of_45_digits_are_not_quantities(run_on, kind):
    orders = [kind(10**44 + row**3 * 10**36) for row in range(599)]

    _, summary, _ = run_on(sales().assign(order=[*orders, "/" if kind is str else None]))

    assert summary["columns"]["left_out"] == {"order": "ids"}


def test_a_csv_of_300_numeric_columns_is_scored(run_on):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 300)).round(3)).add_prefix("f")
    frame.loc[0, "f123"] = 90

    found, summary, _ = run_on(frame, suffix="csv")

    assert len(summary["columns"]["numeric"]) == 300
    assert found["reason"][0].startswith("f123 = 90 ")
    assert summary["anomalies"] <= 2
