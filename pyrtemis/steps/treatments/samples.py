"""The rows that one fit learns from, and their sums by level."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.errors import FitError
from pyrtemis.core.kish import effective_weight
from pyrtemis.linear.one_variable import Points
from pyrtemis.outcomes.cases import Cases


class Tally(NamedTuple):
    """Sums over the rows at each level. The last axis is the level's."""

    weight: Floats
    totals: Floats
    """The weighted sum of each response; the first axis is the response's."""

    def points(self, x: Floats, response: int) -> Points:
        """The levels that have rows, at the values `x`."""
        seen = np.flatnonzero(self.weight > 0)
        return Points(x.take(seen), self.weight.take(seen), self.totals[response].take(seen))

    def flag_points(self, flagged: Bools | int, response: int) -> Points:
        """The two points of a 0/1 variable that is 1 at some levels, or at one."""
        weight, total = self.weight[flagged].sum(), self.totals[response][flagged].sum()
        rest = self.weight.sum() - weight, self.totals[response].sum() - total
        return Points(*np.array([(0, 1), (rest[0], weight), (rest[1], total)]))


@frozen(eq=False)
class FitRows:
    """Rows of positive weight, with their outcome as responses.

    A numeric outcome is one response, and each coded class is a 0/1 response.
    """

    rows: Ints
    weights: Floats
    responses: Floats
    """One row per response. A numeric outcome is centred, so that an offset costs no digits."""
    center: float
    binary: bool

    @classmethod
    def of(cls, cases: Cases, classes: tuple[int, ...], rows: Ints) -> "FitRows":
        weights = np.ones(len(rows)) if cases.weights is None else cases.weights.take(rows)
        if not (counts := weights > 0).all():
            rows, weights = rows[counts], weights[counts]
        if not len(rows):
            raise FitError(
                "A fold has no training row of positive weight. Give more rows a weight."
            )
        if cases.y is None:
            return cls(rows, weights, np.empty((0, len(rows))), 0.0, False)
        y = cases.y.values.take(rows)
        if classes:
            return cls(rows, weights, (y == np.array(classes)[:, None]).astype(float), 0.0, True)
        center = float(np.average(y, weights=weights))
        return cls(rows, weights, y[None] - center, center, False)

    @cached_property
    def totals(self) -> Floats:
        """Each response times the weights."""
        return self.responses * self.weights

    @cached_property
    def mass(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def row_weight(self) -> float:
        """The weight of one row of Kish's effective sample."""
        return effective_weight(self.weights)

    @cached_property
    def means(self) -> Floats:
        means: Floats = self.totals.sum(axis=1) / self.mass
        return means

    @cached_property
    def squares(self) -> Floats:
        """Each response's weighted sum of squares about its mean."""
        return (self.responses - self.means[:, None]) ** 2 @ self.weights

    def test_unit(self, response: int) -> float:
        """`row_weight`, allowing for heavy rows that vary less, as a case-control study's do."""
        squares = np.square(self.responses[response] - self.means[response]) * self.weights
        return float(np.average(self.weights, weights=squares)) if squares.any() else 1.0

    def pick(self, values: Array) -> Array:
        """This sample's part of one value per row of the table."""
        return values.take(self.rows)

    def outcome(self, response: int | None) -> Array:
        """A response as a caller's function is given it: numbers, or True for the class."""
        y = np.zeros(len(self.rows)) if response is None else self.responses[response] + self.center
        return y > 0 if self.binary else y

    def tally(self, levels: Ints, n_levels: int) -> Tally:
        """Sums by level, given the level of each of this sample's rows."""
        sums = np.empty((1 + len(self.totals), n_levels))
        for row, part in enumerate([self.weights, *self.totals]):
            sums[row] = np.bincount(levels, part, n_levels)
        return Tally(sums[0], sums[1:])
