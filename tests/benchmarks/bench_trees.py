"""CART and Ranger at their defaults, against scikit-learn's trees of the same size.

Both sides fit, and predict the training and the test rows, on one thread. scikit-learn-intelex runs
too where it is installed. `tree_agreement.py` times R; only survival forests race it here.
"""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from sklearn import ensemble, tree

import pyrtemis as rt
from tests.benchmarks.bench_survival import c_index, followed_table
from tests.benchmarks.harness import Race, Timed, job
from tests.benchmarks.tables import mixed_table
from tests.benchmarks.tree_agreement import in_r
from tests.learners.fitting import fit


def table(n_rows, n_numeric, n_factors, n_classes):
    """A fifth more rows, to test on."""
    x = mixed_table(n_rows * 6 // 5, n_numeric, n_factors)
    if n_classes == 2:
        return x
    y = x["x0"] + x["x1"] * x["x2"] / 12 + np.random.default_rng(1).normal(size=len(x))
    return x.assign(y=pd.qcut(y, n_classes, range(n_classes)) if n_classes else y)


def race(x, learner, estimators):
    """Ours may not predict the test rows worse than the peer does, but for chance."""
    training, test = x[: len(x) * 5 // 6], x[len(x) * 5 // 6 :]
    has_classes = x["y"].dtype == "category"
    truth = pd.get_dummies(test["y"], dtype=float).to_numpy() if has_classes else test[["y"]]

    def ours():
        return fit(training, learner, dat_test=test).samples["test"].prediction.values

    def theirs(estimator):
        codes = {name: x[name].cat.codes for name in x.select_dtypes("category")}
        rows = x.assign(**codes).to_numpy(dtype=float)
        features, n = np.ascontiguousarray(rows[:, :-1]), len(training)
        estimator.fit(features[:n], rows[:n, -1])
        return (estimator.predict_proba if has_classes else estimator.predict)(features)[n:]

    def error(scores):
        scores = scores.reshape(len(test), -1)
        return np.square(scores - np.asarray(truth)[:, -scores.shape[1] :]).mean()

    def agree(mine, other):
        assert error(mine) < 1.15 * error(other)

    peers = {name: lambda each=each: theirs(each) for name, each in estimators.items()}
    return Race(ours=ours, peers=peers, agree=agree)


def forest_race(*shape, n_trees=500):
    return forest_race_on(table(*shape), n_trees)


def forest_race_on(x, n_trees=500):
    """A node that ranger splits has over 10 draws, or 5 in regression. scikit-learn counts its
    distinct rows, of which there are 0.632 as many; intelex counts draws."""
    kind, draws = ("Classifier", 11) if x["y"].dtype == "category" else ("Regressor", 6)

    def forest(module, size):
        grower = getattr(module, f"RandomForest{kind}")
        return grower(n_trees, max_features="sqrt", min_samples_split=size, n_jobs=1)

    forests = {"scikit-learn": forest(ensemble, round(0.632 * draws))}
    with suppress(ImportError):
        from sklearnex import ensemble as intelex

        forests["scikit-learn-intelex"] = forest(intelex, draws)
    return race(x, rt.setup_Ranger(num_trees=n_trees), forests)


@job("train CART, 10,000 x 25")
def cart():
    # scikit-learn prunes by Gini impurity; this price leaves a tree of about the same size.
    peer = tree.DecisionTreeClassifier(max_depth=20, ccp_alpha=0.005)
    return race(table(10_000, 20, 5, 2), rt.setup_CART(), {"scikit-learn": peer})


@job("train Ranger, 290 x 11")
def small_forest():
    return forest_race(290, 8, 3, 2)


@job("train Ranger, 4,000 x 13", 3)
def usual_forest():
    return forest_race(4000, 10, 3, 2)


@job("train Ranger, 100 trees, 20,000 x 9, regression", 3)
def tall_forest():
    return forest_race(20_000, 9, 0, 0, n_trees=100)


@job("train Ranger, 200 x 2,000", 3)
def wide_forest():
    return forest_race(200, 2000, 0, 2)


@job("train Ranger, 5,000 x 20 factors", 3)
def factor_forest():
    return forest_race(5000, 0, 20, 2)


@job("train Ranger, 50 trees, 5,000 x 10, 100 classes", 3)
def many_class_forest():
    return forest_race(5000, 10, 0, 100, n_trees=50)


def survival_race(shape, n_trees):
    """All leaves hold 15 draws, or 10 distinct rows. scikit-survival keeps scores and no curves."""
    x = followed_table(shape[0] * 6 // 5, *shape[1:]).rename(columns={"days": "time"})
    x, is_training = x.astype({"y": float}), x.index < shape[0]
    training, test = x[is_training], x[~is_training]

    def ours():
        learner, run = rt.setup_Ranger(num_trees=n_trees), {"followup": "time", "horizon": 900}
        return fit(training, learner, dat_test=test, **run).samples["test"].prediction.values

    def by_sksurv():
        from sksurv.ensemble import RandomSurvivalForest

        rows = x.assign(**{name: x[name].cat.codes for name in x.select_dtypes("category")})
        features = rows.iloc[:, :-2].to_numpy(dtype=float)
        forest = RandomSurvivalForest(n_trees, min_samples_leaf=10, low_memory=True)
        forest.fit(features[is_training], np.rec.fromarrays([training["y"] > 0, training["time"]]))
        return forest.predict(features[~is_training])

    def by_ranger():
        options = {"num.trees": n_trees, "min.bucket": 15, "horizon": 900}
        [result] = in_r("Survival", [(x, is_training, options)])
        return Timed(result["seconds"], np.array(result["predicted"][0]))

    def agree(mine, other):
        c_of = partial(c_index, test["time"].to_numpy(), test["y"].to_numpy() > 0)
        assert c_of(mine) > c_of(other) - 0.03

    return Race(ours=ours, peers={"scikit-survival": by_sksurv, "ranger": by_ranger}, agree=agree)


for shape, n_trees in [((300, 8, 2), 500), ((3000, 10, 3), 50), ((30_000, 8, 2), 5)]:
    name = f"Survival forest, {n_trees} trees, {shape[0]:,} x {sum(shape[1:])}"
    job(name, 3)(partial(survival_race, shape, n_trees))
