"""Coefficients' intervals under time order, case-control weights and a few centres."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import pyrtemis as rt
from tests.learners.fitting import fit

GLM, COX = rt.setup_GLM(), rt.setup_Cox()


def wandering(rng, n, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n + 100))[100:]


def check_intervals(make, terms, learner, **arguments):
    """No term has an effect. Its interval must cover, at about the width that its spread needs."""
    rng = np.random.default_rng(1)
    fits = (fit(make(rng), learner, **arguments) for _ in range(200))
    tables = [rt.summary(mod, confidence_level=0.95).loc[terms] for mod in fits]
    estimates, lower, upper = np.transpose([t[["Estimate", "lower", "upper"]] for t in tables])
    assert ((lower < 0) & (upper > 0)).mean(axis=1).min() > 0.89
    assert (np.median(upper - lower, axis=1) / (3.92 * estimates.std(axis=1))).max() < 1.35


@pytest.mark.parametrize("memory", [0, 0.7])
@pytest.mark.parametrize("is_binary", [False, True])
def test_a_trend_and_a_late_change_allow_for_errors_that_neighbours_share(memory, is_binary):
    def make(rng):
        day = rng.integers(200, size=1500) if is_binary else rng.permutation(200)
        level = wandering(rng, 200, memory)[day]
        x = pd.DataFrame({"day": day, "trend": day / 200, "law": (day > 175) * 1.0})
        x["price"] = wandering(rng, 200, memory)[day]
        return x.assign(y=rng.logistic(size=len(x)) < level if is_binary else level)

    check_intervals(make, ["trend", "law", "price"], GLM, order_by="day")


def short_series(rng):
    """Five years of months, whose errors have no trend but drift as far as one."""
    month = np.arange(60)
    x = pd.DataFrame({"month": month, "trend": month / 60, "law": (month > 42) * 1.0})
    return x.assign(y=wandering(rng, 60, 0.8))


def test_a_short_series_drift_is_no_trend():
    check_intervals(short_series, ["trend", "law"], GLM, order_by="month")


def test_a_slow_drift_under_louder_noise_is_no_trend():
    def make(rng):
        x = pd.DataFrame({"day": np.arange(1000), "trend": np.arange(1000) / 1000})
        return x.assign(y=wandering(rng, 1000, 0.99) + 3 * rng.normal(size=1000))

    check_intervals(make, ["trend"], GLM, order_by="day")


@pytest.mark.parametrize(("swing", "least", "most"), [(0, 0, 0.11), (4, 0.8, 1)])
def test_a_gam_tells_a_curve_in_time_from_a_drift(swing, least, most):
    def p_value(x):
        x = x.drop(columns="law").assign(y=x["y"] + swing * np.sin(6 * x["trend"]))
        return rt.summary(fit(x, rt.setup_GAM(), order_by="month")).loc["s(trend)", "p-value"]

    rng = np.random.default_rng(1)
    assert least <= np.mean([p_value(short_series(rng)) < 0.05 for _ in range(200)]) <= most


@pytest.mark.parametrize(
    ("learner", "arguments"),
    [
        (COX, {"followup": "days"}),
        (COX, {"followup": "days", "groups": "patient"}),
        (GLM, {"groups": "patient"}),
        (GLM, {"weights": "w"}),
        (rt.setup_GLM(ifw=True), {}),
    ],
    ids=["Cox", "grouped Cox", "grouped", "weighted", "balanced"],
)
def test_time_order_holds_beside_groups_weights_and_censoring(learner, arguments):
    def make(rng):
        patient, day = np.divmod(np.arange(2000), 80)
        x = pd.DataFrame({"day": day, "trend": day / 80, "age": rng.normal(size=25)[patient]})
        level = wandering(rng, 80, 0.5)[day] / 2
        if "groups" in arguments:
            level += rng.normal(size=25)[patient] / 2
        days = rng.exponential(np.exp(-level))
        extras = {"patient": patient, "w": rng.lognormal(0, 0.5, 2000), "days": days.clip(max=0.2)}
        return x.assign(**{name: extras[name] for name in arguments.values()}, y=days < 0.2)

    check_intervals(make, ["trend", "age"], learner, order_by="day", **arguments)


def test_one_surprising_row_of_a_series_does_not_swamp_the_errors():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"dose": np.append(rng.normal(size=999), 5)})
    x["y"] = np.append(rng.logistic(size=999) < 4 * x["dose"][:-1], False)
    ordered = rt.summary(fit(x.reset_index(), GLM, order_by="index"))
    # The slowest waves weigh the last row twice.
    assert (ordered["Std. Error"] / rt.summary(fit(x, GLM))["Std. Error"]).between(0.7, 1.5).all()


@pytest.mark.parametrize("learner", [GLM, COX], ids=["case-control", "case-cohort"])
def test_whole_weights_that_the_outcome_sets_are_a_sample_s(learner):
    def make(rng):
        had = np.arange(300) < 150
        x = pd.DataFrame({"dose": rng.normal(size=300), "weight": np.where(had, 1, 20)})
        days = {"days": np.where(had, rng.random(300), 1)} if learner is COX else {}
        return x.assign(**days, y=had)

    followup = "days" if learner is COX else None
    check_intervals(make, ["dose"], learner, weights="weight", followup=followup)


def test_a_table_of_counts_with_equal_arms_keeps_woolf_s_error():
    x = pd.DataFrame({"arm": [0, 0, 1, 1], "n": [10, 90, 10, 90], "y": [True, False] * 2})
    error = rt.summary(fit(x, GLM, weights="n")).loc["arm", "Std. Error"]
    assert error == pytest.approx(np.sqrt(2 / 10 + 2 / 90), rel=1e-4)


@pytest.mark.parametrize(("of_cases", "of_controls"), [(1, 20), (3, 1)])
def test_review_warns_of_weights_that_favour_the_events_only(of_cases, of_controls):
    had = np.arange(200) < 100
    x = pd.DataFrame({"dose": np.random.default_rng(0).normal(size=200) + had, "y": had})
    mod = fit(x, GLM, weights=np.where(had, of_cases, of_controls))
    assert ("CLASS_WEIGHTED" in set(rt.review(mod).findings["code"])) == (of_cases > 1)


def test_a_hazard_ratio_between_a_few_centres_covers():
    def make(rng):
        centre, days = rng.integers(6, size=240), rng.exponential(size=240)
        x = pd.DataFrame({"centre": centre, "volume": rng.normal(size=6)[centre]})
        return x.assign(days=days.clip(max=1), y=days < 1)

    check_intervals(make, ["volume"], COX, groups="centre", followup="days")


def test_one_centre_gives_a_hazard_ratio_no_error():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"centre": 1, "dose": rng.normal(size=50), "days": rng.exponential(size=50)})
    table = rt.summary(fit(x.assign(y=x["days"] < 1), COX, groups="centre", followup="days"))
    assert table["Std. Error"].isna().all()


def test_a_gam_smooths_a_case_control_sample_alike_under_whole_weights():
    had = np.arange(400) < 200
    x = pd.DataFrame({"dose": np.random.default_rng(0).normal(size=400) + had, "y": had})
    whole, other = (fit(x, rt.setup_GAM(), weights=np.where(had, 1, w)) for w in (50, 50.001))
    assert_allclose(rt.predict(whole, x), rt.predict(other, x), rtol=1e-2)


@pytest.mark.parametrize(("is_binary", "digits"), [(True, 0), (False, 2)])
def test_a_survey_s_heavy_weights_are_no_counts_and_no_precisions(is_binary, digits):
    def make(rng):
        x = pd.DataFrame({"dose": rng.normal(size=300)})
        x["w"] = rng.lognormal(8, 0.9, 300).round(digits)
        return x.assign(y=rng.random(300) < 0.3 if is_binary else rng.normal(size=300))

    check_intervals(make, ["dose"], GLM, weights="w")


def test_a_table_of_large_counts_keeps_woolf_s_error():
    x = pd.DataFrame({"arm": [0, 0, 1, 1], "n": [120, 900, 80, 950], "y": [True, False] * 2})
    error = rt.summary(fit(x, GLM, weights="n")).loc["arm", "Std. Error"]
    assert error == pytest.approx(np.sqrt((1 / x["n"]).sum()), rel=1e-4)


def test_a_survey_s_whole_weights_are_no_counts_for_cox():
    def make(rng):
        x = pd.DataFrame({"dose": rng.normal(size=300), "w": rng.lognormal(8, 0.7, 300).round()})
        return x.assign(days=rng.exponential(size=300), y=rng.random(300) < 0.7)

    check_intervals(make, ["dose"], COX, weights="w", followup="days")
