"""A whole `train()` call, as scikit-learn uses it."""

from inspect import signature

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import pyrtemis as rt
from pyrtemis.sklearn import ResamplerCV, RtemisClassifier, RtemisRegressor
from tests.benchmarks.tables import mixed_table

GLM, FOREST = rt.setup_GLM(), rt.setup_Ranger(num_trees=20)
FOLDS = rt.setup_KFold(n_resamples=3, seed=1)
RAW = mixed_table(150, 2, 2, missing=0.1).set_axis(range(300, 0, -2))
RAW["g1"] = RAW["g1"].astype(object)
X, Y = RAW.drop(columns="y"), RAW["y"]
TREATED = {"treatment_config": rt.setup_Treatments(), "hyperparameters": GLM}
SEEDED = {"execution_config": rt.setup_SerialExecution(seed=1), "verbosity": 0}
OF_FORESTS = {"check_sample_weight_equivalence_on_dense_data": "The trees draw other rows."}
"""scikit-learn declares this of its own forests too."""


@pytest.mark.parametrize("kind", [RtemisClassifier, RtemisRegressor])
@pytest.mark.parametrize("learner", [GLM, FOREST], ids=["GLM", "Ranger"])
@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_estimator_checks(kind, learner):
    excused = OF_FORESTS if learner is FOREST else {}
    estimator = kind(hyperparameters=learner)
    results = check_estimator(estimator, expected_failed_checks=excused, on_skip=None)
    assert {each["check_name"] for each in results if each["status"] == "xfail"} == {*excused}


def test_a_forest_weighs_rows_as_if_they_were_repeated_or_removed():
    """What the excused check can ask of a forest: its mean prediction, and no trace of weight 0."""
    x, y = (np.arange(120) % 2)[:, None], np.arange(120) % 5 + 3.0 * (np.arange(120) % 2)
    weights = np.arange(120) % 5

    def predicted(*rows):
        return RtemisRegressor().fit(*rows).predict([[0], [1]])

    # Weighted by themselves, the numbers 0 to 4 average 3. 500 trees err by about 0.006.
    assert_allclose(weighted := predicted(x, y, weights), [3, 6], atol=0.03)
    assert_allclose(predicted(x.repeat(weights, axis=0), y.repeat(weights)), [3, 6], atol=0.03)
    assert_array_equal(predicted(x[weights > 0], y[weights > 0], weights[weights > 0]), weighted)


def test_the_parameters_are_the_options_of_train():
    options = set(signature(rt.train).parameters) - {"x", "dat_validation", "dat_test"}
    assert set(RtemisClassifier().get_params()) == options
    with pytest.raises(rt.ConfigTypeError, match=r"no argument 'treshold'.*threshold"):
        RtemisClassifier(treshold=0.3)


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0.3},
        {"threshold": 0.3, "positive_class": "No"},
        {"outer_resampling_config": FOLDS},
    ],
)
def test_the_classifier_predicts_what_train_does(options):
    fitted = RtemisClassifier(**TREATED, **options).fit(X, Y)
    mod = rt.train(RAW, **TREATED, **options, **SEEDED)
    p = rt.predict(mod, X)
    assert_array_equal(fitted.predict_proba(X)[:, list(fitted.classes_).index(p.name)], p)
    assert_array_equal(fitted.predict(X), rt.predict_labels(mod, X))


def test_cross_val_score_gives_the_outer_resamples_scores():
    x = mixed_table(150, 2, 2)
    estimator, cv = RtemisClassifier(hyperparameters=GLM), ResamplerCV(FOLDS)
    scores = cross_val_score(estimator, rt.features(x), x["y"], cv=cv, scoring="roc_auc")
    mod = rt.train(x, hyperparameters=GLM, outer_resampling_config=FOLDS, **SEEDED)
    assert_allclose(scores, [each.metrics_test.scores["auc"] for each in mod.models])


def test_inspection_tools_take_the_callers_own_columns():
    x = mixed_table(150, 2, 1).rename(columns={"x1": "y", "y": "unused"}).drop(columns="unused")
    y = 3 * x["x0"] + 2 * x["g0"].cat.codes
    fitted = RtemisRegressor(hyperparameters=GLM).fit(x, y)
    slope = partial_dependence(fitted, x, ["x0"], grid_resolution=3)
    assert_allclose(np.diff(slope["average"][0]), 3 * np.diff(slope["grid_values"][0]))
    steps = partial_dependence(fitted, x, ["g0"], categorical_features=["g0"])
    assert_allclose(np.diff(steps["average"][0]), 2)
    importance = permutation_importance(fitted, x, y, n_repeats=2, random_state=0)
    assert (importance["importances_mean"] > 0.1).tolist() == [True, False, True]


def test_a_search_sets_one_option_of_a_config_in_a_pipeline():
    estimator = RtemisClassifier(**TREATED | {"hyperparameters": rt.setup_KNN(distance=1)})
    grid = {"rtemisclassifier__hyperparameters__k": [1, 25]}
    steps = make_pipeline(FunctionTransformer(), estimator)
    search = GridSearchCV(steps, grid, cv=3, scoring="neg_log_loss").fit(X, Y)
    assert search.best_estimator_[-1].model_.hyperparameters == rt.setup_KNN(k=25, distance=1)


def test_groups_and_weights_reach_train_by_position():
    groups, weights = np.arange(150) // 3, pd.Series(1 + np.arange(150) % 2)
    fitted = RtemisClassifier(**TREATED).fit(X, Y, weights, groups)
    table = X.assign(id=groups, y=Y)
    mod = rt.train(table, groups="id", weights=weights.to_numpy(), **TREATED, **SEEDED)
    assert_array_equal(fitted.predict_proba(X)[:, 1], rt.predict(mod, X))
    with sklearn.config_context(enable_metadata_routing=True):
        given = {"cv": ResamplerCV(FOLDS), "params": {"groups": groups}, "return_estimator": True}
        routed = cross_validate(RtemisClassifier(**TREATED), X, Y, **given)
    assert routed["estimator"][0].model_.config.groups == "groups"


def test_a_row_that_cannot_be_scored_is_an_error():
    fitted = RtemisClassifier(hyperparameters=GLM).fit(X[["x0"]].fillna(0), Y)
    with pytest.raises(rt.DataError, match=r"NaN or infinite values in 'x0'"):
        fitted.predict(X[["x0"]])


@pytest.mark.parametrize("kind", [RtemisClassifier, RtemisRegressor])
def test_survival_is_refused_since_no_score_knows_of_censoring(kind):
    model = kind(followup="days", hyperparameters=rt.setup_Cox())
    with pytest.raises(rt.ConfigError, match="censoring"):
        model.fit(pd.DataFrame({"a": [1, 3, 2, 4], "days": [5, 6, 7, 8]}), [1, 0, 1, 0])
