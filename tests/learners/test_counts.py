"""Poisson, quasi-Poisson and gamma models, with and without an exposure."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

import pyrtemis as rt
from tests.learners.fitting import fit, planted_counts
from tests.parity.live import need_r, recorded_now
from tests.recorded import each_case, floats, table

POISSON = rt.setup_GLM(family="poisson")
each_glm = each_case("base_r/counts", lambda case: "family" in case)


def as_recorded(case, learner, groups=None, rows=None):
    given = {"exposure": "days"} if case["exposed"] else {}
    given |= {"weights": "w"} if case["weighted"] else {}
    given |= {"groups": groups} if groups else {}
    rows = table("counts") if rows is None else rows
    x = rows[["age", "dose", "ward", *given.values(), case["outcome"]]]
    return x, fit(x, learner, **given)


@each_glm
@pytest.mark.usefixtures("_weights_count_cases")
def test_glm_matches_r(case):
    check_against_r(case, table("counts"))


@pytest.mark.usefixtures("_weights_count_cases")
def test_glm_matches_r_on_a_fresh_table(tmp_path):
    need_r("sandwich")
    cases, rows = recorded_now("counts", tmp_path)
    for case in (case for case in cases if "family" in case):
        check_against_r(case, rows)


def check_against_r(case, rows):
    x, mod = as_recorded(case, rt.setup_GLM(family=case["family"]), rows=rows)
    assert_allclose(rt.summary(mod), case["table"], rtol=1e-6)
    assert_allclose(rt.predict(mod, x), case["fitted"], rtol=1e-6)
    assert_allclose(mod.predicted_training, case["fitted"], rtol=1e-6)
    assert_allclose(rt.se(mod, x), case["se"], rtol=1e-6)
    own = mod.model.fit
    statistics = own.dispersion, own.deviance, own.null_deviance, own.aic
    assert_allclose(statistics, floats(case["statistics"]), rtol=1e-6)
    ratios = rt.summary(mod, exponentiate=True)["Estimate"]
    assert_allclose(ratios, np.exp(np.array(case["table"])[:, 0]), rtol=1e-6)


@each_glm
def test_errors_under_groups_match_sandwich(case):
    _, mod = as_recorded(case, rt.setup_GLM(family=case["family"]), "site")
    assert_allclose(rt.summary(mod)["Std. Error"], case["robust"], rtol=1e-6)


@each_case("base_r/counts", lambda case: "family" not in case)
def test_glmnet_matches_r(case):
    x, mod = as_recorded(case, rt.setup_GLMNET(family="poisson", alpha=0.7, lambda_=0.1))
    assert_allclose(rt.coef(mod), case["coefficients"], rtol=1e-6)
    assert_allclose(rt.predict(mod, x), case["fitted"], rtol=1e-6)


def test_lightgbm_matches_its_own_offset():
    import lightgbm

    x = planted_counts()[["signal", "days", "y"]]
    options = {"learning_rate": 0.1, "num_leaves": 4}
    mod = fit(x, rt.setup_LightGBM(family="poisson", force_nrounds=20, **options), exposure="days")
    start = x["days"] * x["y"].sum() / x["days"].sum()
    rows = lightgbm.Dataset(x[["signal"]], x["y"], init_score=np.log(start))
    options |= {"objective": "poisson", "verbosity": -1, "num_threads": 1}
    theirs = start * lightgbm.train(options, rows, 20).predict(x[["signal"]], num_threads=1)
    assert_allclose(rt.predict(mod, x), theirs, rtol=1e-5)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("y", -1, "'y' is negative in 1 row"),
        ("days", 0, "'days' is zero or negative in 1 row"),
        ("days", -2, "'days' is zero or negative in 1 row"),
        ("days", np.nan, "'days' is missing or infinite in 1 row"),
    ],
)
def test_bad_counts_and_exposures_are_named(column, value, message):
    x = planted_counts()
    bad = x.assign(**{column: x[column].mask(x.index == 3, value)})
    for tables in ({"x": bad}, {"x": x, "dat_test": bad}):
        with pytest.raises(rt.DataError, match=message):
            fit(**tables, hyperparameters=POISSON, exposure="days")
    if column == "days":
        with pytest.raises(rt.DataError, match=message):
            rt.predict(fit(x, POISSON, exposure="days"), bad)


def test_an_outcome_that_does_not_suit_is_refused():
    x = planted_counts()
    for setup in rt.setup_GLM, rt.setup_GLMNET, rt.setup_LightGBM:
        with pytest.raises(rt.DataError, match="'y' is negative in"):
            fit(x.assign(y=x["y"] - 1), setup(family="poisson"))
        with pytest.raises(rt.ConfigError, match="does not suit"):
            fit(x.assign(y=x["y"] > 2), setup(family="poisson"))
    with pytest.raises(rt.DataError, match=r"'y' is zero or negative .*'quasipoisson'"):
        fit(x, rt.setup_GLM(family="gamma"))
    with pytest.raises(rt.DataError, match="exposure is for counts"):
        fit(x.assign(y=x["y"] > 2), rt.setup_CART(), exposure="days")
    with pytest.raises(rt.DataError, match="a column of its own"):
        fit(x, POISSON, exposure="y")


def test_a_level_with_no_event_is_named():
    x = planted_counts()
    with pytest.warns(rt.SeparationWarning, match="No event was counted under ward=surg,"):
        fit(x.assign(y=x["y"] * (x["ward"] != "surg")), POISSON, exposure="days")


def test_tuning_scores_counts_by_their_deviance():
    x, split = planted_counts(), rt.setup_Custom([np.arange(160), np.arange(80, 240)])
    learner = rt.setup_GLMNET(family="poisson", lambda_=rt.tune_over(0.01, 5))
    mod = fit(x, learner, exposure="days", tuner_config=rt.setup_GridSearch(split))
    best = rt.setup_GLMNET(family="poisson", lambda_=0.01)
    tested = fit(x, best, exposure="days", outer_resampling_config=split)
    expected = rt.performance(tested, metrics="poisson_deviance")["estimate"].item()
    assert mod.tuner.metric == "poisson_deviance"
    assert mod.tuner.scores["poisson_deviance"][0] == pytest.approx(expected)


def test_a_path_of_lambdas_is_scored_on_counts():
    x, split = planted_counts(), rt.setup_Custom([np.arange(160), np.arange(80, 240)])
    learner = rt.setup_GLMNET(family="poisson")
    mod = fit(x, learner, exposure="days", tuner_config=rt.setup_GridSearch(split))
    tested = fit(x, mod.hyperparameters, exposure="days", outer_resampling_config=split)
    expected = tested.metrics_test.mean_metrics["mse"]
    assert mod.tuner.scores["mse"][0] == pytest.approx(expected, rel=0.05)


def test_the_baseline_is_the_training_rate_times_the_exposure():
    x, new = planted_counts(), planted_counts(seed=1)
    found = rt.review(rt.evaluate(fit(x, POISSON, exposure="days"), new))
    row = found.baseline.set_index("metric").loc["mse"]
    guess = new["days"] * x["y"].sum() / x["days"].sum()
    assert row["baseline"] == pytest.approx(np.square(new["y"] - guess).mean())
    assert row["reference"] == "training rate"


def test_review_notices_overdispersion():
    def is_found(x, learner):
        return "OVERDISPERSION" in set(rt.review(fit(x, learner, exposure="days")).findings["code"])

    x = table("counts")[["age", "dose", "ward", "days", "visits"]]
    assert is_found(x, POISSON)
    assert not is_found(x, rt.setup_GLM(family="quasipoisson"))
    assert not is_found(planted_counts(), POISSON)


def test_an_exposure_alone_does_not_beat_chance():
    x = planted_counts()
    x["y"] = np.random.default_rng(2).poisson(x["days"] / 20)
    run = {
        "exposure": "days",
        "outer_resampling_config": rt.setup_KFold(n_resamples=3, seed=1),
        "verbosity": 0,
    }
    found = rt.permutation_test(x, n_permutations=5, hyperparameters=POISSON, **run)
    assert_allclose(found.null, found.observed, rtol=0.25)


def test_an_absent_exposure_is_asked_for():
    x = pd.DataFrame({"age": [30, 50, 40, 60], "days": [5, 8, 9, 4], "visits": [1, 3, 2, 2]})
    with pytest.raises(rt.DataError, match=r"no column 'days'\. Add it\.$"):
        rt.predict(fit(x, POISSON, exposure="days"), x.drop(columns="days"))


def test_a_very_skewed_gamma_fit_reaches_its_optimum():
    """The values are R's, from `glm` started at the optimum that `nlminb` finds."""
    i = np.arange(1, 101)
    x = pd.DataFrame({f"x{k}": np.sin(k * i * i) for k in range(1, 11)})
    x["y"] = np.exp(x["x1"] + 5 * ndtri(37 * i % 101 / 101))
    found = rt.summary(fit(x, rt.setup_GLM(family="gamma"))).iloc[:2, :2]
    assert_allclose(found, [[5.510851965, 0.3375133227], [2.870514749, 0.4657858035]], rtol=1e-7)


def test_case_weights_are_no_overdispersion():
    def found(x, weights):
        findings = rt.review(fit(x, POISSON, weights=weights)).findings
        return findings.loc[findings["code"] == "OVERDISPERSION", "message"].tolist()

    rng = np.random.default_rng(0)
    x = pd.DataFrame({"arm": np.arange(1000) % 2, "y": rng.poisson(2, 1000)})
    assert not found(x, rng.lognormal(8, 0.5, 1000))
    cells = x.value_counts().reset_index()[order := ["count", "arm", "y"]]
    assert not found(cells, "count")
    x["y"] = rng.poisson(rng.gamma(4, 0.5, 1000))
    means = x.groupby("arm")["y"].transform("mean")
    ratio = ((x["y"] - means) ** 2 / means).sum() / 998
    assert f"is {ratio:.3f} times" in found(x.value_counts().reset_index()[order], "count")[0]
