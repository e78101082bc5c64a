"""R's `print()` of vectors, factors, lists and matrices, and data.table's of tables."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from pyrtemis.base_r.layout import aligned, grid_lines, indexed_lines, named_lines, width_of
from pyrtemis.base_r.matrices import Matrix
from pyrtemis.base_r.vectors import as_vector, index_names, is_vector, names_of, values_of
from pyrtemis.core.errors import DataTypeError
from pyrtemis.core.notices import write_line
from pyrtemis.core.numbers import format_numbers
from pyrtemis.core.options import integer
from pyrtemis.core.records import NamedList, Record
from pyrtemis.data.columns import FACTORS, LABELLED, LOGICAL_LEVELS, TIMES, Column, Kind
from pyrtemis.data.dtypes import as_column, label_of, to_pandas
from pyrtemis.data.frames import as_frame

_ESCAPES = str.maketrans(
    {chr(point): f"\\{point:03o}" for point in [*range(32), 127]}
    | {char: f"\\{letter}" for char, letter in zip("\a\b\t\n\v\f\r\\", "abtnvfr\\", strict=True)}
)
_TAGS = {
    Kind.DOUBLE: "<num>",
    Kind.INTEGER: "<int>",
    Kind.LOGICAL: "<lgcl>",
    Kind.DATE: "<Date>",
    Kind.DATETIME: "<POSc>",
    Kind.FACTOR: "<fctr>",
    Kind.ORDERED: "<ord>",
    Kind.CHARACTER: "<char>",
}
_SYNTACTIC = re.compile(r"(?![\d_]|\.\d)[\w.]+")
_ROWS_SHOWN_WHOLE = 100
_ROWS_AT_EACH_END = 5
_ROWS_WITHOUT_FOOTER = 19
_NAMES_OF_EMPTY_TABLE = 6


def show(x: Any, digits: int = 7, width: int = 80) -> None:
    """Print `x` as R does, with `digits` significant digits and lines of `width` characters.

    - A scalar, list, array or Categorical prints as a vector; a dict, or a Series whose index
      is not integers, as a named vector.
    - A 2-D array, or what `rbind` returns, prints as a matrix.
    - A DataFrame prints as a data.table, with row numbers in place of its index.

    NaN marks a missing value in arrays and pandas, and prints as `NA`. In plain Python values,
    that is None, and NaN prints as `NaN`.
    """
    write_line(as_text(x, integer(1, 22)("digits", digits), integer(10, 10_000)("width", width)))


def as_text(x: Any, digits: int = 7, width: int = 80) -> str:
    """What `show` prints, without the final newline."""
    return "\n".join(_lines(x, digits, width, ""))


def _lines(x: Any, digits: int, width: int, path: str) -> Iterator[str]:
    if x is None or isinstance(x, Record):
        yield "NULL" if x is None else str(x)
    elif isinstance(x, Matrix) or (isinstance(x, np.ndarray) and x.ndim == 2):
        yield from _matrix(pd.DataFrame(x), digits, width)
    elif hasattr(x, "columns"):
        yield from _table(as_frame(x), digits, width)
    elif is_vector(x):
        yield from _vector(x, digits, width)
    elif isinstance(x, Mapping | NamedList | list | tuple):
        names = names_of(x) or []
        tags = [f"${name}" if _SYNTACTIC.fullmatch(name) else f"$`{name}`" for name in names]
        for position, item in enumerate(values_of(x)):
            yield (tag := path + (tags[position] if tags else f"[[{position + 1}]]"))
            yield from _lines(item, digits, width, tag)
            yield ""
    else:
        raise DataTypeError(
            f"show() prints vectors, lists, matrices and tables, not this {type(x).__name__}. "
            "Use print()."
        )


def _cells(column: Column, digits: int, *, quote: bool) -> list[str]:
    values = column.values.tolist()
    if column.kind is Kind.DOUBLE:
        return format_numbers(values, digits, trim=False)
    if column.kind not in LABELLED | TIMES:
        text = LOGICAL_LEVELS.__getitem__ if column.kind is Kind.LOGICAL else str
        return ["NA" if math.isnan(value) else text(int(value)) for value in values]
    labels = to_pandas(column)
    if column.kind in TIMES:
        midnights = (labels.dropna() == labels.dropna().normalize()).all()
        labels = labels.strftime("%Y-%m-%d" if midnights else "%Y-%m-%d %H:%M:%S")
    missing = "NA" if quote else "<NA>"
    return [missing if pd.isna(label) else escaped(label, quote=quote) for label in labels]


def escaped(label: object, *, quote: bool = False) -> str:
    """A label as R prints it, with a backslash for each line break, tab and backslash."""
    text = label_of(label).translate(_ESCAPES)
    return '"' + text.replace('"', '\\"') + '"' if quote else text


def _vector(x: Any, digits: int, width: int) -> Iterator[str]:
    column, names, values = as_vector("x", x), names_of(x), values_of(x)
    is_factor = column.kind in FACTORS
    cells = _cells(column, digits, quote=not is_factor)
    if isinstance(values, list | tuple) and column.kind is Kind.DOUBLE:
        for position in np.flatnonzero(np.isnan(column.values)):
            cells[position] = "NaN" if isinstance(values[position], float) else "NA"
    if not cells:
        kind = "numeric" if column.kind is Kind.DOUBLE else column.kind
        yield f"{kind}()" if is_factor else f"{kind}(0)"
    elif names:
        yield from named_lines(list(map(escaped, names)), cells, width)
    else:
        yield from indexed_lines(cells, width, left=column.kind in LABELLED | TIMES)
    if is_factor:
        yield _levels_line(column, width)


def _levels_line(column: Column, width: int) -> str:
    levels, n = list(map(escaped, column.levels)), len(column.levels)
    gap = " < " if column.kind is Kind.ORDERED else " "
    ends = accumulate(width_of(level) + len(gap) for level in levels)
    fitting = max(sum(end <= width - len("Levels: 100 ...") for end in ends), 1)
    if n <= fitting:
        return f"Levels: {gap.join(levels)}"
    shown = [*levels[: fitting - 1], "...", levels[-1]] if fitting > 1 else [levels[0], "..."]
    return f"{n} Levels: {gap.join(shown)}"


def _matrix(x: pd.DataFrame, digits: int, width: int) -> Iterator[str]:
    n_rows, n_columns = x.shape
    if not n_rows and not n_columns:
        yield "<0 x 0 matrix>"
        return
    # R makes room for one more row number than there are.
    numbered = [f"[{row + 1},]".rjust(len(f"[{n_rows + 1},]")) for row in range(n_rows)]
    margin = aligned(["", *map(escaped, index_names(x.index) or numbered)], left=True)
    names = index_names(x.columns) or [f"[,{column + 1}]" for column in range(n_columns)]
    columns = []
    for name, (_, values) in zip(names, x.items(), strict=True):
        column = as_column(name, values)
        cells = [escaped(name), *_cells(column, digits, quote=True)]
        columns.append(aligned(cells, left=column.kind in LABELLED))
    yield from grid_lines(margin, columns, width)


def _table(x: pd.DataFrame, digits: int, width: int) -> Iterator[str]:
    if x.empty:
        yield _empty_table(x)
        return
    rows = np.arange(len(x))
    if elided := len(x) > _ROWS_SHOWN_WHOLE:
        rows = np.r_[rows[:_ROWS_AT_EACH_END], rows[-_ROWS_AT_EACH_END:]]

    def framed(header: list[str], cells: list[str], gap: str) -> list[str]:
        if elided:
            cells.insert(_ROWS_AT_EACH_END, gap)
        footer = header if len(rows) > _ROWS_WITHOUT_FOOTER else []
        return aligned([*header, *cells, *footer])

    columns = []
    for name, values in x.take(rows).items():
        column = as_column(str(name), values)
        header = [escaped(name), _TAGS[column.kind]]
        columns.append(framed(header, _cells(column, digits, quote=False), ""))
    yield from grid_lines(framed(["", ""], [f"{row + 1}:" for row in rows], "---"), columns, width)


def _empty_table(x: pd.DataFrame) -> str:
    n_rows, n_columns = x.shape
    size = f"data.table ({n_rows} rows and {n_columns} cols)"
    if not n_columns:
        return f"{'Empty' if n_rows else 'Null'} {size}"
    more = "..." if n_columns > _NAMES_OF_EMPTY_TABLE else ""
    return f"Empty {size}: {','.join(x.columns[:_NAMES_OF_EMPTY_TABLE])}{more}"
