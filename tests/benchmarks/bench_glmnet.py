"""The lasso: nested tuning beside scikit-learn, and single fits beside the bare backend."""

import numpy as np
from glmnet import LogNet
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyrtemis as rt
from tests.benchmarks.harness import WRAPPED, Race, job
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


@job("GLMNET at one lambda, fit and predict, 10,000 x 25", target=WRAPPED)
def one_fit():
    x, config = mixed_table(10_000, 25, 0), rt.setup_GLMNET(lambda_=0.01, ifw=False)

    def theirs():
        features = x.iloc[:, :-1].to_numpy()
        net = LogNet(lambda_values=[0.01]).fit(features.copy(), x["y"].cat.codes.to_numpy())
        return net.predict(features, prediction_type="response")[:, 0]

    return Race(
        ours=lambda: rt.train(x, hyperparameters=config, verbosity=0).predicted_prob_training,
        peers={"glmstar": theirs},
        agree=lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-9),
    )
