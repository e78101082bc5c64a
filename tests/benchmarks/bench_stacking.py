"""A stack on 10 inner folds, fitted and then asked to predict."""

from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table


def stack_race(n_rows, n_features, forest):
    x = mixed_table(2 * n_rows, n_features, 0).drop(columns="y")
    values = x.to_numpy()
    noise = np.random.default_rng(1).normal(size=len(x))
    y = values[:, 0] + np.abs(values[:, 1]) + noise
    training, test = x.assign(y=y).iloc[:n_rows], x.iloc[n_rows:]
    linear = {} if forest else {"base_learners": [rt.setup_GLM(), rt.setup_GLMNET()]}
    # Ranger's defaults: it splits only a node of more than 5 draws.
    trees = RandomForestRegressor(500, max_features="sqrt", min_samples_split=6)
    boosted = HistGradientBoostingRegressor(
        max_iter=500, max_depth=6, min_samples_leaf=5, max_features=0.6, early_stopping=True
    )
    deep = HistGradientBoostingRegressor(
        max_iter=500, max_depth=10, min_samples_leaf=10, early_stopping=True
    )
    members = [("glm", LinearRegression()), ("lasso", LassoCV(cv=5))]
    members += [("forest", trees), ("boosted", boosted), ("deep", deep)] * forest

    def ours():
        mod = rt.train(training, hyperparameters=rt.setup_SuperLearner(**linear), verbosity=0)
        return rt.predict(mod, test)

    def theirs(n_jobs):
        nnls = LinearRegression(fit_intercept=False, positive=True)
        folds = KFold(10, shuffle=True, random_state=1)
        stack = StackingRegressor(members, nnls, cv=folds, n_jobs=n_jobs)
        return stack.fit(values[:n_rows], y[:n_rows]).predict(values[n_rows:])

    def agree(*predictions):
        """The two boost in their own ways, so ours need only be as accurate."""
        own, peer = (r2_score(y[n_rows:], p) for p in predictions)
        assert own > peer - 0.03

    peers = {"scikit-learn": lambda: theirs(1), "scikit-learn, n_jobs=-1": lambda: theirs(-1)}
    return Race(ours=ours, peers=peers, agree=agree)


for what, forest, sizes in [
    ("the default SuperLearner", True, [(300, 10), (2_000, 20)]),
    ("a stack of GLM and GLMNET", False, [(300, 10), (20_000, 50)]),
]:
    for size in sizes:
        job(f"{what}, {size[0]:,} x {size[1]}")(partial(stack_race, *size, forest))
