"""Where the table lies among the rows of a text or a sheet, and which rows are no cases."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice, takewhile
from statistics import median_high, mode

from attrs import frozen

from pyrtemis.core.errors import FileError, counted, listed, suggestion
from pyrtemis.core.notices import DataWarning, say, warn
from pyrtemis.data.columns import Kind
from pyrtemis.files.tables.notation import TOTAL, is_value, is_word
from pyrtemis.files.tables.options import ReadOptions

Row = tuple[int, list[str]]
"""The number that an editor or a spreadsheet shows beside a row, and its cells."""

_HEAD_ROWS, _WIDE_HEAD_ROWS, _WIDE = 100, 12, 200
_MAX_EXTRA_HEADERS = 3


@frozen(slots=False)
class Layout:
    """How a file holds its table. A sheet has no `sep`."""

    options: ReadOptions
    sep: str
    rows: Callable[[], Iterator[Row]]
    """The rows below the header, from the start at each call."""
    header: list[str]
    """A cell for each column, which is empty where it has no name."""
    head: list[Row]
    has_row_names: bool

    @cached_property
    def names(self) -> list[str]:
        return [name or f"V{number}" for number, name in enumerate(self.header, 1)]

    @property
    def has_one_column(self) -> bool:
        return (n_used(self.header) or len(self.header)) == 1

    def cases(self) -> Iterator[Row]:
        """The rows that hold data. As in R, a blank in a lone column is a missing value."""
        blanks: list[Row] = []
        for number, cells in _unskipped(self.rows(), self.options):
            if n_used(cells):
                yield from [*blanks, (number, cells)]
                blanks = []
            elif self.has_one_column:
                blanks.append((number, [""] * len(self.names)))

    def place(self, *numbers: int) -> str:
        return f"{'line' if self.sep else 'row'}{'s' * (len(numbers) > 1)} {listed(numbers)}"

    def skipping(self, numbers: list[int]) -> str:
        rows = [*(self.options.skip_rows or ()), *numbers]
        return f"To leave out what is no case, pass skip_rows={rows}"


def n_used(cells: list[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    n = len(cells)
    while n and not cells[n - 1].strip():
        n -= 1
    return n


def _unskipped(rows: Iterable[Row], options: ReadOptions) -> Iterator[Row]:
    skipped = set(options.skip_rows or ())
    return (row for row in rows if row[0] not in skipped)


def first_rows(rows: Iterable[Row], options: ReadOptions) -> list[Row]:
    """The rows from which the layout is worked out. Every later row is checked against it."""
    below = _unskipped(islice(rows, options.skip, None), options)
    filled = (row for row in below if n_used(row[1]))
    head = list(islice(filled, _WIDE_HEAD_ROWS))
    is_wide = all(n_used(cells) > _WIDE for _, cells in head[1:])
    return head if is_wide else head + list(islice(filled, _HEAD_ROWS - _WIDE_HEAD_ROWS))


def find_layout(rows: Callable[[], Iterator[Row]], options: ReadOptions, sep: str = "") -> Layout:
    """Work out from the first rows whatever `options` leaves open."""
    if not (head := first_rows(rows(), options)):
        raise FileError("it holds no table" + " below the skipped lines" * bool(options.skip) + ".")
    has_header = options.header is not False
    row_names = has_header and _has_row_names(head, sep)
    if has_header and options.skip is None and not row_names:
        # A title reaches at most halfway across the table.
        half = median_high(n_used(cells) for _, cells in head) / 2
        if titles := list(takewhile(lambda row: n_used(row[1]) <= half, head)):
            say(options.verbosity, f"Skipped {counted(len(titles), 'line')} above the header.")
        head = head[len(titles) :]
    (start, top), body = head[0], head[has_header:]
    top = [""] * row_names + [name.strip() for name in top]
    header = top[: n_used(top)] if has_header else []
    # Rows may end in more or fewer empty cells than the header does.
    width = mode([len(cells) for _, cells in body if n_used(cells) <= len(top)] or [len(top)])
    header += [""] * (width - len(header))
    first = start + has_header
    layout = Layout(
        options, sep, lambda: (r for r in rows() if r[0] >= first), header, body, row_names
    )
    for name in set(options.character) - set(layout.names):
        fix = suggestion(name, layout.names)
        raise FileError(f"character= names {name!r}, which is no column. {fix}")
    if options.header is None and (value := _value_in_header(layout)):
        raise FileError(
            f"{layout.place(start)} holds values such as {value!r}, so it may be data and not "
            "column names. Pass header=True or header=False; or skip= or sep=, if it is neither."
        )
    return layout


def _has_row_names(head: list[Row], sep: str) -> bool:
    """As R's `write.table` writes them. After a comma, the extra cell may be half of 1,5."""
    top, *body = (cells for _, cells in head)
    longer = sep != "," and all(len(cells) == len(top) + 1 for cells in body)
    return longer and any(c[-1].strip() for c in body) and len({c[0] for c in body}) == len(body)


def _columns(layout: Layout) -> Iterator[tuple[str, ...]]:
    """Each cell of the header, followed by the first cells below it."""
    return zip(layout.header, *(cells for _, cells in layout.head), strict=False)


def _value_in_header(layout: Layout) -> str:
    """A number or date in the header, unless a word above a value shows it to be the header."""
    spread = layout.header[:: len(layout.header) // _WIDE + 1]
    value = next(filter(is_value, spread), "")
    for name, *cells in _columns(layout) if value else ():
        if is_word(name) and name not in layout.options.na_strings and any(map(is_value, cells)):
            return ""
    return value


def check_for_other_rows(layout: Layout, last_row: Iterable[str]) -> None:
    """Refuse more rows of header, and notes below. Warn of a row of totals."""
    last = list(islice(filter(None, map(str.strip, last_row)), 2))
    if layout.options.skip_rows is None:
        above = _extra_headers(layout)
        if numbers := above + (_notes(layout) if len(last) == 1 and is_word(last[0]) else []):
            raise FileError(
                f"{layout.place(*numbers)} may be {'more of the header' if above else 'a note'}, "
                f"with words where a case has none. {layout.skipping(numbers)}; to keep all rows, "
                "skip_rows=[]. If the header is elsewhere, pass skip=."
            )
    if last and TOTAL.fullmatch(last[0]):
        warn(DataWarning, "The last row is named as a total. If it is one, drop it: x.iloc[:-1].")


def _extra_headers(layout: Layout) -> list[int]:
    """Rows of questions or units hold no value, and have words above a column of values."""
    valueless = [n for n, _ in takewhile(lambda row: not any(map(is_value, row[1])), layout.head)]
    if not 0 < len(valueless) <= _MAX_EXTRA_HEADERS:
        return []
    options, n_extra = layout.options, 0
    for name, *cells in _columns(layout):
        words = [i for i, c in enumerate(cells, 1) if is_word(c) and c not in options.na_strings]
        is_typed = options.needs(name) and options.kind_of(name) is not Kind.CHARACTER
        if is_typed and words and words[-1] <= len(valueless) and any(map(is_value, cells)):
            n_extra = max(n_extra, words[-1])
    return valueless[:n_extra]


def _notes(layout: Layout) -> list[int]:
    """Last rows of one cell each, from the first that is set apart or reads as a sentence."""
    numbers, rows = zip(*deque(layout.cases(), _HEAD_ROWS), strict=True)
    n_full = max((i for i, cells in enumerate(rows, 1) if sum(map(bool, cells)) > 1), default=0)
    first_gap = next((i for i, number in enumerate(numbers) if number != numbers[0] + i), None)
    for i in range(n_full, len(rows)) if n_full else ():
        column = n_used(rows[i]) - 1
        most_words = max(len(cells[column].split()) for cells in rows[:n_full])
        is_apart = n_full > 1 and i == first_gap
        is_marked = most_words < 2 and re.search(r"^\*|: ", rows[i][column])
        if is_apart or is_marked or len(rows[i][column].split()) > most_words + 1:
            return list(numbers[i:])
    return []
