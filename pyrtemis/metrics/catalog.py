"""Every metric, each declared once, and the choice of one by a caller."""

import math
from collections.abc import Callable
from functools import partial, reduce
from statistics import fmean
from typing import Any

import numpy as np
from attrs import evolve
from pandas.api.types import is_list_like

from pyrtemis.core.arrays import Bools, Floats
from pyrtemis.core.errors import ConfigError, quoted
from pyrtemis.core.notices import legible
from pyrtemis.core.options import Rule, choice
from pyrtemis.metrics import calibration, censored, ranking, uncertainty
from pyrtemis.metrics.metric import METRICS, Metric, declare, is_ours
from pyrtemis.metrics.scoring import Scoring, ratio
from pyrtemis.outcomes.base import Outcome
from pyrtemis.outcomes.classes import BinaryOutcome, ClassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from pyrtemis.outcomes.survival import HorizonOutcome, SurvivalOutcome

_NUMBERS, _CLASSES, _BINARY = (NumericOutcome,), (ClassOutcome,), (BinaryOutcome,)
_SHARE, _SIGNED, _POSITIVE = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf)


def _score(
    name: str, score: Callable[[Scoring], float], outcomes: tuple[type[Outcome], ...], **rest: Any
) -> None:
    """A metric that is better the higher it is, and by default runs from 0 to 1."""
    declare(Metric(name, score, True, outcomes, **{"bounds": _SHARE, **rest}))


def _loss(
    name: str, losses: Callable[[Scoring], Floats], outcomes: tuple[type[Outcome], ...], **rest: Any
) -> None:
    """The mean of one loss for each row."""
    rest.setdefault("interval", partial(uncertainty.of_loss, losses))
    rest.setdefault("bounds", _POSITIVE)
    rest.update(paired=partial(uncertainty.paired_losses, losses))
    declare(Metric(name, lambda rows: rows.mean(losses(rows)), False, outcomes, **rest))


def _rate(name: str, among: Callable[[Scoring], Bools], **rest: Any) -> None:
    """The share of right labels among some of the rows."""
    interval = partial(uncertainty.of_share, among)
    _score(name, lambda rows: rows.by_class[0][name], _BINARY, interval=interval, **rest)


def _of_risks(name: str, score: Callable[..., float], interval: Any, **rest: Any) -> None:
    """A measure of calibration, from functions of the events, their risks and their weights."""

    def scored(rows: Scoring) -> float:
        return score(rows.positive, rows.prediction.values, rows.weights)

    of_classes = partial(uncertainty.of_risks, interval)
    declare(Metric(name, scored, False, _BINARY, interval=of_classes, pooled=True, **rest))
    _also_at_horizon(name, partial(censored.of_risks, interval))


def _errors(power: int, root: int) -> Any:
    return partial(uncertainty.of_errors, power, root)


def _hits(sets: Callable[[Scoring], list[Any]]) -> Any:
    return partial(uncertainty.paired_hits, sets)


def _mse(rows: Scoring) -> float:
    return rows.mean(np.square(rows.errors))


def _rmse(rows: Scoring) -> float:
    return math.sqrt(_mse(rows))


def _rsq(rows: Scoring) -> float:
    y = rows.y.values
    # The mean of equal values can miss them by a rounding error, so test for no spread exactly.
    if not len(y) or y.min() == y.max():
        return math.nan
    return 1 - ratio(_mse(rows), rows.mean(np.square(y - rows.mean(y))))


def _poisson_deviances(rows: Scoring) -> Floats:
    """NaN for a negative count or prediction."""
    from scipy.special import kl_div

    y, expected = rows.y.values, rows.prediction.values
    return np.where((y < 0) | (expected < 0), math.nan, 2 * kl_div(y, expected))


def _balanced_accuracy(rows: Scoring) -> float:
    if len(rates := rows.by_class) == 1:
        return rates[0]["balanced_accuracy"]
    return fmean([each["sensitivity"] for each in rates])


def _accuracy(rows: Scoring) -> float:
    return ratio(sum(rows.counts.diagonal().tolist()), sum(rows.counts.ravel().tolist()))


def _f1(rows: Scoring) -> float:
    return fmean([each["f1"] for each in rows.by_class])


def _margins(rows: Scoring) -> tuple[Floats, Floats]:
    """Each class's share of the true and of the predicted labels."""
    actual, called = rows.counts.sum(axis=1), rows.counts.sum(axis=0)
    return actual / (actual.sum() or math.nan), called / (called.sum() or math.nan)


def _kappa(rows: Scoring) -> float:
    actual, called = _margins(rows)
    return ratio(_accuracy(rows) - (chance := float(actual @ called)), 1 - chance)


def _mcc(rows: Scoring) -> float:
    """For more than two classes, Gorodkin's."""
    actual, called = _margins(rows)
    spread = math.sqrt((1 - actual @ actual) * (1 - called @ called))
    return ratio(_accuracy(rows) - float(actual @ called), spread)


def _auc(rows: Scoring) -> float:
    if len(rows.by_code) > 1:
        return ranking.hand_till(rows.y.values, rows.prediction.values, rows.weights)
    return ranking.auc(rows.positive, rows.prediction.values, rows.weights)


def _pr_auc(rows: Scoring) -> float:
    return ranking.average_precision(rows.positive, rows.prediction.values, rows.weights)


def _squared_misses(rows: Scoring) -> Floats:
    """For more than two classes, the sum of each class's."""
    misses = (np.square(p - (rows.y.values == code)) for code, p in rows.by_code.items())
    total: Floats = reduce(np.add, misses)
    return total


def _surprises(rows: Scoring) -> Floats:
    by_code = {0: 1 - rows.by_code[1]} | rows.by_code
    of_truth = np.select([rows.y.values == code for code in by_code], list(by_code.values()))
    surprises: Floats = -np.log(of_truth.clip(calibration.LEAST_PROBABILITY))
    return surprises


def _also_at_horizon(name: str, interval: Any = None, paired: Any = None) -> None:
    """Let a metric of risks score survival, as the two classes that it has at a horizon."""
    metric = METRICS.pop(name)
    declare(
        evolve(
            metric,
            score=lambda rows: censored.at_horizon(metric.score, rows),
            outcomes=(*metric.outcomes, HorizonOutcome),
            interval=partial(censored.either, interval, metric.interval),
            paired=partial(censored.either, paired, metric.paired),
        )
    )


def _of_ranks(ranked: censored.Ranked) -> dict[str, Any]:
    methods: Any = {"interval": censored.rank_interval, "paired": censored.paired_ranks}
    return {name: partial(method, ranked) for name, method in methods.items()}


def _of_means(values: Callable[[Scoring], Floats]) -> dict[str, Any]:
    methods: Any = {"interval": censored.mean_interval, "paired": censored.paired_means}
    return {name: partial(method, values) for name, method in methods.items()}


_loss("mae", lambda rows: np.abs(rows.errors), _NUMBERS, label="MAE", interval=_errors(1, 1))
_loss("mse", lambda rows: np.square(rows.errors), _NUMBERS, label="MSE", interval=_errors(2, 1))
declare(Metric("rmse", _rmse, False, _NUMBERS, "RMSE", _errors(2, 2), bounds=_POSITIVE))
_score("rsq", _rsq, _NUMBERS, label="R²", bounds=(-math.inf, 1.0))
_loss("poisson_deviance", _poisson_deviances, _NUMBERS)

_rate("sensitivity", lambda rows: rows.positive, paired=_hits(lambda rows: [rows.positive]))
_rate("specificity", lambda rows: ~rows.positive, paired=_hits(lambda rows: [~rows.positive]))
_score(
    "balanced_accuracy",
    _balanced_accuracy,
    _CLASSES,
    interval=uncertainty.of_balanced_accuracy,
    paired=_hits(lambda rows: [rows.y.values == code for code in range(len(rows.counts))]),
)
_rate("ppv", lambda rows: rows.labels == 1, label="PPV")
_rate("npv", lambda rows: rows.labels == 0, label="NPV")
_score("f1", _f1, _CLASSES, interval=uncertainty.of_f1)
_score(
    "accuracy",
    _accuracy,
    _CLASSES,
    interval=partial(uncertainty.of_share, lambda _: ...),
    paired=_hits(lambda _: [...]),
)
_score("mcc", _mcc, _CLASSES, label="MCC", bounds=_SIGNED, pooled=True)
_score("kappa", _kappa, _CLASSES, bounds=_SIGNED, pooled=True)

_score(
    "auc", _auc, _CLASSES, label="AUC", interval=uncertainty.of_auc, paired=uncertainty.paired_aucs
)
_score("pr_auc", _pr_auc, _BINARY, label="PR AUC", pooled=True)
_loss(
    "brier_score",
    _squared_misses,
    _CLASSES,
    bounds=lambda y: (0, 2) if len(y.levels) > 2 else _SHARE,
)
_loss("log_loss", _surprises, _CLASSES)

_of_risks("calibration_slope", calibration.slope, calibration.slope_interval, target=1)
_of_risks("calibration_intercept", calibration.intercept, calibration.intercept_interval, target=0)
declare(
    Metric(
        *("oe_ratio", lambda rows: censored.oe_ratio(rows), False, (*_BINARY, HorizonOutcome)),
        label="O/E",
        interval=censored.oe_interval,
        bounds=_POSITIVE,
        target=1,
        pooled=True,
    )
)
_of_risks("ici", calibration.ici, calibration.ici_interval, label="ICI", bounds=_SHARE)

_also_at_horizon("auc", **_of_ranks(censored.auc))
_also_at_horizon("brier_score", **_of_means(censored.brier_values))
_also_at_horizon("pr_auc")
_also_at_horizon("log_loss")
_score(
    "c_index",
    censored.c_index,
    (SurvivalOutcome,),
    label="C-index",
    **_of_ranks(censored.ranked_c_index),
)
declare(
    Metric(
        "integrated_brier_score",
        lambda rows: censored.mean_of(censored.integrated_values, rows),
        False,
        (HorizonOutcome,),
        bounds=_SHARE,
        **_of_means(censored.integrated_values),
    )
)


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
    """What `a_metric` took, if it fits the outcome. For None, the outcome's headline metric.

    It is for optimizing: higher or lower is better, so a slope becomes its distance from 1.
    """
    if callable(given) and maximize is None:
        raise ConfigError(
            f"It is not known whether a higher {Metric.of(given, True)}() is better. Give "
            "maximize=True or False where the call takes it, or pass "
            "pyrtemis.extend.Metric.of(function, maximize=...)."
        )
    return _fitting(given or y.headline_metric, y, bool(maximize)).directed()


def reported_metrics(given: Any, y: Outcome) -> list[Metric]:
    """One or several of what `a_metric` takes, as they are. For None, those that a model prints."""
    given = y.printed_metrics if given is None else given
    several = given if is_list_like(given) else [given]
    metrics = [_fitting(a_metric("metrics", each), y, True) for each in several]
    names = [metric.name for metric in metrics]
    if not names or len(set(names)) < len(names):
        raise ConfigError(
            f"metrics must hold one or more, each with a name of its own, not [{quoted(names)}]. "
            "To name a function, pass pyrtemis.extend.Metric(name, ...) or define it with def."
        )
    return metrics


def _fitting(given: Any, y: Outcome, maximize: bool) -> Metric:
    metric = Metric.of(given, maximize) if callable(given) else given
    metric = metric if isinstance(metric, Metric) else METRICS[metric]
    if not isinstance(y, metric.outcomes):
        fitting = [name for name, each in METRICS.items() if isinstance(y, each.outcomes)]
        raise ConfigError(
            f"The outcome {y.name!r} has no metric {metric.name!r}. "
            f"Choose from {quoted(fitting, 20)}."
        )
    return metric
