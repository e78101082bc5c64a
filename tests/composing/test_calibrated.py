"""`calibration_config`, and what it shares with `threshold`."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from attrs import evolve
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax

import pyrtemis as rt
from pyrtemis.extend import Calibrated, Learner, Model, MulticlassPrediction, Thresholded, Tuned
from tests.composing.risks import FOLDS, AsGiven, cohort, fit, scores

LOGISTIC, ISOTONIC = rt.setup_Calibration(), rt.setup_Calibration(method="isotonic")
SENSITIVE = rt.setup_Threshold(min_sensitivity=0.9)
BOTH = {"calibration_config": LOGISTIC, "threshold": SENSITIVE}
each_method = pytest.mark.parametrize("method", [LOGISTIC, ISOTONIC], ids=lambda c: c.method)
GRID = pd.DataFrame({"p": np.linspace(0, 1, 101)})


@pytest.mark.parametrize("weighted", [False, True])
def test_logistic_is_a_glm_of_platts_targets_on_the_logit(weighted):
    x = cohort(300)
    p, y = expit(2 * x["a"]), (x["y"] == "yes").to_numpy()
    w = 1 + np.arange(300) % 3 * 2.0 * weighted
    one_case = min(np.average(w[own], weights=w[own]) for own in (y, ~y))
    n_yes, n_no = w[y].sum() / one_case, w[~y].sum() / one_case
    targets, rows = (
        np.where(y, (n_yes + 1) / (n_yes + 2), 1 / (n_no + 2)),
        sm.add_constant(logit(p)),
    )
    expected = sm.GLM(targets, rows, sm.families.Binomial(), var_weights=w).fit().predict(rows)
    mod = fit(scores(p, y), AsGiven(), calibration_config=LOGISTIC, weights=w)
    assert_allclose(mod.predicted_prob_training, expected, atol=1e-6)


def test_hospitals_and_sampling_weights_leave_the_mean_risk_at_the_event_rate():
    x = cohort(3000, intercept=-3.5)
    x = scores(expit(x["a"] + x["b"]), sick := (x["y"] == "yes").to_numpy())
    run = {"learner": AsGiven(), "calibration_config": LOGISTIC}
    by_site = fit(x.assign(id=x.index % 5)[["id", *x]], groups="id", **run)
    assert by_site.predicted_prob_training.sum() == pytest.approx(sick.sum(), abs=0.1)
    kept = sick | (x.index % 20 == 0)
    w = np.where(sick, 1, 20)[kept]
    risks = fit(x[kept], weights=w, **run).predicted_prob_training
    assert w @ risks == pytest.approx(sick.sum(), abs=0.1)


def test_isotonic_joins_the_centres_of_its_steps():
    x = scores([0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9], [0, 0, 1, 0, 1, 0, 1, 1])
    # Half a positive case joins 0.1, and half a negative one 0.9.
    centres, shares = [0.35 / 2.5, 0.5, 2.15 / 2.5], [0.5 / 2.5, 0.5, 2 / 2.5]
    mod = fit(x, AsGiven(), calibration_config=ISOTONIC)
    assert_allclose(rt.predict(mod, GRID), np.interp(GRID["p"], centres, shares))


def test_several_classes_get_one_temperature_and_keep_their_shares():
    class Sharp(Learner, Model):
        def fit(self, cases, context):
            return self

        def predict(self, x):
            return MulticlassPrediction(softmax(1.5 * x.numbers.T, axis=1))

    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 3))
    y = (z + rng.gumbel([0, -1, -3], size=z.shape)).argmax(axis=1)
    doubt = 1 / (np.bincount(y)[y, None] + 2)
    targets = np.where(np.eye(3)[y], 1 - doubt, doubt / 2)

    def logs(b):
        return log_softmax(b[0] * z + [0, *b[1:]], axis=1)

    best = minimize(lambda b: -(targets * logs(b)).sum(), np.ones(3)).x
    x = pd.DataFrame(z, columns=list("abc")).assign(y=pd.Categorical(y))
    mod = fit(x, Sharp(), calibration_config=LOGISTIC)
    assert_allclose(mod.predicted_prob_training, np.exp(logs(best)), atol=1e-5)
    assert_allclose(mod.predicted_prob_training.sum(), np.bincount(y), atol=0.2)


@each_method
def test_a_class_weighted_model_gets_its_risks_back(method):
    new = cohort(2000, 1)
    mod = fit(cohort(3000), rt.setup_GLM(ifw=True), calibration_config=method)
    assert np.abs(rt.predict(mod, new) - expit(new["a"] + new["b"] - 2)).mean() < 0.02


def test_so_does_one_of_several_classes():
    x = cohort(900).assign(
        y=lambda x: pd.cut(x["a"] + x.pop("b"), [-9, 0.7, 2, 9], labels=list("uvw"))
    )
    mod = fit(x, rt.setup_KNN(k=40, ifw=True), calibration_config=LOGISTIC)
    shares = x["y"].value_counts(normalize=True, sort=False)
    assert_allclose(mod.predicted_prob_training.mean(), shares, atol=0.02)


@each_method
def test_separated_classes_get_neither_0_nor_1(method):
    mod = fit(scores([0] * 20 + [1] * 3, [0] * 20 + [1] * 3), AsGiven(), calibration_config=method)
    risks = rt.predict(mod, GRID)
    assert risks.is_monotonic_increasing
    assert 0.001 < risks.min() < 0.1 < 0.7 < risks.max() < 0.9


@each_method
def test_a_reversed_ranking_is_flattened_aloud(method):
    x = scores(np.linspace(0.1, 0.9, 80), np.arange(80) < 20)
    with pytest.warns(rt.FitWarning, match="did not mean a higher risk"):
        mod = fit(x, AsGiven(), calibration_config=method)
    assert rt.predict(mod, GRID).is_monotonic_increasing
    assert_allclose(mod.predicted_prob_training, 0.25, atol=0.01)


@each_method
@pytest.mark.filterwarnings("ignore:Out of fold", "ignore:.*in one class")
@pytest.mark.parametrize("n_rows", [100, 103])
def test_a_constant_model_predicts_the_rate_and_keeps_its_sensitivity(method, n_rows):
    x = pd.DataFrame({"a": 1.0, "y": np.arange(n_rows) < 20})
    mod = fit(x, calibration_config=method, threshold=SENSITIVE)
    assert_allclose(mod.predicted_prob_training, 20 / n_rows, atol=0.01)
    assert mod.metrics_training.scores["sensitivity"] == 1


@each_method
def test_a_row_without_a_prediction_stays_without(method):
    mod = fit(cohort(200), calibration_config=method, threshold=0.2)
    with pytest.warns(rt.UnscoredWarning):
        labels = rt.predict_labels(mod, pd.DataFrame({"a": [np.nan, 9], "b": 0}))
    assert labels.isna().tolist() == [True, False]


@each_method
def test_test_rows_change_no_threshold_and_no_calibrator(method):
    x, run = cohort(300), {"calibration_config": method, "threshold": rt.setup_Threshold()}
    outer = rt.setup_Custom({"one": range(200)})
    changed = pd.concat([x[:200], cohort(100, 7, intercept=1)], ignore_index=True)
    models = [fit(t, outer_resampling_config=outer, **run).models[0] for t in (x, changed)]
    singles = [fit(x[:200], dat_test=t[200:], dat_validation=t[200:], **run) for t in (x, changed)]
    for first, second in models, singles:
        assert first.threshold == second.threshold
        assert_array_equal(rt.predict(first, x), rt.predict(second, x))


def test_both_share_five_folds_that_keep_groups_whole_and_skip_weightless_rows():
    seen = []

    class Spy(AsGiven):
        def fit(self, cases, context):
            seen.append(cases.x["row"].values)
            return super().fit(cases, context)

    x = cohort(400)
    x = pd.DataFrame({"id": x.index // 4, "row": x.index, "p": expit(x["a"]), "y": x["y"]})
    fit(x, Spy(), groups="id", weights=1.0 * (x.index >= 40), **BOTH)
    assert sorted(map(len, seen)) == [288] * 5 + [360]
    assert all(
        rows.min() >= 40 and set(np.bincount(rows.astype(int) // 4)) == {0, 4} for rows in seen
    )
    seen.clear()
    fit(x, Spy(), threshold=0.3)
    assert len(seen) == 1


@pytest.mark.parametrize("order", list(permutations([Calibrated, Thresholded, Tuned])))
def test_in_any_order_the_labels_follow_the_threshold(order):
    learner = rt.setup_KNN(k=rt.tune_over(30, 35), ifw=True)
    for wrapper in order:
        learner = wrapper(learner)
    mod, new = fit(cohort(300), learner), cohort(500, 1)
    risks = rt.predict(mod, new)
    assert_array_equal(rt.predict_labels(mod, new) == "yes", risks >= mod.threshold)
    assert mod.threshold < 0.35
    assert risks.mean() == pytest.approx((new["y"] == "yes").mean(), abs=0.05)


@pytest.mark.parametrize(
    ("ifw", "method", "metric"),
    [(False, None, "brier_score"), (True, LOGISTIC, "brier_score"), (True, None, "auc")],
)
def test_a_search_goes_by_the_probabilities(ifw, method, metric):
    knn, x = rt.setup_KNN(k=rt.tune_over(15, 25), ifw=ifw), cohort(150, intercept=0)
    assert fit(x, knn, calibration_config=method, threshold=SENSITIVE).tuner.metric == metric


def test_a_search_over_class_weights_mixes_no_scales():
    for x in (cohort(300, seed) for seed in range(4)):
        mod = fit(x, rt.setup_GLM(ifw=rt.tune_over(True, False)), calibration_config=LOGISTIC)
        rate = (x["y"] == "yes").mean()
        assert mod.predicted_prob_training.mean() == pytest.approx(rate, abs=0.01)


@pytest.mark.parametrize(
    "learner",
    [
        rt.setup_GLM(ifw=rt.tune_over(False, True)),
        rt.setup_LightGBM(num_leaves=rt.tune_over(2, 3), learning_rate=0.5, max_nrounds=10),
        rt.setup_GLMNET(alpha=rt.tune_over(0, 1)),
    ],
    ids=["GLM", "LightGBM", "GLMNET"],
)
def test_a_metric_that_the_caller_names_is_taken_at_the_threshold(learner):
    tuner = rt.setup_GridSearch(FOLDS, metric="specificity")
    mod = fit(
        cohort(600), learner, tuner_config=tuner, threshold=rt.setup_Threshold(min_specificity=0.5)
    )
    assert mod.tuner.tuning_results["specificity"].between(0.4, 0.75).all()


@pytest.mark.parametrize("threshold", [0.2, SENSITIVE, rt.setup_Threshold(metric="f1")])
def test_a_config_file_gives_the_same_model(threshold, tmp_path):
    mod = fit(x := cohort(200), calibration_config=ISOTONIC, threshold=threshold)
    rt.write_config(mod.config, path := tmp_path / "config.json")
    assert rt.read_config(path) == mod.config
    x.to_parquet(table := tmp_path / "x.parquet")
    assert str(rt.train(evolve(rt.read_config(path), dat_training_path=table))) == str(mod)


def test_the_summary_and_the_description_tell_of_both():
    single, resampled = (fit(cohort(300), outer_resampling_config=o, **BOTH) for o in (None, FOLDS))
    assert f"Positive from a probability of {single.threshold:.3g}." in str(single)
    assert f"{min(resampled.threshold):.3g} to {max(resampled.threshold):.3g}" in str(resampled)
    for text in str(single), str(resampled), rt.describe(single, 0), rt.describe(resampled, 0):
        assert "alibrated using logistic regression" in text
        assert "for a sensitivity of at least 0.9" in text


@pytest.mark.parametrize("name", BOTH)
def test_what_cannot_be_done_is_refused_with_the_reason(name):
    x, argument = cohort(200), {name: BOTH[name]}
    with pytest.raises(rt.ConfigError, match=f"has no {name}"):
        rt.parity.compare_with_r(fit(x, **argument), x)
    with pytest.raises(rt.DataError, match=r"holds numbers.*positive_class=1"):
        fit(x.assign(y=x["a"]), **argument)
    with pytest.raises(rt.DataError, match="At most one training group has the class 'yes'"):
        fit(x.assign(b=x.index * (x["y"] == "no")), groups="b", **argument)


@pytest.mark.parametrize("argument", [{"threshold": 0.3}, {"calibration_config": ISOTONIC}])
def test_some_are_for_two_classes_only(argument):
    x = cohort(60).assign(y=list("uvw") * 20)
    with pytest.raises(rt.DataError, match="is for two classes"):
        fit(x, rt.setup_KNN(), **argument)


def test_a_level_that_is_pure_only_within_a_fold_neither_warns_nor_flattens(recwarn):
    x = cohort(200)
    pair = x.groupby("y", observed=True).head(1).index
    mod, without = (fit(t, **BOTH) for t in (x.assign(b=x.index.isin(pair)), x.drop(columns="b")))
    assert mod.calibration.slope == pytest.approx(without.calibration.slope, abs=0.1)
    assert not recwarn.list
