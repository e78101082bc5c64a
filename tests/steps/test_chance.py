"""The default selection where the textbook's tests would choose noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, f

import pyrtemis as rt

N = 2000
GROUPS = np.repeat(np.arange(6), [1200, 400, 200, 100, 60, 40])


def selection(x, learner=None, **arguments):
    return rt.train(
        x,
        selection_config=rt.setup_FeatureSelection(k=1),
        hyperparameters=learner or rt.setup_CART(),
        verbosity=0,
        **arguments,
    ).selection


def test_a_flag_that_no_rare_case_has_gets_the_pooled_test():
    # The table is 900, 100 against 10, 0, so r^2 = 1 / 910. Welch's t is -10.5.
    x = pd.DataFrame({"flag": np.repeat([0.0, 1, 0], [900, 100, 10]), "y": np.arange(1010) >= 1000})
    scores = selection(x).scores.loc["flag"]
    assert scores["statistic"] == pytest.approx(-(111**0.5))
    assert scores["p_value"] == pytest.approx(f.sf(1008 / 909, 1, 1008))


def test_a_sparse_table_gets_the_g_test():
    counts, expected = np.array([1, 1, 9, 989]), np.outer([2, 998], [0.01, 0.99]).ravel()
    x = pd.DataFrame({"flag": [True, True, False, False], "y": [True, False, True, False]})
    p_value = selection(x.loc[x.index.repeat(counts)]).p_values[0]
    assert p_value == pytest.approx(chi2.sf(2 * counts @ np.log(counts / expected), 1))


@pytest.mark.parametrize("kind", [float, str])
def test_copies_within_groups_add_no_evidence(kind):
    # Of 40 subjects, 14 of the flagged 20 and 6 of the rest have the higher outcome: r = 0.4.
    x = pd.DataFrame({"flag": np.repeat([1, 0], 20).astype(kind), "id": np.arange(40)})
    x["y"] = np.repeat([2.0, 1, 2, 1], [14, 6, 6, 14])
    p_value = selection(x.loc[x.index.repeat(10)], groups="id").p_values[0]
    # The design effect is 10, times 40 / 39 for the variance between subjects.
    assert p_value == pytest.approx(chi2.sf(-398 * np.log(1 - 0.4**2) / (10 * 40 / 39), 1))


def test_weights_leave_kishs_effective_rows():
    x = pd.DataFrame({"flag": [1.0, 1, 0, 0], "y": [2.0, 1, 2, 1]})
    x = pd.concat([x.loc[x.index.repeat([14, 6, 6, 14])].assign(w=w) for w in (100, 900)])
    effect = 2 * (1 + 81) / (1 + 9) ** 2
    p_value = selection(x[["flag", "w", "y"]], weights="w").p_values[0]
    assert p_value == pytest.approx(chi2.sf(-78 * np.log(1 - 0.4**2) / effect, 1))


def test_a_strong_feature_of_the_group_stays_ahead_of_a_weak_one_of_the_row():
    rng, site = np.random.default_rng(0), np.arange(N) // 40
    x = pd.DataFrame({"row": rng.normal(size=N), "group": rng.normal(size=50)[site], "site": site})
    found = selection(x.assign(y=0.5 * x["row"] + x["group"] + rng.normal(size=N)), groups="site")
    assert found.features == ("group", "row")
    assert found.p_values[0] > found.p_values[1]


def rare_events(rng, signal):
    return rng.random(N) < 0.008 * np.exp(signal)


def rare_flags(rng):
    return rng.random((N, 200)) < 0.003


def a_rare_class(rng, signal):
    return rng.lognormal(0, 1.5, (N, 200)), {"y": rare_events(rng, signal)}, {}


def a_rare_third_class(rng, signal):
    y = np.where(rare_events(rng, signal), "c", rng.choice(["a", "b"], N))
    return rare_flags(rng) * 1.0, {"y": y}, {}


def heavy_censoring(rng, signal):
    columns = {"days": rng.random(N), "y": rare_events(rng, signal)}
    return rare_flags(rng), columns, {"followup": "days", "learner": rt.setup_Cox()}


def unequal_groups(rng, signal):
    y = 0.25 * signal + rng.normal(size=6)[GROUPS] + rng.normal(size=N)
    return rng.normal(size=(6, 200))[GROUPS], {"site": GROUPS, "y": y}, {"groups": "site"}


def drift(rng, signal):
    y = 0.5 * signal + 0.05 * rng.normal(size=N).cumsum() + rng.normal(size=N)
    noise = rng.normal(size=(N, 200)).cumsum(axis=0)
    return noise, {"day": np.arange(N), "y": y}, {"order_by": "day"}


@pytest.mark.parametrize(
    "design", [a_rare_class, a_rare_third_class, heavy_censoring, unequal_groups, drift]
)
def test_noise_does_not_displace_the_signal(design):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=N)
    noise, columns, arguments = design(rng, signal)
    x = pd.concat(
        [pd.DataFrame(noise).add_prefix("n"), pd.DataFrame({"signal": signal} | columns)], axis=1
    )
    found = selection(x, **arguments)
    assert found.selected == ("signal",)
    # Of 200 valid tests, more than 2 are below 0.001 about once in 900 tables.
    assert (found.p_values[1:] < 0.001).sum() <= 2


@pytest.mark.parametrize("arguments", [{}, {"groups": "id"}, {"order_by": "id"}, {"weights": "id"}])
@pytest.mark.parametrize("outcome", [lambda y: y > 1.3, lambda y: np.exp(2 * y)])
def test_what_cannot_be_tested_has_no_p_value(outcome, arguments):
    y = np.random.default_rng(0).normal(size=200)
    empty = pd.Categorical([None] * 200, ["a"])
    x = pd.DataFrame(
        {"flat": 0.1, "one": "a", "none": empty, "gaps": np.nan, "id": np.arange(200) // 4}
    )
    found = selection(
        x.assign(signal=y + np.resize([0, 1, np.nan], 200), y=outcome(y)), **arguments
    )
    assert found.selected == ("signal",)
    assert found.scores["p_value"][["flat", "one", "none", "gaps"]].isna().all()
