"""A generalized linear model's fit, with all that R reports of it."""

import math

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.linear.family import BINOMIAL, FAMILIES, Family, LogLinear
from pyrtemis.linear.irls import iterate
from pyrtemis.linear.least_squares import R_TOLERANCE, LeastSquares
from pyrtemis.linear.matrix import BlockMatrix
from pyrtemis.linear.precisions import Precisions
from pyrtemis.linear.sandwich import Dependence, Sandwich
from pyrtemis.linear.scales import weight_unit

_LEAST_MEAN_WEIGHT = 1e-4
"""R's rule for stopping is absolute for a small deviance, so lighter weights would end it early."""
_FAR = 1e6


@stored("GLMFit")
@frozen(eq=False)
class GLMFit:
    """What R's `glm` and its `summary` report. Aliased coefficients are NaN."""

    family: str
    coefficients: Floats
    covariance_root: Floats
    """R such that `dispersion` times R'R is the coefficients' covariance."""
    deviance: float
    null_deviance: float
    aic: float
    df_null: int
    df_residual: int
    n_iterations: int
    converged: bool
    divergence: Floats | None
    """Under separation, or a rate of 0, the direction in which coefficients grow without end."""
    spreads: Floats | None = None
    """Each column's standard deviation."""
    sandwich: Sandwich | None = None
    """If the rows are in groups or in time order, the covariance that allows for it."""
    pearson: float = math.nan
    """Under a log link, the sum of squared Pearson residuals."""
    pearson_sd: float = math.nan
    """Its standard deviation, if the outcome is Poisson."""

    @property
    def dispersion(self) -> float:
        if not FAMILIES[self.family].has_dispersion:
            return 1.0
        squares = self.deviance if FAMILIES[self.family].is_linear else self.pearson
        return squares / self.df_residual if self.df_residual else math.nan

    def standard_errors(self, spread: Floats) -> Floats:
        """Of each combination c of the coefficients, given `covariance_root @ c` as a column."""
        if self.sandwich is not None:
            return np.sqrt(self.sandwich.variances(spread))
        errors: Floats = np.sqrt(self.dispersion * np.square(spread).sum(axis=0))
        return errors


def fit_glm(
    matrix: BlockMatrix,
    columns: Ints,
    y: Floats,
    weights: Floats | None,
    family: Family,
    groups: Dependence | Precisions | None = None,
    offset: Floats | None = None,
    *,
    errors: bool = True,
) -> GLMFit:
    """Regress `y` on the stored `columns`, of which the first is constant.

    An `offset` needs a log link. Without `errors`, what only a summary shows may be left out.
    """
    w = np.ones(len(y)) if weights is None else weights
    unit = 1.0 if weights is None else weight_unit(weights, _LEAST_MEAN_WEIGHT)
    solver = LeastSquares(matrix, columns)
    last = iterate(solver, y, w, unit, family, offset, exact=errors)
    mu, working, divergence = last.mu, last.working, last.divergence
    # The first step has the caller's weights, but for a Poisson or weighted binomial fit.
    uneven = family.is_reweighted and (weights is not None or isinstance(family, LogLinear))
    spreads = _spreads(matrix, columns, w) if uneven and errors else last.spreads
    estimates = np.full(len(columns), np.nan)
    estimates[solver.kept] = last.coefficients[solver.kept]
    n, rank = int(np.count_nonzero(w)), len(solver.kept)
    pearson = pearson_sd = math.nan
    if isinstance(family, LogLinear):
        # As in R, the weights are those of the last step.
        pearson = float(working @ np.square(y / mu - 1))
        pearson_sd = math.sqrt(np.square(w) @ (2 + 1 / mu))
    whitening = solver.whitening() if last.is_exact else np.empty((0, matrix.n_stored))
    root, sandwich = solver.in_design(whitening), None
    if isinstance(groups, Precisions):
        groups = groups.judged(np.sqrt(working) * (y - mu if family.is_linear else y / mu - 1))
    if groups is not None:
        scores = working * (y / mu - 1) if isinstance(family, LogLinear) else w * (y - mu)
        sandwich = Sandwich.of(solver.matrix, whitening, root, working, scores, groups)
    if divergence is None and family is BINOMIAL and last.is_exact:
        divergence = _exhausted_direction(solver.matrix, whitening, root, spreads, working, w)
    return GLMFit(
        family=family.name,
        coefficients=estimates,
        covariance_root=root,
        deviance=last.deviance,
        null_deviance=_null_deviance(y, w, family, offset) if errors else math.nan,
        aic=2 * rank + family.minus_twice_log_likelihood(y, mu, weights, last.deviance),
        df_null=n - 1,
        df_residual=n - rank,
        n_iterations=last.number,
        converged=last.converged,
        divergence=divergence,
        spreads=spreads if errors else None,
        sandwich=sandwich,
        pearson=pearson,
        pearson_sd=pearson_sd,
    )


def _exhausted_direction(
    matrix: BlockMatrix,
    whitening: Floats,
    root: Floats,
    spreads: Floats,
    working: Floats,
    w: Floats,
) -> Floats | None:
    """One whose rows all have risks of 0 or 1, so that it has gone as far as it can."""
    far = _FAR / math.sqrt(w.sum() / len(w))
    # No row lies further along a whitened direction than one over the root of its working weight.
    if working.min() * far**2 >= 1:
        return None
    loosest = (np.abs(root) @ spreads).argmax()
    return root[loosest] if np.abs(matrix.combine(whitening[loosest])).max() > far else None


def _null_deviance(y: Floats, w: Floats, family: Family, offset: Floats | None) -> float:
    """That of the intercept alone."""
    if offset is None:
        return family.deviance(y, float(w.dot(y) / w.sum()), w)
    exposure = family.mean(offset)
    rate = float(np.average(y / exposure, weights=family.working_weights(exposure, w)))
    return family.deviance(y, exposure * rate, w)


def _spreads(matrix: BlockMatrix, columns: Ints, weights: Floats) -> Floats:
    solver = LeastSquares(matrix, columns)
    solver.factorize(weights, R_TOLERANCE)
    return solver.spreads()
