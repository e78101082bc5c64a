"""Calibration where the folds' models could be unlike the final one. The true risks are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import pyrtemis as rt


def calibrated(x, learner=None, seed=1, **more):
    return rt.train(
        x,
        hyperparameters=learner or rt.setup_GLM(),
        calibration_config=rt.setup_Calibration(),
        execution_config=rt.setup_SerialExecution(seed=seed),
        verbosity=0,
        **more,
    )


def cohort(n, seed=0, n_features=5):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(n, n_features))).add_prefix("x")
    risks = expit(x["x0"] + x["x1"] / 2 - 1.5)
    return x.assign(order=np.arange(n), y=rng.random(n) < risks), risks


@pytest.mark.parametrize("scale", [1, 10**6])
def test_a_table_of_counts_keeps_its_risks(scale):
    cells = pd.DataFrame({"a": [0, 0, 1, 1] * 2, "b": [0, 1] * 4})
    # The odds are 1/9, doubled by `b` and tripled by `a`, so the GLM is exactly right.
    events, others = np.array([100, 200, 300, 600]), np.full(4, 900)
    cells = cells.assign(n=np.append(events, others) * scale, y=np.arange(8) < 4)
    risks = rt.predict(calibrated(cells, weights="n"), cells[:4])
    assert risks.to_numpy() == pytest.approx(events / (events + others), abs=0.002)


def test_a_sample_with_whole_weights_and_repeated_features_is_no_table_of_counts():
    x = cohort(300, n_features=2)[0].drop(columns="order").round()
    weights = np.resize([1, 2, 5], len(x))
    # Halves are no counts, and a GLM's fit does not depend on the weights' scale.
    whole, halves = (rt.predict(calibrated(x, weights=weights / by), x) for by in (1, 2))
    assert whole.to_numpy() == pytest.approx(halves.to_numpy(), abs=1e-6)


def test_the_fold_of_a_dominant_group_is_not_learned_from():
    (new, risks), slopes = cohort(2000, 99, 150), []
    for x, _ in (cohort(8000, seed, 150) for seed in range(4)):
        x["order"] = np.where(x["order"] < 7200, 0, 1 + x["order"] % 8)
        found = rt.predict(calibrated(x, groups="order"), new)
        slopes.append(np.polyfit(logit(found), logit(risks), 1)[0])
    # The 160 events outside that group leave one slope a standard error of 0.15.
    assert np.mean(slopes) == pytest.approx(1, abs=0.25)


def test_too_few_cases_outside_a_dominant_group_are_refused():
    x = cohort(1000)[0]
    x["order"] = np.where(x["order"] < 900, 0, 1 + x["order"] % 8)
    with pytest.raises(rt.DataError, match=r"One group holds most.*100 cases of each class of 'y'"):
        calibrated(x, groups="order")
    run = {"groups": "order", "hyperparameters": rt.setup_GLM(), "verbosity": 0}
    with pytest.raises(rt.DataError, match="10 cases of each class"):
        rt.train(x[:930], threshold=rt.setup_Threshold(), **run)


def test_the_folds_take_the_lambda_that_the_model_found():
    x, learner = cohort(600)[0], rt.setup_GLMNET(ifw=True)
    found = calibrated(x, learner, order_by="order")
    fixed = rt.setup_GLMNET(ifw=True, lambda_=found.hyperparameters.lambda_)
    given = calibrated(x, fixed, order_by="order")
    assert found.calibration.slope == pytest.approx(given.calibration.slope, rel=1e-3)
