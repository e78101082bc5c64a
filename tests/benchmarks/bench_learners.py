"""`train()` against the bare backend, which makes the same fit and the same predictions.

Both sides start from the same DataFrames and use one thread.
"""

import lightgbm
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import ThreadpoolController

import pyrtemis as rt
from tests.benchmarks.harness import WRAPPED, Race, job
from tests.benchmarks.tables import mixed_table

N_TRAINING, N_TEST = 10_000, 2_500


def level_codes(x):
    codes = {name: x[name].cat.codes for name in x.select_dtypes("category")}
    return x.assign(**codes).to_numpy(dtype=float)


def one_hot(x):
    return pd.get_dummies(x).to_numpy(dtype=float)


def with_sklearn(estimator):
    def fit(x, y):
        estimator.fit(x, y)
        return lambda rows: estimator.predict_proba(rows)[:, 1]

    return fit


def with_lightgbm(nrounds, **parameters):
    def fit(x, y):
        rows = lightgbm.Dataset(x, y, categorical_feature=list(range(20, 25)))
        fixed = {"objective": "binary", "min_data_per_group": 32, "force_col_wise": True}
        settings = fixed | parameters | {"num_threads": 1, "verbosity": -1}
        booster = lightgbm.train(settings, rows, nrounds)
        return lambda rows: booster.predict(rows, num_threads=1)

    return fit


def separable_table():
    """Few support vectors, so that libsvm takes seconds and not minutes."""
    x = mixed_table(N_TRAINING + N_TEST, 5, 1)
    return x.assign(y=pd.Categorical(np.where(x["x0"] + x["x1"] / 8 > 0, "Yes", "No")))


def race(learner, backend, encode, tolerance, x=None):
    """`tolerance` bounds the mean difference in probability where the two sides draw at random."""
    x = mixed_table(N_TRAINING + N_TEST, 20, 5) if x is None else x
    training, test = x[:N_TRAINING], x[N_TRAINING:]
    execution = rt.setup_SerialExecution(seed=1, n_workers_algorithm=1)
    threads = ThreadpoolController()

    def ours():
        arguments = {"dat_test": test, "execution_config": execution, "verbosity": 0}
        return rt.train(training, hyperparameters=learner, **arguments).predicted_prob_test

    def theirs():
        with threads.limit(limits=1):
            rows = encode(training.drop(columns="y"))
            predict = backend(rows, training["y"].cat.codes.to_numpy())
            predict(rows)
            return predict(encode(test.drop(columns="y")))

    def agree(mine, other):
        assert_allclose(np.abs(np.ravel(mine) - other).mean(), 0, atol=tolerance)

    return Race(ours=ours, peers={"bare backend": theirs}, agree=agree)


@job("train KNN, 10,000 rows", WRAPPED)
def knn():
    neighbours = with_sklearn(make_pipeline(StandardScaler(), KNeighborsClassifier(7)))
    return race(rt.setup_KNN(kernel="rectangular"), neighbours, one_hot, 1e-9)


def svm_race(learner, machine):
    calibrated = make_pipeline(StandardScaler(), CalibratedClassifierCV(machine, ensemble=False))
    return race(learner, with_sklearn(calibrated), one_hot, 0.01, separable_table())


@job("train LinearSVM, 10,000 rows", WRAPPED)
def linear_svm():
    return svm_race(rt.setup_LinearSVM(), SVC(kernel="linear"))


@job("train RadialSVM, 10,000 rows", WRAPPED)
def radial_svm():
    return svm_race(rt.setup_RadialSVM(cost=10), SVC(C=10, gamma=0.01))


@job("train LightGBM, 500 rounds, 10,000 rows", WRAPPED)
def light_gbm():
    boosting = with_lightgbm(500, num_leaves=8, learning_rate=0.01)
    return race(rt.setup_LightGBM(force_nrounds=500), boosting, level_codes, 1e-9)


@job("train LightRF, 100 trees, 10,000 rows", WRAPPED)
def light_rf():
    sampling = {"bagging_freq": 1, "bagging_fraction": 0.623, "feature_fraction": 0.2}
    forest = with_lightgbm(100, boosting="rf", num_leaves=4096, **sampling)

    def by_shares(x, y):
        """A leaf is one Newton step from the prevalence, so its share of a class follows."""
        predict, p = forest(x, y), y.mean()
        return lambda rows: p + p * (1 - p) * (logit(predict(rows)) - logit(p))

    return race(rt.setup_LightRF(nrounds=100), by_shares, level_codes, 1e-9)


@job("train a scikit-learn estimator, 10,000 rows", WRAPPED)
def any_estimator():
    boosting = HistGradientBoostingClassifier(early_stopping=False, random_state=0)
    return race(rt.setup_Sklearn(boosting), with_sklearn(boosting), one_hot, 1e-9)
