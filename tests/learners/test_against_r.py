"""The wrapped learners against the predictions of R's packages."""

import numpy as np
from numpy.testing import assert_allclose

import pyrtemis
from pyrtemis import predict
from tests.learners.fitting import fit
from tests.recorded import each_case, table


def ours(case, **changes):
    setup = getattr(pyrtemis, f"setup_{case['algorithm']}")
    options = dict(case["hyperparameters"]) | changes
    model = fit(table(case["data"]).drop(columns=case["drop"]), setup(**options))
    return predict(model, table(f"{case['data']}_test")).to_numpy()


def has_svm_probabilities(case):
    return "SVM" in case["algorithm"] and case["data"] != "rt_reg"


def is_forest(case):
    return case["algorithm"] == "Ranger"


@each_case("rtemis/learners", lambda case: not has_svm_probabilities(case) and not is_forest(case))
def test_predictions_equal_rtemis(case):
    assert_allclose(ours(case), case["predicted"], rtol=1e-8, atol=1e-8)


@each_case("rtemis/lightgbm")
def test_predictions_equal_r_lightgbm(case):
    """Without an objective, a forest for classes predicts their shares, which R does not."""
    n_classes = len(getattr(table(case["data"])["y"].dtype, "categories", ()))
    as_in_r = {"objective": "binary" if n_classes == 2 else "multiclass"}
    changes = as_in_r if n_classes and case["algorithm"] == "LightRF" else {}
    assert_allclose(ours(case, **changes), case["predicted"], rtol=1e-8, atol=1e-8)


@each_case("rtemis/learners", has_svm_probabilities)
def test_svm_probabilities_are_near_e1071s(case):
    """Each side fits its sigmoid on its own random folds, of some 30 rows each."""
    assert np.abs(ours(case) - case["predicted"]).mean() < 0.04


@each_case("rtemis/learners", is_forest)
def test_forest_is_near_rangers(case):
    """A tree strays from the forest by under 0.7 SD, so a mean of 400 by under 0.035 SD."""
    spread = table(case["data"])["y"].std() if case["data"] == "rt_reg" else 0.5
    assert np.abs(ours(case, num_trees=400) - case["predicted"]).mean() < 0.05 * spread
