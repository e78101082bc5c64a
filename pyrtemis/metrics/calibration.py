"""Whether predicted risks are the rates at which events occur, on arrays.

`positive` marks the events. `groups` number each row's group from 0. `weights` are sampling
weights: their scale changes nothing, and they make no interval shorter.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.core.kish import effective_count
from pyrtemis.linear.family import BINOMIAL
from pyrtemis.linear.glm import GLMFit, fit_glm
from pyrtemis.linear.matrix import BlockMatrix
from pyrtemis.metrics.intervals import (
    UNSET,
    Interval,
    beta_interval,
    n_independent,
    t_quantile,
    totals,
)

LEAST_PROBABILITY = 2.0**-52
"""How near to 0 or 1 a probability is taken to be, at most, before its logarithm is."""
_SPAN, _STEP = 2 / 3, 0.01
"""As in R's `lowess`: the share of rows in a window, and of the range between two windows."""
_FURTHER = 1.5
"""An unseen group may be this many times as far from its risks as any that was seen."""
_LEAST_RADIUS, _LEAST_LEFT = 1e-300, 0.1
_CELLS_IN_CACHE = 16_000


def _logits(risks: Floats) -> Floats:
    risks = risks.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.log(risks / (1 - risks))


def _relative(weights: Floats | None, n_rows: int) -> Floats:
    """Weights that add up to the number of equal rows that they are worth."""
    if weights is None:
        return np.ones(n_rows)
    scaled: Floats = weights / weights.max()
    scaled *= scaled.sum() / (scaled @ scaled)
    return scaled


def _line(
    positive: Bools, risks: Floats, weights: Floats | None, groups: Ints | None = None
) -> GLMFit | None:
    """The logistic regression of the outcome on the risks' logits, if it has a finite slope."""
    logits = _logits(risks)
    counted = True if weights is None else weights > 0
    cases, controls = logits[positive & counted], logits[~positive & counted]
    if not (len(cases) and len(controls)):
        return None
    if cases.min() >= controls.max() or cases.max() <= controls.min():
        return None
    matrix = BlockMatrix((np.array([np.ones(len(logits)), logits]),))
    relative = None if weights is None else _relative(weights, len(logits))
    return fit_glm(matrix, np.arange(2), positive.astype(float), relative, BINOMIAL, groups)


def slope(positive: Bools, risks: Floats, weights: Floats | None = None) -> float:
    """Under 1 if the risks are too extreme, and over 1 if they are too near their mean."""
    fit = _line(positive, risks, weights)
    return math.nan if fit is None else float(fit.coefficients[1])


def slope_interval(
    positive: Bools, risks: Floats, weights: Floats | None, groups: Ints | None, level: float
) -> Interval:
    """Wald's, with the larger of the model's and the sandwich's standard error."""
    fit = _line(positive, risks, weights, np.arange(len(risks)) if groups is None else groups)
    if fit is None:
        return UNSET
    spread = fit.covariance_root[:, 1:]
    error = np.maximum(fit.standard_errors(spread)[0], np.linalg.norm(spread))
    margin = t_quantile(level, n_independent(len(risks), groups) - 1) * error
    return float(fit.coefficients[1] - margin), float(fit.coefficients[1] + margin)


def intercept(positive: Bools, risks: Floats, weights: Floats | None = None) -> float:
    """With the slope held at 1. Over 0 if the risks are too low."""
    if not len(risks) or not 0 < (rate := np.average(positive, weights=weights)) < 1:
        return math.nan
    return _shift(_logits(risks), weights, float(rate))


def _shift(logits: Floats, weights: Floats | None, rate: float) -> float:
    """What must be added to the logits for the mean risk to be `rate`."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    def excess(shift: float) -> float:
        return float(np.average(expit(logits + shift), weights=weights) - rate)

    if not math.isfinite(target := float(logit(rate))):
        return target
    return float(brentq(excess, target - logits.max() - 1, target - logits.min() + 1))


def intercept_interval(
    positive: Bools, risks: Floats, weights: Floats | None, groups: Ints | None, level: float
) -> Interval:
    """The intercepts at the two ends of the event rate's interval."""
    from scipy.special import expit

    if math.isnan(shift := intercept(positive, risks, weights)):
        return UNSET
    logits = _logits(risks)
    lower, upper = _rate_interval(positive, expit(logits + shift), weights, groups, level)
    return _shift(logits, weights, lower), _shift(logits, weights, upper)


def oe_interval(
    positive: Bools, risks: Floats, weights: Floats | None, groups: Ints | None, level: float
) -> Interval:
    """Of observed over expected events: the event rate's interval, over the mean risk."""
    if not (expected := float(np.average(risks, weights=weights))):
        return UNSET
    fitted = risks * (np.average(positive, weights=weights) / expected)
    lower, upper = _rate_interval(positive, fitted, weights, groups, level)
    return lower / expected, upper / expected


def _rate_interval(
    positive: Bools, fitted: Floats, weights: Floats | None, groups: Ints | None, level: float
) -> Interval:
    """Clopper and Pearson's, for as many trials as would give the variance about `fitted`.

    Few events cannot show how they vary, so one more group of them is allowed for.
    """
    weights = _relative(weights, len(fitted))
    n, sizes = weights.sum(), totals(weights, groups)
    rate, size = min(float(weights @ positive / n), 1), sizes @ sizes / n
    residuals = totals(weights * (positive - fitted), groups)
    least = size / (1 + n * min(rate, 1 - rate))
    run = size if groups is None else min(max(_FURTHER * np.abs(residuals).max(), least), size)
    n_trials = n * (n * rate * (1 - rate) + run) / (residuals @ residuals + run**2)
    n_trials *= (t_quantile(level, math.inf) / t_quantile(level, n / size - 1)) ** 2
    return beta_interval(rate, n_trials, level) if n_trials > 0 else UNSET


class CalibrationCurve(NamedTuple):
    """The `observed` rate of events at each predicted `risk`, with a pointwise band."""

    risk: Floats
    observed: Floats
    lower: Floats
    upper: Floats


def calibration_curve(
    positive: Bools,
    risks: Floats,
    weights: Floats | None = None,
    groups: Ints | None = None,
    level: float = 0.95,
    grid: Floats | None = None,
) -> CalibrationCurve:
    """R's `lowess(risks, positive, iter = 0)`, which `rms::val.prob` draws, kept within 0 and 1.

    `grid` is by default 101 even steps from the least risk to the greatest. Outside that range the
    curve is NaN. Rows that repeat a case, as repeated folds do, should share a group.
    """
    curve = _smooth(positive, risks, weights, groups, level)
    if grid is None:
        grid = np.linspace(curve.risk[0], curve.risk[-1], 101)
    lines = (np.interp(grid, curve.risk, line, math.nan, math.nan) for line in curve[1:])
    return CalibrationCurve(grid, *(line.clip(0, 1) for line in lines))


def ici(positive: Bools, risks: Floats, weights: Floats | None = None) -> float:
    """The integrated calibration index: the mean distance of the risks from the smooth curve."""
    if not len(risks):
        return math.nan
    curve = _smooth(positive, risks, weights)
    distances = np.abs(np.interp(risks, curve.risk, curve.observed) - risks)
    return float(np.average(distances, weights=weights))


def ici_interval(
    positive: Bools, risks: Floats, weights: Floats | None, groups: Ints | None, level: float
) -> Interval:
    """The index is off by no more than the curve is, on average.

    Noise only adds to the index of a sound model, so no bootstrap interval would hold its 0.
    """
    curve, index = _smooth(positive, risks, weights, groups, level), ici(positive, risks, weights)
    reach = np.interp(risks, curve.risk, (curve.upper - curve.lower) / 2)
    margin = float(np.average(reach, weights=weights))
    return index - margin, index + margin


def _smooth(
    positive: Bools,
    risks: Floats,
    weights: Floats | None,
    groups: Ints | None = None,
    level: float | None = None,
) -> CalibrationCurve:
    """Cleveland's (1979) local lines, at the risks that R fits them at. A band needs `level`.

    The band is the wider of Wilson's, which holds where no event was seen, and the sandwich's.
    """
    order = risks.argsort()
    order = order if weights is None else order[weights[order] > 0]
    x, y = risks[order], positive[order] * 1.0
    mass = np.ones(len(x)) if weights is None else weights[order] / weights[order].min()
    knots = _knots(x)
    fit = np.concatenate([shares @ y[rows] for rows, shares in _windows(x, mass, knots)])
    if level is None:
        return CalibrationCurve(knots, fit, fit, fit)
    residuals, ids = y - np.interp(x, knots, fit), None if groups is None else groups[order]
    spreads, t = [], t_quantile(level, n_independent(len(x), ids) - 1)
    for rows, block in _windows(x, mass, knots):
        for shares in block:
            errors, growth = shares * residuals[rows], 1.0
            if ids is not None:
                # A few groups may have all the risks near a knot, and the line leans to each (CR3).
                own = totals(shares, ids[rows])
                errors = totals(errors, ids[rows]) / (1 - own).clip(_LEAST_LEFT)
                growth = t_quantile(level, max(effective_count(np.abs(own)) - 1, 1)) / t
            spreads.append((shares @ shares, errors @ errors * growth**2))
    (prior, squared_margin), rate = t**2 * np.array(spreads).T, fit.clip(0, 1)
    centre = (rate + prior / 2) / (1 + prior)
    half = np.sqrt(prior * rate * (1 - rate) + prior**2 / 4) / (1 + prior)
    lower = np.minimum(centre - half, fit - np.sqrt(squared_margin))
    upper = np.maximum(centre + half, fit + np.sqrt(squared_margin))
    return CalibrationCurve(knots, fit, lower, upper)


def _knots(x: Floats) -> Floats:
    """From the least of the sorted `x`: each time, the last within a step, or else the next."""
    places, step = [0], _STEP * (x[-1] - x[0])
    while (knot := x[places[-1]]) < x[-1]:
        last = int(x.searchsorted(knot + step, "right")) - 1
        places.append(last if x[last] > knot else last + 1)
    return x[places]


def _windows(x: Floats, mass: Floats, knots: Floats) -> Iterator[tuple[slice, Floats]]:
    """For a few knots at a time: the rows near them, and each row's share in each knot's value."""
    reached = mass.cumsum()
    wanted = min(max(math.floor(_SPAN * reached[-1] + 1e-7), 2), reached[-1])
    ends = reached.searchsorted(reached - mass + wanted * (1 - 1e-12))
    right = x[ends[ends < len(x)]]
    left = x[: len(right)]
    # Of the runs of rows that weigh enough, the narrowest is centred just below or above a knot.
    both = ((left + right).searchsorted(2 * knots) - [[1], [0]]).clip(0, len(left) - 1)
    radii = np.maximum(knots - left[both], right[both] - knots).min(axis=0)
    size = max(_CELLS_IN_CACHE // len(x), 1)
    for start in range(0, len(knots), size):
        knot, radius = (each[start : start + size, None] for each in (knots, radii))
        first, last = (knot - radius).min(), (knot + radius).max()
        rows = slice(x.searchsorted(first), x.searchsorted(last, "right"))
        offsets = x[rows] - knot
        distances = np.abs(offsets) / radius.clip(_LEAST_RADIUS)
        distances[distances > 0.999] = 1
        distances[distances <= 0.001] = 0
        closeness = 1 - distances * distances * distances
        shares = closeness * closeness * closeness * mass[rows]
        shares /= shares.sum(axis=1, keepdims=True)
        offsets -= (centre := np.vecdot(shares, offsets)[:, None])
        variance = np.vecdot(shares * offsets, offsets)[:, None]
        # Where the risks hardly differ, the line is flat.
        variance[variance <= (0.001 * (x[-1] - x[0])) ** 2] = math.inf
        yield rows, shares * (1 - centre / variance * offsets)
