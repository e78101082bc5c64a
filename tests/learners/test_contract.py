"""What every learner and wrapper must do, through `train()` and the verbs that take a model."""

import pickle
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

import pyrtemis as rt
from pyrtemis import predict
from pyrtemis.extend import Pipeline
from pyrtemis.parity import write_for_r
from pyrtemis.resampling import splitter
from tests.explaining.sums import added_up
from tests.learners.fitting import TASKS, fit, planted, planted_counts, planted_survival
from tests.own import Average, CapConfig

LEARNERS = {
    "BoostedTrees": rt.setup_BoostedTrees(max_nrounds=30, learning_rate=0.3),
    "CART": rt.setup_CART(minbucket=5),
    "GAM": rt.setup_GAM(),
    "GLM": rt.setup_GLM(),
    "GLMNET": rt.setup_GLMNET(lambda_=0.01, ifw=False),
    "KNN": rt.setup_KNN(k=15),
    "LightCART": rt.setup_LightCART(min_data_in_leaf=10),
    "LightGBM": rt.setup_LightGBM(force_nrounds=30, learning_rate=0.2, bagging_fraction=0.9),
    "LightRF": rt.setup_LightRF(nrounds=20, feature_fraction=0.8, min_data_in_leaf=5),
    "LightRuleFit": rt.setup_LightRuleFit(nrounds=10, max_depth=3, min_data_in_leaf=10),
    "LinearSVM": rt.setup_LinearSVM(),
    "RadialSVM": rt.setup_RadialSVM(gamma=0.05),
    "Ranger": rt.setup_Ranger(num_trees=20),
}
NAMES = [*LEARNERS, "Sklearn"]
STACKED = {
    "base_learners": {"GLM": LEARNERS["GLM"], "CART": LEARNERS["CART"]},
    "inner_resampling_config": rt.setup_KFold(n_resamples=3),
}
ENSEMBLES = {
    "SuperLearner": rt.setup_SuperLearner(**STACKED),
    "ModalityStacking": rt.setup_ModalityStacking(
        **STACKED, feature_groups={"GLM": ["PC1", "PC2"], "CART": "PC3"}
    ),
    "ConditionalSuperLearner": rt.setup_ConditionalSuperLearner(
        **STACKED | {"base_learners": [LEARNERS["GLMNET"], LEARNERS["CART"]]},
        meta_learner=LEARNERS["Ranger"],
        n_iterations=2,
    ),
}
FLIPPED = {"no": "yes", "yes": "no"}


def learner(name, task):
    forest = ExtraTreesRegressor if task == "regression" else ExtraTreesClassifier
    return LEARNERS.get(name) or rt.setup_Sklearn(forest(15, min_samples_leaf=2))


JOBS = [
    (name, task)
    for name in NAMES
    for task in TASKS
    if task != "multiclass" or rt.available_supervised().loc[f"setup_{name}", "multiclass"]
]
each_job = pytest.mark.parametrize(("name", "task"), JOBS)
each_learner = pytest.mark.parametrize("name", NAMES)


@cache
def trained(name, task):
    return fit(planted(task), learner(name, task))


def new_rows(task, n_rows=6):
    return planted(task, n_rows, seed=1).set_axis([f"r{i}" for i in range(n_rows)])


def test_every_learner_is_held_to_the_contract():
    assert {f"setup_{name}" for name in [*NAMES, *ENSEMBLES, "Cox", "Isotonic", "NNLS"]} == set(
        rt.available_supervised().index
    )


@each_job
def test_learns_a_planted_signal(name, task):
    new = new_rows(task, 400)
    predicted = predict(trained(name, task), new)
    assert predicted.index.equals(new.index)
    if task == "regression":
        truth = new["y"].to_numpy()
    else:
        truth = pd.get_dummies(new["y"], dtype=float)["yes" if task == "binary" else list("abc")]
        assert predicted.to_numpy().min() >= 0
    if task == "multiclass":
        assert_allclose(predicted.sum(axis=1), 1)
    unexplained = np.square(np.asarray(predicted - truth)).mean() / np.var(truth, axis=0).mean()
    assert unexplained < {"regression": 0.45, "binary": 0.65, "multiclass": 0.75}[task]


@each_job
def test_a_row_gets_the_same_result_alone_and_in_a_batch(name, task):
    model, new = trained(name, task), new_rows(task)
    alone = pd.concat(predict(model, new.iloc[[i], ::-1]) for i in range(len(new)))
    assert_allclose(alone, predict(model, new), rtol=1e-10)
    assert len(predict(model, new.iloc[:0])) == 0


@each_job
def test_is_reproducible_on_any_number_of_threads_and_pickles(name, task):
    new, state = new_rows(task), np.random.get_state()  # noqa: NPY002
    again = fit(planted(task), learner(name, task), n_threads=2)
    assert_array_equal(predict(again, new), predict(trained(name, task), new))
    assert_array_equal(predict(pickle.loads(pickle.dumps(again)), new), predict(again, new))
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


@each_learner
def test_an_unseen_level_is_scored_with_one_warning(name):
    new = new_rows("binary").assign(ward=["icu", "burns", "burns", "med", "surg", "icu"])
    with pytest.warns(rt.UnseenLevelWarning, match=r"ward='burns' \(2 cases\)") as caught:
        assert predict(trained(name, "binary"), new).between(0, 1).all()
    assert len(caught) == 1


@each_learner
@pytest.mark.parametrize(("column", "value"), [("signal", np.nan), ("ward", None)])
def test_a_row_with_a_gap_is_scored_or_reported(name, column, value):
    model, new = trained(name, "binary"), new_rows("binary")
    whole = predict(model, new)
    new.loc["r2", column] = value
    takes_missing = model.hyperparameters.takes_missing
    with pytest.warns(rt.UnseenLevelWarning if takes_missing else rt.UnscoredWarning, match=column):
        predicted = predict(model, new)
    assert np.isnan(predicted["r2"]) != model.hyperparameters.takes_missing
    assert_allclose(predicted.drop("r2"), whole.drop("r2"), rtol=1e-10)


@pytest.mark.parametrize("name", [name for name, task in JOBS if task == "multiclass"])
@pytest.mark.filterwarnings("ignore::pyrtemis.DataWarning")
def test_a_class_absent_from_a_fold_gets_probability_zero(name):
    x = planted("multiclass")
    without_b = np.flatnonzero(x["y"] != "b")[5:]
    folds = rt.setup_Custom(resamples=[without_b, np.arange(150)])
    model = fit(x, learner(name, "multiclass"), outer_resampling_config=folds).models[0]
    predicted = predict(model, x)
    assert (predicted["b"] == 0).all()
    assert_allclose(predicted.sum(axis=1), 1)
    assert (predicted.idxmax(axis=1) == x["y"])[x["y"] != "b"].mean() > 0.9


@each_learner
@pytest.mark.parametrize("task", ["regression", "binary"])
def test_weights_decide_between_rows_that_disagree(name, task):
    x = planted(task, 150)
    opposite = x.assign(y=-x["y"] if task == "regression" else x["y"].map(FLIPPED))
    both = pd.concat([x, opposite], ignore_index=True)
    new = new_rows(task, 100)
    for weights, winner in [([1, 0.02], x), ([0, 1], opposite)]:
        model = fit(both, learner(name, task), weights=np.repeat(weights, len(x)))
        assert predict(model, new).corr(predict(fit(winner, learner(name, task)), new)) > 0.8


@each_learner
def test_ifw_raises_the_probability_of_the_rare_class(name):
    x = planted("regression").assign(y=lambda x: x["y"] + x["flag"] * 3 > 4).drop(columns="flag")
    new, plain = new_rows("binary", 200), learner(name, "binary")
    weighted = type(plain)(**plain.options() | {"ifw": True})
    assert predict(fit(x, weighted), new).mean() > predict(fit(x, plain), new).mean()


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(("shift", "unit"), [(1.7e9, 1), (0, 1e-9)])
def test_the_origin_and_unit_of_a_feature_do_not_hide_its_signal(name, shift, unit):
    """A scikit-learn estimator is not held to this: it gets features as they are."""
    x, new = (planted("regression", seed=seed) for seed in (0, 1))
    moved = [rows.assign(signal=rows["signal"] * unit + shift) for rows in (x, new)]
    predicted = predict(fit(moved[0], LEARNERS[name]), moved[1])
    assert predicted.corr(predict(trained(name, "regression"), new)) > 0.98


@each_learner
@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("unit", [1e-200, 1e-6, 1e40])
def test_the_unit_of_weights_does_not_hide_the_signal(name, task, unit):
    x, weights = planted(task), np.resize([0.5, 1.5], 240)
    expected = predict(fit(x, learner(name, task), weights=weights), x)
    scaled = predict(fit(x, learner(name, task), weights=weights * unit), x)
    assert np.abs(scaled - expected).mean() < 0.01


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("unit", [2.0**-280, 2.0**140])
def test_the_unit_of_the_outcome_does_not_hide_the_signal(name, unit):
    x = planted("regression")
    options = rt.setup_GLMNET(nlambda=10) if name == "GLMNET" else LEARNERS[name]
    scaled = predict(fit(x.assign(y=x["y"] * unit), options), x)
    assert_allclose(scaled / unit, predict(fit(x, options), x), atol=1e-5)


@pytest.mark.parametrize("name", ["GAM", "GLM", "GLMNET", "LightGBM", "LightRF"])
def test_a_feature_that_would_vanish_is_refused(name):
    x = planted("regression")
    with pytest.raises(rt.DataError, match="'signal' holds numbers too small"):
        fit(x.assign(signal=x["signal"] * 1e-200), LEARNERS[name])


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.filterwarnings("ignore:The SVM found no boundary")
def test_by_default_the_mean_risk_is_the_prevalence(name):
    x = planted("regression", 600)[["signal", "ward", "y"]]
    x["y"] = x["y"] + np.random.default_rng(1).normal(size=600, scale=2) > 5
    mean_risk = predict(fit(x, getattr(rt, f"setup_{name}")()), x).mean()
    assert mean_risk == pytest.approx(x["y"].mean(), abs=2 * x["y"].sem())


@pytest.mark.parametrize(
    ("name", "module", "n_checks"),
    [
        ("BoostedTrees", "trees.boosting", 3),
        ("GAM", "linear.smoothing", 20),
        ("GLM", "linear.matrix", 10),
        ("GLMNET", "linear.descent", 2),
        ("KNN", "learners.knn", 1),
        ("LightGBM", "learners.lightgbm", 30),
        ("LinearSVM", "core.threads", 6),
        ("CART", "trees.partitioning", 3),
        ("Ranger", "core.threads", 3),
        ("Sklearn", "core.threads", 1),
    ],
)
def test_a_fit_can_be_cancelled_midway(name, module, n_checks, monkeypatch):
    checks = count(1)

    def check():
        if next(checks) == n_checks:
            raise KeyboardInterrupt

    monkeypatch.setattr(f"pyrtemis.{module}.check_cancelled", check)
    with pytest.raises(KeyboardInterrupt):
        fit(planted("binary"), learner(name, "binary"))


ONE_FEATURE = {
    "selection_config": rt.setup_FeatureSelection(k=1),
    "decomposition_config": None,
}
PROCEDURES = {name: {"hyperparameters": learner(name, "binary")} for name in NAMES} | {
    "Tuned": {"hyperparameters": rt.setup_CART(cp=rt.tune_over(0.01, 0.5), minbucket=5)},
    "HyperparametersSet": {"hyperparameters": [rt.setup_KNN(k=3), rt.setup_KNN(k=15)]},
    "Raced": {
        "hyperparameters": rt.setup_KNN(k=rt.tune_over(3, 15)),
        "tuner_config": rt.setup_RaceSearch(one_se={"k": "largest"}),
    },
    "Optuna": {
        "hyperparameters": rt.setup_KNN(k=rt.tune_range(3, 15)),
        "tuner_config": rt.setup_OptunaSearch(n_trials=2),
    },
    "Pipeline": {"hyperparameters": Pipeline({"cap": CapConfig()}, LEARNERS["GLM"])},
    "Isotonic": {"hyperparameters": rt.setup_Isotonic()} | ONE_FEATURE,
    "Average": {"hyperparameters": Average([LEARNERS["GLM"], LEARNERS["CART"]])},
    **{name: {"hyperparameters": ensemble} for name, ensemble in ENSEMBLES.items()},
    "Calibrated": {
        "hyperparameters": LEARNERS["GLM"],
        "calibration_config": rt.setup_Calibration(),
    },
    "Thresholded": {"hyperparameters": LEARNERS["GLM"], "threshold": rt.setup_Threshold()},
}
"""Every learner, and every wrapper, as arguments of `train()`."""
EVERY_STEP = {
    "preprocessor_config": rt.setup_SupervisedPreprocessor(impute=True, scale=True),
    "treatment_config": rt.setup_Treatments(),
    "selection_config": rt.setup_FeatureSelection(k=4),
    "decomposition_config": rt.setup_PCA(k=3),
}
each_procedure = pytest.mark.parametrize("name", PROCEDURES)


def visits():
    x = planted("binary")
    x.insert(0, "patient", np.arange(len(x)) // 2)
    x.insert(0, "weight", 1.0 + np.arange(len(x)) % 3)
    return x.assign(signal=x["signal"].mask(x.index % 40 == 7))


def studied(name, x):
    folds = rt.setup_Custom([np.arange(160), np.arange(80, 240)])
    run = {"groups": "patient", "weights": "weight", "outer_resampling_config": folds}
    return fit(x, **EVERY_STEP | PROCEDURES[name], **run)


@each_procedure
def test_works_with_groups_weights_every_step_resampling_saving_and_review(name, tmp_path):
    x = visits()
    mod = studied(name, x)
    assert mod.metrics_test.mean_metrics["auc"] > 0.7
    final = rt.refit(mod, x)
    rt.save(final, tmp_path / "final.pyrtemis")
    loaded = rt.load(tmp_path / "final.pyrtemis")
    assert str(loaded) == str(final)
    assert predict(loaded, x).equals(predict(final, x))
    assert str(rt.review(loaded)) == str(rt.review(mod))
    assert not rt.review(mod).findings["code"].str.startswith("LEAK").any()


@each_procedure
def test_test_rows_change_nothing_that_is_learned(name):
    x = visits()
    altered = x.copy()
    altered.loc[160:, "y"] = x["y"].map(FLIPPED)
    altered.loc[160:, ["signal", "weight"]] *= 9
    first, second = (studied(name, each).models[0] for each in (x, altered))
    assert predict(first, x).equals(predict(second, x))
    assert rt.predict_labels(first, x).equals(rt.predict_labels(second, x))


def rolled(name, x):
    folds = rt.setup_RollingOrigin(order_by="when", n_resamples=1)
    run = {"groups": "patient", "weights": "weight", "outer_resampling_config": folds}
    return fit(x, **EVERY_STEP | PROCEDURES[name], **run)


@each_procedure
def test_later_rows_change_nothing_that_a_rolling_split_learned(name, monkeypatch):
    x = visits()
    x.insert(0, "when", x["patient"] * 7 % 40 + x.index % 2 * 3)
    if name == "ConditionalSuperLearner":
        with pytest.raises(rt.ConfigError, match="cannot keep the order of 'when'"):
            rolled(name, x)
        return
    made = []

    def watched(cases, *arguments):
        splits = backwards(cases, *arguments)
        made.append((cases, splits))
        return splits

    backwards = splitter._backwards
    monkeypatch.setattr(splitter, "_backwards", watched)
    first = rolled(name, x)
    assert made
    for cases, splits in made:
        for train, test in splits:
            assert cases.times.values[train].max() < cases.times.values[test].min()
            assert not np.isin(cases.groups[test], cases.groups[train]).any()
    later = ~x.index.isin(first.outer_resampler[0])
    assert x["when"][later].min() > x["when"][~later].max()
    altered = x.copy()
    altered.loc[later, "y"] = x["y"].map(FLIPPED)
    altered.loc[later, ["signal", "weight"]] *= 9
    first, second = first.models[0], rolled(name, altered).models[0]
    assert predict(first, x).equals(predict(second, x))
    assert rt.predict_labels(first, x).equals(rt.predict_labels(second, x))


@each_procedure
def test_can_be_compared_with_r_or_says_why_not(name, tmp_path):
    x = planted("binary").drop(columns="day")
    steps = {"decomposition_config": rt.setup_PCA(k=3)} if name == "ModalityStacking" else {}
    x = x.assign(a=x["signal"] ** 2, b=np.sin(x.index))[["a", "b", *x]] if steps else x
    mod = fit(x, **PROCEDURES[name], **steps)
    if name in {*LEARNERS, "Tuned"} - {"BoostedTrees", "LightCART"}:
        write_for_r(mod, x, tmp_path)
        assert list(tmp_path.glob("*.json"))
    else:
        with pytest.raises(rt.ConfigError, match=r"R cannot (run|repeat)"):
            write_for_r(mod, x, tmp_path)


@each_job
def test_explains_itself_by_the_method_that_is_listed(name, task):
    model, new = trained(name, task), new_rows(task)
    explanation = rt.explain(model, new, planted(task, 5))
    listed = rt.explanation_methods(name)["estimator"].item()
    is_sampled = (name, task) == ("LinearSVM", "multiclass")
    assert explanation.estimator == ("KernelSHAP" if is_sampled else listed)
    # LightGBM's gradients are floats of single precision, and libsvm's probabilities are clipped.
    assert_allclose(added_up(explanation), predict(model, new), atol=1e-6)


@each_procedure
def test_contributions_add_up_under_the_callers_columns(name):
    x = visits()
    mod, new = studied(name, x), x.iloc[[7, 3, 200]]
    explanation = rt.explain(mod, new, x[:5], verbosity=0)
    assert explanation.phi["yes"].columns.equals(x.columns[2:-1])
    assert explanation.phi["yes"].index.equals(new.index)
    assert_allclose(added_up(explanation), predict(mod, new), atol=1e-12)


@each_procedure
def test_importance_and_effects_are_by_the_callers_own_columns(name):
    x = visits()
    mod = studied(name, x)
    importance = rt.permutation_importance(mod, x, n_repeats=2)["importance"]
    assert set(importance.index) == {"signal", "ward", "flag", "grade", "day"}
    assert importance.index[0] == "signal"
    for method in "partial", "accumulated":
        curve = rt.effects(mod, x, "signal", method, n_points=4)["estimate"]
        assert curve.iloc[3] > curve.iloc[0] + 0.2


POISSON = rt.setup_GLM(family="poisson")
OF_RATES = {
    "GLM": POISSON,
    "GLMNET": rt.setup_GLMNET(family="poisson", nlambda=20),
    "LightGBM": rt.setup_LightGBM(family="poisson", learning_rate=0.3, max_nrounds=30),
    "CART": LEARNERS["CART"],
    "Ranger": LEARNERS["Ranger"],
    "Tuned": rt.setup_CART(cp=rt.tune_over(0.01, 0.5)),
    "SuperLearner": rt.setup_SuperLearner(
        **STACKED | {"base_learners": [POISSON, LEARNERS["CART"]]}
    ),
}


@pytest.mark.parametrize("name", OF_RATES)
def test_counts_are_proportional_to_their_exposure_in_any_unit(name, tmp_path):
    x, new = planted_counts(), planted_counts(400, seed=1)
    run = EVERY_STEP | {"exposure": "days"}
    mod = fit(x, OF_RATES[name], **run)
    predicted = predict(mod, new)
    assert predicted.sum() == pytest.approx(new["y"].sum(), rel=0.15)
    assert (predicted / new["days"]).corr(new["y"] / new["days"]) > 0.5
    assert_allclose(predict(mod, new.assign(days=new["days"] * 3)), 3 * predicted)
    rescaled = fit(x.assign(days=x["days"] / 512), OF_RATES[name], **run)
    assert_allclose(predict(rescaled, new.assign(days=new["days"] / 512)), predicted, rtol=1e-3)
    rt.save(mod, tmp_path / "counts.pyrtemis", rows=name == "SuperLearner")
    assert predict(rt.load(tmp_path / "counts.pyrtemis"), new).equals(predicted)
    with pytest.raises(rt.ConfigError, match="R cannot repeat"):
        write_for_r(fit(x, OF_RATES[name], exposure="days"), x, tmp_path)


@pytest.mark.parametrize("name", sorted({*NAMES, *ENSEMBLES, "Isotonic"} - {"CART", "Ranger"}))
def test_a_learner_that_would_not_predict_a_rate_refuses_an_exposure(name):
    with pytest.raises(rt.ConfigError, match="cannot take the exposure 'days'"):
        fit(planted_counts(), PROCEDURES[name]["hyperparameters"], exposure="days")


def test_the_verbs_allow_for_an_exposure(tmp_path):
    x, new = planted_counts(), planted_counts(400, seed=1)
    x.insert(0, "patient", x.index // 2)
    run = {"exposure": "days", "groups": "patient", "weights": np.resize([1, 2], len(x))}
    mod = fit(x, POISSON, outer_resampling_config=rt.setup_KFold(n_resamples=4), **run)
    final = rt.refit(mod, x)
    assert mod.xnames == final.xnames == ["signal", "ward", "flag"]
    assert not rt.review(final).findings["code"].str.match("LEAK|BASELINE").any()
    assert_allclose(rt.evaluate(final, new).predicted_test, predict(final, new))
    region = rt.conformal(mod, new)
    assert new["y"].between(region.lower, region.upper).mean() > 0.85
    shares = rt.explain(final, new.iloc[:3], background=x.iloc[:20], verbosity=0)
    [phi] = shares.phi.values()
    assert_allclose(phi.sum(axis=1) + predict(final, x.iloc[:20]).mean(), predict(final, new)[:3])
    assert rt.permutation_importance(mod, x, n_repeats=2)["importance"]["signal"] > 0
    curve = rt.effects(final, new, "signal", grid=[0.0, 1.0])["estimate"]
    assert curve.iloc[0] == pytest.approx(predict(final, new.assign(signal=0.0)).mean())
    checked = rt.validate(x, 3, hyperparameters=POISSON, verbosity=0, **run)
    apparent = np.average((predict(final, x) - x["y"]) ** 2, weights=run["weights"])
    assert checked.loc["mse", "apparent"] == pytest.approx(apparent)
    rt.write_config(final.config, tmp_path / "config.json")
    read = rt.read_config(tmp_path / "config.json")
    assert (read.exposure, read.hyperparameters) == ("days", POISSON)


COX = rt.setup_Cox()
OF_SURVIVAL = {
    "Cox": COX,
    "Stratified": rt.setup_Cox(strata="ward"),
    "GLMNET": rt.setup_GLMNET(nlambda=20),
    "Ranger": rt.setup_Ranger(),
    "Tuned": rt.setup_GLMNET(alpha=rt.tune_over(0, 1), nlambda=10),
    "SuperLearner": rt.setup_SuperLearner(
        **STACKED | {"base_learners": [COX, rt.setup_GLMNET(lambda_=0.05), LEARNERS["Ranger"]]}
    ),
    "ModalityStacking": rt.setup_ModalityStacking(
        **STACKED | {"base_learners": COX}, feature_groups={"a": ["PC1", "PC2"], "b": "PC3"}
    ),
}


def followed_up(name, x):
    x = x.assign(patient=x.index // 2, weight=1.0 + x.index % 3)[["patient", "weight", *x]]
    folds = rt.setup_Custom([np.arange(160), np.arange(80, 240)])
    run = {"groups": "patient", "weights": "weight", "followup": "days", "horizon": 200}
    return x, fit(x, OF_SURVIVAL[name], **EVERY_STEP, **run, outer_resampling_config=folds)


@pytest.mark.parametrize("name", OF_SURVIVAL)
def test_survival_goes_through_a_whole_study(name, tmp_path):
    x, mod = followed_up(name, planted_survival())
    assert mod.metrics_test.mean_metrics["c_index"] > 0.65
    assert not rt.review(mod).findings["code"].str.match("LEAK|BASELINE").any()
    assert rt.compare({"a": mod, "b": mod}).table["difference"].item() == 0
    assert rt.permutation_importance(mod, x, n_repeats=2).index[0] == "signal"
    assert np.diff(rt.effects(mod, x, "signal", n_points=2)["estimate"]) > 0.2
    final, new = (
        rt.refit(mod, x),
        planted_survival(600, seed=1).assign(patient=lambda x: -1 - x.index),
    )
    rt.save(final, tmp_path / "final.pyrtemis", rows="Stack" in name or "Super" in name)
    loaded = rt.load(tmp_path / "final.pyrtemis")
    curves = rt.predict(loaded, new, times=[20, 200, 400])
    assert_allclose(curves[200], predict(final, new))
    assert (np.diff(curves, axis=1) > 0).mean() > 0.95
    assert_allclose(predict(final, new.iloc[[5], ::-1]), curves[200][[5]])
    external = rt.performance(rt.evaluate(loaded, new), "oe_ratio")
    assert external["estimate"].item() == pytest.approx(1, abs=0.15)
    explanation = rt.explain(final, new[:3], x[:5], verbosity=0)
    assert_allclose(added_up(explanation), predict(final, new[:3]))
    averaged = rt.explain(mod, new[:3], x[:5], verbosity=0)
    assert averaged.phi[0].columns.equals(x.columns[2:-2])
    assert_allclose(added_up(averaged), predict(mod, new[:3]))
    with pytest.raises(rt.ConfigError, match="censoring hides"):
        rt.conformal(mod, new)
    with pytest.raises(rt.ConfigError, match="R cannot repeat"):
        write_for_r(fit(x, COX, followup="days"), x, tmp_path)


@pytest.mark.parametrize("name", OF_SURVIVAL)
def test_test_rows_change_nothing_that_is_learned_of_survival(name):
    x = planted_survival()
    altered = x.copy()
    altered.loc[160:, "y"] = ~x["y"]
    altered.loc[160:, ["signal", "days"]] *= 9
    first, second = (followed_up(name, each)[1].models[0] for each in (x, altered))
    assert predict(first, x, times=[50, 200]).equals(predict(second, x, times=[50, 200]))


@pytest.mark.parametrize("name", sorted({*NAMES, *ENSEMBLES, "Isotonic"} - {*OF_SURVIVAL}))
def test_another_learner_refuses_survival(name):
    with pytest.raises(rt.DataError, match=r"times to an event. Use setup_Cox"):
        fit(planted_survival(), PROCEDURES[name]["hyperparameters"], followup="days", horizon=200)
