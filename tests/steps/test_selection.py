import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import f_classif, mutual_info_classif

import pyrtemis as rt
from pyrtemis import r, setup_FeatureSelection, tune_over
from tests.dtype_forms import FORMS
from tests.learners.fitting import fit
from tests.public_data import public_file
from tests.recorded import read_fixture, table

RECORDED = read_fixture("rtemis/penalized")["association"]


def select(x, weights=None, **options):
    """The selection that `train()` makes, with a learner that takes any table."""
    config = setup_FeatureSelection(**options)
    return fit(x, rt.setup_CART(), selection_config=config, weights=weights).selection


def outcome_last(x):
    return x[[*x.columns.drop("y"), "y"]]


@pytest.fixture
def x():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    x = pd.DataFrame({f"x{shift}": rng.normal(size=60) + shift * y for shift in (0, 4, 2)})
    return x.assign(y=np.where(y, "yes", "no"))


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["id"])
def test_statistics_and_p_values_match_r(case):
    x, expected = table(case["data"]), pd.DataFrame(case["results"]).T
    for j, name in enumerate(x.columns[:-1] if case["gaps"] else []):
        x[name] = x[name].mask(np.arange(len(x)) % 7 == j)
    weights = np.resize([0.5, 1, 3], len(x)) if case["gaps"] else None
    selection = select(x[[*expected.index, x.columns[-1]]], weights, method=case["method"], k=3)
    if weights is not None and case["method"] == "auto":
        # R's p-values take no account of unequal weights, so they are those of the named tests.
        for test, own in selection.scores.groupby("test"):
            named = select(x[[*own.index, x.columns[-1]]], weights, method=test).scores
            in_r = expected.loc[named.index]
            np.testing.assert_allclose(named[["statistic", "p_value"]], in_r, rtol=1e-9)
            np.testing.assert_allclose(own["statistic"][named.index], in_r[0], rtol=1e-9)
        return
    expected = expected.sort_values(1)
    assert selection.selected == tuple(expected.index[:3])
    assert list(selection.scores.index) == list(expected.index)
    np.testing.assert_allclose(selection.scores[["statistic", "p_value"]], expected, rtol=1e-9)


@pytest.mark.parametrize(("name", "adjusted"), RECORDED[0]["adjusted"].items())
def test_a_limit_applies_to_p_values_adjusted_as_in_r(name, adjusted):
    expected = pd.Series(adjusted, list(RECORDED[0]["results"]))
    selection = select(outcome_last(table("rt_bin").assign(flat=1.0)), p_limit=0.05, p_adjust=name)
    np.testing.assert_allclose(selection.scores["p_adjusted"][expected.index], expected, rtol=1e-9)
    assert set(selection.selected) == set(expected.index[expected <= 0.05])


def test_the_chapters_selection_inside_resampling(monkeypatch):
    folder = public_file("heart_failure_clinical_records_dataset.csv").parent
    monkeypatch.setenv("PYRTEMIS_DATA", str(folder))
    death = rt.read_heart_failure()["death"]
    r.set_seed(2026)
    noise = pd.DataFrame(r.rnorm(len(death) * 1000).reshape(-1, 1000, order="F")).add_prefix("n")
    mod = fit(
        noise.assign(death=death),
        rt.setup_GLM(),
        selection_config=setup_FeatureSelection(method="t_test", k=10),
        outer_resampling_config=rt.setup_KFold(n_resamples=10, seed=2026),
    )
    assert round(mod.metrics_test.mean_metrics["auc"], 4) == 0.5332
    assert "Selected the top 10 features by Welch's t-test." in str(mod)


def test_the_learner_gets_the_best_first_and_new_rows_the_same(x):
    mod = fit(x, rt.setup_GLMNET(lambda_=0.1), selection_config=setup_FeatureSelection(k=2))
    assert list(rt.coef(mod).index) == ["(Intercept)", "x4", "x2"]
    assert str(mod.selection) == "<Selection>\n2 of 3 features: x4, x2"
    assert mod.selection.scores["selected"].tolist() == [True, True, False]
    copy = pickle.loads(pickle.dumps(mod))
    assert rt.predict(copy, x.assign(x0=np.nan)).equals(rt.predict(mod, x))


@pytest.mark.parametrize("method", ["t_test", "f_test", "correlation"])
@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 60)])
def test_a_constant_is_never_selected_and_a_perfect_separator_is_first(x, method, weights):
    x = outcome_last(x.assign(flat=0.1, empty=np.nan, exact=np.where(x["y"] == "yes", 0.7, 0.1)))
    assert select(x, weights, method=method).selected == ("exact", "x4", "x2", "x0")


def test_factors_with_one_level_or_none_are_never_selected(x):
    x = outcome_last(x.assign(one="a", none=pd.Categorical([None] * 60, ["a"]), copy=x["y"]))
    assert set(select(x).selected) == {"copy", "x4", "x2", "x0"}


@pytest.mark.parametrize("method", ["t_test", "f_test", "correlation"])
def test_a_large_offset_costs_no_accuracy(x, method):
    x = x.round(3).assign(x0=lambda x: (x["x0"] * 1000).round())
    plain, moved = (select(x.assign(x0=x["x0"] + by), method=method).scores for by in (0, 1e9))
    np.testing.assert_allclose(moved["p_value"], plain["p_value"], rtol=1e-8)


def test_p_values_that_underflow_are_still_ranked():
    rng = np.random.default_rng(0)
    y = rng.normal(size=4000)
    x = pd.DataFrame({f"sd{sd}": y + sd * rng.normal(size=4000) for sd in (0.3, 0.1, 0.2)})
    for outcome in y, y > 0:
        selection = select(x.assign(y=outcome))
        assert not selection.p_values.any()
        assert selection.selected == ("sd0.1", "sd0.2", "sd0.3")


def test_rows_of_weight_zero_do_not_count(x):
    weights = np.repeat([1.0, 0.0], [40, 20])
    pd.testing.assert_frame_equal(select(x, weights).scores, select(x[:40]).scores)


@pytest.mark.parametrize("form", FORMS)
def test_each_kind_of_feature_gets_its_test_in_any_dtype(x, form):
    x = outcome_last(x.assign(flag=x["x2"] > 1, ward=["a", "b", "c"] * 20))
    tests = select(FORMS[form](x)).scores["test"]
    assert tests[["x0", "flag", "ward"]].tolist() == ["t_test", "chi_squared", "chi_squared"]


def test_the_best_is_kept_when_none_meets_the_limit(x):
    with pytest.warns(rt.DataWarning, match="No feature met p_limit"):
        assert select(x, p_limit=1e-200).selected == ("x4",)


def test_a_function_may_return_scores_by_name_or_position_or_with_p_values(x):
    def spread(x, y):
        x *= 2
        return x.std().sort_index()

    before = x.copy()
    assert select(x, method=spread, k=2).selected == ("x4", "x2")
    assert select(x, method=lambda x, y: [3, np.nan, 5]).selected == ("x2", "x0")
    assert select(x, method=f_classif, p_limit=1e-3).selected == ("x4", "x2")
    assert select(x, method=mutual_info_classif, k=1).selected == ("x4",)
    pd.testing.assert_frame_equal(x, before)


def test_a_function_is_given_the_weights(x):
    def first_weights(x, y, weights):
        return weights[:3]

    assert select(x, np.arange(1.0, 61), method=first_weights).selected == ("x2", "x4", "x0")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"x0": ["a", "b"] * 30}, {"method": "t_test"}, "categorical 'x0'.*Use 'chi_squared'"),
        ({"y": ["a", "b", "c"] * 20}, {"method": "t_test"}, "multiclass outcome 'y'. Use 'f_test'"),
        ({}, {"method": "chi_squared"}, "numeric 'x0', 'x4', 'x2'"),
        ({"x2": np.inf}, {}, "infinite values in 'x2'"),
        ({"x0": 1, "x2": 1, "x4": 1}, {}, "None of 'x0', 'x4', 'x2' can be scored"),
        ({}, {"method": lambda x, y: [1, 2]}, "a number for each of the 3 features"),
        ({}, {"method": lambda x, y: [1, 2, 3], "p_limit": 0.1}, "p_limit needs p-values"),
        ({}, {"method": f_classif, "weights": np.ones(60)}, r"f_classif\(\) takes no weights"),
        ({}, {"method": "ttest"}, "method must be one of"),
    ],
)
def test_refusals_name_the_cause(x, change, options, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        select(x.assign(**change), **options)


def test_k_is_tuned():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(80, 40))).add_prefix("x")
    x["y"] = x["x0"] + x["x1"] + x["x2"] + rng.normal(size=80) / 3
    config = setup_FeatureSelection(k=tune_over(1, 3, 35))
    selected = fit(x, rt.setup_GLM(), selection_config=config).selection.selected
    assert sorted(selected) == ["x0", "x1", "x2"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "the top 10 features by association with the outcome"),
        ({"k": 1, "method": f_classif}, "the top feature by f_classif()"),
        ({"k": tune_over(5, 10), "method": "f_test"}, "the top 5 or 10 features by the F-test"),
        (
            {"p_limit": 0.05, "p_adjust": "BH", "method": "correlation"},
            "the features with BH-adjusted p <= 0.05 by correlation",
        ),
    ],
)
def test_describe(options, words):
    assert setup_FeatureSelection(**options).describe() == words
