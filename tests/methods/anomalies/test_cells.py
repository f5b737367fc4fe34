import numpy as np
import pyarrow as pa
import pytest

from clustlib.errors import InputError
from clustlib.methods.anomalies.cells import read_categories, read_numbers
from clustlib.methods.anomalies.choosing import choose_columns
from clustlib.settings.anomalies import AnomalySettings


def choose(settings=None, **cells):
    table = pa.table(cells)
    return choose_columns(table, len(table), settings or AnomalySettings())


@pytest.mark.parametrize(
    ("decimal", "cell", "number"),
    [
        ("point", "1,234,567.5", 1234567.5),
        ("point", "12,34,567", 1234567),
        ("point", "1'234.5", 1234.5),
        ("point", " +1.5E3 ", 1500),
        ("point", "−.5", -0.5),
        ("point", "($1,200.00)", -1200),
        ("point", "-¥ 12", -12),
        ("point", "120.5-", -120.5),
        ("point", "１２．５％", 12.5),
        ("point", "3.5万元", 35000),
        ("point", "-Infinity", -np.inf),
        ("point", "N/A", np.nan),
        ("point", None, np.nan),
        ("comma", "1.234,5", 1234.5),
        ("comma", "1\u202f234,5 €", 1234.5),
        ("comma", "1.234", 1234),
        ("comma", "1,5e-3", 0.0015),
    ],
)
def test_a_number_is_read_however_it_is_typed(decimal, cell, number):
    numbers, unreadable = read_numbers(pa.chunked_array([[cell, "7"]]), decimal)

    np.testing.assert_array_equal(numbers, [number, 7])
    assert not unreadable.any()


@pytest.mark.parametrize(
    ("decimal", "cell"),
    [
        ("point", "1,5"),
        ("point", "0,123"),
        ("comma", "1.5"),
        ("point", "#DIV/0!"),
        ("point", "12 ms"),
        ("point", "$"),
    ],
)
def test_a_cell_that_breaks_the_columns_convention_is_never_guessed(decimal, cell):
    numbers, unreadable = read_numbers(pa.chunked_array([[cell]]), decimal)

    assert np.isnan(numbers[0])
    assert unreadable[0]


def test_a_category_reads_the_same_from_any_format():
    def read(cells):
        values, indices = read_categories(pa.chunked_array([cells]))
        return values.take(indices).to_pylist()

    assert read([200, None]) == read([200.0, np.nan]) == read([" 200.0", ""]) == ["200", ""]
    assert read([True]) == read(["TRUE"])


def test_an_audit_log_is_typed_column_by_column():
    rows = range(100)
    choice = choose(
        amount=[f"{1000 + 37.25 * row:,.2f}" for row in rows],
        response_time=[str(row * row % 901) for row in rows],
        status=[("ok", "denied")[row % 2] for row in rows],
        user_id=[str(1000 + row % 7) for row in rows],
        postcode=[f"0{row % 5}100" for row in rows],
        order_id=[str(row * 7919) for row in rows],
        line=list(rows),
        card=[str(6222020000000000000 + row * 10**9) for row in rows],
        note=[f"note number {row}" for row in rows],
        when=[f"2024/3/{row % 28 + 1} 8:00" for row in rows],
        logged=[f"{row % 28 + 1:02}/Mar/2024:08:00:00 +0800" for row in rows],
        created_at=[1709596800000 + row * 977 for row in rows],
        日期=[str(20240301 + row % 28) for row in rows],
        due_date=[45356 + row % 9 for row in rows],
        http_code=[(200, 404, 500)[row % 3] for row in rows],
        label=[row % 2 for row in rows],
        tags=[[row] for row in rows],
    )

    assert list(choice.numeric) == ["amount", "response_time"]
    assert choice.categorical == ["status", "user_id", "postcode", "http_code"]
    assert choice.times == ["when", "logged", "created_at", "日期", "due_date"]
    assert choice.left_out == {
        **dict.fromkeys(["order_id", "line", "card"], "ids"),
        **{"note": "ids or free text", "label": "labels", "tags": "not plain values"},
    }


def test_an_undecided_column_follows_the_decimal_mark_of_its_neighbours():
    choice = choose(price=["1,5", "2,25", "3"], units=["1.200", "950", "2.000"])

    assert choice.numeric == {"price": "comma", "units": "comma"}


def test_an_ambiguous_point_is_refused_until_the_mark_is_given():
    units = ["1.200", "950", "2.000"]
    with pytest.raises(InputError, match=r"1\.200 could mark decimals or thousands.*`decimal`"):
        choose(units=units)

    assert choose(AnomalySettings(decimal="comma"), units=units).numeric == {"units": "comma"}


def test_a_column_with_both_decimal_marks_is_refused():
    with pytest.raises(
        InputError, match=r"'price' mixes decimal points \(1\.5\) with decimal commas \(2,5\)"
    ):
        choose(price=["1.5", "2,5"] * 5)


def test_a_named_column_that_cannot_be_scored_is_refused():
    with pytest.raises(InputError, match=r"'note' can't be scored as a number \(ids or free text\)"):
        choose(AnomalySettings(columns=("note",)), note=["paid", "late"])
