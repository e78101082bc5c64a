"""New groups that are followed side by side share errors in two ways: by group, and by time."""

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis.metrics.intervals import two_way
from tests.benchmarks.drift_rates import p_value

N_STORES, N_WEEKS = 30, 15
STORE, WEEK = np.divmod(np.arange(N_STORES * N_WEEKS), N_WEEKS)


def panel(y, a=0.0):
    return pd.DataFrame({"store": STORE + N_STORES, "week": WEEK + N_WEEKS, "a": a, "y": y})


def model(y, a):
    earlier = panel(y, a).assign(store=STORE, week=WEEK)
    run = {"groups": "store", "order_by": "week", "verbosity": 0}
    return rt.train(earlier, hyperparameters=rt.setup_GLM(), **run)


def constant(value):
    """`a` says nothing of the outcome, whose mean is `value`."""
    return model(value + np.where(STORE % 2, 1.0, -1.0), WEEK * 1.0)


def shocks(rng, by_store, by_week):
    stores, weeks = (rng.uniform(-1, 1, n) for n in (N_STORES, N_WEEKS))
    return by_store * stores[STORE] + by_week * weeks[WEEK] + rng.uniform(-1, 1, len(STORE))


def test_the_two_ways_add_up_less_what_both_count():
    by_group, by_period, by_both = (-3, 5), (-5, 1), (-3, 2)
    # Below: 9 + 25 - 9. Above, 25 + 1 - 4 would be less than by group alone.
    assert two_way(0, np.array([by_group, by_period, by_both])).tolist() == [-5, 5]
    assert two_way(1, np.array([(-11, 14), (-12, 6), (-11, 6)])).tolist() == [-12, 14]
    assert two_way(0, np.array([(-4, 4), (np.nan, np.nan), (-1, 1)])).tolist() == [-4, 4]
    assert np.isnan(two_way(0, np.array([(np.nan, np.nan), (-4, 4), (-1, 1)]))).all()


@pytest.mark.parametrize(("by_store", "by_week"), [(0, 0), (1, 0), (0, 1), (1, 0.7)])
def test_an_interval_covers_whichever_way_errors_are_shared(by_store, by_week):
    """Each outcome is 5 on average, and over 0, so a prediction of 0 has an MAE of 5."""
    rng, mod = np.random.default_rng(0), constant(0)
    tested = (rt.evaluate(mod, panel(5 + shocks(rng, by_store, by_week))) for _ in range(200))
    estimates, lower, upper, _ = np.transpose([rt.performance(m, "mae").iloc[0] for m in tested])
    assert ((lower < 5) & (upper > 5)).mean() > 0.9
    assert np.median(upper - lower) / (3.92 * estimates.std()) < 1.5


def test_weeks_that_favour_one_of_two_equal_models_tell_them_apart_seldom():
    rng, models = np.random.default_rng(0), {"low": constant(-1), "high": constant(1)}
    p_values = [p_value(models, panel(shocks(rng, 0.5, 1))) for _ in range(200)]
    assert np.mean(np.less(p_values, 0.05)) < 0.1


def test_review_report_and_the_calibration_band_go_both_ways(tmp_path):
    rng = np.random.default_rng(0)
    (earlier, a), luck = rng.normal(size=(2, len(STORE))), rng.logistic(size=len(STORE))
    mod, y = model(luck < earlier, earlier), luck < a + 3 * (WEEK % 2 - 0.5)
    tested = rt.evaluate(mod, panel(y, a))
    with pytest.warns(rt.PyrtemisWarning, match="week"):
        by_store = rt.evaluate(mod, panel(y, a).drop(columns="week"))

    def band(each):
        [drawn] = rt.plot_calibration(each).collections
        x, y = drawn.get_paths()[0].vertices.T
        return np.ptp(y[x == x[np.abs(x - 0.5).argmin()]])

    assert band(tested) > 1.5 * band(by_store)
    assert rt.review(tested).baseline["method"].str.endswith("by group and period").all()
    rt.report(tested, path := tmp_path / "study.html")
    assert "what cases share by store, and by period" in path.read_text("utf-8")
