"""Gaussian and binomial regression by R's iteratively reweighted least squares."""

import math

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.storage import stored
from pyrtemis.linear.least_squares import R_TOLERANCE, LeastSquares
from pyrtemis.linear.logistic import MAX_ITERATIONS, has_converged, probability
from pyrtemis.linear.matrix import BlockMatrix
from pyrtemis.linear.sandwich import Sandwich
from pyrtemis.linear.scales import weight_unit

_LEAST_MEAN_WEIGHT = 1e-4
"""R's rule for stopping is absolute for a small deviance, so lighter weights would end it early."""


@stored("GLMFit")
@frozen(eq=False)
class GLMFit:
    """What R's `glm` and its `summary` report. Aliased coefficients are NaN."""

    binomial: bool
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
    """If the classes are separated, the direction in which the coefficients grow without end."""
    spreads: Floats | None = None
    """Each column's standard deviation."""
    sandwich: Sandwich | None = None
    """If the rows are in groups, the covariance that allows for it."""

    @property
    def dispersion(self) -> float:
        if self.binomial:
            return 1.0
        return self.deviance / self.df_residual if self.df_residual else math.nan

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
    *,
    binomial: bool,
    groups: Ints | None = None,
) -> GLMFit:
    """Regress `y` (0 or 1 if binomial) on the stored `columns`, of which the first is constant."""
    w = np.ones(len(y)) if weights is None else weights
    unit = 1.0 if weights is None else weight_unit(weights, _LEAST_MEAN_WEIGHT)
    solver = LeastSquares(matrix, columns)
    # R's starting values are no linear predictor, so the first step fits them too.
    mu = (w * y + unit / 2) / (w + unit) if binomial else y
    start = np.log(mu / (1 - mu)) if binomial else y
    deviance = _deviance(y, mu, w, binomial)
    coefficients, eta = np.zeros(len(columns)), np.zeros(len(y))
    for iteration in range(1, MAX_ITERATIONS + 1):
        working = w * mu * (1 - mu) if binomial else w
        score = w * (y - mu)
        if iteration == 1:
            solver.factorize(working, R_TOLERANCE)
            score += working * start
            # The first step has the caller's weights, but for a binomial fit's uneven ones.
            uneven = binomial and weights is not None
            spreads = _spreads(matrix, columns, w) if uneven else solver.spreads()
        elif binomial:
            solver.factorize(working, 0)
        # Solving for the change, not for the coefficients, lets each step mend rounding errors.
        step = solver.solve(score)
        change, direction = solver.matrix.combine(step), solver.in_design(step)
        previous, size, moved = deviance, 1.0, eta + change
        while True:
            mu = probability(moved) if binomial else moved
            deviance = _deviance(y, mu, w, binomial)
            converged = bool(has_converged(deviance / unit, previous / unit))
            if iteration == 1 or not deviance > previous or converged:
                break
            # R takes every step whole. Near separation that can overshoot, and never recover.
            size /= 2
            moved = eta + size * change
        coefficients += size * direction
        eta = moved
        if converged:
            break
    estimates = np.full(len(columns), np.nan)
    estimates[solver.kept] = coefficients[solver.kept]
    n, rank = int(np.count_nonzero(w)), len(solver.kept)
    mean = float(w @ y / w.sum())
    whitening, sandwich = solver.whitening(), None
    root = solver.in_design(whitening)
    if groups is not None:
        sandwich = Sandwich.of(solver.matrix, whitening, root, working, w * (y - mu), groups)
    return GLMFit(
        binomial=binomial,
        coefficients=estimates,
        covariance_root=root,
        deviance=deviance,
        null_deviance=_null_deviance(y, mean, w, binomial),
        aic=2 * rank + _minus_twice_log_likelihood(y, mu, weights, deviance, binomial),
        df_null=n - 1,
        df_residual=n - rank,
        n_iterations=iteration,
        converged=converged,
        divergence=direction if binomial and _is_separated(y, change, w) else None,
        spreads=spreads,
        sandwich=sandwich,
    )


def _spreads(matrix: BlockMatrix, columns: Ints, weights: Floats) -> Floats:
    solver = LeastSquares(matrix, columns)
    solver.factorize(weights, R_TOLERANCE)
    return solver.spreads()


def _deviance(y: Floats, mu: Floats | float, w: Floats, binomial: bool) -> float:
    if binomial:
        return -2 * float(w @ np.log(np.abs(1 - y - mu)))
    return float(w @ np.square(y - mu))


def _null_deviance(y: Floats, mean: float, w: Floats, binomial: bool) -> float:
    return 0.0 if binomial and not 0 < mean < 1 else _deviance(y, mean, w, binomial)


def _minus_twice_log_likelihood(
    y: Floats, mu: Floats, weights: Floats | None, deviance: float, binomial: bool
) -> float:
    if binomial:
        # R takes weights for numbers of trials here, and rounds them.
        return deviance if weights is None else _deviance(y, mu, np.round(weights), binomial)
    logs = np.zeros(len(y)) if weights is None else np.log(weights[weights > 0])
    if deviance == 0:
        return -math.inf
    return len(logs) * (math.log(2 * math.pi * deviance / len(logs)) + 1) + 2 - float(logs.sum())


def _is_separated(y: Floats, change: Floats, w: Floats) -> bool:
    """Whether the last step still moved some cases far towards their class, and none away.

    At a finite optimum the last step is tiny. Along a separating direction each step adds about 1.
    """
    if np.abs(change).max() < 0.5:
        return False
    gains = ((2 * y - 1) * change)[w > 0]
    return bool(gains.max() > 0.5 and gains.min() > -0.05 * gains.max())
