import gzip
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import pyrtemis as rt
from tests.recorded import FIXTURES, as_dataframe, assert_table, read_fixture

TYPED = read_fixture("read/typed")


def test_rds_keeps_types_and_levels():
    x = rt.read("typed.rds", FIXTURES / "read")
    assert_table(x, TYPED)
    assert x.index.tolist() == [0, 1, 2]


def test_parquet_keeps_types_levels_and_attrs(tmp_path):
    x = as_dataframe(TYPED)
    x.attrs["source"] = "clinic"
    x.to_parquet(tmp_path / "x.parquet")
    again = rt.read(tmp_path / "x.parquet")
    assert_table(again, TYPED)
    assert again.attrs == x.attrs


def test_parquet_from_another_program(tmp_path):
    columns = {"n": [2**53 + 1, None], "ok": [True, None], "day": [date(2024, 1, 15), None]}
    pl.DataFrame(columns).write_parquet(tmp_path / "x.parquet")
    x = rt.read(tmp_path / "x.parquet")
    assert [dtype.kind for dtype in x.dtypes] == ["i", "b", "M"]
    assert [x[name][0] for name in x] == [2**53 + 1, True, pd.Timestamp("2024-01-15")]


@pytest.mark.parametrize(("name", "write"), [("x.dta", "write_dta"), ("x.sav", "write_sav")])
def test_value_labels_become_levels_in_the_order_of_their_codes(tmp_path, name, write):
    x = pd.DataFrame({"pain": [3, np.nan, 1], "age": [34, 99, 58.5], "zip": ["02139", "", "1"]})
    labels = {"pain": {3: "High", 1: "Low", 2: "Mid"}, "age": {99: "Refused"}}
    getattr(pyreadstat, write)(x, str(tmp_path / name), variable_value_labels=labels)
    with pytest.warns(rt.DataWarning, match=r"'age' \(99 is 'Refused'\)"):
        again = rt.read(tmp_path / name)
    pain = pd.Categorical(["High", None, "Low"], ["Low", "Mid", "High"])
    assert_frame_equal(again, x.assign(pain=pain, zip=["02139", np.nan, "1"]))


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "dta", "sav", "csv.gz", "xls", "xpt", "rds"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, ending):
    (path := tmp_path / f"x.{ending}").write_text("a,b\n1,2\n")
    with pytest.raises(rt.FileError, match=f"Cannot read .*x.{ending}"):
        rt.read(path)


def test_other_files_without_a_table(tmp_path):
    with pytest.raises(rt.FileError, match="no such file"):
        rt.read(tmp_path / "absent.csv")
    with pytest.raises(rt.FileError, match="no data frame"):
        rt.read(FIXTURES / "read" / "list.rds")
    with pytest.raises(rt.FileError, match="more than one column is named 'a'"):
        rt.read(FIXTURES / "read" / "repeated_name.rds")


def test_contents_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("pyrtemis.files.tables.sources.MAX_BYTES", 10_000)
    monkeypatch.setattr("pyrtemis.files.tables.workbook.MAX_WORKBOOK_BYTES", 10_000)
    text = b"a,b\n" * 3000
    (tmp_path / "x.csv").write_bytes(text)
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(text))
    pd.DataFrame({"a": [1]}).to_excel(tmp_path / "x.xlsx")
    for path in tmp_path.iterdir():
        with pytest.raises(rt.SizeError, match="past the limit"):
            rt.read(path)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata.parser", None)
    monkeypatch.delitem(sys.modules, "pyrtemis.files.tables.r_files", raising=False)
    with pytest.raises(rt.MissingExtraError, match="'io' extra"):
        rt.read(FIXTURES / "read" / "typed.rds")


def test_what_is_not_supported_is_called_so(read):
    with pytest.raises(rt.FileError, match=r"\.h5 files are not supported"):
        read(b"\x89HDF\r\n", "x.h5")
    with pytest.raises(rt.FileError, match=r"a format that read\(\) does not know"):
        read(b"\x89\x00\xff", "x.bin")


def test_r_columns_of_other_classes():
    """The values are those that generate/read.R gives to R."""
    x = rt.read(FIXTURES / "read" / "classes.rds")
    expected = {
        "code": ["10", np.nan, "1e+05"],
        "third": ["0.333333333333333", "0.3", np.nan],
        "id": ["1", np.nan, "100000"],
        "series": [1, 2, 3],
        "scaled": [-1.0, 0.0, 1.0],
        "pain": pd.Categorical(["Low", None, "High"], ["Low", "High"]),
        "age": [34.0, np.nan, np.nan],
        "as_is": ["a", "b", "Zoë"],
        "with_na": pd.Categorical(["a", None, "a"]),
        "day": np.array(["9999-12-31", "NaT", "1500-01-01"], "datetime64[us]"),
        "time": pd.to_datetime(["2020-07-01 12:00:00.25", None, None]).tz_localize("Europe/Paris"),
        "stay": pd.to_timedelta([36, None, 72], "h"),
        "long": pd.array([2**53 + 1, None, -1], "Int64"),
        "surv.time": [5.0, 6.0, 7.0],
        "surv.status": [1.0, 0.0, 1.0],
        "inner.a": [True, False, True],
    }
    expected = pd.DataFrame(expected, ["p", "q", "r"])
    expected["time"], expected["stay"] = (expected[n].dt.as_unit("us") for n in ("time", "stay"))
    assert_frame_equal(x, expected)


def test_rdata_with_one_table():
    """It holds a tibble from readr, and a number."""
    x = rt.read(FIXTURES / "read" / "workspace.RData")
    assert_frame_equal(x, pd.DataFrame({"a": [1.0, 2.0], "b": ["u", "v"]}))
    with pytest.raises(rt.FileError, match="the tables 'one', 'two'"):
        rt.read(FIXTURES / "read" / "two_tables.RData")


def test_an_r_column_of_lists_is_named():
    with pytest.raises(rt.FileError, match="column 'items' is of R's class 'list'"):
        rt.read(FIXTURES / "read" / "list_column.rds")


NEW_YEAR, DAY = pd.Timestamp("2020-01-01"), 86_400
SINCE_1960, SINCE_1582 = 21_915, 159_690


@pytest.mark.parametrize(
    ("ending", "form", "number", "value"),
    [
        ("dta", "%tdnn/dd/CCYY", SINCE_1960, NEW_YEAR),
        ("dta", "%-td", 2_936_549, np.datetime64("9999-12-31")),
        ("dta", "%tcDDmonCCYY_HH:MM", SINCE_1960 * DAY * 1000, NEW_YEAR),
        ("dta", "%tC", (SINCE_1960 * DAY + 27) * 1000, NEW_YEAR),
        ("dta", "%tw", 60 * 52 + 1, pd.Timestamp("2020-01-08")),
        ("dta", "%tm", -1, pd.Timestamp("1959-12-01")),
        ("dta", "%tq", 60 * 4 + 1, pd.Timestamp("2020-04-01")),
        ("dta", "%th", 60 * 2 + 1, pd.Timestamp("2020-07-01")),
        ("dta", "%ty", 2020, 2020),
        ("sav", "MOYR8", SINCE_1582 * DAY, NEW_YEAR),
        ("sav", "DATETIME22.1", SINCE_1582 * DAY + 0.1, NEW_YEAR + pd.Timedelta("100ms")),
        ("sav", "TIME10", 100 * 3600, pd.Timedelta(hours=100)),
        ("sav", "WKDAY3", 2, 2),
        ("xpt", "MONYY7", SINCE_1960, NEW_YEAR),
        ("xpt", "DTDATE9", SINCE_1960 * DAY, NEW_YEAR),
        ("xpt", "TIME8", 30 * 3600, pd.Timedelta(hours=30)),
        ("xpt", "DOLLAR8.2", 12.5, 12.5),
    ],
)
def test_a_display_format_tells_what_a_number_counts(tmp_path, ending, form, number, value):
    write = getattr(pyreadstat, f"write_{ending.replace('xpt', 'xport')}")
    x = pd.DataFrame({"t": [np.nan, number], "n": [1.0, 2.0]})
    write(x, str(path := tmp_path / f"x.{ending}"), variable_format={"t": form})
    missing, found = rt.read(path)["t"]
    assert (pd.isna(missing), found) == (True, value)


def test_values_that_spss_declares_missing(tmp_path):
    x = pd.DataFrame({"age": [34.0, 98.0, 99.0], "town": ["Oslo", "?", "Rome"]})
    missing = {"age": [{"lo": 98, "hi": 99}], "town": ["?"]}
    labels = {"age": {34: "Young", 99: "Refused"}}
    path = str(tmp_path / "x.sav")
    pyreadstat.write_sav(x, path, missing_ranges=missing, variable_value_labels=labels)
    expected = x.assign(age=pd.Categorical(["Young", None, None]), town=["Oslo", np.nan, "Rome"])
    assert_frame_equal(rt.read(path), expected)


def test_times_from_spark_do_not_wrap_round(tmp_path):
    table = pa.table({"until": [datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "x.parquet", use_deprecated_int96_timestamps=True)
    assert rt.read(tmp_path / "x.parquet")["until"][0] == datetime(9999, 12, 31)


@pytest.mark.parametrize("ending", ["parquet", "feather"])
def test_what_pandas_wrote_comes_back(tmp_path, ending):
    x = pd.DataFrame(
        {
            "grade": pd.Categorical([10, None, 2], [2, 10], ordered=True),
            "y": pd.Categorical([1, 0, 1]),
            "arm": pd.Categorical(["b", "a", "b"], ["b", "a"]),
            "n": pd.array([1, None, 3], "Int64"),
            "month": pd.period_range("2020-01", periods=3, freq="M"),
        },
        pd.Index(["p", "q", "r"], name="id"),
    )
    getattr(x, f"to_{ending}")(path := tmp_path / f"x.{ending}")
    assert_frame_equal(rt.read(path), x)


def test_a_folder_of_parquet_parts(tmp_path):
    parts = {
        "zip=02139/year=2020/part.10.parquet": {"n": [2], "late": ["w"]},
        "zip=02139/year=2020/part.2.parquet": {"n": [1]},
        "zip=10027/year=2021/part.0.parquet": {"n": [3]},
        "_temporary/part.0.parquet": {"n": [9]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(columns).to_parquet(tmp_path / name)
    expected = {
        "n": [1, 2, 3],
        "late": [np.nan, "w", np.nan],
        "zip": ["02139", "02139", "10027"],
        "year": [2020, 2020, 2021],
    }
    assert_frame_equal(rt.read(tmp_path), pd.DataFrame(expected), check_like=True)


def test_arff(read):
    x = read(
        "% A comment\n@relation r\n@attribute 'body mass' integer\n@attribute y {yes, 'no, é'}\n"
        '@attribute note string\n@ATTRIBUTE seen DATE "dd.MM.yyyy"\n@data\n'
        "1.5, 'no, é', '02139', 01.02.2020\n?, yes, ?, ?\n",
        "x.arff",
    )
    expected = {
        "body mass": [1.5, np.nan],
        "y": pd.Categorical(["no, é", "yes"], ["yes", "no, é"]),
        "note": ["02139", np.nan],
        "seen": pd.to_datetime(["2020-02-01", None]),
    }
    assert_frame_equal(x, pd.DataFrame(expected))
