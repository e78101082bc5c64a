"""The interval of a metric on one test set, and the paired test of two models there.

The methods that metrics declare are here too. Each gives None where it does not hold, as most do
not under weights, and the bootstrap then takes its place.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.metrics import intervals
from pyrtemis.metrics.bootstrap import bootstrap_difference, bootstrap_interval
from pyrtemis.metrics.intervals import UNSET, Interval, n_independent, t_quantile, totals
from pyrtemis.metrics.metric import Metric
from pyrtemis.metrics.scoring import Scoring

Paired: TypeAlias = tuple[Interval, float]
_Losses: TypeAlias = Callable[[Scoring], Floats]


def interval_of(metric: Metric, rows: Scoring, level: float) -> Interval:
    if not len(rows.y):
        return UNSET
    if len(ways := rows.each_way()) > 1:
        ends = np.array([interval_of(metric, way, level) for way in ways])
        lower, upper = intervals.two_way(metric.score(rows), ends)
        return within((lower, upper), metric.bounds_for(rows.y))
    own = metric.interval and metric.interval(rows, level)
    return within(own or bootstrap_interval(metric.score, rows, level), metric.bounds_for(rows.y))


def within(interval: Interval, bounds: Interval) -> Interval:
    lower, upper = np.clip(interval, *bounds).tolist()
    return lower, upper


def difference_of(metric: Metric, first: Scoring, second: Scoring, level: float) -> Paired:
    """The interval of the first score less the second, and the p-value of its being 0."""
    if len(ways := list(zip(first.each_way(), second.each_way(), strict=True))) > 1:
        ends = np.array([difference_of(metric, *pair, level)[0] for pair in ways])
        difference = metric.score(first) - metric.score(second)
        interval = tuple(intervals.two_way(difference, ends).tolist())
    elif own := metric.paired and metric.paired(first, second, level):
        return own
    else:
        difference = metric.score(first) - metric.score(second)
        interval = bootstrap_difference(metric.score, first, second, level)
    return interval, p_value_of(difference, interval, level, first.degrees_of_freedom)


def p_value_of(difference: float, interval: Interval, level: float, df: float) -> float:
    """One less the level at which a t interval, of this shape, would just reach 0."""
    from scipy.special import stdtr

    if math.isnan(reach := abs(difference - interval[int(difference < 0)])):
        return math.nan
    if not difference or not reach:
        return float(not difference)
    return float(2 * stdtr(df, -t_quantile(level, df) * abs(difference) / reach))


def t_test(difference: float, variance: float, level: float, df: float) -> Paired:
    margin = t_quantile(level, df) * math.sqrt(variance)
    interval = difference - margin, difference + margin
    return interval, p_value_of(difference, interval, level, df)


def of_share(among: Callable[[Scoring], Any], rows: Scoring, level: float) -> Interval | None:
    """Of the share of right labels among some of the rows."""
    if rows.weights is not None:
        return None
    chosen = among(rows)
    groups = None if rows.groups is None else rows.groups[chosen]
    return intervals.proportion_interval((rows.y.values == rows.labels)[chosen], groups, level)


def of_f1(rows: Scoring, level: float) -> Interval | None:
    """F1 rises with the share of right labels among rows that are positive, or are called so."""
    if len(rows.counts) > 2:
        return None
    ends = of_share(lambda _: rows.positive | (rows.labels == 1), rows, level)
    return ends and (2 * ends[0] / (1 + ends[0]), 2 * ends[1] / (1 + ends[1]))


def of_balanced_accuracy(rows: Scoring, level: float) -> Interval | None:
    if rows.weights is not None:
        return None
    labels = rows.y.values, rows.labels
    return intervals.balanced_accuracy_interval(*labels, len(rows.counts), rows.groups, level)


def of_auc(rows: Scoring, level: float) -> Interval | None:
    if rows.weights is not None or len(rows.by_code) > 1:
        return None
    return intervals.auc_interval(rows.positive, rows.prediction.values, rows.groups, level)


def of_errors(power: int, root: int, rows: Scoring, level: float) -> Interval | None:
    if rows.weights is not None:
        return None
    lower, upper = intervals.loss_interval(rows.errors, power, rows.groups, level)
    return lower ** (1 / root), upper ** (1 / root)


def of_loss(losses: _Losses, rows: Scoring, level: float) -> Interval | None:
    """A mean loss hangs on a few large ones, so one more group like the worst is allowed for."""
    if rows.weights is not None:
        return None
    values = losses(rows)
    unseen = intervals.unseen_loss(values, rows.groups)
    return intervals.mean_test(values, rows.groups, level, unseen)[0]


def of_risks(method: Callable[..., Interval], rows: Scoring, level: float) -> Interval:
    return method(rows.positive, rows.prediction.values, rows.weights, rows.groups, level)


def paired_losses(losses: _Losses, first: Scoring, second: Scoring, level: float) -> Paired | None:
    """The paired t test."""
    if first.weights is not None:
        return None
    if not (differences := losses(first) - losses(second)).any():
        return (0, 0), 1
    return intervals.mean_test(differences, first.groups, level)


def paired_aucs(first: Scoring, second: Scoring, level: float) -> Paired | None:
    """DeLong's test, as in pROC's `roc.test`; by group, Obuchowski's."""
    if first.weights is not None or len(first.by_code) > 1:
        return None
    if first.counts.sum(axis=1).min() < 2:
        return UNSET, math.nan
    (one, parts, fewest), (other, others, _) = (
        intervals.placements(rows.positive, rows.prediction.values, rows.groups)
        for rows in (first, second)
    )
    is_plain = first.groups is None and fewest >= intervals.FEWEST_OF_A_CLASS
    variance = float(np.square(parts - others).sum())
    return t_test(one - other, variance, level, math.inf if is_plain else fewest - 1)


def paired_hits(
    sets: Callable[[Scoring], list[Any]], first: Scoring, second: Scoring, level: float
) -> Paired | None:
    """For the mean, over some sets of rows, of the share of right labels.

    Each set gets half a disagreement each way, as in Agresti and Min's interval. With one set, the
    p-value is McNemar's.
    """
    if first.weights is not None:
        return None
    one, other = (rows.labels == rows.y.values for rows in (first, second))
    gains, parts, chosen = one * 1.0 - other, np.zeros(len(one)), sets(first)
    difference = unseen = 0.0
    for rows in chosen:
        if not (n := len(own := gains[rows])):
            return UNSET, math.nan
        groups = None if first.groups is None else first.groups[rows]
        difference += own.mean() / len(chosen)
        parts[rows] = (own - own.mean()) / n / len(chosen)
        unseen += (n_independent(n, groups) * len(chosen)) ** -2
    variance = np.square(totals(parts, first.groups)).sum() + unseen
    interval, p_value = t_test(difference, variance, level, first.degrees_of_freedom)
    return interval, p_value if chosen[1:] else intervals.mcnemar_p(one[rows], other[rows], groups)
