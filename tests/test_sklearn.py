"""The transformers and the splitter, as scikit-learn uses them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import estimator_checks

import pyrtemis as rt
from pyrtemis.sklearn import PreprocessorTransformer, ResamplerCV, TreatmentsTransformer
from tests.benchmarks.tables import mixed_table
from tests.peers import UNPENALIZED

USUAL = rt.setup_SupervisedPreprocessor(impute=True, scale=True, one_hot=True)
IMPACT = rt.setup_Treatments(codes="impact", smoothing=0, seed=1)
TRANSFORMERS = [PreprocessorTransformer(USUAL), TreatmentsTransformer()]
TABLE = mixed_table(120, 2, 2, missing=0.1).set_axis(range(240, 0, -2))
X, Y = TABLE.drop(columns="y"), TABLE["y"]


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=["preprocessor", "treatments"])
def test_estimator_checks(transformer):
    results = estimator_checks.check_estimator(transformer, on_skip=None)
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {
        "check_array_api_input"  # scikit-learn skips it, unless scipy is started for that API.
    }


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=["preprocessor", "treatments"])
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_checks_of_names_and_output(transformer, check):
    check(type(transformer).__name__, transformer)


def test_the_preprocessor_gives_what_preprocess_gives():
    transformer = PreprocessorTransformer(USUAL).set_output(transform="pandas")
    expected = rt.preprocessed(rt.preprocess(X, USUAL, verbosity=0)).astype(float)
    assert_frame_equal(transformer.fit_transform(X), expected, check_column_type=False)


def test_tables_are_matched_by_name_and_arrays_by_position():
    x = pd.DataFrame({"age": [40, 50, 60], "bp": [110, 130, 150]})
    fitted = PreprocessorTransformer(USUAL).fit(x)
    assert_array_equal(fitted.transform(pd.DataFrame({"bp": [130], "age": [60]})), [[1, 0]])
    assert_array_equal(fitted.transform(pl.DataFrame({"bp": [130], "age": [60]})), [[1, 0]])
    assert_array_equal(fitted.transform(pa.table({"bp": [130], "age": [60]})), [[1, 0]])
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(fitted.transform([[60, 130]]), [[1, 0]])
    with pytest.raises(rt.DataError, match="no column 'bp'"):
        fitted.transform(x[["age"]])
    fitted.fit(x.set_axis([0, 1], axis=1))
    assert_array_equal(fitted.transform(pd.DataFrame({1: [130], 0: [60]})), [[1, 0]])


def test_factors_that_are_left_stay_factors():
    result = PreprocessorTransformer(rt.setup_Preprocessor(scale=True)).fit_transform(X)
    assert_frame_equal(result[["g0", "g1"]], X[["g0", "g1"]])


def test_the_output_is_the_callers_own():
    x, transformer = np.ones((3, 2), order="F"), PreprocessorTransformer()
    transformer.fit_transform(x)[:] = 0
    transformer.transform(x)[:] = 0
    assert x.all()


def test_a_list_of_rows_keeps_its_numbers():
    transformer = TreatmentsTransformer(rt.setup_Treatments(codes=["clean", "prevalence"]))
    result = transformer.fit_transform([[1.5, "a"], [2.5, "a"], [None, "b"], [5.0, "c"]])
    assert_array_equal(result, [[1.5, 0.5], [2.5, 0.5], [3, 0.25], [5, 0.25]])


def test_names_pass_through_steps_that_give_arrays():
    x = pd.DataFrame({"town": list("abcabc"), "x0": list("ddeeff")}, dtype=object)
    steps = make_pipeline(SimpleImputer(strategy="most_frequent"), TreatmentsTransformer(IMPACT))
    steps.fit(x, [0.5, 1, 2, 3, 4, 6])
    assert list(steps.get_feature_names_out()) == ["town_catN", "x0_catN"]


def test_inside_a_column_transformer():
    both = make_column_transformer(
        (PreprocessorTransformer(USUAL), ["x1"]), (TreatmentsTransformer(IMPACT), ["g0"])
    ).set_output(transform="pandas")
    result = both.fit_transform(X, Y)
    assert list(result) == ["preprocessortransformer__x1", "treatmentstransformer__g0_catB"]
    assert result.index.equals(X.index)


def test_fit_transform_is_the_cross_frame_and_transform_is_not():
    x = X.assign(telling=(Y.rank(method="first") // 25).astype(str))  # It earns an impact code.
    config, weights, ids = rt.setup_Treatments(seed=3), np.arange(120) % 3, np.arange(120) // 4
    plan = rt.treat(x.assign(id=ids, y=Y), config, weights=weights, groups="id", verbosity=0)
    transformer = TreatmentsTransformer(config)
    crossed = transformer.fit_transform(x, Y, sample_weight=weights, groups=ids)
    assert_array_equal(crossed, rt.treated(plan).drop(columns="y"))
    assert list(transformer.get_feature_names_out()) == list(rt.treated(plan))[:-1]
    restored = pickle.loads(pickle.dumps(transformer))
    assert_array_equal(restored.transform(x[:9]), rt.apply_treatments(plan, x[:9]))
    with pytest.warns(rt.LeakageWarning, match="fit_transform"):
        assert not np.allclose(transformer.transform(x), crossed)


@pytest.mark.parametrize(
    ("y", "target_type", "names"),
    [
        (np.arange(120) % 2, "auto", ["g0_catB"]),
        (np.arange(120.0)[:, None] % 2, "auto", ["g0_catB"]),
        ([[0], [1]] * 60, "auto", ["g0_catB"]),
        (pd.DataFrame({"sick": Y}), "auto", ["g0_catB"]),
        (np.arange(120) % 3, "auto", ["X0_g0_catB", "X1_g0_catB", "X2_g0_catB"]),
        (np.arange(120) % 21, "auto", ["g0_catN"]),
        (np.arange(120) % 2 / 2, "auto", ["g0_catN"]),
        (np.arange(120) % 2, "continuous", ["g0_catN"]),
        (np.arange(120) % 2 / 2, "classes", ["g0_catB"]),
    ],
)
def test_what_y_holds(y, target_type, names):
    transformer = TreatmentsTransformer(IMPACT, target_type=target_type).fit(X[["g0"]], y)
    assert list(transformer.get_feature_names_out()) == names


def test_routed_groups_reach_the_splitter_and_the_cross_frame():
    # The outcome is the subject's own, so only a leak can explain it.
    ids, rng = np.arange(400) // 10, np.random.default_rng(0)
    x = pd.DataFrame({"id": ids.astype(str), "noise": rng.choice(list("abc"), 400)})
    y = rng.normal(size=40)[ids]
    steps = make_pipeline(TreatmentsTransformer(IMPACT), LinearRegression())
    cv = ResamplerCV(rt.setup_KFold(n_resamples=2, seed=1))

    def slope(fitted):
        slopes = dict(zip(fitted[0].get_feature_names_out(), fitted[1].coef_, strict=True))
        return slopes.get("id_catN", 0)

    assert slope(steps.fit(x, y)) == pytest.approx(1, abs=0.01)
    with sklearn.config_context(enable_metadata_routing=True):
        steps[0].set_fit_request(sample_weight=True)
        steps[1].set_fit_request(sample_weight=False)
        scoring = get_scorer("r2").set_score_request(sample_weight=False)
        keep = {"return_estimator": True, "return_indices": True}
        params = {"groups": ids, "sample_weight": np.full(400, 2)}
        run = cross_validate(steps, x, y, cv=cv, scoring=scoring, params=params, **keep)
    for fitted, train, test in zip(run["estimator"], *run["indices"].values(), strict=True):
        assert not {*ids[train]} & {*ids[test]}
        assert slope(fitted) == pytest.approx(0)
        assert fitted[0].treatments_.impact_table("noise")["n"].sum() == 2 * len(train)


def test_cross_validate_agrees_with_train():
    config, x = rt.setup_KFold(n_resamples=4, seed=2026), mixed_table(200, 3, 0, missing=0.1)
    mod = rt.train(
        x,
        preprocessor_config=USUAL,
        hyperparameters=rt.setup_GLM(),
        outer_resampling_config=config,
        verbosity=0,
    )
    steps = make_pipeline(
        PreprocessorTransformer(USUAL), LogisticRegression(**UNPENALIZED, tol=1e-10)
    )
    y = (x["y"] == "Yes").astype(int)
    run = cross_validate(steps, x.iloc[:, :-1], y, cv=ResamplerCV(config), scoring="roc_auc")
    assert_allclose(run["test_score"], mod.metrics_test.by_resample["auc"])


def test_a_grid_search_sets_the_options_of_a_config():
    steps = Pipeline([("treat", TreatmentsTransformer()), ("glm", LogisticRegression())])
    grid = {"treat__config__codes": [["is_bad"], ["clean", "impact"]]}
    cv = ResamplerCV(rt.setup_KFold(n_resamples=3, seed=1))
    search = GridSearchCV(steps, grid, cv=cv, scoring="roc_auc", error_score="raise").fit(X, Y)
    assert search.best_estimator_["treat"].config.codes == ("clean", "impact")
    assert steps["treat"].config is None


@pytest.mark.parametrize(
    "config",
    [
        rt.setup_KFold(n_resamples=5, seed=1),
        rt.setup_KFold(n_resamples=3, stratify_var="z", seed=1),
        rt.setup_KFold(n_resamples=3, id_strat="id", seed=1),
        rt.setup_StratSub(seed=1),
        rt.setup_StratBoot(seed=1),
        rt.setup_Bootstrap(seed=1),
        rt.setup_LOOCV(),
        rt.setup_Custom([[0, 1, 2], [3, 4]]),
    ],
    ids=lambda config: config.type,
)
def test_splits_are_those_of_resample(config):
    x, y = pd.DataFrame({"z": np.arange(60.0), "id": np.arange(60) // 2}), np.arange(60) % 7
    folds, cv = rt.resample(x.assign(y=pd.Categorical(y)), config), ResamplerCV(config)
    assert cv.get_n_splits(x, y) == len(folds.resamples)
    for (train, test), rows in zip(cv.split(x, y), folds.resamples, strict=True):
        assert_array_equal(train, rows)
        assert_array_equal(test, np.setdiff1d(range(60), rows))


def test_splitting_needs_no_outcome():
    tests = [test for _, test in ResamplerCV(rt.setup_KFold(n_resamples=3)).split(np.eye(9))]
    assert list(map(len, tests)) == [3, 3, 3]
    assert sorted(np.concatenate(tests)) == list(range(9))


@pytest.mark.parametrize(
    ("transformer", "arguments", "message"),
    [
        (PreprocessorTransformer(IMPACT), [X], "setup_SupervisedPreprocessor"),
        (PreprocessorTransformer(rt.setup_Preprocessor(complete_cases=True)), [X], "every case"),
        (PreprocessorTransformer(), [X[:0]], "Fit on some rows"),
        (TreatmentsTransformer(USUAL), [X, Y], "setup_Treatments"),
        (TreatmentsTransformer(rt.setup_Treatments(n_folds=rt.tune_over(2, 3))), [X], "config__"),
        (TreatmentsTransformer(), [X, Y[:5]], "one value per row"),
        (TreatmentsTransformer(), [X, Y, None, X], "one value per row"),
        (TreatmentsTransformer(), [X, [[0], [0, 1]] * 60], "holds lists"),
        (TreatmentsTransformer(), [X, X["x0"]], "missing"),
        (TreatmentsTransformer(target_type="continuous"), [X, Y], "holds classes"),
    ],
)
def test_bad_input(transformer, arguments, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        transformer.fit(*arguments)


def test_ids_that_cannot_be_found_are_never_ignored():
    cv = ResamplerCV(rt.setup_KFold(n_resamples=2, id_strat="patient"))
    for x in X, np.eye(120):
        with pytest.raises(rt.PyrtemisError, match="patient"):
            next(cv.split(x, Y))
