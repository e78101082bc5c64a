"""The one place where cells get their types: `fread`'s, and those that spreadsheets show."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import compress, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from attrs import frozen

from pyrtemis.data.columns import NUMERIC, TIMES, Kind
from pyrtemis.data.spellings import PADDED
from pyrtemis.files.tables import notation
from pyrtemis.files.tables.casts import TEXT, cast_in_stacks, cast_numbers, is_padded
from pyrtemis.files.tables.notation import CODE, NO_VALUE, match_date, match_number
from pyrtemis.files.tables.options import ReadOptions

DATE_ADVICE = "Say how dates are written, as in read(path, date_format='%d/%m/%Y') or '%m/%d/%y'"

_SAMPLE = 32
_HABIT_CELLS = 1_000
_LOGICALS = {"true": True, "false": False}
_PLAIN_NUMBER = re.compile(r"(?i)-?[\d.,]+(e[+-]?\d+)?|-?inf|nan")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]{5,}(Z|[+-]\d\d:\d\d)?)?")


class StrayCellError(Exception):
    """Cells that keep a column from being read as what most of it is."""

    def __init__(self, cells: list[str], expected: str) -> None:
        self.cells, self.expected = cells, expected


@frozen(slots=False)
class CellReader:
    """Reads columns of text. `head` holds the file's first rows, which show its habits."""

    options: ReadOptions
    sep: str = ","
    head: Iterable[list[str]] = ()

    def read(self, name: str, cells: pa.ChunkedArray) -> tuple[Any, str]:
        """A column's values, and any code or doubtful date that kept them as text."""
        kind = self.options.kind_of(name)
        # Spaces may hide that a cell is missing. So may a level of another column in training.
        if self.options.trained or any(map(is_padded, cells.chunks)):
            padded = [level for level in self.options.levels_of(name) if level != level.strip(" ")]
            bare = cells if PADDED in padded else pc.ascii_trim(cells, " ")
            bare = pc.if_else(pc.is_in(cells, pa.array(padded)), cells, bare) if padded else bare
            cells = with_gaps(bare, self.options.missing_in(name))
        if kind is Kind.CHARACTER:
            return cells, ""
        if cells.null_count == len(cells):
            return pa.nulls(len(cells), pa.bool_()), ""  # In R, NA alone is logical.
        if (values := self._as_they_stand(cells, kind)) is None:
            distinct = cells.unique().drop_null()
            if not isinstance(values := self._values(distinct.to_pylist(), kind), str):
                values = values.take(pc.index_in(cells, distinct))
        return (cells, values) if isinstance(values, str) else (values, "")

    def read_together(self, names: list[str], cells: list[pa.ChunkedArray]) -> list[pd.DataFrame]:
        """Tables of the columns that need no `read` of their own, named by their positions."""
        kinds = () if self.options.date_format else (None, *NUMERIC)
        free = {i: cells[i] for i, name in enumerate(names) if self.options.kind_of(name) in kinds}
        return cast_in_stacks(free, len(cells[0]), self._dec([]))

    def _as_they_stand(self, cells: pa.ChunkedArray, kind: Kind | None) -> pa.Array | str | None:
        """As `_values`, if the first and last cells show free text or what Arrow can cast."""
        ends = cells[:_SAMPLE].to_pylist() + cells[-_SAMPLE:].to_pylist()
        sample = list(filter(None, dict.fromkeys(ends))) or cells.drop_null()[:_SAMPLE].to_pylist()
        if self._in_date_format(sample) is not None:
            return None
        with suppress(pa.ArrowInvalid):
            if kind in {None, *TIMES} and all(map(_ISO_TIME.fullmatch, sample)):
                zone = "UTC" if sample[0][10:].strip("T 0123456789:.") else None
                return cells.cast(pa.timestamp("us", zone))
            if kind in {None, *NUMERIC} and all(map(_PLAIN_NUMBER.fullmatch, sample)):
                values = cast_numbers(cells.chunks, self._dec(sample))
                return None if kind and isinstance(values, str) else values
        filled = [cell for cell in sample if not NO_VALUE.fullmatch(cell)]
        n_values = sum(cell.lower() in _LOGICALS or notation.is_value(cell) for cell in filled)
        return "" if kind is None and n_values < len(filled) / 10 else None

    def _values(self, cells: list[str], kind: Kind | None) -> pa.Array | str:
        """Each distinct cell's value or, for text, the cell that made it so, or else ""."""
        if kind is Kind.LOGICAL or (kind is None and all(c.lower() in _LOGICALS for c in cells)):
            known = _LOGICALS | {"1": True, "0": False, "1.0": True, "0.0": False}
            return _checked(cells, [known.get(cell.lower()) for cell in cells], "TRUE or FALSE")
        if kind in NUMERIC:
            return self._numbers(cells, kind)
        if (times := self._in_date_format(cells)) is not None:
            return _checked(cells, times, "a date like the others")
        if kind in TIMES or _mostly(cells, map(match_date, cells)):
            return self._dates(cells, kind)
        return notation.code_of_digits(cells) or self._numbers(cells, kind)

    def _in_date_format(self, cells: list[str]) -> pd.DatetimeIndex | None:
        """The times, if most cells fit `date_format` and no other looks like a date."""
        if not (form := self.options.date_format):
            return None
        times = pd.to_datetime(cells, format=form, errors="coerce", utc="%z" in form)
        has_other = any(map(match_date, compress(cells, times.isna())))
        return times if _mostly(cells, times.notna()) and not has_other else None

    def _dates(self, cells: list[str], kind: Kind | None) -> pa.Array | str:
        """Dates, where one reading alone fits. If any has a time zone, all are in UTC, as in R."""
        form = self.options.date_format or ""
        dates = list(map(match_date, cells))
        orders = [form.startswith("%d")] if form[:2] in ("%d", "%m") else [True, False]
        readings = [[notation.iso_date(d, order) if d else "" for d in dates] for order in orders]
        zoned = any(date["zone"] for date in dates if date)
        times = [pd.to_datetime(r, format="ISO8601", errors="coerce", utc=zoned) for r in readings]
        best, other = min(times, key=lambda reading: np.sum(reading.isna())), times[-1]
        if kind is None and np.mean(best.isna()) > 0.5 and not _mostly(cells, best.notna()):
            return ""
        doubts = [] if other.hasnans else list(compress(cells, other != best))
        if "%y" not in form or len(orders) > 1:
            doubts += [date[0] for date in dates if date and notation.lacks_century(date)]
        if doubts and kind:
            raise StrayCellError(doubts[:1], f"a date with one reading. {DATE_ADVICE}")
        return doubts[0] if doubts else _checked(cells, best, "a date like the others")

    def _numbers(self, cells: list[str], kind: Kind | None) -> pa.Array | str:
        if kind is None and not _mostly(cells, map(match_number, cells)):
            return ""
        dec, thousands = self._dec(cells), self.options.thousands or ""
        if not thousands and self._proven_dec(cells):
            thousands = notation.thousands_marks(cells, dec)
        plain = notation.plain_numbers(cells, dec, thousands)
        strays = (cell for cell, number in zip(cells, plain, strict=True) if number is None)
        if kind is None and (code := next(filter(CODE.fullmatch, strays), "")):
            return code
        whole = all(n and re.fullmatch(r"-?\d{1,16}", n) and abs(int(n)) < 2**53 for n in plain)
        return _checked(cells, plain, "a plain number").cast(pa.int64() if whole else pa.float64())

    def _dec(self, cells: list[str]) -> str:
        """Unless proven, a point. But files with semicolons come from lands of either habit."""
        if self.sep == "," and "," not in "".join(cells):
            return self.options.stated_dec or "."
        return self._proven_dec(cells) or (notation.NO_MARK if self.sep == ";" else ".")

    def _proven_dec(self, cells: list[str]) -> str | None:
        """Where the file has decimal points too, 1,2 may be a list, as in a file of commas."""
        own = notation.decimal_mark(cells, "," if "." in self._habits else self.sep)
        habit = "".join(self._habits) if len(self._habits) == 1 else None
        return self.options.stated_dec or own or habit

    @cached_property
    def _habits(self) -> set[str]:
        """The decimal marks that the first rows prove."""
        marked = (c.strip() for cells in self.head for c in cells if "." in c or "," in c)
        some = list(islice(marked, _HABIT_CELLS))
        by_mark = ([cell for cell in some if mark in cell] for mark in ".,")
        return set(filter(None, (notation.decimal_mark(cells, self.sep) for cells in by_mark)))


def with_gaps(cells: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    """Taken anew, so that no byte of a missing cell is left."""
    is_gap = pc.is_in(cells, pa.array(missing, TEXT))
    return cells.take(pc.if_else(is_gap, None, np.arange(len(cells))))


def _mostly(cells: list[str], fits: Iterable[object]) -> bool:
    """Whether over half of the cells fit, not counting words for "no value"."""
    others = [cell for cell, fit in zip(cells, fits, strict=True) if not fit]
    return len(cells) - len(others) > sum(not NO_VALUE.fullmatch(cell) for cell in others)


def _checked(cells: list[str], values: Any, expected: str) -> pa.Array:
    if strays := list(compress(cells, pd.isna(values))):
        raise StrayCellError(strays, expected)
    return pa.array(values)
