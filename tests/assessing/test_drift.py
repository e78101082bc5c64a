"""Where a score drifts, successive periods are not independent, and intervals take longer ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import pyrtemis as rt
from tests.benchmarks.drift_rates import constant, later, p_value, series

T_OF_3 = 3.182446
"""qt(0.975, 3)"""


def ends(mod, metric):
    return rt.performance(mod, metric).iloc[0][["lower", "upper"]].to_numpy(float)


@pytest.mark.parametrize("rows_a_day", [1, 50])
def test_errors_that_grow_steadily_get_the_t_interval_of_four_periods(rows_a_day):
    """Each has 7 of the 28 days."""
    day = np.arange(28).repeat(rows_a_day)
    new = later(100.0 + day).assign(day=day).sample(frac=1, random_state=0)
    tested = rt.evaluate(constant(0), new)
    margin = T_OF_3 * np.std([103, 110, 117, 124], ddof=1) / 2
    assert_allclose(ends(tested, "mae"), [113.5 - margin, 113.5 + margin], rtol=1e-6)
    reviewed = rt.review(tested).performance.set_index("metric")
    assert_allclose(reviewed.loc["mae", ["lower", "upper"]].astype(float), ends(tested, "mae"))


def test_a_drift_that_favours_one_of_two_equal_models_tells_them_apart_seldom():
    """Fifteen periods, taken as independent, give about 26%."""
    rng, models = np.random.default_rng(0), {"low": constant(-1), "high": constant(1)}
    p_values = [p_value(models, later(series(rng, 200, 0.95))) for _ in range(300)]
    assert np.mean(np.less(p_values, 0.05)) < 0.12


def test_a_lead_that_grows_is_still_a_lead():
    """The baseline's error grows with the cube of time, and the model's is 0."""
    day = np.arange(-60.0, 61)
    y = np.where(day > 0, day**3, day % 3)
    x = pd.DataFrame({"day": day, "a": y, "y": y})
    mod = rt.train(
        x[:61], dat_test=x[61:], order_by="day", hyperparameters=rt.setup_GLM(), verbosity=0
    )
    assert rt.review(mod).baseline.set_index("metric").loc["mae", "outcome"] == "better"


def test_a_drift_in_prevalence_widens_its_own_metric_and_is_still_found():
    rng, n = np.random.default_rng(0), 6000
    a, day = rng.normal(size=2 * n), np.arange(-n, n)
    y = rng.random(2 * n) < expit(a - 1.5 + day.clip(0) / n)
    x = pd.DataFrame({"day": day, "a": a, "y": y})
    by_period = x.assign(day=np.where(day < 0, day, day // 400))
    run = {"hyperparameters": rt.setup_GLM(), "verbosity": 0}
    timed, grouped = (
        rt.train(rows[:n], dat_test=rows[n:], **{declared: "day"}, **run)
        for rows, declared in [(x, "order_by"), (by_period, "groups")]
    )
    assert np.ptp(ends(timed, "oe_ratio")) > 2 * np.ptp(ends(grouped, "oe_ratio"))
    assert_allclose(ends(timed, "auc"), ends(grouped, "auc"))
    assert "CALIBRATION_IN_THE_LARGE" in set(rt.review(timed).findings["code"])
    assert "for the time tested" in str(rt.review(timed))


def test_a_rare_class_is_in_every_sample_that_the_search_for_drift_scores():
    day, seen = np.arange(-600, 600), []
    x = pd.DataFrame({"day": day, "a": day % 7, "y": day % 20 == 5})
    run = {"order_by": "day", "hyperparameters": rt.setup_GLM(), "verbosity": 0}
    mod = rt.train(x[:600], dat_test=x[600:], **run)

    def n_classes(true, _):
        seen.append(true.nunique())
        return 0.0

    rt.performance(mod, [n_classes])
    assert set(seen) == {2}


def test_groups_side_by_side_get_longer_periods_too():
    store, day = np.divmod(np.arange(20 * 28), 28)
    earlier = pd.DataFrame({"store": store, "day": day - 28, "a": day, "y": store % 2 - 0.5})
    run = {"groups": "store", "order_by": "day", "verbosity": 0}
    mod = rt.train(earlier, hyperparameters=rt.setup_GLM(), **run)
    tested = rt.evaluate(mod, earlier.assign(store=store + 20, day=day, y=100.0 + day))
    margin = T_OF_3 * np.std([103, 110, 117, 124], ddof=1) / 2
    assert_allclose(ends(tested, "mae"), [113.5 - margin, 113.5 + margin], rtol=1e-6)
