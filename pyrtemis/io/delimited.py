"""Delimited text as a table: pandas parses it, and what pandas would misread is caught here."""

import csv
import re
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from pyrtemis.core.arrays import Bools
from pyrtemis.core.errors import ConfigError, FileError, counted, listed, suggestion
from pyrtemis.core.notices import say
from pyrtemis.io.cells import CellReader, StrayCellError, plain_values
from pyrtemis.io.layout import Layout, Text, TextOptions, find_layout, n_used

_ZERO = "\x02"
"""Stands in for a leading zero while pandas parses, which would else read 02139 as a number."""
_BLOCK_BYTES = 2**17
_LARGE_BYTES = 2**22
# Before 3.1, pandas's default keeps 17 digits, zeros included: 0.000000000000000012 becomes 0.
_ROUNDS_DIGITS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)


@frozen
class _Survey:
    """What one pass over the bytes finds."""

    n_bytes: int
    n_separators: int
    has_quotes: bool
    has_leading_zeros: bool


def read_delimited(
    content: Path | bytes, options: TextOptions, verbosity: int, *, is_sheet: bool = False
) -> pd.DataFrame:
    """Read UTF-8 text. Errors are worded to follow "Cannot read the file: "."""
    layout = find_layout(content, options, is_sheet=is_sheet)
    if layout.dec == options.thousands:
        raise ConfigError(f"dec and thousands must differ, but both are {layout.dec!r}.")
    names = [name or f"V{position + 1}" for position, name in enumerate(layout.names)]
    for name in set(options.character) - set(names):
        raise FileError(f"character= names {name!r}, which is no column. {suggestion(name, names)}")
    as_text = [position for position, name in enumerate(names) if name in options.character]
    parsed = _parse_checked(layout, options, as_text)

    reader = CellReader(frozenset(options.na_strings), layout.dec, options.thousands)
    kept, columns, codes = [], [], []
    for position, (_, cells) in enumerate(parsed.items()):
        if not cells.count() and position not in as_text:
            if not layout.names[position]:
                continue
            cells = cells.astype("boolean")  # In R, NA alone is logical.
        try:
            if not isinstance(cells.dtype, pd.StringDtype):
                values = plain_values(cells)
            else:
                rows, distinct = cells.array.factorize()
                texts = pd.Index(distinct).str.replace(_ZERO, "0", regex=False)
                typed, code = reader.read(texts, as_text=position in as_text)
                values = plain_values(pd.Series(typed.take(rows, allow_fill=True), copy=False))
                codes += [f"{names[position]} ({code})"] * bool(code)
        except StrayCellError as stray:
            rows_with = (p for p, row in layout.data_rows() if stray.is_in(row, position))
            raise FileError(stray.explain(next(rows_with, "a line"), names[position])) from None
        kept.append(names[position])
        columns.append(values)
    if layout.n_title_rows:
        say(verbosity, f"Skipped {counted(layout.n_title_rows, 'line')} above the header.")
    if codes:
        say(verbosity, f"Read as text, because they hold codes: {listed(codes)}.")
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = pd.Index(kept)
    return frame


def _parse_checked(layout: Layout, options: TextOptions, as_text: list[int]) -> pd.DataFrame:
    """Parse the text as it is or, at any sign of a blank or ragged row, after checking each row."""
    survey = _survey(layout.text)
    try:
        parsed = _parse(layout, survey, options, as_text)
        if _is_regular(parsed, layout, survey):
            return parsed
    except pd.errors.ParserError:
        pass
    layout = _rewritten(layout)
    return _parse(layout, _survey(layout.text), options, as_text)


def _blocks(text: Text) -> Iterator[bytes]:
    """Whole lines, few enough at a time to stay in the processor's cache."""
    with text.open() as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            yield block


def _leading_zeros(block: bytes, text: Text) -> Bools:
    """For each byte but the last, whether it is a zero that begins a word, before a digit."""
    octets = np.frombuffer(block, np.uint8)
    found: Bools = (octets[:-1] == ord("0")) & (octets[1:] - np.uint8(ord("0")) < 10)
    before = octets[:-2]
    found[1:] &= (before <= ord(" ")) | (before == ord(text.sep)) | (before == ord(text.quote))
    return found


def _survey(text: Text) -> _Survey:
    n_bytes, n_separators, has_quotes, has_zeros = 0, 0, False, False
    for block in _blocks(text):
        if b"\0" in block or _ZERO.encode() in block:
            raise FileError(
                "it holds control characters, so it is not text in this encoding. If it is text, "
                "name its encoding, as in encoding='utf-16-le'."
            )
        n_bytes += len(block)
        n_separators += np.count_nonzero(np.frombuffer(block, np.uint8) == ord(text.sep))
        has_quotes = has_quotes or text.quote.encode() in block
        has_zeros = has_zeros or bool(_leading_zeros(block, text).any())
    return _Survey(n_bytes, n_separators, has_quotes, has_zeros)


def _with_zeros_hidden(text: Text) -> bytes:
    hidden = BytesIO()
    for block in _blocks(text):
        octets = np.frombuffer(block, np.uint8).copy()
        octets[:-1][_leading_zeros(block, text)] = ord(_ZERO)
        hidden.write(octets.data)
    return hidden.getvalue()


def _parse(
    layout: Layout, survey: _Survey, options: TextOptions, as_text: list[int]
) -> pd.DataFrame:
    """Columns by position, each of nullable numbers, booleans or text."""
    text = layout.text
    content = _with_zeros_hidden(text) if survey.has_leading_zeros else text.content
    in_chunks = survey.n_bytes > _LARGE_BYTES
    arguments: dict[str, Any] = {
        "sep": text.sep,
        "quotechar": text.quote,
        "skipinitialspace": text.padded,
        "decimal": layout.dec,
        "skiprows": layout.first_row,
        "names": range(len(layout.names)),
        "na_values": ["", *options.na_strings],
        "keep_default_na": False,
        "dtype_backend": "numpy_nullable",
        "compression": None,
        "low_memory": in_chunks,
    }
    if _ROUNDS_DIGITS:
        arguments["float_precision"] = "round_trip"

    def read_csv(strings: list[int], only: list[int] | None = None) -> pd.DataFrame:
        # Given a path, pandas can parse on several threads.
        source = content if isinstance(content, Path) else BytesIO(content)
        dtype = dict.fromkeys(strings, "string")
        frame: pd.DataFrame = pd.read_csv(source, dtype=dtype, usecols=only, **arguments)
        return frame

    # pandas warns of a column whose chunks differ in type. Such a column is read again, as text.
    quiet = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
    with quiet if in_chunks else nullcontext():
        parsed = read_csv(as_text)
    if again := [i for i, (_, cells) in enumerate(parsed.items()) if _needs_text(cells)]:
        parsed[again] = read_csv(again, again)
    return parsed


def _needs_text(cells: "pd.Series[Any]") -> bool:
    """Whether a column has mixed types, or whole numbers that a double would round."""
    if cells.dtype.kind in "iu":
        return bool((np.abs(cells.to_numpy(float, na_value=0)) >= 2**53).any())
    return cells.dtype == object


def _is_regular(parsed: pd.DataFrame, layout: Layout, survey: _Survey) -> bool:
    """Whether each row is surely one whole line of data.

    pandas fills a short row with missing values, keeps a row of empty cells, and lets a stray
    quotation mark swallow lines. In a table of one column, it drops the missing values.
    """
    columns = [cells for _, cells in parsed.items()]
    if layout.has_one_column:
        return False
    texts = [c for c in columns if survey.has_quotes and isinstance(c.dtype, pd.StringDtype)]
    if any(cells.str.contains("\n", regex=False).any() for cells in texts):
        return False
    if not columns[-1].hasnans:
        return True
    if all(cells.hasnans for cells in columns) and parsed.isna().all(axis=1).any():
        return False
    sep = layout.text.sep
    above = (sep.join(cells) for _, cells in islice(layout.text.rows(), layout.first_row))
    n_between_cells = (
        survey.n_separators
        - sum(line.count(sep) for line in above)
        - sum(cells.str.count(re.escape(sep)).sum() for cells in texts)
    )
    return bool(n_between_cells == len(parsed) * (len(columns) - 1))


def _rewritten(layout: Layout) -> Layout:
    """The data rows alone, each checked, without the blank ones."""
    text, lines, n_blank = layout.text, StringIO(), 0
    writer = csv.writer(lines, delimiter=text.sep, quotechar=text.quote, quoting=csv.QUOTE_ALL)
    for place, cells in layout.data_rows(strict=True):
        layout.check_width(place, cells)
        if n_used(cells):
            writer.writerows([*[[""] * len(cells)] * n_blank, cells])
            n_blank = 0
        elif layout.has_one_column:
            n_blank += 1  # As in R, a blank row between its values is a missing value.
    return evolve(layout, text=evolve(text, content=lines.getvalue().encode()), first_row=0)
