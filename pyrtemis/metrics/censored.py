"""Metrics of survival: concordance, and those of risks with weights that undo the censoring."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from pyrtemis.core.arrays import Bools, Floats, spans
from pyrtemis.metrics import calibration, intervals, uncertainty
from pyrtemis.metrics.concordance import concordance, harrell
from pyrtemis.metrics.intervals import UNSET, Interval, among, n_independent, totals
from pyrtemis.metrics.scoring import Scoring, ratio
from pyrtemis.metrics.uncertainty import Paired
from pyrtemis.outcomes.follow_up import FollowUp
from pyrtemis.outcomes.survival import HorizonOutcome, SurvivalOutcome, SurvivalPrediction

_CELLS_AT_ONCE = 200_000


Ranked = Callable[[Scoring], tuple[float, Floats, float]]
"""Gives a share of pairs, each group's influence on it, and how many cases it rests on."""


def c_index(rows: Scoring) -> float:
    y, prediction = cast(SurvivalOutcome, rows.y), cast(SurvivalPrediction, rows.prediction)
    return harrell(y.follow_up, prediction.scores, rows.weights)


def ranked_c_index(rows: Scoring) -> tuple[float, Floats, float]:
    """Harrell's C. Its standard error is that of R's `concordance`."""
    y, prediction = cast(SurvivalOutcome, rows.y), cast(SurvivalPrediction, rows.prediction)
    c, influences = concordance(y.follow_up, prediction.scores, rows.weights)
    return c, totals(influences, rows.groups), _n_of(y.follow_up.events, rows)


def auc(rows: Scoring) -> tuple[float, Floats, float]:
    """The concordance of a study in which all cases come before all controls."""
    cases = (known := rows.aimed).positive
    if not 0 < cases.sum() < len(cases):
        return math.nan, np.zeros(1), 0
    follow_up = FollowUp.of(np.where(cases, 0.0, 1.0), cases)
    area, influences = concordance(follow_up, known.prediction.values, known.weights)
    return area, totals(influences, known.groups), min(_n_of(cases, known), _n_of(~cases, known))


def _n_of(chosen: Bools, rows: Scoring) -> float:
    return n_independent(int(np.count_nonzero(chosen)), among(rows.groups, chosen))


def rank_interval(ranked: Ranked, rows: Scoring, level: float) -> Interval:
    share, influences, fewest = ranked(rows)
    if fewest < 2 or math.isnan(share) or not np.ptp(rows.prediction.values):
        return UNSET
    return intervals.rank_interval(share, influences, fewest, rows.groups is None, level)


def paired_ranks(ranked: Ranked, first: Scoring, second: Scoring, level: float) -> Paired:
    (one, parts, fewest), (other, others, _) = ranked(first), ranked(second)
    if fewest < 2:
        return UNSET, math.nan
    variance = float(np.square(parts - others).sum()) * fewest / (fewest - 1)
    return uncertainty.t_test(one - other, variance, level, fewest - 1)


def brier_values(rows: Scoring) -> Floats:
    y = cast(HorizonOutcome, rows.y)
    return _squared_misses(rows, y.times[-1:], rows.prediction.values[None], np.ones(1))


def integrated_values(rows: Scoring) -> Floats:
    """Over time up to the horizon, by trapezoids from 0 at time 0."""
    times, risks = (
        cast(HorizonOutcome, rows.y).times,
        cast(SurvivalPrediction, rows.prediction).risks,
    )
    if risks.shape[1] != len(times):
        return np.full(len(risks), math.nan)
    return _squared_misses(
        rows, times, risks.T, np.append(np.ones(len(times) - 1), 0.5) / len(times)
    )


def _squared_misses(rows: Scoring, times: Floats, risks: Floats, shares: Floats) -> Floats:
    """A value for each row. Their mean is that of the Brier scores at `times`, in those `shares`.

    They vary as the rows' influences do, with the weights taken as known.
    """
    y, values = cast(HorizonOutcome, rows.y), np.zeros(len(rows.y))
    step = max(_CELLS_AT_ONCE // max(len(y), 1), 1)
    for some in spans(len(times) * bool(len(y)), step):
        cases, weights = y.seen_by(times[some], rows.weights)
        with np.errstate(invalid="ignore"):
            weights /= weights.sum(axis=1, keepdims=True)
        misses = np.square(cases - risks[some])
        scores = np.vecdot(misses, weights)[:, None]
        values += shares[some] @ (scores + len(y) * weights * (misses - scores))
    return values


def mean_of(values: Callable[[Scoring], Floats], rows: Scoring) -> float:
    return ratio(float(values(rows).sum()), len(rows.y))


def mean_interval(values: Callable[[Scoring], Floats], rows: Scoring, level: float) -> Interval:
    own = values(rows)
    unseen = np.abs(totals(own - own.mean(), rows.groups)).max()
    return intervals.mean_test(own, rows.groups, level, unseen)[0]


def paired_means(
    values: Callable[[Scoring], Floats], first: Scoring, second: Scoring, level: float
) -> Paired:
    if not (differences := values(first) - values(second)).any():
        return (0, 0), 1
    return intervals.mean_test(differences, first.groups, level)


def at_horizon(score: Callable[[Scoring], float], rows: Scoring) -> float:
    """A metric of classes, which survival has through `Scoring.aimed`."""
    aimed = rows.aimed if isinstance(rows.y, SurvivalOutcome) else rows
    return score(aimed) if aimed is rows or len(aimed.y) else math.nan


def either(of_survival: Any, of_classes: Any, rows: Scoring, *rest: Any) -> Any:
    """A metric's interval or paired test, by the method for these rows' outcome."""
    method = of_survival if isinstance(rows.y, SurvivalOutcome) else of_classes
    return method and method(rows, *rest)


def of_risks(method: Callable[..., Interval], rows: Scoring, level: float) -> Interval:
    return uncertainty.of_risks(method, rows.aimed, level) if len(rows.aimed.y) else UNSET


def oe_ratio(rows: Scoring) -> float:
    """The share with the event, for survival Kaplan and Meier's, over the mean risk of all rows."""
    return ratio(rows.aimed.mean(rows.aimed.positive), rows.mean(rows.prediction.values))


def oe_interval(rows: Scoring, level: float) -> Interval:
    if not len(known := rows.aimed.prediction.values):
        return UNSET
    factor = ratio(rows.aimed.mean(known), rows.mean(rows.prediction.values))
    lower, upper = of_risks(calibration.oe_interval, rows, level)
    return lower * factor, upper * factor
