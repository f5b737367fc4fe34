"""What an auditor needs of the defaults: the frauds, next to nothing else, and reasons that are true."""

import re

import numpy as np
import pandas as pd
import pytest

import clustlib
from clustlib import AnomalyDetector
from clustlib.errors import InputError
from tests import trades

RESULTS = ["cluster", "score", "is_anomaly", "reason", "anomaly_kind"]


def judged(frame, **settings):
    return AnomalyDetector(**settings).fit(frame).transform(frame)


@pytest.fixture(scope="module")
def payments():
    frame = trades.payments(4000)
    planted = frame.pop("planted")
    return frame, planted, AnomalyDetector().run(frame)


@pytest.mark.parametrize("trade", trades.TRADES.values(), ids=trades.TRADES)
def test_the_frauds_of_a_trade_are_flagged_as_their_kind_and_little_else_is(trade):
    frame = trade()
    planted = frame.pop("planted")

    found = judged(frame)

    assert found["is_anomaly"][planted != ""].sum() >= 23
    assert (found["anomaly_kind"] == planted).sum() >= 18  # a row may be odd in two ways
    assert found["is_anomaly"][planted == ""].mean() <= 0.005


def test_the_sample_payments_give_their_frauds(cases):
    frauds = pd.read_csv(cases / "payments_planted.csv")["编号"]

    found = AnomalyDetector().run(cases / "payments.csv.gz").assignments.set_index("id")

    assert found["is_anomaly"][frauds].sum() >= 23
    assert found["is_anomaly"].drop(frauds).mean() <= 0.005
    assert re.fullmatch(
        r"金额 = 15,000 \(usually \S+ to \d{3} where 部门 = 行政部\)", found["reason"]["P006723"]
    )


@pytest.mark.parametrize("shape", trades.SHAPES)
@pytest.mark.parametrize(("columns", "grouped"), [(1, False), (3, True)])
def test_a_clean_table_flags_next_to_nothing(shape, columns, grouped):
    assert judged(trades.clean_table(shape, columns, grouped, 3000))["is_anomaly"].mean() <= 0.003


def test_skewed_columns_that_depend_on_each_other_are_clean_too():
    assert judged(trades.orders())["is_anomaly"].mean() <= 0.003


def test_reasons_are_true_of_the_table(payments):
    frame, planted, run = payments
    found = run.model.transform(frame)
    first = {kind: found[planted == kind].iloc[0] for kind in set(planted)}

    low, high = re.search(
        r"usually (\S+) to (\S+) where department = department 0", first["quantity"].reason
    ).groups()
    amounts = frame["amount"][frame["department"] == "department 0"]
    assert amounts.between(float(low), float(high)).mean() == pytest.approx(0.98, abs=0.01)
    row = first["rare_pairing"]
    own = frame["department"][frame["vendor"] == row.vendor]
    assert row.reason == (
        f"department = department 1 (in {(own == row.department).sum()} of {len(own):,} rows "
        f"where vendor = {row.vendor}; usually {own.mode()[0]})"
    )
    row = first["odd_time"]
    assert row.reason == (
        f"paid_at = {row.paid_at:%Y-%m-%d %H:%M} (that hour is in "
        f"{(frame['paid_at'].dt.hour == row.paid_at.hour).sum()} of 4,002 rows; usually 09:00 to 17:59)"
    )
    assert first["duplicate"].reason.endswith(f"and invoice = {first['duplicate'].invoice}")


def test_the_summary_groups_the_flagged_rows_by_kind(payments):
    *_, run = payments

    assert run.summary["anomaly_kinds"] == run.assignments["anomaly_kind"].value_counts().to_dict()
    assert "Peer groups: amount by department" in repr(run)
    assert "Duplicates: 4\n" in repr(run)


def test_a_saved_model_judges_a_single_row_as_the_fit_did(payments):
    frame, planted, run = payments
    model, fitted = clustlib.open_model(run.path), judged(frame)

    for row in planted.drop_duplicates().index:
        alone = model.transform(frame.loc[[row]].astype(str))
        pd.testing.assert_frame_equal(alone[RESULTS], fitted.loc[[row], RESULTS], check_dtype=False)


def test_executors_row_order_and_the_sessions_zone_change_nothing(run_on, spark):
    frame = trades.payments(4000).drop(columns="planted")
    here, summary, _ = run_on(frame, "--sample-rows", 2500)
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "America/Chicago")
    try:
        spread, _, _ = run_on(
            frame[::-1], "--sample-rows", 2500, "--driver-rows", 0, name="spread", row_group_size=900
        )
    finally:
        spark.conf.set("spark.sql.session.timeZone", zone)

    pd.testing.assert_frame_equal(spread, here)
    assert len(summary["anomaly_kinds"]) == 5


def test_peer_columns_replace_the_groups_that_would_be_found(payments):
    frame, planted, _ = payments

    found = judged(frame, peerCols="Method")

    assert not found["is_anomaly"][planted == "quantity"].any()
    with pytest.raises(InputError, match="no peer groups"):
        judged(frame, peerCols="method", rule="strikes", clusters=3)


def test_a_small_or_new_group_borrows_from_the_whole():
    frame = trades.clean_table("log-normal", grouped=True)
    frame.loc[:2, "group"] = "tiny"
    model = AnomalyDetector().fit(frame)

    found = model.transform(pd.DataFrame({"x0": [300, 3e8] * 2, "group": ["tiny", "tiny", "new", "new"]}))

    assert found["reason"].str.contains("x0 = ").tolist() == [False, True, False, True]
    assert "where" not in found["reason"][1]


def test_standing_orders_and_chance_matches_are_no_duplicates():
    frame = trades.expenses().query("planted == ''").drop(columns="planted").reset_index(drop=True)
    frame.loc[frame.index[::1300], frame.columns[:-1]] = frame.iloc[0, :-1].tolist()

    assert "duplicate" not in set(judged(frame)["anomaly_kind"])
    assert "duplicate" not in set(judged(frame.round())["anomaly_kind"])


def test_a_row_entered_twice_needs_no_witness_where_the_others_are_unique():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), columns=["a", "b"])
    frame.loc[1] = frame.loc[0]

    assert judged(frame).query("anomaly_kind == 'duplicate'").index.tolist() == [0, 1]


def test_price_lists_flags_and_long_tailed_counts_are_clean():
    random = np.random.default_rng(0)
    prices = random.choice([9.9, 19.9, 49, 199], 4000, p=[0.3, 0.6, 0.09, 0.01])
    frame = pd.DataFrame(
        {"price": prices, "gift": random.binomial(1, 0.03, 4000), "visits": random.zipf(2, 4000)}
    )
    frame.loc[0, "price"] = 1990

    found = judged(frame)

    assert found["reason"][0].startswith("price = 1,990 ")
    assert found["is_anomaly"].mean() <= 0.003
