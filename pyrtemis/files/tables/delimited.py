"""Delimited text. Arrow cuts it into cells; Python's `csv` only looks at rows, to judge them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from pyrtemis.core.arrays import Bools
from pyrtemis.core.errors import FileError, counted
from pyrtemis.files.tables.grid import to_frame
from pyrtemis.files.tables.layout import Layout, Row, find_layout, first_rows
from pyrtemis.files.tables.notation import is_value
from pyrtemis.files.tables.options import ReadOptions
from pyrtemis.files.tables.sources import Source

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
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
    if (n_quotes := _count_quotes(source, sep, quote)) is None or sep == " ":
        content = source.read()
        # R's write.table escapes a quotation mark, where other programs double it.
        if n_quotes is None and not re.search(rb'[^\\\s,;|]""', content):
            content = content.replace(b'\\"', b'""')
        source = source.holding(_tidied(content, sep, quote))
    layout = find_layout(partial(_rows, source, sep, quote), options, sep)
    table, has_misfits = _cells(source, layout, has_quotes=n_quotes != 0)
    if has_misfits or n_quotes is None or options.skip_rows or _has_empty_row(table):
        table = table.filter(_is_case(layout, _rows(source, sep, quote, strict=True)))
    return to_frame(table.columns, layout)


def _cells(source: Source, layout: Layout, *, has_quotes: bool) -> tuple[pa.Table, bool]:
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
                newlines_in_values=has_quotes,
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


def _rows(source: Source, sep: str, quote: str, *, strict: bool = False) -> Iterator[Row]:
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
        rows = [cells for _, cells in first_rows(_rows(source, sep, options.quote), options)]
        widths = Counter(map(len, rows))
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        return widths[width] / len(rows) if width > 1 else 0, rows

    if _FROM_WRITE_TABLE.match(start := source.read(2**16)):
        return " "
    # A comma comes last, since it is the likeliest to stand inside a cell.
    shares = {sep: split(source, sep)[0] for sep in "\t;|," if sep.encode() in start}
    if any(shares.values()):
        return max(shares, key=shares.__getitem__)
    share, rows = split(source.holding(_tidied(source.read(), " ", options.quote)), " ")
    n_values = sum(is_value(c) for cells in rows if not is_value(" ".join(cells)) for c in cells)
    is_table = share == 1 < len(rows) and (n_values or len(rows[0]) > 2)
    return " " if is_table or n_values > 1.5 * len(rows) else ","


def _count_quotes(source: Source, sep: str, quote: str) -> int | None:
    """None, unless each pair of them encloses a whole cell or stands for one inside it."""
    is_edge, n, paired = np.isin(np.arange(256), list(f"{sep}{quote}\r\n".encode())), 0, True
    with source.open() as stream:
        while block := stream.read(2**17) + stream.readline():
            if not block.isascii():
                block.decode()  # Far quicker than Arrow's check of each cell.
            if quote.encode() in block:
                octets = np.frombuffer(block.removeprefix(_BYTE_ORDER_MARK) + b"\n", np.uint8)
                outside = np.flatnonzero(octets == ord(quote))
                outside[n % 2 :: 2] -= 1
                outside[1 - n % 2 :: 2] += 1
                n += len(outside)
                paired &= bool(is_edge.take(octets.take(outside)).all())
    return n if paired and n % 2 == 0 else None


def _tidied(content: bytes, sep: str, quote: str) -> bytes:
    """Without the spaces that pad cells or line them up."""
    q, ends, starts = (
        re.escape(quote),
        rf"\r\n{re.escape(sep)}",
        rf"\r\n{re.escape(sep.strip(' '))}",
    )
    cell = rf"(?<![^ {ends}])(?:{q}[^{q}]*{q})+"
    spaces = rf"({cell})|(?<![^{starts}]) +|(?<! ) +(?![^{ends}])"
    return re.sub(spaces.encode(), rb"\1", content.removeprefix(_BYTE_ORDER_MARK))


def _has_empty_row(table: pa.Table) -> bool:
    """Whether some row is blank, or else holds missing values alone."""
    is_empty = True
    for cells in table.itercolumns():
        is_empty = pc.and_(is_empty, pc.ascii_is_space(cells).fill_null(True))
        if not pc.any(is_empty).as_py():
            return False
    return True


def _is_case(layout: Layout, rows: Iterator[Row]) -> Bools:
    """For each row that Arrow kept. A case that it did not keep is an error."""
    width, first = len(layout.names), next(layout.rows(), (np.inf,))[0]
    kept = (0, width) if layout.has_one_column else (width,)
    lines = [n for n, cells in rows if n >= first and len(cells) in kept and layout.head]
    cases = []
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
    return np.isin(lines, cases)
