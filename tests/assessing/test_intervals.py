import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyrtemis as rt
from pyrtemis.metrics import intervals
from tests.assessing import sites
from tests.assessing.coverage import NOISE, OUTCOMES, population, simulate

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")


def reviewed(x, test, **arguments):
    mod = rt.train(x, dat_test=test, hyperparameters=rt.setup_GLM(), verbosity=0, **arguments)
    return rt.review(mod)


@pytest.mark.parametrize("size", [1, 4, 10])
@pytest.mark.parametrize("name", ["Two classes", "10% events", "Three classes", "Skewed numbers"])
def test_each_interval_covers(name, size):
    [(coverage, _)] = simulate(OUTCOMES[name], size, [60], 200)
    assert len(coverage) >= 3
    assert min(coverage.values()) >= 0.9, coverage


@pytest.mark.parametrize("name", ["Two classes", "Numbers"])
def test_noise_is_rarely_called_better(name):
    [(_, better)] = simulate(NOISE[name], 10, [60], 200)
    assert max(better.values()) <= 0.05, better


def test_rs_interval_of_a_mean_square_covers_too_seldom():
    squares = np.random.default_rng(0).laplace(size=(1_000, 60)) ** 2
    theirs = np.array(stats.ttest_1samp(squares, 0, axis=1).confidence_interval()).T
    ours = np.array([intervals.loss_interval(np.sqrt(row), 2, None, 0.95) for row in squares])
    ours, theirs = (((ends[:, 0] < 2) & (ends[:, 1] > 2)).mean() for ends in (ours, theirs))
    assert theirs < 0.9 < ours


def test_many_squares_get_the_t_interval():
    errors = np.random.default_rng(0).normal(size=600)
    expected = stats.ttest_1samp(errors**2, 0).confidence_interval()
    assert intervals.loss_interval(errors, 2, None, 0.95) == pytest.approx(expected)


def test_copies_within_a_group_add_nothing():
    groups = np.repeat(np.arange(40), 5)
    first, second = np.arange(40) < 30, np.arange(40) % 2 == 1
    exact = stats.binomtest(30, 40).proportion_ci()
    assert intervals.proportion_interval(first[groups], groups, 0.95) == pytest.approx(exact)
    p_value = intervals.mcnemar_p(first[groups], second[groups], groups)
    assert p_value == pytest.approx(stats.binomtest(15, 20).pvalue)
    symmetric = np.linspace(-1, 1.4, 40)
    expected = stats.ttest_1samp(symmetric, 0)
    ends, p_value = intervals.mean_test(symmetric[groups], groups, 0.95)
    assert [*ends, p_value] == pytest.approx([*expected.confidence_interval(), expected.pvalue])


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("shift", [0.6, 1.6])
def test_a_skewed_means_p_value_is_where_its_interval_reaches_zero(sign, shift):
    values = sign * (stats.expon.ppf(np.linspace(0.02, 0.98, 25)) - shift)
    _, p_value = intervals.mean_test(values, None, 0.95)
    ends, _ = intervals.mean_test(values, None, 1 - p_value)
    assert np.abs(ends).min() == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("name", ["Two classes", "Numbers"])
def test_declared_groups_reach_every_interval(name):
    x = population(np.random.default_rng(0), OUTCOMES[name], 1, 200)
    training, test = x[:100], x[100:]
    once = reviewed(training, test, groups="id")
    plain = reviewed(training.drop(columns="id"), test)
    pd.testing.assert_frame_equal(once.baseline, plain.baseline)
    copied = reviewed(training, pd.concat([test] * 10), groups="id")
    assert "1,000 cases in 100 groups" in " ".join(copied.findings["message"])
    assert copied.baseline["method"].dropna().str.endswith("by group").all()
    for section, end in ("performance", ""), ("baseline", "difference_"):
        before, after = (
            r[section][f"{end}upper"] - r[section][f"{end}lower"] for r in (once, copied)
        )
        assert (after.dropna() / before.dropna()).between(0.95, 1.5).all()


def test_a_test_set_without_its_groups_gets_no_intervals():
    x = population(np.random.default_rng(0), OUTCOMES["Two classes"], 4, 100)
    review = reviewed(x[:200], x[200:].drop(columns="id"), groups="id")
    assert "TEST_GROUPS_UNKNOWN" in review.findings["code"].tolist()
    assert review.performance["lower"].isna().all()
    assert review.baseline[["p_value", "outcome"]].isna().all(axis=None)


@pytest.mark.parametrize("name", ["Two classes", "Numbers"])
@pytest.mark.parametrize("ids", [[-1] * 8, [-1] * 7 + [-2], [-1, -2] * 4])
def test_one_or_two_test_groups_show_nothing(name, ids):
    x = population(np.random.default_rng(0), OUTCOMES[name], 1, 108)
    review = reviewed(x[:100], x[100:].assign(id=ids), groups="id")
    assert not {"better", "worse"} & set(review.baseline["outcome"])


def test_many_large_groups_that_are_alike_leave_a_weighted_interval_of_use():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"site": np.arange(6000) // 100, "w": rng.uniform(1, 2, 6000)})
    x["a"] = rng.normal(size=6000)
    x["y"] = x["a"] + rng.normal(size=6000) > 1.8
    glm = {"hyperparameters": rt.setup_GLM(), "verbosity": 0}
    mod = rt.train(x[:3000], dat_test=x[3000:], groups="site", weights="w", **glm)
    _, lower, upper, _ = rt.performance(mod, "auc").iloc[0]
    plain = rt.train(x[["a", "y"]][:3000], dat_test=x[3000:], **glm)
    _, low, high, _ = rt.performance(plain, "auc").iloc[0]
    # The sites are made up, so DeLong's interval of the rows is the least that will do.
    assert lower < low < high < upper
    assert upper - lower < 3 * (high - low)


@pytest.mark.parametrize("outcome", sites.METRICS)
def test_intervals_of_a_few_large_sites_cover_and_are_of_use(outcome):
    coverage, excess = sites.simulate(outcome, 12, 100, 0.1, 80)
    assert coverage.min() >= 0.9
    assert excess.max() < 2.5


def test_a_few_large_sites_can_show_that_a_model_beats_the_baseline():
    x = sites.sites(np.random.default_rng(0), "Two classes", 20, 200, 0.1)
    glm = {"hyperparameters": rt.setup_GLM(), "groups": "site", "verbosity": 0}
    baseline = rt.review(rt.train(x[:2000], dat_test=x[2000:], **glm)).baseline.set_index("metric")
    assert set(baseline.loc[["auc", "brier_score"], "outcome"]) == {"better"}
