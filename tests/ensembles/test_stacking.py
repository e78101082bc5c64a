"""Stacks: R's numbers, R's faults mended, and folds that nothing leaks into."""

from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

import pyrtemis as rt
from pyrtemis.learners import ranger
from pyrtemis.linear.cox import CoxSolution
from pyrtemis.steps.selection import FeatureSelectionConfig
from tests.learners.fitting import TASKS, fit, planted, planted_survival
from tests.printed import assert_metrics, assert_named, assert_numbers
from tests.recorded import as_dataframe, assert_table, each_case

GLM, CART, NEAREST = rt.setup_GLM(), rt.setup_CART(minbucket=5), rt.setup_KNN(k=1)
LASSO = rt.setup_GLMNET(lambda_=0.01)
R_LIBRARY = GLM, rt.setup_GLMNET(), rt.setup_Ranger()
FOLDS = rt.setup_KFold(n_resamples=4, seed=1)


def stack(*learners, **options):
    options = {"base_learners": learners or [GLM, CART], "inner_resampling_config": FOLDS} | options
    return rt.setup_SuperLearner(**options)


def noise(n_rows, n_features, seed=0):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_features + 1))
    return pd.DataFrame(values, columns=[*(f"x{i}" for i in range(n_features)), "y"])


def built(value):
    """A recorded learner, resampler or search space."""
    match value:
        case {"algorithm": name, "hyperparameters": options} | {"type": name, "config": options}:
            return getattr(rt, f"setup_{name}")(**built(options))
        case {"tune_over": candidates}:
            return rt.tune_over(candidates)
        case dict():
            return {key: built(item) for key, item in value.items()}
    return value


@each_case("rtemis/stacking")
def test_matches_r(case):
    x, test = (as_dataframe(case["tables"][name]) for name in ("data", "dat_test"))
    mod = fit(x, built(case["model"]), dat_test=test, weights=case["model"].get("weights"))
    expected, model = case["expected"], mod.model
    if "coefficients" in expected:
        assert_named(model.coefficients, expected["coefficients"], 1e-6)
    else:
        folds = {name: (rows + 1).tolist() for name, rows in model.resampler.resamples.items()}
        assert folds == expected["resamples"]
        assert_numbers(model.level_one_training, expected["level_one_training"], 1e-6)
        assert_table(model.cv_risk.astype({"weight": float}), expected["cv_risk"], 1e-6)
        assert model.discrete_winner == expected.get("discrete_winner")
    assert model.type == expected["type"]
    for sample in "training", "test":
        name = f"predicted_prob_{sample}" if model.y_levels else f"predicted_{sample}"
        assert_numbers(mod[name], expected[name], 1e-6)
        assert_metrics(mod[f"metrics_{sample}"], expected[f"metrics_{sample}"], 1e-6)
    assert str(mod) == expected["printed"]


def test_the_options_print_as_in_r():
    assert str(rt.setup_SuperLearner(base_learners=R_LIBRARY)).split("\n")[2:10] == [
        "                                   base_learners: <chr> GLM, GLMNET, Ranger",
        "                         inner_resampling_config: <chr> 10 independent folds",
        "                            expand_search_spaces: <lgc> TRUE",
        "                                             ifw: <lgc> FALSE",
        "                                    meta_learner: <chr> NNLS",
        "                                        discrete: <lgc> FALSE",
        "tunable_hyperparameters: <chr> ifw, discrete",
        "  fixed_hyperparameters: <chr> base_learners, inner_resampling_config, "
        "expand_search_spaces, meta_learner",
    ]


@pytest.mark.parametrize("declared", ["groups", "outer", "inner"])
def test_inner_folds_keep_groups_together(declared):
    """In R, the nearest neighbour finds a row's own subject, and gets a weight of 0.9 to 1."""
    subjects = noise(50, 6).assign(y=lambda x: x["x0"] + x["y"])
    x = subjects.iloc[np.arange(200) // 4].reset_index(names="id")
    x[["x1", "y"]] += np.random.default_rng(1).normal(0, 0.01, (200, 2))
    by_id = rt.setup_KFold(n_resamples=4, id_strat="id", seed=1)
    learner = stack(GLM, NEAREST, inner_resampling_config=by_id if declared == "inner" else FOLDS)
    run = {"groups": {"groups": "id"}, "outer": {"outer_resampling_config": by_id}}
    mod = fit(x, learner, **run.get(declared, {}))
    for each in getattr(mod, "models", [mod]):
        assert each.model.risks[1] > 1
        assert each.model.weights["KNN"] < 0.5


def test_inner_folds_keep_bootstrap_copies_together():
    x, outer = noise(150, 4), rt.setup_Bootstrap(n_resamples=2, seed=1)
    mod = fit(x.assign(y=3 * x["x0"] + x["y"]), stack(GLM, NEAREST), outer_resampling_config=outer)
    for drawn, each in zip(mod.outer_resampler.resamples, mod.models, strict=True):
        assert all({*drawn[a]}.isdisjoint(drawn[b]) for a, b in each.model.resampler.splits)
        assert each.model.weights["KNN"] < 0.25


def test_unseeded_folds_follow_the_execution_seed_on_any_number_of_threads():
    x, learner = planted("regression"), rt.setup_SuperLearner(base_learners=[GLM, CART])
    threads = rt.setup_AutoExecution(seed=1)
    again = rt.train(x, hyperparameters=learner, execution_config=threads, verbosity=0)
    assert fit(x, learner, seed=1).model.weights == again.model.weights
    assert fit(x, learner, seed=2).model.weights != again.model.weights


def test_folds_with_boosting_share_the_threads_and_give_the_same_numbers(monkeypatch):
    x, learner = noise(1000, 3), stack(GLM, rt.setup_BoostedTrees(force_nrounds=2))
    alone, estimate = fit(x, learner).model.level_one, rt.setup_BoostedTrees.estimate
    pairs = Barrier(2, timeout=30)

    def in_pairs(self, cases, context):
        if cases.n_rows < len(x):
            assert context.n_threads == 1
            pairs.wait()
        return estimate(self, cases, context)

    monkeypatch.setattr(rt.setup_BoostedTrees, "estimate", in_pairs)
    assert np.array_equal(fit(x, learner, n_threads=2).model.level_one, alone)


def test_the_default_folds_are_no_more_than_the_groups():
    x = planted("regression").assign(site=np.arange(240) % 6).pipe(rt.set_outcome, "y")
    mod = fit(x, rt.setup_SuperLearner(base_learners=[GLM, CART]), groups="site")
    assert mod.model.resampler.describe() == "6 independent folds"


def test_if_every_weight_is_0_the_best_entry_predicts_with_a_warning():
    """Left out of a mean, a row pulls the rest away from itself. R then predicts 0."""
    x = pd.DataFrame({"a": np.arange(12.0), "y": [-1.0, 1.0] * 6})
    learner = stack(NEAREST, GLM, inner_resampling_config=rt.setup_LOOCV())
    with pytest.warns(rt.FitWarning, match=r"every weight is 0. The entry of least risk \(GLM\)"):
        mod = fit(x, learner)
    assert_allclose(mod.predicted_training, fit(x, GLM).predicted_training)


def test_an_entry_may_be_named_like_the_outcome():
    x = planted("regression")
    named = fit(x, stack(base_learners={"y": GLM, "a tree": CART}))
    assert named.predicted_training.equals(fit(x, stack()).predicted_training)


def test_selection_is_learned_anew_once_in_each_fold(monkeypatch):
    x, selection = noise(60, 300), rt.setup_FeatureSelection(k=5)
    sizes, learn = [], FeatureSelectionConfig.learn

    def counted(self, cases, context):
        sizes.append(cases.n_rows)
        return learn(self, cases, context)

    monkeypatch.setattr(FeatureSelectionConfig, "learn", counted)
    model = fit(x, stack(GLM, NEAREST, meta_learner=GLM), selection_config=selection).model
    assert sizes == [60, *map(len, model.resampler.resamples)]
    # Selected on all rows, this noise would seem to explain a third of the outcome.
    assert model.risks.min() > x["y"].var()
    for training, test in model.resampler.splits:
        alone = rt.predict(fit(x.iloc[training], GLM, selection_config=selection), x.iloc[test])
        assert_allclose(model.level_one_training["GLM"].iloc[test], alone)


def test_a_row_s_outcome_never_reaches_its_own_level_one_prediction():
    x = planted("regression").assign(bed=[f"b{i % 40}" for i in range(240)], part=[0, 1] * 120)
    x = rt.set_outcome(x, "y")
    folds = rt.setup_KFold(n_resamples=3, stratify_var="part", seed=1)
    learner = stack(GLM, stack(), inner_resampling_config=folds)
    before, after = (
        fit(rows, learner, treatment_config=rt.setup_Treatments()).model.level_one_training
        for rows in (x, x.assign(y=x["y"].mask(x.index == 7, 99)))
    )
    assert before.loc[7].equals(after.loc[7])
    assert not before.equals(after)


def test_several_classes_share_one_weight_for_each_entry():
    x, weights = planted("multiclass"), 1.0 + np.arange(240) % 3
    mod = fit(x, stack(LASSO, CART), weights=weights)
    level_one, root = mod.model.level_one_training, np.sqrt(weights)[:, None]
    columns = [(level_one.filter(like=k) * root).to_numpy().ravel() for k in ("GLMNET", "CART")]
    best = nnls(np.transpose(columns), (pd.get_dummies(x["y"]) * root).to_numpy(float).ravel())[0]
    assert_allclose(rt.get_varimp(mod), shares := best / best.sum())
    alone = [rt.predict(fit(x, learner, weights=weights), x) for learner in (LASSO, CART)]
    assert_allclose(rt.predict(mod, x), shares[0] * alone[0] + shares[1] * alone[1])


@pytest.mark.parametrize("task", TASKS)
def test_the_defaults_take_a_raw_table(task):
    x, new = planted(task, 120), planted(task, 200, seed=1)
    x["signal"] = x["signal"].mask(x.index % 30 == 0)
    mod = fit(x, rt.setup_SuperLearner(), treatment_config=rt.setup_Treatments(), dat_test=new)
    assert ("GLM" in mod.model.base_models) == (task != "multiclass")
    assert mod.metrics_test.scores[mod.outcome.reported_metric] > 0.7


def test_the_default_finds_the_interaction_that_rtemis_s_library_misses():
    x = noise(700, 9).assign(y=lambda x: x["x0"] * x["x1"] + x["y"] / 5)
    learners = rt.setup_SuperLearner(inner_resampling_config=FOLDS), stack(*R_LIBRARY)
    mod, in_r = (fit(x[:400], learner, dat_test=x[400:]) for learner in learners)
    assert mod.metrics_test.scores["mse"] < 0.7 * in_r.metrics_test.scores["mse"]
    assert rt.get_varimp(mod).idxmax() == "BoostedTrees"


def test_the_default_finds_the_sharp_steps_between_numbered_sites():
    sites, effects = np.arange(900) % 60, np.random.default_rng(1).normal(size=60)
    x = noise(900, 5).assign(x0=sites, y=lambda x: effects[sites] + x["y"] / 5)
    learners = rt.setup_SuperLearner(inner_resampling_config=FOLDS), rt.setup_BoostedTrees()
    mod, smooth = (fit(x[:600], learner, dat_test=x[600:]) for learner in learners)
    assert mod.metrics_test.scores["mse"] < 0.7 * smooth.metrics_test.scores["mse"]
    assert rt.get_varimp(mod).idxmax() == "DeepBoostedTrees"


def test_the_default_follows_a_trend_for_a_quarter_of_the_outcome_s_range(tmp_path):
    x = noise(41, 2).assign(x0=np.arange(41.0), y=lambda x: 2 * x["x0"])
    new = pd.DataFrame({"x0": [-1000.0, -5, 45, 1000], "x1": 0.0})
    rt.save(fit(x, rt.setup_SuperLearner(inner_resampling_config=FOLDS)), tmp_path / "stack")
    assert_allclose(rt.predict(rt.load(tmp_path / "stack"), new), [-20, -10, 90, 100])
    assert_allclose(rt.predict(fit(x, stack()), new), 2 * new["x0"])


@pytest.mark.parametrize("task", TASKS)
def test_another_meta_learner_gives_no_weights(task):
    mod = fit(planted(task), stack(LASSO, CART, meta_learner=rt.setup_GLMNET()))
    assert mod.model.cv_risk["weight"].isna().all()
    assert rt.get_varimp(mod).name == "cv_risk"
    assert mod.metrics_training.scores[mod.outcome.reported_metric] > 0.7


def test_a_search_space_is_expanded_or_tuned_within_its_entry():
    x, tree = planted("regression"), rt.setup_CART(maxdepth=rt.tune_over(1, 3))
    assert list(fit(x, stack(GLM, tree, GLM)).model.weights) == ["GLM", "CART_1", "CART_2", "GLM_2"]
    tuned = fit(x, stack(GLM, tree, expand_search_spaces=False))
    assert tuned.tuner is None
    assert_allclose(tuned.model.risks, fit(x, stack(GLM, rt.setup_CART(maxdepth=3))).model.risks)


def test_entries_are_tuned_by_the_tuner_of_train():
    x, lasso = planted("regression"), rt.setup_GLMNET(nlambda=20)
    knn = rt.setup_KNN(k=rt.tune_over(range(3, 10)))
    tuner = rt.setup_GridSearch(rt.setup_KFold(n_resamples=3, seed=4), one_se={"k": "largest"})
    learner = stack(lasso, knn, expand_search_spaces=False)
    entries = fit(x, learner, tuner_config=tuner).model.base_models
    assert fit(x, knn).model.k != entries["KNN"].k == fit(x, knn, tuner_config=tuner).model.k
    alone = fit(x, lasso, tuner_config=rt.setup_GridSearch(tuner.resampler_config))
    assert_allclose(entries["GLMNET"].coef(), rt.coef(alone))
    assert not np.allclose(rt.coef(alone), rt.coef(fit(x, lasso)))


def test_refit_tunes_the_entries_as_train_did():
    x, tuner = planted("regression"), rt.setup_GridSearch(rt.setup_KFold(n_resamples=3, seed=4))
    learner, halves = stack(GLM, rt.setup_GLMNET(nlambda=20)), rt.setup_KFold(n_resamples=2)
    final = rt.refit(fit(x, learner, tuner_config=tuner, outer_resampling_config=halves), x)
    assert_allclose(final.model.risks, fit(x, learner, tuner_config=tuner).model.risks)


def test_a_range_is_one_entry_which_the_stack_s_own_tuner_searches():
    x, tree = planted("regression"), rt.setup_CART(maxdepth=rt.tune_range(1, 4))
    learner = stack(GLM, tree, tuner_config=rt.setup_OptunaSearch(n_trials=2))
    mod = fit(x, learner, tuner_config=rt.setup_RaceSearch())
    assert list(mod.model.weights) == ["GLM", "CART"]


def test_nests_with_tuning_calibration_and_a_threshold():
    mod = fit(
        planted("binary"),
        stack(LASSO, CART, discrete=rt.tune_over(False, True)),
        selection_config=rt.setup_FeatureSelection(k=rt.tune_over(1, 2)),
        tuner_config=rt.setup_GridSearch(rt.setup_KFold(n_resamples=2)),
        calibration_config=rt.setup_Calibration(),
        threshold=rt.setup_Threshold(min_sensitivity=0.95),
        dat_test=planted("binary", 400, seed=1),
    )
    assert len(mod.tuner.tuning_results) == 4
    assert mod.xnames == ["signal", "ward"]
    assert mod.metrics_test.scores["sensitivity"] > 0.9


def test_ifw_weighs_the_whole_library_and_an_entry_s_own_only_that_entry():
    x, balanced = planted("regression").assign(y=lambda x: x["y"] > 2), rt.setup_GLM(ifw=True)
    plain, weighted = (rt.coef(fit(x, learner)) for learner in (GLM, balanced))
    assert_allclose(rt.coef(fit(x, stack(ifw=True)).model.base_models["GLM"]), weighted)
    assert_allclose(rt.coef(fit(x, stack(GLM, balanced)).model.base_models["GLM"]), plain)


def test_saved_without_rows_it_has_no_level_one_predictions(tmp_path):
    mod = fit(x := planted("binary"), stack(), treatment_config=rt.setup_Treatments())
    rt.save(mod, path := tmp_path / "stack.pyrtemis", rows=False)
    loaded = rt.load(path)
    assert loaded.model.level_one_training is None
    assert not loaded.model.resampler.resamples
    assert mod.model.level_one.tobytes() not in path.read_bytes()
    assert loaded.model.cv_risk.equals(mod.model.cv_risk)
    assert rt.predict(loaded, x).equals(rt.predict(mod, x))
    with pytest.raises(rt.ConfigError, match="made of training rows"):
        rt.save(fit(x, stack(GLM, NEAREST)), tmp_path / "knn.pyrtemis", rows=False)


@pytest.mark.parametrize(
    "learner",
    [
        stack(GLM, rt.setup_KNN(k=rt.tune_over(1, 3))),
        rt.setup_ModalityStacking(feature_groups={"a": "u", "b": ["v", "w"]}),
        rt.setup_ConditionalSuperLearner(),
        rt.setup_SuperLearner(tuner_config=rt.setup_RaceSearch()),
    ],
)
def test_a_config_file_gives_the_same_ensemble(learner, tmp_path):
    rt.write_config(rt.setup_SuperConfig(hyperparameters=learner), path := tmp_path / "run.json")
    assert rt.read_config(path).hyperparameters == learner


def modalities(**groups):
    options = {"base_learners": GLM, "inner_resampling_config": FOLDS}
    return rt.setup_ModalityStacking(feature_groups=groups, **options)


def test_weights_that_would_lose_to_the_best_entry_give_way_to_the_best_shares():
    """Effects that add up get NNLS weights near 1 each, which R then halves."""
    x = noise(300, 2).assign(y=lambda x: 3 * x["x0"] + x["x1"] + x["y"] / 2)
    model = fit(x, modalities(strong="x0", weak="x1")).model
    strong, weak = model.level_one_training.to_numpy().T
    share = (x["y"] - weak) @ (strong - weak) / np.square(strong - weak).sum()
    assert share > 0.8
    assert_allclose(list(model.weights.values()), [share, 1 - share])


def test_treated_columns_stay_in_their_groups():
    learner = modalities(labs=["signal"], care=["ward", "flag"])
    mod = fit(planted("regression"), learner, treatment_config=rt.setup_Treatments())
    sources = {
        k: {*map(mod.treatments.sources.get, v)} for k, v in mod.model.entry_features.items()
    }
    assert sources == {"labs": {"signal"}, "care": {"ward", "flag"}}


def test_a_group_that_selection_empties_predicts_the_mean():
    x, learner = planted("regression"), modalities(labs="signal", idle="flag")
    model = fit(x, learner, selection_config=rt.setup_FeatureSelection(k=2)).model
    assert model.entry_features["idle"] == ()
    training, test = model.resampler.splits[0]
    assert_allclose(model.level_one_training["idle"].iloc[test], x["y"].iloc[training].mean())


@pytest.mark.parametrize(
    ("learner", "arguments", "message"),
    [
        (stack(GLM), {}, "at least two base_learners"),
        (stack(rt.setup_KNN(k=rt.tune_over(1, 2)), NEAREST), {}, "would be named 'KNN_2'"),
        (stack(GLM, rt.setup_NNLS()), {}, "The entry 'NNLS' failed: NNLS takes only numbers"),
        (stack(GLM, rt.setup_KNN(k=rt.tune_range(1, 9))), {}, "k has tune_range"),
        (
            stack(GLM, rt.setup_KNN(k=rt.tune_over(1, 9)), expand_search_spaces=False),
            {"tuner_config": rt.setup_GridSearch(one_se={"kk": "largest"})},
            "one_se names 'kk'",
        ),
        (rt.setup_ModalityStacking(), {}, "two or more feature_groups"),
        (modalities(a="signal", b="wart"), {}, "'wart', which is no feature. Did you mean 'ward'"),
        (
            rt.setup_ModalityStacking(
                feature_groups={"a": "u", "b": "v"}, base_learners=[GLM, CART]
            ),
            {},
            "named 'a', 'b', but base_learners 'GLM', 'CART'",
        ),
        (
            modalities(a="signal", b="ward"),
            {"decomposition_config": rt.setup_PCA(k=1), "treatment_config": rt.setup_Treatments()},
            "names 'signal', 'ward', but the steps leave 'PC1' instead",
        ),
    ],
)
def test_what_cannot_be_stacked_is_refused(learner, arguments, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        fit(planted("regression"), learner, **arguments)


@pytest.mark.parametrize("folds", [rt.setup_Bootstrap(), rt.setup_KFold(n_repeats=2)])
def test_the_folds_must_hold_out_each_row_once(folds):
    with pytest.raises(rt.PyrtemisError, match="inner_resampling_config must"):
        stack(inner_resampling_config=folds)


SURVIVAL = {"followup": "days", "horizon": 200}


def test_a_survival_stack_with_steps_takes_whatever_its_entries_take():
    x = planted_survival().drop(columns="day")
    x.loc[::7, "signal"] = np.nan
    stack = rt.setup_SuperLearner(base_learners=[rt.setup_Ranger(num_trees=n) for n in (5, 10)])
    steps = rt.setup_SupervisedPreprocessor(scale=True)
    scaled, raw = fit(x, stack, preprocessor_config=steps, **SURVIVAL), fit(x, stack, **SURVIVAL)
    assert_allclose(scaled.model.cv_risk["cv_risk"], raw.model.cv_risk["cv_risk"], 0.01)


def test_an_entry_s_strata_pass_through_no_step(tmp_path):
    x, cox = planted_survival()[["signal", "ward", "days", "y"]], rt.setup_Cox(strata="ward")
    stack = rt.setup_SuperLearner(base_learners=[cox, rt.setup_Ranger(num_trees=5)], discrete=True)
    mod = fit(x, stack, treatment_config=rt.setup_Treatments(), **SURVIVAL)
    rt.save(mod, tmp_path / "stack.pyrtemis")
    loaded = rt.load(tmp_path / "stack.pyrtemis")
    assert_allclose(rt.predict(loaded, x), rt.predict(fit(x, cox, **SURVIVAL), x))


def test_folds_skip_the_inference_that_only_the_final_entries_show(monkeypatch):
    calls = []

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(name) or real(*given))

    count(CoxSolution, "trend")
    count(ranger, "shuffling_losses")
    count(ranger, "_oob_error")
    forest = rt.setup_Ranger(num_trees=5, importance="permutation")
    stack = rt.setup_SuperLearner(base_learners=[rt.setup_Cox(), forest])
    fit(planted_survival(), stack, **SURVIVAL)
    assert calls == ["trend", "shuffling_losses", "_oob_error"]
