"""Pick a table's features, outcome or other columns. The outcome is the last column.

Each function takes a pandas, polars or Arrow table, leaves it as it is, and keeps its index.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import pandas as pd

from pyrtemis.core.errors import DataError, DataTypeError, counted, quoted
from pyrtemis.core.options import either, integer, many, text
from pyrtemis.data.columns import DISCRETE
from pyrtemis.data.dtypes import as_column, label_of, to_pandas
from pyrtemis.data.frames import as_frame, positions_of
from pyrtemis.data.names import getnumericnames

Columns: TypeAlias = str | int | Iterable[str | int]

_column = either(text, integer(0))


def features(x: object) -> pd.DataFrame:
    """Every column of the table `x` but the last."""
    frame = as_frame(x)
    return inc(frame, feature_names(frame))


def numeric_features(x: object) -> pd.DataFrame:
    """The features of the table `x` that hold numbers: not booleans, factors, text or dates."""
    frame = features(x)
    return inc(frame, getnumericnames(frame))


def feature_names(x: object) -> list[str]:
    """The names of every column of the table `x` but the last."""
    names = as_frame(x).columns.tolist()
    if len(names) < 2:
        raise DataError(
            f"x has {counted(len(names), 'column')}, but needs at least one feature "
            "and, in its last column, the outcome."
        )
    return names[:-1]


def outcome(x: object) -> "pd.Series[Any]":
    """The last column of the table `x`."""
    frame = as_frame(x)
    return frame[outcome_name(frame)].copy()


def outcome_name(x: object) -> str:
    """The name of the last column of the table `x`."""
    names = as_frame(x).columns
    if names.empty:
        raise DataError("x has no columns. Its last column should be the outcome.")
    return names[-1]


def inc(x: object, idx: Columns) -> pd.DataFrame:
    """The columns of the table `x` that `idx` lists, by name or 0-based position, in that order."""
    frame = as_frame(x)
    return frame.take(_positions(frame, many(_column)("idx", idx)), axis=1)


def exc(x: object, idx: Columns) -> pd.DataFrame:
    """The table `x` without the columns that `idx` lists, by name or 0-based position."""
    frame = as_frame(x)
    return frame.drop(columns=frame.columns[_positions(frame, many(_column)("idx", idx))])


def set_outcome(dat: object, outcome_column: str | int) -> pd.DataFrame:
    """The table `dat` with `outcome_column`, a name or 0-based position, moved to the end."""
    frame = as_frame(dat, "dat")
    (last,) = _positions(frame, [_column("outcome_column", outcome_column)], "dat")
    return frame.take([*range(last), *range(last + 1, frame.shape[1]), last], axis=1)


def set_positive_class(x: object, positive_class: str | bool | float) -> pd.DataFrame:
    """The table `x` with its two-class outcome as a factor whose second level is `positive_class`.

    The outcome may be a factor, text or booleans. Levels that no row has are dropped if there
    are more than two.
    """
    frame = as_frame(x)
    name = outcome_name(frame)
    column = as_column(name, frame[name])
    if column.kind not in DISCRETE:
        raise DataTypeError(
            f"The outcome {name!r} is of type {column.kind}, so it has no positive class. "
            f"For classification, convert it with x[{name!r}].astype('category')."
        )
    factor = column.as_factor()
    if len(factor.levels) > 2:
        factor = factor.drop_unused()
    label = label_of(positive_class)
    if len(factor.levels) != 2 or label not in factor.levels:
        raise DataError(
            f"positive_class={positive_class!r} must be one of exactly two classes, "
            f"but the outcome {name!r} has {quoted(factor.levels) or 'none'}."
        )
    if label == factor.levels[0]:
        factor = factor.relevel(factor.field.with_levels([1, 0]))
    result = frame.copy()
    result[name] = to_pandas(factor)
    return result


def _positions(frame: pd.DataFrame, columns: Iterable[str | int], argument: str = "x") -> list[int]:
    """The distinct positions of columns that are given by name or position."""
    known, names = frame.columns.tolist(), []
    for column in columns:
        if isinstance(column, int) and column >= len(known):
            raise DataError(
                f"{argument} has {counted(len(known), 'column')}, and so none at position "
                f"{column}. Positions start at 0."
            )
        names.append(known[column] if isinstance(column, int) else column)
    return positions_of(frame, list(dict.fromkeys(names)), argument)
