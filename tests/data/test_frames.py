"""The door for data: every dtype of the same values gives the same table."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil.tz import gettz

import pyrtemis as rt
from pyrtemis import DataError, DataTypeError
from pyrtemis.data.digests import row_digests
from pyrtemis.data.dtypes import as_column, zone_name
from pyrtemis.data.frames import as_frame, to_frame, to_table, to_table_like
from tests.dtype_forms import FORMS
from tests.recorded import assert_table, read_fixture, table


def round_trip(x):
    frame = as_frame(x)
    return to_frame(to_table(frame), frame.index)


def like(trained, new):
    new = as_frame(new)
    return to_frame(to_table_like(new, to_table(trained).schema), new.index)


EVERY_FORM = FORMS | {"arrow table": pa.table}


@pytest.mark.parametrize("form", EVERY_FORM)
@pytest.mark.parametrize("name", ["rt_mixed", "rt_missing", "rt_dates_na", "rt_awkward"])
def test_a_table_comes_back_as_it_went_in(name, form):
    assert_table(round_trip(EVERY_FORM[form](table(name))), read_fixture(f"data/{name}"))


def test_a_polars_table_keeps_integers_with_gaps_and_level_order():
    x = pl.DataFrame(
        {
            "n": [1, None],
            "word": ["b", None],
            "size": pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"])),
            "day": [dt.date(2024, 2, 29), None],
        }
    )
    result = round_trip(x)
    assert result["n"].dtype == "Int64"
    assert result["word"].isna().tolist() == [False, True]
    assert result["size"].cat.categories.tolist() == ["low", "high"]
    assert result["day"][0] == pd.Timestamp("2024-02-29")


@pytest.mark.parametrize(
    "values",
    [
        pd.array(["red", None, "blue", None, None], dtype="string"),
        np.array(["red", None, "blue", np.nan, pd.NA], dtype=object),
    ],
)
def test_there_is_one_kind_of_missing(values):
    column = to_table(pd.DataFrame({"g": values}))["g"].as_factor()
    assert column.levels == ("blue", "red")
    assert column.values.tolist() == [1, -1, 0, -1, -1]


def test_text_becomes_levels_in_english_order():
    # R 4.4 with ICU: sort(words) under en_US.
    ordered = ["_x", "-1", "<5", "10", "9", "a", "A", "a b", "ab", "e", "é", "ez", "no", "Yes"]
    assert to_table(pd.DataFrame({"g": sorted(ordered)}))["g"].as_factor().levels == tuple(ordered)


def test_times_keep_their_zone_and_microseconds():
    times = pd.to_datetime(["2024-03-10 01:30:00.000250", None]).tz_localize("America/New_York")
    assert round_trip(pd.DataFrame({"t": times}))["t"].tolist() == times.tolist()


def test_the_result_shares_no_memory_with_the_input():
    x = pd.DataFrame({"a": [1.0, 2.0]})
    result = round_trip(x)
    result.iloc[0, 0] = 9.0
    assert x["a"].tolist() == [1.0, 2.0]


def test_new_data_takes_the_kinds_of_training():
    trained = pd.DataFrame(
        {"g": pd.Categorical(["u", "v"]), "code": pd.Categorical([1, 2]), "n": [1, 2], "s": "a"}
    )
    new = pd.DataFrame({"s": [np.nan], "n": [2.0], "code": [2.0], "g": ["v"], "extra": [[]]})
    result = like(trained, new)
    assert result.columns.tolist() == ["g", "code", "n", "s"]
    assert result["g"].cat.categories.tolist() == ["u", "v"]
    assert result.iloc[0, :3].tolist() == ["v", 2, 2]
    assert result["s"].isna().all()


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        ([1.5], ["1.5"], "'a' was double in training but is now character"),
        (["02139"], [2139], "'a' was character in training but is now integer"),
        (pd.to_datetime(["2024-01-01"]), [19723], "'a' was date in training"),
    ],
)
def test_a_column_that_changed_its_meaning_is_refused(trained, new, message):
    with pytest.raises(DataTypeError, match=message):
        like(pd.DataFrame({"a": trained}), pd.DataFrame({"a": new}))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (np.eye(2), DataTypeError, "must be a pandas, polars or Arrow table"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), DataError, "more than one column named 'a'"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), DataError, "more than one column named '1'"),
        (pd.DataFrame({"a": [1, "x"]}), DataTypeError, "'a' holds values of mixed"),
        (pd.DataFrame({"a": [[1], [2]]}), DataTypeError, "'a' holds lists"),
        (pd.DataFrame({"a": pd.to_timedelta([1], "D")}), DataTypeError, "'a' has type timedelta"),
        (pd.DataFrame({"id": [2**53 + 1]}), DataError, "'id' holds whole numbers of 2\\^53"),
    ],
)
def test_what_cannot_be_held_is_refused(x, error, message):
    with pytest.raises(error, match=message):
        round_trip(x)


@pytest.mark.parametrize("zone", ["Europe/Paris", "dateutil/UTC", "+05:30"])
def test_times_in_any_librarys_zone_are_handed_back(zone):
    x = pd.DataFrame({"at": pd.date_range("2024-03-30", periods=3, tz=zone)})
    back = to_frame(to_table(x), x.index)
    assert [time.isoformat() for time in back["at"]] == [time.isoformat() for time in x["at"]]


def test_a_zone_from_dateutil_goes_by_its_standard_name():
    assert zone_name("at", gettz("Europe/Paris")) == "Europe/Paris"


def test_huge_numbers_in_a_column_that_held_integers_stay_as_they_are():
    trained, new = to_table(pd.DataFrame({"n": [1]})), pd.DataFrame({"n": [1e20, 2.0]})
    assert to_frame(to_table_like(new, trained.schema), new.index)["n"].tolist() == [1e20, 2.0]


@pytest.mark.parametrize("make", [pa.array, lambda values: pa.chunked_array([values])])
def test_an_arrow_array_is_a_column(make):
    assert as_column("weights", make([0.5, 2.0])).values.tolist() == [0.5, 2.0]
    labels = as_column("y", make(["b", None, "a"]).dictionary_encode())
    assert (labels.levels, labels.values.tolist()) == (("b", "a"), [0, -1, 1])


def test_a_polars_series_keeps_its_level_order_and_so_its_positive_class():
    y = as_column("y", pl.Series(["sick", None, "healthy"], dtype=pl.Enum(["sick", "healthy"])))
    assert (y.levels, y.values.tolist()) == (("sick", "healthy"), [0, -1, 1])


@pytest.mark.parametrize("labels", [["Yes", "No", None], ["No", None, "Yes"]])
def test_the_order_of_rows_does_not_order_a_polars_categorical(labels):
    series = pl.Series("y", labels, dtype=pl.Categorical)
    for column in as_column("y", series), to_table(as_frame(series.to_frame()))["y"]:
        assert column.levels == ("No", "Yes")
        assert [(*column.levels, None)[code] for code in column.values] == labels


def test_a_row_has_one_digest_in_any_order_and_dtype():
    x = pd.DataFrame({"a": [0.0, 1, np.nan, 1], "b": [2, 0, 1, 0], "g": ["u", "v", None, "u"]})
    table = to_table(x)
    again = x.assign(a=[-0.0, 1, -np.nan, 1], b=x["b"].astype("Int8"), g=x["g"].astype("category"))
    digests = row_digests(to_table_like(again[::-1], table.schema))[::-1]
    assert digests.tolist() == row_digests(table).tolist()
    assert len(set(digests)) == 4


def test_zeros_and_ones_stand_for_a_factor_of_booleans():
    trained = pd.DataFrame({"smokes": pd.Categorical([True, False])})
    assert like(trained, pd.DataFrame({"smokes": [1, 0]}))["smokes"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("then", "now", "fix"), [(2.5, True, "{True: 1, False: 0}"), (True, "yes", "{'yes': True")]
)
def test_a_column_that_was_or_is_boolean_is_told_how_to_convert(then, now, fix):
    with pytest.raises(DataTypeError, match=fix):
        like(pd.DataFrame({"a": [then]}), pd.DataFrame({"a": [now]}))


def test_a_lone_surrogate_is_refused_by_name():
    bad = pd.Series(["a\udc80", "b"] * 10, dtype=object)
    x = pd.DataFrame({"a": np.arange(20.0), "f": ["a", "b"] * 10, "y": np.arange(20) % 7})
    run = {"hyperparameters": rt.setup_GLM(), "verbosity": 0}
    factor = pd.Categorical.from_codes([0, 1] * 10, pd.Index(bad[:2], dtype=object))
    names = pd.Index([bad[0], "f", "y"], dtype=object)
    for holder, call in [
        ("Column 'f'", lambda: rt.train(x.assign(f=bad), **run)),
        ("Column 'f'", lambda: rt.train(x.assign(f=bad), groups="f", **run)),
        ("Column 'f'", lambda: rt.preprocess(x.assign(f=factor), one_hot=True)),
        ("column name of x", lambda: rt.train(x.set_axis(names, axis=1), **run)),
        ("new.*", lambda: rt.predict(rt.train(x, **run), {"a": 1, "f": bad[0]})),
    ]:
        with pytest.raises(rt.DataError, match=rf"{holder} holds 'a\\udc80'.*encoding"):
            call()
