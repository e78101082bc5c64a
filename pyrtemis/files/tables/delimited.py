"""Delimited text. Arrow cuts it into cells; Python's `csv` only looks at rows, to judge them."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper
from statistics import multimode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from pyrtemis.core.errors import FileError, counted
from pyrtemis.core.notices import say
from pyrtemis.files.tables.grid import to_frame
from pyrtemis.files.tables.layout import Layout, Row, find_layout, first_rows
from pyrtemis.files.tables.notation import is_value
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.quotes import scan_quotes, unpadded, with_doubled_quotes
from pyrtemis.files.tables.sources import Source

_FROM_WRITE_TABLE = re.compile(rb'"[^"\r\n]*"( +"|\r?\n"[^"\r\n]*" [^ ,;|\t])')


def read_delimited(source: Source, options: ReadOptions) -> pd.DataFrame:
    if not options.is_utf8:
        source = source.holding(source.read().decode(options.encoding).encode())
    if b"\0" in source.read(2**16):
        raise FileError(
            "it holds zero bytes. It is damaged, or in a format that read() does not know, or text "
            "whose encoding must be named, as in encoding='utf-16'."
        )
    sep, quote = options.sep or _separator(source, options), options.quote
    has_stray, has_breaks = scan_quotes(source, sep, quote)
    if has_stray:
        source = source.holding(with_doubled_quotes(source.read()))
    if has_stray or sep == " ":
        source = source.holding(unpadded(source.read(), sep, quote))
    layout = find_layout(partial(_rows, source, sep, quote), options, sep)
    if layout.has_one_column and " " in layout.header[0] and not options.sep:
        say(options.verbosity, "Read as one column. If spaces separate its cells, pass sep=' '.")
    table, has_misfits = _cells(source, layout, has_breaks=has_breaks or has_stray)
    if has_misfits or has_stray or options.skip_rows or _has_empty_row(table):
        table = _cases(table, layout)
    return to_frame(table.columns, layout)


def _cells(source: Source, layout: Layout, *, has_breaks: bool) -> tuple[pa.Table, bool]:
    """The rows that are as wide as the table, as text, and whether there are others."""
    texts = {str(position): pa.string() for position in range(len(layout.names))}
    misfits: dict[int, str] = {}
    if not layout.head:
        return pa.schema(texts).empty_table(), False
    with source.open_native() as stream:
        table = arrow_csv.read_csv(
            stream,
            arrow_csv.ReadOptions(
                column_names=list(texts),
                skip_rows=next(layout.rows())[0] - 1,
                block_size=min(2**21 + 2**12 * len(texts), 2**30),
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.sep,
                quote_char=layout.options.quote,
                newlines_in_values=has_breaks,  # This slows Arrow by a third.
                ignore_empty_lines=not layout.has_one_column,
                invalid_row_handler=lambda row: misfits.setdefault(row.actual_columns, "skip"),
            ),
            arrow_csv.ConvertOptions(
                column_types=texts,
                null_values=layout.options.missing_in(*layout.names),
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    return table, bool(misfits)


def _rows(source: Source, sep: str, quote: str, *, strict: bool = True) -> Iterator[Row]:
    with TextIOWrapper(source.open(), "utf-8-sig", newline="") as lines:
        reader, line = csv.reader(lines, delimiter=sep, quotechar=quote, strict=strict), 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise FileError(
                f"line {line} has a quotation mark that is not closed where its cell ends, or "
                f"an overlong cell ({error}). Mend the line, or pass another mark as quote=."
            ) from None


def _separator(source: Source, options: ReadOptions) -> str:
    """The mark that splits rows most alike. Spaces also stand in cells, so they need proof."""

    def split(source: Source, sep: str) -> tuple[float, list[list[str]]]:
        """The share of the first rows that have the usual width, and those rows."""
        head = first_rows(_rows(source, sep, options.quote, strict=False), options)
        rows = [cells for _, cells in head]
        widths = list(map(len, rows))
        width = max(multimode(widths), default=1)
        return widths.count(width) / len(rows) if width > 1 else 0, rows

    if _FROM_WRITE_TABLE.match(start := source.read(2**16)):
        return " "
    # A comma comes last, since it is the likeliest to stand inside a cell.
    shares = {sep: split(source, sep)[0] for sep in "\t;|," if sep.encode() in start}
    if any(shares.values()):
        return max(shares, key=shares.__getitem__)
    share, rows = split(source.holding(unpadded(source.read(), " ", options.quote)), " ")
    n_values = sum(is_value(c) for cells in rows if not is_value(" ".join(cells)) for c in cells)
    is_table = share == 1 < len(rows) and (n_values or len(rows[0]) > 2)
    return " " if is_table or n_values > 1.5 * len(rows) else ","


def _has_empty_row(table: pa.Table) -> bool:
    """Whether some row is blank, or else holds missing values alone."""
    is_empty = True
    for cells in table.itercolumns():
        is_empty = pc.and_kleene(is_empty, pc.ascii_is_space(cells))  # Null for a missing cell.
        if pc.any(is_empty, skip_nulls=False, min_count=0).as_py() is False:
            return False
    return True


def _cases(table: pa.Table, layout: Layout) -> pa.Table:
    """Those of Arrow's rows that are cases. A case that it left out is an error."""
    width, cases = len(layout.names), []
    for line, cells in layout.cases():
        if len(cells) != width:
            raise FileError(
                f"line {line} has {counted(len(cells), 'cell')}, but the table has "
                f"{counted(width, 'column')}: {layout.sep.join(cells)[:80]!r}. "
                f"Mend it; a cell that holds {layout.sep!r} must be in quotes. If the separator, "
                "quotes or header were mistaken, pass sep=, quote= or skip=. "
                f"{layout.skipping([line])}."
            )
        cases.append(line)
    kept_widths = (0, width) if layout.has_one_column else (width,)
    kept = [line for line, cells in layout.rows() if len(cells) in kept_widths]
    return table.filter(np.isin(kept, cases)) if layout.head else table
