"""Penalized fits, at the smoothness that mgcv's default criteria choose.

Those are generalized cross-validation (GCV) for a numeric outcome, and the unbiased risk
estimator (UBRE) for a binary one.
"""

from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.threads import check_cancelled
from pyrtemis.linear.family import BINOMIAL, Family
from pyrtemis.linear.matrix import BlockMatrix
from pyrtemis.linear.precisions import Precisions
from pyrtemis.linear.sandwich import Dependence, Sandwich

_RIDGE = 1e-8
"""A slight penalty on every column, which keeps aliased and separating ones finite."""
_LOG_PENALTY_RANGE = (np.log(_RIDGE), 12.0)
_FIRST_LOG_PENALTY = -1.0
_LONGEST_STEP = 5.0
_MOST_ROUNDS = 30
_TOLERANCE = 1e-4
_MOST_STEPS, _LEAST_GAIN = 50, 1e-15


@frozen(eq=False)
class SmoothFit:
    """Coefficients, their Bayesian covariance, and each one's effective degrees of freedom.

    `diverging` marks those that only the slight ridge keeps finite: they separate the classes.
    """

    coefficients: Floats
    covariance: Floats
    edf: Floats
    diverging: Bools
    information: Floats
    """X'WX."""
    reference_df: Floats
    """Each coefficient's share of the degrees of freedom that tests use."""
    error_df: Floats
    """Those of each one's variance; infinite if it is known."""
    is_robust: bool


def fit_smooth(
    x: Floats,
    terms: Ints,
    y: Floats,
    weights: Floats,
    family: Family,
    groups: Dependence | Precisions | None,
) -> SmoothFit:
    """Fit columns `x` (one per row, of a size near 1), with one penalty per smooth term.

    `terms` numbers each column's smooth term from 1, in order, after the free columns' 0s.
    With `groups`, the covariance is robust.
    """
    problem = _Problem(x, terms, y, weights, family)
    current = problem.fit(np.full(terms.max(), _FIRST_LOG_PENALTY), np.zeros(len(x)))
    step = _LONGEST_STEP
    for _ in range(_MOST_ROUNDS if terms.any() else 0):
        log_penalties, promised = current.best_nearby(step)
        if promised > current.score - _TOLERANCE:
            break
        if (trial := problem.fit(log_penalties, current.coefficients)).score < current.score:
            current = trial
        else:
            step = np.abs(log_penalties - current.log_penalties).max() / 2
    penalties = problem.penalties(current.log_penalties)
    inverse = _inverse(current.gram, penalties)
    influence = inverse @ current.gram
    edf = influence.diagonal()
    dispersion = current.deviance / (len(y) - edf.sum()) if family.has_dispersion else 1
    held_back = inverse @ current.coefficients * _RIDGE * weights.sum()
    diverging = (np.abs(held_back) > 0.01) & (not family.is_linear)
    covariance = inverse * dispersion
    error_df = np.full(len(x), len(y) - edf.sum() if family.has_dispersion else np.inf)
    if isinstance(groups, Precisions):
        groups = groups.judged(np.sqrt(weights) * (y - current.coefficients @ x))
    if groups is not None:
        sampling, error_df = current.sampling_covariance(groups)
        # Of the Bayesian covariance, the part that allows for the bias of smoothing stays.
        covariance = (covariance * penalties) @ inverse + sampling
    reference_df = 2 * edf - np.vecdot(influence, influence.T)
    return SmoothFit(
        current.coefficients,
        covariance,
        edf,
        diverging,
        current.gram,
        reference_df,
        error_df,
        groups is not None,
    )


@frozen(eq=False)
class _Problem:
    x: Floats
    terms: Ints
    y: Floats
    weights: Floats
    family: Family

    def penalties(self, log_penalties: Floats) -> Floats:
        """What is added to the diagonal of the Gram matrix."""
        return np.exp([_LOG_PENALTY_RANGE[0], *log_penalties]).take(self.terms) * self.weight

    @cached_property
    def weight(self) -> float:
        return float(self.weights.sum())

    def criterion(self, deviance: float, edf: float) -> tuple[float, float, float]:
        """UBRE or log GCV, on the scale of AIC, and its derivatives by deviance and by `edf`."""
        if not self.family.has_dispersion:
            return deviance + 2 * edf, 1, 2
        n = len(self.y)
        deviance = max(deviance, 1e-12 * self.weight)
        return n * np.log(deviance / (n - edf) ** 2), n / deviance, 2 * n / (n - edf)

    def fit(self, log_penalties: Floats, start: Floats) -> "_PenalizedFit":
        penalties = self.penalties(log_penalties)
        coefficients, mean, deviance, gram = self._solve(penalties, start)
        inverse = _inverse(gram, penalties)
        drift = np.zeros(len(self.x))
        if self.family is BINOMIAL:
            leverage = np.einsum("ij,ij->j", (inverse * penalties) @ inverse @ self.x, self.x)
            working = self.family.working_weights(mean, self.weights)
            drift = self.x @ (working * (1 - 2 * mean) * leverage)
        score = self.criterion(deviance, float(np.vdot(inverse, gram)))[0]
        return _PenalizedFit(self, log_penalties, coefficients, deviance, gram, drift, score)

    @cached_property
    def _linear_gram(self) -> Floats:
        return _gram(self.x, self.weights)

    def _solve(
        self, penalties: Floats, coefficients: Floats
    ) -> tuple[Floats, Floats, float, Floats]:
        """Newton's method, from `coefficients`. Gives the mean, deviance and Gram matrix too."""
        x, y, weights, family = self.x, self.y, self.weights, self.family

        def at(coefficients: Floats) -> tuple[Floats, float, float]:
            mean = family.mean(coefficients @ x)
            deviance = family.deviance(y, mean, weights)
            return mean, deviance, deviance + float(penalties @ np.square(coefficients))

        mean, deviance, objective = at(coefficients)
        for _ in range(_MOST_STEPS):
            check_cancelled()
            working = family.working_weights(mean, weights)
            gram = self._linear_gram if family.is_linear else _gram(x, working)
            slope = x @ (weights * (y - mean)) - penalties * coefficients
            step = _solved(gram, penalties, slope)
            if not step @ slope > _LEAST_GAIN * self.weight:
                break
            for _ in range(_MOST_STEPS):
                if (moved := at(coefficients + step))[2] <= objective:
                    break
                step /= 2
            else:
                break
            coefficients, (mean, deviance, objective) = coefficients + step, moved
        return coefficients, mean, deviance, gram


def _gram(x: Floats, weights: Floats) -> Floats:
    scaled = x * np.sqrt(weights)
    return scaled @ scaled.T


def _solved(gram: Floats, penalties: Floats, right_side: Floats) -> Floats:
    from scipy.linalg.lapack import dposv

    solution: Floats = dposv(gram + np.diag(penalties), right_side, overwrite_a=1)[1]
    return solution


def _inverse(gram: Floats, penalties: Floats) -> Floats:
    from scipy.linalg.lapack import dpotrf, dtrtri

    root: Floats = dtrtri(dpotrf(gram + np.diag(penalties), overwrite_a=1)[0], overwrite_c=1)[0]
    return root @ root.T


@frozen(eq=False)
class _PenalizedFit:
    """A fit, with what is needed to foresee the criterion at other penalties.

    `drift` is the gradient of the degrees of freedom by the coefficients, through the weights.
    """

    problem: _Problem
    log_penalties: Floats
    coefficients: Floats
    deviance: float
    gram: Floats
    drift: Floats
    score: float

    @cached_property
    def _pull(self) -> Floats:
        return self.problem.penalties(self.log_penalties) * self.coefficients

    def sampling_covariance(self, groups: Dependence) -> tuple[Floats, Floats]:
        """The robust covariance at these penalties, and its degrees of freedom."""
        problem = self.problem
        mean = problem.family.mean(self.coefficients @ problem.x)
        working = problem.family.working_weights(mean, problem.weights)
        penalized = self.gram + np.diag(problem.penalties(self.log_penalties))
        root = np.linalg.inv(np.linalg.cholesky(penalized))
        scores = problem.weights * (problem.y - mean)
        # CR2 is too small here: the penalties were chosen on the same residuals.
        x = BlockMatrix((problem.x,))
        sandwich = Sandwich.of(x, root, root, working, scores, groups, jackknife=True)
        return root.T @ sandwich.meat @ root, sandwich.df

    def best_nearby(self, step: float) -> tuple[Floats, float]:
        """The log penalties within `step` of these that promise the best score, and that score."""
        from scipy.optimize import minimize

        bounds = (self.log_penalties[:, None] + [-step, step]).clip(*_LOG_PENALTY_RANGE)
        best = minimize(
            self._foresee,
            self.log_penalties,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds.tolist(),
            options={"ftol": 0, "gtol": _TOLERANCE, "maxiter": 200},
        )
        return best.x, float(best.fun)

    def _foresee(self, log_penalties: Floats) -> tuple[float, Floats]:
        """The criterion and its gradient, with the deviance taken as quadratic around this fit."""
        check_cancelled()
        problem, gram, pull = self.problem, self.gram, self._pull
        penalties = problem.penalties(log_penalties)
        inverse = _inverse(gram, penalties)
        change = inverse @ (pull - penalties * self.coefficients)
        shrunk = penalties * (self.coefficients + change)
        influence = inverse @ gram
        score, by_deviance, by_edf = problem.criterion(
            self.deviance + float(change @ (gram @ change - 2 * pull)),
            influence.trace() + self.drift @ change,
        )
        gradient = shrunk * (inverse @ (2 * by_deviance * shrunk - by_edf * self.drift))
        gradient -= by_edf * penalties * np.vecdot(influence, inverse)
        return score, np.bincount(problem.terms, gradient)[1:].astype(np.float64)
