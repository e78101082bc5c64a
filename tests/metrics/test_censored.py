"""Metrics of survival, against scikit-survival and sums by hand."""

from itertools import permutations

import numpy as np
import pytest

from pyrtemis.data.dtypes import as_column
from pyrtemis.metrics.catalog import metric_named
from pyrtemis.metrics.concordance import concordance, harrell
from pyrtemis.metrics.results import measure
from pyrtemis.metrics.scoring import Scoring
from pyrtemis.outcomes.follow_up import FollowUp
from pyrtemis.outcomes.reading import as_survival
from tests.recorded import each_case, table


def outcome(time, events, horizon):
    return as_survival(as_column("y", events), as_column("time", time), horizon, None)


def scoring(time, events, horizon, risks, weights=None):
    y = outcome(time, events, horizon)
    return Scoring(y, y.prediction(np.outer(risks, y.times / horizon)), weights)


@each_case("base_r/survival_metrics")
def test_match_scikit_survival(case):
    rows = table("survival")
    y = outcome(rows["exact"], rows["died"], case["horizon"])
    rates = np.exp(-3 + np.pi / 100 * (rows["age"] - 60) - rows["dose"].round(1)).to_numpy()
    scores = measure(y, y.prediction(1 - np.exp(-np.outer(rates, y.times)))).scores
    assert scores == pytest.approx(case["expected"], abs=1e-9)


def test_ties_and_censoring_at_the_horizon_by_hand():
    """One of the four left after time 2 is censored then, so the last three weigh 4/3 each."""
    risks = np.array([0.9, 0.4, 0.5, 0.7, 0.6, 0.1])
    rows = scoring([1, 2, 2, 3, 5, 5], [1, 1, 0, 1, 0, 0], 5, risks)
    losses = 0.1**2 + 0.6**2 + 4 / 3 * (0.3**2 + 0.6**2 + 0.1**2)
    kaplan_meier = 1 - 5 / 6 * 4 / 5 * 2 / 3
    expected = {
        "brier_score": losses / 6,
        "auc": (1 + 1 / 2 + 4 / 3) / (2 + 4 / 3),
        "oe_ratio": kaplan_meier / risks.mean(),
        "c_index": (5 + 1 + 2) / (5 + 4 + 2),
    }
    assert {name: metric_named(name).score(rows) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "name", ["auc", "brier_score", "integrated_brier_score", "ici", "oe_ratio"]
)
def test_whole_weights_are_copies(name):
    rng = np.random.default_rng(0)
    time, events, risks = rng.integers(1, 20, 60), rng.random(60) < 0.6, rng.random(60)
    counts = rng.integers(1, 4, 60)
    copied = scoring(time.repeat(counts), events.repeat(counts), 10, risks.repeat(counts))
    weighted = scoring(time, events, 10, risks, counts * 1.0)
    tolerance = 0.01 if name == "ici" else 1e-12  # Its windows are shares of the least weight.
    score = metric_named(name).score
    assert score(weighted) == pytest.approx(score(copied), abs=tolerance)


def test_rows_that_all_end_before_the_horizon_have_no_brier_score():
    rows = scoring([1, 2, 3, 9], [1, 0, 0, 0], 5, np.full(4, 0.5)).take(np.arange(3))
    assert np.isnan([metric_named(name).score(rows) for name in ("brier_score", "auc")]).all()


@pytest.mark.parametrize("seed", range(20))
def test_concordance_is_that_of_every_pair(seed):
    rng = np.random.default_rng(seed)
    time, scores, strata = rng.integers(0, [[6], [4], [2]], (3, 25))
    events, weights = rng.random(25) < 0.6, rng.random(25)
    right = compared = 0
    for i, j in permutations(range(25), 2):
        outlasts = time[j] > time[i] or (time[j] == time[i] and not events[j])
        if events[i] and outlasts and strata[i] == strata[j]:
            compared += weights[i] * weights[j]
            right += weights[i] * weights[j] * (1 + np.sign(scores[i] - scores[j])) / 2
    cases = FollowUp.of(time * 1.0, events), scores * 1.0, weights, strata
    assert (concordance(*cases)[0], harrell(*cases)) == pytest.approx((right / compared,) * 2)
