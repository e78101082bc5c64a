"""`threshold`, against hand calculations and searches of every cut."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn import metrics

import pyrtemis as rt
from pyrtemis.extend import Metric
from tests.composing.risks import FOLDS, AsGiven, cohort, fit, scores


def chosen(x, weights=None, groups=None, **aim):
    threshold = rt.setup_Threshold(**aim)
    return fit(x, AsGiven(), threshold=threshold, weights=weights, groups=groups).threshold


@pytest.mark.parametrize("threshold", [0.2, rt.setup_Threshold()])
def test_every_label_and_metric_follows_it(threshold):
    mod = fit(x := cohort(300), threshold=threshold, outer_resampling_config=FOLDS)
    plain = fit(x, outer_resampling_config=FOLDS)
    assert_array_equal(rt.predict(mod, x), rt.predict(plain, x))
    assert list(plain.threshold) == [0.5] * 3
    for model, cut in zip(mod.models, mod.threshold, strict=True):
        called = model.predicted_prob_test >= cut
        assert_array_equal(model.predicted_test == "yes", called)
        assert model.metrics_test.scores["sensitivity"] == called[model.y_test == "yes"].mean()
    called = rt.predict(mod, x) >= np.mean(list(mod.threshold))
    assert_array_equal(rt.predict_labels(mod, x) == "yes", called)


def test_a_probability_at_the_threshold_is_positive():
    mod = fit(scores([0.29, 0.3], [0, 1]), AsGiven(), threshold=0.3)
    assert mod.metrics_training.scores["accuracy"] == 1


def cost(y, called, sample_weight):
    return -sample_weight @ np.where(y, 3 * ~called, called)


def g_mean(y, called, sample_weight):
    recalls = metrics.recall_score(y, called, average=None, sample_weight=sample_weight)
    return recalls.prod()


def own_metric(true, called, weights):
    return g_mean(true.cat.codes, called.astype(int), weights)


@pytest.mark.parametrize(
    ("aim", "score"),
    [
        ({}, metrics.balanced_accuracy_score),
        ({"metric": "f1"}, metrics.f1_score),
        ({"metric": "accuracy"}, metrics.accuracy_score),
        ({"metric": "mcc"}, metrics.matthews_corrcoef),
        ({"metric": "kappa"}, metrics.cohen_kappa_score),
        ({"metric": Metric.of(own_metric, maximize=True)}, g_mean),
        ({"cost_ratio": 3}, cost),
    ],
)
@pytest.mark.filterwarnings("ignore:.*best Accuracy puts every case in one class")
def test_no_other_cut_does_better(aim, score):
    x = cohort(150)
    p, y = expit(x["a"]).round(2).to_numpy(), (x["y"] == "yes").to_numpy()
    w = np.random.default_rng(0).uniform(0.2, 3, 150)
    best = max(score(y, p >= cut, sample_weight=w) for cut in [*np.unique(p), 1])
    cut = chosen(scores(p, y), w, **aim)
    assert score(y, p >= cut, sample_weight=w) == pytest.approx(best)


def test_a_least_share_allows_for_the_next_case():
    x = scores(np.arange(1, 59) / 100, np.arange(58) % 2)
    # 27 of 29 and a new one make 0.9. So two cases of a class may be on the wrong side.
    assert chosen(x, min_sensitivity=0.9) == pytest.approx(0.055)
    assert chosen(x, min_specificity=0.9) == pytest.approx(0.535)


def test_repeated_rows_of_a_group_count_as_one_case():
    x = scores(np.arange(1, 41) / 100, np.arange(40) % 2)
    visits = x.assign(id=x.index).loc[x.index.repeat(10), ["id", "p", "y"]]
    assert chosen(visits, groups="id", min_sensitivity=0.9) == chosen(x, min_sensitivity=0.9)


@pytest.mark.parametrize("rate", ["sensitivity", "specificity"])
@pytest.mark.parametrize("sites", [[0, 1], [0, 1, 2, 3, 4], [0] * 23 + [1, 2]])
def test_a_few_hospitals_that_are_alike_do_not_count_as_a_few_cases(rate, sites):
    x = scores(np.arange(1, 1001) / 1001, np.arange(1000) % 2)
    x.insert(0, "id", np.resize(sites, 500).repeat(2))
    called = x["p"] >= chosen(x, groups="id", **{f"min_{rate}": 0.8})
    # 0.8 * 501 of 500, as for independent rows.
    assert (called == x["y"])[x["y"] == (rate == "sensitivity")].sum() == 401


def test_hospitals_that_differ_count_by_their_design_effect():
    x = scores(np.arange(1, 81) / 100, np.arange(80) % 2)
    x.insert(0, "id", x.index // 16)
    # Five hospitals of 8 cases in rank order have mean squares of 1280 between and 6 within. So the
    # correlation is 0.964, the 40 cases are worth 5.16, and 0.7 * 6.16 / 5.16 of them are needed.
    assert (x["p"] >= chosen(x, groups="id", min_sensitivity=0.7))[x["y"]].sum() == 34


def test_too_few_cases_for_the_share_are_all_kept_with_a_warning():
    x = scores(np.arange(1, 17) / 100, np.arange(16) % 2)
    with pytest.warns(rt.FitWarning, match="takes at least 9 independent training cases"):
        assert chosen(x, min_sensitivity=0.9) == pytest.approx(0.015)


def test_a_cut_that_calls_every_case_positive_says_so():
    x = scores([0] * 30 + [1] * 10, [0] * 25 + [1] * 15)
    with pytest.warns(rt.FitWarning, match="puts every case in one class"):
        assert chosen(x, min_sensitivity=0.9) == 0


@pytest.mark.filterwarnings("ignore:.*in one class")
def test_the_sensitivity_holds_on_new_rows():
    new, threshold = cohort(5000, 99), rt.setup_Threshold(min_sensitivity=0.9)
    fits = (fit(cohort(200, seed), threshold=threshold, dat_test=new) for seed in range(40))
    assert 0.89 < np.mean([mod.metrics_test.scores["sensitivity"] for mod in fits]) < 0.94


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rt.setup_Threshold(metric="f1", cost_ratio=2), "Keep one"),
        (lambda: rt.setup_Threshold(metric="auc"), "metric must be one of"),
        (lambda: rt.setup_Threshold(min_sensitivity=90), "min_sensitivity must be a number"),
        (lambda: fit(cohort(50), threshold=20), "threshold must be a number between 0 and 1"),
    ],
)
def test_a_bad_aim_is_refused(call, message):
    with pytest.raises(rt.ConfigError, match=message):
        call()
