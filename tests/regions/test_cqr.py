"""Conformalized quantile regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from pyrtemis.data.frames import to_table
from tests.regions.test_conformal import coverage, fit, numbers, regions

CQR = rt.setup_CQR()


def fanning(n, seed):
    """The noise grows with `a`."""
    x = numbers(n, seed)
    return x.assign(y=(x["y"] - x["a"] + x["b"]) * np.exp(x["a"]))


def forest(x, **arguments):
    return fit(x, rt.setup_Ranger(num_trees=50, quantreg=True), **arguments)


def test_both_quantiles_move_by_the_rank_of_the_overshoots():
    mod, rows = forest(fanning(200, 0)), fanning(99, 1)
    low, high = mod.model.quantiles(to_table(rows, ["a", "b"]), [0.05, 0.95]).T
    q = np.sort(np.maximum(low - rows["y"], rows["y"] - high))[89]
    region = regions(mod, rows, rows, CQR)
    assert (region.method, region.q, region.n_calibration) == ("CQR", pytest.approx(q), 99)
    assert_allclose([region.lower, region.upper], [low - q, high + q], atol=1e-12)
    assert_allclose(region.predicted, (low + high) / 2)
    assert "CQR intervals for 99 cases, 90% guaranteed" in str(region)


def test_intervals_cover_and_follow_the_noise_through_a_step():
    scaled = rt.setup_SupervisedPreprocessor(scale=True)
    mod, new = forest(fanning(500, 0), preprocessor_config=scaled), fanning(2000, 2)
    region = regions(mod, new, fanning(2000, 1), CQR)
    assert coverage(region, new) == pytest.approx(0.9, abs=0.03)
    assert region.width[new["a"] > 1].mean() > 4 * region.width[new["a"] < -1].mean()


def test_ends_that_would_cross_meet():
    mod, rows = forest(fanning(300, 0)), fanning(200, 1)
    region = regions(mod, rows, rows[rows["a"] > 0.5].assign(y=0.0), CQR)
    assert region.q < 0
    assert region.width.min() == 0


def test_a_test_sample_will_not_do():
    with pytest.raises(rt.ConfigError, match="as calibration"):
        regions(forest(fanning(50, 0), dat_test=fanning(50, 1)), fanning(5, 2), config=CQR)
