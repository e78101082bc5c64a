"""LightCART and LightRuleFit: their rules, read by pandas, must give their predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from pyrtemis.extend import Pipeline, Tuned
from pyrtemis.learners import lightrulefit
from pyrtemis.resampling.context import Context
from pyrtemis.training.data import training_set
from tests.learners.fitting import fit, planted


def awkward(task):
    x = planted(task)
    x = x.assign(signal=x["signal"].mask(x.index % 7 == 0), ward=x["ward"].mask(x.index % 9 == 0))
    x.insert(0, "code", pd.Categorical(x.index % 5 * 10))
    x.insert(0, "change", (x.index % 3 - 1.0).where(x.index % 11 > 0))
    return x.rename(columns={"signal": "the signal"})


def matches(x, rules):
    return np.array([np.broadcast_to(x.eval(rule, engine="python"), len(x)) for rule in rules])


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_leaf_holds_the_mean_of_the_rows_that_its_rule_names(task):
    x = awkward(task)
    mod = fit(x, rt.setup_LightCART(min_data_in_leaf=10))
    leaves = mod.model.leaves
    rows = matches(x, leaves["Rule"])
    assert list(rows.sum(axis=1)) == list(leaves["N_Cases"])
    y = x["y"].to_numpy() if task == "regression" else np.array([x["y"] == c for c in leaves.Class])
    assert_allclose(leaves["Value"], (rows * y).sum(axis=1) / leaves["N_Cases"], atol=1e-6)
    if task != "multiclass":
        assert_allclose(rt.predict(mod, x), leaves["Value"].to_numpy() @ rows, atol=1e-6)
    assert leaves["Rule"][0] in str(mod.model)


@pytest.mark.parametrize(
    "options",
    [{}, {"zero_as_missing": True}, {"use_missing": False}, {"max_cat_to_onehot": 1}],
    ids=str,
)
def test_the_rules_and_their_coefficients_give_the_predictions(options):
    x = awkward("regression")
    small = {"nrounds": 5, "min_data_in_leaf": 3, "min_data_per_group": 3, "learning_rate": 1}
    mod = fit(x, rt.setup_LightRuleFit(lambda_glmnet=0.01, **small, **options))
    coefficients = rt.coef(mod)
    rows = matches(x, mod.model.rules_selected)
    assert_allclose(rt.predict(mod, x), coefficients.iloc[0] + coefficients.to_numpy()[1:] @ rows)
    every = mod.model.rules_coefs
    assert list(np.flatnonzero(every["Coefficient"])) == list(mod.model.rules_index)


PREPARED = rt.setup_SupervisedPreprocessor
FILLED = {"impute": True, "impute_type": "meanMode", "missingness": True}
CODED = {"codes": ["clean", "is_bad", "impact"], "scale": True, "collar_prob": 0.05}


@pytest.mark.parametrize(
    "steps",
    [
        {"preprocessor_config": PREPARED(scale=True)},
        {"preprocessor_config": PREPARED(scale=True, one_hot=True, **FILLED)},
        {"preprocessor_config": PREPARED(scale=True, factor2integer=True, logical2numeric=True)},
        {"treatment_config": rt.setup_Treatments()},
        {"treatment_config": rt.setup_Treatments(**CODED)},
        {"preprocessor_config": PREPARED(scale=True), "treatment_config": rt.setup_Treatments()},
    ],
)
def test_after_steps_the_rules_still_read_the_caller_s_own_table(steps, tmp_path):
    x = awkward("regression").assign(y=lambda x: x["y"] - x["change"].fillna(3))
    small = {"nrounds": 5, "min_data_in_leaf": 3, "min_data_per_group": 3, "learning_rate": 1}
    rt.save(fit(x, rt.setup_LightRuleFit(lambda_glmnet=0.01, **small), **steps), tmp_path / "m")
    coefficients = rt.coef(mod := rt.load(tmp_path / "m"))
    rows = matches(x, coefficients.index[1:])
    assert_allclose(rt.predict(mod, x), coefficients.iloc[0] + coefficients.to_numpy()[1:] @ rows)


def test_a_cut_is_in_the_caller_s_units_through_every_wrapper():
    x = pd.DataFrame({"age": range(20, 80), "y": np.arange(20, 80) > 41})
    tree = rt.setup_LightCART(num_leaves=rt.tune_over(2, 3), min_data_in_leaf=5, min_data_in_bin=1)
    inner = Pipeline({"again": PREPARED(scale=True)}, Tuned(tree))
    mod = fit(x, inner, preprocessor_config=PREPARED(scale=True, center=False), threshold=0.4)
    assert list(mod.model.leaves["Rule"]) == ["age <= 41.5", "age > 41.5"]
    x.insert(0, "weekday", x.index % 7)
    components = fit(x, tree, decomposition_config=rt.setup_PCA(k=2))
    assert components.model.leaves["Rule"].str.contains("PC").all()


def test_the_table_of_rules_counts_cases_and_risks():
    x = planted("binary")
    model = fit(x, rt.setup_LightRuleFit(nrounds=5, lambda_glmnet=0.03)).model
    table = model.rules_selected_formatted_coefs
    rows = matches(x, table["Rule"])
    assert list(table["N_Cases"]) == list(rows.sum(axis=1))
    assert_allclose(table["Empirical_Risk"], [(x["y"][own] == "yes").mean() for own in rows])
    assert table["Coefficient"].is_monotonic_decreasing
    assert model.complexity_metrics.iloc[0].tolist() == [len(model.rules), len(table)]
    assert "ward == " in str(model)


@pytest.mark.parametrize("n_visits", [1, 6])
def test_rules_that_fit_noise_or_patients_are_not_kept(n_visits):
    patients = pd.DataFrame(np.random.default_rng(0).normal(size=(240 // n_visits, 6)))
    x = patients.set_axis([*"abcde", "y"], axis=1).loc[patients.index.repeat(n_visits)]
    x, learner = x.reset_index(names="id"), rt.setup_LightRuleFit(nrounds=20, min_data_in_leaf=6)
    mod = fit(x, learner, groups="id")
    assert mod.hyperparameters.lambda_glmnet > 0
    assert mod.metrics_training.scores["rsq"] < 0.1
    cases = training_set(x, weights=None, groups="id", positive_class=None).cases
    assert learner.fit(cases, Context()).predict(cases.x).values.std() < 0.1


def test_a_table_with_no_split_gives_the_mean():
    x = planted("regression", 20)
    for learner in rt.setup_LightCART(), rt.setup_LightRuleFit():
        mod = fit(x, learner)
        assert_allclose(rt.predict(mod, x), x["y"].mean(), rtol=1e-6)
        assert str(mod.model).endswith(("True", "No rules."))


def test_too_many_rules_and_options_without_effect_are_refused(monkeypatch):
    monkeypatch.setattr(lightrulefit, "MAX_RULE_CELLS", 5000)
    with pytest.raises(rt.SizeError, match="Lower nrounds"):
        fit(planted("binary"), rt.setup_LightRuleFit(nrounds=20, lambda_glmnet=0.1))
    with pytest.raises(rt.ConfigTypeError, match="every case"):
        rt.setup_LightCART(bagging_seed=1)
    with pytest.raises(rt.ConfigError, match="ifw_glmnet"):
        fit(planted("binary"), rt.setup_LightRuleFit(ifw_glmnet=True), weights=np.ones(240))


def test_a_weighted_lasso_is_known_to_overstate_a_rare_class():
    x = planted("binary").pipe(lambda x: x[(x["y"] == "no") | (x.index % 3 == 0)])
    learner = rt.setup_LightRuleFit(nrounds=3, lambda_glmnet=0.01, ifw_glmnet=True)
    mod = fit(x, learner, outer_resampling_config=rt.setup_KFold(n_resamples=3, seed=1))
    assert "CLASS_WEIGHTED" in set(rt.review(mod).findings["code"])
