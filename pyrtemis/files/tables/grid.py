"""The cells of a text or a sheet as a table, with what the caller must be told of them."""

import re

import pandas as pd
import pyarrow as pa

from pyrtemis.core.errors import FileError, listed, quoted
from pyrtemis.core.notices import DataWarning, say, warn
from pyrtemis.files.tables.cells import DATE_ADVICE, CellReader, StrayCellError
from pyrtemis.files.tables.columns import frame_of, from_arrow, side_by_side
from pyrtemis.files.tables.layout import Layout, check_for_other_rows
from pyrtemis.files.tables.notation import NO_VALUE, TOTAL, match_date, match_number
from pyrtemis.files.tables.options import ReadOptions


def to_frame(columns: list[pa.ChunkedArray], layout: Layout) -> pd.DataFrame:
    options, names, n_rows = layout.options, layout.names, len(columns[0])
    check_for_other_rows(layout, (cells[-1].as_py() or "" for cells in columns if n_rows))
    reader = CellReader(options, layout.sep or ",", [cells for _, cells in layout.head])
    stacks = reader.read_together(names, columns)

    def read(i: int) -> tuple[int, object, str] | None:
        values, cause = columns[i], ""
        try:
            values, cause = reader.read(names[i], values)
        except StrayCellError as stray:
            if options.needs(names[i]):
                raise FileError(_explain(stray, i, layout)) from None
        is_column = layout.header[i] or values.null_count < n_rows
        return (i, from_arrow(values), cause * options.needs(names[i])) if is_column else None

    others = sorted(set(range(len(names))).difference(*(stack.columns for stack in stacks)))
    found = list(filter(None, side_by_side(read, others, n_rows)))
    _tell_of_text({names[i]: cause for i, _, cause in found if cause}, options)
    x = frame_of([(i, values) for i, values, _ in found])
    x = pd.concat([x, *stacks], axis=1).sort_index(axis=1) if stacks else x
    x.columns = pd.Index(names).take(x.columns.to_numpy(int))
    if layout.has_row_names:
        rows, x = x.iloc[:, 0], x.iloc[:, 1:]
        return x if rows.dtype.kind == "i" else x.set_axis(pd.Index(rows.array))
    return x


def _tell_of_text(causes: dict[str, str], options: ReadOptions) -> None:
    """`causes` has, by column, the doubtful date or the code that kept it as text."""
    if dates := [f"{name!r} ({cell})" for name, cell in causes.items() if match_date(cell)]:
        cause = "The dates in {} have more than one reading, so they stay text."
        warn(DataWarning, f"{cause} {DATE_ADVICE}.", dates)
    if codes := [f"{name} ({cell})" for name, cell in causes.items() if not match_date(cell)]:
        say(options.verbosity, f"Read as text, not as numbers: {listed(codes)}.")


def _explain(stray: StrayCellError, position: int, layout: Layout) -> str:
    """Where the first stray cell is, and the arguments that would read it."""
    (first, *others), name, options = stray.cells, layout.names[position], layout.options
    number = next(n for n, cells in layout.cases() if cells[position].strip(" ") == first)
    words = [c for c in stray.cells if NO_VALUE.fullmatch(c) or not re.search(r"[\d<>≤≥]", c)]
    fix = f"{layout.skipping([number])}. Otherwise mend it"
    if first[0] in "<>≤≥":
        fix = "It is a limit, beyond which the value lies. Put a number in its place"
    elif first[-1] in ")-" and match_number(first):
        fix = "If it is negative, write a minus sign before it"
    elif match_number(first) and (marks := re.findall(r"\d([.,'\s])\d", first)):
        fixes = [f"dec={marks[-1]!r}"] * (marks[-1] in ".,")
        fixes += [f"thousands={marks[0].strip() or ' '!r}"] * bool(re.search(r"\d\D\d{3}\b", first))
        fix = f"If the file writes numbers so, pass {' or '.join(fixes)}. "
        fix += "Otherwise give it the marks and the unit of the others"
    elif first in words and not TOTAL.fullmatch(first):
        fix = f"If that means missing, pass na_strings={[*options.na_strings, *words[:8]]}. {fix}"
    if options.trained is None:
        fix += f", or pass character={[name]} to read the column as text"
    return (
        f"{layout.place(number)} has {first[:80]!r} in column {name!r}, which is not "
        f"{stray.expected}{f' (nor is {quoted(others, 3)})' if others else ''}. {fix}."
    )
