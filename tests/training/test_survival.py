"""Survival as an outcome: how it is read, what is refused, and what the audit sees."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.learners.fitting import fit, planted_survival

COX = rt.setup_Cox()
FOLDS = rt.setup_KFold(n_resamples=4, seed=1)


def followed(x, learner=COX, **options):
    return fit(x, learner, **{"followup": "days", "horizon": 300} | options)


@pytest.mark.parametrize(
    ("censored", "event", "named"),
    [
        (0, 1, None),
        (1, 2, None),
        (0.0, 1.0, None),
        ("alive", "dead", None),
        ("No", "Yes", None),
        ("censored", "transplant", None),
        ("N", "Y", None),
        ("survived", "died", "died"),
        (1, 0, 0),
        (9, 3, 3),
    ],
)
def test_any_coding_of_the_event_gives_the_same_model(censored, event, named, tmp_path):
    x = planted_survival()
    coded = x.assign(y=np.where(x["y"], event, censored))
    coded[150:].to_csv(tmp_path / "test.csv", index=False)
    mod = followed(coded[:150], positive_class=named, dat_test=tmp_path / "test.csv")
    expected = followed(x[:150], dat_test=x[150:])
    assert mod.metrics_test.scores == pytest.approx(expected.metrics_test.scores)
    assert mod.y_training.equals(x[["days", "y"]][:150])
    again = rt.evaluate(mod, tmp_path / "test.csv")
    assert again.metrics_test.scores == mod.metrics_test.scores


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"days": lambda x: x["days"].mask(x.index == 3, -1)}, {}, "'days' is negative in 1 row"),
        (
            {"days": lambda x: x["days"].mask(x.index == 3)},
            {},
            "'days' is missing or infinite in 1",
        ),
        ({"days": lambda x: x["day"]}, {}, "not numbers. Give the length of each row's follow-up"),
        ({"y": False}, {}, "never 'TRUE', so no event was seen"),
        ({"y": lambda x: x.index % 3}, {}, "Competing risks are not supported"),
        ({"y": lambda x: np.where(x["y"], "died", "survived")}, {}, "positive_class='died'"),
        ({"y": lambda x: np.where(x["y"], "Event", "No event")}, {}, "which value of 'y' is the"),
        ({"y": lambda x: np.where(x["y"], "relapse", "remission")}, {}, "class='relapse'"),
        ({"y": lambda x: np.where(x["y"], "broke", "working")}, {}, "which value of 'y' is the"),
        ({"y": lambda x: np.where(x["y"], 3, 9)}, {}, "which value of 'y' is the event"),
        ({}, {"horizon": 5000}, "horizon reaches 5000, but the longest follow-up in 'days' is"),
        ({}, {"horizon": 0.5}, "the first event in 'days' is at 1"),
        ({}, {"followup": ["start", "stop"]}, "time-varying features, are not supported"),
        ({}, {"followup": None}, "horizon is for survival"),
        ({}, {"followup": None, "horizon": None}, "Name the column of times"),
        ({}, {"followup": "y"}, "cannot also hold groups, times, weights or the follow-up"),
        ({}, {"order_by": "days"}, "part of the outcome"),
        ({}, {"exposure": "signal"}, "exposure is for counts"),
        ({}, {"threshold": 0.3}, "holds times to an event. Leave it out.$"),
        ({}, {"calibration_config": rt.setup_Calibration()}, "an event. Leave it out.$"),
        ({}, {"learner": rt.setup_SuperLearner(), "horizon": None}, "Give train.. a horizon"),
    ],
)
def test_is_refused_with_the_cause(change, options, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        followed(planted_survival().assign(**change), **options)


def test_predicts_at_any_times_within_the_follow_up():
    x = planted_survival()
    mod = followed(x, outer_resampling_config=FOLDS)
    risks = rt.predict(mod, x[:3], times=[300, 0, 30.5])
    assert list(risks.columns) == [300, 0, 30.5]
    assert_allclose(risks[300], rt.predict(mod, x[:3]))
    assert (risks[0] == 0).all()
    each = rt.predict(mod, x[:3], times=[300, 0, 30.5], type="metrics")
    assert_allclose(np.mean(list(each["predictions"]), axis=0), risks)
    assert_allclose(np.std(list(each["predictions"]), axis=0, ddof=1), each["sd"])
    with pytest.raises(rt.DataError, match="times reaches 5000, but the longest follow-up"):
        rt.predict(mod, x, times=5000)
    with pytest.raises(rt.ConfigError, match="times is for survival"):
        rt.predict(fit(x, rt.setup_GLM()), x, times=5)


def test_with_no_horizon_only_concordance_is_reported():
    x = planted_survival()
    scored, risked = (followed(x, horizon=h, outer_resampling_config=FOLDS) for h in (None, 300))
    c_index = risked.metrics_test.mean_metrics["c_index"]
    assert dict(scored.metrics_test.mean_metrics) == {"c_index": pytest.approx(c_index)}
    assert list(scored.out_of_fold.columns) == ["resample", "followup", "true", "predicted"]
    with pytest.raises(rt.ConfigError, match=r"has no metric 'auc'. Choose from 'c_index'"):
        rt.performance(scored, "auc")
    with pytest.raises(rt.DataError, match="outcomes differ"):
        rt.compare({"a": scored, "b": risked})


def test_folds_share_the_events_evenly():
    x = planted_survival().assign(y=lambda x: x["y"] & (x.index % 8 == 0))
    tests = followed(x[["signal", "days", "y"]], outer_resampling_config=FOLDS).y_test
    assert np.ptp([test["y"].sum() for test in tests]) <= 1


def test_selection_ranks_by_the_hazard_and_not_by_the_censoring():
    x = planted_survival(600)[["signal", "days", "y"]]
    x.insert(0, "late_entry", np.random.default_rng(1).random(len(x)) < 0.5)
    cut = x["late_entry"] & (x["days"] > 10)
    x = x.assign(days=x["days"].mask(cut, 10), y=x["y"] & ~cut)
    mod = followed(x, selection_config=rt.setup_FeatureSelection(k=1))
    assert list(mod.selection.selected) == ["signal"]


@pytest.mark.parametrize(
    "column", [lambda x: x["days"] / 30.4, lambda x: np.where(x["y"], "heart", "none")]
)
@pytest.mark.filterwarnings("ignore::pyrtemis.FitWarning")
def test_the_audit_sees_either_part_of_the_outcome_in_a_feature(column):
    x = planted_survival()
    x.insert(0, "late", column(x))
    findings = rt.review(followed(x, outer_resampling_config=FOLDS)).findings
    assert "'late'" in findings.set_index("code").loc["LEAK_OUTCOME_PROXY", "message"]


@pytest.mark.parametrize("drifts", [False, True])
def test_the_audit_tells_a_drifting_hazard_from_the_end_of_the_study(drifts):
    rng, x = np.random.default_rng(0), planted_survival(1500)[["signal", "day"]]
    entered = (x["day"] - pd.Timestamp("2024-01-01")).dt.days
    event = rng.exponential(100 / np.exp(x["signal"] / 2 + 1.5 * drifts * np.sin(entered / 12)))
    x = x.assign(days=np.minimum(event, 370 - entered), y=event < 370 - entered)
    codes = rt.review(followed(x, horizon=100, outer_resampling_config=FOLDS)).findings["code"]
    assert list(codes[codes.str.startswith("LEAK")]) == ["LEAK_TIME"] * drifts


def test_review_finds_risks_that_are_too_low_elsewhere():
    x, new = planted_survival(5000), planted_survival(600, seed=1)
    mod = followed(x, horizon=60)
    same, faster = (rt.evaluate(mod, new.assign(days=new["days"] / k)) for k in (1, 3))
    assert not rt.review(same).findings["code"].str.startswith("CALIBRATION").any()
    assert "CALIBRATION_IN_THE_LARGE" in set(rt.review(faster).findings["code"])


def test_the_verbs_that_rerun_a_procedure_take_it():
    x = planted_survival(100)
    run = {"hyperparameters": COX, "followup": "days", "horizon": 300, "verbosity": 0}
    run["execution_config"] = rt.setup_SerialExecution(seed=1)
    checked = rt.validate(x, 10, **run)
    assert 0 < checked.loc["c_index", "optimism"] < 0.1
    test = rt.permutation_test(x, n_permutations=9, outer_resampling_config=FOLDS, **run)
    assert (test.metric, test.p_value) == ("c_index", 0.1)


def test_a_metric_of_ones_own_gets_the_follow_up_and_the_event():
    def mean_risk_of_early_events(true, predicted):
        return predicted[true["y"] & (true["days"] < 50)].mean()

    x = planted_survival()
    mod = followed(x[:150], dat_test=x[150:])
    [estimate] = rt.performance(mod, mean_risk_of_early_events)["estimate"]
    assert estimate == pytest.approx(mean_risk_of_early_events(x[150:], rt.predict(mod, x[150:])))


def test_splits_can_be_stratified_by_the_follow_up():
    x, folds = planted_survival(), rt.setup_KFold(n_resamples=3, stratify_var="days", seed=1)
    mod = followed(x, outer_resampling_config=folds)
    assert mod.outer_resampler.held_out(0).tolist() == rt.resample(x, folds).held_out(0).tolist()
