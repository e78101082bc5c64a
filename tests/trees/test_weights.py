"""What weights and exposures do to a forest, against hand calculations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.learners.fitting import fit

UNIFORM = pd.DataFrame({"x": 1.0, "y": np.linspace(0, 1, 400)})
UPPER_NINEFOLD = np.where(UNIFORM["y"] > 0.5, 9.0, 1.0)


def test_quantiles_follow_the_weights():
    """A tenth of the weight lies below 0.5, so the median is 0.5 + 0.5 * 4 / 9."""
    mod = fit(UNIFORM, rt.setup_Ranger(quantreg=True, num_trees=4000), weights=UPPER_NINEFOLD)
    quantiles = rt.predict_quantiles(mod, UNIFORM[:1], [0.25, 0.5])
    assert_allclose(quantiles, [0.5 + 0.5 * np.array([1.5, 4]) / 9], atol=0.02)


@pytest.mark.parametrize(
    "options", [{}, {"replace": False}, {"replace": False, "sample_fraction": 1}], ids=str
)
def test_a_leaf_is_a_weighted_mean_however_rows_are_drawn(options):
    mod = fit(UNIFORM, rt.setup_Ranger(**options), weights=UPPER_NINEFOLD)
    assert rt.predict(mod, UNIFORM[:1]).item() == pytest.approx(0.1 * 0.25 + 0.9 * 0.75, abs=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_rows_like_those_with_no_event_get_a_count_of_exactly_0(seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"exposed": rng.integers(2, size=300), "years": rng.uniform(1, 3, 300)})
    x["y"] = rng.poisson(3 * x["exposed"] * x["years"])
    mod = fit(x, rt.setup_Ranger(num_trees=50), exposure="years")
    assert (rt.predict(mod, x[x["exposed"] == 0]) == 0).all()
