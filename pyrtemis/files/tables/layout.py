"""Where the table lies among the rows of a text or a sheet, and which rows are no cases."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from statistics import median_high

from attrs import frozen

from pyrtemis.core.errors import FileError, counted, listed, suggestion
from pyrtemis.core.notices import say
from pyrtemis.data.columns import Kind
from pyrtemis.files.tables.notation import is_value, is_word
from pyrtemis.files.tables.options import ReadOptions

Row = tuple[int, list[str]]
"""The number that an editor or a spreadsheet shows beside a row, and its cells."""

_HEAD_ROWS = 100
_MAX_EXTRA_HEADERS = 3


@frozen
class Layout:
    """How a file holds its table. A column without a name has the name "", and a sheet no `sep`."""

    options: ReadOptions
    sep: str
    rows: Callable[[], Iterator[Row]]
    """The rows below the header, from the start at each call."""
    names: list[str]
    head: list[Row]
    has_row_names: bool

    @property
    def has_one_column(self) -> bool:
        return (_n_used(self.names) or len(self.names)) == 1

    def cases(self) -> Iterator[Row]:
        """The rows that hold data. As in R, a blank in a lone column is a missing value."""
        blanks: list[Row] = []
        for number, cells in _unskipped(self.rows(), self.options):
            if _n_used(cells):
                yield from [*blanks, (number, cells)]
                blanks = []
            elif self.has_one_column:
                blanks.append((number, [""] * len(self.names)))

    def place(self, *numbers: int) -> str:
        return f"{'line' if self.sep else 'row'}{'s' * (len(numbers) > 1)} {listed(numbers)}"

    def skipping(self, numbers: list[int]) -> str:
        rows = [*(self.options.skip_rows or ()), *numbers]
        return f"To leave out what is no case, pass skip_rows={rows}"


def _n_used(cells: list[str]) -> int:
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
    return list(islice((row for row in below if _n_used(row[1])), _HEAD_ROWS))


def find_layout(rows: Callable[[], Iterator[Row]], options: ReadOptions, sep: str = "") -> Layout:
    """Work out from the first rows whatever `options` leaves open."""
    if not (head := first_rows(rows(), options)):
        raise FileError("it holds no table" + " below the skipped lines" * bool(options.skip) + ".")
    has_header = options.header is not False
    row_names = has_header and _has_row_names(head, sep)
    # A title or note reaches at most halfway across the table. So may a row of data.
    half = median_high(_n_used(cells) for _, cells in head) / 2
    half *= has_header and options.skip is None and not row_names
    if n_titles := next(i for i, (_, cells) in enumerate(head) if _n_used(cells) > half):
        say(options.verbosity, f"Skipped {counted(n_titles, 'line')} above the header.")
    (start, top), body = head[n_titles], head[n_titles + has_header :]
    top = [""] * row_names + [name.strip() for name in top]
    # Rows may end in more or fewer empty cells than the header does.
    widths = Counter(len(cells) for _, cells in body if _n_used(cells) <= len(top))
    names = top[: _n_used(top) * has_header]
    names += [""] * (max(widths, key=widths.__getitem__, default=len(top)) - len(names))
    known = [name or f"V{position}" for position, name in enumerate(names, 1)]
    for name in set(options.character) - set(known):
        raise FileError(f"character= names {name!r}, which is no column. {suggestion(name, known)}")
    first = start + has_header
    layout = Layout(
        options, sep, lambda: (r for r in rows() if r[0] >= first), names, body, row_names
    )
    if options.header is None and (value := _value_among_names(layout)):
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


def _columns(layout: Layout, start: int = 0) -> Iterator[tuple[str, ...]]:
    """Each name, followed by the first cells below it."""
    return zip(layout.names, *(cells for _, cells in layout.head[start:]), strict=False)


def _value_among_names(layout: Layout) -> str:
    """A number or date in the header, unless text above a value shows that it is the header."""
    value = next(filter(is_value, layout.names), "")
    texts = (c for name, *c in _columns(layout) if name not in ("", "NA") and not is_value(name))
    return "" if not value or any(any(map(is_value, cells)) for cells in texts) else value


def check_for_other_rows(layout: Layout, last: list[str]) -> None:
    """Refuse more rows of header, and notes below. `last` holds the last row's filled cells."""
    if layout.options.skip_rows is not None:
        return
    above = _extra_headers(layout)
    if numbers := above + (_notes(layout) if len(last) == 1 and is_word(last[0]) else []):
        raise FileError(
            f"{layout.place(*numbers)} may be {'more of the header' if above else 'a note'}, with "
            f"words where a case has none. {layout.skipping(numbers)}; to keep all rows, "
            "skip_rows=[]. If the header is elsewhere, pass skip=."
        )


def _extra_headers(layout: Layout) -> list[int]:
    """Rows of questions or units hold no value, and have words above a column of values."""
    options, extra = (
        layout.options,
        list(takewhile(lambda r: not any(map(is_value, r[1])), layout.head)),
    )
    n_extra = 0
    for name, *cells in _columns(layout) if 0 < len(extra) <= _MAX_EXTRA_HEADERS else ():
        words = [i for i, c in enumerate(cells, 1) if is_word(c) and c not in options.na_strings]
        is_numeric = options.needs(name) and options.kind_of(name) is not Kind.CHARACTER
        if is_numeric and words and words[-1] <= len(extra) and any(map(is_value, cells)):
            n_extra = max(n_extra, words[-1])
    return [number for number, _ in extra[:n_extra]]


def _notes(layout: Layout) -> list[int]:
    """Last rows of one cell each, from the first that is set apart or reads as a sentence."""
    rows = list(deque(layout.cases(), _HEAD_ROWS))
    n_full = max((i for i, r in enumerate(rows, 1) if sum(map(bool, r[1])) > 1), default=0)
    for i, (number, cells) in enumerate(rows[n_full:] if n_full else (), n_full):
        column = _n_used(cells) - 1
        longest = max(len(above[column].split()) for _, above in rows[:n_full])
        is_apart = n_full > 1 and number - rows[0][0] > i == rows[i - 1][0] - rows[0][0] + 1
        is_marked = longest < 2 and re.search(r"^\*|: ", cells[column])
        if is_apart or is_marked or len(cells[column].split()) > longest + 1:
            return [number for number, _ in rows[i:]]
    return []
