"""vtreat's fit and transform objects, simple plans, and small functions of tables."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pyrtemis as rt
from pyrtemis import r, vtreat
from pyrtemis.data.marks import estimated_steps
from tests.recorded import as_dataframe, assert_table, read_fixture, table
from tests.steps.treatments.test_r_parity import assert_matches

MORE = read_fixture("vtreat/more")
X, NEW = table("vt_mixed"), table("vt_mixed_new")
GAPS = pd.DataFrame({"v": [1, np.nan, 2, 9], "g": ["a", "b", None, "a"]}, index=[7, 7, 3, 1])


def numeric_step(**params):
    columns = ["num", "skew", "size", "noise"]
    return vtreat.NumericOutcomeTreatment(var_list=columns, outcome_name="y_num", params=params)


@pytest.mark.parametrize("case", MORE["steps"], ids=lambda case: case["id"])
def test_fit_and_transform_objects_match_r(case):
    make = getattr(vtreat, case["id"])
    step = make(var_list=["num", "size", "zip"], cols_to_copy="pair", **case["args"] or {})
    r.set_seed(11)
    frame, new = step.fit_transform(X), step.transform(NEW)
    # R orders the columns of its two frames differently.
    for ours, recorded in (frame, case["cross_frame"]), (new, case["new"]):
        names = list(as_dataframe(recorded))
        assert sorted(ours) == sorted(names)
        assert_matches(ours[names], recorded)
    assert list(frame) == list(new)
    assert step.get_feature_names() == vtreat.get_feature_names(step) == case["names"]
    r.set_seed(11)
    assert str(vtreat.fit(step, X)) == case["printed"]


@pytest.mark.parametrize(("name", "defaults"), MORE["parameters"].items())
def test_parameters_have_the_defaults_of_r(name, defaults):
    make = getattr(vtreat, name)
    assert {k: v[0] if isinstance(v, tuple) else v for k, v in make().items()} == defaults
    assert make(make({"minFraction": 0.5})) == make() | {"minFraction": 0.5}
    with pytest.raises(rt.ConfigError, match=r"unknown 'minfraction'.*minFraction"):
        make({"minfraction": 0.5})


def test_methods_change_the_object_and_functions_return_a_new_one():
    step = numeric_step()
    fitted = vtreat.fit_prepare(step, X)
    assert vtreat.get_transform(step) is vtreat.get_score_frame(step) is None
    assert str(step) == '[1] "NumericOutcomeTreatment"'
    with pytest.raises(rt.ConfigError, match="not fitted"):
        step.transform(NEW)
    assert step.fit(X) is step
    assert list(fitted.cross_frame) == [*step.score_frame()["varName"], "y_num"]
    assert_frame_equal(vtreat.prepare(step, NEW), vtreat.apply_transform(fitted["treatments"], NEW))
    assert step.get_feature_names("num") == ["num", "num_isBAD"]
    with pytest.warns(rt.LeakageWarning, match=r"Use fit_transform\(\) instead"):
        step.transform(X)
    with pytest.raises(rt.ConfigError, match="takes no 'scale'"):
        vtreat.prepare(step, NEW, scale=True)


def test_the_cross_frame_is_scaled_collared_and_pruned_as_new_rows_are():
    options = {"scale": True, "doCollar": True, "collarProb": 0.1}
    step = numeric_step(pruneSig=0.01, **options)
    r.set_seed(1)
    frame = step.fit_transform(X)
    r.set_seed(1)
    whole = vtreat.mkCrossFrameNExperiment(X, ["num", "skew", "size", "noise"], "y_num", **options)
    kept = whole.score_frame.query("sig <= 0.01")["varName"].tolist()
    assert 0 < len(kept) < len(whole.score_frame)
    assert_frame_equal(frame, whole.crossFrame[[*kept, "y_num"]])
    assert list(step.transform(NEW)) == [*step.get_feature_names(), "y_num"] == list(frame)


def test_no_option_of_an_object_is_ignored():
    step = vtreat.MultinomialOutcomeTreatment(
        var_list="num", outcome_name="y_multi", imputation_map={"num": -9}
    )
    assert {*step.fit_transform(X)["num"][X["num"].isna()]} == {-9}
    step = vtreat.UnsupervisedTreatment(var_list="g", params={"rareCount": 1})
    assert step.fit_transform(GAPS)["g_lev_rare"].tolist() == [0, 1, 1, 0]


def test_an_object_is_saved_with_its_curves_and_without_its_functions(tmp_path):
    step = numeric_step(customCoders={"n.f.num": vtreat.solve_piecewise}).fit(X)
    with pytest.warns(rt.PyrtemisWarning, match="without the function solve_piecewise"):
        rt.save(step, tmp_path / "step.pyrtemis")
    assert_frame_equal(rt.load(tmp_path / "step.pyrtemis").transform(NEW), step.transform(NEW))


def test_the_treatments_of_a_plan_match_r():
    plan = vtreat.designTreatmentsN(X, ["size", "int", "flag"], "y_num")
    ours = [
        {"orig": vtreat.vorig(one), "names": vtreat.vnames(one), "printed": str(one)}
        for one in plan.treatments
    ]
    assert ours == MORE["treatments"]
    with pytest.raises(rt.ConfigTypeError, match=r"plan.treatments\[0\]"):
        vtreat.vnames(plan)


def test_a_simple_plan_matches_r():
    columns = ["num", "int", "flag", "colour", "size", "empty"]
    plan = vtreat.design_missingness_treatment(X, varlist=columns)
    assert str(plan) == MORE["simple"]["printed"]
    assert_table(vtreat.prepare(plan, NEW[["pair", *columns]]), MORE["simple"]["prepared"])


@pytest.mark.parametrize(
    ("options", "fill"),
    [({}, 4), ({"missingness_imputation": np.median}, 2), ({"imputation_map": {"v": -1}}, -1)],
)
def test_a_simple_plan_fills_and_marks(options, fill):
    plan = vtreat.design_missingness_treatment(GAPS, invalid_mark="?", **options)
    new = vtreat.prepare(plan, pd.DataFrame({"g": ["z", "b"], "v": [None, None]}))
    assert new.to_dict("list") == {"v": [fill] * 2, "v_isBAD": [1, 1], "g": ["?", "b"]}
    same = vtreat.prepare(plan, GAPS.assign(id=[1, 2, 3, 4]))
    assert same.index.equals(GAPS.index)
    assert not estimated_steps(new)
    assert estimated_steps(same) == (("prepare(): imputation",) if fill > 0 else ())


def test_a_simple_plan_overwrites_no_column():
    x = GAPS.assign(v_isBAD="mine", same=1)
    plan = vtreat.design_missingness_treatment(x, varlist=["v", "same"], drop_constant_columns=True)
    assert list(vtreat.prepare(plan, x)) == ["g", "v_isBAD", "same", "v", "v_isBAD_1"]
    with pytest.raises(rt.DataError, match="dframe has 'v_isBAD'"):
        vtreat.prepare(vtreat.design_missingness_treatment(GAPS), x)


def test_novel_values_match_r_but_count_rows_from_0():
    tracked = vtreat.track_values(X, ["zip", "int", "colour"])
    novel = vtreat.novel_value_summary(NEW, tracked)
    assert_table(novel.assign(row_index=novel["row_index"] + 1.0), MORE["novel"])
    assert vtreat.novel_value_summary(X, tracked).shape == (0, 3)


def test_center_scale_changes_only_the_named_columns_of_a_copy():
    x = GAPS.assign(w=[1, 2, 3, 4])
    scaled = vtreat.center_scale(x, pd.Series({"v": 1, "absent": 2}), {"v": 2, "w": 0})
    assert_frame_equal(scaled, x.assign(v=[0, np.nan, 0.5, 4]))
    assert x["v"].max() == 9
    with pytest.raises(rt.DataTypeError, match="'g' is character"):
        vtreat.center_scale(x, {"g": 1}, None)
