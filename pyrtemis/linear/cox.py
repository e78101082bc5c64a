"""Cox's (1972) proportional hazards, by Newton's method, with the results of R's `coxph`."""

import math
from functools import cached_property

import numpy as np
from attrs import frozen

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.compiled import kernel
from pyrtemis.core.threads import check_cancelled
from pyrtemis.linear.least_squares import R_TOLERANCE, LeastSquares, ordered_cholesky
from pyrtemis.linear.matrix import BlockMatrix
from pyrtemis.linear.risk_sets import RiskSets
from pyrtemis.linear.sandwich import growth_in_time

MAX_STEPS = 40
_TOLERANCE = 1e-9
_LEAST_INFORMATION = 1e-10
"""A column with less, as a share of the events, is constant within every risk set."""
_LONGEST_STEP = 20
"""No step moves a case's log hazard further."""
WIDEST = 300
"""Log hazards further from 0 could overflow."""


def hazard_ratios(eta: Floats) -> tuple[Floats, float]:
    """The exponential of log hazards less a shift, which keeps it in range; and that shift."""
    ratios, shift = _within_range(eta)
    return np.exp(ratios, out=ratios), shift


@kernel
def _within_range(eta: Floats) -> tuple[Floats, float]:
    n_beyond = 0
    for row in range(len(eta)):
        n_beyond += eta[row] > WIDEST
    shift = eta.max() - WIDEST if n_beyond else 0.0
    return np.maximum(eta - shift, -WIDEST), shift


@frozen(eq=False)
class PartialLikelihood:
    """The likelihood at the log hazards `eta`, with its derivatives along the rows of `z`."""

    sets: RiskSets
    z: Floats
    eta: Floats
    _ratios: Floats
    _shift: float

    @classmethod
    def at(cls, sets: RiskSets, z: Floats, eta: Floats) -> "PartialLikelihood":
        return cls(sets, z, eta, *hazard_ratios(eta))

    @cached_property
    def risks(self) -> Floats:
        return self.sets.weights * self._ratios

    @cached_property
    def _totals(self) -> Floats:
        totals: Floats = self.sets.sums(self._ratios[None], self.sets.weights)[0]
        return totals

    @cached_property
    def value(self) -> float:
        events, sets = self.sets.events, self.sets
        own = sets.weights[events] @ (self.eta[events] - self._shift)
        return float(own - sets.mass @ np.log(self._totals))

    @cached_property
    def steps(self) -> Floats:
        """What each event adds to the baseline's cumulative hazard, but for `_shift`."""
        return self.sets.mass / self._totals

    @property
    def baseline_steps(self) -> Floats:
        return self.steps * math.exp(-self._shift)

    @cached_property
    def _means(self) -> Floats:
        """Of `z`, over each event's risk set."""
        means = self.sets.sums(self.z, self.risks)
        means /= self._totals
        return means

    def residuals(self) -> Floats:
        """Each case's weighted events, less those expected."""
        return self.sets.residuals(self._ratios)[0]

    def derivatives(self, g: Floats | None = None) -> tuple[Floats, Floats]:
        """The score and the information, with each event's part times `g`, which is positive."""
        residuals, expected = self.sets.residuals(self._ratios, g)
        mass = self.sets.mass if g is None else self.sets.mass * g
        information = BlockMatrix((self.z,)).gram(expected) - BlockMatrix((self._means,)).gram(mass)
        return self.z @ residuals, information

    def influences(self, g: Floats | float = 1.0) -> Floats:
        """Each case's part of that score, with a row for each row of `z`."""
        sets, steps, sizes = self.sets, self.steps * g, np.diff(self.sets.ties)
        parts = sets.shares(self._means * steps) - self.z * sets.shares(steps[None])
        parts *= self.risks
        of_tie = (np.add.reduceat(self._means, sets.ties[:-1], axis=1) / sizes).repeat(sizes, 1)
        parts[:, sets.events] += (self.z[:, sets.events] - of_tie) * (sets.weights[sets.events] * g)
        return parts


@frozen(eq=False)
class CoxSolution:
    """`likelihood.z` are orthonormal, and `root` has each as a combination of the design's columns.

    Only the columns in `kept` have a part in them. The others are aliased.
    """

    likelihood: PartialLikelihood
    root: Floats
    kept: Ints
    spreads: Floats
    coefficients: Floats
    score: Floats
    inverse: Floats
    """Of the information. Both are along `z`."""
    null: float
    n_iterations: int
    converged: bool
    next_step: Floats
    """Near 0, unless coefficients grow without end."""

    def covariance(self, groups: Ints | None, *, are_few: bool = False) -> Floats:
        """With `groups`, in the order of the risk sets, that of Lin and Wei (1989)."""
        inverse = self.inverse
        if groups is not None:
            parts = self.likelihood.influences()
            squares = self._jackknifed(parts, groups) if are_few else _squares(parts, groups)
            inverse = inverse @ squares @ inverse
        return self.root.T @ inverse @ self.root

    def growth(self, steps: Ints) -> tuple[Floats, Floats]:
        """How far each error grows by what neighbours in time share, and its degrees of freedom.

        It is that of a linear model of the martingale residuals, in the order of the risk sets.
        """
        fit = self.likelihood
        matrix = BlockMatrix((np.ones((1, len(fit.eta))), fit.z))
        whitening = np.linalg.inv(np.linalg.cholesky(matrix.gram(np.ones(len(fit.eta)))))
        root = whitening[:, 1:] @ self.root
        growth, df = growth_in_time(matrix, whitening, root, fit.residuals(), steps)
        return np.linalg.norm(growth.T @ root, axis=0) / np.linalg.norm(root, axis=0), df

    def _jackknifed(self, parts: Floats, groups: Ints) -> Floats:
        """A fit leans towards each of a few groups, and so shrinks its part of the score.

        That is undone by the share of the information that the other groups hold, as in the
        Poisson model of the same expected events (Mancl and DeRouen, 2001).
        """
        fit, n = self.likelihood, groups.max() + 1
        expected = fit.risks * fit.sets.shares(fit.steps[None])[0]
        z = np.vstack([np.ones(len(groups)), fit.z])
        members = (groups == k for k in range(n))
        own = np.array([z[:, rows] * expected[rows] @ z[:, rows].T for rows in members])
        # The first is of all the groups, and each other one lacks a group.
        grams = own.sum(axis=0) - np.insert(own, 0, 0, axis=0)
        means = grams[:, :1, 1:] / np.where(grams[:, :1, :1], grams[:, :1, :1], 1)
        grams = grams[:, 1:, 1:] - grams[:, 1:, :1] * means
        totals = np.transpose([np.bincount(groups, each) for each in parts])[..., None]
        steps = (grams[0] @ np.linalg.pinv(grams[1:], 1e-9, hermitian=True) @ totals)[..., 0]
        squares: Floats = steps.T @ steps * (n - 1) / n
        return squares

    def trend(self, g: Floats, groups: Ints | None) -> tuple[Floats, Floats]:
        """The score for slopes of the `kept` coefficients on `g`, and its variance.

        `g` has a positive value for each event. See Grambsch and Therneau (1994).
        """
        score, between = self.likelihood.derivatives(g)
        # As in R, `g` is centered, since the fit's own score is only nearly 0.
        score -= g.mean() * self.score
        explained = between @ self.inverse
        if groups is None:
            variance = self.likelihood.derivatives(g * g)[1] - explained @ between
        else:
            parts = self.likelihood.influences(g) - explained @ self.likelihood.influences()
            variance = _squares(parts, groups)
        back = np.linalg.inv(self.root[:, self.kept])
        return back @ score, back @ variance @ back.T


def _squares(parts: Floats, groups: Ints) -> Floats:
    totals = np.array([np.bincount(groups, each) for each in parts], ndmin=2)[: len(parts)]
    squares: Floats = totals @ totals.T
    return squares


def fit_cox(matrix: BlockMatrix, columns: Ints, sets: RiskSets) -> CoxSolution:
    """The cases of `matrix` are in the order of `sets`. The first of `columns` is constant."""
    n_columns, used = len(columns) - 1, np.arange(len(columns))
    while True:
        solver = LeastSquares(matrix, columns[used])
        solver.factorize(sets.weights / sets.weights.sum(), R_TOLERANCE)
        whitening = solver.whitening()[1:]
        z = solver.matrix.combine(whitening)
        now = PartialLikelihood.at(sets, z, np.zeros(len(sets.order)))
        score, information = _derivatives(now)
        kept = used[solver.kept[1:]]
        if len(aliased := kept[~_informed(information, float(sets.mass.sum()))]) == 0:
            break
        used = np.setdiff1d(used, aliased)
    root, spreads = np.zeros((len(kept), n_columns)), np.zeros(n_columns)
    root[:, used[1:] - 1] = solver.in_design(whitening)[:, 1:]
    spreads[used[1:] - 1] = solver.spreads()[1:]
    null, position, converged, n_steps = now.value, np.zeros(len(kept)), not len(kept), 0
    inverse = _inverse(information)
    while not converged and n_steps < MAX_STEPS:
        check_cancelled()
        step, before, n_steps = inverse @ score, now, n_steps + 1
        change = step @ now.z
        size = min(_LONGEST_STEP / (np.abs(change).max() or 1), 1)
        while True:
            now = PartialLikelihood.at(sets, z, before.eta + size * change)
            converged = abs(now.value - before.value) <= _TOLERANCE * max(
                abs(now.value), sets.mass.min()
            )
            if converged or now.value > before.value:
                break
            size /= 2
        position += size * step
        score, information = now.derivatives()
        inverse = _inverse(information)
    solved = position @ root, score, inverse, null, n_steps, converged, score @ inverse @ root
    return CoxSolution(now, root, kept - 1, spreads, *solved)


def _derivatives(likelihood: PartialLikelihood) -> tuple[Floats, Floats]:
    return likelihood.derivatives() if len(likelihood.z) else (np.empty(0), np.empty((0, 0)))


def _informed(information: Floats, n_events: float) -> Bools:
    """The columns that vary within risk sets in a way that no earlier ones do."""
    varies = information.diagonal() > _LEAST_INFORMATION * n_events
    if varies.any():
        varies[varies] = ordered_cholesky(information[np.ix_(varies, varies)])[1]
    return varies


def _inverse(information: Floats) -> Floats:
    """A direction in which the likelihood has become flat gets a vast variance."""
    values, axes = np.linalg.eigh(information)
    inverse: Floats = axes / values.clip(values.max(initial=0) * 1e-14 + 1e-300) @ axes.T
    return inverse
