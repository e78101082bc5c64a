"""Findings on a model of one risk: whether it is calibrated, and for classes its threshold."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from pyrtemis.assessing.assessment import Assessment
from pyrtemis.assessing.held_out import HeldOut
from pyrtemis.assessing.wording import CALIBRATE, THRESHOLD, WARNING, Finding, figure, percent, span
from pyrtemis.composing.thresholded import ThresholdedModel
from pyrtemis.metrics.catalog import metric_named
from pyrtemis.outcomes.classes import BinaryOutcome, BinaryPrediction
from pyrtemis.outcomes.survival import HorizonOutcome

_STRICTER = 5
"""Several things are tested, so each may err by chance this many times less often."""
_SLOPES, _ODDS = (0.75, 4 / 3), (0.8, 1.25)
"""A slope, or odds of the event against those predicted, within these is near enough to 1."""
_LEAST_SPREAD = 0.2
"""Risks whose SD is under this share of the rarer class's are too alike to be too extreme."""
_RARE, _LEAST_GAIN = 0.3, 0.08


def risk_findings(model: Assessment) -> Iterator[Finding]:
    if not isinstance(model.mod.outcome, BinaryOutcome | HorizonOutcome):
        return
    tested = HeldOut.of(model.mod)
    if tested.scoring.aimed.counts.any(axis=1).all():
        level = 1 - (1 - model.level) / _STRICTER
        yield from _slope(model, tested, level)
        yield from _in_the_large(model, tested, level)
        if model.classes:
            yield from _threshold(model, evolve(tested, folds=None))


def _remedy(model: Assessment) -> str:
    if not model.classes:
        penalize = " or, if the risks are too extreme, with setup_GLMNET()"
        return f"Train on more cases{penalize * (model.mod.algorithm != 'GLMNET')}."
    if model.is_calibrated:
        return "It was calibrated already, so train on more cases, or on cases like those tested."
    return f"Train with {CALIBRATE}."


def _interval(tested: HeldOut, level: float, lower: float, upper: float) -> str:
    """Risks that drift away are no less wrong because nobody knows where they will go next."""
    when = "" if tested.scoring.spans is None else " for the time tested"
    return f"{percent(level)} interval{when}, {span(lower, upper)}"


def _slope(model: Assessment, tested: HeldOut, level: float) -> Iterator[Finding]:
    metric, rows = metric_named("calibration_slope"), tested.scoring.aimed
    slope, rate = tested.estimate(metric), rows.mean(rows.positive)
    is_spread = rows.prediction.values.std() >= _LEAST_SPREAD * min(rate, 1 - rate)
    if not (slope > _SLOPES[1] or (slope < _SLOPES[0] and is_spread)):
        return
    _, lower, upper = tested.interval(metric, level, may_drift=False)
    # Risks that run the wrong way are not mended by calibration, and fail against the baseline.
    if lower > 1 or 0 < upper < 1:
        yield Finding(
            "CALIBRATION_SLOPE",
            WARNING,
            f"Test calibration slope is {figure(slope)} "
            f"({_interval(tested, level, lower, upper)}), where 1 is right.",
            "The risks are too extreme: high ones are too high, and low ones too low."
            if slope < 1
            else "The risks are too alike: high ones are too low, and low ones too high.",
            _remedy(model),
        )


def _in_the_large(model: Assessment, tested: HeldOut, level: float) -> Iterator[Finding]:
    rows = tested.scoring
    observed, expected = rows.aimed.mean(rows.aimed.positive), rows.mean(rows.prediction.values)
    seen, foreseen = observed * (1 - expected), expected * (1 - observed)
    if _ODDS[0] * foreseen <= seen <= _ODDS[1] * foreseen:
        return
    ratio, lower, upper = tested.interval(metric_named("oe_ratio"), level, may_drift=False)
    if lower > 1 or upper < 1:
        intercept = tested.estimate(metric_named("calibration_intercept"))
        state = f"are {model.classes[1]!r}" if model.classes else "had the event by the horizon"
        elsewhere = " If the test cases are of another population, it needs training cases from it."
        yield Finding(
            "CALIBRATION_IN_THE_LARGE",
            WARNING,
            f"{observed:.1%} of test cases {state}, but their mean risk is "
            f"{expected:.1%}. Observed over expected is {figure(ratio)} "
            f"({_interval(tested, level, lower, upper)}), and the calibration intercept "
            f"{figure(intercept)}.",
            f"On the whole, the risks are too {'low' if ratio > 1 else 'high'}.",
            _remedy(model) + ("" if model.is_resampled or model.is_calibrated else elsewhere),
        )


def _threshold(model: Assessment, tested: HeldOut) -> Iterator[Finding]:
    """A threshold that the caller set or asked for has reasons that a review cannot know."""
    rows = tested.scoring
    shares = np.array([rows.mean(~rows.positive), rows.mean(rows.positive)])
    rare, is_own = int(shares.argmin()), model.models[0].predictor.layers_of(ThresholdedModel)
    if is_own or shares[rare] > _RARE:
        return
    cut = rows.mean(risks := rows.prediction.values)
    [now], [moved] = (
        rows.by_class,
        evolve(rows, prediction=BinaryPrediction.cut_at(risks, cut)).by_class,
    )
    recall = ("specificity", "sensitivity")[rare]
    if now[recall] >= 0.5 or moved["balanced_accuracy"] < now["balanced_accuracy"] + _LEAST_GAIN:
        return
    if tested.interval(metric_named("auc"), model.level)[1] > 0.5:
        yield Finding(
            "THRESHOLD_UNSUITED",
            WARNING,
            f"{shares[rare]:.1%} of test cases are {model.classes[rare]!r}, and the default "
            f"threshold finds {now[recall]:.0%} of them. One at the mean risk, {figure(cut)}, "
            f"would find {moved[recall]:.0%}, and raise balanced accuracy from "
            f"{figure(now['balanced_accuracy'])} to {figure(moved['balanced_accuracy'])}.",
            "The model ranks cases better than its labels show, as few cases of a rare class "
            "are ever more likely than not.",
            f"Train with {THRESHOLD}, or state your aim, as in setup_Threshold(min_{recall}=0.9).",
        )
