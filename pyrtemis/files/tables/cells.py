"""The one place where cells get their types: `fread`'s, and those that spreadsheets show."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from attrs import frozen

from pyrtemis.data.columns import NUMERIC, TIMES, Kind
from pyrtemis.files.tables import notation
from pyrtemis.files.tables.notation import CODE, DATE, NO_VALUE, NUMBER
from pyrtemis.files.tables.options import ReadOptions

DATE_ADVICE = "Say how dates are written, as in date_format='%d/%m/%Y' or '%m/%d/%y'"

_SAMPLE = 32
_LOGICALS = {"true": True, "false": False}
_PLAIN_NUMBER = re.compile(r"(?i)-?[\d.,]+(e[+-]?\d+)?|-?inf|nan")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]{5,})?")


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

    def read(self, name: str, cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str]:
        """A column's values, and any code or doubtful date that kept them as text."""
        kind = self.options.kind_of(name)
        # Spaces may hide that a cell is missing. So may a level of another column in training.
        if self.options.trained or _holds(cells, " "):
            cells = with_gaps(pc.ascii_trim(cells, " "), self.options.missing_in(name))
        if kind is Kind.CHARACTER:
            return cells, ""
        if cells.null_count == len(cells):
            return pa.nulls(len(cells), pa.bool_()), ""  # In R, NA alone is logical.
        sample = _sample(cells)
        if self._in_date_format(sample) is None:
            if kind is None and _is_plain_text(sample):
                return cells, ""
            if (values := self._cast(cells, sample, kind)) is not None:
                return values, ""
        distinct = cells.unique().drop_null()
        if isinstance(values := self._values(distinct.to_pylist(), kind), str):
            return cells, values
        return values.take(pc.index_in(cells, distinct)), ""

    def _cast(self, cells: pa.ChunkedArray, sample: list[str], kind: Kind | None) -> Any:
        """The values of a column that Arrow can read as it stands and that holds no code."""
        with suppress(pa.ArrowInvalid):
            if kind in {None, *TIMES} and all(map(_ISO_TIME.fullmatch, sample)):
                return cells.cast(pa.timestamp("us"))
            if kind in {None, *NUMERIC} and all(map(_PLAIN_NUMBER.fullmatch, sample)):
                return _cast_numbers(cells, sample, self._dec(sample))
        return None

    def _values(self, cells: list[str], kind: Kind | None) -> pa.Array | str:
        """Each distinct cell's value or, for text, the cell that made it so, or else ""."""
        if kind is Kind.LOGICAL or (kind is None and all(c.lower() in _LOGICALS for c in cells)):
            known = _LOGICALS | {"1": True, "0": False, "1.0": True, "0.0": False}
            return _checked(cells, [known.get(cell.lower()) for cell in cells], "TRUE or FALSE")
        if kind in NUMERIC:
            return self._numbers(cells, kind)
        if (times := self._in_date_format(cells)) is not None:
            return _checked(cells, times, "a date like the others")
        if kind in TIMES or _mostly(cells, map(DATE.fullmatch, cells)):
            return self._dates(cells, kind)
        return next(filter(notation.is_code_of_digits, cells), "") or self._numbers(cells, kind)

    def _in_date_format(self, cells: list[str]) -> pd.DatetimeIndex | None:
        """The times, if most cells fit `date_format` and no other looks like a date."""
        if not (form := self.options.date_format):
            return None
        times = pd.to_datetime(cells, format=form, errors="coerce", utc="%z" in form)
        has_other = any(map(DATE.fullmatch, compress(cells, times.isna())))
        return times if _mostly(cells, times.notna()) and not has_other else None

    def _dates(self, cells: list[str], kind: Kind | None) -> pa.Array | str:
        """Dates, where one reading alone fits. If any has a time zone, all are in UTC, as in R."""
        form = self.options.date_format or ""
        dates = list(map(DATE.fullmatch, cells))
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
        if kind is None and not _mostly(cells, map(NUMBER.fullmatch, cells)):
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
        return self.options.stated_dec or notation.decimal_mark(cells, self.sep) or self._habit

    @cached_property
    def _habit(self) -> str | None:
        return notation.decimal_mark((c.strip() for cells in self.head for c in cells), self.sep)


def with_gaps(cells: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(cells, pa.array(missing)), None, cells)


def _buffers(cells: pa.ChunkedArray) -> Iterator[tuple[Any, Any]]:
    """Each chunk's bytes, and its cells' bounds in them. Arrow's searches are 4 times slower."""
    for chunk in cells.chunks:
        _, offsets, text = chunk.buffers()
        if len(chunk) and len(text):
            bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
            yield np.frombuffer(text, np.uint8), bounds


def _holds(cells: pa.ChunkedArray, mark: str) -> bool:
    return any((octets == ord(mark)).any() for octets, _ in _buffers(cells))


def _cast_numbers(cells: pa.ChunkedArray, sample: list[str], dec: str) -> pa.ChunkedArray | None:
    is_whole = all(cell.lstrip("-").isdigit() for cell in sample) and not _holds(cells, dec)
    if dec != "." and not is_whole:
        if _holds(cells, "."):
            return None
        cells = pc.replace_substring(cells, dec, ".")
    values = cells.cast(pa.int64() if is_whole else pa.float64())
    is_long = pc.greater_equal(pc.abs_checked(values), pa.scalar(2**53, values.type))
    return None if pc.any(is_long).as_py() or _has_leading_zero(cells) else values


def _has_leading_zero(cells: pa.ChunkedArray) -> bool:
    """Whether a cell starts with 0 and a digit or letter."""
    for octets, bounds in _buffers(cells):
        zeros = np.flatnonzero(octets.take(bounds[:-1], mode="clip") == ord("0"))
        seconds = bounds.take(zeros) + 1
        is_longer = seconds < bounds.take(zeros + 1)
        if (is_longer & (octets.take(seconds, mode="clip") >= ord("0"))).any():
            return True
    return False


def _is_plain_text(sample: list[str]) -> bool:
    """Whether it shows words, and nothing like a number, a date or a logical."""
    if any(cell.lower() in _LOGICALS or notation.is_value(cell) for cell in sample):
        return False
    return not all(map(NO_VALUE.fullmatch, sample))


def _sample(cells: pa.ChunkedArray) -> list[str]:
    """Some filled cells: a column's first, and its last."""
    ends = cells[:_SAMPLE].to_pylist() + cells[-_SAMPLE:].to_pylist()
    return list(filter(None, dict.fromkeys(ends))) or cells.drop_null()[:_SAMPLE].to_pylist()


def _mostly(cells: list[str], fits: Iterable[object]) -> bool:
    """Whether over half of the cells fit, not counting words for "no value"."""
    others = [cell for cell, fit in zip(cells, fits, strict=True) if not fit]
    return len(cells) - len(others) > sum(not NO_VALUE.fullmatch(cell) for cell in others)


def _checked(cells: list[str], values: Any, expected: str) -> pa.Array:
    if strays := list(compress(cells, pd.isna(values))):
        raise StrayCellError(strays, expected)
    return pa.array(values)
