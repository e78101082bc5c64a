import bz2
import csv
import gzip
import lzma
from io import BytesIO, StringIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import pyrtemis as rt
from tests.public_data import public_file
from tests.recorded import assert_table, each_case

CLEAN = "id,zip,age,dose,ward\n1,02139,34,1.5,None\n2,10027,,20.25,Zoë\n3,00501,58,NA,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
TABLE = pd.DataFrame(
    {
        "id": [1, 2, 3],
        "zip": ["02139", "10027", "00501"],
        "age": pd.array([34, None, 58], "Int64"),
        "dose": [1.5, 20.25, np.nan],
        "ward": ["None", "Zoë", np.nan],
    }
)


def after_many_rows(line, n=150):
    """A file whose last line but one lies past the rows that show the layout."""
    return (
        "a,b,c\n" + "".join(f"{i % 1000},{i % 1000}.5,w\n" for i in range(n)) + f"{line}\n7,7.5,w\n"
    )


@each_case("read/fread", lambda case: case["id"] != "slashes")  # For fread, 2020/01/02 is text.
def test_types_are_those_of_fread(read, case):
    assert_table(read(case["text"]), case["expected"], tolerance=0)


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "CR below a title": ("Report\n\n" + CLEAN.replace("\n", "\n,")[:-1])
    .replace("id", ",id")
    .replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "blank rows": CLEAN.replace("\n", "\n,,,,\n") + ",,,,,,,\n",
    "title": "Ward report, May\n\n" + CLEAN,
    "title in cells": "Ward report;;;;\n;;;;\n" + SEMICOLONS,
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("ward,", "ward"),
    "leading column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "trailing tabs on a few rows": CLEAN.replace(",", "\t").replace("None", "None\t\t"),
    "trailing tabs on most rows": SEMICOLONS.replace(";", "\t")
    .replace("\n", "\t\n")
    .replace("Zoë\t", "Zoë"),
    "Markdown fence": f"\ufeff\n```csv\n{CLEAN}```\n",
    "spaces around quotes": CLEAN.replace(",", " , ").replace("None", '"None"'),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_spreadsheets_export_gives_the_clean_table(read, text):
    assert_frame_equal(read(text), TABLE)


def zipped(content, *others):
    archive = BytesIO()
    with ZipFile(archive, "w") as parts:
        for name in "export/data.csv", "__MACOSX/export/._data.csv", *others:
            parts.writestr(name, content)
    return archive.getvalue()


@pytest.mark.parametrize(
    ("ending", "pack"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)],
)
def test_packed_text(read, ending, pack):
    assert_frame_equal(read(pack(CLEAN.encode()), f"data.csv.{ending}"), TABLE)


def test_an_archive_of_several_files_names_them(read):
    with pytest.raises(rt.FileError, match=r"holds 'export/data\.csv', 'more\.csv'\. Unpack"):
        read(zipped(b"a,b\n1,2\n", "more.csv"), "data.zip")


@pytest.mark.parametrize(
    "text",
    [
        "age dose y\n34 1.5 a\n7 20.25 b\n",
        "  age   dose  y \n   34   1.5   a\n    7  20.25  b  \n",
        '"age" "dose" "y"\n34 1.5 "a"\n7 20.25 "b"\n',
        '"age" "dose" "y"\n"1" 34 1.5 "a"\n"2" 7 20.25 "b"\n',
        "age dose y\n1 34 1.5 a\n2 7 20.25 b\n",
        "age\tdose\ty\n1\t34\t1.5\ta\n2\t7\t20.25\tb\n",
    ],
)
def test_spaces_and_row_numbers_as_write_table_writes_them(read, text):
    expected = pd.DataFrame({"age": [34, 7], "dose": [1.5, 20.25], "y": ["a", "b"]})
    assert_frame_equal(read(text), expected)


def test_write_table_with_row_names_and_quotes_in_cells(read):
    x = read('"n" "say"\n"Mazda RX4" 1 "a, \\"b c\\""\n"Valiant" 2 "d,  e"\n')
    assert x.to_dict() == {
        "n": {"Mazda RX4": 1, "Valiant": 2},
        "say": {"Mazda RX4": 'a, "b c"', "Valiant": "d,  e"},
    }


@pytest.mark.parametrize(
    "cells",
    [
        ["full name", "Ann Lee", "Bo Chen"],
        ["address", "12 Main St", "14 High St"],
        ["seen at", "2020-01-02 10:00", "2020-01-03 11:00"],
    ],
)
def test_spaces_in_a_lone_column_separate_nothing(read, cells):
    assert read("\n".join(cells)).shape == (2, 1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(rt.FileError, match="encoding="):
        read(CLEAN.encode(encoding))
    assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding), TABLE)


@pytest.mark.parametrize(
    ("cell", "fix", "arguments", "value"),
    [
        ("n/a", "na_strings=['NA', 'n/a']", {"na_strings": ["NA", "n/a"]}, np.nan),
        ("?", "na_strings=['NA', '?']", {"na_strings": "?"}, np.nan),
        ("265,000", "thousands=','", {"thousands": ","}, 265_000),
        ("1 066", "thousands=' '", {"thousands": " "}, 1066),
        ("1,5", "dec=','", {"character": "b"}, "1,5"),
        ("about 6", "character=['b']", {"character": "b"}, "about 6"),
        ("(5)", "character=['b']", {"character": "b"}, "(5)"),
        ("<0.5", "It is a limit", {"character": "b"}, "<0.5"),
    ],
)
def test_a_stray_cell_among_numbers_is_named_with_its_fix(read, cell, fix, arguments, value):
    text = after_many_rows(f'1,"{cell}",w')
    with pytest.raises(rt.FileError) as error:
        read(text)
    assert f"line 152 has {cell!r} in column 'b'" in str(error.value)
    assert fix in str(error.value)
    np.testing.assert_equal(read(text, **arguments)["b"][150], value)


@pytest.mark.parametrize(
    ("text", "arguments", "values"),
    [
        ("a;b\n1,234;x\n2,500;y\n", {"dec": ","}, [1.234, 2.5]),
        ("a;b\n1.234;x\n2.500;y\n", {"thousands": "."}, [1234, 2500]),
        ("a;b\n1.066;1,5\n2;2,5\n", {"thousands": "."}, [1066, 2]),
        ('a,b\n"1,5",x\n"2,5",y\n', {"dec": ","}, [1.5, 2.5]),
        ('a,b\n"265,000",x\n"41,000",y\n', {"thousands": ","}, [265_000, 41_000]),
        ("x,2019,2020\nFR,1,2\n", {"header": True}, ["FR"]),
        ("1,2\n3,4\n", {"header": False}, [1, 3]),
        ("From,the,ward\na,b\n1,2\n", {"skip": 1}, [1]),
        ('a,b\n"5 ft,1\n6 ft,2\n', {"quote": "'"}, ['"5 ft', "6 ft"]),
    ],
)
def test_a_doubtful_file_is_refused_until_an_argument_settles_it(read, text, arguments, values):
    with pytest.raises(rt.FileError, match=f"{next(iter(arguments))}="):
        read(text)
    assert read(text, **arguments).iloc[:, 0].tolist() == values


def test_a_thousands_mark_must_stand_before_three_digits(read):
    with pytest.raises(rt.FileError, match="'1,5' in column 'a'"):
        read('a,b\n"1,500",x\n"1,5",y\n', thousands=",")


@pytest.mark.parametrize("n", [2, 150])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,2", "has 2 cells"),
        ("1,2,5,w", "has 4 cells"),
        ("1,2,5,", "has 4 cells"),
        ('"1,5",2', "has 2 cells"),
        ("Source: ward", "has 1 cell"),
        ('1,2,"w\n3,4,"w', "has a quotation mark"),
        ('1,2,"said "no" twice"', "has a quotation mark"),
    ],
)
def test_a_ragged_row_is_refused(read, line, cause, n):
    with pytest.raises(rt.FileError, match=f"line {n + 2} {cause}"):
        read(after_many_rows(line, n))


@pytest.mark.parametrize("line", ["1\t2", "1\t\t2\tw"])
def test_only_empty_cells_at_the_end_of_a_row_of_tabs_are_let_pass(read, line):
    with pytest.raises(rt.FileError, match=r"line 152 has \d cells"):
        read(after_many_rows(line).replace(",", "\t"))


def test_a_long_row_far_down_is_refused(read):
    with pytest.raises(rt.FileError, match=f"line {2**16 + 2} has 4 cells"):
        read("a,b,c\n" + "11111,22222,33333\n" * 2**16 + "1,2,5,6\n1,2,3\n")


def test_line_breaks_in_cells_throughout_a_long_file(read):
    cell = "a line, and\n" * 1000 + 'a "mark"'
    text = "a,b\n" + '1,"{}"\n'.format(cell.replace('"', '""')) * 500
    assert read(text)["b"].tolist() == [cell] * 500
    with pytest.raises(rt.FileError, match="line 500502 has a quotation mark"):
        read(text + '2,"said "no" twice"\n')


def test_another_encoding_far_down_is_refused(read):
    with pytest.raises(rt.FileError, match="encoding="):
        read(after_many_rows("1,2,Zoë", 200_000).encode("cp1252"))


def test_a_long_table_is_typed_and_checked_to_its_middle(read):
    rows = "1,2,Male\n" * 20_000
    with pytest.warns(rt.DataWarning, match="'Male' / 'MALE'"):
        x = read(f"a,b,c\n{rows}0.5, NA, MALE\n{rows}")
    assert x.iloc[20_000].tolist() == [0.5, pd.NA, "MALE"]


@pytest.mark.parametrize("first", ["1", "1.5"])
@pytest.mark.parametrize(
    ("cell", "dtypes"),
    [
        ("NA", "Int64 float64"),
        (" NA", "Int64 float64"),
        ("0.5", "float64 float64"),
        ("1e3", "float64 float64"),
        ("Inf", "float64 float64"),
        ("007", "text text"),
        ("0x1F", "text text"),
        (str(-(2**53) - 1), "text text"),
    ],
)
def test_a_late_cell_changes_the_type_of_its_own_column_alone(read, first, cell, dtypes):
    rows = f"{first},{first},{first}\n" * 300
    x = read(f"a,b,c\n{rows}2,{cell},3\n{rows}")
    text = pd.Series(["w"]).dtype.name
    assert x["b"].dtype.name == dtypes.replace("text", text).split()["." in first]
    assert x["a"].dtype.name == x["c"].dtype.name == ("float64" if "." in first else "int64")
    assert (x["a"][300], x["c"][300]) == (2, 3)


def test_a_wide_table_keeps_each_column_in_its_place(read):
    rng = np.random.default_rng(0)
    makers = [rng.normal, rng.poisson, lambda size: rng.choice(["u", "v"], size)]
    x = pd.DataFrame({f"x{j}": makers[j % 3](size=400) for j in range(600)})
    x["x1"] = x["x1"].astype("Int64").mask(x["x0"] > 1)
    assert_frame_equal(read(x.to_csv(index=False)), x, check_exact=True)
    assert_frame_equal(read("A title\n" * 10 + x[:50].to_csv(index=False)), x[:50])


def test_a_sparse_first_row_of_data_is_no_title(read):
    assert read("1,,\n2,3,4\n5,6,7\n", header=False)["V1"].tolist() == [1, 2, 5]


def test_infinity_is_a_number(read):
    assert read("a,b\nInf,1\n-Inf,2\n")["a"].tolist() == [np.inf, -np.inf]


@pytest.mark.parametrize("n", [150, 100_000])
def test_codes_keep_every_digit_wherever_they_first_appear(read, n):
    x = read(after_many_rows("02139,V57,w", n))
    assert x.iloc[[1, n]].to_numpy().tolist() == [["1", "1.5", "w"], ["02139", "V57", "w"]]
    assert read(after_many_rows("1,V57,w", n))["b"].iloc[[1, n]].tolist() == ["1.5", "V57"]


@pytest.mark.parametrize("long_id", [str(2**53 + 1), str(2**63 + 1), str(10**30 + 1)])
@pytest.mark.parametrize("other", ["1", ""])
def test_ids_that_a_double_would_round_stay_text(read, long_id, other):
    assert read(f"a,b\n{long_id},1\n{other},2\n")["a"].fillna("").tolist() == [long_id, other]


def test_a_mark_for_missing_makes_no_fractions(read):
    assert read("a,b\n1,w\n .,w\n", na_strings=".")["a"].dtype == "Int64"


def test_a_row_of_missing_values_is_kept(read):
    assert read("a,b\n1,2\nNA,NA\n,\n3,4\n")["a"].tolist() == [1, pd.NA, 3]
    assert read("a\n1\n\n3\n\n")["a"].tolist() == [1, pd.NA, 3]


def test_na_can_be_a_value(read):
    assert read("a,b\nNA,1\n,2\n", na_strings=[])["a"].fillna("gap").tolist() == ["NA", "gap"]


def test_times_with_a_zone_are_in_utc(read):
    assert read("a,b\n2020-01-02T10:00:00+02:00,1\n")["a"][0] == pd.Timestamp("2020-01-02 08:00Z")


def test_one_late_time_without_a_zone_is_in_utc_too(read):
    rows = "2020-01-02T10:00:00Z,1\n" * 50
    x = read(f"a,b\n{rows}2020-01-02 08:00,1\n{rows}")
    assert x["a"][49:51].tolist() == list(
        pd.to_datetime(["2020-01-02 10:00Z", "2020-01-02 08:00Z"])
    )


def test_what_was_skipped_or_kept_as_text_is_said(read, capsys):
    text = "Report\na,b,c\n02139,V57,1\n10027,250,2\n10028,38,3\n"
    read(text, verbosity=0)
    assert capsys.readouterr() == ("", "")
    read(text)
    assert capsys.readouterr().err.splitlines() == [
        "Skipped 1 line above the header.",
        "Read as text, not as numbers: a (02139), b (V57).",
        "Read in 3 x 3 from data.csv.",
    ]


def test_a_row_of_totals_gets_a_warning(read):
    with pytest.warns(rt.DataWarning, match="total"):
        read("ward,n\nicu,1\nmed,2\nTotal,3\n")


def test_a_total_is_never_called_missing(read):
    with pytest.raises(rt.FileError, match=r"skip_rows=\[4\]") as error:
        read("id,n\n1,1\n2,2\nTotal,3\n")
    assert "na_strings" not in str(error.value)


def test_names_factors_and_duplicates(read):
    text = ",SBP (mmHg),1st é\n1,2,Yes\n1,2,Yes\n3,4,no\n"
    assert list(read(text)) == ["V1", "SBP (mmHg)", "1st é"]
    x = read(text, clean_colnames=True, character2factor=True, remove_duplicates=True)
    factor = pd.Categorical(["Yes", "no"], ["no", "Yes"])
    assert_frame_equal(x, pd.DataFrame({"V1": [1, 3], "SBP_mmHg": [2, 4], "V_1st_é": factor}))


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("a,b,a\n1,2,3\n", {}, "more than one column is named 'a'"),
        ("a b,a.b\n1,2\n", {"clean_colnames": True}, "'a_b' after clean_colnames"),
        ("a,b\n2020-01-01,1\n2020-02-30,2\n", {}, "line 3 has '2020-02-30' in column 'a'"),
        ("x\n1,5\n2,5\n", {}, "header="),
        ("", {}, "no table"),
        (CLEAN, {"character": "zipp"}, "Did you mean 'zip'"),
        (CLEAN, {"sep": ", "}, "sep must be one punctuation mark"),
        (CLEAN, {"date_format": "dd/mm/yyyy"}, "date_format must be a format such as"),
        (CLEAN, {"encoding": "ansi-ish"}, "is unknown"),
        (CLEAN, {"dec": ",", "thousands": ","}, "must differ"),
    ],
)
def test_mistakes_are_explained(read, text, arguments, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        read(text, **arguments)


def test_real_tables_need_no_arguments():
    ames = rt.read(public_file("ames_raw.csv"))
    assert (ames.shape, ames.isna().sum().sum()) == ((2930, 82), 13_997)
    assert ames.loc[1, ["MS SubClass", "Mas Vnr Type", "Sale Type"]].tolist() == [
        "020",
        "None",
        "WD",
    ]
    diabetes = rt.read(public_file("diabetes_head.csv"))
    assert (len(diabetes), diabetes["diag_1"].nunique(dropna=False)) == (1000, 198)


WORDS = st.text('ab 0,;"\n', max_size=6).map(lambda middle: f"é{middle}z")
CELLS = st.tuples(WORDS, st.none() | st.integers(-(10**9), 10**9), st.floats(allow_nan=False))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(CELLS, min_size=1, max_size=6), st.sampled_from(",\t|"))
def test_what_a_csv_writer_wrote_is_read_back_exactly(read, rows, sep):
    rows, lines = [("w", 1, 0.5), *rows], StringIO()
    csv.writer(lines, delimiter=sep).writerows([("a", "b", "c"), *rows])
    x = read(lines.getvalue()).astype(object)
    assert list(x.where(x.notna(), None).itertuples(index=False, name=None)) == rows


SURVEY = (
    'Start,Minutes,Q1\nStart date,Time taken,"How do you feel,\nall in all?"\n'
    '"{""ImportId"":""start""}","{""ImportId"":""time""}","{""ImportId"":""QID1""}"\n'
    "2020-01-02,1,Well\n2020-01-03,1,Ill\n"
)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (SURVEY, [2, 4]),
        ("id,weight\n,kg\na,70\nb,70\n", [2]),
        ("id,n\na,1\nb,2\n,\nProvisional,\nAsk Ann,\n", [5, 6]),
        ("id,n\na,1\nb,2\nCounted by the ward,\n", [4]),
        ("id,n\na,1\nb,2\nSource: ward\n", [4]),
        ("id,n\n1,1\nid,n\n2,2\n", [3]),
    ],
)
def test_rows_that_are_no_cases_are_named_and_can_be_skipped(read, text, rows):
    with pytest.raises(rt.FileError) as error:
        read(text)
    assert f"skip_rows={rows}" in str(error.value)
    x = read(text, skip_rows=rows)
    assert (len(x), x.dtypes.iloc[1]) == (2, "int64")


def test_a_case_with_one_cell_is_no_note(read):
    assert len(read("name,n\nAnn,1\nBo,2\nMary Jo,\n")) == 3
    assert len(read("name,n\nAnn,1\nBo,2\nMary Jo van Dyke,\n", skip_rows=[])) == 3


def test_spellings_of_one_label_are_named_and_kept(read):
    with pytest.warns(rt.DataWarning, match=r"'sex' \('Male' / 'male' / 'MALE'\)"):
        x = read("sex,n\nMale,1\nmale ,2\nMALE,3\nFemale,4\n")
    assert x["sex"].tolist() == ["Male", "male", "MALE", "Female"]


def test_two_unicode_forms_of_a_label_are_named(read):
    with pytest.warns(rt.DataWarning, match="Unicode form"):
        assert read("name,n\nZo\u00eb,1\nZoe\u0308,2\n")["name"].nunique() == 2


def test_the_table_can_be_written_to(read):
    x = read("a,b,c,d,e\n1,1.5,2020-01-02,w,TRUE\n2,2.5,2020-01-03,v,FALSE\n")
    x.iloc[0] = x.iloc[1]
    assert x.duplicated().tolist() == [False, True]


@pytest.mark.parametrize("cell", ["?", "nan", "V57", "refused"])
def test_a_first_case_with_a_gap_or_a_code_is_not_taken_for_the_header(read, cell):
    text, gaps = f"63,{cell},145\n67,4,160\n37,3,130\n", ["?", "refused"]
    with pytest.raises(rt.FileError, match="header=False"):
        read(text, na_strings=gaps)
    assert read(text, na_strings=gaps, header=False)["V1"].tolist() == [63, 67, 37]


def test_a_marked_note_is_no_case(read):
    with pytest.raises(rt.FileError, match="line 4 may be a note"):
        read("id,n\na,1\nb,2\nSource: ward,\n")


def test_a_name_that_starts_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~$old.csv").write_text("a,b\n1,2\n")
    assert rt.read("~$old.csv").shape == (1, 2)


def test_lists_cannot_be_compared_for_duplicates(tmp_path):
    pd.DataFrame({"visits": [[1], [1]], "n": [1, 1]}).to_parquet(tmp_path / "x.parquet")
    with pytest.raises(rt.DataTypeError, match="the lists in 'visits'"):
        rt.read(tmp_path / "x.parquet", remove_duplicates=True)
