"""Steps, tuning and an averaging wrapper, nested in each order, against the same by hand."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from pyrtemis.extend import Hyperparameters, Learner, Pipeline, Tuned, out_of_fold
from tests.own import Average, CapConfig

KS = 1, 12
OUTER = rt.setup_KFold(n_resamples=3, seed=1)
INNER = rt.setup_KFold(n_resamples=3, seed=2)
SCALE = rt.setup_SupervisedPreprocessor(scale=True)


def visits():
    rng = np.random.default_rng(0)
    patient = np.arange(120) // 3
    a, b = rng.normal(size=(2, 120)) + rng.normal(size=(2, 40))[:, patient]
    y = np.minimum(a, 1) + np.sin(b) + rng.normal(size=120) / 2
    return pd.DataFrame({"patient": patient, "a": a, "b": b * 50 + 300, "y": y})


def folds(x, config):
    grouped = rt.resample(x, type(config)(**config.options() | {"id_strat": "patient"}))
    return [(x.iloc[rows], x.iloc[grouped.held_out(i)]) for i, rows in enumerate(grouped.resamples)]


# By hand, a learner is a function of the training rows, the new rows and k.
def nearest(x, new, k):
    distances = np.square(new[["a", "b"]].to_numpy()[:, None] - x[["a", "b"]].to_numpy()).sum(2)
    return x["y"].to_numpy()[distances.argsort(axis=1)[:, :k]].mean(axis=1)


def line(x, new):
    rows, new_rows = (np.column_stack([np.ones(len(t)), t["a"], t["b"]]) for t in (x, new))
    return new_rows @ np.linalg.lstsq(rows, x["y"])[0]


def scaled(learner):
    def run(x, new, k):
        mean, sd = x[["a", "b"]].mean(), x[["a", "b"]].std()
        x, new = (t.assign(**((t[["a", "b"]] - mean) / sd)) for t in (x, new))
        return learner(x, new, k)

    return run


def tuned(learner):
    def run(x, new, _):
        def error(k):
            return np.mean([np.mean((learner(*f, k) - f[1]["y"]) ** 2) for f in folds(x, INNER)])

        return learner(x, new, min(KS, key=error))

    return run


def averaged(learner):
    return lambda x, new, k: (learner(x, new, k) + line(x, new)) / 2


WRAPPERS = {
    "steps": (lambda inner: Pipeline({"scale": SCALE}, inner), scaled),
    "tuning": (lambda inner: Tuned(inner, rt.setup_GridSearch(INNER)), tuned),
    "average": (lambda inner: Average([inner, rt.setup_GLM()]), averaged),
}


def resampled(learner, x, **arguments):
    run = {"groups": "patient", "outer_resampling_config": OUTER, "verbosity": 0} | arguments
    return rt.train(x, hyperparameters=learner, **run)


@pytest.mark.parametrize("order", list(permutations(WRAPPERS)), ids="-".join)
def test_each_order_gives_what_its_parts_give_by_hand(order):
    x = visits()
    learner = rt.setup_KNN(k=rt.tune_over(*KS), kernel="rectangular", scale=False)
    by_hand = nearest
    for name in order:
        learner, by_hand = WRAPPERS[name][0](learner), WRAPPERS[name][1](by_hand)
    mod = resampled(learner, x)
    for predicted, fold in zip(mod.predicted_test, folds(x, OUTER), strict=True):
        assert_allclose(predicted, by_hand(*fold, None), rtol=1e-9)


def test_train_finds_a_tune_over_at_any_depth():
    knn = rt.setup_KNN(k=rt.tune_over(*KS), kernel="rectangular", scale=False)
    learner = Average([Pipeline({"scale": SCALE}, knn), rt.setup_GLM()])
    mod = resampled(learner, x := visits(), tuner_config=rt.setup_GridSearch(INNER))
    assert list(mod.models[0].tuner.best_hyperparameters) == ["learners_0_k"]
    expected = tuned(averaged(scaled(nearest)))(*folds(x, OUTER)[0], None)
    assert_allclose(mod.predicted_test[0], expected, rtol=1e-9)


def test_two_scaled_pipelines_leave_each_others_rows_alone():
    both = Average([Pipeline({"scale": SCALE}, rt.setup_GLM())] * 2)
    mod = resampled(both, x := visits())
    for predicted, fold in zip(mod.predicted_test, folds(x, OUTER), strict=True):
        assert_allclose(predicted, line(*fold), rtol=1e-9)


def test_a_member_that_searches_for_itself_is_tuned_on_its_own():
    learner = Average([rt.setup_LightGBM(learning_rate=0.3, min_data_in_leaf=5), rt.setup_GLM()])
    boosted = resampled(learner, visits()).models[0].model.models[0]
    assert 1 <= boosted.learner.nrounds < 200


def test_an_unfit_member_is_refused_before_any_work():
    x = visits().assign(y=lambda x: pd.qcut(x["y"], 3, ["a", "b", "c"]))
    learner = Average([rt.setup_CART(), Tuned(Pipeline({"cap": CapConfig()}, rt.setup_GLM()))])
    with pytest.raises(rt.DataError, match=r"^GLM takes at most two classes, but the outcome"):
        resampled(learner, x)


def test_out_of_fold_predicts_each_row_without_its_group():
    seen = {}

    class Watcher(Learner):
        def fit(self, cases, context):
            knn = rt.setup_KNN(k=1)
            seen["y"], seen["own"] = cases.outcome.values, knn.fit(cases, context).predict(cases.x)
            seen["apart"] = out_of_fold(knn, cases, context)
            return knn.fit(cases, context)

    # Squares, so that no row lies just between the patients on its two sides.
    x = visits().assign(
        a=lambda x: x["patient"] + x.index**2 / 1e7, b=0.0, y=lambda x: x["patient"]
    )
    rt.train(x, hyperparameters=Watcher(), groups="patient", verbosity=0)
    assert_allclose(seen["own"].values, seen["y"])
    gaps = np.abs(seen["apart"].values - seen["y"])
    assert 1 <= gaps.min() <= gaps.max() <= 4


def test_a_learner_that_predicts_the_wrong_kind_is_told_so():
    from tests.own import QuantileHyperparameters

    class Careless(Hyperparameters):
        estimate, p = QuantileHyperparameters.estimate, 0.5

    with pytest.raises(rt.FitError, match="must give one BinaryPrediction"):
        rt.train(visits().assign(y=lambda x: x["y"] > 0), hyperparameters=Careless(), verbosity=0)
