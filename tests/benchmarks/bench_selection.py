"""Top-10 selection and logistic regression inside 10 folds."""

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table
from tests.peers import UNPENALIZED


def selection_race(n_rows, n_features, method):
    x = mixed_table(n_rows, n_features, 0)
    folds = rt.setup_KFold(n_resamples=10, seed=1)
    resamples = rt.resample(x, folds, verbosity=0).resamples
    splits = [(rows, np.setdiff1d(np.arange(n_rows), rows)) for rows in resamples]
    pipeline = make_pipeline(
        SelectKBest(k=10), LogisticRegression(**UNPENALIZED, solver="newton-cholesky")
    )

    def ours():
        return rt.train(
            x,
            selection_config=rt.setup_FeatureSelection(method=method, k=10),
            hyperparameters=rt.setup_GLM(),
            outer_resampling_config=folds,
            verbosity=0,
        ).metrics_test.mean_metrics["auc"]

    def theirs(n_jobs):
        features, y = x.iloc[:, :-1].to_numpy(), x["y"].cat.codes.to_numpy()
        options = {"scoring": "roc_auc", "return_train_score": True, "n_jobs": n_jobs}
        return cross_validate(pipeline, features, y, cv=splits, **options)["test_score"].mean()

    def agree(ours, theirs):
        # SelectKBest's F pools the classes' variances, so Welch's t picks a few other features.
        np.testing.assert_allclose(ours, theirs, atol=1e-3 if method == "f_test" else 0.03)

    peers = {"SelectKBest": lambda: theirs(1), "SelectKBest, n_jobs=-1": lambda: theirs(-1)}
    return Race(ours=ours, peers=peers, agree=agree)


@job("Top-10 selection by t-test inside 10 folds, 290 x 1000", target=5)
def small_welch():
    return selection_race(290, 1000, "t_test")


@job("Top-10 selection by F inside 10 folds, 290 x 1000", target=5)
def small():
    return selection_race(290, 1000, "f_test")


@job("Top-10 selection by F inside 10 folds, 5,000 x 2,000")
def large():
    return selection_race(5000, 2000, "f_test")
