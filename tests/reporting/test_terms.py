"""The coefficients of a report: which are withheld, in what units, and with what intervals."""

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from tests.learners.fitting import fit, planted
from tests.reporting.test_report import GLM

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
WEIGHINGS = {"exposure": {"exposure": "w"}, "weights": {"weights": "w"}}
POISSON = rt.setup_GLM(family="poisson")


def lopsided():
    """Twenty cases of 'light' hold less of the weight than one should, and Quincy holds most."""
    x = pd.DataFrame({"ward": ["a"] * 20 + ["light"] * 20 + ["Quincy"]})
    return x.assign(w=[10.0] * 20 + [0.1] * 20 + [500.0], y=np.arange(41) % 3 + 1)


@pytest.mark.parametrize("weighing", WEIGHINGS)
def test_levels_are_withheld_by_their_cases_and_not_by_their_weight(weighing, written):
    x = lopsided().replace({"Quincy": "zQuincy"})
    mod = fit(x, POISSON, **WEIGHINGS[weighing])
    made, text = written(mod, x)
    assert list(made.tables["Coefficients"].index) == ["(Intercept)", "wardlight"]
    assert "Quincy" not in text
    assert "withheld" not in written(fit(x[:40], POISSON, **WEIGHINGS[weighing]), x[:40])[1]
    text = written(mod)[1]
    assert "Quincy" not in text
    assert "it takes x to tell" in text


def test_a_steps_indicator_of_one_case_is_withheld(written):
    x = lopsided().drop(columns="w")
    mod = fit(x, GLM, preprocessor_config=rt.setup_SupervisedPreprocessor(one_hot=True))
    assert rt.coef(mod).dropna().index.str.contains("Quincy").any()
    assert "Quincy" not in written(mod, x)[1]


def test_a_scaled_predictor_says_its_unit(written):
    x = planted("binary")[["signal", "y"]].assign(signal=lambda x: 10 * x["signal"])
    mod = fit(x, GLM, preprocessor_config=rt.setup_SupervisedPreprocessor(scale=True))
    assert f"signal, per {x['signal'].std():.4g}" in written(mod, x)[1]
    assert "A step that scales changes the unit" in written(mod)[1]
    assert ", per " not in written(fit(x, GLM, treatment_config=rt.setup_Treatments()), x)[1]


def test_balanced_classes_give_no_intervals_and_calibration_comes_after(written):
    x = planted("binary")[["signal", "y"]]
    mod = fit(x, rt.setup_GLM(ifw=True), calibration_config=rt.setup_Calibration())
    made, text = written(mod, x)
    assert "Standard errors are robust." in text
    assert "lower" in made.tables["Coefficients"]
    assert text.count("before calibration") == 2


def test_a_gap_that_adds_nothing_is_listed(written):
    x = pd.DataFrame({"ward": ["a"] * 30 + ["b"] * 10 + [None] * 5, "y": np.arange(45.0)})
    mod = fit(x, GLM, preprocessor_config=rt.setup_SupervisedPreprocessor(impute=True))
    assert written(mod, x)[0].tables["The equation"].loc["ward is missing"].item() == 0


def test_a_final_model_of_a_window_is_told_of_as_that(written):
    x = pd.DataFrame({"t": range(120), "ward": ["a", "b"] * 60, "y": np.arange(120) % 7})
    x.loc[[3, 4, 5, 110], "ward"] = "rare"
    design = rt.setup_RollingOrigin(order_by="t", window=30, gap=2)
    made, text = written(rt.refit(fit(x, GLM, outer_resampling_config=design), x), x)
    for words in "run on the latest 30 cases", "latest span of 30", "span of 2 was left unused":
        assert words in made.methods
    assert made.tables["Cases in each sample"].loc["Cases"].tolist() == [120, 30]
    assert "rare" not in text.partition("Coefficients")[2]


@pytest.mark.parametrize("run", [{}, {"followup": "days"}], ids=["GLM", "Cox"])
def test_a_coefficient_with_no_finite_estimate_is_said_to_have_none(run, written):
    x = pd.DataFrame({"ward": ["a", "b"] * 30, "days": np.arange(60) + 1.0})
    learner = rt.setup_Cox() if run else GLM
    for every, is_separated in (4, True), (3, False):
        own = x.assign(y=x.index % every == 0)
        assert ("no finite estimate" in written(fit(own, learner, **run), own)[1]) == is_separated
