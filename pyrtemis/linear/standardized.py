"""A problem of the elastic net on glmnet's scales, and the way back to the caller's."""

import math

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.linear.likelihood import Likelihood

FEW_COLUMNS = 500
"""Below this, glmnet solves least squares from sums of products, with no screening."""


@frozen(eq=False)
class Standardized:
    """`x` has a row for the intercept, and one for each column that varies, at a spread of 1."""

    x: Floats
    places: Ints
    """Where each row's coefficient goes among the caller's."""
    likelihood: Likelihood
    intercepts: Floats
    """Those of the fit with no features."""
    n_cases: int
    centers: Floats
    spreads: Floats
    origin: float = 0.0
    unit: float = 1.0
    """What was taken from a linear outcome, and what it was then divided by."""

    @classmethod
    @np.errstate(divide="ignore")
    def of(cls, columns: Floats, likelihood: Likelihood, *, intercept: bool) -> "Standardized":
        """From a row for each column of the design."""
        weights, n_cases = likelihood.weights, columns.shape[1]
        varies = (columns != columns[:, :1]).any(axis=1)
        centers, spreads = columns @ weights, np.zeros(len(columns))
        places = np.flatnonzero(np.append(True, varies))
        x = np.empty((len(places), n_cases))
        x[0], rest = intercept, x[1:]
        np.subtract(columns if varies.all() else columns[varies], centers[varies, None], out=rest)
        spreads[varies] = np.sqrt(np.einsum("ij,ij,j->i", rest, rest, weights))
        np.divide(rest if intercept else columns[varies], spreads[varies, None], out=rest)
        null = likelihood.null()
        null = np.where(np.isinf(null) | intercept, null, 0)
        problem = cls(x, places, likelihood, null, n_cases, centers * intercept, spreads)
        return problem._of_squares() if likelihood.is_linear else problem

    def _of_squares(self) -> "Standardized":
        """The outcome is standardized too, and many cases give way to a few with the same sums."""
        from scipy.linalg.lapack import dpstrf

        x, weights, origin = self.x, self.likelihood.weights, float(self.intercepts[0])
        y = self.likelihood.y - origin
        y /= (unit := math.sqrt(np.square(y) @ weights) or 1.0)
        if len(x) <= min(len(y) / 2, FEW_COLUMNS):
            x *= (roots := np.sqrt(weights))
            y *= roots
            gram = np.empty((len(x) + 1, len(x) + 1))
            gram[:-1, :-1], gram[-1, :-1], gram[-1, -1] = x @ x.T, x @ y, y @ y
            factor, pivots, rank, _ = dpstrf(gram, lower=1)
            few = np.ascontiguousarray(np.tril(factor)[pivots.argsort(), : max(rank, 1)])
            x, y, weights = few[:-1], few[-1], np.ones(few.shape[1])
        squares = evolve(self.likelihood, y=y, weights=weights)
        return evolve(
            self, x=x, likelihood=squares, intercepts=np.zeros(1), origin=origin, unit=unit
        )

    def in_place(self, coefficients: Floats) -> Floats:
        """Coefficients of the rows of `x`, in the caller's order, with 0 for a constant column."""
        result = np.zeros((len(coefficients), 1 + len(self.spreads)))
        result[:, self.places] = coefficients
        return result

    def unscaled(self, placed: Floats) -> Floats:
        """One or more results of `in_place`, on the caller's scales."""
        result = placed * self.unit
        intercepts, slopes = result[..., 0], result[..., 1:]
        np.divide(slopes, self.spreads, out=slopes, where=self.spreads > 0)
        intercepts += self.origin - slopes @ self.centers
        if len(self.intercepts) > 1:
            intercepts -= intercepts[..., np.isfinite(self.intercepts)].mean(axis=-1, keepdims=True)
        return result
