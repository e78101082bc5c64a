"""Metrics of survival: concordance, and those of risks with weights that undo the censoring."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from pyrtemis.core.arrays import Floats
from pyrtemis.metrics import calibration, intervals, uncertainty
from pyrtemis.metrics.concordance import concordance
from pyrtemis.metrics.intervals import UNSET, Interval, among, n_independent, totals
from pyrtemis.metrics.scoring import Scoring, ratio
from pyrtemis.outcomes.survival import HorizonOutcome, SurvivalOutcome, SurvivalPrediction

_CELLS_AT_ONCE = 200_000


def c_index(rows: Scoring) -> tuple[float, Floats]:
    """Harrell's C, and each group's influence on it."""
    y, prediction = cast(SurvivalOutcome, rows.y), cast(SurvivalPrediction, rows.prediction)
    c, influences = concordance(y.follow_up, prediction.scores, rows.weights)
    return c, totals(influences, rows.groups)


def _n_events(rows: Scoring) -> float:
    events = rows.y.values > 0
    return n_independent(int(events.sum()), among(rows.groups, events))


def c_interval(rows: Scoring, level: float) -> Interval:
    """From the standard error of R's `concordance`. Few events widen it, as for an AUC."""
    (c, influences), n_events = c_index(rows), _n_events(rows)
    if n_events < 2 or math.isnan(c) or not np.ptp(rows.prediction.values):
        return UNSET
    variance = float(influences @ influences)
    return intervals.rank_interval(c, variance, n_events, rows.groups is None, level)


def paired_c(first: Scoring, second: Scoring, level: float) -> uncertainty.Paired:
    (one, parts), (other, others) = c_index(first), c_index(second)
    if (n_events := _n_events(first)) < 2:
        return UNSET, math.nan
    variance = float(np.square(parts - others).sum()) * n_events / (n_events - 1)
    return uncertainty.t_test(one - other, variance, level, n_events - 1)


def integrated_brier_score(rows: Scoring) -> float:
    """The Brier score's mean over time up to the horizon, by trapezoids from 0 at time 0."""
    y, risks = cast(HorizonOutcome, rows.y), cast(SurvivalPrediction, rows.prediction).risks
    if risks.shape[1] != len(y.times) or not len(y):
        return math.nan
    scores, step = np.empty(len(y.times)), max(_CELLS_AT_ONCE // len(y), 1)
    for start in range(0, len(scores), step):
        some = slice(start, start + step)
        cases, weights = y.seen_by(y.times[some], rows.weights)
        with np.errstate(invalid="ignore"):
            scores[some] = np.vecdot(np.square(cases - risks.T[some]), weights) / weights.sum(1)
    return float((scores.sum() - scores[-1] / 2) / len(scores))


def at_horizon(score: Callable[[Scoring], float], rows: Scoring) -> float:
    """A metric of classes, which survival has through `Scoring.aimed`."""
    aimed = rows.aimed if isinstance(rows.y, SurvivalOutcome) else rows
    return score(aimed) if aimed is rows or len(aimed.y) else math.nan


def interval_at_horizon(
    interval: Callable[[Scoring, float], Interval | None], rows: Scoring, level: float
) -> Interval | None:
    return interval(rows.aimed, level) if len(rows.aimed.y) else UNSET


def paired_at_horizon(
    paired: Callable[..., Any], first: Scoring, second: Scoring, level: float
) -> uncertainty.Paired | None:
    return paired(first.aimed, second.aimed, level)  # type: ignore[no-any-return]


def oe_ratio(rows: Scoring) -> float:
    """The share with the event, for survival Kaplan and Meier's, over the mean risk of all rows."""
    return ratio(rows.aimed.mean(rows.aimed.positive), rows.mean(rows.prediction.values))


def oe_interval(rows: Scoring, level: float) -> Interval:
    if not len(known := rows.aimed.prediction.values):
        return UNSET
    factor = ratio(rows.aimed.mean(known), rows.mean(rows.prediction.values))
    lower, upper = uncertainty.of_risks(calibration.oe_interval, rows.aimed, level)
    return lower * factor, upper * factor
