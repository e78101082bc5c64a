"""Many regressions of an outcome on one variable each, fitted together from counts."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pyrtemis.core.arrays import Bools, Floats, Ints
from pyrtemis.linear.logistic import MAX_ITERATIONS, has_converged, probability

_POINTS_PER_BATCH = 16_384
_FLIPPED_WEIGHT = 1e-5
# R starts a row of weight 1 at a probability of 1/4 or 3/4, which gives this working response.
_FIRST_RESPONSE = np.log(3) + 4 / 3
_FIRST_DEVIANCE = -2 * np.log(3 / 4)

_Fits: TypeAlias = tuple[Floats, Floats, Floats]
"""Slopes, explained deviances and null deviances."""


class Points(NamedTuple):
    """Values of a variable, with the weight of the rows at each and their weighted outcome sum."""

    x: Floats
    weight: Floats
    total: Floats


class Lines(NamedTuple):
    """For each fit: its slope, the variable's mean, and the deviance that the slope removes."""

    slope: Floats
    mean: Floats
    explained: Floats
    null: Floats
    """A logistic fit's deviance without the slope. For least squares, points cannot tell it."""


def least_squares(points: Sequence[Points]) -> Lines:
    """Weighted least squares. The deviance is the sum of squares."""
    return _in_batches(points, _least_squares)


def logistic(points: Sequence[Points]) -> Lines:
    """Logistic regression of a 0/1 outcome, step for step as R's `glm` fits the rows."""
    return _in_batches(points, _logistic)


def finite_logistic(points: Sequence[Points]) -> Lines:
    """`logistic`, for where the slope matters, which is infinite if the classes are separated.

    Such a variable gets half a row of each class at both ends of its range. For a 0/1 variable,
    that is Haldane's correction of the 2 x 2 table.
    """
    return _in_batches(points, _finite_logistic)


def _in_batches(points: Sequence[Points], fit: Callable[[Points], _Fits]) -> Lines:
    lines = Lines(*np.zeros((4, len(points))))
    for batch in _batches([len(one.x) for one in points]):
        x, weight, total = _stack([points[position] for position in batch])
        low, high = x.min(axis=1), x.max(axis=1)
        lines.mean[batch] = mean = np.vecdot(x, weight / weight.sum(axis=1, keepdims=True))
        # Centred and at most 1 in size, neither a date nor a tiny number loses digits.
        spread = np.maximum(high - mean, mean - low)
        with np.errstate(divide="ignore", invalid="ignore"):
            x -= mean[:, None]
            x /= spread[:, None]
            slope, explained, null = fit(Points(x, weight, total))
        found = (high > low) & (explained > 0)
        batch = batch[found]
        lines.slope[batch] = slope[found] / spread[found]
        lines.explained[batch], lines.null[batch] = explained[found], null[found]
    return lines


def _batches(sizes: list[int]) -> Iterator[Ints]:
    """Variables of like size, few enough together to stay in cache."""
    order, start = np.argsort(sizes, kind="stable"), 0
    for end in range(1, len(order) + 1):
        if end == len(order) or (end + 1 - start) * sizes[order[end]] > _POINTS_PER_BATCH:
            yield order[start:end]
            start = end


def _stack(points: list[Points]) -> Points:
    """One variable per row. Short rows are filled with weightless copies of their first value."""
    x, weight, total = np.zeros((3, len(points), max(len(one.x) for one in points)))
    for row, one in enumerate(points):
        n = len(one.x)
        x[row, :n], x[row, n:], weight[row, :n], total[row, :n] = one.x, one.x[0], *one[1:]
    return Points(x, weight, total)


def _solve(x: Floats, weight: Floats, total: Floats) -> tuple[Floats, Floats]:
    """The intercept and slope of each row's weighted regression of `total / weight` on `x`."""
    weighted = weight * x
    mass, moment, outcome = weight.sum(axis=1), weighted.sum(axis=1), total.sum(axis=1)
    center = moment / mass
    slope = (np.vecdot(total, x) - center * outcome) / (np.vecdot(weighted, x) - center * moment)
    return outcome / mass - slope * center, slope


def _least_squares(points: Points) -> _Fits:
    _, slope = _solve(*points)
    return slope, slope**2 * np.vecdot(points.weight * points.x, points.x), np.zeros(len(slope))


def _logistic(points: Points) -> _Fits:
    x, weight, ones = points
    zeros = np.maximum(weight - ones, 0)
    slope, deviance, null, converged = _newton(x, ones, zeros)
    if (again := ~converged).any():
        # vtreat's remedy: a faint copy of every row, with its class flipped.
        faint_ones, faint_zeros = ones + _FLIPPED_WEIGHT * zeros, zeros + _FLIPPED_WEIGHT * ones
        retried = _newton(x[again], faint_ones[again], faint_zeros[again])
        slope[again], deviance[again], null[again], _ = retried
    return slope, null - deviance, null


def _finite_logistic(points: Points) -> _Fits:
    x, weight, ones = points
    # `x` is within [-1, 1], so a shift by 4 takes a point out of a class's range.
    no_ones, no_zeros = (4.0 * (part <= 1e-12 * weight) for part in (ones, weight - ones))
    rising = (x - no_zeros).max(axis=1) <= (x + no_ones).min(axis=1)
    falling = (x - no_ones).max(axis=1) <= (x + no_zeros).min(axis=1)
    added = np.zeros_like(x)
    for end in x.argmin(axis=1), x.argmax(axis=1):
        added[np.arange(len(x)), end] = rising | falling
    return _logistic(Points(x, weight + added, ones + added / 2))


def _newton(x: Floats, ones: Floats, zeros: Floats) -> tuple[Floats, Floats, Floats, Bools]:
    """Each row's slope, deviance and null deviance, and whether it converged."""
    weight = ones + zeros
    all_ones, mass = ones.sum(axis=1, keepdims=True), weight.sum(axis=1, keepdims=True)
    null = _deviance(all_ones, mass - all_ones, all_ones / mass)
    intercept, slope = _solve(x, weight, _FIRST_RESPONSE * (ones - zeros))
    deviance, converged = _FIRST_DEVIANCE * mass[:, 0], np.zeros(len(x), dtype=bool)
    rows = np.arange(len(x))
    for _ in range(MAX_ITERATIONS):
        eta = slope[rows, None] * x
        eta += intercept[rows, None]
        p = probability(eta)
        latest = _deviance(ones, zeros, p)
        # A constant variable, or a constant outcome, gives NaN.
        converged[rows] = done = has_converged(latest, deviance[rows]) | np.isnan(latest)
        deviance[rows] = latest
        if done.all():
            break
        if done.any():
            rows, x, ones, zeros, weight, p = (a[~done] for a in (rows, x, ones, zeros, weight, p))
        expected = weight * p
        steps = _solve(x, expected * (1 - p), ones - expected)
        intercept[rows] += steps[0]
        slope[rows] += steps[1]
    return slope, deviance, null, converged


def _deviance(ones: Floats, zeros: Floats, p: Floats) -> Floats:
    deviance: Floats = -2 * (np.vecdot(ones, np.log(p)) + np.vecdot(zeros, np.log(1 - p)))
    return deviance
