import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import pyrtemis as rt
from pyrtemis import setup_GAM, setup_GLM, summary
from tests.learners.fitting import fit, planted
from tests.recorded import each_case, table


def fitted(case, learner):
    x = table(case["data"]).assign(y=lambda x: case.get("y", x["y"]))
    weights = np.resize([1.0, 2, 3], len(x)) if case["weighted"] else None
    return fit(x.assign(x1=np.exp(x["x1"] / x["x1"].std())), learner, weights=weights)


@each_case("base_r/summary")
def test_a_glms_intervals_and_ratios_are_rs(case):
    mod, expected = fitted(case, setup_GLM()), pd.DataFrame(case["glm"])
    plain, ratios = summary(mod, confidence_level=0.9), summary(mod, True, 0.9)
    assert_frame_equal(plain[expected.columns], expected, rtol=1e-6)
    assert_frame_equal(ratios[expected.columns], np.exp(expected), rtol=1e-6)
    assert_frame_equal(ratios.iloc[:, 1:4], summary(mod).iloc[:, 1:])


@each_case("base_r/summary")
def test_a_gams_tables_are_mgcvs(case):
    """Each side stops its search for the smoothness at its own tolerance."""
    ours = summary(fitted(case, setup_GAM(k=case["k"])))
    parametric, smooths = pd.DataFrame(case["parametric"]), pd.DataFrame(case["smooths"])
    assert list(ours.index) == [*parametric.index, *smooths.index]
    assert list(ours) == [*parametric, *smooths]
    assert_frame_equal(ours[: len(parametric)].iloc[:, :4], parametric, rtol=1e-3, atol=1e-3)
    ours = ours[len(parametric) :].iloc[:, 4:]
    assert_frame_equal(ours.iloc[:, :2], smooths.iloc[:, :2], atol=0.01)
    np.testing.assert_allclose(ours["p-value"], smooths["p-value"], rtol=0.02, atol=1e-6)
    # At a rank that is not whole, mgcv prints one of two statistics, and we their mean.
    whole = (smooths["Ref.df"] - smooths["Ref.df"].round()).abs() < 1e-4
    assert_frame_equal(ours[whole], smooths[whole], rtol=5e-3, atol=1e-3)


@pytest.mark.parametrize("learner", [setup_GLM(), setup_GAM()], ids=["GLM", "GAM"])
def test_with_groups_an_interval_allows_for_them(learner):
    """Four copies of each row tell no more than one."""
    x = planted("binary", 90)[["signal", "flag", "y"]].assign(signal=lambda x: x["signal"] > 0)
    copies = pd.concat([x.reset_index()] * 4, ignore_index=True)
    once = summary(fit(x, learner))
    grouped = summary(fit(copies, learner, groups="index"), confidence_level=0.95)
    np.testing.assert_allclose(grouped["Std. Error"], once["Std. Error"], rtol=0.15)
    reach = stats.t.ppf(0.975, grouped["df"]) * grouped["Std. Error"]
    np.testing.assert_allclose(grouped["upper"], grouped["Estimate"] + reach)


def test_a_constant_has_no_row_and_units_change_no_test():
    x = planted("regression")[["signal", "ward", "y"]].assign(y=lambda x: x["y"] + x["signal"] ** 2)
    moved = x.assign(signal=x["signal"] * 1e12, flat=0.1, y=x.pop("y") * 1e-9)
    expected = summary(fit(x.assign(y=moved["y"] * 1e9), setup_GAM())).iloc[:, 2:]
    assert_frame_equal(summary(fit(moved, setup_GAM())).iloc[:, 2:], expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("learner", "arguments", "message"),
    [
        (setup_GLM(), {"confidence_level": 95}, "confidence_level must be"),
        (setup_GLM(), {"exponentiate": 0.95}, "exponentiate must be"),
        (rt.setup_GLMNET(lambda_=1), {}, "is for GLM, GAM and Cox"),
    ],
)
def test_refusals_name_the_cause(learner, arguments, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        summary(fit(planted("regression", 40), learner), **arguments)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_weights_that_cannot_be_counts_give_the_errors_of_a_survey(family):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"a": rng.normal(size=400), "y": rng.poisson(0.7, 400)})
    x["y"] = x["y"] > 0 if family == "binomial" else x["y"]
    weights = rng.lognormal(8, 0.7, 400)
    mod = fit(x, setup_GLM(family=family), weights=weights)
    design, mu = np.column_stack([np.ones(400), x["a"]]), rt.predict(mod, x).to_numpy()
    bread = np.linalg.inv(design.T * weights * mu * (1 - mu * (family == "binomial")) @ design)
    influences = design * (weights * (x["y"].to_numpy() - mu))[:, None] @ bread
    expected = np.sqrt(np.square(influences).sum(axis=0) * 400 / 398)
    np.testing.assert_allclose(summary(mod)["Std. Error"], expected, rtol=1e-3)


def test_a_surveys_weights_leave_a_gam_as_smooth_as_its_rows_warrant():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("x").assign(y=rng.random(400) < 0.4)
    smooths = summary(fit(x, setup_GAM(), weights=rng.lognormal(8, 0.7, 400)))[1:]
    # All six are noise. Left unsmoothed, each would have 4 degrees of freedom.
    assert smooths["edf"].mean() < 2.5
    assert smooths["p-value"].min() > 0.001


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_surveys_whole_weights_give_robust_errors_for_numbers(family):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"arm": np.arange(400) % 2, "y": rng.poisson(2, 400)})
    w = rng.lognormal(8, 0.7, 400).round()
    y, own = x["y"].to_numpy()[::2], w[::2]
    mean = np.average(y, weights=own)
    error = np.linalg.norm(own * (y - mean)) / own.sum() * (400 / 398) ** 0.5
    table = summary(fit(x, setup_GLM(family=family), weights=w))
    expected = error / mean if family == "poisson" else error
    assert table.loc["(Intercept)", "Std. Error"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "quasipoisson", "gamma"])
@pytest.mark.parametrize("are_precisions", [True, False])
def test_residuals_tell_small_sampling_weights_from_precisions(family, are_precisions):
    """With no slope, the fit is a weighted mean, whose error either way is known."""
    rng = np.random.default_rng(0)
    w = rng.lognormal(0, 0.8, 400)
    y = 20 + rng.uniform(-1, 1, 400) / (np.sqrt(w) if are_precisions else 1)
    mod = fit(pd.DataFrame({"flat": 1.0, "y": y}), setup_GLM(family=family), weights=w)
    residuals = y - (mean := np.average(y, weights=w))
    squares = w @ residuals**2 * w.sum() if are_precisions else w**2 @ residuals**2 * 400
    expected = (squares / 399) ** 0.5 / w.sum() / (1 if family == "gaussian" else mean)
    assert summary(mod)["Std. Error"].item() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("learner", [setup_GLM(), setup_GAM()], ids=["GLM", "GAM"])
@pytest.mark.parametrize("order_by", [None, "day"])
def test_weights_with_a_mean_of_one_give_few_false_alarms(learner, order_by):
    """Taken for precisions, they give about 20%."""
    rng, p_values = np.random.default_rng(0), []
    for _ in range(200):
        x = pd.DataFrame({"day": range(200), "arm": rng.random(200) < 0.5, "y": rng.random(200)})
        w = rng.lognormal(size=200)
        mod = fit(
            x if order_by else x[["arm", "y"]], learner, weights=w / w.mean(), order_by=order_by
        )
        p_values.append(summary(mod)["Pr(>|t|)"].iloc[1])
    assert np.mean(np.less(p_values, 0.05)) < 0.1


def test_a_table_of_large_counts_keeps_poissons_error():
    x = pd.DataFrame({"arm": [0, 0, 0, 1, 1, 1], "n": [90, 40, 20, 70, 50, 30], "y": [0, 1, 2] * 2})
    error = summary(fit(x, setup_GLM(family="poisson"), weights="n")).loc["arm", "Std. Error"]
    assert error == pytest.approx((1 / 80 + 1 / 110) ** 0.5, rel=1e-4)
