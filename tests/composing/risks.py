"""Tables whose true risks are known, and a learner that predicts a column as it stands."""

import numpy as np
import pandas as pd
from attrs import frozen
from scipy.special import expit

import pyrtemis as rt
from pyrtemis.extend import BinaryPrediction, Learner, Model

FOLDS = rt.setup_KFold(n_resamples=3, seed=1)


def cohort(n_rows, seed=0, intercept=-2.0):
    """The log odds of `y` are `intercept` + a + b."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    sick = rng.random(n_rows) < expit(intercept + a + b)
    return pd.DataFrame({"a": a, "b": b, "y": pd.Categorical.from_codes(1 * sick, ["no", "yes"])})


def fit(x, learner=None, **arguments):
    run = {"execution_config": rt.setup_SerialExecution(seed=1), "verbosity": 0} | arguments
    return rt.train(x, hyperparameters=learner or rt.setup_GLM(), **run)


@frozen(eq=False)
class ColumnModel(Model):
    def predict(self, x):
        return BinaryPrediction(x["p"].values)


class AsGiven(Learner):
    """Its out-of-fold predictions are the column `p`, so what is learned from them is known."""

    def fit(self, cases, context):
        return ColumnModel()


def scores(p, y):
    return pd.DataFrame({"p": np.asarray(p, float), "y": np.asarray(y, bool)})
