"""Features as trees take them: one column each, with a factor as the position of its level."""

import numpy as np
import pandas as pd
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats
from pyrtemis.core.storage import stored
from pyrtemis.data.columns import LABELLED, Column, Kind
from pyrtemis.data.table import Table
from pyrtemis.linear.design import Levels
from pyrtemis.outcomes.cases import Cases

_LARGEST = 1e30
"""Beyond every threshold, yet small enough for scikit-learn to add up a column in float32."""


@stored("LevelPositions")
@frozen(eq=False)
class Positions:
    """A number for each training level of a factor. A missing or unseen level gets NaN."""

    levels: Levels
    positions: Floats

    @classmethod
    def learn(cls, column: Column, cases: Cases, by_outcome: bool) -> "Positions":
        levels = Levels.learn(column, cases.weights)
        in_order = cls(levels, np.arange(float(len(levels.field.levels))))
        if not by_outcome or column.kind is Kind.ORDERED or len(in_order.positions) < 3:
            return in_order
        order = _outcome_scores(in_order.of(column), cases).argsort(kind="stable")
        return cls(levels, order.argsort().astype(np.float64))

    def of(self, column: Column) -> Floats:
        return np.append(self.positions, np.nan).take(self.levels.codes(column, "missing"))


def _outcome_scores(codes: Floats, cases: Cases) -> Floats:
    """Each level's mean outcome: the best split of a factor is a cut in that order.

    With more than two classes it is the first principal component of the levels' class shares
    (Coppersmith, Hong and Hosking, 1999), as in ranger.
    """
    known = ~np.isnan(codes)
    levels, y = codes[known].astype(np.intp), cases.outcome.values[known]
    weights = np.ones(len(y)) if cases.weights is None else cases.weights[known]
    totals = np.bincount(levels, weights)
    if len(cases.outcome.levels) < 3:
        return np.bincount(levels, weights * y) / totals
    counts = np.zeros((len(totals), len(cases.outcome.levels)))
    np.add.at(counts, (levels, y), weights)
    shares = counts / totals[:, None] - counts.sum(axis=0) / totals.sum()
    scores: Floats = shares @ np.linalg.eigh(shares.T * totals @ shares)[1][:, -1]
    return scores


@stored("OrdinalCoding")
@frozen(eq=False)
class Ordinal:
    """Every feature as one column of doubles."""

    names: tuple[str, ...]
    factors: dict[str, Positions]

    @classmethod
    def learn(cls, cases: Cases, *, by_outcome: bool = False) -> "Ordinal":
        factors = cases.x.of_kind(LABELLED)
        learned = {column.name: Positions.learn(column, cases, by_outcome) for column in factors}
        return cls(cases.x.names, learned)

    def matrix(self, x: Table) -> Floats:
        """One row per feature."""
        matrix = np.empty((len(self.names), x.n_rows))
        for row, column in zip(matrix, x, strict=True):
            factor = self.factors.get(column.name)
            row[:] = column.values if factor is None else factor.of(column)
        return matrix

    def by_feature(self, values: Array, measure: str) -> "pd.Series[float]":
        return pd.Series(values, list(self.names), dtype=float, name=measure, copy=True)


@stored("NarrowedCoding")
@frozen(eq=False)
class Narrowed:
    """`Ordinal` features in float32, which is all that scikit-learn's trees read.

    Those trees also take values within 1e-7 as equal. So each feature is centred on its middle
    distinct value, and measured in the power of two nearest the usual gap between its values.
    """

    ordinal: Ordinal
    center: Floats
    unit: Floats

    @classmethod
    def learn(cls, cases: Cases, *, by_outcome: bool) -> tuple["Narrowed", Array]:
        """The coding, and the training rows in it."""
        ordinal = Ordinal.learn(cases, by_outcome=by_outcome)
        matrix = ordinal.matrix(cases.x)
        center, unit = np.array([_center_and_unit(values) for values in matrix]).T
        coding = cls(ordinal, center, unit)
        return coding, coding._rows(matrix)

    def rows(self, x: Table) -> Array:
        return self._rows(self.ordinal.matrix(x))

    def _rows(self, matrix: Floats) -> Array:
        with np.errstate(over="ignore"):
            rows: Floats = (matrix.T - self.center) / self.unit
        return rows.clip(-_LARGEST, _LARGEST, out=rows).astype(np.float32)


def _center_and_unit(values: Floats) -> tuple[float, float]:
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < 2:
        return distinct.sum(), 1.0
    gaps = np.sort(np.diff(distinct))
    return distinct[len(distinct) // 2], 2 ** np.round(np.log2(gaps[(len(gaps) - 1) // 2]))
