"""`check_data()`: a table's column types, constants, duplicates and missing values."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools
from pyrtemis.core.errors import counted
from pyrtemis.core.options import flag, text
from pyrtemis.core.records import Record
from pyrtemis.data.columns import R_CLASSES, Kind
from pyrtemis.data.dtypes import NUMBER_KINDS, as_column
from pyrtemis.data.frames import as_frame
from pyrtemis.data.spellings import describe_spellings, spellings


@frozen(kw_only=True, eq=False)
class CheckData(Record):
    """What `check_data()` found.

    `n_factor` includes `n_ordered`. `classes_na` counts the columns with missing values by R
    class. `na_feature_pct` and `na_case_pct` hold shares from 0 to 1, and `Case` is a 0-based
    position. What was not asked for is None. `spellings` holds, by column, the labels that differ
    only in case, spaces or Unicode form.
    """

    object_class: str = "data.frame"
    name: str
    n_rows: int
    n_cols: int
    n_numeric: int
    n_integer: int
    n_character: int
    n_factor: int
    n_ordered: int
    n_date: int
    n_constant: int
    n_duplicates: int | None
    n_cols_anyna: int
    n_na: int
    classes_na: "pd.Series[int] | None"
    na_feature_pct: pd.DataFrame | None
    na_case_pct: pd.DataFrame | None
    n_na_last_col: int
    spellings: dict[str, list[list[str]]]

    def __str__(self) -> str:
        size = f"{counted(self.n_rows, 'row')} and {counted(self.n_cols, 'column')}"
        sections = {
            "Data types": self._types(),
            "Issues": self._issues(),
            "Recommendations": list(self._recommendations()) or ["Everything looks good"],
        }
        blocks = ("\n  * ".join([title, *items]) for title, items in sections.items())
        return "\n\n  ".join([f"  {self.name}: A {self.object_class} with {size}.", *blocks])

    def _types(self) -> Iterator[str]:
        yield _count(self.n_numeric, "numeric feature")
        yield _count(self.n_integer, "integer feature")
        if self.n_factor == 1:
            yield f"1 factor, which {'is' if self.n_ordered else 'is not'} ordered"
        else:
            ordered = (
                f", of which {self.n_ordered} {'is' if self.n_ordered == 1 else 'are'} ordered"
            )
            yield f"{self.n_factor} factors{ordered if self.n_factor else ''}"
        yield _count(self.n_character, "character feature")
        yield _count(self.n_date, "date feature")

    def _issues(self) -> Iterator[str]:
        yield _count(self.n_constant, "constant feature")
        if self.n_duplicates is not None:
            yield _count(self.n_duplicates, "duplicate case")
        for name, groups in self.spellings.items():
            where = describe_spellings(name, groups)
            yield f"Labels that differ only in case, spaces or Unicode form in {where}"
        if self.classes_na is None:
            yield "0 missing values"
            return
        include = "feature includes" if self.n_cols_anyna == 1 else "features include"
        total = _count(self.n_na, "'NA' value")
        classes = "; ".join(f"{n} {str(name).lower()}" for name, n in self.classes_na.items())
        last = f" \n    * {_count(self.n_na_last_col, 'missing value')} in the last column"
        yield (
            f"{self.n_cols_anyna} {include} 'NA' values; {total} total"
            f"\n    * {classes}{last if self.n_na_last_col else ''}"
        )

    def _recommendations(self) -> Iterator[str]:
        if self.n_character:
            yield "Consider converting character features to factors or excluding them."
        if self.n_constant:
            yield f"Remove the constant feature{'s' * (self.n_constant > 1)}."
        if self.n_duplicates:
            yield f"Consider removing the duplicate case{'s' * (self.n_duplicates > 1)}."
        if self.spellings:
            yield "Merge the labels that are spellings of one."
        if self.n_na:
            yield (
                "Consider using algorithms that can handle missingness or imputing missing values."
                + " " * bool(self.n_na_last_col)
            )
        if self.n_na_last_col:
            yield (
                "Filter cases with missing values in the last column if using dataset for "
                "supervised learning.\n"
            )


def _count(n: int, noun: str) -> str:
    """Here R puts no commas in large numbers."""
    return counted(n, noun).replace(",", "")


def check_data(
    x: object,
    name: str = "x",
    get_duplicates: bool = True,
    get_na_case_pct: bool = False,
    get_na_feature_pct: bool = False,
) -> CheckData:
    """Count a table's column types, constant columns, duplicate rows and missing values.

    - `x`: a pandas, polars or Arrow table.
    - `name`: what the printed report calls it.
    - `get_duplicates`: whether to count the rows that repeat an earlier one.
    - `get_na_case_pct`: whether to list each incomplete row's share of missing values.
    - `get_na_feature_pct`: the same for each incomplete column.

    As in R, a column with a missing value does not count as constant.
    """
    frame = as_frame(x)
    n_rows, n_cols = frame.shape
    kinds: Counter[Kind] = Counter()
    incomplete: Counter[str] = Counter()
    na_by_column: dict[str, int] = {}
    na_by_row = np.zeros(n_rows, np.int32) if flag("get_na_case_pct", get_na_case_pct) else None
    columns, alike, n_constant, n_missing = [], {}, 0, 0
    for label, series in frame.items():
        kind, values, missing, labels = _comparable(str(label), series)
        if groups := spellings(labels):
            alike[str(label)] = groups
        kinds[kind] += 1
        columns.append(values)
        if n_missing := int(np.count_nonzero(missing)):
            na_by_column[str(label)] = n_missing
            incomplete[R_CLASSES[kind]] += 1
            if na_by_row is not None:
                na_by_row += missing
        elif n_rows and values[0] == values[-1]:
            n_constant += bool((values == values[0]).all())
    by_class = {name: incomplete[name] for name in sorted(incomplete, key=str.lower)}
    return CheckData(
        name=text("name", name),
        n_rows=n_rows,
        n_cols=n_cols,
        n_numeric=kinds[Kind.DOUBLE],
        n_integer=kinds[Kind.INTEGER],
        n_character=kinds[Kind.CHARACTER],
        n_factor=kinds[Kind.FACTOR] + kinds[Kind.ORDERED],
        n_ordered=kinds[Kind.ORDERED],
        n_date=kinds[Kind.DATE] + kinds[Kind.DATETIME],
        n_constant=n_constant,
        n_duplicates=_n_duplicates(columns) if flag("get_duplicates", get_duplicates) else None,
        n_cols_anyna=len(na_by_column),
        n_na=sum(na_by_column.values()),
        classes_na=pd.Series(by_class) if by_class else None,
        na_feature_pct=(
            _shares("Feature", list(na_by_column), list(na_by_column.values()), n_rows)
            if flag("get_na_feature_pct", get_na_feature_pct)
            else None
        ),
        na_case_pct=(
            None
            if na_by_row is None
            else _shares("Case", np.flatnonzero(na_by_row), na_by_row[na_by_row > 0], n_cols)
        ),
        n_na_last_col=n_missing,
        spellings=alike,
    )


def _comparable(name: str, series: "pd.Series[Any]") -> tuple[Kind, Array, Bools, tuple[str, ...]]:
    """A column's kind, numbers that are equal where its values are, its gaps and its labels."""
    if NUMBER_KINDS.get(series.dtype.kind) is Kind.INTEGER:
        # Long identifiers, which a model would refuse, are still worth checking.
        plain = isinstance(series.dtype, np.dtype)
        values = series.to_numpy() if plain else series.array.factorize()[0]
        return Kind.INTEGER, values, np.asarray(pd.isna(series.array)), ()
    column = as_column(name, series)
    return column.kind, column.values, column.is_missing(), column.levels


def _n_duplicates(columns: list[Array]) -> int:
    """Split the rows into groups by one column after another, dropping each row left alone."""
    n_rows = len(columns[0]) if columns else 0
    rows, groups, n_possible = np.arange(n_rows), np.zeros(n_rows, np.int64), 1
    for values in columns:
        if not len(rows):
            break
        codes, n_codes = _numbered(values if len(rows) == n_rows else values[rows])
        groups *= n_codes
        groups += codes
        n_possible *= n_codes
        if n_possible * 2 > len(rows):
            groups, n_possible = _numbered(groups)
            shared = np.bincount(groups)[groups] > 1
            rows, groups = rows[shared], groups[shared]
    return len(rows) - int(np.count_nonzero(np.bincount(groups)))


def _numbered(values: Array) -> tuple[Array, int]:
    """A number from 0 for each distinct value, and a bound on those numbers."""
    if values.dtype.kind == "i":
        low, high = int(values.min()), int(values.max())
        if high - low < len(values):
            return np.subtract(values, low, dtype=np.int64), high - low + 1
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return codes, len(distinct)


def _shares(label: str, which: Any, counts: Any, total: int) -> pd.DataFrame:
    return pd.DataFrame({label: which, "Pct_NA": np.divide(counts, total)})
