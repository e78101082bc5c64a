"""What `review()` says of calibration and of the threshold."""

import numpy as np
import pytest
from scipy.stats import binomtest

import pyrtemis as rt
from tests.assessing.test_performance import cases, fit

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
SLOPE, LARGE, CUT = "CALIBRATION_SLOPE", "CALIBRATION_IN_THE_LARGE", "THRESHOLD_UNSUITED"
CALIBRATED = {"calibration_config": rt.setup_Calibration()}


def found(mod):
    findings = rt.review(mod).findings.set_index("code")
    return findings[findings.index.isin([SLOPE, LARGE, CUT, "CLASS_WEIGHTED"])]


@pytest.mark.parametrize(
    ("learner", "outcome", "codes", "meaning"),
    [
        (rt.setup_KNN(k=3), "50% events", [SLOPE], "too extreme"),
        (rt.setup_GLMNET(alpha=0, lambda_=1.0), "50% events", [SLOPE], "too alike"),
        (rt.setup_GLM(ifw=True), "10% events", [LARGE, "CLASS_WEIGHTED"], "too high"),
    ],
)
def test_the_call_that_a_finding_names_mends_it(learner, outcome, codes, meaning):
    findings = found(fit(x := cases(outcome, 800), learner))
    assert findings.index.tolist() == codes
    assert meaning in findings["plain"].iloc[0]
    assert all("calibration_config=setup_Calibration()" in each for each in findings["suggestion"])
    assert not set(codes) & set(found(fit(x, learner, **CALIBRATED)).index)


def test_another_populations_rate_is_found():
    new = cases("10% events", 400, 1)
    finding = found(fit(cases(n_rows=400), dat_test=new)).loc[LARGE]
    assert finding["message"].startswith(f"{(new['y'] == 'b').mean():.1%} of test cases are 'b'")
    assert "another population" in finding["suggestion"]


@pytest.mark.parametrize(("positive", "aim"), [("b", "min_sensitivity"), ("a", "min_specificity")])
def test_a_threshold_that_misses_the_rare_class(positive, aim):
    x = cases("5% events", 800)
    findings = found(fit(x, positive_class=positive))
    assert findings.index.tolist() == [CUT]
    assert "threshold=setup_Threshold()" in findings["suggestion"][CUT]
    assert aim in findings["suggestion"][CUT]
    for threshold in rt.setup_Threshold(), 0.4:
        assert found(fit(x, positive_class=positive, threshold=threshold)).empty


def test_no_threshold_is_advised_for_a_model_that_ranks_by_chance():
    assert CUT not in found(fit(cases("5% events", 800).drop(columns="s"))).index


def test_calibration_is_judged_under_the_case_weights():
    x = cases("10% events", 3000)
    sampled = x[(x["y"] == "b") | (x.reset_index().index % 8 == 0)]
    mod = fit(sampled, weights=sampled["y"].map({"a": 8, "b": 1}).astype(float))
    assert LARGE not in found(mod).index


def test_sound_models_raise_no_alarm():
    tables = [cases(n_rows=n, seed=seed) for n in (100, 500) for seed in range(20)]
    assert sum(not found(fit(x)).empty for x in tables) <= 1


@pytest.mark.parametrize("by", ["groups", "order_by"])
def test_a_few_hospitals_or_periods_that_are_alike_still_show_risks_that_are_too_high(by):
    x, new = (cases("10% events", 1500, seed=seed) for seed in (0, 1))
    units = np.arange(1500) % (5 if by == "groups" else 15)
    x.insert(0, "unit", units)
    new.insert(0, "unit", units + 15)
    outer = {"dat_test": new, by: "unit"}
    mod = fit(x, rt.setup_GLM(ifw=True), **outer)
    assert LARGE in found(mod).index
    # No narrower than the exact interval of independent rows, and not ten times as wide.
    ends = rt.performance(mod, "specificity").iloc[0]
    hits, misses = mod.metrics_test.counts[1, ::-1].tolist()
    exact = binomtest(hits, hits + misses).proportion_ci()
    assert 0.99 < (ends["upper"] - ends["lower"]) / (exact.high - exact.low) < 5
