"""Ten folds of Poisson regression with an exposure, each fitted and scored."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table


def poisson_race(n_rows, n_numeric, n_factors):
    x, rng = mixed_table(n_rows, n_numeric, n_factors).drop(columns="y"), np.random.default_rng(1)
    days = rng.uniform(30, 700, n_rows)
    y = rng.poisson(days * np.exp(-5 + 0.3 * x["x0"] + 0.1 * x["x1"]))
    table = x.assign(days=days, y=y)

    def ours():
        glm, folds = rt.setup_GLM(family="poisson"), rt.setup_KFold(seed=1)
        run = {"exposure": "days", "outer_resampling_config": folds, "verbosity": 0}
        return rt.train(table, hyperparameters=glm, **run).metrics_test.mean_metrics["mse"]

    def by_sklearn(matrix, rows):
        model = PoissonRegressor(alpha=0, solver="newton-cholesky", fit_intercept=False)
        return model.fit(matrix, y[rows] / days[rows], days[rows]).coef_

    def by_statsmodels(matrix, rows):
        return sm.GLM(y[rows], matrix, sm.families.Poisson(), exposure=days[rows]).fit().params

    def theirs(fit):
        matrix, errors = sm.add_constant(pd.get_dummies(x, drop_first=True).to_numpy(float)), []
        for rows, test in KFold(10, shuffle=True, random_state=1).split(matrix):
            predicted = days[test] * np.exp(matrix[test] @ fit(matrix[rows], rows))
            errors.append(mean_squared_error(y[test], predicted))
        return np.mean(errors)

    fits = {"scikit-learn": by_sklearn, "statsmodels": by_statsmodels}
    peers = {name: partial(theirs, fit) for name, fit in fits.items()}
    return Race(ours=ours, peers=peers, agree=partial(np.testing.assert_allclose, rtol=0.1))


for size in [(300, 8, 2), (5_000, 15, 5), (100_000, 15, 5)]:
    job(f"Poisson GLM, 10 folds, {size[0]:,} x {sum(size[1:])}")(partial(poisson_race, *size))
