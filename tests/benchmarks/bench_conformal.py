"""`conformal()` beside MAPIE, from fitted models on the same folds."""

import numpy as np
from mapie.classification import CrossConformalClassifier
from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit
from sklearn.tree import DecisionTreeRegressor

import pyrtemis as rt
from tests.benchmarks.harness import Race, job
from tests.benchmarks.tables import mixed_table
from tests.peers import UNPENALIZED


def tables(n_rows, n_new, *, classes=False):
    x = mixed_table(n_rows + n_new, 10, 0)
    if not classes:
        x["y"] = x["x0"] - x["x1"] + np.random.default_rng(0).normal(size=len(x))
    y = x["y"].cat.codes if classes else x["y"]
    return x[:n_rows], x[n_rows:], x.iloc[:, :-1].to_numpy(), y.to_numpy()


def resampled(x, learner):
    folds = rt.setup_KFold(seed=1)
    mod = rt.train(x, hyperparameters=learner, outer_resampling_config=folds, verbosity=0)
    return mod, PredefinedSplit(mod.outer_resampler.splits.of_row)


def same_ends(tolerance):
    def agree(ours, theirs):
        ends = np.column_stack([ours.lower, ours.upper])
        assert np.abs(ends - theirs[1][:, :, 0]).mean() < tolerance

    return agree


def cv_plus_race(n_rows, n_new, learner, estimator, tolerance=1e-6):
    x, new, features, y = tables(n_rows, n_new)
    mod, folds = resampled(x, learner)
    peer = CrossConformalRegressor(estimator, cv=folds)
    peer.fit_conformalize(features[:n_rows], y[:n_rows])
    return Race(
        ours=lambda: rt.conformal(mod, new, verbosity=0),
        peers={"MAPIE": lambda: peer.predict_interval(features[n_rows:])},
        agree=same_ends(tolerance),
    )


@job("CV+ intervals, GLM, 300 rows, 300 new", target=5)
def small_cv_plus():
    return cv_plus_race(300, 300, rt.setup_GLM(), LinearRegression())


@job("CV+ intervals, GLM, 5,000 rows, 5,000 new", target=5)
def large_cv_plus():
    return cv_plus_race(5_000, 5_000, rt.setup_GLM(), LinearRegression())


@job("CV+ intervals, deep tree, 5,000 rows, 5,000 new", target=5)
def unstable_cv_plus():
    # The two trees' splits differ a little.
    tree = DecisionTreeRegressor(min_samples_leaf=5)
    return cv_plus_race(5_000, 5_000, rt.setup_CART(cp=0, minsplit=10, minbucket=5), tree, 0.1)


@job("Cross-conformal LAC sets, GLM, 5,000 rows, 5,000 new", target=5)
def cross_conformal():
    x, new, features, y = tables(5_000, 5_000, classes=True)
    mod, folds = resampled(x, rt.setup_GLM())
    peer = CrossConformalClassifier(LogisticRegression(**UNPENALIZED), cv=folds)
    peer.fit_conformalize(features[:5_000], y[:5_000])

    def agree(ours, theirs):
        assert np.mean(ours.set_size == theirs[1].sum(axis=(1, 2))) > 0.99

    return Race(
        ours=lambda: rt.conformal(mod, new, config=rt.setup_CVPlus(score="LAC"), verbosity=0),
        peers={"MAPIE": lambda: peer.predict_set(features[5_000:], agg_scores="crossval")},
        agree=agree,
    )


@job("Split conformal intervals, GLM, 50,000 rows to calibrate, 200,000 new")
def split():
    x, new, features, y = tables(100_000, 200_000)
    mod = rt.train(x[:50_000], hyperparameters=rt.setup_GLM(), verbosity=0)
    fitted = LinearRegression().fit(features[:50_000], y[:50_000])

    def theirs():
        peer = SplitConformalRegressor(fitted)
        peer.conformalize(features[50_000:100_000], y[50_000:100_000])
        return peer.predict_interval(features[100_000:])

    return Race(
        ours=lambda: rt.conformal(mod, new, x[50_000:], verbosity=0),
        peers={"MAPIE": theirs},
        agree=same_ends(1e-3),
    )
