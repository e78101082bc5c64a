"""The lasso: nested tuning and the default search, beside scikit-learn."""

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LassoCV, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table

LAMBDAS = [0.003, 0.01, 0.03, 0.1, 0.3]


def nested_race(n_rows, n_features):
    x = mixed_table(n_rows, n_features, 0, missing=0.02)
    x["y"] = (x["y"] == "Yes") + x["x0"].fillna(0)
    folds = rt.setup_KFold(n_resamples=5, seed=1)
    resamples = rt.resample(x, folds, verbosity=0).resamples
    splits = [(rows, np.setdiff1d(np.arange(n_rows), rows)) for rows in resamples]
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), Lasso(precompute=True))
    scoring = "neg_mean_squared_error"
    search = GridSearchCV(pipeline, {"lasso__alpha": LAMBDAS}, scoring=scoring, cv=5)

    def ours():
        return rt.train(
            x,
            preprocessor_config=rt.setup_SupervisedPreprocessor(impute=True, scale=True),
            hyperparameters=rt.setup_GLMNET(lambda_=rt.tune_over(LAMBDAS)),
            outer_resampling_config=folds,
            execution_config=rt.setup_AutoExecution(seed=1),
            verbosity=0,
        ).metrics_test.mean_metrics["mse"]

    def theirs(n_jobs):
        features, y = x.iloc[:, :-1].to_numpy(), x["y"].to_numpy()
        scores = cross_validate(search, features, y, cv=splits, scoring=scoring, n_jobs=n_jobs)
        return -scores["test_score"].mean()

    return Race(
        ours=ours,
        peers={"GridSearchCV": lambda: theirs(1), "GridSearchCV, n_jobs=-1": lambda: theirs(-1)},
        # The inner folds differ, so a neighbouring lambda may win.
        agree=lambda ours, theirs: np.testing.assert_allclose(ours, theirs, rtol=0.03),
    )


@job("Nested 5 x 5 tuning of impute + scale + lasso, 290 x 11")
def small_nested():
    return nested_race(290, 11)


@job("Nested 5 x 5 tuning of impute + scale + lasso, 10,000 x 25")
def large_nested():
    return nested_race(10_000, 25)


def default_race(x, peer, predicted):
    """Both search 100 lambdas on five folds. Ours is the largest within one standard error."""

    def theirs():
        features = pd.get_dummies(x.iloc[:, :-1], drop_first=True).to_numpy(dtype=float)
        return predicted(make_pipeline(StandardScaler(), peer).fit(features, x["y"]), features)

    def ours():
        return rt.predict(rt.train(x, hyperparameters=rt.setup_GLMNET(), verbosity=0), x)

    def agree(ours, theirs):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.95

    return Race(ours=ours, peers={type(peer).__name__: theirs}, agree=agree)


@job("Default GLMNET, regression, 10,000 x 25")
def default_regression():
    x = mixed_table(10_000, 20, 5)
    return default_race(x.assign(y=(x["y"] == "Yes") + x["x0"]), LassoCV(), Pipeline.predict)


@job("Default GLMNET, two classes, 1,500 x 25")
def default_classes():
    peer = LogisticRegressionCV(
        Cs=np.geomspace(1e-3, 10, 100), l1_ratios=[1], solver="saga", scoring="neg_log_loss"
    )
    return default_race(mixed_table(1500, 20, 5), peer, lambda fit, x: fit.predict_proba(x)[:, 1])
