"""Boosting: its steps by hand, when it stops, and what it can learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import pyrtemis as rt
from pyrtemis.trees import boosting
from tests.explaining.sums import added_up
from tests.learners.fitting import TASKS, fit, planted

TREATED = pd.DataFrame({"treated": [False] * 30 + [True] * 10})


@pytest.fixture
def _every_row_seen(monkeypatch):
    monkeypatch.setattr(boosting, "_LEFT_OUT", 0)


@pytest.mark.usefixtures("_every_row_seen")
def test_each_round_closes_a_fixed_share_of_a_leaf_s_gap():
    """Leaves of 30 and 10 rows, with 10 idle ones, go 3/4 and 1/2 of the way, times the rate."""
    x = TREATED.assign(y=8.0 * TREATED["treated"])
    mod = fit(x, rt.setup_BoostedTrees(force_nrounds=3, learning_rate=0.5))
    expected = [2 * (1 - 3 / 8) ** 3, 8 - 6 * (1 - 1 / 4) ** 3]
    assert_allclose(rt.predict(mod, x.iloc[[0, -1]]), expected)


@pytest.mark.usefixtures("_every_row_seen")
def test_a_round_takes_newton_s_step_in_the_log_odds():
    x = TREATED.assign(y=TREATED["treated"])
    mod = fit(x, rt.setup_BoostedTrees(force_nrounds=1, learning_rate=1))
    steps = np.array([-30 / 4, 10 * 3 / 4]) / (np.array([30, 10]) * 3 / 16 + 10 / 4)
    assert_allclose(rt.predict(mod, x.iloc[[0, -1]]), expit(logit(1 / 4) + steps))


def test_it_learns_an_interaction_that_no_feature_shows_alone():
    x = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (900, 4)), columns=[*"abcd"])
    x["y"] = x["a"] * x["b"]
    mod = fit(x[:600], rt.setup_BoostedTrees(), dat_test=x[600:])
    assert mod.metrics_test.scores["rsq"] > 0.95
    assert rt.get_varimp(mod)[["a", "b"]].sum() > 0.9


@pytest.mark.usefixtures("_every_row_seen")
def test_without_random_cuts_one_split_finds_a_step_exactly():
    """As above, but only one of 39 cuts parts the 30 rows from the 10."""
    x = pd.DataFrame({"dose": np.arange(40.0), "y": 8.0 * TREATED["treated"]})
    stump = rt.setup_BoostedTrees(force_nrounds=1, learning_rate=1, max_depth=1, random_cuts=False)
    assert_allclose(rt.predict(fit(x, stump), x), np.repeat([2 / 4, 8 - 6 / 2], [30, 10]))


def test_it_does_not_go_on_to_learn_the_noise_of_each_patient():
    patients = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 5)), columns=[*"abcdy"])
    x = patients.loc[patients.index.repeat(5)].reset_index(names="id")
    by_patient = fit(x, rt.setup_BoostedTrees(), groups="id").model.nrounds
    assert by_patient < 50 < fit(x.drop(columns="id"), rt.setup_BoostedTrees()).model.nrounds


def test_weights_decide_between_rows_that_disagree():
    x = planted("regression", 150)
    both = pd.concat([x, x.assign(y=-x["y"])], ignore_index=True)
    mod = fit(both, rt.setup_BoostedTrees(), weights=np.repeat([1, 0.02], 150))
    assert rt.predict(mod, x).corr(x["y"]) > 0.85


@pytest.mark.parametrize("task", TASKS)
def test_with_gaps_it_predicts_is_saved_and_explains_itself(task, tmp_path):
    x, new = (planted(task, seed=seed) for seed in (0, 1))
    x, new = (rows.assign(signal=rows["signal"].mask(rows.index % 20 == 0)) for rows in (x, new))
    mod = fit(x, rt.setup_BoostedTrees(), dat_test=new)
    assert mod.metrics_test.scores[mod.outcome.reported_metric] > 0.7
    rt.save(mod, tmp_path / "boosted", rows=False)
    predicted = rt.predict(mod, new)
    assert rt.predict(rt.load(tmp_path / "boosted"), new).equals(predicted)
    assert_allclose(added_up(rt.explain(mod, new[:5], x)), predicted[:5])
