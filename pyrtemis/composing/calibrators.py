"""Rising curves from a model's probabilities to the shares that were observed."""

from abc import ABC, abstractmethod

import numpy as np
from attrs import frozen

from pyrtemis.composing.adjusting import relative_weights
from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.core.notices import FitWarning, warn
from pyrtemis.core.records import Record, Telling
from pyrtemis.core.storage import stored
from pyrtemis.learners.isotonic import Staircase
from pyrtemis.linear.logistic import MAX_ITERATIONS, has_converged
from pyrtemis.metrics.scoring import Scoring

_LEAST_SLOPE = 0.01
"""Next to flat, but the cases keep their order."""
_LOG_CERTAIN, _FEW = np.log(1e-5), 0.1
_EDGES = 1e-15, 0.01
"""The least and the most that a probability of 0 is taken for."""


@frozen(eq=False)
class Calibrator(Record, ABC):
    """A fitted map from probabilities to better ones."""

    @abstractmethod
    def __call__(self, probabilities: Floats) -> Floats:
        """Of the positive class, or a row for each case. NaN stays NaN."""

    @abstractmethod
    def told(self) -> Telling:
        """How it was fitted."""


@stored("LogisticCalibrator")
@frozen(eq=False)
class LogisticCalibrator(Calibrator):
    """The log of each class's probability is multiplied by `slope`, and gains an intercept.

    For two classes that is a line on the logit. For more, `slope` is one over the temperature,
    which without the intercepts would move a rare class's mean risk far from its share.
    """

    slope: float
    intercepts: Floats
    """One for each class. The first is 0."""
    edge: float
    """A probability below this is taken for it, since 0 has no log."""

    @classmethod
    def learn(cls, rows: Scoring) -> "LogisticCalibrator":
        """By maximum likelihood, on Platt's targets."""
        by_class = _by_class(rows.prediction.values)
        edge = _EDGES[0]
        if not by_class.all():
            # Half the step to the model's next value. A far smaller one would flatten the line.
            edge = float(np.clip(by_class[by_class > 0].min() / 2, *_EDGES))
        logs = np.log(np.maximum(by_class, edge))
        weights, is_own = relative_weights(rows), rows.y.values == np.arange(len(logs))[:, None]
        doubt = _doubts(rows.y.values, weights)
        targets = np.where(is_own, 1 - doubt, doubt / (len(logs) - 1))
        # A rare level that separates the classes in one fold makes a few rows all but certain, and
        # wrongly. Those few alone would flatten the line.
        if (certain := logs.min(axis=0) < _LOG_CERTAIN).mean() < _FEW:
            weights = weights * ~certain
        start, free = np.zeros(len(logs)), np.arange(len(logs))
        best = _newton(logs, targets, weights, start, free)
        if best[0] < _LEAST_SLOPE:
            _warn_of_no_signal()
            start[0] = _LEAST_SLOPE
            best = _newton(logs, targets, weights, start, free[1:])
        return cls(float(best[0]), np.append(0.0, best[1:]), edge)

    def __call__(self, probabilities: Floats) -> Floats:
        logs = np.log(np.maximum(_by_class(probabilities), self.edge))
        shares = np.exp(_log_shares(logs, self.slope, self.intercepts))
        return shares[1] if probabilities.ndim == 1 else np.ascontiguousarray(shares.T)

    def told(self) -> Telling:
        several = "temperature scaling with class intercepts"
        return _telling("logistic regression" if len(self.intercepts) == 2 else several)


def _doubts(classes: Ints, weights: Floats) -> Floats:
    """Each row is a little unsure of its class, so that separated classes give a finite slope.

    Every class gives up about one case, of the same weight, so that the mean risk stays as it is.
    """
    sums, squares = (np.bincount(classes, w) for w in (weights, weights**2))
    one_case = (squares[sums > 0] / sums[sums > 0]).min()
    doubts: Floats = 1 / (sums[classes] / one_case + 2)
    return doubts


def _by_class(probabilities: Floats) -> Floats:
    """A row for each class."""
    if probabilities.ndim == 1:
        return np.array([1 - probabilities, probabilities])
    return np.ascontiguousarray(probabilities.T)


def _log_shares(logs: Floats, slope: float, intercepts: Floats) -> Floats:
    scores = slope * logs + intercepts[:, None]
    scores -= scores.max(axis=0)
    scores -= np.log(np.exp(scores).sum(axis=0))
    return scores


def _newton(logs: Floats, targets: Floats, weights: Floats, start: Floats, free: Ints) -> Floats:
    """The slope and the intercepts after the first, of which those at `free` leave `start`."""
    targets = targets * weights
    best, step, least = start, np.zeros(len(start)), np.inf
    for _ in range(4 * MAX_ITERATIONS):
        tried = best + step
        log_shares = _log_shares(logs, tried[0], np.append(0.0, tried[1:]))
        loss = -float(np.vdot(targets, log_shares))
        if has_converged(loss, least):
            return tried
        if loss > least:
            step /= 2
            continue
        best, least, shares = tried, loss, np.exp(log_shares)
        expected, centred = shares * weights, logs - (shares * logs).sum(axis=0)
        residuals, moments = targets - expected, expected * centred
        score, information = residuals.sum(axis=1), np.diag(expected.sum(axis=1))
        information -= expected @ shares.T
        # The slope takes the place of the first class's intercept.
        information[0] = information[:, 0] = moments.sum(axis=1)
        score[0], information[0, 0] = np.vdot(residuals, logs), np.vdot(moments, centred)
        step[free] = np.linalg.lstsq(information[free][:, free], score[free], 1e-12)[0]
    return best


@stored("IsotonicCalibrator")
@frozen(eq=False)
class IsotonicCalibrator(Calibrator):
    """Straight lines through the centres of an isotonic regression's steps, and flat beyond them.

    The steps themselves would tie most cases, and so lower the AUC and coarsen any threshold.
    """

    predicted: Floats
    observed: Floats

    @classmethod
    def learn(cls, rows: Scoring) -> "IsotonicCalibrator":
        x, weights = rows.prediction.values, relative_weights(rows)
        # One more case, in the classes' own shares, keeps both ends off 0 and 1: its positive part
        # joins the lowest prediction, and its negative part the highest.
        rate = rows.mean(rows.y.values)
        stairs = Staircase.of(
            np.append(x, [x.min(), x.max()]),
            np.append(rows.y.values, [1, 0]),
            np.append(weights, [rate, 1 - rate]),
        )
        if len(starts := stairs.starts()) == 1:
            _warn_of_no_signal()
        return cls(
            stairs.means(stairs.weight * stairs.x, starts), stairs.means(stairs.total, starts)
        )

    def __call__(self, probabilities: Floats) -> Floats:
        curve = np.interp(probabilities, self.predicted, self.observed)
        return np.where(np.isnan(probabilities), np.nan, curve)

    def told(self) -> Telling:
        return _telling("isotonic regression")


def _telling(method: str) -> Telling:
    how = f"{method} on out-of-fold predictions."
    return Telling(f"⚙ Calibrated using {how}", f"Probabilities were calibrated using {how}")


def _warn_of_no_signal() -> None:
    warn(
        FitWarning,
        "Out of fold, a higher probability did not mean a higher risk, so calibration gives every "
        "case about the same probability. The model may have no signal, or too few rows.",
    )
