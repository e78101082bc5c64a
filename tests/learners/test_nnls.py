"""Non-negative least squares, which takes only numbers and so is outside the learners' contract."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt
from tests.learners.fitting import fit

A, B = np.random.default_rng(0).normal(size=(2, 30))
X = pd.DataFrame({"a": A, "b": B, "y": 3 * A + 2 * B})


def test_alone_it_does_not_normalize_unless_asked():
    """R's does, and gets an R² below 0 here."""
    assert_allclose(rt.coef(fit(X, rt.setup_NNLS())), [3, 2])
    assert_allclose(rt.get_varimp(fit(X, rt.setup_NNLS(normalize=True))), [0.6, 0.4])


@pytest.mark.parametrize("unit", [1e-100, 1e40])
def test_a_feature_s_unit_changes_only_its_coefficient(unit):
    assert_allclose(
        rt.coef(fit(X.assign(a=A * unit, c=0.0)[[*"abcy"]], rt.setup_NNLS())), [3 / unit, 2, 0]
    )


def test_probabilities_are_cut_off_and_a_gap_gets_no_prediction():
    mod = fit(pd.DataFrame({"a": [0, 0, 2, 2], "y": [False, False, True, True]}), rt.setup_NNLS())
    with pytest.warns(rt.UnscoredWarning):
        assert_allclose(rt.predict(mod, pd.DataFrame({"a": [-1, 1, 9, None]})), [0, 0.5, 1, np.nan])


def test_a_factor_is_refused():
    with pytest.raises(rt.DataTypeError, match="only numbers, which 'b'"):
        fit(X.assign(b=["u", "v"] * 15), rt.setup_NNLS())
