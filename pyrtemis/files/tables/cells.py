"""The type of a column of text cells, as `fread` gives it, and the cells that spoil one."""

import re
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from pandas.api.extensions import ExtensionArray

from pyrtemis.core.errors import quoted
from pyrtemis.files.tables.layout import THOUSANDS, implied_dec

_SAMPLE = 200
"""The rows, spread over a column, that show whether it is plain text."""

_PLAIN_DTYPES: dict[str, tuple[Any, Any]] = {
    "f": ("float64", "float64"),
    "i": ("int64", "Int64"),
    "b": ("bool", "boolean"),
}
_LOGICALS = {"true": True, "false": False}
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([T ]\d\d?:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?")
_LOCAL_DATE = re.compile(r"\d{1,4}([./ -])(\d\d?|[A-Za-z]{3})\1\d{2,4}( \d\d?:\d\d.*)?")
"""Such as 01/02/2024, which could be in January or February."""
_HAS_ZONE = re.compile(r":\d\d(\.\d+)? ?[Z+-]")
_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_NOT_A_QUANTITY = re.compile(r"0\d+([.,]\d+)?|[+-]?\d{16,}")
"""A leading zero, or perhaps more digits than a double holds."""
_CODE = re.compile(r"[A-Z]+[-_/. ]?\d.*|[A-Za-z]+[-_]?\d+|\d+[A-Z]+|\d+ ?\+|\d+ ?- ?\d+")
"""Such as V57, 85123A, 3+ and 5-10."""
_DRESSED_NUMBER = re.compile(
    r"['(+\u2212\u2013-]?[$€£¥]?\s?-?"
    r"(\d+|\d{1,3}([,.'\u2019\s]\d{3})+|\d\d?(,\d\d)+,\d{3}|(?=[.,]\d))([.,]\d+)?([eE][+-]?\d+)?"
    r"\s?[%$€£¥]?[)-]?|[+-]?(?i:inf(inity)?)"
)
"""A number as a person or a spreadsheet writes it: 1,5 or 265,000 or $5 or 5% or (5)."""
_NO_VALUE = re.compile(r"(?i)n[./]?a\.?|n\.?d\.?|nan|null|none|missing|unknown|#.*|[\W_]+")


class StrayCellError(Exception):
    """Cells that keep a column from being read as what most of it is."""

    def __init__(self, cells: list[str], expected: str) -> None:
        self.cells, self.expected = cells, expected


@frozen
class CellReader:
    """Reads cells by a file's way of writing numbers and missing values."""

    na_strings: tuple[str, ...]
    dec: str
    thousands: str | None

    def read(self, distinct: "pd.Index[str]", *, as_text: bool) -> tuple[ExtensionArray, str]:
        """A column's distinct cells as values, and any code or date that kept them as text."""
        cells = distinct.str.strip(" ")
        present = ~cells.isin(["", *self.na_strings])
        values, example = cells[present].array, ""
        if not as_text and not is_plain_text(pd.Series(values)):
            typed = self._typed(values.tolist())
            values, example = (values, typed) if isinstance(typed, str) else (typed, "")
        if not present.all():
            values = values.take(np.where(present, present.cumsum() - 1, -1), allow_fill=True)
        return values, example

    def explain(self, stray: StrayCellError, place: str, column: str) -> str:
        """Where the first stray cell is, and the arguments that would read it."""
        first, *others = stray.cells
        readers = {f"dec={mark!r}": evolve(self, dec=mark, thousands=None) for mark in ",."} | {
            f"thousands={mark!r}": evolve(self, dec=implied_dec(mark) or self.dec, thousands=mark)
            for mark in THOUSANDS
            if mark in " ".join(first.split())
        }
        fixes = [fix for fix, reader in readers.items() if reader._number().fullmatch(first)]
        if fixes:
            fix = f"If the file writes numbers so, pass {' or '.join(fixes)}. Otherwise mend it"
        elif _DRESSED_NUMBER.fullmatch(first):
            fix = "Write it with digits and a plain minus sign alone"
        else:
            missing = [*self.na_strings, *stray.cells[:8]]
            fix = f"If that means missing, pass na_strings={missing!r}. Otherwise mend the file"
        return (
            f"{place} has {first[:80]!r} in column {column!r}, which is not {stray.expected}"
            f"{f' (nor is {quoted(others, 3)})' if others else ''}. "
            f"{fix}, or pass character={[column]!r} to read the column as text."
        )

    def _typed(self, cells: list[str]) -> ExtensionArray | str:
        """The values or, for a column that stays text, a code or date in it, or else ""."""
        if all(cell.lower() in _LOGICALS for cell in cells):
            return pd.array([_LOGICALS[cell.lower()] for cell in cells], dtype="boolean")
        if _mostly(cells, _DATE):
            return self._dates(cells)
        if code := next(filter(_is_code_of_digits, cells), ""):
            return code
        number = self._number()
        if strays := [cell for cell in cells if not number.fullmatch(cell)]:
            if not _mostly(cells, _DRESSED_NUMBER):
                return cells[0] if _mostly(cells, _LOCAL_DATE) else ""
            if code := next(filter(_CODE.fullmatch, strays), ""):
                return code
            raise StrayCellError(strays, "a plain number")
        ungrouped = (re.sub(self._group_mark(), "", c) for c in cells) if self.thousands else cells
        plain = [cell.replace(self.dec, ".") for cell in ungrouped]
        if all(_INTEGER.fullmatch(cell) and abs(float(cell)) < 2**53 for cell in plain):
            return pd.array(list(map(int, plain)), dtype="Int64")
        return pd.array(list(map(float, plain)), dtype="float64")

    def _group_mark(self) -> str:
        """A pattern for the thousands mark. A space stands for the no-break spaces too."""
        return "[ \u00a0\u202f]" if self.thousands == " " else re.escape(self.thousands or "")

    def _number(self) -> re.Pattern[str]:
        whole = rf"\d+|\d{{1,3}}({self._group_mark()}\d{{3}})+" if self.thousands else r"\d+"
        digits = rf"({whole})([{self.dec}]\d*)?|[{self.dec}]\d+"
        return re.compile(rf"[+-]?(({digits})(e[+-]?\d+)?|inf(inity)?|nan)", re.I | re.ASCII)

    def _dates(self, cells: list[str]) -> ExtensionArray:
        """ISO dates and times. If any has a time zone, all are in UTC, as in R."""
        iso = [cell if _DATE.fullmatch(cell) else None for cell in cells]
        times = pd.to_datetime(pd.Index(iso), format="ISO8601", errors="coerce", utc=True)
        if strays := [cells[position] for position in np.flatnonzero(times.isna())]:
            raise StrayCellError(strays, "a date that pandas can hold")
        return (times if any(map(_HAS_ZONE.search, cells)) else times.tz_localize(None)).array


def _is_code_of_digits(cell: str) -> bool:
    if not _NOT_A_QUANTITY.fullmatch(cell):
        return False
    return cell.startswith("0") or abs(float(cell)) >= 2**53


def _mostly(cells: list[str], pattern: re.Pattern[str]) -> bool:
    """Whether over half of the cells match, not counting words for "no value"."""
    others = [cell for cell in cells if not pattern.fullmatch(cell)]
    return len(cells) - len(others) > sum(not _NO_VALUE.fullmatch(cell) for cell in others)


def is_plain_text(column: "pd.Series[Any]") -> bool:
    """Whether a sample shows words, and nothing like a number, a date or a logical."""
    cells = column.array[:: len(column) // _SAMPLE + 1].to_numpy(object, na_value="")
    sample = {cell for cell in set(cells) if cell and not _NO_VALUE.fullmatch(cell)}
    patterns = (_DRESSED_NUMBER, _DATE, _LOCAL_DATE)
    return bool(sample) and not any(
        cell.lower() in _LOGICALS or any(pattern.fullmatch(cell) for pattern in patterns)
        for cell in sample
    )


def plain_values(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A column in pandas's default dtypes. Only integers and booleans with gaps stay nullable."""
    dtype = column.dtype
    if isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
        return pd.Series(column.to_numpy(object, na_value=np.nan), column.index)
    if dtype.kind not in _PLAIN_DTYPES:
        return column
    complete, with_gaps = _PLAIN_DTYPES[dtype.kind]
    return column if dtype == complete else column.astype(with_gaps if column.hasnans else complete)
