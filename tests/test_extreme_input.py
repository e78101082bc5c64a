"""Input at the edge of what doubles hold, and other finds of `test_anything_goes.py`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import pyrtemis as rt


def table(a=1.0, y=1.0):
    i = np.arange(30)
    return pd.DataFrame({"a": np.sin(i) * a, "b": np.cos(i), "y": np.sin(i * 3) * y})


@pytest.mark.parametrize(
    ("x", "learner", "message"),
    [
        (table(y=1e200), rt.setup_CART(), "'y' reaches .* too far from 1"),
        (table(y=1e-200), rt.setup_GLM(), "'y' reaches .* too far from 1"),
        (table(a=1e120), rt.setup_GLMNET(lambda_=1), "'a' holds numbers too large"),
        (table(a=1e200), rt.setup_Sklearn(Ridge()), "'a' holds numbers too large"),
        (table(a=1e120), rt.setup_GAM(), "'a' holds numbers too large"),
        (table(a=1e-200), rt.setup_GAM(), "'a' holds numbers too small"),
    ],
)
def test_a_learner_refuses_numbers_that_it_would_overflow_on(x, learner, message):
    with pytest.raises(rt.DataError, match=message):
        rt.train(x, hyperparameters=learner, verbosity=0)


@pytest.mark.parametrize("config", [rt.setup_PCA(k=2), rt.setup_ICA(k=2)])
def test_a_decomposition_refuses_numbers_too_large_to_square(config):
    with pytest.raises(rt.DataError, match="'a' holds numbers too large"):
        rt.decomp(table(a=-1e200), config=config, verbosity=0)


@pytest.mark.parametrize("groups", ["a", "[0,1],", "[0,1][2]", "[]", ""])
def test_interaction_constraints_are_checked_before_lightgbm_gets_them(groups):
    assert (
        rt.setup_LightGBM(interaction_constraints="[0, 1], [2]").interaction_constraints
        == "[0,1],[2]"
    )
    with pytest.raises(rt.ConfigError, match="lists of feature positions"):
        rt.setup_LightGBM(interaction_constraints=groups)


@pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
def test_a_contingency_test_finds_nothing_for_a_class_that_a_fold_lacks():
    x = pd.DataFrame({"g": list("uv") * 10 + ["u"], "y": list("ab") * 10 + ["c"]})
    mod = rt.train(
        x,
        treatment_config=rt.setup_Treatments(significance="contingency"),
        hyperparameters=rt.setup_CART(),
        outer_resampling_config=rt.setup_Custom([range(20)]),
        verbosity=0,
    )
    assert np.isfinite(mod.models[0].treatments.score_frame["sig"]).all()


def test_selection_refuses_a_resample_whose_rows_all_weigh_nothing():
    with pytest.raises(rt.DataError, match="Every training row has weight 0"):
        rt.train(
            table(),
            weights=[0] * 15 + [1] * 15,
            selection_config=rt.setup_FeatureSelection(),
            outer_resampling_config=rt.setup_Custom([range(15)]),
            verbosity=0,
        )
