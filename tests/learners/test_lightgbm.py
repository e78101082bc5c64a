"""Where LightGBM, left to itself, gives a wrong result or ends the process."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyrtemis as rt
from pyrtemis import predict
from tests.learners.fitting import fit, planted


def boosted(**options):
    return rt.setup_LightGBM(force_nrounds=8, learning_rate=0.4, **options)


@pytest.mark.parametrize(
    "learner",
    [
        rt.setup_LightRF(nrounds=100),
        rt.setup_LightRF(nrounds=100, linear_tree=True),
        rt.setup_LightRF(nrounds=100, objective="poisson"),
        rt.setup_LightRF(nrounds=100, reg_sqrt=True),
        boosted(boosting="rf", bagging_fraction=0.5),
    ],
    ids=["default", "linear", "poisson", "root", "boosting"],
)
def test_a_tree_without_a_split_predicts_the_mean(learner):
    x = pd.DataFrame({"a": np.random.default_rng(0).normal(size=60)})
    x["y"] = 100 + x["a"]
    assert predict(fit(x, learner), x).mean() == pytest.approx(x["y"].mean(), abs=0.05)


@pytest.mark.parametrize(
    ("counts", "objective"), [([3, 47], None), ([3, 47], "binary"), ([3, 12, 35], "multiclass")]
)
def test_a_tree_without_a_split_predicts_the_prevalence(counts, objective):
    x = pd.DataFrame({"a": np.arange(50), "y": np.repeat(list("pqr")[: len(counts)], counts)})
    learner = rt.setup_LightRF(nrounds=10, objective=objective, min_data_in_leaf=24)
    shares = np.array(counts[len(counts) == 2 :]) / 50
    assert_allclose(np.ravel(predict(fit(x, learner), x[:1])), shares, rtol=1e-6)


@pytest.mark.parametrize("classes", ["pq", "pqr"])
def test_a_forest_predicts_the_shares_of_a_rare_class(classes):
    """LightGBM's own probability for the 30% is above 90%."""
    common = np.resize(list(classes[:-1]), 4000)
    a, rare = np.arange(4000) < 200, np.arange(4000) % 100
    x = pd.DataFrame({"a": a, "y": np.where(rare < np.where(a, 30, 1), classes[-1], common)})
    predicted = pd.DataFrame(predict(fit(x, rt.setup_LightRF(nrounds=40)), x.iloc[[0, -1]]))
    assert_allclose(predicted[classes[-1]], [0.3, 0.01], rtol=0.1)


@pytest.mark.parametrize(
    "options",
    [{"data_sample_strategy": "goss"}, {"use_quantized_grad": True}, {"linear_tree": True}],
)
def test_threads_change_no_result(options):
    x = planted("regression", 21_000)
    one, two = (predict(fit(x, boosted(**options), n_threads=n), x[:100]) for n in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone_constraints": [0, 1, 0, 0, 0]}, "'ward', whose levels have no order"),
        ({"interaction_constraints": "[0,5]"}, "holds 5, but the learner gets 5 features"),
        ({"use_quantized_grad": True, "num_grad_quant_bins": 256}, "overflow above 127"),
    ],
)
def test_options_that_lightgbm_does_not_survive_are_errors(options, message):
    with pytest.raises(rt.ConfigError, match=message):
        fit(planted("regression"), boosted(**options))


def test_an_ordered_factor_can_be_monotone():
    grade = pd.Categorical.from_codes(np.arange(120) % 4, ["none", "low", "mid", "high"], True)
    x = pd.DataFrame({"grade": grade, "y": [0.0, 5, 3, 10] * 30})
    assert_allclose(
        predict(fit(x, boosted(monotone_constraints=[1])), x[:4]), [0, 4, 4, 10], atol=0.3
    )


@pytest.mark.parametrize("objective", ["poisson", "tweedie", "gamma"])
def test_small_rates_keep_their_signal(objective):
    x = planted("regression").assign(y=lambda x: np.exp(x["y"] / 4))
    small = predict(fit(x.assign(y=x["y"] / 1e8), boosted(objective=objective)), x)
    assert_allclose(small * 1e8, predict(fit(x, boosted(objective=objective)), x), rtol=1e-4)


@pytest.mark.parametrize(
    "learner",
    [
        boosted(),
        rt.setup_LightRF(nrounds=5, feature_fraction=1),
        rt.setup_LightCART(),
        rt.setup_LightRuleFit(nrounds=3, lambda_glmnet=0.01),
    ],
    ids=lambda learner: learner.algorithm,
)
@pytest.mark.filterwarnings("ignore::pyrtemis.UnseenLevelWarning")
def test_a_gap_in_a_number_that_had_none_is_its_median_and_not_zero(learner, tmp_path):
    x = pd.DataFrame({"age": np.arange(20.0, 141), "y": np.arange(121.0)})
    rt.save(fit(x, learner), file := tmp_path / "mod.pyrtemis")
    gap, median, zero = predict(rt.load(file), pd.DataFrame({"age": [np.nan, 80, 0]}))
    assert gap == median > zero + 10


def test_a_number_that_had_gaps_keeps_their_side():
    x = pd.DataFrame({"a": [*range(60), *[np.nan] * 30], "y": [0.0] * 60 + [9.0] * 30})
    assert_allclose(predict(fit(x, rt.setup_LightCART()), x), x["y"], atol=1e-5)


@pytest.mark.filterwarnings("ignore::pyrtemis.UnseenLevelWarning")
def test_a_monotone_factor_stays_so_at_a_level_without_rows():
    grade = pd.Categorical(list("abd") * 30, list("abcd"), ordered=True)
    x = pd.DataFrame({"grade": grade, "y": [1.0, 2, 4] * 30})
    mod = fit(x, rt.setup_LightCART(monotone_constraints=[1]))
    a, b, c, d = predict(mod, pd.DataFrame({"grade": list("abcd")}))
    assert_allclose([a, b, d], [1, 2, 4], atol=1e-5)
    assert b <= c <= d
