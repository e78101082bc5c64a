"""Cox's model, against R's survival package."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from pyrtemis.data.columns import Field
from pyrtemis.linear.penalized_cox import HeldOutCox
from pyrtemis.linear.risk_sets import RiskSets
from pyrtemis.metrics.concordance import concordance
from pyrtemis.outcomes.follow_up import FollowUp
from pyrtemis.outcomes.survival import SurvivalOutcome
from tests.learners.fitting import fit, planted_survival
from tests.parity.live import need_r, recorded_now
from tests.recorded import each_case, floats, table

FEATURES = ["age", "months", "dose", "smoker", "north", "ward"]
COX = rt.setup_Cox()


def check_against_r(case, rows):
    given = {name: case[name] for name in ("weights", "groups") if case[name]}
    strata = [case["strata"]] if case["strata"] else []
    x = rows[[*FEATURES, *strata, *given.values(), case["time"], "died"]]
    learner = rt.setup_Cox(strata=case["strata"] or None)
    mod = fit(x, learner, followup=case["time"], **given)
    known = ~np.isnan(coefficients := floats(case["coefficients"]))
    assert_allclose(rt.coef(mod), coefficients, 1e-6, 1e-9)
    assert_allclose(rt.summary(mod)["Std. Error"], floats(case["errors"])[known], 1e-6)
    assert_allclose(rt.summary(mod)["Pr(>|z|)"], floats(case["p"])[known], 1e-6, 1e-9)
    own = mod.model.fit
    assert_allclose([own.null_log_likelihood, own.log_likelihood], case["log_likelihood"], 1e-9)
    assert_allclose(rt.predict(mod, x[:5]), case["scores"], 1e-6, 1e-8)
    assert_allclose(rt.predict(mod, x[:5], times=case["times"]), case["risks"], 1e-6)
    assert own.concordance == pytest.approx(case["concordance"], abs=1e-9)
    if case["zph"]:
        assert_allclose(mod.model.proportional_hazards, case["zph"], 1e-6, 1e-8)
    training = mod.samples["training"]
    y, weights = training.y, training.truth.weights
    c, parts = concordance(y.follow_up, training.prediction.scores, weights)
    parts = np.bincount(training.truth.groups, parts) if case["groups"] else parts
    assert_allclose([c, np.linalg.norm(parts)], case["overall"], 1e-6)
    life = y.follow_up.table(weights)
    assert_allclose(1 - life.survival[life.reached(np.array(case["times"]))], case["kaplan_meier"])


@each_case("base_r/survival")
def test_matches_r(case):
    check_against_r(case, table("survival"))


def test_matches_r_on_a_fresh_table(tmp_path):
    need_r("survival")
    cases, rows = recorded_now("survival", tmp_path)
    for case in cases:
        check_against_r(case, rows)


@each_case("base_r/survival_glmnet")
def test_the_elastic_net_matches_glmnet(case):
    x = table("survival")[["age", "dose", "smoker", "north", "ward", "sampled", "tied", "died"]]
    learner = rt.setup_GLMNET(alpha=case["alpha"], lambda_=0.04)
    mod = fit(x, learner, followup="tied", weights="sampled")
    assert_allclose(rt.coef(mod), case["coefficients"], atol=1e-6)
    assert_allclose(rt.predict(mod, x[:5], times=case["times"]), case["risks"], atol=1e-6)


def test_with_no_penalty_the_elastic_net_is_cox_s_model():
    x = planted_survival()
    free, cox = (fit(x, each, followup="days") for each in (rt.setup_GLMNET(lambda_=0), COX))
    assert_allclose(rt.coef(free), rt.coef(cox), atol=1e-6)


@pytest.mark.parametrize("folds", [rt.setup_KFold(n_resamples=5), rt.setup_LOOCV()], ids=["5", "n"])
def test_the_search_for_lambda_keeps_the_signal_and_drops_the_noise(folds):
    x = planted_survival(80)[["signal", "days", "y"]]
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 30))).add_prefix("noise")
    tuner = rt.setup_GridSearch(folds)
    slopes = rt.coef(fit(noise.join(x), rt.setup_GLMNET(), followup="days", tuner_config=tuner))
    assert slopes["signal"] > 0.4
    assert np.count_nonzero(slopes) < 6


def test_a_held_out_case_is_judged_against_the_training_rows_at_risk():
    """Its times lie before, at, between and after theirs, which are tied and weighted."""
    rng = np.random.default_rng(0)
    times, seen = np.array([2, 2, 2, 4, 6, 6, 8.0]), np.array([1, 0, 1, 0, 1, 1, 0], bool)
    weights, scores, own = rng.random(7), rng.normal(size=7), rng.normal(size=9)
    y = SurvivalOutcome(Field("y"), np.ones(9), np.arange(1.0, 10), Field("y"), ("0", "1"), "t", 9)

    def added(scores, own):
        def at_risk(time):
            return (weights * np.exp(scores))[times >= time].sum()

        steps = weights * seen / [at_risk(time) for time in times]
        hazards = np.array([steps[times <= time].sum() for time in y.time])
        odds = np.array([at_risk(time) for time in y.time]) / (np.exp(own) * weights.mean())
        return 2 * (np.log1p(odds) + np.exp(own) * hazards)

    expected = added(scores, own) - added(0 * scores, 0 * own)
    sets = RiskSets.of(follow_up := FollowUp.of(times, seen), weights)
    held_out = HeldOutCox(follow_up, sets, y, np.full(9, 1 / 9))
    assert_allclose(held_out.losses(own[None, None], scores[None, sets.order])[0], expected)


def test_whole_weights_count_as_copies_of_censored_rows():
    x = planted_survival()
    weights = np.where(x["y"], 1, 2 + x.index % 2)
    copied = fit(x.loc[x.index.repeat(weights)], COX, followup="days")
    assert_allclose(rt.summary(fit(x, COX, followup="days", weights=weights)), rt.summary(copied))


def test_times_that_differ_by_rounding_are_tied():
    x = planted_survival().assign(days=lambda x: np.ceil(x["days"] / 50))
    noisy = x.assign(days=(x["days"] * 0.1 + 0.1 * x.index) - 0.1 * x.index)
    assert noisy["days"].nunique() > x["days"].nunique()
    first, second = (fit(each, COX, followup="days") for each in (x, noisy))
    assert_allclose(rt.coef(second), rt.coef(first))
    assert second.metrics_training.scores == first.metrics_training.scores


@pytest.mark.parametrize(("shift", "unit"), [(1.7e9, 1), (0, 1e-9), (0, 1e9)])
def test_the_origin_and_unit_of_a_feature_change_no_risk(shift, unit):
    x = planted_survival()
    moved = x.assign(signal=x["signal"] * unit + shift)
    first, second = (fit(each, COX, followup="days", horizon=300) for each in (x, moved))
    assert_allclose(rt.predict(second, moved), rt.predict(first, x), rtol=1e-5)


def test_a_level_with_no_event_is_named():
    x = planted_survival()
    x.loc[x.index[~x["y"]][:12], "ward"] = "rest"
    with pytest.warns(rt.SeparationWarning, match="separated by wardrest,"):
        mod = fit(x, COX, followup="days", horizon=300)
    assert rt.predict(mod, x)[x["ward"] == "rest"].max() < 1e-4


def test_with_no_varying_feature_the_curve_is_nelson_and_aalen_s():
    x = pd.DataFrame({"one": 1.0, "days": [1, 2, 3, 4], "y": [1, 0, 1, 0]})
    mod = fit(x, COX, followup="days")
    hazards = [0, 1 / 4, 1 / 4 + 1 / 2]
    assert_allclose(rt.predict(mod, x[:1], times=[0.5, 2, 4]), [-np.expm1(-np.array(hazards))])


def test_strata_go_around_the_steps_and_an_unseen_one_is_an_average():
    x = planted_survival()
    steps = {"treatment_config": rt.setup_Treatments(), "decomposition_config": rt.setup_PCA(k=2)}
    mod = fit(x, rt.setup_Cox(strata="ward"), followup="days", horizon=300, **steps)
    assert list(rt.coef(mod).index) == ["PC1", "PC2"]
    one = x.iloc[[0, 0, 0]].assign(ward=["icu", "med", "surg"])
    with pytest.warns(rt.UnseenLevelWarning, match="burns"):
        [unseen] = rt.predict(mod, one[:1].assign(ward="burns"))
    assert rt.predict(mod, one).min() < unseen < rt.predict(mod, one).max()
    with pytest.raises(rt.DataError, match="strata 'ward' are missing in 1 row"):
        fit(x.assign(ward=x["ward"].mask(x.index == 3)), mod.hyperparameters, followup="days")


def test_review_finds_an_effect_that_fades():
    x = planted_survival(800)
    assert "NON_PROPORTIONAL_HAZARDS" not in set(review_codes(x))
    rng = np.random.default_rng(0)
    days = np.where(x["flag"], 100 * rng.weibull(0.5, len(x)), 100 * rng.weibull(2, len(x)))
    found = review_codes(x.assign(days=days, y=True))
    assert "'flag' (p = " in found["NON_PROPORTIONAL_HAZARDS"]


def review_codes(x):
    findings = rt.review(fit(x, COX, followup="days")).findings
    return dict(zip(findings["code"], findings["message"], strict=True))


def test_a_score_is_0_at_the_mean_of_an_ordered_factor_s_contrasts():
    """As in R, where only columns of -1, 0 and 1 are left as they are."""
    x = planted_survival()[["signal", "ward", "days", "y"]]
    x["ward"] = pd.Categorical(x["ward"], ordered=True)
    assert rt.predict(fit(x, COX, followup="days"), x).mean() == pytest.approx(0, abs=1e-12)


def test_the_order_of_a_factor_s_levels_changes_no_resampled_result():
    x = planted_survival()[["signal", "ward", "days", "y"]]
    x.loc[x.index[x["y"]][:4], "ward"] = "burns"
    run = {"followup": "days", "outer_resampling_config": rt.setup_KFold(seed=1)}
    levels = sorted(set(x["ward"]))
    rare_first, rare_last = (
        rt.performance(fit(x.assign(ward=pd.Categorical(x["ward"], order)), COX, **run))
        for order in (levels, levels[::-1])
    )
    assert_allclose(rare_first, rare_last, 1e-6)


def test_strata_that_are_also_the_groups_are_refused_for_that_reason():
    with pytest.raises(rt.DataError, match=r"'ward', which is no feature.*add a copy"):
        fit(planted_survival(), rt.setup_Cox(strata="ward"), followup="days", groups="ward")
