"""Effects and permutation importance, against hand calculations and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import inspection
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import pyrtemis as rt
from pyrtemis import effects, permutation_importance
from tests.learners.fitting import fit, planted

GLM = rt.setup_GLM()
FOLDS = {"outer_resampling_config": rt.setup_KFold(n_resamples=3, seed=1)}


def line(n=60, seed=0):
    x = pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 3)), columns=["a", "b", "c"])
    return x.assign(y=3 * x["a"] - x["b"])


def test_partial_dependence_equals_scikit_learns_for_each_class():
    x = line().assign(y=lambda x: pd.qcut(x["y"], 3, ["p", "q", "r"]))
    mod = fit(x, rt.setup_Sklearn(KNeighborsClassifier()))
    peer, new = KNeighborsClassifier().fit(x.iloc[:, :3], x["y"]), line(seed=1).iloc[:, :3]
    theirs = inspection.partial_dependence(peer, new, "a", grid_resolution=7)
    ours = effects(mod, new, "a", grid=theirs["grid_values"][0])
    assert ours.index.names == ["y", "a"]
    assert_allclose(ours["estimate"].unstack(), theirs["average"], atol=1e-12)


@pytest.mark.parametrize("as_column", [True, False])
def test_weights_count_as_repeated_rows(as_column):
    x, weights = line(), 1 + np.arange(60) % 3 * (line()["b"] > 0)
    x = x.assign(y=x["a"] * x["b"])
    table = x.assign(w=weights)[["w", *x]] if as_column else x
    learner = rt.setup_CART(minbucket=2, minsplit=4)
    mod = fit(table, learner, weights="w" if as_column else weights)
    for method in "partial", "accumulated":
        repeated = effects(mod, x.loc[x.index.repeat(weights)], "a", method, n_points=8)
        pd.testing.assert_frame_equal(effects(mod, table, "a", method, n_points=8), repeated)


def test_accumulated_effects_of_a_product_by_hand():
    x = line().assign(y=lambda x: x["a"] * x["b"]).drop(columns="c")
    mod = fit(x, rt.setup_Sklearn(make_pipeline(PolynomialFeatures(), LinearRegression())))
    new = pd.DataFrame({"a": [0.0, 1, 1, 3], "b": [0.0, 1, 2, 5]})
    # The slope is b: its mean is 1 up to a = 1, and 5 from there. So 0, 1, 11, less 13 / 4.
    assert_allclose(effects(mod, new, "a", "accumulated")["estimate"], [-3.25, -2.25, 7.75])
    assert_allclose(effects(mod, new, "a")["estimate"], [0, 2, 6], atol=1e-9)


def test_accumulated_effects_step_between_levels_whose_rows_are_alike():
    x = pd.DataFrame({"ward": list("acb") * 4, "b": np.repeat([0, 1, 2, 3], 3) + [0, 1, 2] * 4})
    x["y"] = x["b"] * x["ward"].map({"a": 0, "c": 1, "b": 3})
    mod = fit(x, rt.setup_Sklearn(make_pipeline(PolynomialFeatures(), LinearRegression())))
    # From a to c the mean b is 2, and from c to b it is 3. So 0, 2, 2 + 2 * 3.
    found = effects(mod, x, "ward", "accumulated")["estimate"]
    assert list(found.index) == ["a", "b", "c"]
    assert_allclose(found, np.array([0, 8, 2]) - 10 / 3)


def test_each_resample_answers_for_its_own_test_rows():
    x = planted("binary")
    mod = fit(x, rt.setup_CART(minbucket=3), **FOLDS)
    each = [rt.predict(m, x.loc[m.y_test.index].assign(ward="med")) for m in mod.models]
    assert effects(mod, x, "ward").loc["med", "estimate"] == pytest.approx(pd.concat(each).mean())
    with pytest.raises(rt.DataError, match="not the table"):
        effects(mod, x[::-1], "ward")


@pytest.mark.parametrize("feature", ["signal", "ward", "flag", "grade", "day"])
def test_the_index_has_the_callers_values_and_a_gap(feature):
    x = planted("regression").astype({"flag": "boolean"})
    x[feature] = x[feature].mask(x.index % 5 == 0)
    mod = fit(x, rt.setup_LightGBM(force_nrounds=20, learning_rate=0.5))
    found = effects(mod, x, feature, n_points=3)["estimate"]
    assert list(found.index.isna()) == [False] * (len(found) - 1) + [True]
    for value, estimate in found.items():
        column = pd.Series([value] * len(x), dtype=x[feature].dtype)
        assert estimate == pytest.approx(rt.predict(mod, x.assign(**{feature: column})).mean())
    assert np.isfinite(effects(mod, x, feature, "accumulated")["estimate"]).all()
    given = effects(mod, x, feature, grid=found.index[:2])["estimate"]
    assert_allclose(given, found.iloc[:2])


def test_a_smooths_band_is_that_of_its_term_in_the_callers_units():
    x = planted("regression")[["signal", "flag", "y"]]
    x = x.assign(dose=np.where(x.index % 3, 10.0, 30.0))[["dose", *x]]
    scaled = rt.setup_SupervisedPreprocessor(scale=True)
    mod = fit(x, rt.setup_GAM(), preprocessor_config=scaled)
    # With two values the term is a line, whose slope and error are in the summary.
    slope, error = rt.summary(mod).loc["dose"].iloc[:2] / x["dose"].std()
    away = np.array([10, 30]) - x["dose"].mean()
    found = effects(mod, x, "dose", "smooth")
    assert_allclose(found["estimate"], slope * away)
    assert_allclose(found["upper"] - found["estimate"], 1.959964 * error * abs(away), rtol=1e-6)
    centered = effects(mod, x, "signal")["estimate"] - rt.predict(mod, x).mean()
    assert_allclose(effects(mod, x, "signal", "smooth")["estimate"], centered)


def test_importance_in_a_linear_model_is_twice_the_variance_of_its_term():
    mod, new = fit(line(), GLM), line(seed=1)
    found = permutation_importance(mod, new, n_repeats=400)["importance"]
    assert_allclose(found, 2 * new.var()[:3] * [9, 1, 0], rtol=0.02, atol=1e-12)
    both = permutation_importance(mod, new, features={"ab": ["a", "b"]}, n_repeats=400)
    assert both.loc["ab", "importance"] == pytest.approx(2 * new["y"].var(), rel=0.02)


def test_importance_agrees_with_scikit_learns_and_follows_the_metrics_direction():
    x, new = line(), line(2000, seed=1)
    peer = LinearRegression().fit(x.iloc[:, :3], x["y"])
    theirs = inspection.permutation_importance(peer, new.iloc[:, :3], new["y"], random_state=0)
    mod = fit(x, GLM)
    ours = permutation_importance(mod, new, "rsq")
    assert_allclose(ours["importance"], theirs.importances_mean, rtol=0.03, atol=1e-12)
    own = permutation_importance(mod, new, lambda y, p: -((y - p) ** 2).mean(), maximize=True)
    assert_allclose(own, permutation_importance(mod, new), atol=1e-12)
    assert not ours.equals(permutation_importance(mod, new, "rsq", seed=1))


def test_weights_decide_which_rows_give_and_take_values():
    x, new = line(), line(300, seed=1)
    mod = fit(x.assign(w=1)[["w", *x]], GLM, weights="w")
    new["w"] = np.where(new["a"].abs() > 1, 9, 1) * (new.index > 9)
    found = permutation_importance(mod, new, features="a", n_repeats=200).loc["a", "importance"]
    assert found == pytest.approx(18 * np.cov(new["a"], aweights=new["w"]), rel=0.02)


def test_a_feature_of_the_group_is_shuffled_between_whole_groups():
    x = line().assign(id=np.arange(60) // 5, a=np.arange(60) // 5)
    x = x.assign(y=x["a"] * 2.0)[["id", "a", "b", "y"]]

    def whole(y, predicted):
        return (predicted.groupby(y.to_numpy()).std() < 1e-9).all() and (y - predicted).abs().min()

    mod = fit(x, GLM, groups="id", **FOLDS)
    assert permutation_importance(mod, x, whole, maximize=False).loc["a", "importance"] > 1.99


def test_leaving_one_out_exchanges_values_between_resamples():
    x = line(20)
    mod = fit(x, GLM, outer_resampling_config=rt.setup_LOOCV())
    found = permutation_importance(mod, x, features="a", n_repeats=200).loc["a", "importance"]
    assert found == pytest.approx(18 * x["a"].var(), rel=0.05)


def test_noise_that_was_overfitted_has_no_importance_on_held_out_rows():
    x = line(300).assign(y=line(300, seed=1)["a"])
    learner = rt.setup_KNN(k=1)
    mod = fit(x, learner, **FOLDS)
    held_out = permutation_importance(mod, x)
    assert held_out["importance"].abs().max() < 0.4
    assert permutation_importance(rt.refit(mod, x), x).equals(held_out)
    with pytest.warns(rt.LeakageWarning, match="training rows"):
        assert permutation_importance(fit(x, learner), x)["importance"].min() > 1
    for seen in x[::-1], x[:100], pd.concat([x, line(50, seed=2)]):
        with pytest.warns(rt.LeakageWarning, match="training rows"):
            permutation_importance(rt.refit(mod, x), seen, n_repeats=1)


def test_rows_without_a_prediction_neither_give_nor_take():
    mod, new = fit(line(), GLM), line(seed=1)
    with pytest.warns(rt.UnscoredWarning):
        found = permutation_importance(mod, new.assign(a=new["a"].mask(new.index < 9)))
    assert found.equals(permutation_importance(mod, new[9:]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"feature": "wards"}, "Did you mean 'ward'"),
        ({"feature": "ward", "grid": ["burns"]}, "'burns', which 'ward' lacks"),
        ({"feature": "ward", "method": "smooth"}, "setup_GAM"),
        ({"feature": "signal", "method": "accumulated", "grid": [0]}, "n_points"),
        ({"feature": "signal", "grid": 5}, "must be a list"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    x = planted("regression")
    with pytest.raises((rt.ConfigError, rt.DataError), match=message):
        effects(fit(x, GLM), x, **arguments)


@pytest.mark.parametrize("is_timed", [False, True])
def test_a_feature_that_is_constant_in_each_resample_keeps_its_importance(is_timed):
    block = np.arange(400) // 100
    x = line(400).assign(a=block % 2 * 2.0, unit=block)[["unit", "a", "b"]]
    x = x.assign(y=3 * x["a"] - x["b"])
    run = {"groups": "unit", "outer_resampling_config": rt.setup_KFold(n_resamples=4, seed=1)}
    if is_timed:
        early, late = np.arange(200), np.arange(200, 400).reshape(2, -1)
        splits = {str(k): {"train": early, "test": rows} for k, rows in enumerate(late)}
        run = {"order_by": "unit", "outer_resampling_config": rt.setup_Custom(splits)}
    found = permutation_importance(fit(x, GLM, **run), x, features="a", n_repeats=300)
    # The other value is off by 3 * 2. Two of the three other groups have it, and half of the rows.
    assert found.loc["a", "importance"] == pytest.approx(36 * (1 / 2 if is_timed else 2 / 3), 0.1)
