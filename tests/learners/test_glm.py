import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from pyrtemis import (
    DataError,
    SeparationWarning,
    SizeError,
    UnseenLevelWarning,
    coef,
    predict,
    se,
    setup_GLM,
    summary,
    train,
)
from pyrtemis.data.dtypes import as_column
from pyrtemis.data.frames import to_table
from pyrtemis.outcomes.cases import Cases
from pyrtemis.outcomes.reading import as_outcome
from pyrtemis.resampling.context import Context
from tests.benchmarks.tables import mixed_table
from tests.printed import assert_named, assert_numbers
from tests.recorded import as_dataframe, each_case, table


def glm(x, **options):
    return train(pd.DataFrame(x), hyperparameters=setup_GLM(), verbosity=0, **options)


def classes(values):
    return pd.Categorical(values)


@each_case("base_r/stats", lambda case: case["fn"] == "glm")
def test_the_summary_matches_r(case):
    mod, expected = glm(table(case["data"]), weights=case["args"].get("weights")), case["expected"]
    assert_named(coef(mod), expected["coefficients"], 1e-6)
    result, fit = summary(mod), mod.model.fit
    assert list(result.index) == expected["terms"]
    for column, name in zip(result, ("estimate", "std_error", "statistic", "p_value"), strict=True):
        np.testing.assert_allclose(result[column], expected[name], rtol=1e-6)
    for name in "dispersion", "deviance", "null_deviance", "df_residual", "df_null", "aic":
        assert getattr(fit, name) == pytest.approx(expected[name], rel=1e-6)
    assert fit.n_iterations == expected["iter"]


@each_case("base_r/glm")
def test_ill_conditioned_designs_give_rs_coefficients_and_aliased_terms(case):
    x, expected = as_dataframe(case["table"]), case["expected"]
    mod = glm(x)
    assert_named(coef(mod), expected["coefficients"], 1e-6)
    np.testing.assert_allclose(summary(mod)["Std. Error"], expected["std_error"], rtol=1e-6)
    assert_numbers(se(mod, x.head()), expected["se_fit"], 1e-6)
    assert mod.model.fit.deviance == pytest.approx(expected["deviance"], rel=1e-6)


def test_a_repeated_feature_is_aliased():
    x = np.arange(1.0, 7)
    result = coef(glm({"x": x, "x2": 2 * x, "y": classes([0, 1, 0, 0, 1, 1])}))
    np.testing.assert_allclose(result, [-2.3578, 0.6736, np.nan], atol=5e-5)


def test_with_more_features_than_rows_the_later_ones_are_aliased():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 20)))
    mod = glm(x)
    assert coef(mod).notna().tolist() == [True] * 6 + [False] * 14
    assert_numbers(mod.predicted_training, x[19], 1e-9)


def test_a_table_longer_than_one_block_gives_the_least_squares_solution():
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.normal(size=(90_000, 4))).assign(g=rng.choice(list("abc"), 90_000))
    x = x.assign(zip=rng.integers(100, 130, len(x)).astype(str), y=rng.normal(size=len(x)))
    design = pd.get_dummies(x.drop(columns="y"), drop_first=True, dtype=float)
    expected = np.linalg.lstsq(np.c_[np.ones(len(x)), design], x["y"])[0]
    assert_numbers(coef(glm(x)), expected, 1e-9)


@pytest.mark.parametrize(
    ("x", "named"),
    [
        ({"g": list("aaaabbb"), "y": classes([0, 1, 0, 1, 1, 1, 1])}, "by g=b,"),
        ({"g": list("bbbbaaa"), "y": classes([0, 1, 0, 1, 1, 1, 1])}, "by g=a,"),
        ({"dose": [1.0, 2, 3, 4, 5, 6], "y": classes([0, 0, 0, 1, 1, 1])}, "by dose,"),
    ],
)
def test_separation_is_named_and_the_fit_returns(x, named):
    with pytest.warns(SeparationWarning, match=named):
        mod = glm(x)
    assert mod.predicted_prob_training.iloc[-1] == pytest.approx(1)


def test_a_step_that_overshoots_is_halved():
    # From its own start R diverges here. These are its coefficients from start = c(-4, -5).
    x = pd.DataFrame({"x": [0, 0, 0.001, 100, -1, -1], "y": classes([0, 1, 0, 0, 0, 1])})
    repeated = x.iloc[np.repeat(np.arange(6), [50, 1, 50, 1, 5, 10])]
    assert_numbers(coef(glm(repeated)), [-4.60305022, -5.29634545], 1e-6)


def test_a_far_outlier_is_not_taken_for_separation():
    mod = glm({"x": [1.0, 2, 3, 4, 5, 6, 500], "y": classes([0, 1, 0, 0, 1, 1, 1])})
    assert coef(mod)["x"] == pytest.approx(0.6736, abs=5e-5)


@pytest.mark.parametrize("ordered", [False, True])
def test_an_unseen_level_gets_the_average_effect(ordered):
    mod = glm({"g": pd.Categorical(list("uuuv"), ordered=ordered), "y": [1.0, 2, 3, 10]})
    with pytest.warns(UnseenLevelWarning, match=r"g='w' \(2 cases\)"):
        assert_numbers(predict(mod, pd.DataFrame({"g": list("uwwv")})), [2, 4, 4, 10], 1e-9)


def test_a_feature_named_weights_is_only_a_feature():
    mod = glm({"weights": [1, 1, 1, 50, 2], "y": [1, 2, 3, 4, 9]})
    assert coef(mod)["weights"] == pytest.approx(0.0079, abs=5e-5)


def test_any_column_name_will_do():
    mod = glm({"if": [0.0, 1, 2], "my y": [1.0, 3, 5]})
    assert_named(coef(mod), {"(Intercept)": 1, "`if`": 2}, 1e-9)


def test_more_than_two_classes_are_refused():
    with pytest.raises(DataError, match="GLM takes at most two classes, but the outcome 'y' has 3"):
        glm(table("rt_multi3"))


def test_an_identifier_is_refused_before_its_dummies_are_made():
    x = {"id": np.arange(20_000).astype(str), "y": np.arange(20_000.0)}
    with pytest.raises(SizeError, match="Column 'id' alone gives 19,999 columns"):
        glm(x)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (500, 1), (0, 1e-30), (0, 1e30)])
def test_a_large_fit_s_rough_steps_change_no_result(family, shift, unit, monkeypatch):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(10_000, 30))).add_prefix("x")
    x["site"] = rng.integers(20, size=len(x)).astype(str)
    score = x["x0"] / 2 + x["x1"] / 3
    y = rng.poisson(np.exp(score)) if family == "poisson" else rng.logistic(size=len(x)) < score
    x = x.assign(x0=x["x0"] * unit + shift, y=y)
    rough = train(x, hyperparameters=setup_GLM(family=family), verbosity=0)
    monkeypatch.setattr("pyrtemis.linear.rough._FEWEST_PRODUCTS", np.inf)
    exact = train(x, hyperparameters=setup_GLM(family=family), verbosity=0)
    assert rough.model.fit.n_iterations == exact.model.fit.n_iterations
    np.testing.assert_allclose(summary(rough).iloc[:, :2], summary(exact).iloc[:, :2], rtol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_wide_fit_s_conjugate_gradients_keep_to_the_exact_steps(family, weighted, monkeypatch):
    rng = np.random.default_rng(1)
    shared = rng.normal(size=(3_000, 1))
    x = pd.DataFrame(rng.normal(size=(3_000, 150)) + shared + 3).add_prefix("x")
    # The last level is rare, so its coefficient settles after all the others.
    x["site"] = np.r_[rng.integers(5, size=len(x) - 8), [5] * 8].astype(str)
    score = (x["x0"] - x["x1"]) / 3
    x["y"] = {
        "binomial": rng.logistic(size=len(x)) < score,
        "poisson": rng.poisson(np.exp(score)),
        "gamma": rng.gamma(2, np.exp(score)),
    }[family]
    weights = rng.integers(1, 4, len(x)) if weighted else None
    options = {"hyperparameters": setup_GLM(family=family), "weights": weights, "verbosity": 0}
    rough = train(x, **options)
    monkeypatch.setattr("pyrtemis.linear.rough._FEWEST_PRODUCTS", np.inf)
    exact = train(x, **options)
    assert rough.model.fit.n_iterations == exact.model.fit.n_iterations
    ours, theirs = summary(rough).iloc[:, :2], summary(exact).iloc[:, :2]
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


def test_a_large_fit_that_is_only_scored_predicts_as_one_that_is_shown():
    x = mixed_table(12_000, 20, 3)
    cases = Cases(to_table(x.iloc[:, :-1]), as_outcome(as_column("y", x["y"]), None))
    shown, scored = (setup_GLM().fit(cases, each) for each in (Context(), Context().for_scoring()))
    assert (len(shown.fit.covariance_root), len(scored.fit.covariance_root)) == (30, 0)
    expected = sm.Logit(cases.outcome.values, sm.add_constant(shown.design.matrix(cases.x).T))
    expected = expected.fit(disp=0).predict()
    np.testing.assert_allclose(scored.predict(cases.x).values, expected, rtol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("n_levels", [4, 12, 25])
def test_a_large_fit_drops_the_indicator_of_a_rare_reference_level(family, n_levels):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(12_000, 18))).add_prefix("x")
    site = np.r_[[0] * 6, rng.integers(1, n_levels, len(x) - 6)]
    x = x.assign(site=classes(site), pilot=site == 0, y=np.arange(len(x)) % 2)
    x["y"] = classes(x["y"]) if family == "binomial" else 2 * x["y"]
    found = coef(train(x, hyperparameters=setup_GLM(family=family), verbosity=0))
    assert found.index[found.isna()].tolist() == ["pilotTRUE"]


def test_a_small_difference_of_correlated_features_is_aliased():
    for seed in range(20):
        a, b, c, y = np.random.default_rng(seed).normal(size=(4, 2_000))
        later = a + 0.06 * b
        rate = (later - a) / 0.06
        x = {"a": a, "later": later, "c": rate + 0.06 * c}
        found = coef(glm(x | {"rest": x["c"] - rate, "y": y}))
        assert found.index[found.isna()].tolist() == ["rest"]


def test_the_weights_that_balance_classes_do_not_pass_for_more_cases():
    # With one binary feature, the sandwich is Woolf's variance of a log odds ratio, whatever each
    # class is multiplied by. HC1 is n / (n - 2) times that.
    counts = {(0, "no"): 400, (0, "yes"): 20, (1, "no"): 160, (1, "yes"): 25}
    rows = [cell for cell, n in counts.items() for _ in range(n)]
    mod = train(
        pd.DataFrame(rows, columns=["x", "y"]), hyperparameters=setup_GLM(ifw=True), verbosity=0
    )
    woolf = sum(1 / n for n in counts.values()) * len(rows) / (len(rows) - 2)
    assert summary(mod).loc["x", "Std. Error"] == pytest.approx(woolf**0.5, rel=1e-4)
