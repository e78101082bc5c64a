import gzip
import sys
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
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


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [
        ["Ward report"],
        [],
        ["zip", "age", "dose", "seen", "ok", "note"],
        [2139, 34, 0.1, datetime(2024, 1, 15), True, "two\nlines"],
        [],
        ["00501", None, "2.5", datetime(2024, 2, 1), False, "None"],
    ]:
        book.active.append(row)
    book.active["A4"].number_format = "00000"
    book.create_sheet("Other").append(["k"])
    book["Other"].append([7])
    return book


def read_book(book, folder, **arguments):
    book.save(folder / "x.xlsx")
    return rt.read(folder / "x.xlsx", **arguments)


def test_a_sheet_is_read_by_the_rules_for_text(book, tmp_path, capsys):
    x = read_book(book, tmp_path)
    assert [dtype.kind for dtype in x.dtypes] == list("OifMbO")
    assert x.to_numpy().tolist() == [
        ["02139", 34, 0.1, datetime(2024, 1, 15), True, "two\nlines"],
        ["00501", pd.NA, 2.5, datetime(2024, 2, 1), False, "None"],
    ]
    assert "Reading sheet 'Sheet' of 'Sheet', 'Other'" in capsys.readouterr().err


def test_a_sheet_is_chosen_by_name_or_position(book, tmp_path):
    assert read_book(book, tmp_path, sheet="Other")["k"].tolist() == [7]
    assert read_book(book, tmp_path, sheet=1)["k"].tolist() == [7]
    with pytest.raises(rt.FileError, match=r"no sheet 2\. Pass one of 'Sheet', 'Other'"):
        read_book(book, tmp_path, sheet=2)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#DIV/0!", "row 6 has '#DIV/0!' in column 'dose'"), ("=1+1", "formula in cell C6")],
)
def test_a_cell_without_a_value_is_named(book, tmp_path, cell, message):
    book.active["C6"] = cell
    with pytest.raises(rt.FileError, match=message):
        read_book(book, tmp_path)


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "dta", "sav", "csv.gz", "xls"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, ending):
    (path := tmp_path / f"x.{ending}").write_text("a,b\n1,2\n")
    with pytest.raises(rt.FileError, match=f"Cannot read .*x.{ending}"):
        rt.read(path)


def test_other_files_without_a_table(tmp_path):
    with pytest.raises(rt.FileError, match="no such file"):
        rt.read(tmp_path / "absent.csv")
    with pytest.raises(rt.FileError, match="no data frame"):
        rt.read(FIXTURES / "read" / "list.rds")
    with pytest.raises(rt.FileError, match="share a name"):
        rt.read(FIXTURES / "read" / "repeated_name.rds")


def test_contents_past_the_limit_are_refused(book, tmp_path, monkeypatch):
    monkeypatch.setattr("pyrtemis.files.tables.read.MAX_BYTES", 10_000)
    monkeypatch.setattr("pyrtemis.files.tables.read.MAX_WORKBOOK_BYTES", 10_000)
    text = b"a,b\n" * 3000
    (tmp_path / "x.csv").write_bytes(text)
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(text))
    book.save(tmp_path / "x.xlsx")
    for path in tmp_path.iterdir():
        with pytest.raises(rt.SizeError, match="past the limit"):
            rt.read(path)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(rt.MissingExtraError, match="'io' extra"):
        rt.read(FIXTURES / "read" / "typed.rds")
