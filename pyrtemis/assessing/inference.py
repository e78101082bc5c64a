"""Confidence intervals and tests for one test set. An interval that has no meaning is `UNSET`."""

import math
from typing import TypeAlias

import numpy as np

from pyrtemis.core.arrays import Bools, Floats, Ints

Interval: TypeAlias = tuple[float, float]
UNSET = math.nan, math.nan


def proportion_intervals(hits: Ints, totals: Ints, level: float) -> list[Interval]:
    """Clopper and Pearson's exact intervals, as R's `binom.test` gives them."""
    from statsmodels.stats.proportion import proportion_confint

    ends = proportion_confint(hits, np.maximum(totals, 1), 1 - level, method="beta")
    return [(low, high) if n else UNSET for low, high, n in zip(*ends, totals, strict=True)]


def balanced_accuracy_interval(counts: Ints, level: float) -> Interval:
    """A normal interval. A hit and a miss are added to each class's variance, so it is never 0."""
    hits, sizes = counts.diagonal(), counts.sum(axis=1)
    if not sizes.all():
        return UNSET
    shrunk = (hits + 1) / (sizes + 2)
    variance = (shrunk * (1 - shrunk) / sizes).sum() / len(sizes) ** 2
    return _normal_interval((hits / sizes).mean(), variance, level)


def auc_interval(positive: Bools, probabilities: Floats, level: float) -> Interval:
    """DeLong's interval, as pROC gives it. Ties count as half."""
    cases, controls = np.sort(probabilities[positive]), np.sort(probabilities[~positive])
    if min(len(cases), len(controls)) < 2:
        return UNSET
    placements = _share_below(cases, controls), _share_below(controls, cases)
    if not any(np.ptp(each) for each in placements):
        return UNSET
    variance = sum(each.var(ddof=1) / len(each) for each in placements)
    return _normal_interval(placements[0].mean(), variance, level)


def _share_below(values: Floats, ordered: Floats) -> Floats:
    twice = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return twice / (2 * len(ordered))


def _normal_interval(share: float, variance: float, level: float) -> Interval:
    from scipy.special import ndtri

    margin = float(ndtri((1 + level) / 2)) * math.sqrt(variance)
    return max(share - margin, 0.0), min(share + margin, 1.0)


def mean_test(values: Floats, level: float) -> tuple[Interval, float]:
    """The t interval of a mean, and the p-value of its being 0, as R's `t.test` gives them."""
    from statsmodels.stats.weightstats import DescrStatsW

    if len(values) < 2:
        return UNSET, math.nan
    # Constant or huge values leave no p-value, and a warning would add nothing to that.
    with np.errstate(all="ignore"):
        sample = DescrStatsW(values)
        return sample.tconfint_mean(1 - level), sample.ttest_mean()[1]


def mcnemar_p(first_right: Bools, second_right: Bools) -> float:
    """The two-sided exact McNemar test of two classifiers on the same cases."""
    from statsmodels.stats.contingency_tables import mcnemar

    table = np.bincount(2 * first_right + second_right, minlength=4).reshape(2, 2)
    return float(mcnemar(table, exact=True).pvalue)
