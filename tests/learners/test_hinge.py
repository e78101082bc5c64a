import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import pyrtemis as rt
from pyrtemis.linear.hinge import fit_hinge
from tests.learners.fitting import fit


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


def test_a_flat_machine_is_reported_although_some_of_its_folds_found_a_boundary():
    rng = np.random.default_rng(21)
    x = pd.DataFrame(rng.normal(size=(300, 4))).add_prefix("x")
    x["y"] = rng.random(300) < 1 / (1 + np.exp(0.7 - 0.5 * x["x0"]))
    assert np.abs(SVC(kernel="linear").fit(x.iloc[:, :4], x["y"]).coef_).max() < 1e-2
    with pytest.warns(rt.FitWarning, match="found no boundary"):
        assert rt.predict(fit(x, rt.setup_LinearSVM()), x).nunique() == 1
    assert rt.predict(fit(x, rt.setup_LinearSVM(ifw=True)), x).corr(x["x0"]) > 0.5
