"""scikit-learn estimators that are made of others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, TweedieRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler, TargetEncoder
from sklearn.tree import ExtraTreeRegressor

import pyrtemis as rt
from pyrtemis import predict
from tests.learners.fitting import fit, planted

X = planted("regression", 80).drop(columns="day")
MEMBERS = [("a", Ridge()), ("b", Ridge(alpha=2))]


def each(*estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=lambda each: type(each).__name__)


@pytest.mark.parametrize(
    ("estimator", "task"),
    [
        (StackingRegressor(MEMBERS), "regression"),
        (StackingClassifier([("a", LogisticRegression())]), "binary"),
    ],
)
def test_a_stack_predicts_as_it_does_alone(estimator, task):
    x = planted(task)[["signal", "y"]]
    predicted = predict(fit(x, rt.setup_Sklearn(estimator)), x)
    rows = x[["signal"]]
    alone = estimator.fit(rows, x["y"])
    assert_allclose(
        predicted, alone.predict_proba(rows)[:, 1] if task == "binary" else alone.predict(rows)
    )


@each(
    VotingRegressor([*MEMBERS, ("c", "drop")]),
    StackingRegressor(MEMBERS),
    TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge())),
)
def test_weights_reach_every_member(estimator):
    x = pd.DataFrame({"a": 0.0, "y": [0.0, 4.0] * 10})
    assert_allclose(predict(fit(x, rt.setup_Sklearn(estimator), weights=[1, 3] * 10), x), 3)


@each(
    VotingRegressor([("a", make_pipeline(StandardScaler(), Ridge()))]),
    make_pipeline(StandardScaler(), VotingRegressor([("a", make_pipeline(Ridge()))])),
)
def test_weights_that_cannot_reach_a_member_are_refused(estimator):
    with pytest.raises(rt.ConfigError, match="cannot pass case weights into a pipeline"):
        fit(X, rt.setup_Sklearn(estimator), weights=[1, 3] * 40)


@each(
    StackingRegressor(MEMBERS, cv=ms.KFold(shuffle=True)),
    ms.GridSearchCV(make_pipeline(Ridge()), {"ridge": [ExtraTreeRegressor(max_depth=3)]}),
)
def test_the_execution_seed_fixes_every_draw(estimator):
    first, again, other = (predict(fit(X, rt.setup_Sklearn(estimator), s), X) for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    "cv",
    [
        4,
        ms.KFold(4, shuffle=True),
        ms.GroupKFold(4),
        ms.ShuffleSplit(4),
        ms.RepeatedKFold(n_splits=2, n_repeats=2),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_a_members_folds_keep_groups_together(cv):
    x = pd.concat([pd.Series(X.index % 16, name="id"), X], axis=1)
    voters = VotingRegressor([("lasso", LassoCV(cv=cv))])
    lasso = fit(x, rt.setup_Sklearn(voters), seed=2, groups="id").model.estimator.estimators_[0]
    splits = list(ms.check_cv(lasso.cv).split())
    assert len({tuple(outside) for _, outside in splits}) == 4
    assert not any(set(inside % 16) & set(outside % 16) for inside, outside in splits)


@each(
    TweedieRegressor(),
    make_pipeline(SplineTransformer(), Ridge()),
    make_pipeline(SelectKBest(mutual_info_regression, k=3), Ridge()),
    HistGradientBoostingRegressor(max_iter=2, categorical_features=[1]),
    ms.GridSearchCV(Ridge(), {"alpha": [1]}, cv=ms.RepeatedKFold(n_splits=2, n_repeats=2)),
)
def test_an_estimator_is_saved(estimator, tmp_path):
    model = fit(X, rt.setup_Sklearn(estimator))
    rt.save(model, tmp_path / "model.pyrtemis")
    assert np.array_equal(predict(rt.load(tmp_path / "model.pyrtemis"), X), predict(model, X))


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (CalibratedClassifierCV(ensemble=False), "ensemble=False, CalibratedClassifierCV splits"),
        (make_pipeline(TargetEncoder(), LogisticRegression()), "cv=5, TargetEncoder splits"),
    ],
)
def test_the_part_that_cannot_keep_time_order_is_named(estimator, cause):
    with pytest.raises(rt.ConfigError, match=cause):
        fit(planted("binary"), rt.setup_Sklearn(estimator), order_by="day")
