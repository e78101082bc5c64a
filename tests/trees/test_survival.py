"""Survival forests, against ranger and against plain calculations."""

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.benchmarks.harness import peak_megabytes
from tests.explaining.sums import added_up
from tests.learners.fitting import fit, planted, planted_survival
from tests.recorded import each_case, table

WHOLE = {"num_trees": 1, "replace": False, "sample_fraction": 1}


def forest(x, horizon=None, n_threads=1, given=(), **options):
    learner = rt.setup_Ranger(**{"num_trees": 50} | options)
    return fit(x, learner, n_threads=n_threads, followup="days", horizon=horizon, **dict(given))


@each_case("rtemis/ranger_survival")
def test_a_survival_forest_follows_ranger(case):
    """The forests differ in the variance of the log-rank test, and in their leaves' estimator."""
    d = table("survival")
    x = d[["age", "dose", "smoker", "north", "ward"]].assign(days=d[case["time"]], y=d["died"])
    new = x[2::3]
    options = {"num_trees": 2000, "min_bucket": case["min_bucket"], "importance": "permutation"}
    mod = forest(x.drop(new.index), given={"dat_test": new}, **options)
    assert mod.metrics_test.scores["c_index"] == pytest.approx(case["c_index"], abs=0.02)
    assert mod.model.oob_error == pytest.approx(case["oob_error"], abs=0.02)
    assert np.corrcoef(rt.predict(mod, new, times=[15])[15], case["risks"])[0, 1] > 0.9
    assert_allclose(mod.varimp, case["importance"], atol=0.01)


def best_cut(x):
    """The log-rank statistic, from its table at each event time, over its permutation variance."""

    def score(is_left):
        excess = 0
        for day in x["days"][x["y"]].unique():
            at_risk, events = x["days"] >= day, x["y"] & (x["days"] == day)
            excess += events[is_left].sum() - events.sum() * at_risk[is_left].sum() / at_risk.sum()
        return excess**2 / is_left.sum() / (~is_left).sum()

    return max(np.unique(x["signal"])[:-1], key=lambda cut: score(x["signal"] <= cut))


def test_each_node_takes_the_best_cut_by_its_own_log_rank_test():
    x = planted_survival(60)[["signal", "days", "y"]].assign(days=lambda x: x["days"] // 80)
    x["signal"] = (2 * x["signal"]).round(1) // 0.5
    halves = [half for _, half in x.groupby(x["signal"] > best_cut(x))]
    cuts = sorted(map(best_cut, [x, *halves]))
    thresholds = forest(x, max_depth=2, min_bucket=1, **WHOLE).model.trees.thresholds.values
    assert [x["signal"][x["signal"] < each].max() for each in thresholds] == cuts


def test_a_leaf_gives_its_own_curve_and_then_follows_that_of_all_rows():
    x = pd.DataFrame(
        {"arm": [0] * 4 + [1] * 4, "days": [1, 2, 2, 3, 2, 5, 6, 8], "y": [1, 1, 0, 0, 0, 1, 1, 0]}
    )
    mod = forest(x, **WHOLE)
    # Of all rows, the hazards are 1/8, 1/7, 1/3 and 1/2, on days 1, 2, 5 and 6.
    expected = 1 / 8 + 3 * (1 / 8 + 1 / 7)
    ratio = 2.5 / (expected + 0.5)
    assert_allclose(rt.predict(mod, x[::4]), np.log([ratio, 2.5 / (4 - expected + 0.5)]))
    assert_allclose(
        rt.predict(mod, x[::4], times=[5, 0.5, 2, 1, 8]),
        [
            [1 - np.exp(-ratio / 3) / 2, 0, 1 / 2, 1 / 4, 1 - np.exp(-ratio * 5 / 6) / 2],
            [1 / 3, 0, 0, 0, 2 / 3],
        ],
    )


def test_the_default_learner_is_near_the_true_risks_though_most_are_censored():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(2000, 4)), columns=[*"abcd"])
    rates = np.exp(0.8 * x["a"]) / 20
    event, left = rng.exponential(1 / rates), rng.uniform(0, 10, len(x))
    x = x.assign(days=np.minimum(event, left), y=event <= left)
    mod = fit(x[:1500], None, followup="days", horizon=9)
    risks, truth = rt.predict(mod, x[1500:]), -np.expm1(-9 * rates[1500:])
    assert mod.algorithm == "Ranger"
    assert risks.mean() == pytest.approx(truth.mean(), abs=0.03)
    assert np.polyfit(risks, truth, 1)[0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("horizon", [None, 300])
def test_contributions_add_up_to_the_prediction(horizon):
    x = planted_survival().assign(signal=lambda x: x["signal"].mask(x.index % 7 == 0))
    mod = forest(x, horizon)
    explanation = rt.explain(mod, x[:20], verbosity=0)
    assert explanation.estimator == "TreeSHAP"
    assert_allclose(added_up(explanation), rt.predict(mod, x[:20]), atol=1e-12)


@pytest.mark.parametrize("importance", ["impurity", "impurity_corrected", "permutation"])
def test_importance_finds_the_signal_on_any_number_of_threads(importance):
    x = planted_survival(2000)
    one, three = (forest(x, 300, n, importance=importance) for n in (1, 3))
    assert len(one.model.trees.groves) > 1
    assert one.varimp.idxmax() == "signal"
    assert one.varimp.equals(three.varimp)
    assert rt.predict(one, x).equals(rt.predict(three, x))


def test_weights_set_each_rows_share_in_the_risk():
    x = pd.DataFrame({"a": 0.0, "days": [1, 9] * 100, "y": [1, 0] * 100})
    mod = forest(x, 5, given={"weights": 1 + 2.0 * x["y"]})
    assert rt.predict(mod, x[:1]).item() == pytest.approx(0.75, abs=0.02)


def test_levels_are_ordered_by_their_hazard_though_every_row_has_the_event():
    ward = np.arange(120) % 4
    x = pd.DataFrame({"ward": ward.astype(str), "days": 1 + ward % 2 * 9, "y": True})
    for how in "order", "partition":
        mod = forest(x, 5, max_depth=1, respect_unordered_factors=how)
        assert_allclose(rt.predict(mod, x[:4]), [1, 0, 1, 0])


@pytest.mark.parametrize(
    ("n_rows", "options", "least"),
    [(400, {}, 15), (80, {}, 8), (400, {"min_node_size": 5}, 3), (400, {"min_bucket": 2}, 2)],
)
def test_leaves_are_larger_than_rangers_unless_a_size_is_given(n_rows, options, least):
    [grove] = forest(planted_survival(n_rows), **options).model.trees.groves
    assert grove.weights.min() == least


def test_leaves_hold_one_exit_for_each_row_drawn_and_none_out_of_bounds():
    model = forest(planted_survival(), **WHOLE).model
    assert len(model.trees.groves[0].scores.exits) == 240
    with pytest.raises(ValueError, match="out of bounds"):
        attrs.evolve(model, hazards=model.hazards[:9], event_times=model.event_times[:8])


@pytest.mark.parametrize("rule", ["gini", "variance", "extratrees", "maxstat", "C"])
def test_other_split_rules_are_refused_by_name(rule):
    with pytest.raises(rt.ConfigError, match=rule):
        forest(planted_survival(40), splitrule=rule)


def test_options_of_other_outcomes_are_refused():
    with pytest.raises(rt.ConfigError, match="quantreg is for numbers, not survival"):
        forest(planted_survival(40), quantreg=True)
    with pytest.raises(rt.ConfigError, match="'logrank' is not for regression"):
        fit(planted("regression", 40), rt.setup_Ranger(splitrule="logrank"))


def test_risks_at_many_times_take_room_only_for_the_leaves_reached():
    """A table of all 2,000 leaves at these times would take 8 MB."""
    mod, times = forest(x := planted_survival(3000), num_trees=14), np.arange(1, 501)
    rt.predict(mod, x[:1], times=times)
    assert peak_megabytes(lambda: rt.predict(mod, x[:1], times=times)) < 1
