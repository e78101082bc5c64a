"""A sheet of an Excel workbook, which is read by the same rules as delimited text."""

import csv
import re
import warnings
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from attrs import evolve

from pyrtemis.core.errors import FileError, needs_extra, quoted
from pyrtemis.core.notices import say
from pyrtemis.files.tables.delimited import read_delimited
from pyrtemis.files.tables.layout import TextOptions, n_used

_ZERO_PADDED = re.compile("00+")


def read_sheet(path: Path, sheet: str | int, options: TextOptions, verbosity: int) -> pd.DataFrame:
    """Read the sheet with that name or 0-based position."""
    dec = options.dec or "."
    # openpyxl warns of styles and other parts of a workbook that it leaves out.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        titles, rows = _cells(path, sheet, results=False)
        formulas = [cell for row in rows for cell in row if cell.data_type == "f"]
        if formulas:
            _, rows = _cells(path, sheet, results=True)
    for formula in formulas:
        result = rows[formula.row - 1][formula.column - 1]
        if result.value is None and result.data_type == "n":
            raise FileError(
                f"the formula in cell {formula.coordinate} has no stored result. "
                "Open the workbook in a spreadsheet program and save it."
            )
    if len(titles) > 1:
        title = sheet if isinstance(sheet, str) else titles[sheet]
        say(verbosity, f"Reading sheet {title!r} of {quoted(titles)}. Pick another with sheet=.")

    texts = [[_as_text(cell, dec) for cell in row] for row in rows]
    width, lines = max(map(n_used, texts), default=0), StringIO()
    csv.writer(lines, delimiter="\t").writerows((row + [""] * width)[:width] for row in texts)
    options = evolve(options, sep="\t", quote='"', dec=dec)
    return read_delimited(lines.getvalue().encode(), options, verbosity, is_sheet=True)


def _cells(path: Path, sheet: str | int, *, results: bool) -> tuple[list[str], list[Any]]:
    """The titles of all sheets, and one sheet's rows, with formulas or with their results."""
    with needs_extra("io", "Reading a workbook"):
        from openpyxl import load_workbook
    with path.open("rb") as stream:
        sheets = load_workbook(stream, read_only=True, data_only=results).worksheets
        titles = [each.title for each in sheets]
        if sheet not in titles and sheet not in range(len(titles)):
            raise FileError(
                f"it has no sheet {sheet!r}. Pass one of {quoted(titles, 20)} as sheet=, "
                "or a position from 0."
            )
        chosen = sheets[titles.index(sheet) if isinstance(sheet, str) else sheet]
        # Some programs record too small a size for the sheet, which would cut it short.
        chosen.reset_dimensions()
        return titles, list(chosen.rows)


def _as_text(cell: Any, dec: str) -> str:
    value = cell.value
    if isinstance(value, float):
        return repr(value).replace(".", dec)
    if type(value) is int and value >= 0 and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
