import numpy as np
import pytest
from sklearn.svm import SVC

from pyrtemis.linear.hinge import fit_hinge


def test_two_points_are_parted_midway_with_a_margin_of_one():
    slopes, intercept = fit_hinge(np.array([[1.0], [5.0]]), np.array([False, True]), np.ones(2))
    assert [*slopes, intercept] == pytest.approx([0.5, -1.5], abs=1e-7)


@pytest.mark.parametrize("shape", [(150, 6), (30, 80)], ids=["tall", "wide"])
@pytest.mark.parametrize("cost", [1e-4, 1, 100])
def test_it_reaches_libsvms_minimum(shape, cost):
    """libsvm keeps its kernel in single precision."""
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=shape), rng.uniform(0.2, 3, shape[0])
    rows[:, 1] = -rows[:, 2]
    y = rows[:, 0] + rng.normal(size=shape[0]) > 0.3
    theirs = SVC(kernel="linear", C=cost, tol=1e-7).fit(rows, y, weights)
    slopes, intercept = fit_hinge(rows, y, cost * weights)
    np.testing.assert_allclose(slopes, theirs.coef_[0], atol=2e-3 * np.abs(slopes).max())
    assert intercept == pytest.approx(theirs.intercept_[0], abs=2e-3)
