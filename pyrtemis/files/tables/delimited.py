"""Delimited text. Arrow cuts it into cells; Python's `csv` only looks at rows, to judge them."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import StringIO, TextIOWrapper
from operator import attrgetter
from statistics import fmean, multimode

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from pyrtemis.core.errors import FileError, counted
from pyrtemis.core.notices import say
from pyrtemis.files.tables.casts import TEXT
from pyrtemis.files.tables.grid import to_frame
from pyrtemis.files.tables.layout import Layout, Row, find_layout, first_rows, n_used
from pyrtemis.files.tables.notation import is_value
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.quotes import scan_quotes, unpadded, with_doubled_quotes
from pyrtemis.files.tables.sources import Source

_FENCE = re.compile(rb"\A([\s\xef\xbb\xbf]*)```\w*|```\s*\Z")
"""What encloses a table in Markdown."""
_FROM_WRITE_TABLE = re.compile(rb'"[^"\r\n]*"( +"|\r?\n"[^"\r\n]*" [^ ,;|\t])')


def read_delimited(source: Source, options: ReadOptions) -> pd.DataFrame:
    if not options.is_utf8:
        source = source.holding(source.read().decode(options.encoding).encode())
    if _FENCE.match(start := source.read(2**16)):
        source = source.holding(_FENCE.sub(rb"\1", source.read()))
    if b"\0" in start:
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
    columns, missing = None, options.missing_in(*layout.names)
    if layout.head and not has_stray and not options.skip_rows and "" in missing:
        with suppress(pa.ArrowInvalid):  # Some row is not as wide as the table.
            columns = _cells(source, layout, next(layout.rows())[0] - 1, has_breaks=has_breaks)
    if columns is None or _has_empty_row(columns):
        columns = _cells(source.holding(_tidied(layout)), layout, 1, has_breaks=True)
    return to_frame(columns, layout)


def _cells(source: Source, layout: Layout, skip: int, *, has_breaks: bool) -> list[pa.ChunkedArray]:
    names = list(map(str, range(len(layout.names))))
    with source.open_native() as stream:
        table = arrow_csv.read_csv(
            stream,
            arrow_csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                block_size=min(2**21 + 2**12 * len(names), 2**30),
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.sep,
                quote_char=layout.options.quote,
                newlines_in_values=has_breaks,  # This slows Arrow by a third.
                ignore_empty_lines=not layout.has_one_column,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT),
                null_values=layout.options.missing_in(*layout.names),
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    return list(table.columns)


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
        if (usual := max(multimode(map(len, rows)), default=1)) == 1:
            return 0, rows
        width = min(usual, max(map(n_used, rows)))
        return fmean(n_used(cells) <= width <= len(cells) for cells in rows), rows

    if _FROM_WRITE_TABLE.match(start := source.read(2**16)):
        return " "
    # A comma comes last, since it is the likeliest to stand inside a cell.
    shares = {sep: split(source, sep)[0] for sep in "\t;|," if sep.encode() in start}
    if any(shares.values()):
        return max(shares, key=shares.__getitem__)
    if b" " not in start:
        return ","
    share, rows = split(source.holding(unpadded(source.read(), " ", options.quote)), " ")
    n_values = sum(is_value(c) for cells in rows if not is_value(" ".join(cells)) for c in cells)
    is_table = share == 1 < len(rows) and (n_values or len(rows[0]) > 2)
    return " " if is_table or n_values > 1.5 * len(rows) else ","


def _has_empty_row(columns: list[pa.ChunkedArray]) -> bool:
    """Whether some row is blank, or else holds missing values alone."""
    is_empty = True
    for cells in sorted(columns, key=attrgetter("null_count")):
        is_empty = pc.and_kleene(is_empty, pc.ascii_is_space(cells))  # Null for a missing cell.
        if pc.any(is_empty, skip_nulls=False, min_count=0).as_py() is False:
            return False
    return True


def _tidied(layout: Layout) -> bytes:
    """A first line, then the cases alone. A case of another width than the table is an error."""
    text, width = StringIO(), len(layout.names)
    n_named = n_used(layout.header) or width
    writer = csv.writer(text, delimiter=layout.sep, quotechar=layout.options.quote)
    writer.writerow(range(width))
    for line, cells in layout.cases():
        # Tabs at a line's end are unseen. Another mark too many may have split a cell.
        if layout.sep == "\t" and n_named <= len(cells) and n_used(cells) <= width:
            writer.writerow((cells + [""] * width)[:width])
        elif len(cells) == width:
            writer.writerow(cells)
        else:
            raise FileError(
                f"line {line} has {counted(len(cells), 'cell')}, but the table has "
                f"{counted(width, 'column')}: {layout.sep.join(cells)[:80]!r}. "
                f"Mend it; a cell that holds {layout.sep!r} must be in quotes. If the separator, "
                "quotes or header were mistaken, pass sep=, quote= or skip=. "
                f"{layout.skipping([line])}."
            )
    return text.getvalue().encode()
