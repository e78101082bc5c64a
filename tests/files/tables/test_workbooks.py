from datetime import datetime
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import pyrtemis as rt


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


def written(folder, rows, **formula):
    """A workbook from XlsxWriter, which stores 0 for a formula unless it is given the result."""
    with xlsxwriter.Workbook(folder / "x.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        for address, result in formula.items():
            sheet.write_formula(address, "=A2*2", None, result)
    return folder / "x.xlsx"


def test_a_formulas_placeholder_is_no_result(tmp_path):
    rows = [["kg", "bmi"], [70, "=A2/2"], [80, "=A3/2"]]
    with pytest.raises(rt.FileError, match="formula in cell B2 has no stored result"):
        rt.read(written(tmp_path, rows))
    assert rt.read(written(tmp_path, rows, B2=0, B3=40))["bmi"].tolist() == [0, 40]
    assert rt.read(written(tmp_path, rows, B2=35), skip_rows=3)["bmi"].tolist() == [35]


def test_a_formula_that_excel_shares_between_cells(tmp_path):
    with ZipFile(written(tmp_path, [["kg", "bmi"], [70], [80]], B2=35, B3=40)) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with ZipFile(tmp_path / "x.xlsx", "w") as new:
        for name, xml in parts.items():
            new.writestr(name, xml.replace(b"<f>A2*2</f><v>40", b'<f t="shared" si="0"/><v>40'))
    assert rt.read(tmp_path / "x.xlsx")["bmi"].tolist() == [35, 40]


def test_a_carriage_return_in_a_cell(tmp_path):
    assert rt.read(written(tmp_path, [["a", "n"], ["x\r\ny", 1]]))["a"][0] == "x\r\ny"


@pytest.mark.parametrize("cells", [["250.10", "250.1"], ["2E3", "7"], ["250.0", "250"]])
def test_text_cells_that_a_number_would_alter_stay_text(tmp_path, cells):
    x = rt.read(written(tmp_path, [["code", "n"], [cells[0], "12.0"], [cells[1], "2.5"]]))
    assert x.to_dict("list") == {"code": cells, "n": [12, 2.5]}


def test_a_note_under_the_table(tmp_path):
    path = written(tmp_path, [["ward", "n"], ["icu", 1], ["med", 2], [], ["Provisional"]])
    with pytest.raises(rt.FileError, match=r"row 5 may be a note.*skip_rows=\[5\]"):
        rt.read(path)
    assert rt.read(path, skip_rows=[5])["n"].tolist() == [1, 2]


def test_open_document(tmp_path):
    table = (
        '<table:table-row><table:table-cell office:value-type="string"><text:p>dose</text:p>'
        "</table:table-cell></table:table-row><table:table-row>"
        '<table:table-cell office:value-type="float" office:value="1.5"/></table:table-row>'
    )
    with ZipFile(tmp_path / "x.ods", "w") as parts:
        parts.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        parts.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        parts.writestr("content.xml", f'<table:table table:name="One">{table}</table:table>')
    assert rt.read(tmp_path / "x.ods").to_dict("list") == {"dose": [1.5]}


def test_a_cell_far_from_the_table_is_past_the_limit(book, tmp_path):
    book.active["XFD1048576"] = "x"
    with pytest.raises(rt.SizeError, match="far from the table"):
        read_book(book, tmp_path)
