"""Many regressions of an outcome on one variable each, fitted together from counts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pyrtemis.core.arrays import Bools, Floats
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
    """Logistic regression of a 0/1 outcome, step for step as R's `glm` fits the rows.

    If a variable separates the classes, its slope is infinite. It is then taken from a fit with
    half a row of each class added at both ends, which is Haldane's correction for a 2 x 2 table.
    """
    return _in_batches(points, _logistic)


def _in_batches(points: Sequence[Points], fit: Callable[[Points], _Fits]) -> Lines:
    """Fit variables of like size together, one per row, in batches that stay in cache."""
    by_size = defaultdict(list)
    for position, one in enumerate(points):
        by_size[len(one.x).bit_length()].append(position)
    lines = Lines(*np.zeros((4, len(points))))
    for bits, positions in by_size.items():
        step = max(_POINTS_PER_BATCH >> bits, 1)
        for start in range(0, len(positions), step):
            batch = np.array(positions[start : start + step])
            x, weight, total = _stack([points[position] for position in batch])
            low, high = x.min(axis=1), x.max(axis=1)
            lines.mean[batch] = mean = np.vecdot(x, weight / weight.sum(axis=1, keepdims=True))
            moves = high > low
            # Centred and at most 1 in size, neither a date nor a tiny number loses digits.
            spread = np.maximum(high - mean, mean - low)[moves]
            x, weight, total = _rows(Points(x - mean[:, None], weight, total), moves)
            with np.errstate(divide="ignore", invalid="ignore"):
                slope, explained, null = fit(Points(x / spread[:, None], weight, total))
            found = explained > 0
            batch = batch[moves][found]
            lines.slope[batch] = (slope / spread)[found]
            lines.explained[batch], lines.null[batch] = explained[found], null[found]
    return lines


def _stack(points: list[Points]) -> Points:
    """One variable per row. Short rows are filled with weightless copies of their first value."""
    x, weight, total = np.zeros((3, len(points), max(len(one.x) for one in points)))
    for row, one in enumerate(points):
        n = len(one.x)
        x[row, :n], x[row, n:], weight[row, :n], total[row, :n] = one.x, one.x[0], *one[1:]
    return Points(x, weight, total)


def _rows(points: Points, chosen: Bools) -> Points:
    return points if chosen.all() else Points(*(part[chosen] for part in points))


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
    if (apart := _separates(x, weight, ones, zeros)).any():
        x, ones, zeros = x[apart], ones[apart], zeros[apart]
        halves = np.zeros_like(x)
        for end in x.argmin(axis=1), x.argmax(axis=1):
            halves[np.arange(len(x)), end] = 0.5
        slope[apart] = _newton(x, ones + halves, zeros + halves)[0]
    return slope, null - deviance, null


def _separates(x: Floats, weight: Floats, ones: Floats, zeros: Floats) -> Bools:
    """Whether the two classes' ranges of `x` share at most one value. `x` is within [-1, 1]."""
    rounding = 1e-12 * weight
    far_ones, far_zeros = 4.0 * (ones <= rounding), 4.0 * (zeros <= rounding)
    rising = (x - far_zeros).max(axis=1) <= (x + far_ones).min(axis=1)
    falling = (x - far_ones).max(axis=1) <= (x + far_zeros).min(axis=1)
    separates: Bools = rising | falling
    return separates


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
        converged[rows] = done = has_converged(latest, deviance[rows])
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
