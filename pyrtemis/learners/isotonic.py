"""Isotonic regression: the rising step function of one feature that fits best."""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Array, Floats, Ints


@frozen(eq=False)
class Staircase:
    """The distinct values `x` in order, pooled into steps over which the mean outcome rises."""

    x: Floats
    weight: Floats
    total: Floats
    """The weighted sum of the outcome at each of `x`."""

    @classmethod
    def of(cls, x: Floats, y: Array, weights: Floats | None = None) -> "Staircase":
        distinct, place = np.unique(x, return_inverse=True)
        weights = np.ones(len(x)) if weights is None else weights
        weight, total = (np.bincount(place, each).astype(float) for each in (weights, weights * y))
        return cls(distinct, weight, total)

    def starts(self) -> Ints:
        """The position in `x` at which each step begins."""
        from scipy.optimize import isotonic_regression

        starts: Ints = isotonic_regression(self.total / self.weight, weights=self.weight).blocks
        return starts[:-1]

    def means(self, totals: Floats, starts: Ints) -> Floats:
        """Over each step. As one sum over another, a share of a half is exactly 0.5."""
        return np.add.reduceat(totals, starts) / np.add.reduceat(self.weight, starts)
