"""R's tests of association with an outcome, for a whole block of features at once.

A block has one row per feature. A missing value leaves its case out of that feature's test.
Weights are positive and count as in R's `lm()`: they say how much each case matters, and the
degrees of freedom come from the number of cases. A test that is undefined gives NaN.
"""

import numpy as np
from attrs import evolve, frozen

from pyrtemis.core.arrays import Floats, Ints
from pyrtemis.r.welch import welch_of_moments


@frozen(eq=False)
class Association:
    """One test per feature.

    `evidence` is roughly -2 log(p) where p is tiny, so it ranks p-values that underflow to 0.
    """

    statistic: Floats
    p_value: Floats
    evidence: Floats


@np.errstate(all="ignore")
def t_test(block: Floats, classes: Ints, weights: Floats) -> Association:
    """Welch's test of class 1 against class 0."""
    n, total, mean, squares = _class_moments(block, classes, weights, 2)
    error = squares / (n - 1) / total
    test = welch_of_moments((n[1], mean[1], error[1]), (n[0], mean[0], error[0]))
    # R's t.test() stops at two different constants, though no feature separates better.
    apart = (error.sum(axis=0) == 0) & (mean[0] != mean[1])
    t = np.where(apart, (mean[1] - mean[0]) * np.inf, test.statistic)
    df = np.where(apart, 1, test.df)
    return Association(t, np.where(apart, 0, test.p_value), df * np.log1p(t**2 / df))


@np.errstate(all="ignore")
def f_test_by_class(block: Floats, classes: Ints, weights: Floats) -> Association:
    """One-way analysis of variance of each numeric feature, by the outcome's classes."""
    n, total, mean, squares = _class_moments(block, classes, weights, int(classes.max()) + 1)
    # Differences from one of the means are exactly 0 for a constant.
    mean = np.nan_to_num(mean - np.fmax.reduce(mean, axis=0))
    mean -= (total * mean).sum(axis=0) / total.sum(axis=0)
    between, n_classes = (total * mean**2).sum(axis=0), (n > 0).sum(axis=0)
    return _f_test(between, np.nansum(squares, axis=0), n_classes - 1, n.sum(axis=0) - n_classes)


@np.errstate(all="ignore")
def f_test_by_level(codes: Ints, y: Floats, weights: Floats) -> Association:
    """One-way analysis of variance of a numeric outcome, by each factor's levels."""
    y = _centered(y, weights)
    slots = _Slots.of(codes)
    n, total, sums = slots.sum(np.ones(len(y))), slots.sum(weights), slots.sum(weights * y)
    explained = slots.by_factor(np.where(n > 0, sums**2 / total, 0))
    between = explained - slots.by_factor(sums) ** 2 / slots.by_factor(total)
    within = (codes >= 0) @ (weights * y**2) - explained
    n_levels = slots.by_factor(np.sign(n))
    return _f_test(between.clip(0), within.clip(0), n_levels - 1, slots.by_factor(n) - n_levels)


@np.errstate(all="ignore")
def correlation_test(block: Floats, y: Floats, weights: Floats) -> Association:
    """Pearson's correlation of each numeric feature with a numeric outcome."""
    y = _centered(y, weights)
    x = block.copy()
    _, (n, total, sum_y, sum_yy) = _shift(
        x, [np.ones(len(y)), weights, weights * y, weights * y**2]
    )
    sum_x, squares = _sum_and_squares(x, weights, total)
    products = x @ (weights * y) - sum_x * sum_y / total
    spread_y = sum_yy - sum_y**2 / total
    # Where a feature is present, the outcome may be constant, which leaves only rounding.
    spread_y[spread_y <= 1e-12 * sum_yy] = np.nan
    r = (products / np.sqrt(squares) / np.sqrt(spread_y)).clip(-1, 1)
    test = _f_test(r**2, 1 - r**2, np.ones(len(r)), n - 2)
    return Association(r, test.p_value, test.evidence)


@np.errstate(all="ignore")
def f_test_of_slope(block: Floats, y: Floats, weights: Floats) -> Association:
    """The F-test of a line through each numeric feature and a numeric outcome."""
    test = correlation_test(block, y, weights)
    df = (~np.isnan(block)).sum(axis=1) - 2
    return evolve(test, statistic=df / (1 / test.statistic**2 - 1))


@np.errstate(all="ignore")
def chi_squared_test(codes: Ints, classes: Ints, weights: Floats) -> Association:
    """Pearson's test of each factor's table against the classes, with no continuity correction."""
    from scipy.special import chdtrc

    slots = _Slots.of(codes)
    cells = slots.sum_by_class(weights, classes)
    by_level, by_class = cells.sum(axis=0), slots.by_factor(cells)
    shares = by_class / by_class.sum(axis=0)
    expected = shares[:, slots.owners] * by_level
    gaps = np.where(expected > 0, (cells - expected) ** 2 / expected, 0).sum(axis=0)
    statistic = slots.by_factor(gaps) * (codes >= 0).sum(axis=1) / by_class.sum(axis=0)
    df = (slots.by_factor(np.sign(by_level)) - 1).clip(0) * ((by_class > 0).sum(axis=0) - 1)
    statistic[df <= 0] = np.nan
    return Association(statistic, chdtrc(df, statistic), statistic - df)


def _f_test(between: Floats, within: Floats, df1: Floats, df2: Floats) -> Association:
    from scipy.special import fdtrc

    ratio = np.where((df1 > 0) & (df2 > 0), between / within, np.nan)
    f = ratio * df2 / df1
    return Association(f, fdtrc(df1, df2, f), df2 * np.log1p(ratio) - df1)


def _centered(y: Floats, weights: Floats) -> Floats:
    y = y - y[0]
    centered: Floats = y - np.average(y, weights=weights)
    return centered


def _class_moments(block: Floats, classes: Ints, weights: Floats, n_classes: int) -> Floats:
    """The count, total weight, mean and sum of squares, each by class (rows) and feature."""
    moments = np.empty((4, n_classes, len(block)))
    for code in range(n_classes):
        rows = np.flatnonzero(classes == code)
        x, w = block.take(rows, axis=1), weights[rows]
        origin, (n, total) = _shift(x, [np.ones(len(w)), w])
        sums, squares = _sum_and_squares(x, w, total)
        moments[:, code] = n, total, origin + sums / total, squares
    return moments


def _shift(x: Floats, vectors: list[Floats]) -> tuple[Floats, Floats]:
    """Subtract a value of its own from each row of `x`, in place, and set missing values to 0.

    Sums of squares then lose no digits, and are exactly 0 for a constant. Returns what was
    subtracted, and the sum of each of `vectors` over the cases that each feature has.
    """
    missing = np.isnan(x)
    origin = x[:, :1].sum(axis=1)
    sums = np.repeat(np.sum(vectors, axis=1)[:, None], len(x), axis=1)
    if len(gaps := np.flatnonzero(missing.any(axis=1))):
        origin[gaps] = x[gaps, missing[gaps].argmin(axis=1)]
        sums[:, gaps] = np.array(vectors) @ ~missing[gaps].T
        np.copyto(x, origin[:, None], where=missing)
    x -= origin[:, None]
    return origin, sums


def _sum_and_squares(x: Floats, weights: Floats, total: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted sum, and its weighted sum of squares about its mean."""
    sums = x @ weights
    return sums, (np.einsum("ij,ij,j->i", x, x, weights) - sums**2 / total).clip(0)


@frozen(eq=False)
class _Slots:
    """The levels of many factors, numbered in one run. Each factor's first slot is for missing."""

    numbers: Ints
    starts: Ints
    owners: Ints

    @classmethod
    def of(cls, codes: Ints) -> "_Slots":
        sizes = codes.max(axis=1).astype(np.intp) + 2
        starts = sizes.cumsum() - sizes
        return cls(codes + (starts + 1)[:, None], starts, np.repeat(np.arange(len(sizes)), sizes))

    def sum(self, values: Floats) -> Floats:
        """The sum, at each level, of a value per case."""
        sums: Floats = self.sum_by_class(values, np.zeros(1, int))[0]
        return sums

    def sum_by_class(self, values: Floats, classes: Ints) -> Floats:
        """The same sums, with one row per class."""
        n_slots, n_classes = len(self.owners), int(classes.max()) + 1
        cells = (self.numbers + classes.astype(np.intp) * n_slots).ravel()
        sums = np.bincount(cells, np.tile(values, len(self.starts)), n_classes * n_slots)
        table: Floats = sums.reshape(n_classes, n_slots)
        table[:, self.starts] = 0
        return table

    def by_factor(self, values: Floats) -> Floats:
        """Add up, along the last axis, the values of each factor's levels."""
        sums: Floats = np.add.reduceat(values, self.starts, axis=-1)
        return sums
