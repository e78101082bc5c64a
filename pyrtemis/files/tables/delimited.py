"""Delimited text as a table: pandas parses it, and what pandas would misread is caught here."""

import csv
import re
import warnings
from contextlib import nullcontext, suppress
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve
from pandas.api.types import infer_dtype

from pyrtemis.core.errors import ConfigError, FileError, counted, listed, suggestion
from pyrtemis.core.notices import DataWarning, say, warn
from pyrtemis.files.tables.cells import CellReader, StrayCellError, is_plain_text, plain_values
from pyrtemis.files.tables.layout import Layout, TextOptions, find_layout, n_used
from pyrtemis.files.tables.survey import HIDDEN_ZERO, Survey, hide_leading_zeros, survey

_LARGE_BYTES = 2**22
# Before 3.1, pandas's default keeps 17 digits, zeros included: 0.000000000000000012 becomes 0.
_ROUNDS_DIGITS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)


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
    found = survey(layout.text)
    untidy = found.has_padding or found.has_leading_zeros
    reader = CellReader(options.na_strings, layout.dec, options.thousands)

    columns, notes = {}, []
    for position, cells in enumerate(_parse_checked(layout, found, options, as_text)):
        name, values = names[position], plain_values(cells)
        if position not in as_text and pd.isna(cells.array[:1]).all() and not cells.count():
            if not layout.names[position]:
                continue
            values = pd.Series([None] * len(cells), dtype="boolean")  # In R, NA alone is logical.
        elif cells.dtype.kind == "O" and (untidy or not is_plain_text(cells)):
            rows, distinct = cells.array.factorize()
            texts = pd.Index(distinct).str.replace(HIDDEN_ZERO, "0", regex=False)
            try:
                typed, example = reader.read(texts, as_text=position in as_text)
            except StrayCellError as stray:
                place = layout.place_of(stray.cells[0], position)
                raise FileError(reader.explain(stray, place, name)) from None
            values = plain_values(pd.Series(typed.take(rows, allow_fill=True), copy=False))
            notes += [f"{name} ({example})"] * bool(example)
        columns[position] = values.array
    frame = pd.DataFrame(columns, copy=False)
    frame.columns = pd.Index([names[position] for position in columns])

    if layout.n_title_rows:
        say(verbosity, f"Skipped {counted(layout.n_title_rows, 'line')} above the header.")
    if notes:
        say(verbosity, f"Read as text, not as numbers or dates: {listed(notes)}.")
    if frame.size and re.fullmatch(r"(?i)(grand )?totals?:?", str(frame.iat[-1, 0])):
        warn(DataWarning, "The last row is named as a total. If it is one, drop it: x.iloc[:-1].")
    return frame


def _parse_checked(
    layout: Layout, found: Survey, options: TextOptions, as_text: list[int]
) -> "list[pd.Series[Any]]":
    """Parse the text as it is or, at any sign of a blank or ragged row, after checking each row."""
    # pandas drops the blank lines that are a lone column's missing values.
    if not layout.has_one_column:
        with suppress(pd.errors.ParserError):
            columns = _parse(layout, found, options, as_text)
            if _is_regular(columns, layout, found):
                return columns
    return _parse(_rewritten(layout), found, options, as_text)


def _parse(
    layout: Layout, found: Survey, options: TextOptions, as_text: list[int]
) -> "list[pd.Series[Any]]":
    """Each column as numbers, booleans or text."""
    text = layout.text
    content = hide_leading_zeros(text) if found.has_leading_zeros else text.content
    in_chunks = found.n_bytes > _LARGE_BYTES
    arguments: dict[str, Any] = {
        "sep": text.sep,
        "quotechar": text.quote,
        "skipinitialspace": text.padded,
        "decimal": layout.dec,
        "skiprows": layout.first_row,
        "names": range(len(layout.names)),
        "na_values": ["", *options.na_strings],
        "keep_default_na": False,
        "compression": None,
        "low_memory": in_chunks,
    }
    if _ROUNDS_DIGITS:
        arguments["float_precision"] = "round_trip"

    def read_csv(**more: Any) -> "dict[Any, pd.Series[Any]]":
        # Given a path, pandas can parse on several threads.
        source = content if isinstance(content, Path) else BytesIO(content)
        return dict(pd.read_csv(source, **arguments, **more).items())

    # pandas warns of a column whose chunks differ in type. Such a column is read again, as text.
    quiet = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
    with quiet if in_chunks else nullcontext():
        parsed = read_csv(dtype=dict.fromkeys(as_text, str) or None)
    columns = {i: _settled(cells, layout.has_decimals(i)) for i, cells in parsed.items()}
    if again := [position for position, cells in columns.items() if cells is None]:
        columns |= read_csv(dtype=str, usecols=again)
    return [cells for cells in columns.values() if cells is not None]


def _settled(cells: "pd.Series[Any]", has_decimals: bool) -> "pd.Series[Any] | None":
    """The column with the type that its gaps took from it, or None if only its text can tell."""
    if cells.dtype == object:
        inferred = infer_dtype(cells)
        if inferred == "boolean":
            return cells.astype("boolean")
        return cells if inferred in ("string", "empty") else None
    if cells.dtype.kind not in "iuf" or has_decimals:
        return cells
    values = cells.to_numpy()
    if len(values) and (np.fmax.reduce(values) >= 2**53 or np.fmin.reduce(values) <= -(2**53)):
        return None
    if cells.dtype.kind == "f" and (gaps := np.isnan(values)).any():
        whole = np.where(gaps, 0, values).astype(np.int64)
        if ((whole == values) | gaps).all():
            return pd.Series(pd.arrays.IntegerArray(whole, gaps), copy=False)
    return cells


def _is_regular(columns: "list[pd.Series[Any]]", layout: Layout, found: Survey) -> bool:
    """Whether each row is surely one whole line of data.

    pandas keeps a row of empty cells, lets a stray quotation mark swallow lines, fills a short
    row with missing values, and cuts off a long row that begins a chunk.
    """
    blank = np.flatnonzero(pd.isna(columns[-1].array))
    for cells in columns if len(blank) else ():
        blank = blank[pd.isna(cells.array.take(blank))]
    sep = layout.text.sep
    above = islice(layout.text.rows(), layout.first_row)
    n_expected = sum(sep.join(cells).count(sep) for _, cells in above)
    n_expected += len(columns[0]) * (len(columns) - 1)
    for cells in columns:
        if found.has_quotes and cells.dtype.kind == "O":
            counts = cells.value_counts(sort=False)
            texts = counts.index.tolist()
            if "\n" in "".join(texts):
                return False
            n_expected += int(np.dot([text.count(sep) for text in texts], counts))
    return not len(blank) and found.n_separators == n_expected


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
