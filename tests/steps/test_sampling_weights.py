"""Steps and learners under sampling weights, against the population that was sampled."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pyrtemis as rt

RUN = {"execution_config": rt.setup_SerialExecution(seed=1), "verbosity": 0}


def imputing(x, weights, **options):
    config = rt.setup_SupervisedPreprocessor(impute=True, **options)
    learner = rt.setup_CART()
    mod = rt.train(x, weights=weights, preprocessor_config=config, hyperparameters=learner, **RUN)
    return mod.preprocessor


@pytest.mark.parametrize(
    ("statistic", "fill"), [("mean", (1 + 2 + 3 + 3 * 10) / 6), ("median", 6.5), ("get_mode", 10)]
)
def test_fills_are_those_of_repeated_rows(statistic, fill):
    x = pd.DataFrame({"a": [1, 2, 3, 10, None], "f": [*"uuvw", None], "y": range(5)})
    learned = imputing(x, [1, 1, 1, 3, 2], impute_continuous=statistic)
    assert rt.apply_preprocessor(learned, x[4:], verbosity=0).iloc[0].tolist() == [fill, "w"]


@pytest.mark.parametrize("imputer", ["micePMM", "missRanger"])
def test_chained_fills_have_the_populations_mean(imputer):
    # Half the sample, but a tenth of the population, has a mean of 5.
    is_rare, fills = np.arange(1500) % 2 == 0, []
    for rng in map(np.random.default_rng, range(4)):
        x = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["a", "b", "y"])
        x["a"] = (x["a"] + 5 * is_rare).mask(x.index % 3 == 0)
        learned = imputing(x, np.where(is_rare, 1, 9), impute_type=imputer)
        fills.append(rt.apply_preprocessor(learned, x[x["a"].isna()], verbosity=0)["a"])
    assert np.mean(fills) == pytest.approx(0.5, abs=0.3)


@pytest.mark.parametrize("imputer", ["micePMM", "missRanger"])
def test_chained_fills_follow_weights_that_hang_on_the_missing_number(imputer):
    # Weights of exp(-a) tilt a standard normal to a mean of -1.
    fills = []
    for rng in map(np.random.default_rng, range(8)):
        x = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["a", "b", "y"])
        gaps = x.assign(a=x["a"].mask(x.index % 3 == 0))
        learned = imputing(gaps, np.exp(-x["a"]), impute_type=imputer)
        fills.append(rt.apply_preprocessor(learned, gaps[::3], verbosity=0)["a"])
    assert np.mean(fills) == pytest.approx(-1, abs=0.2)


@pytest.mark.parametrize("imputer", ["micePMM", "missRanger"])
def test_one_heavy_row_leaves_the_others_their_near_donors(imputer):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 3)), columns=["a", "b", "y"])
    x["a"] += 4 * x["b"]
    gaps = x.assign(a=x["a"].mask(x.index % 3 == 0))
    learned = imputing(gaps, np.where(x.index == 1, 500, 1), impute_type=imputer)
    errors = rt.apply_preprocessor(learned, gaps[::3], verbosity=0)["a"].to_numpy() - x["a"][::3]
    # A case and its donor each have noise of variance 1.
    assert errors.std() == pytest.approx(np.sqrt(2), rel=0.2)


@pytest.mark.parametrize("scale", [1e-4, 1000])
@pytest.mark.parametrize("outcome", ["numbers", "classes", "case_control"])
def test_noise_passes_the_treatments_tests_at_their_level(outcome, scale):
    rng = np.random.default_rng(0)
    x, y = pd.DataFrame(rng.normal(size=(500, 600))), rng.normal(size=500)
    weights = np.where(y > 0, 1, 20) if outcome == "case_control" else rng.lognormal(0, 0.7, 500)
    x["y"] = y if outcome == "numbers" else y > 0
    plan = rt.treat(x, weights=weights * scale, prune_sig=0.1, verbosity=0)
    # Three standard errors.
    assert plan.score_frame["kept"].mean() == pytest.approx(0.1, abs=0.037)


@pytest.mark.parametrize("classes", [False, True])
def test_rare_sig_does_not_depend_on_the_scale_of_the_weights(classes):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"f": rng.choice([*"abcdefgh"], 400), "y": rng.normal(size=400)})
    x["y"] += x["f"] == "a"
    x["y"] = x["y"] > 0 if classes else x["y"]
    run = {"rare_sig": 0.01, "codes": ["level"], "seed": 1, "verbosity": 0}
    assert list(rt.treated(rt.treat(x, weights=np.full(400, 1000), **run))) == ["f_lev_x_a", "y"]


def test_knn_undoes_a_case_control_design():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(20_000, 2)), columns=["a", "b"])
    risks = expit(x["a"] + x["b"] / 2 - 3)
    x["y"] = rng.random(len(x)) < risks
    sample = x[x["y"] | (rng.random(len(x)) < 1 / 12)]
    weights = np.where(sample["y"], 1, 12)
    mod = rt.train(sample, weights=weights, hyperparameters=rt.setup_KNN(), **RUN)
    new = x.drop(sample.index)[:3000]
    assert (found := rt.predict(mod, new)).mean() == pytest.approx(
        risks[new.index].mean(), rel=0.15
    )
    assert rt.predict(mod, new[:1]).item() == found.iloc[0]


def test_a_neighbour_fills_as_many_places_as_it_weighs():
    x = pd.DataFrame({"a": [1.0, 2, 3, 4, 5, 6], "y": [0.0, 10, 100, 1000, 0, 0]})
    # The unit is 24 / 10, so the first three fill 5/12, 5/12 and the other 14/12 of two places.
    learner = rt.setup_KNN(k=2, kernel="rectangular")
    mod = rt.train(x, weights=[1, 1, 4, 2, 1, 1], hyperparameters=learner, **RUN)
    assert rt.predict(mod, {"a": 0}).item() == pytest.approx((5 * 10 + 14 * 100) / 24)
