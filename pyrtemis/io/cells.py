"""The type of a column of text cells, as `fread` gives it, and the cells that spoil one."""

import re
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen
from pandas.api.extensions import ExtensionArray

from pyrtemis.core.errors import quoted

_SAMPLE = 200
"""The distinct values, spread over a column, that show whether it is plain text."""

_LOGICALS = {"true": True, "false": False}
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([T ]\d\d?:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?")
_HAS_ZONE = re.compile(r":\d\d(\.\d+)? ?[Z+-]")
_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_NOT_A_QUANTITY = re.compile(r"0\d+([.,]\d+)?|[+-]?\d{16,}")
"""A leading zero, or perhaps more digits than a double holds."""
_CODE = re.compile(r"[A-Za-z]+[-_/. ]?\d.*|\d+[A-Z]+|\d+ ?\+|\d+ ?- ?\d+")
"""Such as V57, 85123A, 3+ and 5-10."""
_DRESSED_NUMBER = re.compile(
    r"['(+\u2212\u2013-]?[$€£¥]?\s?-?"
    r"(\d+|\d{1,3}([,.'\u2019\s]\d{3})+|\d\d?(,\d\d)+,\d{3}|(?=[.,]\d))([.,]\d+)?([eE][+-]?\d+)?"
    r"\s?[%$€£¥]?[)-]?"
)
"""A number as a person or a spreadsheet writes it: 1,5 or 265,000 or $5 or 5% or (5)."""
_NO_VALUE = re.compile(r"(?i)n[./]?a\.?|n\.?d\.?|nan|null|none|missing|unknown|#.*|[\W_]+")


@frozen(auto_exc=False, eq=False)
class StrayCellError(Exception):
    """Cells that keep a column from being read as what most of it is."""

    cells: list[str]
    expected: str
    na_strings: frozenset[str]

    def is_in(self, row: list[str], position: int) -> bool:
        return position < len(row) and row[position].strip() == self.cells[0]

    def explain(self, place: str, column: str) -> str:
        first, *others = self.cells
        if _DRESSED_NUMBER.fullmatch(first):
            marks = dict.fromkeys(re.findall(r"(?<=\d)[,.'\u2019\s](?=\d)", first))
            fixes = [f"thousands={m!r}" for m in marks if re.search(rf"[{m}]\d{{3}}\b", first)]
            fixes += [f"dec={m!r}" for m in marks if m in ",." and first.count(m) == 1]
            fix = f"Pass {' or '.join(fixes)} if the file writes numbers so" if fixes else ""
        else:
            missing = [*sorted(self.na_strings), *self.cells[:8]]
            fix = f"Pass na_strings={missing!r} if that means missing"
        return (
            f"{place} has {first[:80]!r} in column {column!r}, which is not {self.expected}"
            f"{f' (nor is {quoted(others, 3)})' if others else ''}. "
            f"{fix or 'Remove the symbol'}; or mend the file; "
            f"or pass character={[column]!r} to read the column as text."
        )


@frozen
class CellReader:
    """Reads cells by a file's way of writing numbers and missing values."""

    na_strings: frozenset[str]
    dec: str
    thousands: str | None

    def read(self, distinct: "pd.Index[str]", *, as_text: bool) -> tuple[ExtensionArray, str]:
        """A column's distinct cells as values, and the code, if any, that kept them as text."""
        cells = distinct.str.strip()
        present = ~cells.isin(["", *self.na_strings])
        values, code = cells[present].array, ""
        if not as_text and not _is_plain_text(values[:: len(values) // _SAMPLE + 1].tolist()):
            typed = self._typed(values.tolist())
            values, code = (values, typed) if isinstance(typed, str) else (typed, "")
        if not present.all():
            values = values.take(np.where(present, present.cumsum() - 1, -1), allow_fill=True)
        return values, code

    def _typed(self, cells: list[str]) -> ExtensionArray | str:
        """The values or, for a column that stays text, the code that it holds or else ""."""
        if all(cell.lower() in _LOGICALS for cell in cells):
            return pd.array([_LOGICALS[cell.lower()] for cell in cells], dtype="boolean")
        if _mostly(cells, _DATE):
            return self._dates(cells)
        if code := next(filter(_is_code_of_digits, cells), ""):
            return code
        number = self._number_pattern()
        if strays := [cell for cell in cells if not number.fullmatch(cell)]:
            if not _mostly(cells, _DRESSED_NUMBER):
                return ""
            if code := next(filter(_CODE.fullmatch, strays), ""):
                return code
            raise StrayCellError(strays, "a plain number", self.na_strings)
        ungrouped = (re.sub(self._group_mark(), "", c) for c in cells) if self.thousands else cells
        plain = [cell.replace(self.dec, ".") for cell in ungrouped]
        if all(_INTEGER.fullmatch(cell) and abs(float(cell)) < 2**53 for cell in plain):
            return pd.array(list(map(int, plain)), dtype="Int64")
        return pd.array(list(map(float, plain)), dtype="Float64")

    def _group_mark(self) -> str:
        """A pattern for the thousands mark. A space stands for the no-break spaces too."""
        return "[ \u00a0\u202f]" if self.thousands == " " else re.escape(self.thousands or "")

    def _number_pattern(self) -> re.Pattern[str]:
        whole = rf"\d+|\d{{1,3}}({self._group_mark()}\d{{3}})+" if self.thousands else r"\d+"
        digits = rf"({whole})([{self.dec}]\d*)?|[{self.dec}]\d+"
        return re.compile(rf"[+-]?(({digits})(e[+-]?\d+)?|inf(inity)?|nan)", re.I | re.ASCII)

    def _dates(self, cells: list[str]) -> ExtensionArray:
        """ISO dates and times. If any has a time zone, all are in UTC, as in R."""
        iso = [cell if _DATE.fullmatch(cell) else None for cell in cells]
        times = pd.to_datetime(pd.Index(iso), format="ISO8601", errors="coerce", utc=True)
        if strays := [cells[position] for position in np.flatnonzero(times.isna())]:
            raise StrayCellError(strays, "a date that pandas can hold", self.na_strings)
        return (times if any(map(_HAS_ZONE.search, cells)) else times.tz_localize(None)).array


def _is_code_of_digits(cell: str) -> bool:
    if not _NOT_A_QUANTITY.fullmatch(cell):
        return False
    return cell.startswith("0") or abs(float(cell)) >= 2**53


def _mostly(cells: list[str], pattern: re.Pattern[str]) -> bool:
    """Whether over half of the cells match, not counting words for "no value"."""
    others = [cell for cell in cells if not pattern.fullmatch(cell)]
    return len(cells) - len(others) > sum(not _NO_VALUE.fullmatch(cell) for cell in others)


def _is_plain_text(sample: list[str]) -> bool:
    return bool(sample) and not any(
        cell.lower() in _LOGICALS or _DATE.fullmatch(cell) or _DRESSED_NUMBER.fullmatch(cell)
        for cell in sample
    )


def plain_values(column: "pd.Series[Any]") -> Any:
    """A column in pandas's default dtypes. Only integers and booleans with gaps stay nullable."""
    dtype = column.dtype
    if isinstance(dtype, pd.StringDtype):
        default = pd.Index([""]).dtype
        if isinstance(default, np.dtype):
            return column.to_numpy(object, na_value=np.nan)
        return column.array.astype(default)
    if dtype.kind == "f":
        return column.to_numpy(np.float64, na_value=np.nan)
    if dtype.kind in "ib" and not column.hasnans:
        return column.to_numpy(np.int64 if dtype.kind == "i" else np.bool_)
    return column.array.astype("Int64", copy=False) if dtype.kind == "i" else column.array
