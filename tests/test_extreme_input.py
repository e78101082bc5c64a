"""Input at the edge of what doubles hold, and other finds of `test_anything_goes.py`."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge

import pyrtemis as rt
from pyrtemis import vtreat


def table(a=1.0, y=1.0):
    i = np.arange(30)
    return pd.DataFrame({"a": np.sin(i) * a, "b": np.cos(i), "y": np.sin(i * 3) * y})


@pytest.mark.parametrize(
    ("x", "learner", "message"),
    [
        (table(y=1e200), rt.setup_CART(), "'y' reaches .* too far from 1"),
        (table(y=1e-200), rt.setup_GLM(), "'y' reaches .* too far from 1"),
        (table(a=1e120), rt.setup_GLMNET(lambda_=1), "'a' holds numbers too large"),
        (table(a=1e200), rt.setup_Sklearn(Ridge()), "'a' holds numbers too large"),
        (table(a=1e120), rt.setup_GAM(), "'a' holds numbers too large"),
        (table(a=1e-200), rt.setup_GAM(), "'a' holds numbers too small"),
    ],
)
def test_a_learner_refuses_numbers_that_it_would_overflow_on(x, learner, message):
    with pytest.raises(rt.DataError, match=message):
        rt.train(x, hyperparameters=learner, verbosity=0)


@pytest.mark.parametrize("config", [rt.setup_PCA(k=2), rt.setup_ICA(k=2)])
def test_a_decomposition_refuses_numbers_too_large_to_square(config):
    with pytest.raises(rt.DataError, match="'a' holds numbers too large"):
        rt.decomp(table(a=-1e200), config=config, verbosity=0)


@pytest.mark.parametrize("groups", ["a", "[0,1],", "[0,1][2]", "[]", ""])
def test_interaction_constraints_are_checked_before_lightgbm_gets_them(groups):
    assert (
        rt.setup_LightGBM(interaction_constraints="[0, 1], [2]").interaction_constraints
        == "[0,1],[2]"
    )
    with pytest.raises(rt.ConfigError, match="lists of feature positions"):
        rt.setup_LightGBM(interaction_constraints=groups)


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_a_contingency_test_finds_nothing_for_a_class_that_a_fold_lacks():
    x = pd.DataFrame({"g": list("uv") * 10 + ["u"], "y": list("ab") * 10 + ["c"]})
    mod = rt.train(
        x,
        treatment_config=rt.setup_Treatments(significance="contingency"),
        hyperparameters=rt.setup_CART(),
        outer_resampling_config=rt.setup_Custom([range(20)]),
        verbosity=0,
    )
    assert np.isfinite(mod.models[0].treatments.score_frame["sig"]).all()


def test_selection_refuses_a_resample_whose_rows_all_weigh_nothing():
    with pytest.raises(rt.DataError, match="Every training row has weight 0"):
        rt.train(
            table(),
            weights=[0] * 15 + [1] * 15,
            selection_config=rt.setup_FeatureSelection(),
            outer_resampling_config=rt.setup_Custom([range(15)]),
            verbosity=0,
        )


def glm(x, family=None, **options):
    return rt.train(x, hyperparameters=rt.setup_GLM(family=family), verbosity=0, **options)


@pytest.mark.parametrize("far", [3, 9])
def test_separation_is_named_while_decided_rows_drift(far):
    """Level "c" has one class. Level "b" has both, but so far out that they tell nothing."""
    dose = [*np.linspace(-1, 1, 20), -far, far + 1, 0, 0]
    y = np.array(dose) > 0
    y[[9, 10, 22, 23]] = True, False, True, True
    x = pd.DataFrame({"dose": dose, "g": [*"a" * 20, *"bbcc"], "y": y})
    with pytest.warns(rt.SeparationWarning, match="c"):
        glm(x)
    with pytest.warns(rt.SeparationWarning, match="by g"):
        glm(x[:22])


def test_a_gamma_fit_of_a_very_skewed_outcome_reaches_the_means():
    y = np.array([1e-3] * 9 + [1e3] + [1.0] * 10)
    mod = glm(pd.DataFrame({"a": np.repeat([0, 1], 10), "y": y}), "gamma")
    means = rt.predict(mod, pd.DataFrame({"a": [0, 1]}))
    np.testing.assert_allclose(means, [y[:10].mean(), 1], rtol=1e-4)


@pytest.mark.filterwarnings("ignore:The GLM did not converge")
def test_a_gamma_fit_takes_no_step_that_overflows():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(rng.normal(size=(9, 3))).assign(y=rng.lognormal(0, 9, 9))
        assert np.isfinite(glm(x, "gamma").model.fit.aic)


def test_a_count_far_outside_the_training_rows_is_finite():
    x = pd.DataFrame({"a": np.arange(8), "y": 2 ** np.arange(8)})
    mod = glm(x, "poisson", dat_test=x.assign(a=x["a"] * 1000))
    assert rt.predict(mod, {"a": 1e4}).item() == pytest.approx(1e50)
    assert np.isfinite(rt.performance(mod, "mse")["upper"]).all()
    with pytest.raises(rt.DataError, match="'y' holds numbers too large"):
        glm(x.assign(y=x["y"] * 1e60), "poisson")


def test_only_a_log_link_caps_the_predictions_of_lightgbm():
    x = pd.DataFrame({"a": np.arange(100.0), "y": np.arange(100.0)})

    def far_out(objective):
        learner = rt.setup_LightGBM(force_nrounds=3, linear_tree=True, objective=objective)
        mod = rt.train(x, hyperparameters=learner, verbosity=0)
        return rt.predict(mod, pd.DataFrame({"a": [1e30, 1e60]})).to_numpy()

    near, far = far_out("regression")
    assert far == pytest.approx(near * 1e30)  # A leaf is a straight line.
    assert far > 1e50
    assert far_out("poisson").tolist() == [1e50, 1e50]


def test_matching_on_tiny_numbers_finds_the_nearest():
    target, pool = (pd.DataFrame({"a": np.array(own) * 1e-200}) for own in ([5, 1], [0, 9, 4]))
    assert rt.matchcases(target, pool, verbosity=0)["match"].tolist() == [2, 0]


def test_a_decomposition_is_not_measured_on_numbers_too_large_to_square():
    fitted = rt.decomp(table(), config=rt.setup_ICA(k=1, row_norm=True))
    with pytest.raises(rt.DataError, match="'a' holds numbers too large"):
        rt.decomp_metrics(fitted, table(), table(a=1e200))


def test_groups_may_be_of_half_precision():
    x = table().assign(b=np.repeat(np.arange(10), 3).astype("float16"))
    assert rt.summary(glm(x, groups="b")).equals(rt.summary(glm(x.astype(float), groups="b")))


def test_a_matrix_is_clustered_and_decomposed_as_the_table_of_its_columns():
    matrix, frame = (rt.rnormmat(30, 3, return_df=each, seed=1) for each in (False, True))

    def results(x):
        rt.r.set_seed(1)
        fit, pca = rt.cluster(x), rt.decomp(x, config=rt.setup_PCA(k=2))
        applied = rt.apply_clustering(fit, x), rt.silhouette(fit, x), rt.silhouette_table(x, k=[2])
        return *applied, fit.clusters, rt.apply_decomp(pca, x), rt.reconstruct(pca, x)

    for first, second in zip(results(matrix), results(frame), strict=True):
        assert first.equals(second)
    assert list(results(matrix)[-1]) == ["V1", "V2", "V3"]


@pytest.mark.parametrize(
    ("verb", "own"),
    [
        (rt.cluster, "apply_clustering"),
        (lambda x: rt.decomp(x, "PCA"), "apply_decomp"),
        (lambda x: rt.preprocess(x, scale=True), "apply_preprocessor"),
        (rt.treat, "apply_treatments"),
    ],
)
def test_predict_names_the_function_that_applies_what_is_no_model(verb, own):
    with pytest.raises(rt.ConfigTypeError, match=rf"Use {own}\(\)"):
        rt.predict(verb(table()), table())


def test_levels_can_be_given_for_a_column_of_numbers():
    x = pd.DataFrame({"u": [0.5, 1.5, 2.5], "a": [1, 2, 1], "v": [7.0, 8, 9]})
    fitted = rt.preprocess(x, one_hot=True, one_hot_levels={"a": ["1", "2"]})
    expected = {"u": [0.5, 1.5, 2.5], "a_1": [1, 0, 1], "a_2": [0, 1, 0], "v": [7, 8, 9]}
    assert rt.preprocessed(fitted).to_dict("list") == expected


def test_the_interval_of_a_brier_score_of_two_classes_ends_by_1():
    x = table().assign(y=lambda x: x["a"] > 0)
    wrong = x[:6].assign(y=x["y"][:6] ^ (np.arange(6) > 0))
    mod = rt.train(x, dat_test=wrong, hyperparameters=rt.setup_CART(), verbosity=0)
    estimate, _, upper, _ = rt.performance(mod, "brier_score").iloc[0]
    assert pytest.approx(estimate) == 5 / 6
    assert estimate < upper <= 1


def followed(**columns):
    return table().assign(days=np.arange(30.0) + 1, **columns).pipe(rt.set_outcome, "y")


def test_a_stack_needs_a_training_case_that_reached_the_horizon():
    with pytest.raises(rt.DataError, match="No training case was followed to the horizon"):
        rt.train(
            followed(y=np.arange(30) % 2 == 0),
            followup="days",
            horizon=29,
            hyperparameters=rt.setup_SuperLearner(base_learners=[rt.setup_Cox()] * 2),
            outer_resampling_config=rt.setup_Custom([range(26)]),
        )


def test_a_cox_model_drops_an_uninformed_column_beside_nearly_collinear_ones():
    """Only the first row has `u`, and it is censored before any event."""
    x = followed(u=np.arange(30) == 0, y=np.arange(30) % 3 > 0)
    near = x.assign(b=x["a"] + 1e-5 * x["b"])
    first, second = (
        rt.predict(rt.train(own, followup="days", hyperparameters=rt.setup_Cox()), own)
        for own in (x, near)
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_a_poisson_rate_that_underflows_leaves_the_dispersion_known():
    x = pd.DataFrame({"a": [0, 0, 1, 1, 2, 2, 1e4], "y": [9, 11, 4, 6, 2, 3, 0]})
    fits = (glm(own, "quasipoisson").model.fit for own in (x, x[:6]))
    assert next(fits).pearson == pytest.approx(next(fits).pearson, rel=1e-4)


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_tuning_passes_over_an_infinite_deviance():
    x = pd.DataFrame({"a": np.arange(30), "y": [0] * 7 + [1] + [0] * 7 + [9] * 15})
    mod = rt.train(
        x,
        hyperparameters=rt.setup_CART(minsplit=rt.tune_over(6, 99)),
        tuner_config=rt.setup_GridSearch(metric="poisson_deviance"),
    )
    assert mod.hyperparameters["minsplit"] == 99


def test_a_model_of_no_variable_has_no_importance_to_draw():
    with pytest.raises(rt.DataError, match="uses no variable"):
        rt.plot_varimp(glm(table().assign(a=1, b=2)))


def test_no_npv_is_drawn_where_every_case_is_called_positive():
    mod = glm(table().assign(y=lambda x: x["y"] > 0), weights=np.arange(1, 31) / 7)
    npv = rt.plot_threshold(mod, limits=(0, 1), ax=Figure().subplots()).lines[3].get_ydata()
    assert np.isnan(npv[0])
    assert npv[-1] > 0


def test_a_model_that_makes_no_error_shows_no_drift():
    x = pd.DataFrame({"day": pd.date_range("2020", periods=60), "a": [0, 1] * 30, "y": [2, 6] * 30})
    folds = rt.setup_KFold(seed=1)
    mod = rt.train(x, hyperparameters=rt.setup_CART(), outer_resampling_config=folds)
    assert mod.evidence.drift is None


def test_a_row_too_far_out_to_measure_has_no_neighbours():
    mod = rt.train(table(), hyperparameters=rt.setup_KNN())
    with pytest.warns(rt.UnscoredWarning):
        assert rt.predict(mod, table(a=1e200)[:2]).isna().tolist() == [False, True]


PAIR, RAGGED = np.array([0.2, 0.7]), [[1], 2]
WRONG_ARGUMENTS = {
    "verbosity": lambda: rt.decomp(table(), "PCA", verbosity="a"),
    "hi must": lambda: rt.ddSci(1.5, hi=PAIR),
    "exponentiate": lambda: rt.summary(rt.massGLM(table()[["a"]], table()[["y"]]), PAIR),
    "metrics": lambda: rt.performance(glm(table(), dat_test=table(2)), np.array(1)),
    "A metric": lambda: rt.performance(glm(table(), dat_test=table(2)), len),
    "what": lambda: rt.plot_true_pred(glm(table()), what=PAIR),
    "holds lists": lambda: rt.effects(glm(table()), table(), "a", grid=RAGGED),
    "predicted_prob": lambda: rt.classification_metrics([0, 1], [0, 1], RAGGED),
    "infinite": lambda: rt.draw_varimp([1, np.inf]),
    "1 names": lambda: rt.draw_varimp(PAIR, names=1),
    "xnames": lambda: rt.draw_volcano(PAIR, PAIR, xnames=1),
    "p_transform": lambda: rt.draw_volcano(PAIR, PAIR, p_transform=len),
    "outcometarget": lambda: vtreat.designTreatmentsC(table() > 0, ["a"], "y", PAIR),
    "splitFunction": lambda: vtreat.buildEvalSets(9, splitFunction=len),
    "imputation_map": lambda: vtreat.UnsupervisedTreatment(var_list=["a"], imputation_map=PAIR),
    "one of each per row": lambda: vtreat.square_windowc("a", range(12), [0, 1] * 6, PAIR),
}


@pytest.mark.parametrize("named", WRONG_ARGUMENTS)
def test_an_argument_of_the_wrong_kind_is_named(named):
    with pytest.raises(rt.PyrtemisError, match=named):
        WRONG_ARGUMENTS[named]()
