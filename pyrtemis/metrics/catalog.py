"""Every metric, each declared once, and the choice of one by a caller."""

import math
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from pyrtemis.core.arrays import Bools
from pyrtemis.core.errors import ConfigError, quoted
from pyrtemis.core.notices import legible
from pyrtemis.core.options import Rule, choice
from pyrtemis.metrics.intervals import (
    Interval,
    auc_interval,
    balanced_accuracy_interval,
    loss_interval,
    proportion_interval,
)
from pyrtemis.metrics.metric import METRICS, Metric, declare, is_ours
from pyrtemis.metrics.ranking import auc
from pyrtemis.metrics.scoring import Scoring, ratio
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.classes import BinaryOutcome, ClassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome

_NUMBERS, _CLASSES, _BINARY = (NumericOutcome,), (ClassOutcome,), (BinaryOutcome,)


def _mse(rows: Scoring) -> float:
    return rows.mean(np.square(rows.errors))


def _rsq(rows: Scoring) -> float:
    y = rows.y.values
    # The mean of equal values can miss them by a rounding error, so test for no spread exactly.
    if not len(y) or y.min() == y.max():
        return math.nan
    return 1 - ratio(_mse(rows), rows.mean(np.square(y - rows.mean(y))))


def _rate(name: str, label: str, among: Callable[[Scoring], Bools]) -> None:
    """The share of right labels among some of the rows."""
    interval = partial(_share_interval, among)
    declare(Metric(name, lambda rows: rows.by_class[0][name], True, _BINARY, label, interval))


def _share_interval(among: Callable[[Scoring], Any], rows: Scoring, level: float) -> Interval:
    chosen = among(rows)
    groups = None if rows.groups is None else rows.groups[chosen]
    return proportion_interval((rows.y.values == rows.labels)[chosen], groups, level)


def _loss_interval(power: int, root: int, rows: Scoring, level: float) -> Interval:
    lower, upper = loss_interval(rows.errors, power, rows.groups, level)
    return lower ** (1 / root), upper ** (1 / root)


def _balanced_interval(rows: Scoring, level: float) -> Interval:
    n_classes = len(rows.y.levels)
    return balanced_accuracy_interval(rows.y.values, rows.labels, n_classes, rows.groups, level)


def _auc(rows: Scoring) -> float:
    return auc(rows.y.values == 1, rows.prediction.values)


def _auc_interval(rows: Scoring, level: float) -> Interval:
    return auc_interval(rows.y.values == 1, rows.prediction.values, rows.groups, level)


def _mae(rows: Scoring) -> float:
    return rows.mean(np.abs(rows.errors))


def _rmse(rows: Scoring) -> float:
    return math.sqrt(_mse(rows))


def _balanced_accuracy(rows: Scoring) -> float:
    if len(rates := rows.by_class) == 1:
        return rates[0]["balanced_accuracy"]
    return fmean([each["sensitivity"] for each in rates])


def _accuracy(rows: Scoring) -> float:
    return ratio(sum(rows.counts.diagonal().tolist()), sum(rows.counts.ravel().tolist()))


def _brier_score(rows: Scoring) -> float:
    """For more than two classes, the sum of each class's."""
    by_class = rows.by_code.items()
    return sum([rows.mean(np.square(p - (rows.y.values == code))) for code, p in by_class])


declare(Metric("mae", _mae, False, _NUMBERS, "MAE", partial(_loss_interval, 1, 1)))
declare(Metric("mse", _mse, False, _NUMBERS, "MSE", partial(_loss_interval, 2, 1)))
declare(Metric("rmse", _rmse, False, _NUMBERS, "RMSE", partial(_loss_interval, 2, 2)))
declare(Metric("rsq", _rsq, True, _NUMBERS, "R²"))
_rate("sensitivity", "Sensitivity", lambda rows: rows.y.values == 1)
_rate("specificity", "Specificity", lambda rows: rows.y.values == 0)
declare(
    Metric("balanced_accuracy", _balanced_accuracy, True, _CLASSES, interval=_balanced_interval)
)
_rate("ppv", "PPV", lambda rows: rows.labels == 1)
_rate("npv", "NPV", lambda rows: rows.labels == 0)
declare(Metric("f1", lambda rows: fmean([each["f1"] for each in rows.by_class]), True, _CLASSES))
declare(
    Metric("accuracy", _accuracy, True, _CLASSES, interval=partial(_share_interval, lambda _: ...))
)
declare(Metric("auc", _auc, True, _BINARY, "AUC", _auc_interval))
declare(Metric("brier_score", _brier_score, False, _CLASSES))


def metric_named(name: str) -> Metric:
    return METRICS[name]


def label(name: str) -> str:
    """A metric's printed name."""
    return legible(METRICS[name].label) if name in METRICS else name.replace("_", " ").title()


def _parse(value: object) -> object:
    if isinstance(value, Metric) or callable(value):
        return value
    # A worker may not have imported the module that declares a user's metric.
    metric = METRICS[choice(*METRICS).parse(value)]
    return metric.name if is_ours(metric) else metric


a_metric = Rule(f"one of {quoted(METRICS, 30)}, or a function or Metric of your own", _parse)


def chosen_metric(given: Any, y: Outcome, maximize: bool | None = None) -> Metric:
    """What `a_metric` took, if it fits the outcome. For None, the outcome's headline metric."""
    if callable(given) and maximize is None:
        raise ConfigError(
            f"It is not known whether a higher {Metric.of(given, True)}() is better. Give "
            "maximize=True or False where the call takes it, or pass "
            "pyrtemis.extend.Metric.of(function, maximize=...)."
        )
    metric = Metric.of(given, bool(maximize)) if callable(given) else given or y.headline_metric
    metric = metric if isinstance(metric, Metric) else METRICS[metric]
    if not isinstance(y, metric.outcomes):
        fitting = [name for name, each in METRICS.items() if isinstance(y, each.outcomes)]
        raise ConfigError(
            f"The outcome {y.name!r} has no metric {metric.name!r}. "
            f"Choose from {quoted(fitting, 20)}."
        )
    return metric
