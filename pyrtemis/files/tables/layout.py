"""Where the table lies in delimited text: its separator, decimal mark, header and rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import BinaryIO

from attrs import evolve, frozen

from pyrtemis.core.errors import FileError, counted

_HEAD_ROWS = 100
"""The rows from which the layout is worked out. Every later row is checked against it."""

THOUSANDS = (",", ".", " ", "'")

_SEPARATORS = "\t;|,"
"""A comma comes last, since it is the likeliest to stand inside a cell."""
_NUMBER = re.compile(r"[+-]?(\d*[.,])?\d+")
_FRACTION = re.compile(r"[+-]?[\d.,\s]*([.,])\d+(?:[eE][+-]?\d+)?")
_FRACTION_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@frozen(kw_only=True)
class TextOptions:
    """The arguments of `read()` that apply to text and to sheets. None means "work it out"."""

    sep: str | None
    quote: str
    dec: str | None
    thousands: str | None
    na_strings: tuple[str, ...]
    skip: int | None
    header: bool | None
    character: tuple[str, ...]


@frozen
class Text:
    """Delimited UTF-8 text, on disk or in memory."""

    content: Path | bytes
    quote: str
    sep: str = ","
    padded: bool = False
    """Whether spaces may stand between a separator and an opening quote."""
    is_sheet: bool = False

    def open(self) -> BinaryIO:
        return self.content.open("rb") if isinstance(self.content, Path) else BytesIO(self.content)

    def rows(self, *, strict: bool = False) -> Iterator[tuple[str, list[str]]]:
        """Each row's place, such as `line 7`, and its cells."""
        with TextIOWrapper(self.open(), "utf-8-sig", newline="") as lines:
            reader = csv.reader(
                lines,
                delimiter=self.sep,
                quotechar=self.quote,
                skipinitialspace=self.padded,
                strict=strict,
            )
            place = 1
            try:
                for cells in reader:
                    yield f"{'row' if self.is_sheet else 'line'} {place}", cells
                    place = 1 + (place if self.is_sheet else reader.line_num)
            except csv.Error as error:
                raise FileError(
                    f"line {place} has a quotation mark that is not closed where its cell ends, or "
                    f"an overlong cell ({error}). Mend the line, or pass another mark as quote=."
                ) from None


@frozen
class Layout:
    """How a text holds its table. A column without a name has the name ""."""

    text: Text
    dec: str
    names: list[str]
    n_title_rows: int
    first_row: int
    """The number of rows above the data."""
    head: list[list[str]]
    """The first rows of data."""

    @property
    def has_one_column(self) -> bool:
        return (n_used(self.names) or len(self.names)) == 1

    def data_rows(self, *, strict: bool = False) -> Iterator[tuple[str, list[str]]]:
        return islice(self.text.rows(strict=strict), self.first_row, None)

    def has_decimals(self, column: int) -> bool:
        """Whether a column's first rows hold a decimal mark: 1.0 is a double, and 1 an integer."""
        return any(self.dec in cells[column] for cells in self.head)

    def place_of(self, value: str, column: int) -> str:
        """Where a column first holds a value."""
        rows = (row for row in self.data_rows() if column < len(row[1]))
        return next((place for place, cells in rows if cells[column].strip(" ") == value), "a row")

    def check_width(self, place: str, cells: list[str]) -> None:
        """Refuse a row that is not blank and has too few or too many cells."""
        if len(cells) != len(self.names) and n_used(cells):
            raise FileError(
                f"{place} has {counted(len(cells), 'cell')}, but the table has "
                f"{counted(len(self.names), 'column')}: {self.text.sep.join(cells)[:80]!r}. "
                f"Mend or delete the line; a cell that holds {self.text.sep!r} must be in quotes. "
                "If the separator, quotes or header were mistaken, pass sep=, quote= or skip=."
            )


def implied_dec(thousands: str | None) -> str | None:
    """The decimal mark that goes with a comma or a point for thousands."""
    return {",": ".", ".": ","}.get(thousands or "")


def n_used(cells: list[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    n = len(cells)
    while n and not cells[n - 1].strip():
        n -= 1
    return n


def find_layout(content: Path | bytes, options: TextOptions, *, is_sheet: bool) -> Layout:
    """Work out from the first rows whatever `options` leaves open."""
    text = Text(content, options.quote, is_sheet=is_sheet)
    text = evolve(text, sep=options.sep or _separator(text, options.skip))
    with text.open() as stream:
        text = evolve(text, padded=f"{text.sep} ".encode() in stream.read(2**16))
    head = _head(text, options.skip)
    if not head:
        raise FileError("it holds no table" + " below the skipped lines" * bool(options.skip) + ".")
    has_header = options.header is not False
    # A title or note reaches at most halfway across the table. So may a row of data.
    width = median_high(n_used(cells) for _, _, cells in head)
    half = width / 2 if has_header and options.skip is None else 0
    n_titles = next(i for i, (_, _, cells) in enumerate(head) if n_used(cells) > half)
    position, place, top = head[n_titles]
    body = [(place, cells) for _, place, cells in head[n_titles + has_header :]]
    rows = [cells for _, cells in body]
    if options.header is None:
        _check_is_header(place, top, rows)
    names = _names(top, rows) if has_header else [""] * len(top)
    dec = options.dec or _decimal_mark(text.sep, body)
    layout = Layout(text, dec, names, n_titles, position + has_header, rows)
    for place, cells in body:
        layout.check_width(place, cells)
    return layout


def _head(text: Text, skip: int | None) -> list[tuple[int, str, list[str]]]:
    """The position, place and cells of the first rows that are not blank."""
    rows = islice(enumerate(text.rows()), skip, None)
    filled = ((position, place, cells) for position, (place, cells) in rows if n_used(cells))
    return list(islice(filled, _HEAD_ROWS))


def _separator(text: Text, skip: int | None) -> str:
    """The separator that splits the most rows into one number of cells."""

    def n_alike(sep: str) -> int:
        widths = Counter(len(cells) for _, _, cells in _head(evolve(text, sep=sep), skip))
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        return widths[width] if width > 1 else 0

    with text.open() as stream:
        start = stream.read(2**16)
    counts = {sep: n_alike(sep) for sep in _SEPARATORS if sep.encode() in start}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else ","


def _check_is_header(place: str, top: list[str], body: list[list[str]]) -> None:
    """Refuse a first row that may be data: it holds numbers, and no text above a number."""
    numbers = [cell for cell in top if _NUMBER.fullmatch(cell.strip())]
    if numbers and not any(
        name.strip() and name not in numbers and _NUMBER.fullmatch(cell.strip())
        for name, *cells in zip(top, *body, strict=False)
        if name.strip().upper() != "NA"
        for cell in cells
    ):
        raise FileError(
            f"{place} holds numbers such as {numbers[0]!r}, so it may be data and not column "
            "names. Pass header=True or header=False; or skip=, if the header is elsewhere."
        )


def _names(header: list[str], body: list[list[str]]) -> list[str]:
    """The header's names, fitted to rows that end in more or fewer empty cells than it does."""
    names = [name.strip() for name in header[: n_used(header)]]
    widths = [len(cells) for cells in body if n_used(cells) <= len(header)]
    width = Counter(widths or [len(header)]).most_common(1)[0][0]
    return names + [""] * (width - len(names))


def _decimal_mark(sep: str, body: list[tuple[str, list[str]]]) -> str:
    """The mark of most numbers with a fraction. `1,234` and `1.234` could be either's."""
    if sep == ",":
        return "."
    marks: Counter[str] = Counter()
    doubtful = []
    for place, cells in body:
        for cell in map(str.strip, cells):
            if _FRACTION_OR_THOUSANDS.fullmatch(cell):
                doubtful.append(f"{place} holds {cell!r}")
            elif (fraction := _FRACTION.fullmatch(cell)) and cell.count(fraction[1]) == 1:
                marks[fraction[1]] += 1
    if sep == ";" and doubtful and not marks:
        raise FileError(
            f"{doubtful[0]}, whose mark may stand for decimals or for thousands. "
            "Say which with dec= or thousands=, as in dec=',' or thousands='.'."
        )
    return "," if marks[","] > marks["."] else "."
