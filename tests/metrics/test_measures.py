"""The metrics that rtemis lacks, and the paired tests, against yardstick, pROC, rms and glm."""

import math

import numpy as np
import pytest

from pyrtemis.data.columns import Field, Kind
from pyrtemis.metrics.calibration import calibration_curve
from pyrtemis.metrics.catalog import metric_named
from pyrtemis.metrics.metric import METRICS
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.metrics.uncertainty import difference_of, interval_of
from pyrtemis.outcomes.classes import BinaryOutcome, MulticlassOutcome
from pyrtemis.outcomes.numbers import NumericOutcome
from tests.recorded import case_by_id, each_case, floats

MEASURES = "base_r/measures"
binary_cases = each_case(MEASURES, lambda case: "curve" in case)


def scoring(y, p, weights=None, groups=None, kind=None):
    p = np.array(p, dtype=float)
    if kind is NumericOutcome:
        outcome = kind(Field("y"), np.array(y, dtype=float))
    else:
        kind, k = (BinaryOutcome, 2) if p.ndim == 1 else (MulticlassOutcome, p.shape[1])
        outcome = kind(Field("y", Kind.FACTOR, tuple("abcd"[:k])), np.array(y, dtype=np.int32))
    weights = None if weights is None else np.array(weights, dtype=float)
    return Scoring.of(outcome, outcome.prediction(p), weights, groups)


def rows_of(case, weights=None):
    kind = NumericOutcome if case["id"] == "counts" else None
    return scoring(case["y"], case["p"], weights, kind=kind)


@each_case(MEASURES)
@pytest.mark.parametrize("scale", [None, 1, 1e-3])
def test_metrics_equal_rs(case, scale):
    rows = rows_of(case, scale and scale * np.array(case["weights"]))
    expected = case["weighted" if scale else "expected"]
    ours = [metric_named(name).score(rows) for name in expected]
    assert ours == pytest.approx(floats(expected.values()), 1e-7, nan_ok=True)


@each_case(MEASURES)
def test_every_metric_counts_a_weight_as_that_many_rows(case):
    weighted = rows_of(case, case["weights"])
    copied = rows_of(case).take(np.arange(len(case["y"])).repeat(case["weights"]))
    for metric in (each for each in METRICS.values() if isinstance(copied.y, each.outcomes)):
        if metric.score.__module__.startswith("pyrtemis.metrics.catalog"):
            expected = pytest.approx(metric.score(copied), 1e-7, nan_ok=True)
            assert metric.score(weighted) == expected, metric


@binary_cases
def test_the_curve_is_lowess(case):
    rows, grid = rows_of(case), np.array(case["curve"]["x"])
    curve = calibration_curve(rows.positive, rows.prediction.values, grid=grid)
    assert curve.observed == pytest.approx(np.clip(case["curve"]["y"], 0, 1), abs=1e-10)
    assert (curve.lower <= curve.observed).all()
    assert (curve.observed <= curve.upper).all()
    assert (curve.lower < curve.upper).all()


def test_the_band_covers_the_true_curve_and_goes_by_group():
    random, grid, covered = np.random.default_rng(1), np.array([0.05, 0.15, 0.25]), []
    for _ in range(100):
        risks = random.uniform(0, 0.3, 60).repeat(5)
        positive = random.random(60).repeat(5) < risks
        curve = calibration_curve(positive, risks, None, np.arange(60).repeat(5), grid=grid)
        covered.append((curve.lower <= grid) & (grid <= curve.upper))
    assert np.mean(covered) >= 0.85


@binary_cases
def test_the_slopes_interval_is_at_least_glms(case):
    lower, upper = interval_of(metric_named("calibration_slope"), rows_of(case), 0.95)
    least, most = case["slope_interval"]
    assert lower + upper == pytest.approx(least + most, 1e-6)
    assert 1 <= (upper - lower) / (most - least) < 1.5


@pytest.mark.parametrize("name", ["common", "tied"])
def test_paired_tests_equal_rs(name):
    case = case_by_id(MEASURES, name)
    pair = scoring(case["y"], case["p"]), scoring(case["y"], case["other"])
    for metric in "auc", "brier_score":
        ends, p_value = difference_of(metric_named(metric), *pair, 0.95)
        assert [*ends, p_value] == pytest.approx(case["paired"][metric], 1e-9)
    _, p_value = difference_of(metric_named("accuracy"), *pair, 0.95)
    assert p_value == pytest.approx(case["paired"]["mcnemar"], 1e-9)


def test_a_constant_prediction_has_the_prevalence_as_its_pr_auc():
    assert metric_named("pr_auc").score(scoring([1, 0, 0, 0, 0], [0.3] * 5)) == pytest.approx(0.2)


def test_a_sure_and_wrong_prediction_costs_much_but_not_everything():
    rows = scoring([1, 0, 1, 0, 1, 0], [0, 0, 1, 0.4, 0.6, 0.7])
    by_hand = (52 * math.log(2) - 2 * math.log(0.6) - math.log(0.3)) / 6
    assert metric_named("log_loss").score(rows) == pytest.approx(by_hand)
    assert 0 < metric_named("calibration_slope").score(rows) < 0.1


@pytest.mark.parametrize(
    ("name", "y", "p"),
    [
        ("calibration_slope", [0, 0, 1, 1], [0.1, 0.2, 0.6, 0.7]),
        ("calibration_slope", [0, 1, 0, 1], [0.3] * 4),
        ("calibration_intercept", [0, 0], [0.1, 0.2]),
        ("oe_ratio", [0, 1], [0, 0]),
        ("pr_auc", [0, 0], [0.1, 0.2]),
        ("mcc", [0, 1], [0.1, 0.2]),
        ("kappa", [0, 0], [0.1, 0.2]),
        *((name, [], []) for name in case_by_id(MEASURES, "rare")["expected"]),
    ],
)
def test_a_metric_with_no_value_is_nan(name, y, p):
    assert math.isnan(metric_named(name).score(scoring(y, p)))


def test_the_band_covers_where_a_few_groups_have_the_risks():
    random, covered = np.random.default_rng(1), []
    groups, grid = np.arange(8).repeat(100), np.array([0.2, 0.35, 0.5])
    risks = np.linspace(0.15, 0.55, 8)[groups]
    for _ in range(200):
        positive = random.random(800) < risks + random.uniform(-0.15, 0.15, 8)[groups]
        curve = calibration_curve(positive, risks, None, groups, grid=grid)
        covered.append((curve.lower <= grid) & (grid <= curve.upper))
    assert np.mean(covered, axis=0).min() >= 0.9
