"""The rows that a step or learner is fitted on, with their outcome, weights and groups."""

from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from pandas.api.types import infer_dtype

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.errors import DataError, DataTypeError, counted
from pyrtemis.data.columns import DISCRETE, NUMERIC, Column, Field, Kind
from pyrtemis.data.dtypes import as_column, label_of
from pyrtemis.data.frames import positions_of
from pyrtemis.data.limits import MAX_MAGNITUDE
from pyrtemis.data.table import Table


@frozen(eq=False)
class Cases:
    """Training rows. Nothing else is given to whatever estimates.

    `y` is a double column (regression), or a factor whose second level is the positive class;
    it has no missing value, but a class may have no row here. Rows that share a number in
    `groups` (one subject, or bootstrap copies of one row) must never be split apart.
    `seed` is the execution seed followed by the position of each enclosing resample.
    """

    x: Table
    y: Column | None = None
    weights: Floats | None = None
    groups: Ints | None = None
    seed: tuple[int, ...] = (0,)

    @property
    def n_rows(self) -> int:
        return self.x.n_rows

    @property
    def outcome(self) -> Column:
        """`y`, for code that cannot do without one."""
        if self.y is None:
            raise DataError("This step needs an outcome. Put it in the table's last column.")
        return self.y

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 for regression."""
        return len(self.outcome.levels)

    def check_weighted(self) -> None:
        """A resample can be left with only the rows that do not count."""
        if self.weights is not None and not self.weights.any():
            raise DataError("Every training row has weight 0. Drop such rows before train().")

    def seed_for(self, purpose: str) -> int:
        """A seed, valid in R and elsewhere, for one random step on these rows."""
        entropy = [len(self.seed), *self.seed, *purpose.encode()]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)

    def with_x(self, x: Table) -> "Cases":
        return Cases(x, self.y, self.weights, self.groups, self.seed)

    def take(self, rows: Ints, position: int) -> "Cases":
        """The training rows of the resample at `position`. Copies of a row become one group."""
        groups = None if self.groups is None else self.groups.take(rows)
        if groups is None and _repeats(rows):
            groups = rows
        return Cases(
            self.x.take(rows),
            None if self.y is None else self.y.take(rows),
            None if self.weights is None else self.weights.take(rows),
            groups,
            (*self.seed, position),
        )


def _repeats(rows: Ints) -> bool:
    return not (rows[1:] > rows[:-1]).all() and len(np.unique(rows)) < len(rows)


def as_outcome(column: Column) -> Column:
    """A column as an outcome: doubles, or a factor with the classes that occur."""
    if column.kind not in NUMERIC | DISCRETE:
        raise DataTypeError(
            f"The outcome {column.name!r} is of type {column.kind}, but must hold numbers or "
            "classes. The outcome is the last column; move another there with set_outcome()."
        )
    numeric = column.kind in NUMERIC
    if bad := int((~np.isfinite(column.values) if numeric else column.is_missing()).sum()):
        raise DataError(
            f"The outcome {column.name!r} is missing{' or infinite' if numeric else ''} in "
            f"{counted(bad, 'row')}. "
            f"Drop those rows first, for example with x.dropna(subset=[{column.name!r}])."
        )
    if numeric:
        _check_squares(column)
        return Column(Field(column.name), column.values.copy())
    factor = column.as_factor().drop_unused()
    return Column(evolve(factor.field, kind=Kind.FACTOR), factor.values)


def _check_squares(y: Column) -> None:
    size = np.abs(y.values).max(initial=0)
    if size and not 1 / MAX_MAGNITUDE <= size <= MAX_MAGNITUDE:
        raise DataError(
            f"The outcome {y.name!r} reaches {size:.3g}, which is too far from 1 to be squared. "
            "Multiply it by a constant."
        )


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
