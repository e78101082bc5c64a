"""Confidence intervals and tests for one test set, on arrays.

`groups` numbers each row's group from 0, or is None if rows are independent. Independent rows get
R's numbers, except in samples so small that R's intervals cover too seldom. An interval that has
no meaning is `UNSET`. docs/review.md has the coverage of each.
"""

import math
from typing import TypeAlias

import numpy as np

from pyrtemis.core.arrays import Array, Bools, Floats, Ints
from pyrtemis.core.kish import effective_count

Interval: TypeAlias = tuple[float, float]
UNSET = math.nan, math.nan
_ROUNDING = 1e-9

# With fewer than these, the plain normal and t intervals cover under 90% at a level of 95%.
_FEWEST_ROWS = 50
_FEWEST_SQUARES = 500
_ROWS_PER_SQUARED_SKEWNESS = 25  # Cochran's rule
FEWEST_OF_A_CLASS = 15
_FEWEST_MISRANKED = 6
_FEWEST_ALIKE = 2.5
"""Fewer groups than this, by Kish's count, cannot show that groups are alike."""
_UNSEEN_SQUARE = 2
"""A group is allowed for whose squared errors are this many times the worst that was seen."""


def totals(values: Array, groups: Ints | None) -> Array:
    """Each group's sum."""
    return values if groups is None else np.bincount(groups, values)


def t_quantile(level: float, df: float) -> float:
    """How many standard errors an interval reaches to each side."""
    from scipy.special import stdtrit

    return float(stdtrit(df, (1 + level) / 2))


def among(groups: Ints | None, rows: Array) -> Ints | None:
    return None if groups is None else groups[rows]


def n_independent(n_rows: int, groups: Ints | None) -> float:
    """The rows' worth if those of a group were all alike: Kish's effective number of groups."""
    if groups is None or not n_rows:
        return n_rows
    return effective_count(np.bincount(groups))


def two_way(estimate: Floats | float, ends: Floats) -> Floats:
    """The ends by group, by period and by both, as one pair (Cameron, Gelbach and Miller, 2011).

    What rows share by both is counted once. Neither end is nearer than by group or period alone.
    """
    if len(ends) == 1:
        return np.asarray(ends[0])
    by_group, by_period, by_both = np.square(ends - estimate)
    with np.errstate(invalid="ignore"):  # An end may be infinite.
        summed = np.fmax(by_group + by_period - by_both, by_period)
    below, above = np.sqrt(np.where(summed > by_group, summed, by_group))
    return np.array([estimate - below, estimate + above])


def unseen_run(residuals: Floats, n_rare: float, n_groups: float, size: float) -> float:
    """How many like rows an unseen group may hold, from each seen group's hits less those expected.

    It is all of a small group's `size`. But a hospital with nothing but events is not credible,
    where the others had many events (`n_rare` in all) and none was far from its share.
    """
    if n_groups < _FEWEST_ALIKE:
        return size
    reach = 2 * t_quantile(0.95, n_groups - 1) * float(np.abs(residuals).max())
    return min(max(reach, size / (1 + n_rare)), size)


def unseen_total(values: Floats, groups: Ints | None, most: float, n_telling: float) -> float:
    """How far off an unseen group's sum may be: the `most`, unless large groups were alike."""
    if groups is None or not len(values):
        return most
    # A run moves a share by about half its length.
    gaps = totals(values - values.mean(), groups) / 2
    return unseen_run(gaps, n_telling, n_independent(len(values), groups), most)


def n_effective(hits: Bools, groups: Ints | None) -> float:
    """The number of independent rows that would give a share as precise.

    A few misses cannot show how they cluster, so a group of hits and one of misses are added.
    """
    if groups is None:
        return len(hits)
    size = len(hits) / (n_groups := n_independent(len(hits), groups))
    n_rare = min(hits.sum(), (~hits).sum())
    run = unseen_run(totals(hits - hits.mean(), groups), n_rare, n_groups, size)
    share = (hits.sum() + run) / (len(hits) + 2 * run)
    squares = np.square(totals(hits - share, groups)).sum() + run**2 * (share**2 + (1 - share) ** 2)
    design_effect = squares / ((len(hits) + 2 * run) * share * (1 - share))
    return len(hits) / float(np.clip(design_effect, 1, size))


def beta_interval(share: float, n: float, level: float) -> Interval:
    from scipy.special import betaincinv

    hits, misses, tail = share * n, (1 - share) * n, (1 - level) / 2
    lower = float(betaincinv(hits, misses + 1, tail)) if hits else 0.0
    return lower, float(betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0


def _normal_interval(share: float, variance: float, level: float) -> Interval:
    margin = t_quantile(level, math.inf) * math.sqrt(variance)
    return max(share - margin, 0.0), min(share + margin, 1.0)


def proportion_interval(hits: Bools, groups: Ints | None, level: float) -> Interval:
    """Clopper and Pearson's, as in R's `binom.test`; by group, Korn and Graubard's form of it."""
    if not len(hits):
        return UNSET
    return beta_interval(np.count_nonzero(hits) / len(hits), n_effective(hits, groups), level)


def balanced_accuracy_interval(
    true: Ints, predicted: Ints, n_classes: int, groups: Ints | None, level: float
) -> Interval:
    """A normal interval. A hit and a miss are added to each class's variance, so it is never 0.

    By group, the classes' own intervals are combined instead, by Zou and Donner's method.
    """
    hits, sizes = true == predicted, np.bincount(true, minlength=n_classes)
    if not sizes.all():
        return UNSET
    shares = np.bincount(true, hits) / sizes
    if groups is None:
        shrunk = (shares * sizes + 1) / (sizes + 2)
        variance = (shrunk * (1 - shrunk) / sizes).sum() / n_classes**2
        return _normal_interval(shares.mean(), variance, level)
    classes = np.split(np.argsort(true, kind="stable"), sizes.cumsum()[:-1])
    ends = np.array([proportion_interval(hits[rows], groups[rows], level) for rows in classes])
    # A group can hold several classes, whose shares then move together or, if its risks are all
    # too high or too low, apart. It is never shorter than for independent rows.
    parts = (hits - shares[true]) / sizes[true]
    apart = sum(np.square(totals(parts[rows], groups[rows])).sum() for rows in classes)
    inflation = np.square(totals(parts, groups)).sum() / apart if apart else 1
    by_row = np.array([beta_interval(*each, level) for each in zip(shares, sizes, strict=True)])
    squares = np.square(np.array([ends.T, by_row.T]) - shares).sum(axis=2)
    below, above = np.sqrt(np.maximum(squares[0] * inflation, squares[1])) / n_classes
    return max(shares.mean() - below, 0.0), min(shares.mean() + above, 1.0)


def auc_interval(positive: Bools, scores: Floats, groups: Ints | None, level: float) -> Interval:
    """DeLong's interval, as pROC gives it. Ties count as half.

    By group, with a small class or near an AUC of 1, a normal interval is too short. The AUC is
    then taken as a proportion of as many trials as would give its variance, which is Obuchowski's.
    """
    if not 2 <= np.count_nonzero(positive) <= len(positive) - 2 or scores.min() == scores.max():
        return UNSET
    auc, parts, fewest = placements(positive, scores, groups)
    return rank_interval(auc, parts, fewest, groups is None, level)


def rank_interval(auc: float, parts: Floats, fewest: float, by_row: bool, level: float) -> Interval:
    """Of a share of pairs, from each group's part in its error.

    It rests on the `fewest` independent cases of a class, or events.
    """
    variance = float(np.square(parts).sum())
    n_trials = auc * (1 - auc) / variance if variance else 0
    misranked = n_trials * min(auc, 1 - auc)
    if by_row and fewest >= FEWEST_OF_A_CLASS and misranked >= _FEWEST_MISRANKED:
        return _normal_interval(auc, variance, level)
    # No AUC varies more than a proportion of the smaller class does. That bound gets the weight of
    # two cases, since the variance of a few can be near 0 by chance. By group, each is a run.
    run = 1.0 if by_row else unseen_run(parts * fewest, fewest * min(auc, 1 - auc), fewest, 1)
    spread = (fewest / n_trials if n_trials else 1) * (fewest - 1) + 2 * run**2
    return beta_interval(auc, fewest * max((fewest + 1) / spread, 1), level)


def placements(positive: Bools, scores: Floats, groups: Ints | None) -> tuple[float, Floats, float]:
    """The AUC, each group's part in its error, and the independent cases of the smaller class."""
    cases, controls = (np.flatnonzero(rows) for rows in (positive, ~positive))
    cases, controls = (rows[scores[rows].argsort()] for rows in (cases, controls))
    outranked = _share_below(scores[cases], scores[controls])
    auc, parts, counts = float(outranked.mean()), np.empty(len(scores)), []
    outranking = 1 - _share_below(scores[controls], scores[cases])
    for rows, shares in (cases, outranked), (controls, outranking):
        counts.append(n := n_independent(len(rows), among(groups, rows)))
        parts[rows] = (shares - auc) / len(rows) * math.sqrt(n / max(n - 1, 1))
    return auc, totals(parts, groups), min(counts)


def _share_below(values: Floats, ordered: Floats) -> Floats:
    twice = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return twice / (2 * len(ordered))


def loss_interval(errors: Floats, power: int, groups: Ints | None, level: float) -> Interval:
    """The interval of the mean absolute (`power` 1) or squared (2) error."""
    losses = np.abs(errors) ** power
    if groups is None and len(errors) >= _FEWEST_ROWS and _look_normal(errors):
        (lower, upper), _ = mean_test(losses, None, level, plain=True)
        return max(lower, 0.0), upper
    (lower, upper), _ = mean_test(losses, groups, level)
    if power > 1 and len(losses) and (groups is not None or len(losses) < _FEWEST_SQUARES):
        # A sample often lacks the large errors that make up much of the mean square.
        unseen = _UNSEEN_SQUARE * unseen_loss(losses, groups)
        (_, upper), _ = mean_test(losses, groups, level, unseen)
    return max(lower, 0.0), upper


def unseen_loss(losses: Floats, groups: Ints | None) -> float:
    """Up to that of the worst group."""
    return unseen_total(losses, groups, totals(losses, groups).max(), len(losses))


def _look_normal(errors: Floats) -> bool:
    """Whether Jarque and Bera's statistic is below its median under normal errors."""
    with np.errstate(all="ignore"):
        z = (errors - errors.mean()) / errors.std()
        skewness, kurtosis = np.mean(z**3), np.mean(z**4)
    return bool(len(z) * (skewness**2 + max(kurtosis - 3, 0) ** 2 / 4) / 6 <= 2 * math.log(2))


def gain_test(
    true: Array, first: Floats, second: Floats, power: int, groups: Ints | None, level: float
) -> tuple[Interval, float]:
    """The paired test of how much less the `first` predictions lose than the `second`.

    If `true` is boolean, the predictions are probabilities, and `power` 2 gives the Brier score.
    """

    def gains(y: Array | bool) -> Floats:
        ours, theirs = np.abs(y - first) ** power, np.abs(y - second) ** power
        return np.where(np.isclose(ours, theirs, rtol=_ROUNDING, atol=0), 0, theirs - ours)

    unseen = 0.0
    if true.dtype == bool:
        rare = bool(true.mean() < 0.5)
        cases = true == rare
        if n_independent(int(cases.sum()), among(groups, cases)) < FEWEST_OF_A_CLASS:
            # The gain hangs on a few cases, and the next could have been any of these rows.
            most = np.abs(totals(gains(rare), groups)).max()
            unseen = unseen_total(gains(true), groups, most, cases.sum())
    elif power > 1 and n_independent(len(true), groups) < (
        _FEWEST_ROWS if _look_normal(true - first) else 2 * _FEWEST_ROWS
    ):
        most = np.abs(totals(gains(true), groups)).max()
        unseen = unseen_total(gains(true), groups, most, len(true))
    return mean_test(gains(true), groups, level, unseen)


def mean_test(
    values: Floats, groups: Ints | None, level: float, unseen: float = 0, *, plain: bool = False
) -> tuple[Interval, float]:
    """The t interval of a mean, and the p-value of its being 0, as R's `t.test` gives them.

    By group, the variance is Bell and McCaffrey's. It also takes in one more group, which is
    `unseen` away from the mean in all. With either, or with too few rows for their skewness, the
    end on the side of the long tail moves out, unless `plain`.
    """
    from scipy.special import stdtr

    n = len(values)
    if (df := n_independent(n, groups) - 1) <= 0:
        return UNSET, math.nan
    # Constant or huge values leave no p-value, and a warning would add nothing to that.
    with np.errstate(all="ignore"):
        mean, sizes = values.mean(), 1 if groups is None else np.bincount(groups)
        parts = totals(values - mean, groups) / np.sqrt(n * (n - sizes))
        seen = np.sqrt(parts @ parts)
        error, parts = np.hypot(seen, unseen / n), parts / (seen or 1)
        skewness, shifts = np.square(parts) @ parts, np.zeros(2)
        is_small = n < _FEWEST_ROWS or _ROWS_PER_SQUARED_SKEWNESS * skewness**2 > 1
        if not plain and (is_small or unseen or groups is not None):
            # Twice the Cornish-Fisher term: a sample that misses the tail understates its skewness.
            shifts = (np.array([-1, 1]) * skewness / 3).clip(0)
        t = t_quantile(level, df)
        below, above = error * (t + shifts * (2 * t**2 + 1))
        # The t at which the end that faces 0 would reach it.
        shift = shifts[int(mean < 0)]
        reach = np.maximum(np.abs(mean) / error - shift, 0)
        at_zero = 2 * reach / (1 + np.sqrt(1 + 8 * shift * reach)) if shift else reach
    return (float(mean - below), float(mean + above)), float(2 * stdtr(df, -at_zero))


def mcnemar_p(first_right: Bools, second_right: Bools, groups: Ints | None) -> float:
    """The two-sided exact McNemar test of two classifiers on the same cases.

    By group, the counts of disagreements are first divided by their design effect under the null.
    """
    from scipy.special import betainc

    gains = first_right.astype(np.float64) - second_right
    if not (n := np.count_nonzero(gains)):
        return 1.0
    design_effect = max(np.square(totals(gains, groups)).sum() / n, 1)
    fewer, more = (n + np.array([-1, 1]) * abs(gains.sum())) / 2 / design_effect
    return min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0)
