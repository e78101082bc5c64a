"""The rows that a step or learner is fitted on, with their outcome, weights, groups and times."""

from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from pandas.api.types import infer_dtype

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, DataTypeError, counted
from pyrtemis.data.columns import NUMERIC, SECONDS_PER_DAY, TIMES, Column, Field, Kind
from pyrtemis.data.dtypes import as_column, label_of
from pyrtemis.data.frames import positions_of
from pyrtemis.data.table import Table
from pyrtemis.outcomes.base import Outcome


@frozen(eq=False)
class Cases:
    """Training rows. Nothing else is given to whatever estimates.

    Rows that share a number in `groups` (one subject, or bootstrap copies of one row) must never
    be split apart.
    """

    x: Table
    y: Outcome | None = None
    weights: Floats | None = None
    groups: Ints | None = None
    has_copies: bool = False
    """Whether `groups` hold only copies of a row, as the caller declared none."""
    times: Column | None = None
    """If declared, no split may train on a later row than one that it is tested on."""
    positions: Ints | None = None
    """Where the rows are in the caller's table, if they were taken from it."""

    @property
    def declared_groups(self) -> Ints | None:
        return None if self.has_copies else self.groups

    @property
    def n_rows(self) -> int:
        return self.x.n_rows

    @property
    def outcome(self) -> Outcome:
        """`y`, for code that cannot do without one."""
        if self.y is None:
            raise DataError("This step needs an outcome. Put it in the table's last column.")
        return self.y

    def with_x(self, x: Table) -> "Cases":
        return evolve(self, x=x)

    def take(self, rows: Ints) -> "Cases":
        """Some rows. Copies of a row become one group."""
        groups = None if self.groups is None else self.groups.take(rows)
        copied = groups is None and _repeats(rows)
        return Cases(
            self.x.take(rows),
            None if self.y is None else self.y.take(rows),
            None if self.weights is None else self.weights.take(rows),
            rows if copied else groups,
            copied or self.has_copies,
            times=None if self.times is None else self.times.take(rows),
            positions=rows if self.positions is None else self.positions.take(rows),
        )

    def aimed(self) -> "Cases":
        """With the outcome that a prediction's `values` aim at. See `Outcome.aim`."""
        y, weights = self.outcome.aim(self.weights)
        return evolve(self, y=y, weights=weights)

    def weighing(self) -> "Cases":
        """The rows of positive weight. No other may shape anything that is estimated."""
        if self.weights is None or self.weights.all():
            return self
        if not self.weights.any():
            raise DataError("Every training row has weight 0. Drop such rows before train().")
        return self.take(np.flatnonzero(self.weights))


def _repeats(rows: Ints) -> bool:
    return bool(np.count_nonzero(rows[1:] <= rows[:-1])) and bool(np.bincount(rows).max() > 1)


def as_weights(weights: Any, frame: pd.DataFrame) -> Floats:
    """Check one weight per row of `frame`: finite, none negative, not all zero."""
    if isinstance(weights, pd.Series) and not weights.index.equals(frame.index):
        raise DataError(
            "weights is a Series on another index than the table's. Align it with "
            "weights.loc[x.index], or pass weights.to_numpy() to match by position."
        )
    column = as_column("weights", weights)
    if column.kind not in NUMERIC:
        raise DataTypeError(f"weights must be numbers, not {column.kind} values.")
    if len(column) != len(frame):
        raise DataError(
            f"weights has {counted(len(column), 'value')} for {counted(len(frame), 'row')}. "
            "Give one weight per row."
        )
    if bad := int((~np.isfinite(column.values) | (column.values < 0)).sum()):
        raise DataError(
            f"weights is missing, infinite or negative in {counted(bad, 'row')}. "
            "Use 0 for a row that should not count."
        )
    if not column.values.any():
        raise DataError("weights is zero in every row. Give some rows a positive weight.")
    return column.values.copy()


def as_times(frame: pd.DataFrame, name: str) -> Column:
    """The column that orders the rows: numbers, or dates, which become seconds."""
    positions_of(frame, [name])
    column = as_column(name, frame[name])
    if column.kind not in NUMERIC | TIMES:
        raise DataTypeError(
            f"The time column {name!r} must hold dates or numbers, not {column.kind} values. "
            f"Convert it, as with pd.to_datetime(x[{name!r}])."
        )
    if bad := int((~np.isfinite(column.values)).sum()):
        raise DataError(
            f"The time column {name!r} is missing or infinite in {counted(bad, 'row')}. "
            "Give every row a time, or drop those rows."
        )
    field = Field(name, Kind.DATETIME if column.kind in TIMES else Kind.DOUBLE)
    return Column(field, column.values * (SECONDS_PER_DAY if column.kind is Kind.DATE else 1))


def as_groups(frame: pd.DataFrame, name: str) -> Ints:
    """Number the distinct values of an id column, in order of first appearance."""
    positions_of(frame, [name])
    try:
        groups, ids = pd.factorize(frame[name])
    except TypeError:
        raise DataTypeError(f"The group column {name!r} must hold one id per row.") from None
    if missing := int((groups < 0).sum()):
        raise DataError(
            f"The group column {name!r} is missing in {counted(missing, 'row')}. "
            "Give every row an id, or drop those rows."
        )
    if ids.dtype.kind == "O" and infer_dtype(np.asarray(ids)) != "string":
        # Joining two files can leave one subject as 7 and as "7".
        return pd.factorize(np.array(list(map(label_of, ids)), dtype=object))[0].take(groups)
    return groups
