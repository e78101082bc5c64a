"""What an R script reads from a learner's setup, and passes to it."""

import re

import attrs
import pandas as pd
import pytest

import pyrtemis as rt
from tests.recorded import as_dataframe, read_fixture

R = read_fixture("rtemis/setups")
CASES = pd.DataFrame({"a": range(90), "b": [i % 7 for i in range(90)], "c": 1.5, "d": [0, 1] * 45})
NUMBERS = CASES.assign(y=CASES["a"] + CASES["b"])
CLASSES = CASES.assign(y=["low"] * 70 + ["high"] * 20)


def fit(x, learner):
    return rt.train(x, hyperparameters=learner, verbosity=0)


def setup(name, **options):
    return getattr(rt, f"setup_{name}")(**options)


@pytest.mark.parametrize("name", ["CART", "LightCART", "LinearSVM", "RadialSVM"])
def test_a_setup_prints_as_in_r(name):
    assert str(setup(name)).rstrip() == R["printed"][name].rstrip()


@pytest.mark.parametrize("name", ["Ranger", "LightGBM", "LightRF", "LightRuleFit"])
def test_where_other_options_are_tunable_the_values_print_as_in_r(name):
    texts = str(setup(name)), R["printed"][name]
    ours, theirs = (text.partition("tunable_hyperparameters")[0] for text in texts)
    assert ours == theirs


@pytest.mark.parametrize("name", R["names"])
def test_every_setting_of_r_is_there_in_its_order(name):
    learner = setup(name)
    assert list(learner.hyperparameters) == R["names"][name]
    kinds = ("tunable", "fixed", "constant")
    listed = [each for kind in kinds for each in learner[f"{kind}_hyperparameters"]]
    assert sorted(listed) == sorted(R["names"][name])


def test_a_grid_runs_in_the_order_of_r():
    learner = rt.setup_LightGBM(
        force_nrounds=5,
        max_depth=rt.tune_over(2, 3),
        num_leaves=rt.tune_over(4, 8),
        lambda_l1=rt.tune_over(0, 1),
    )
    pd.testing.assert_frame_equal(rt.tuning_grid(learner), as_dataframe(R["grid"]))


def test_other_configs_print_as_in_r():
    assert str(rt.setup_CQR()) == R["cqr"].rstrip()
    assert str(rt.tune_over(range(1, 8))) == R["candidates"].rstrip()
    assert rt.setup_SplitConformal().type == "Split"


GROUPS = {"a": ["x", "y"], "b": ["z"], "c": ["w"]}


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("nnls", rt.setup_NNLS(normalize=True)),
        ("shap", rt.setup_SHAP(background_n=10, seed=1)),
        ("modalities", rt.setup_ModalityStacking()),
        (
            "named_modalities",
            rt.setup_ModalityStacking(feature_groups=GROUPS, base_learners=rt.setup_GLM()),
        ),
    ],
)
def test_a_config_with_the_values_of_r_prints_as_in_r(name, config):
    assert str(config).rstrip() == R[name].rstrip()


def test_a_training_config_prints_as_in_r_but_for_its_execution():
    config = rt.setup_SuperConfig(
        dat_training_path="a.csv",
        decomposition_config=rt.setup_PCA(),
        hyperparameters=rt.setup_GLM(),
        tuner_config=rt.setup_GridSearch(),
        outer_resampling_config=rt.setup_KFold(),
        outdir="results/",
    )
    expected = re.sub(r"(?s)(execution_config:).*(\n +question)", r"\1 <NUL> NULL\2", R["super"])
    assert str(config) == expected.rstrip()
    assert "groups: <chr> id" in str(attrs.evolve(config, groups="id"))


@pytest.mark.parametrize("name", R["constants"])
def test_the_constants_are_those_of_r(name):
    assert setup(name).constant_hyperparameters == R["constants"][name]


def test_constants_and_keywords_read_as_properties():
    assert rt.setup_RadialSVM()["kernel"] == "radial"
    assert rt.setup_LightRF().boosting == "rf"
    assert rt.setup_GLMNET(lambda_=0.5)["lambda"] == 0.5


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("Ranger", {"probability": True, "verbose": False, "keep_inbag": True, "alpha": 0.2}),
        ("Ranger", {"write_forest": True, "regularization_factor": 1, "case_weights": None}),
        ("CART", {"xval": 10, "maxcompete": 0, "method": "auto"}),
        ("LightGBM", {"deterministic": True, "force_row_wise": True, "tree_learner": "serial"}),
        ("SHAP", {"approach": None}),
    ],
)
def test_an_argument_that_changes_nothing_is_passed_over(name, given):
    assert setup(name, **given) == setup(name)


def test_r_s_settings_of_workers_are_passed_over():
    given = rt.setup_SerialExecution(n_workers=1, future_plan="sequential", seed=1)
    assert given == rt.setup_SerialExecution(seed=1)


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        ("Ranger", "regularization_factor", 0.5),
        ("Ranger", "regularization_factor", rt.tune_over(0.5, 1)),
        ("Ranger", "case_weights", NUMBERS["y"]),
        ("Ranger", "holdout", True),
        ("CART", "method", "poisson"),
        ("LightRF", "tree_learner", "voting"),
        ("SerialExecution", "n_workers", 2),
    ],
)
def test_one_that_would_change_something_is_refused(name, argument, value):
    with pytest.raises(rt.ConfigTypeError, match=f"cannot honour {argument}"):
        setup(name, **{argument: value})


def test_the_shown_sample_fraction_follows_replace():
    assert (
        attrs.evolve(rt.setup_Ranger(), replace=False).hyperparameters["sample_fraction"] == 0.632
    )


@pytest.mark.parametrize(
    ("x", "learner", "expected"),
    [
        (
            NUMBERS,
            rt.setup_LightRF(nrounds=3),
            {"objective": "regression", "feature_fraction": 0.33},
        ),
        (NUMBERS, rt.setup_LightCART(objective="huber"), {"objective": "huber"}),
        (NUMBERS, rt.setup_LightRuleFit(nrounds=3, lambda_glmnet=1), {"objective": "regression"}),
        (CLASSES, rt.setup_LightGBM(max_nrounds=3), {"objective": "binary", "tuned": 1}),
        # Naming an objective would give LightGBM's probabilities in place of the leaves' shares.
        (CLASSES, rt.setup_LightRF(nrounds=3), {"objective": None, "feature_fraction": 0.5}),
    ],
)
def test_a_fitted_setup_holds_what_the_fit_chose_and_repeats_it(x, learner, expected):
    mod = fit(x, learner)
    assert {name: mod.hyperparameters[name] for name in expected} == expected
    assert mod.config.hyperparameters == learner
    pd.testing.assert_series_equal(
        rt.predict(fit(x, mod.hyperparameters), x, verbosity=0), rt.predict(mod, x)
    )
