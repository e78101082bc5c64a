import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis import bias_variance, setup_GLM
from tests.recorded import as_dataframe, case_by_id, read_fixture

CASE = case_by_id("rtemis/analyses", "bias_variance_glm")
X, TEST = map(as_dataframe, CASE["tables"].values())
RESAMPLER = rt.setup_StratBoot(**CASE["args"]["resampler_config"]["config"])


def run(x=X, hyperparameters=None, **arguments):
    given = {"dat_test": TEST, "resampler_config": RESAMPLER, "verbosity": 0} | arguments
    return bias_variance(x, hyperparameters or setup_GLM(), **given)


def test_it_gives_r_s_numbers_and_text():
    result, expected = run(), dict(CASE["expected"])
    assert str(result) == expected.pop("printed")
    for name, values in expected.items():
        np.testing.assert_allclose(result[name], values, 1e-9)


@pytest.mark.parametrize("setup", [rt.setup_SerialExecution, rt.setup_AutoExecution])
def test_the_execution_seed_draws_r_s_test_rows_and_resamples(setup):
    case = read_fixture("rtemis/analyses_edges")["bias_variance"]
    x = as_dataframe(case["data"])
    result = bias_variance(x, setup_GLM(), execution_config=setup(seed=5), verbosity=0)
    for name in "bias_squared", "variance":
        np.testing.assert_allclose(result[name], case[name], 1e-6)


def test_steps_and_weights_are_refitted_in_each_resample_as_train_would():
    x, test = X.assign(w=1.0 + X.index % 3), TEST.set_axis(TEST.index + 500)
    x.loc[:5, "a"] = np.nan
    steps = rt.setup_SupervisedPreprocessor(impute=True, impute_type="meanMode")
    options = {"hyperparameters": setup_GLM(), "weights": "w", "preprocessor_config": steps}
    models = (
        rt.train(x.iloc[rows][["w", *X]], **options, verbosity=0)
        for rows in rt.resample(X, RESAMPLER, verbosity=0).resamples
    )
    predictions = pd.concat([rt.predict(model, test) for model in models], axis=1)
    result = run(x[["w", *X]], dat_test=test, true_values=test["a"], **options)
    pd.testing.assert_series_equal(result.variance, predictions.var(axis=1), check_names=False)
    np.testing.assert_allclose(result.bias_squared, (predictions.mean(axis=1) - test["a"]) ** 2)


@pytest.mark.parametrize(
    "declared", [{"groups": "id"}, {"resampler_config": rt.setup_Bootstrap(id_strat="id")}]
)
def test_whole_groups_are_held_out(declared):
    x = X.assign(id=X.index // 2)[["id", "a", "y"]]
    held = run(x, dat_test=None, **declared).variance.index
    assert 0 < len(held) < len(x) / 2
    assert set(x["id"][held]).isdisjoint(x["id"].drop(held))


def test_a_row_with_no_prediction_is_left_out_of_the_means():
    with pytest.warns(rt.UnscoredWarning, match="1 test row"):
        result = run(dat_test=TEST.assign(a=TEST["a"][1:]))
    assert result.mean_variance == pytest.approx(np.mean(CASE["expected"]["variance"][1:]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"hyperparameters": rt.setup_GLMNET()}, "one fixed model"),
        ({"hyperparameters": rt.setup_CART(cp=rt.tune_over(0, 0.1))}, "one fixed model"),
        ({"hyperparameters": "GLM"}, "a learner"),
        ({"true_values": [1, 2]}, "one finite number for each"),
        ({"true_values": TEST["y"][::-1]}, "another index"),
        ({"true_values": [1, 2], "dat_test": None}, "Give dat_test too"),
        ({"resampler_config": rt.setup_StratBoot(n_resamples=1)}, "at least 2"),
        ({"test_p": 1}, "test_p"),
        (
            {
                "order_by": "b",
                "dat_test": None,
                "resampler_config": rt.setup_RollingOrigin(order_by="b"),
            },
            "time order",
        ),
        ({"outdir": "models"}, "takes no outdir"),
        ({"group": "a"}, "Did you mean 'groups'"),
        ({"x": X[["a", "site"]], "hyperparameters": rt.setup_CART()}, "numbers or of two classes"),
    ],
)
def test_what_cannot_be_decomposed_is_refused(arguments, message):
    with pytest.raises(rt.PyrtemisError, match=message):
        run(**arguments)


def test_a_test_row_of_an_unseen_level_is_counted_once():
    test = TEST.assign(site=["abroad"] * 3 + TEST["site"].tolist()[3:])
    with pytest.warns(rt.UnseenLevelWarning, match=r"\(3 cases\)"):
        run(dat_test=test)
