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


@frozen(eq=False)
class _Position:
    eta: Floats
    mu: Floats
    deviance: float
    is_linear: bool = True
    """Whether `mu` follows from `eta`. R's starting values are no linear predictor."""


@frozen(eq=False)
class _Reweighting:
    y: Floats
    w: Floats
    unit: float
    family: Family

    def at(self, eta: Floats, mu: Floats, *, is_linear: bool = True) -> _Position:
        return _Position(eta, mu, self.family.deviance(self.y, mu, self.w), is_linear)

    def start_of_r(self, offset: Floats | None) -> _Position:
        eta = np.zeros(len(self.y)) if offset is None else offset
        return self.at(eta, self.family.start(self.y, self.w, self.unit), is_linear=False)

    def null_of_classes(self) -> _Position:
        n, odds = len(self.y), (self.w @ self.y) / (self.w @ (1 - self.y))
        return self.at(np.full(n, math.log(odds)), np.full(n, odds / (1 + odds)))

    def equations(self, now: _Position, *, by_newton: bool) -> tuple[Floats, Floats]:
        """The weights and scores of the next step.

        Solving for the change, not for the coefficients, lets each step mend rounding errors.
        """
        y, w, family, mu = self.y, self.w, self.family, now.mu
        if by_newton:
            return family.newton(y, mu, w)
        working, scores = family.working_weights(mu, w), family.scores(y, mu, w)
        if not now.is_linear:
            scores += working * (family.link(mu) - now.eta)
        return working, scores

    def advance(self, now: _Position, change: Floats) -> tuple[_Position, float, bool]:
        """Where a step leads, the share of it that was taken, and whether the fit has converged.

        R takes every step whole. Near separation that can overshoot, and never recover.
        """
        size = 1.0
        while True:
            reached = self.at(eta := now.eta + change, self.family.mean(eta))
            converged = bool(has_converged(reached.deviance / self.unit, now.deviance / self.unit))
            if converged or not (now.is_linear and reached.deviance > now.deviance):
                return reached, size, converged
            change, size = change / 2, size / 2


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
    problem, coefficients = _Reweighting(y, w, unit, family), np.zeros(len(solver.original))
    is_large = family.is_reweighted and is_worth_roughness(solver.matrix)
    rough = rough_solver(solver.matrix, solver.original) if is_large else None
    # Only the covariance depends on R's path. From the null model, a weak fit has half the way.
    if is_large and not exact and family is BINOMIAL and 0 < y.sum() < len(y):
        now = problem.null_of_classes()
        coefficients[0] = now.eta[0]
    else:
        now = problem.start_of_r(offset)
    number, converged = 0, False
    while not converged and number < MAX_ITERATIONS + family.n_newton_steps:
        working, scores = problem.equations(now, by_newton=number >= MAX_ITERATIONS)
        step = None
        if rough and number < _MOST_ROUGH_STEPS:
            least = unit * least_gain(now.deviance / unit)
            step = rough.solve(working, scores, least, final=not exact)
        if step is None:
            rough = None
            solver.factorize(working, R_TOLERANCE * (number == 0), scores)
            step = solver.solve()
        if number == 0:
            spreads = rough.spreads if rough else solver.spreads()
        reached, size, converged = problem.advance(now, change := solver.matrix.combine(step))
        if rough and converged and exact:
            rough, converged = None, False
            continue
        coefficients += size * (direction := solver.in_design(step))
        number, now = number + 1, reached
        if rough and not converged:
            del change  # The rough copy leaves little memory to spare.
    if number > MAX_ITERATIONS:  # The covariance is still R's.
        solver.factorize(working := family.working_weights(now.mu, w), 0)
    return LastStep(
        coefficients=coefficients,
        mu=now.mu,
        deviance=now.deviance,
        number=number,
        converged=converged,
        is_exact=not rough,
        working=working,
        divergence=direction if family.diverges(y, change, w) else None,
        spreads=spreads,
    )
