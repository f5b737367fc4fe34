"""What a call does to a stream."""

import json
import os
import random
import shutil
from collections import Counter
from itertools import pairwise

import pytest

import clustlib
from clustlib.cli.main import main
from clustlib.methods.stream.tracker import Tracker
from clustlib.runs.stream import folder
from tests.corpora import assignments, read_json, write_jsonl
from tests.kills import after_a_kill, troubled
from tests.streams import day, results, topics

DAYS = {1: day(1, [20, 20]), 2: day(2, [0, 20, 20]), 4: day(4, [10, 20])}
UNDATED = [{"id": "undated", "time": "soon", "text": "comet", "label": 9}]
ALL = [*DAYS[1], *UNDATED, *DAYS[2], *DAYS[4]]
LATE = [row | {"id": f"late {row['id']}", "time": "2024-03-02 18:00"} for row in day(9, [0, 5])]


def command(rows, run, *flags):
    source = write_jsonl(run.with_suffix(".jsonl"), rows)
    windows = () if "--window-size" in flags else ("--time-column", "time")
    return ["stream", "--input", str(source), "--output", str(run), *windows, *map(str, flags)]


def only(number):
    return "--start", f"2024-03-{number:02}", "--end", f"2024-03-{number + 1:02}"


def files(run):
    return {path.relative_to(run): path.read_bytes() for path in run.rglob("*") if path.is_file()}


def counts(run):
    summary = read_json(run / "summary.json")
    return {
        name: summary[name]
        for name in ("late", "already_stored", "outside_range", "removed")
        if summary[name]
    }


def assert_sizes_are_true(run):
    rows = results(run)["assignments"]
    sizes = Counter((row["window_start"], row["cluster"]) for row in rows if row["cluster"] is not None)
    assert {(row["window_start"], row["cluster"]): row["size"] for row in topics(run) if row["size"]} == sizes
    assert read_json(run / "summary.json")["rows"] == len(rows)


def feed(seed):
    """Three days of posts in time order, with reposts, a phone number and an empty text."""
    rng = random.Random(seed)
    rows = [row for number in (1, 2, 4) for row in day(number, [rng.randrange(4, 14) for _ in range(3)])]
    rows += [row | {"id": f"repost {row['id']}"} for row in rows[::7]]
    rows[3]["text"] += " Tel13812345678"
    rows[-5]["text"] = ""
    timed = [
        row | {"time": f"{row['time'][:10]} {rng.randrange(24):02}:{rng.randrange(60):02}"} for row in rows
    ]
    return sorted(timed, key=lambda row: row["time"])


def cut(rows, rng):
    ends = [0, *sorted(rng.sample(range(1, len(rows)), 5)), len(rows)]
    return [(start, rows[start:end]) for start, end in pairwise(ends)]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """All four days in one call."""
    run = tmp_path_factory.mktemp("clean") / "run"
    assert main(command(ALL, run)) == 0
    return run


@pytest.fixture
def run(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "run")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "flags",
    [("--timezone", "Asia/Shanghai", "--keep-columns", "label"), ("--window-size", 25), ("--shard-size", 10)],
)
def test_rows_cut_into_calls_anywhere_and_with_repeats_give_the_stream_of_one_call(
    cli, tmp_path, flags, seed
):
    rows, rng = feed(seed), random.Random(seed)
    for start, own in cut(rows, rng):
        again = rng.sample(rows[:start], min(start, rng.randrange(12))) + rng.sample(own, 1)
        assert cli(*command(own + again, tmp_path / "cut", *flags)).status == 0
        assert counts(tmp_path / "cut") == {"already_stored": len(again)}
    assert cli(*command(rows, tmp_path / "once", *flags)).status == 0
    assert results(tmp_path / "cut") == results(tmp_path / "once")


@pytest.mark.parametrize("seed", range(6))
def test_with_late_rows_and_kills_at_any_step_every_row_is_stored_once(cli, tmp_path, seed):
    rows, rng, run = feed(seed) + UNDATED, random.Random(seed), tmp_path / "run"
    for _ in range(15):
        rows.append(rows.pop(rng.randrange(len(rows))))
    for start, own in cut(rows, rng):
        arguments = command(own + rng.sample(rows[:start], min(start, 5)), run)
        with troubled(rng.randrange(130)):
            main(arguments)
        if (run / "_SUCCESS").exists():
            assert_sizes_are_true(run)
        with after_a_kill():
            assert cli(*arguments).status == 0
    assert [row["id"] for row in results(run)["assignments"]] == sorted(row["id"] for row in rows)
    assert_sizes_are_true(run)
    assert sorted(os.listdir(run / "state")) == ["rows", "stream.json"]


def test_calls_on_spark_and_on_another_file_system_give_the_same_stream(cli, mount, tmp_path):
    calls = [(DAYS[1] + DAYS[2][:9], ()), (ALL, ()), (LATE, ()), (DAYS[2][5:], only(2))]
    for rows, flags in calls:
        assert cli(*command(rows, tmp_path / "here", *flags)).status == 0
        spread = command(rows, tmp_path / "spread", *flags, "--driver-rows", 0, "--output", f"{mount}/spread")
        assert cli(*spread).status == 0
        assert counts(tmp_path / "spread") == counts(tmp_path / "here")
    assert results(tmp_path / "spread") == results(tmp_path / "here")


def test_files_cut_at_utc_midnight_fill_shanghais_days(cli, tmp_path):
    rows = [
        row | {"time": f"{row['time'][:10]}T{n % 24:02}:30:00Z"}
        for own in DAYS.values()
        for n, row in enumerate(own)
    ]
    for date in ("01", "02", "04"):
        own = [row for row in rows if row["time"].startswith(f"2024-03-{date}")]
        assert cli(*command(own, tmp_path / "cut", "--timezone", "Asia/Shanghai")).status == 0
    cli(*command(rows, tmp_path / "once", "--timezone", "Asia/Shanghai"))
    assert results(tmp_path / "cut") == results(tmp_path / "once")
    assert len(assignments(tmp_path / "cut")) == 110


def test_late_rows_join_their_windows_topics_and_no_other_row_changes(cli, clean, run):
    stranger = {"id": "stranger", "time": "2024-03-02", "text": "zzyzx"}
    in_a_gap = DAYS[4][0] | {"id": "gap", "time": "2024-03-03"}
    assert "7 late" in cli(*command([*LATE, stranger, in_a_gap], run)).out
    before, after = assignments(clean), assignments(run)
    assert {id_: after[id_] for id_ in before} == before
    peer = before[DAYS[2][0]["id"]]
    assert {(after[row["id"]]["cluster"], after[row["id"]]["window_start"]) for row in LATE} == {
        (peer["cluster"], peer["window_start"])
    }
    assert (after["stranger"]["skip_reason"], after["gap"]["cluster"]) == (
        "no_topic",
        before["4-0"]["cluster"],
    )
    assert_sizes_are_true(run)


def test_rows_outside_the_range_are_counted(cli, run):
    assert "5 rows lie before --start" in cli(*command(day(5, [5]) + LATE, run, *only(5))).err
    assert counts(run) == {"outside_range": 5}


@pytest.mark.parametrize("time", ["1970-01-01", "1970-01-01 08:00", "0", "1999-03-05", "2099-01-01"])
@pytest.mark.parametrize("with_others", [True, False])
def test_a_stray_time_is_bad_and_the_rest_go_on(cli, clean, run, tmp_path, time, with_others):
    stray = [{"id": "stray", "time": time, "text": "comet"}]
    assert cli(*command(stray + DAYS[4] * with_others, run)).status == 0
    assert cli(*command(stray + ALL, tmp_path / "first")).status == 0
    for stream in (run, tmp_path / "first"):
        found = assignments(stream)
        assert found.pop("stray")["skip_reason"] == "bad_time"
        assert (found, read_json(stream / "summary.json")["newest_window"]) == (
            assignments(clean),
            "2024-03-04",
        )


def test_a_stream_resumes_after_years_and_an_archive_may_have_two_periods(cli, run, tmp_path):
    resumed = [row | {"time": "2026-09-01"} for row in day(5, [4])]
    earlier = [row | {"time": "2019-09-01"} for row in day(6, [30])]
    cli(*command(resumed, run))
    cli(*command(earlier + ALL, tmp_path / "archive"))
    for stream in (run, tmp_path / "archive"):
        assert read_json(stream / "summary.json")["skipped"] == {"bad_time": 1}


def test_rows_alike_without_ids_are_all_kept_and_a_repeat_of_their_file_adds_none(cli, tmp_path):
    rows = [{"text": row["text"], "time": row["time"]} for row in DAYS[1] + DAYS[1][:3] + DAYS[2]]
    for _ in range(2):
        cli(*command(rows, tmp_path / "run"))
        assert read_json(tmp_path / "run/summary.json")["rows"] == 83


@pytest.mark.parametrize("with_ids", [True, False])
def test_count_windows_take_a_file_once(cli, tmp_path, with_ids):
    for number in (1, 2, 1):
        source = write_jsonl(
            tmp_path / f"{number}.jsonl", [row if with_ids else {"text": row["text"]} for row in DAYS[number]]
        )
        assert cli("stream", "--input", source, "--output", tmp_path / "run", "--window-size", 30).status == 0
    assert Counter(row["window_start"] for row in results(tmp_path / "run")["assignments"]) == {
        0: 30,
        30: 30,
        60: 20,
    }


def test_calls_day_by_day_with_retries_equal_one_call(cli, clean, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_SNAPSHOT_EVERY", 1000)
    run = tmp_path / "run"
    for number in (1, 2, 3, 4, 4, 2):
        assert cli(*command(ALL, run, *only(number))).status == 0
    assert results(run) == results(clean)
    assert len(list(run.glob("history/*-snapshot"))) == 2
    # The first day's snapshot is gone by now, so its updates have to stand in.
    assert cli(*command(ALL, run, "--replay-from", "2024-03-02")).status == 0
    assert results(run) == results(clean)


def test_the_newest_range_given_again_with_fewer_rows_leaves_no_trace(cli, run, tmp_path):
    assert "15 rows that the stream held" in cli(*command(DAYS[4][:15], run, *only(4))).err
    cli(*command(ALL[: -len(DAYS[4]) + 15], tmp_path / "once"))
    assert results(run) == results(tmp_path / "once")


def test_an_older_range_is_replaced_in_place(cli, clean, run):
    assert cli(*command(DAYS[2][3:] + LATE, run, *only(2))).status == 0
    assert counts(run) == {"late": 5, "already_stored": 37, "removed": 3}
    before, after = assignments(clean), assignments(run)
    assert after.keys() == before.keys() - {"2-0", "2-1", "2-2"} | {row["id"] for row in LATE}
    assert all(after[id_] == before[id_] for id_ in after.keys() & before.keys())
    assert_sizes_are_true(run)


def test_hourly_ranges_fill_a_day(cli, tmp_path):
    rows = feed(0)
    for start, end in [("01 00", "01 09"), ("01 09", "02 06"), ("01 09", "02 06"), ("02 06", "05 00")]:
        bounds = ("--start", f"2024-03-{start}:00", "--end", f"2024-03-{end}:00")
        assert cli(*command(rows, tmp_path / "run", *bounds)).status == 0
    cli(*command(rows, tmp_path / "once"))
    assert results(tmp_path / "run") == results(tmp_path / "once")


def test_a_replay_takes_in_late_rows(cli, run, tmp_path):
    cli(*command(LATE, run))
    assert cli(*command(ALL + LATE, run, "--replay-from", "2024-03-02")).status == 0
    cli(*command(ALL + LATE, tmp_path / "once"))
    assert results(run) == results(tmp_path / "once")


def test_a_replay_discards_windows_when_told_to(cli, run, tmp_path):
    assert (
        "are discarded" in cli(*command(DAYS[2], run, "--replay-from", "2024-03-02", "--discard-windows")).err
    )
    cli(*command(ALL[: -len(DAYS[4])], tmp_path / "once"))
    assert results(run) == results(tmp_path / "once")


def test_an_undated_row_is_new_if_its_text_is(cli, run):
    cli(*command([*day(5, [5]), *UNDATED, UNDATED[0] | {"text": "meteor"}], run))
    assert [row["skip_reason"] for row in results(run)["assignments"]].count("bad_time") == 2


def test_an_input_without_rows_records_an_empty_window_that_can_still_be_filled(cli, run, tmp_path):
    assert cli(*command(DAYS[4], run, *only(5), "--where", "id = 'none'")).status == 0
    assert read_json(run / "clusters.json") == []
    assert cli(*command(day(5, [5]), run)).status == 0
    cli(*command(ALL + day(5, [5]), tmp_path / "once"))
    assert results(run) == results(tmp_path / "once")


def test_the_state_stays_bounded_and_a_call_computes_only_its_own_day(tmp_path, monkeypatch):
    computed, sizes, track = [], [], Tracker.track

    def counting(self, timeline, store):
        computed.append(timeline.counts.total)
        track(self, timeline, store)

    monkeypatch.setattr(Tracker, "track", counting)
    for number in range(1, 9):
        rows = day(number, [10, 10])
        for half in (rows[::2], rows[1::2]):
            clustlib.StreamTopics(timeCol="time").run(half, tmp_path)
        sizes.append(sum(map(len, files(tmp_path / "state").values())))
    assert computed == [10, 20] * 8
    assert max(sizes) < 1.1 * min(sizes)


@pytest.mark.parametrize(
    ("rows", "flags", "mend"),
    [
        (DAYS[2], ("--replay-from", "2024-03-02"), "--discard-windows"),
        (day(5, [5]), ("--replay-from", "1970-01-01"), "3 window(s) from 2024-03-01 to 2024-03-04"),
        (day(6, [5]), only(6), "gap"),
        (UNDATED, ("--replay-from", "2024-03-05"), "No row with a usable time"),
        (day(5, [5]), ("--id-column", "label"), "--id-column was None"),
        (day(5, [5]), ("--window", "6h"), "--window was '1d'"),
        (day(5, [5]), ("--keep-columns", "label"), "--keep-columns was"),
        ([row | {"time": "Tuesday"} for row in day(5, [20])], (), "such as 'Tuesday'"),
    ],
)
def test_refusals_name_the_mend_and_change_nothing(cli, clean, run, rows, flags, mend):
    outcome = cli(*command(rows, run, *flags))
    assert outcome.status == 2
    assert mend in outcome.err
    assert files(run) == files(clean)


def test_longer_word_lists_apply_from_then_on_and_shorter_ones_are_refused(cli, clean, run, tmp_path):
    (tmp_path / "words.txt").write_text("comet tail\n")
    (tmp_path / "stop.txt").write_text("telescope\n")
    rows = [
        {"id": f"c{n}", "time": "2024-03-05", "text": f"comet tail telescope orbit {n}"} for n in range(5)
    ]
    lists = ("--user-dict", tmp_path / "words.txt", "--stopwords", tmp_path / "stop.txt")
    assert cli(*command(rows, run, *lists)).status == 0
    assert set(read_json(run / "clusters.json")[0]["keywords"]) == {"comet tail", "orbit"}
    assert assignments(clean).items() <= assignments(run).items()
    assert "--stopwords no longer has 'telescop" in cli(*command(rows, run, *lists[:2])).err
    assert cli(*command(rows, run, "--overwrite")).status == 0
    assert len(assignments(run)) == 5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:50], "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "Upgrade"),
    ],
)
def test_a_ledger_that_cannot_be_read_is_refused(cli, run, damage, message):
    ledger = run / "state/stream.json"
    ledger.write_text(damage(ledger.read_text()))
    assert message in cli(*command(day(5, [5]), run)).err


def test_a_folder_of_other_files_is_left_alone(cli, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/notes.txt").write_text("mine")
    assert cli(*command(DAYS[1], tmp_path / "run", "--overwrite")).status == 2
    assert os.listdir(tmp_path / "run") == ["notes.txt"]


def test_a_mistyped_date_does_not_make_the_next_days_late(cli, tmp_path):
    typo = DAYS[1][0] | {"id": "typo", "time": "2025-03-01"}
    assert "1 rows lie far ahead of 2024-03-01" in cli(*command([*DAYS[1], typo], tmp_path / "run")).err
    for rows in (DAYS[2][:30], DAYS[2][30:], DAYS[4]):
        cli(*command(rows, tmp_path / "run"))
        assert counts(tmp_path / "run") == {}
    cli(*command([*DAYS[1], *DAYS[2], *DAYS[4], typo], tmp_path / "once"))
    assert results(tmp_path / "run") == results(tmp_path / "once")
    cli(*command(DAYS[4], tmp_path / "run", "--start", "2024-03-04", "--end", "2025-03-02"))
    assert "typo" not in assignments(tmp_path / "run")


def test_an_older_day_with_corrected_texts_keeps_its_topics_even_after_they_retired(cli, tmp_path):
    run, later = tmp_path / "run", [row for number in range(2, 8) for row in day(number, [0, 0, 8])]
    cli(*command(DAYS[1] + later, run, "--decay", 0.1))
    before = topics(run)
    corrected = [row | {"text": row["text"] + "."} for row in DAYS[1]]
    assert cli(*command(corrected, run, "--decay", 0.1, *only(1))).status == 0
    assert (counts(run), topics(run)) == ({"late": 40, "removed": 40}, before)


def test_a_row_whose_time_is_mended_is_stored_once(cli, run):
    cli(*command([{"id": "stray", "time": "1999-01-01", "text": "meteor"}], run))
    cli(*command([UNDATED[0] | {"time": "2024-03-04 13:00"}], run))
    rows = results(run)["assignments"]
    assert [(row["id"], row["skip_reason"]) for row in rows[-2:]] == [
        ("stray", "bad_time"),
        ("undated", None),
    ]
    assert len(rows) == len(ALL) + 1


def test_count_windows_keep_a_row_that_is_only_alike_in_a_rewritten_file(cli, tmp_path):
    for number in (1, 2):
        rows = [{"text": text} for text in ["great product", *(row["text"] for row in DAYS[number])]]
        cli(*command(rows, tmp_path / "run", "--window-size", 30))
    assert read_json(tmp_path / "run/summary.json")["rows"] == 82


def test_a_gap_in_a_kept_column_and_a_file_of_no_rows_stop_nothing(tmp_path):
    estimator = clustlib.StreamTopics(timeCol="time", keepCols=["label", "name"])
    for rows in (DAYS[1], [DAYS[2][0] | {"label": float("nan")}], []):
        run = estimator.run([row | {"name": "mine"} for row in rows], tmp_path)
    assert run.assignments["label"].fillna(-1).value_counts().to_dict() == {0: 20, 1: 20, -1: 1}
    assert set(run.assignments["name"]) == {"mine"}
