"""Numbers and dates as people and spreadsheets write them."""

import pandas as pd
import pytest

import pyrtemis as rt


def column(cells, sep=","):
    return f"a{sep}b\n" + "".join(f'"{cell}"{sep}w\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "sep", "values"),
    [
        (["$1,200.50", "-$3.00", "($4.25)", "$ 5"], ",", [1200.5, -3, -4.25, 5]),
        (["$1,200", "7"], ",", [1200, 7]),
        (["12%", "0.7%", "-100%"], ",", [0.12, 0.007, -1]),
        (["1,200.5", "3,400"], ",", [1200.5, 3400]),
        (["1,200,000", "3,400"], ",", [1_200_000, 3400]),
        (["1,00,000.5", "2"], ",", [100_000.5, 2]),
        (["1'200.5", "\u22123"], ",", [1200.5, -3]),
        (["\uff0d\uff11\uff12\uff0e\uff15", "3"], ",", [-12.5, 3]),
        (["\uff11\uff12\uff05", "3%"], ",", [0.12, 0.03]),
        (["1.200,50 €", "3,00 €"], ",", [1200.5, 3]),
        (["1.066,4", "2,5"], ";", [1066.4, 2.5]),
        (["1\u202f066,4", "2"], ";", [1066.4, 2]),
        (["12,5 %", "3 %"], ";", [0.125, 0.03]),
    ],
)
def test_numbers_as_a_spreadsheet_shows_them(read, cells, sep, values):
    assert read(column(cells, sep))["a"].tolist() == values


@pytest.mark.parametrize(
    "cells", [["12%", "13%", "14"], ["$1", "$2", "€3"], ["1.5", "2.5", "1,234"], ["€1", "€1,200"]]
)
def test_a_number_with_two_readings_is_refused(read, cells):
    with pytest.raises(rt.FileError, match=f"{cells[-1]!r} in column 'a'".replace("$", r"\$")):
        read(column(cells))


def test_a_code_in_full_width_digits_stays_as_written(read):
    assert read(column(["\uff10\uff17", "12"]))["a"].tolist() == ["\uff10\uff17", "12"]


def test_a_limit_is_never_called_missing(read):
    with pytest.raises(rt.FileError, match=r"na_strings=\['NA', 'n/a'\]"):
        read(column(["1.5", "n/a", "<0.5", "2.5", "3.5"]))
    with pytest.raises(rt.FileError, match="It is a limit") as error:
        read(column(["1.5", "<0.5", "2.5"]))
    assert "missing" not in str(error.value).partition("data.csv")[2]


@pytest.mark.parametrize(
    "cells",
    [
        ["31/12/2020", "01/02/2020"],
        ["12/31/2020", "2/1/2020"],
        ["31.12.2020", "2020-02-01"],
        ["2020/12/31", "2020/02/01"],
        ["\uff12\uff10\uff12\uff10\uff0f12\uff0f31", "2020/02/01"],
        ["31 December 2020", "1st Feb 2020"],
        ["Thursday, December 31, 2020", "Feb. 1, 2020"],
        ["31dec2020", "01-FEB-2020"],
        ["31/12/2020 0:00", "01/02/2020 12:00:00 AM"],
    ],
)
def test_dates_that_have_one_reading(read, cells):
    assert read(column(cells))["a"].tolist() == list(pd.to_datetime(["2020-12-31", "2020-02-01"]))


def test_the_afternoon(read):
    x = read(column(["12/31/2020 1:05 PM", "12/31/2020 12:05 pm"]))
    assert x["a"].dt.hour.tolist() == [13, 12]


@pytest.mark.parametrize(
    ("cells", "form", "first"),
    [
        (["01/02/2020", "03/04/2020"], "%d/%m/%Y", "2020-02-01"),
        (["01/02/2020", "03/04/2020"], "%m/%d/%Y", "2020-01-02"),
        (["01/02/2020 10:30", "03/04/2020"], "%d/%m/%Y", "2020-02-01 10:30"),
        (["31/12/99", "30/11/98"], "%d/%m/%y", "1999-12-31"),
        (["15-Jan-24", "16-Jan-24"], "%d-%b-%y", "2024-01-15"),
    ],
)
def test_dates_with_two_readings_stay_text_until_the_format_is_named(read, cells, form, first):
    with pytest.warns(rt.DataWarning, match="dates in 'a' .* date_format="):
        assert read(column(cells))["a"].tolist() == cells
    assert read(column(cells), date_format=form)["a"][0] == pd.Timestamp(first)


def test_a_format_makes_dates_of_only_the_columns_that_it_fits(read):
    x = read("a,b,c\n20200131,15,2021-03-04\n", date_format="%Y%m%d")
    assert x.iloc[0].tolist() == [pd.Timestamp("2020-01-31"), 15, pd.Timestamp("2021-03-04")]


def test_dates_in_both_orders_are_refused(read):
    with pytest.raises(rt.FileError, match="line 4 has '12/31/2020' in column 'a'"):
        read(column(["31/12/2020", "30/12/2020", "12/31/2020"]))


def test_another_column_can_prove_the_decimal_mark(read):
    assert read("a;b\n1,234;2,5\n2,500;3\n")["a"].tolist() == [1.234, 2.5]


def test_codes_in_the_shape_of_dates_stay_text(read):
    assert read(column(["20-45-67", "40-47-84"]))["a"].tolist() == ["20-45-67", "40-47-84"]


def test_a_time_among_dates_of_the_named_format(read):
    x = read(column(["01/02/2020", "02/02/2020", "03/02/2020 10:30"]), date_format="%d/%m/%Y")
    assert x["a"][2] == pd.Timestamp("2020-02-03 10:30")


@pytest.mark.parametrize("sep", "\t;|")
@pytest.mark.parametrize("cells", [("1,2", "2,3", "4"), ("1,234", "2,500", "4")])
def test_commas_beside_decimal_points_are_no_decimal_marks(read, sep, cells):
    """Such as the answers to a question with several choices."""
    rows = [
        ("bmi", "a", "b"),
        *zip(("22.5", "30", "25"), cells, ("1,3", "2,4", "1,2"), strict=True),
    ]
    text = "".join(sep.join(row) + "\n" for row in rows)
    with pytest.raises(rt.FileError, match=f"{cells[0]!r} in column 'a'.*character="):
        read(text, character="b")
    assert read(text, character=["a", "b"])["bmi"].tolist() == [22.5, 30, 25]
