"""`train()` against the fits recorded from R, at the tolerances that the fixtures' README gives."""

import re

import numpy as np

from pyrtemis import coef, predict
from tests.printed import (
    assert_confusion,
    assert_metrics,
    assert_named,
    assert_numbers,
    option_lines,
)
from tests.recorded import case_by_id, each_case, floats, table
from tests.training.cases import setup, trained

NUMBER = re.compile(r"-?\d+\.\d+(?:e-\d+)?|\d+e-\d+")


def assert_fit(mod, expected, penalized):
    tolerance = 5e-3 if penalized else 1e-6
    assert mod.xnames == expected["xnames"]
    coefficients = coef(mod.model)
    if pca := expected.get("pca"):
        rotation = np.asarray(mod.decomposition.decom.rotation)
        signs = np.sign((rotation * pca["rotation"]).sum(axis=0))
        assert_numbers(rotation * signs, pca["rotation"], 1e-6)
        assert_numbers(mod.decomposition.decom.sdev, pca["sdev"], 1e-6)
        coefficients.iloc[-len(signs) :] *= signs
    if coefficients.ndim == 1:
        assert_named(coefficients, expected["coefficients"], 1e-2 if penalized else 1e-6)
    else:
        assert list(coefficients) == list(expected["coefficients"])
        for name, own in expected["coefficients"].items():
            assert_named(coefficients[name], own, 1e-2)
    if "scale_centers" in expected:
        assert_named(mod.preprocessor.values["scale_centers"], expected["scale_centers"], 1e-12)
    for name, values in expected.items():
        if name.startswith("metrics_"):
            assert_metrics(mod[name], values, tolerance)
        elif name.endswith(("_training", "_test")) and isinstance(values[0], str):
            assert mod[name].tolist() == values
        elif name.endswith(("_training", "_test")):
            assert_numbers(mod[name], values, tolerance)


def assert_text(text, expected, penalized):
    """R stops a penalized fit early, so there a last printed digit may differ."""
    if not penalized:
        assert text == expected
    assert NUMBER.sub("#", text) == NUMBER.sub("#", expected)
    assert_numbers(floats(NUMBER.findall(text)), floats(NUMBER.findall(expected)), 5e-3)


@each_case("rtemis/train", lambda case: "inner" not in case["expected"])
def test_train_matches_r(case):
    mod, expected, penalized = trained(case), case["expected"], case["algorithm"] == "GLMNET"
    tolerance = 5e-3 if penalized else 1e-6
    assert mod.type == expected["type"]
    if "folds" in expected:
        resamples = mod.outer_resampler.resamples.items()
        assert {name: (rows + 1).tolist() for name, rows in resamples} == expected["resamples"]
        for name, fold in expected["folds"].items():
            assert_fit(mod.models[name], fold, penalized)
        for name in "metrics_training", "metrics_test":
            assert_named(mod[name].mean_metrics, expected[name]["mean"], tolerance)
            assert_named(mod[name].sd_metrics, expected[name]["sd"], tolerance)
            if mod.type == "Classification":
                assert_confusion(mod[name], expected[name]["confusion_matrix"])
    else:
        assert_fit(mod, expected, penalized)
    if "new_data" in case:
        assert_numbers(predict(mod, table(case["new_data"])), expected["predicted_new"], tolerance)
    assert_text(repr(mod), expected["printed"], penalized)


def test_a_tuned_model_prints_rs_layout():
    """R's lambda cannot be had from a seed, so neither can its numbers."""
    case = case_by_id("rtemis/train", "glmnet_tuned_default")
    assert NUMBER.sub("#", str(trained(case))) == NUMBER.sub("#", case["expected"]["printed"])


@each_case("rtemis/printed", lambda case: case["call"] == "metrics_test")
def test_resampled_metrics_print_as_in_r(case):
    fit = case_by_id("rtemis/train", case["train_case"])
    text = str(trained(fit).metrics_test)
    assert_text(text, case["expected"]["printed"], fit["algorithm"] == "GLMNET")


@each_case("rtemis/printed", lambda case: case["call"] in ("setup_GLM", "setup_GridSearch"))
def test_configs_print_as_in_r(case):
    config = setup(case["call"].removeprefix("setup_"), case["args"])
    assert repr(config) == case["expected"]["printed"]


def test_an_execution_config_prints_rs_layout():
    expected = case_by_id("rtemis/printed", "serial_execution_config")["expected"]["printed"]
    text = str(setup("SerialExecution", {"seed": 2026, "on_error": "continue"}))
    lines = text.split("\n")
    assert (lines[0], lines[-1]) == (expected.split("\n")[0], expected.split("\n")[-1])
    assert len({line.index(":") for line in lines[1:-1]}) == 1
    for name in "on_error", "seed":
        assert option_lines(text)[name] == option_lines(expected)[name]
