"""`explain()` against R, against the definition of Shapley values, and where R is wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import pyrtemis as rt
from pyrtemis.explaining.kernel import Coalitions
from tests.explaining.sums import added_up, by_definition
from tests.learners.fitting import fit, planted
from tests.recorded import as_dataframe, each_case
from tests.training.cases import setup

KERNEL = rt.setup_SHAP(estimator="kernel")
FOLDS = rt.setup_KFold(n_resamples=3, seed=1)
X = planted("regression")
GLM = fit(X, rt.setup_GLM())


def same_table(ours, recorded):
    assert_frame_equal(ours, as_dataframe(recorded), check_dtype=False, rtol=1e-6)


@each_case("rtemis/explain")
def test_matches_rtemis(case):
    x, new = (as_dataframe(case["tables"][name]) for name in ("data", "new_data"))
    new.index = (new.index + 1).astype(str)
    model, expected = case["model"], case["expected"]
    outer, steps = model.get("resampler"), model.get("preprocessor")
    mod = fit(
        x,
        setup(model["algorithm"], model["hyperparameters"]),
        preprocessor_config=steps and rt.setup_SupervisedPreprocessor(**steps),
        outer_resampling_config=outer and setup(outer["type"], outer["config"]),
    )
    e = rt.explain(mod, new, rt.features(x), rt.setup_SHAP(**case["args"]["config"]))
    for name in "estimator", "perturbation", "scale", "space", "exact", "feature_names":
        assert e[name] == expected[name]
    for name in {"phi", "phi_encoded"} & expected.keys():
        assert e[name].keys() == tuple(expected[name])
        assert_allclose(e[name].values(), list(expected[name].values()), rtol=1e-6)
    assert list(e.phi_encoded[0]) == expected.get("encoded_names", list(e.phi_encoded[0]))
    for name in "baseline", "predicted":
        assert_allclose(e[name].squeeze(), expected[name], rtol=1e-6)
    same_table(rt.get_varimp(e).reset_index(), expected["varimp"])
    one = dict(rt.shap_case(e, new, case=1).items())
    same_table(one.pop("steps"), expected["shap_case"]["steps"])
    assert one == pytest.approx({name: expected["shap_case"][name] for name in one})
    same_table(rt.shap_long(e, new), expected["shap_long"])
    same_table(rt.shap_by_level(e, new), expected["shap_by_level"])
    assert str(e) == expected["printed"]


@pytest.mark.parametrize("learner", [rt.setup_GLM(), rt.setup_GAM(), rt.setup_LinearSVM()])
def test_the_kernel_agrees_with_each_additive_method(learner):
    x = planted("binary")
    mod, margin = fit(x, learner), rt.setup_SHAP(estimator="kernel", scale="margin")
    exact, kernel = (rt.explain(mod, x[:4], x[4:30], config) for config in (None, margin))
    assert (kernel.estimator, kernel.exact, kernel.link) == ("KernelSHAP", True, "logit")
    assert exact.estimator != "KernelSHAP"
    assert_frame_equal(exact.phi["yes"], kernel.phi["yes"], atol=1e-8)


@pytest.mark.parametrize("steps", [{}, {"decomposition_config": rt.setup_PCA(k=2)}])
def test_enumeration_equals_the_definition(steps):
    x = planted("multiclass").drop(columns=["day", "flag"])
    one_hot = rt.setup_SupervisedPreprocessor(one_hot=True)
    mod = fit(x, rt.setup_KNN(), preprocessor_config=one_hot, **steps)
    row, background = x[:1], x[x["ward"] != x["ward"][0]][:9]
    e = rt.explain(mod, row, background)

    def worth(known):
        mixed = background.assign(**{name: row[name][0] for name in known})
        return rt.predict(mod, mixed).mean().to_numpy()

    assert_allclose(np.vstack(e.phi.values()).T, by_definition(worth, list(x)[:-1]), atol=1e-12)
    assert str(e).endswith("1 case x 3 features x 3 classes, on the probability scale")


@pytest.mark.parametrize("p", [1, 2, 7, 10, 11, 40])
def test_sampled_subsets_come_close_and_add_up(p):
    """A game with a prize for the first three together, which they share equally."""
    coalitions, own, k = Coalitions.of(p, None, 0), np.arange(p) / p, min(p, 3)
    values = coalitions.solver @ (coalitions.members @ own + coalitions.members[:, :k].all(axis=1))
    assert coalitions.are_all == (p <= 10)
    assert_allclose(values, own + (np.arange(p) < k) / k, atol=1e-12 if p <= 10 else 0.04)
    assert values.sum() == pytest.approx(own.sum() + 1)


@pytest.mark.parametrize(
    "steps",
    [
        {"treatment_config": rt.setup_Treatments()},
        {"selection_config": rt.setup_FeatureSelection(k=2)},
        {"preprocessor_config": rt.setup_SupervisedPreprocessor(one_hot=True, scale=True)},
        {
            "preprocessor_config": rt.setup_SupervisedPreprocessor(
                missingness=True, impute=True, add_date_features=True, add_holidays=True
            )
        },
    ],
)
def test_contributions_come_back_under_the_callers_columns(steps):
    """In an additive model, a column's contribution moves as the prediction does with it alone."""
    imputes = getattr(steps.get("preprocessor_config"), "impute", False)
    x = X.assign(signal=X["signal"].mask(X.index % 9 == 0)) if imputes else X
    mod = fit(x, rt.setup_GLMNET(lambda_=0.01), **steps)
    e = rt.explain(mod, x[:20], x)
    assert (e.space, e.feature_names) == ("input", list(x)[:-1])
    for name, phi in e.phi["outcome"].items():
        moved = rt.predict(mod, x.iloc[[1] * 20].assign(**{name: x[name][:20].array}))
        assert_allclose(np.diff(phi), np.diff(moved), atol=1e-10)


def test_resamples_are_averaged_or_listed(capsys):
    mod = fit(X, rt.setup_CART(), outer_resampling_config=FOLDS)
    mean, each = (rt.explain(mod, X[:5], type=kind) for kind in ("avg", "all"))
    assert "Explaining 3 resamples..." in "".join(capsys.readouterr())
    assert each.keys() == mod.models.keys()
    assert_allclose(mean.phi[0], np.mean([e.phi[0] for e in each], axis=0))
    assert_allclose(added_up(mean), rt.predict(mod, X[:5]))


@pytest.mark.parametrize("learner", [rt.setup_GLMNET(lambda_=0.01), rt.setup_Ranger(num_trees=3)])
@pytest.mark.filterwarnings("ignore::pyrtemis.DataWarning")
def test_resamples_add_up_where_one_lacks_a_class(learner):
    x = planted("multiclass")
    folds = rt.setup_Custom([np.flatnonzero(x["y"] != "b")[5:], np.arange(150)])
    mod = fit(x, learner, outer_resampling_config=folds)
    assert_allclose(added_up(rt.explain(mod, x[:3], x[:9])), rt.predict(mod, x[:3]), atol=1e-12)


@pytest.mark.parametrize("learner", [rt.setup_Isotonic(), rt.setup_NNLS()])
def test_a_lone_feature_gets_everything(learner):
    x = X[["signal", "y"]]
    mod = fit(x, learner)
    e, predicted = rt.explain(mod, x, x), rt.predict(mod, x)
    assert e.estimator == rt.explanation_methods(mod.algorithm)["estimator"].item()
    assert_allclose(e.phi[0]["signal"], predicted - predicted.mean())


@pytest.mark.parametrize("config", [None, KERNEL])
def test_a_row_with_a_missing_feature_gets_nan_and_the_rest_are_as_before(config):
    new = X[:3].assign(signal=[1, np.nan, 2])
    with pytest.warns(rt.UnscoredWarning, match="signal") as caught:
        e = rt.explain(GLM, new, X, config)
    assert len(caught) == 1
    assert all(each.loc[1].isna().all() for each in (e.phi[0], e.baseline, e.predicted))
    assert_frame_equal(e.phi[0].drop(1), rt.explain(GLM, new.drop(1), X, config).phi[0])
    with pytest.warns(rt.DataWarning, match="1 background row got no prediction"):
        e = rt.explain(GLM, X[:1], new, config)
    assert e.baseline.squeeze() == pytest.approx(rt.predict(GLM, new.drop(1)).mean())


def test_a_calibrated_model_says_which_prediction_is_explained():
    x = planted("binary")
    plain = fit(x[:160], rt.setup_GLM())
    mod = rt.calibrate(plain, rt.predict(plain, x[160:]), x["y"][160:], verbosity=0)
    before, after = (rt.explain(mod, x[:4], x, config) for config in (None, KERNEL))
    assert "before calibration" in str(before)
    assert_allclose(added_up(before), rt.predict(plain, x[:4]))
    assert "the calibrated prediction" in str(after)
    assert_allclose(added_up(after), rt.predict(mod, x[:4]), atol=1e-12)


@pytest.mark.parametrize("config", [rt.setup_SHAP(background_n=9, seed=1), KERNEL])
def test_leaves_the_sessions_stream_alone_and_says_nothing_of_the_background(config, capsys):
    rt.r.set_seed(5)
    expected = rt.r.runif(1)
    rt.r.set_seed(5)
    rt.explain(GLM, X[:2], rt.features(X), config)
    assert rt.r.runif(1) == expected
    assert "".join(capsys.readouterr()) == ""


def test_after_pca_the_tables_hold_the_components_values():
    x = X.assign(noise=np.sin(X.index))[["signal", "noise", "ward", "y"]]
    mod = fit(x, rt.setup_GLM(), decomposition_config=rt.setup_PCA(k=2))
    e = rt.explain(mod, x[:4], x)
    components = rt.apply_decomp(mod.decomposition, x[:4][["signal", "noise"]])
    assert (e.space, e.feature_names) == ("model", ["ward", "PC1", "PC2"])
    assert_allclose(rt.shap_long(e, x[:4])["numeric_value"][4:], components.T.to_numpy().ravel())
    steps = rt.shap_case(e, x[:4], case=2)["steps"].set_index("feature")
    assert float(steps.loc["PC2", "value"]) == pytest.approx(components["PC2"][2])


def test_size_limits_are_checked_before_any_work():
    config = rt.setup_SHAP(estimator="kernel", background_n=10_000)
    with pytest.raises(rt.SizeError, match="the limit is 1,000,000,000"):
        rt.explain(GLM, *[X.iloc[np.arange(10_000) % 9]] * 2, config)
    with pytest.raises(rt.SizeError, match="up to 1,000 features"):
        Coalitions.of(1_001, None, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"perturbation": "conditional"}, "only for the exact method of trees"),
        ({"estimator": "exact", "perturbation": "conditional"}, "LinearSHAP is interventional"),
        ({"scale": "probability"}, "is for classes"),
        ({"n_coalitions": 50}, 'is for estimator="kernel"'),
        ({"estimator": "kernel", "n_coalitions": 5}, "need at least 12"),
        ({"approach": "gaussian"}, "fits no conditional distribution"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        rt.explain(GLM, X, X, rt.setup_SHAP(**options))


def test_bad_arguments_are_refused():
    e = rt.explain(GLM, X[:3], X)
    for call, message in [
        (lambda: rt.explain(GLM, X), "Give background="),
        (lambda: rt.explain(GLM, X[:0], X), "no rows"),
        (lambda: rt.explain(GLM, X, X[:0]), "no row of background"),
        (lambda: rt.shap_long(e, X[2::-1]), "not hold the rows that were explained"),
        (lambda: rt.shap_case(e, case=3), "case must be"),
        (lambda: rt.shap_case(e, case="x"), "0 cases have the label"),
        (lambda: rt.shap_case(e, class_="yes"), "must be one of 'outcome'"),
        (lambda: rt.shap_by_level(e, features="wards"), "Did you mean 'ward'"),
        (lambda: rt.explanation_methods("glmm"), "algorithm must be"),
    ]:
        with pytest.raises(rt.PyrtemisError, match=message):
            call()


@pytest.mark.filterwarnings("ignore")
def test_converts_for_the_shap_package():
    pytest.importorskip("shap")
    x = planted("multiclass")
    converted = (e := rt.explain(fit(x, rt.setup_CART()), x[:4])).to_shap()
    assert_allclose(converted[:, :, "b"].values, e.phi["b"])
    assert_allclose(converted.base_values + converted.values.sum(axis=1), e.predicted)
    assert list(converted.display_data[:, 1]) == list(x["ward"][:4])


@pytest.mark.parametrize("config", [None, KERNEL])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_background_row_counts_as_often_as_its_weight(config, is_named):
    x, weights = X[:40], np.resize([0, 1, 4], 40)
    table = x.assign(w=weights)[["w", *x]] if is_named else x
    for outer in None, FOLDS:
        given = "w" if is_named else weights
        mod = fit(table, rt.setup_GLM(), weights=given, outer_resampling_config=outer)
        repeated = x.iloc[np.arange(40).repeat(weights)]
        ours, expected = (rt.explain(mod, x[:3], each, config) for each in (table, repeated))
        assert_frame_equal(ours.phi[0], expected.phi[0])
        assert_allclose(ours.baseline, rt.predict(mod, repeated).mean())


def test_a_sample_of_the_background_is_drawn_by_weight():
    named = fit(X.assign(w=1.0)[["w", *X]], rt.setup_GLM(), weights="w")
    background = X.assign(w=np.where(np.arange(len(X)) == 7, 1e12, 1))
    e = rt.explain(named, X[:1], background, rt.setup_SHAP(background_n=5, seed=1))
    assert_allclose(e.baseline, rt.predict(named, X[7:8]).item())


def test_a_model_with_only_an_intercept_is_all_baseline():
    x = X.iloc[:4, :0].assign(site="north", y=[1.0, 2, 3, 6])
    explained = rt.explain(fit(x, rt.setup_GLM()), x[:2], background=x)
    assert_allclose(explained.baseline, 3)
    assert not explained.phi["outcome"].to_numpy().any()
