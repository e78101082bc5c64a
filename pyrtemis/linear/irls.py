"""R's iteratively reweighted least squares: its starting values, steps and rule for stopping."""

import math

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Floats
from pyrtemis.linear.family import BINOMIAL, Family
from pyrtemis.linear.least_squares import R_TOLERANCE, LeastSquares
from pyrtemis.linear.logistic import MAX_ITERATIONS, has_converged, least_gain
from pyrtemis.linear.rough import is_worth_roughness, rough_solver

_MOST_ROUGH_STEPS = 5


@frozen(eq=False)
class LastStep:
    """Where a fit ended, and how."""

    coefficients: Floats
    mu: Floats
    deviance: float
    number: int
    converged: bool
    is_exact: bool
    """Whether the solver holds its factor."""
    working: Floats
    divergence: Floats | None
    """Its direction, if the coefficients would go on along it without end."""
    spreads: Floats
    """Each column's standard deviation, under the weights of the first step."""


def iterate(
    solver: LeastSquares,
    y: Floats,
    w: Floats,
    unit: float,
    family: Family,
    offset: Floats | None,
    *,
    exact: bool,
) -> LastStep:
    """A case of weight `unit` counts as one. With `exact`, the last step gives R's covariance."""
    is_large = family.is_reweighted and is_worth_roughness(solver.matrix)
    rough = rough_solver(solver.matrix, solver.original) if is_large else None
    coefficients = np.zeros(len(solver.original))
    eta = np.zeros(len(y)) if offset is None else offset
    # Only the covariance depends on R's path. From the null model, a weak fit has half the way.
    if has_eta := is_large and not exact and family is BINOMIAL and 0 < y.sum() < len(y):
        odds = (w @ y) / (w @ (1 - y))
        coefficients[0] = eta[:] = math.log(odds)
    mu = np.full(len(y), odds / (1 + odds)) if has_eta else family.start(y, w, unit)
    deviance, number, converged = family.deviance(y, mu, w), 0, False
    while not converged and number < MAX_ITERATIONS + family.n_newton_steps:
        if number < MAX_ITERATIONS:
            working, scores = family.working_weights(mu, w), family.scores(y, mu, w)
        else:
            working, scores = family.newton(y, mu, w)
        if not has_eta:
            # R's starting values are no linear predictor, so the first step fits them too.
            scores += working * (family.link(mu) - eta)
        # Solving for the change, not for the coefficients, lets each step mend rounding errors.
        step = None
        if rough and number < _MOST_ROUGH_STEPS:
            step = rough.solve(working, scores, unit * least_gain(deviance / unit), final=not exact)
        if step is None:
            rough = None
            solver.factorize(working, R_TOLERANCE * (number == 0), scores)
            step = solver.solve()
        if number == 0:
            spreads = rough.spreads if rough else solver.spreads()
        change, size = solver.matrix.combine(step), 1.0
        while True:
            fitted = family.mean(moved := eta + change)
            reached = family.deviance(y, fitted, w)
            converged = bool(has_converged(reached / unit, deviance / unit))
            if converged or not (has_eta and reached > deviance):
                break
            # R takes every step whole. Near separation that can overshoot, and never recover.
            change, size = change / 2, size / 2
        if rough and converged and exact:
            rough, converged = None, False
            continue
        coefficients += size * (direction := solver.in_design(step))
        number, eta, mu, deviance, has_eta = number + 1, moved, fitted, reached, True
        if rough and not converged:
            del change  # The rough copy leaves little memory to spare.
    if number > MAX_ITERATIONS:  # The covariance is still R's.
        solver.factorize(working := family.working_weights(mu, w), 0)
    divergence = direction if family.diverges(y, change / size, w) else None
    return LastStep(
        coefficients, mu, deviance, number, converged, not rough, working, divergence, spreads
    )
