"""Penalized fits by statsmodels, at the smoothness that mgcv's default criteria choose.

Those are generalized cross-validation (GCV) for a numeric outcome, and the unbiased risk
estimator (UBRE) for a binary one. statsmodels' own search ignores weights.
"""

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.threads import check_cancelled
from pyrtemis.linear.family import BINOMIAL, Family
from pyrtemis.linear.matrix import BlockMatrix
from pyrtemis.linear.sandwich import Sandwich

_RIDGE = 1e-8
"""A slight penalty on every column, which keeps aliased and separating ones finite."""
_LOG_PENALTY_RANGE = (np.log(_RIDGE), 12.0)
_FIRST_LOG_PENALTY = -1.0
_LONGEST_STEP = 5.0
_MOST_ROUNDS = 30
_TOLERANCE = 1e-4


@frozen(eq=False)
class SmoothFit:
    """Coefficients, their Bayesian covariance, and each one's effective degrees of freedom.

    `diverging` marks those that only the slight ridge keeps finite: they separate the classes.
    """

    coefficients: Floats
    covariance: Floats
    edf: Floats
    diverging: Bools


def fit_smooth(
    x: Floats, terms: Ints, y: Floats, weights: Floats, family: Family, groups: Ints | None
) -> SmoothFit:
    """Fit columns `x` (one per row, of a size near 1), with one penalty per smooth term.

    `terms` numbers each column's smooth term from 1, in order, after the free columns' 0s.
    With `groups`, the covariance is cluster-robust.
    """
    problem = _Problem(x, terms, y, weights, family)
    current = problem.fit(np.full(terms.max(), _FIRST_LOG_PENALTY))
    step = _LONGEST_STEP
    for _ in range(_MOST_ROUNDS if terms.any() else 0):
        log_penalties, promised = current.best_nearby(step)
        if promised > current.score - _TOLERANCE:
            break
        if (trial := problem.fit(log_penalties)).score < current.score:
            current = trial
        else:
            step = np.abs(log_penalties - current.log_penalties).max() / 2
    penalties = problem.penalties(current.log_penalties)
    inverse = np.linalg.inv(current.gram + np.diag(penalties))
    edf = np.vecdot(inverse, current.gram)
    dispersion = current.deviance / (len(y) - edf.sum()) if family.has_dispersion else 1
    held_back = inverse @ current.coefficients * _RIDGE * weights.sum()
    diverging = (np.abs(held_back) > 0.01) & (not family.is_linear)
    covariance = inverse * dispersion
    if groups is not None:
        # Of the Bayesian covariance, the part that allows for the bias of smoothing stays.
        covariance = (covariance * penalties) @ inverse + current.sampling_covariance(groups)
    return SmoothFit(current.coefficients, covariance, edf, diverging)


@frozen(eq=False)
class _Problem:
    x: Floats
    terms: Ints
    y: Floats
    weights: Floats
    family: Family

    def penalties(self, log_penalties: Floats) -> Floats:
        """What is added to the diagonal of the Gram matrix."""
        penalties: Floats = np.append(_RIDGE, np.exp(log_penalties))[self.terms]
        return penalties * float(self.weights.sum())

    def criterion(self, deviance: float, edf: float) -> tuple[float, float, float]:
        """UBRE or log GCV, on the scale of AIC, and its derivatives by deviance and by `edf`."""
        if not self.family.has_dispersion:
            return deviance + 2 * edf, 1, 2
        n = len(self.y)
        deviance = max(deviance, 1e-12 * self.weights.sum())
        return n * np.log(deviance / (n - edf) ** 2), n / deviance, 2 * n / (n - edf)

    def fit(self, log_penalties: Floats) -> "_PenalizedFit":
        check_cancelled()
        penalties = self.penalties(log_penalties)
        coefficients = self._solve(penalties)
        mean = self.family.mean(coefficients @ self.x)
        working = self.family.working_weights(mean, self.weights)
        deviance = self.family.deviance(self.y, mean, self.weights)
        gram = (self.x * working) @ self.x.T
        inverse = np.linalg.inv(gram + np.diag(penalties))
        drift = np.zeros(len(self.x))
        if self.family is BINOMIAL:
            leverage = np.einsum("ij,ij->j", (inverse * penalties) @ inverse @ self.x, self.x)
            drift = self.x @ (working * (1 - 2 * mean) * leverage)
        score = self.criterion(deviance, np.vdot(inverse, gram))[0]
        return _PenalizedFit(self, log_penalties, coefficients, deviance, gram, drift, score)

    @np.errstate(all="ignore")
    def _solve(self, penalties: Floats) -> Floats:
        from statsmodels.gam.generalized_additive_model import GLMGam, penalized_wls
        from statsmodels.gam.smooth_basis import GenericSmoothers, UnivariateGenericSmoother
        from statsmodels.genmod.families import Binomial

        penalty = np.diag(penalties / 2)  # statsmodels doubles it.
        if self.family.is_linear:
            return np.asarray(penalized_wls(self.y, self.x.T, penalty, self.weights).params)

        class Cancellable(Binomial):  # type: ignore[misc]
            def weights(self, mu: Floats) -> Floats:
                """statsmodels asks for them at each iteration."""
                check_cancelled()
                return np.asarray(super().weights(mu))

        columns = UnivariateGenericSmoother(self.y, self.x.T, None, None, penalty)
        smoother = GenericSmoothers(self.y, [columns])
        model = GLMGam(self.y, smoother=smoother, alpha=1, family=Cancellable(), hasconst=True)
        return np.asarray(model.fit(weights=self.weights, maxiter=50, tol=1e-6).params)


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

    def sampling_covariance(self, groups: Ints) -> Floats:
        """The coefficients' cluster-robust covariance, at these penalties."""
        problem = self.problem
        mean = problem.family.mean(self.coefficients @ problem.x)
        working = problem.family.working_weights(mean, problem.weights)
        penalized = self.gram + np.diag(problem.penalties(self.log_penalties))
        root = np.linalg.inv(np.linalg.cholesky(penalized))
        scores = problem.weights * (problem.y - mean)
        # CR2 is too small here: the penalties were chosen on the same residuals.
        x = BlockMatrix((problem.x,))
        sandwich = Sandwich.of(x, root, root, working, scores, groups, jackknife=True)
        covariance: Floats = root.T @ sandwich.meat @ root
        return covariance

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
        problem, gram = self.problem, self.gram
        penalties = problem.penalties(log_penalties)
        pull = problem.penalties(self.log_penalties) * self.coefficients
        inverse = np.linalg.inv(gram + np.diag(penalties))
        change = inverse @ (pull - penalties * self.coefficients)
        shrunk = penalties * (self.coefficients + change)
        influence = inverse @ gram
        score, by_deviance, by_edf = problem.criterion(
            self.deviance + float(change @ (gram @ change - 2 * pull)),
            np.trace(influence) + self.drift @ change,
        )
        gradient = shrunk * (inverse @ (2 * by_deviance * shrunk - by_edf * self.drift))
        gradient -= by_edf * penalties * np.vecdot(influence, inverse)
        return score, np.bincount(problem.terms, gradient)[1:].astype(np.float64)
