"""Custom coders of numeric columns, and the variable values that are built on them."""

import numpy as np
import pandas as pd
import pytest

from pyrtemis import ConfigError, DataError, r, vtreat
from pyrtemis.steps.treatments.r_results import frame_text
from tests.recorded import as_dataframe, case_by_id, each_case, read_fixture, table
from tests.steps.treatments.test_r_parity import assert_matches

MORE = read_fixture("vtreat/more")
CODERS = (
    vtreat.solve_piecewise,
    vtreat.solve_piecewisec,
    vtreat.square_window,
    vtreat.square_windowc,
)
NEW = pd.DataFrame({"x": [np.nan, np.inf, -5, 0.25, 500]})


def rising(n=60):
    return pd.DataFrame({"x": np.arange(n) / 2, "y": 100.0 + np.arange(n)})


def coded(x, key, coder, new=NEW):
    design = vtreat.designTreatmentsN if key[0] == "n" else vtreat.designTreatmentsC
    return vtreat.prepare(design(x, "x", "y", customCoders={key: coder}), new)["x_f"].to_numpy()


@each_case("vtreat/values")
def test_variable_values_match_r(case):
    r.set_seed(case["seed"])
    values = getattr(vtreat, case["call"])(as_dataframe(case["data"]), **case["args"])
    assert_matches(values, case["table"])
    assert frame_text(values) == case["printed"]
    assert r.runif(1) == pytest.approx(case["next_runif"])


def test_a_cross_frame_with_gaps_and_ties_matches_r():
    r.set_seed(11)
    coders, recorded = {"n.pw.num": vtreat.solve_piecewise}, MORE["curves"]
    experiment = vtreat.mkCrossFrameNExperiment(
        table("vt_mixed"), ["num", "int", "skew"], "y_num", customCoders=coders
    )
    assert_matches(experiment.score_frame, recorded["score_frame"])
    assert_matches(experiment.crossFrame, recorded["cross_frame"])
    prepared = vtreat.prepare(experiment.treatments, table("vt_mixed_new"))
    assert_matches(prepared, recorded["prepared"])


def test_a_window_is_thinned_and_knots_are_kept_as_in_r():
    r.set_seed(12)
    x = pd.DataFrame({"x": -np.log(r.runif(25_000))})
    x["y"] = np.sin(3 * x["x"]) + r.rnorm(25_000)
    coders = {"n.pw.num": vtreat.solve_piecewise, "n.sw.num": vtreat.square_window}
    plan = vtreat.designTreatmentsN(x, "x", "y", customCoders=coders)
    new = pd.DataFrame({"x": np.arange(-0.5, 12.1, 0.5)})
    assert_matches(vtreat.prepare(plan, new), MORE["thinned"])


def test_whole_weights_count_as_rows_in_a_piecewise_fit():
    x, y, w = np.array([0.0, 1, 3, 4]), np.array([1.0, 5, 2, 9]), np.array([1, 3, 2, 1])
    line = np.polyfit(x.repeat(w), y.repeat(w), 1)
    np.testing.assert_allclose(vtreat.solve_piecewise("x", x, y, w), np.polyval(line, x))


def test_the_default_values_find_a_categorical_effect_on_a_numeric_outcome():
    case = case_by_id("vtreat/values", "values_numeric")
    r.set_seed(case["seed"])
    values = vtreat.value_variables_N(as_dataframe(case["data"]), case["args"]["varlist"], "y")
    assert_matches(values, case["table"])


def test_a_gap_does_not_drop_a_coder_and_gets_the_mean_of_the_other_rows():
    x = pd.concat([rising(), pd.DataFrame({"x": [np.nan], "y": [0.0]})])
    # The windows at the ends hold 10 and 11 rows.
    expected = [129.5, 129.5, 104.5, 104.75, 154]
    np.testing.assert_allclose(coded(x, "n.f.num", vtreat.square_window), expected)


def test_center_shifts_the_scores_too():
    codes = coded(rising(), "n.f.num.center", vtreat.solve_piecewise)
    np.testing.assert_allclose(codes, [0, 0, -29.5, -29, 29.5])


def test_a_custom_code_is_scaled_by_its_slope_on_a_numeric_outcome():
    coders = {"n.f.num": lambda name, x, y, w: 7 - 3 * x}
    plan = vtreat.designTreatmentsN(rising(), "x", "y", customCoders=coders)
    codes = vtreat.prepare(plan, NEW[2:], scale=True)["x_f"]
    np.testing.assert_allclose(codes, [-29.5, -29, 29.5])


def test_a_gap_has_no_effect_on_the_scale_of_log_odds():
    x = rising().assign(y=np.arange(60) % 10 < np.arange(60) // 10)
    assert coded(x, "c.f.num", vtreat.square_windowc)[:2].tolist() == [0, 0]


@pytest.mark.parametrize("coder", CODERS)
def test_too_few_rows_or_values_give_none(coder):
    assert coder("x", [0, 1] * 5, [0, 0, 1, 1, 1] * 2) is None


@pytest.mark.parametrize("coder", CODERS)
@pytest.mark.parametrize("y", [[0, 1] * 5, [np.nan, *[1] * 19], ["a"] * 20])
def test_unusable_rows_are_refused(coder, y):
    with pytest.raises(DataError, match="To code 'dose'"):
        coder("dose", range(20), y)


def test_a_fold_whose_coder_gives_nothing_does_not_see_its_own_outcomes():
    x, coders = rising(12), {"n.f.num": vtreat.square_window}
    experiment = vtreat.mkCrossFrameNExperiment(x, "x", "y", customCoders=coders)
    for fold in experiment.evalSets:
        codes = experiment.crossFrame["x_f"].take(fold["app"])
        np.testing.assert_allclose(codes, x["y"].take(fold["train"]).mean())


def test_rows_without_weight_reach_no_coder():
    x, coders = rising().replace({"y": {159: -1e6}}), {"n.f.num": vtreat.solve_piecewise}
    plan = vtreat.designTreatmentsN(x, "x", "y", customCoders=coders, weights=[1] * 59 + [0])
    np.testing.assert_allclose(vtreat.prepare(plan, NEW)["x_f"], [129, 129, 100, 100.5, 158])


def test_each_of_several_classes_gets_its_own_curve():
    x = rising(90).assign(y=np.repeat(list("abc"), 30))
    plan = vtreat.mkCrossFrameMExperiment(
        x, "x", "y", customCoders={"c.f.num": vtreat.square_windowc}, y_dependent_treatments="f"
    ).treat_m
    codes = vtreat.prepare(plan, pd.DataFrame({"x": [2, 22, 42]})).drop(columns="x")
    assert codes.idxmax(axis=1).tolist() == ["a_x_f", "b_x_f", "c_x_f"]


def test_a_coder_may_decline_but_not_give_anything_else():
    x = rising().assign(g=list("abc") * 20)
    coders = dict.fromkeys(["n.f", "n.f.num"], lambda *_: None)
    plan = vtreat.designTreatmentsN(x, ["x", "g"], "y", customCoders=coders)
    assert "f" not in {*plan.scoreFrame["code"]}
    with pytest.raises(ConfigError, match=r"one finite number per row.*column 'x'"):
        coded(x, "n.f.num", lambda *_: [1.0])
