"""R's tests of association with an outcome, for a whole block of features at once.

A block has one row per feature. A missing value leaves its case out of that feature's test.
Weights are positive and count as in R's `lm()`: they say how much each case matters, and the
degrees of freedom come from the number of cases. A test that is undefined gives NaN.
"""

import numpy as np
from attrs import evolve, frozen

from pyrtemis.base_r.welch import welch_of_moments
from pyrtemis.core.arrays import Floats, Ints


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
    mean[n == 0] = 0
    mean -= (total * mean).sum(axis=0) / total.sum(axis=0)
    between, n_classes = (total * mean**2).sum(axis=0), (n > 0).sum(axis=0)
    return _f_test(between, squares.sum(axis=0), n_classes - 1, n.sum(axis=0) - n_classes)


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
    counted = np.array([np.ones(len(y)), weights, weights * y, weights * y**2])
    present, (sum_x, sum_xy), (sum_xx, _) = _power_sums(block, counted, counted[1:3])
    n, total, sum_y, sum_yy = present
    spreads = np.sqrt(_about_mean(total, sum_x, sum_xx) * _about_mean(total, sum_y, sum_yy))
    r = np.where(spreads > 0, (sum_xy - sum_x * sum_y / total) / spreads, np.nan).clip(-1, 1)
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
    return Association(f, np.asarray(fdtrc(df1, df2, f), float), df2 * np.log1p(ratio) - df1)


def _centered(y: Floats, weights: Floats) -> Floats:
    y = y - y[0]
    centered: Floats = y - np.average(y, weights=weights)
    return centered


def _class_moments(
    block: Floats, classes: Ints, weights: Floats, n_classes: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """The count, total weight, shifted mean and sum of squares, by class (rows) and feature."""
    members = classes == np.arange(n_classes)[:, None]
    vectors = members * weights
    present, sums, squares = _power_sums(block, np.vstack([members, vectors]), vectors)
    n, total = present[:n_classes], present[n_classes:]
    return n, total, sums / total, _about_mean(total, sums, squares)


def _power_sums(block: Floats, counted: Floats, vectors: Floats) -> tuple[Floats, Floats, Floats]:
    """Over each feature's cases: the sums of `counted`, `vectors` * x and `vectors` * x^2.

    x is the feature less its first value, so a large mean costs no digits and a constant is 0.
    """
    x = block - block[:, :1]
    present = np.repeat(counted.sum(axis=1, keepdims=True), len(x), axis=1)
    # BLAS is quicker with so few vectors one at a time.
    sums = np.array([x @ vector for vector in vectors])
    if len(gaps := np.flatnonzero(np.isnan(sums).any(axis=0))):
        rows = block[gaps]
        there = ~np.isnan(rows)
        first = np.take_along_axis(rows, there.argmax(axis=1)[:, None], axis=1)
        x[gaps], present[:, gaps] = np.where(there, rows - first, 0), counted @ there.T
        sums[:, gaps] = vectors @ x[gaps].T
    np.square(x, out=x)
    return present, sums, np.array([x @ vector for vector in vectors])


def _about_mean(total: Floats, sums: Floats, squares: Floats) -> Floats:
    """A sum of squares about the mean: 0 where it is no more than rounding."""
    spread = squares - sums**2 / total
    return np.where(spread > 1e-13 * squares, spread, 0)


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
        table = np.asarray(sums, float).reshape(n_classes, n_slots)
        table[:, self.starts] = 0
        return table

    def by_factor(self, values: Floats) -> Floats:
        """Add up, along the last axis, the values of each factor's levels."""
        sums: Floats = np.add.reduceat(values, self.starts, axis=-1)
        return sums
