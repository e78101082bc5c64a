"""R's `glmnet()`: Newton steps on a `Likelihood`, each solved by coordinate descent.

Only a working set of columns is swept. It is screened by the strong rule of Tibshirani and others
(2012), "Strong rules for discarding predictors in lasso-type problems", JRSS B 74(2), and any
column that the rule wrongly left out joins afterwards.
"""

import math
from collections.abc import Iterator

import numpy as np

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.errors import FitError
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.linear.descent import Quadratic
from pyrtemis.linear.standardized import FEW_COLUMNS, Standardized

# glmnet's own values.
USUAL_THRESH, _LEAST_ALPHA = 1e-7, 1e-3
_LEAST_GAIN, _MOST_EXPLAINED = 1e-5, 0.999

_LAMBDAS_AT_ONCE = 8
_MOST_STEPS, _MOST_SHORT_STEPS = 100, 10_000
_CELLS_WORTH_SCREENING = 50_000
_WILD_STEP = 1e4
"""A step of this many null deviances shows that the fit has run away."""
_SHORT_STEP = 4.0
"""After that, no step moves a case's linear predictor further than this."""
_SLACK = 0.2
"""Along a path, a Hessian serves until this share of the cases' curvature has shifted."""
_LAST_STEP = 1000
"""Along a path, a Newton step of this many tolerances needs no other to confirm it."""


class ElasticNet:
    """glmnet's arguments, and the latest solution, from which the next lambda starts.

    It takes `problem` for its own, and swaps the rows there so that the working set comes first.
    """

    def __init__(
        self,
        problem: Standardized,
        penalty_factor: Floats,
        *,
        alpha: float = 1.0,
        standardize: bool = True,
        thresh: float = USUAL_THRESH,
    ) -> None:
        self._problem, self._alpha, self._likelihood = problem, alpha, problem.likelihood
        factors = penalty_factor * len(penalty_factor) / (penalty_factor.sum() or 1)
        scales = 1 if standardize else np.append(1, problem.spreads)[problem.places]
        whole = np.append(0, factors)[problem.places] / scales / problem.unit
        # For a lambda of 1: the lasso's, the ridge's, and the lasso's if `alpha` were 1.
        self._penalties = np.array([alpha * whole, (1 - alpha) * whole / scales, whole])
        x, intercepts = problem.x, problem.intercepts
        self._coefficients = np.zeros((len(intercepts), len(x)))
        self._coefficients[:, 0] = intercepts
        self._eta = np.repeat(intercepts[:, None], x.shape[1], axis=1)
        with np.errstate(all="ignore"):
            self._null_deviance = self._likelihood.deviance(self._eta)
        self._tolerance = thresh * self._null_deviance / (1 if self._likelihood.is_linear else 2)
        is_open = np.isfinite(intercepts) & (self._null_deviance > 0)
        self._outputs: list[int] = np.flatnonzero(is_open).tolist()
        self._quadratics: dict[int, Quadratic] = {}
        self._derivatives: dict[int, tuple[Floats, Floats]] = {}
        self._joined = np.full(len(x), -1, np.intp)
        # The working set, in the design's order but with the intercept last.
        self._order = np.zeros(1, np.intp)
        # For each column outside it, the size of its gradient.
        self._pulls = np.zeros(len(x) - 1)

    @np.errstate(all="ignore")
    def fit(self, lambda_: float) -> Floats:
        """glmnet's coefficients at one lambda: a row for each predictor, the intercept first."""
        self._measure_pulls()
        unscreened = self._likelihood.is_linear and len(self._problem.spreads) < FEW_COLUMNS
        self._admit(self._pulled(2 * lambda_) | unscreened)
        if not self._solve(lambda_, exact=True):
            raise _failure()
        return self._problem.unscaled(self._problem.in_place(self._coefficients))

    @np.errstate(all="ignore")
    def lambdas(self, n_lambdas: int) -> Floats:
        """glmnet's sequence, from the least lambda that holds every penalized slope at 0."""
        if self._admit(self._penalties[2, 1:] == 0) and not self._newton(0, exact=True):
            raise _failure()
        self._measure_pulls()
        ratios = self._pulls / self._penalties[2, len(self._order) :]
        first = float(ratios.max(initial=0)) / max(self._alpha, _LEAST_ALPHA)
        last = 0.01 if self._problem.n_cases < len(self._problem.spreads) else 1e-4
        lambdas: Floats = first * last ** np.linspace(0, 1, n_lambdas if first else 1)
        return lambdas

    def path(self, lambdas: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """A few of the falling `lambdas` at a time, while the deviance falls.

        With them come their fits, and the first linear predictor of each for the problem's cases.
        """
        self._admit(np.full(len(self._pulls), self._problem.x.size < _CELLS_WORTH_SCREENING))
        previous, explained = lambdas[0], 0.0
        for start in range(0, len(lambdas), _LAMBDAS_AT_ONCE):
            some, fits = lambdas[start : start + _LAMBDAS_AT_ONCE], []
            etas = np.empty((len(some), self._eta.shape[1]))
            with np.errstate(all="ignore"):
                for i, lambda_ in enumerate(some.tolist()):
                    if len(self._pulls):
                        self._admit(self._pulled(2 * lambda_ - previous))
                    if not self._solve(lambda_, exact=False):
                        return _give_up(has_fits=start > 0)
                    previous = lambda_
                    fits.append(self._problem.in_place(self._coefficients))
                    etas[i] = self._eta[0]
                left = self._likelihood.deviance(self._eta) / (self._null_deviance or 1)
            yield some, self._problem.unscaled(np.array(fits)), etas
            gain, explained = (1 - left - explained) / len(some), 1 - left
            if gain < _LEAST_GAIN * explained or explained > _MOST_EXPLAINED:
                break
        return None

    def _solve(self, lambda_: float, *, exact: bool) -> bool:
        """Minimize, and return whether that worked. If `exact`, take the steps that glmnet does."""
        while self._newton(lambda_, exact=exact):
            if not len(self._pulls):
                return True
            self._measure_pulls()
            if not self._admit(self._pulled(lambda_)):
                return True
        return False

    def _newton(self, lambda_: float, *, exact: bool) -> bool:
        """Minimize over the working set."""
        x, penalties = self._problem.x[: len(self._order)], lambda_ * self._penalties
        start = self._coefficients[:, : len(x)].copy()
        if self._take_steps(x, penalties, exact=exact, halving=False):
            return True
        # Whole steps, as glmnet takes them, can overshoot and never recover.
        self._coefficients[:, : len(x)] = start
        for k in self._outputs:
            self._update(k, x)
        return self._take_steps(x, penalties, exact=True, halving=True)

    def _take_steps(self, x: Floats, penalties: Floats, *, exact: bool, halving: bool) -> bool:
        """Step for one linear predictor at a time, until none moves."""
        slack, last_step = (0.0, 1) if exact else (_SLACK, _LAST_STEP)
        has_classes = len(self._outputs) > 1
        lowest = math.inf
        for step in range(1, 1 + (_MOST_SHORT_STEPS if has_classes or halving else _MOST_STEPS)):
            if not halving and step % _MOST_STEPS == 0:
                # Whole steps can also go round in a circle.
                if not (objective := self._objective(penalties)) < lowest:
                    return False
                lowest = objective
            moved = False
            for k in self._outputs:
                (score, curvature), own = self._derivatives_of(k), self._coefficients[k]
                before = own.copy() if halving else None
                size = self._quadratic(k, curvature, slack).descend(
                    x, score, own, penalties, self._order, self._joined, self._tolerance
                )
                if not size < (math.inf if halving else _WILD_STEP * self._null_deviance):
                    return False
                if before is None:
                    self._update(k, x)
                else:
                    self._shorten(k, x, before, penalties)
                moved |= size >= last_step * self._tolerance
            if has_classes:
                self._recenter(x)
            if not moved or self._likelihood.is_linear:
                return True
            slack /= 2
        return False

    def _shorten(self, k: int, x: Floats, before: Floats, penalties: Floats) -> None:
        """Take a part of the step from `before` that is short, and lowers the objective."""
        own = self._coefficients[k]
        step, own[:] = own - before, before
        step /= max(np.abs(step[: len(x)] @ x).max() / _SHORT_STEP, 1)
        highest = self._objective(penalties) + self._tolerance
        for halvings in range(_MOST_STEPS):
            own[:] = before + step / 2**halvings
            self._update(k, x)
            if self._objective(penalties) <= highest:
                break

    def _update(self, k: int, x: Floats) -> None:
        np.dot(self._coefficients[k, : len(x)], x, out=self._eta[k])
        self._derivatives.clear()

    def _objective(self, penalties: Floats) -> float:
        slopes, (lasso, ridge, _) = self._coefficients[:, 1:], penalties[:, 1:]
        penalty = (np.abs(slopes) @ lasso + np.square(slopes) @ ridge / 2).sum()
        return self._likelihood.deviance(self._eta) / 2 + float(penalty)

    def _derivatives_of(self, k: int) -> tuple[Floats, Floats]:
        if k not in self._derivatives:
            self._derivatives[k] = self._likelihood.derivatives(self._eta, k)
        return self._derivatives[k]

    def _quadratic(self, k: int, curvature: Floats, slack: float) -> Quadratic:
        """An old Hessian changes the steps, but not where they end."""
        if (old := self._quadratics.get(k)) is None or not old.serves(curvature, slack):
            self._quadratics[k] = Quadratic(curvature)
        return self._quadratics[k]

    def _recenter(self, x: Floats) -> None:
        """Shift each column's coefficients, which changes no probability, to the least penalty."""
        own = self._coefficients[self._outputs, : len(x)]
        lasso, ridge, _ = self._penalties[:, : len(x)]
        n, shift = len(own), own.sum(axis=0) / len(own)
        if self._alpha < 1:
            # The minimum is at a coefficient, or where the penalty between two of them is flat.
            own = np.vstack([own, shift + np.linspace(-1, 1, n + 1)[:, None] * (lasso / ridge)])
        own.sort(axis=0)
        shift = np.where(lasso > 0, (own[len(own) // 2] + own[(len(own) - 1) // 2]) / 2, shift)
        self._coefficients[self._outputs, : len(x)] -= shift
        self._eta -= shift @ x

    def _measure_pulls(self) -> None:
        rest = self._problem.x[len(self._order) :]
        self._pulls[:] = 0
        for k in self._outputs:
            np.maximum(self._pulls, np.abs(rest @ self._derivatives_of(k)[0]), out=self._pulls)

    def _pulled(self, lambda_: float) -> Bools:
        limits: Floats = lambda_ * self._penalties[0, len(self._order) :]
        return self._pulls > limits

    def _admit(self, chosen: Bools) -> bool:
        """Add some of the other columns to the working set. False if there were none."""
        if not (n_new := np.count_nonzero(chosen)):
            return False
        start, places = len(self._order), self._problem.places
        early, late = (~chosen[:n_new]).nonzero()[0], n_new + chosen[n_new:].nonzero()[0]
        here, there = np.concatenate([early, late]), np.concatenate([late, early])
        for each in self._problem.x[start:], places[start:], self._penalties.T[start:], self._pulls:
            each[here] = each[there]
        self._pulls = self._pulls[n_new:]
        self._order = np.append(1 + places[1 : start + n_new].argsort(), 0)
        return True


def _give_up(*, has_fits: bool) -> None:
    if not has_fits:
        raise _failure()
    warn(
        FitWarning,
        "GLMNET did not converge at its smallest lambdas, so only larger ones were tried. "
        "Lower alpha, or drop features that nearly repeat others.",
    )


def _failure() -> FitError:
    return FitError(
        "GLMNET did not converge. Raise lambda_ and penalize every feature, as one may separate "
        "the classes; or center and scale the features."
    )
