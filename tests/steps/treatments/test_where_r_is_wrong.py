"""Each use in which R's vtreat is wrong, crashes or surprises, with the right result."""

import statistics

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

from pyrtemis import ConfigError, DataError, DataTypeError, LeakageWarning, r
from pyrtemis.vtreat import (
    designTreatmentsC,
    designTreatmentsN,
    designTreatmentsZ,
    mkCrossFrameCExperiment,
    mkCrossFrameMExperiment,
    mkCrossFrameNExperiment,
    oneWayHoldout,
    prepare,
)
from tests.recorded import table

SOME = ["num", "skew", "colour", "zip"]


@pytest.fixture(autouse=True)
def seed():
    r.set_seed(1)


@pytest.fixture
def x():
    return table("vt_mixed")


def fixed(fold):
    """A split function that holds out the rows with each value of `fold` in turn."""
    fold = np.asarray(fold)
    plan = [
        {"train": np.flatnonzero(fold != k), "app": np.flatnonzero(fold == k)} for k in set(fold)
    ]
    return lambda *_: plan


def scores(plan):
    return plan.scoreFrame.set_index("varName")


def on_design_rows(plan, x, **options):
    return prepare(plan, x, check_for_duplicate_frames=False, **options)


def test_weighted_f_test_is_that_of_repeated_rows(x):
    plan = designTreatmentsN(x, ["skew"], "y_num", weights=np.full(len(x), 3))
    line = stats.linregress(x["skew"].repeat(3), x["y_num"].repeat(3))
    assert scores(plan).loc["skew", "rsq"] == pytest.approx(line.rvalue**2)
    assert scores(plan).loc["skew", "sig"] == pytest.approx(line.pvalue)


def test_each_row_keeps_its_weight_under_shuffled_folds(x):
    rng = np.random.default_rng(0)
    weights, fold = rng.integers(1, 6, len(x)), rng.integers(3, size=len(x))
    weighted = designTreatmentsC(
        x, ["zip"], "y_bin", "yes", weights=weights, splitFunction=fixed(fold)
    )
    copies = x.loc[x.index.repeat(weights)]
    repeated = designTreatmentsC(
        copies, ["zip"], "y_bin", "yes", splitFunction=fixed(fold.repeat(weights))
    )
    assert_frame_equal(weighted.scoreFrame, repeated.scoreFrame, rtol=1e-9, atol=0)


def test_a_level_of_zero_weight_is_an_unseen_level(x):
    weightless = x["zip"] == "z01"
    frame = mkCrossFrameNExperiment(x, ["zip"], "y_num", weights=1.0 * ~weightless).crossFrame
    assert len(frame) == len(x)
    assert (frame.loc[weightless, "zip_catN"] == 0).all()
    assert "zip_lev_x_z01" not in frame


@pytest.mark.parametrize("weight", [np.nan, -1])
@pytest.mark.parametrize("function", [designTreatmentsN, mkCrossFrameNExperiment])
def test_a_bad_weight_is_an_error(x, function, weight):
    with pytest.raises(DataError, match=r"weights is missing, infinite or negative in 1 row"):
        function(x, ["zip"], "y_num", weights=[weight] + [1] * (len(x) - 1))


def test_levels_that_share_a_name_keep_their_own_columns():
    x = pd.DataFrame({"g": ["a b"] * 2 + ["a_b", "c"] * 5, "y": np.arange(12.0) ** 2})
    split = fixed([0] * 4 + [1, 2] * 4)
    frame = mkCrossFrameNExperiment(x, ["g"], "y", splitFunction=split).crossFrame
    assert frame["g_lev_x_a_b"].tolist() == (x["g"] == "a b").tolist()
    assert frame["g_lev_x_a_b_1"].tolist() == (x["g"] == "a_b").tolist()


def test_names_are_unique_over_the_whole_output():
    names = ["a b", "a.b", "x", "x_isBAD", "my.y", "my_y"]
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 6)), columns=names)
    x.loc[0, "x"] = np.nan
    frame = on_design_rows(designTreatmentsN(x, names, "my_y"), x)
    kept = {"a_b": "a b", "a_b_1": "a.b", "x_isBAD": "x_isBAD", "my_y_1": "my.y", "my_y": "my_y"}
    assert frame[list(kept)].to_numpy().tolist() == x[list(kept.values())].to_numpy().tolist()
    assert frame["x_isBAD_1"].tolist() == [1] + [0] * 8


def test_a_fold_that_sees_two_levels_still_codes_by_its_own_rows():
    x = pd.DataFrame({"g": ["a", "b"] * 6 + ["c"], "y": [*np.sin(np.arange(12)), 50]})
    frame = mkCrossFrameNExperiment(x, ["g"], "y").crossFrame
    assert frame.loc[12, "g_catN"] == 0
    assert frame.loc[12, "g_catD"] < 2


def test_a_code_that_runs_against_the_outcome_is_never_recommended():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(3, 30))
    x = pd.DataFrame({"g": np.repeat(list("abc"), 30), "y": (y.T - y.mean(axis=1)).T.ravel()})
    x.loc[0, "y"] += 1
    row = scores(designTreatmentsN(x, ["g"], "y", splitFunction=oneWayHoldout)).loc["g_catN"]
    assert row["sig"] < 1e-10
    assert not row["recommended"]


@pytest.mark.parametrize(
    "design",
    [
        lambda x: mkCrossFrameNExperiment(x, ["v"], "y_num"),
        lambda x: mkCrossFrameCExperiment(x, ["v"], "y_bin", "yes"),
    ],
)
def test_an_offset_changes_no_score(x, design):
    values = x["num"].where(np.isfinite(x["num"]), 0)
    near, far = (design(x.assign(v=offset + 10 * values)).score_frame for offset in (0, 1.7e9))
    assert near["sig"][0] < 1e-3
    assert far["sig"][0] == pytest.approx(near["sig"][0], rel=1e-5)


def test_cross_frame_keeps_variables_of_no_significance():
    xor = pd.DataFrame({"a": [0, 0, 1, 1] * 5, "b": [0, 1, 0, 1] * 5, "y": [0, 1, 1, 0] * 5})
    assert list(mkCrossFrameCExperiment(xor, ["a", "b"], "y", 1).crossFrame) == ["a", "b", "y"]
    two = pd.DataFrame({"a": [1.0, 2], "y": [3.0, 5]})
    assert_frame_equal(mkCrossFrameNExperiment(two, ["a"], "y").crossFrame, two)


def test_cross_frame_has_the_order_of_prepare(x):
    split = fixed(np.where(x["colour"] == "red", 0, 1 + np.arange(len(x)) % 2))
    experiment = mkCrossFrameNExperiment(x, SOME, "y_num", splitFunction=split)
    names = [*experiment.score_frame["varName"], "y_num"]
    assert list(experiment.crossFrame) == names
    assert list(prepare(experiment.treatments, table("vt_mixed_new"))) == names


def test_scale_is_refused_without_an_outcome(x):
    with pytest.raises(ConfigError, match="scale=True needs an outcome"):
        prepare(designTreatmentsZ(x, SOME), x, scale=True)


def test_multiclass_scale_and_collar_treat_both_frames_alike(x):
    options = {"scale": True, "doCollar": True}
    experiment = mkCrossFrameMExperiment(x, ["skew", "zip"], "y_multi", collarProb=0.1, **options)
    prepared = on_design_rows(experiment.treat_m, x, **options)
    shared = [name for name in prepared if not name.endswith("catB")]
    assert_frame_equal(experiment.cross_frame[shared], prepared[shared])
    np.testing.assert_allclose(prepared["skew"], x["skew"].clip(*x["skew"].quantile([0.1, 0.9])))
    line = stats.linregress(prepared["top_zip_catB"], x["y_multi"] == "top")
    assert line.slope == pytest.approx(1)


def test_multiclass_leaves_the_outcome_out(x):
    experiment = mkCrossFrameMExperiment(x, ["zip", "y_multi"], "y_multi")
    assert set(experiment.score_frame["origName"]) == {"zip"}


def test_multiclass_returns_the_columns_that_remain(x):
    assert list(mkCrossFrameMExperiment(x, ["skew"], "y_multi").cross_frame) == ["skew", "y_multi"]
    new = table("vt_mixed_new")
    plan = mkCrossFrameMExperiment(x, ["zip"], "y_multi", codeRestriction="catP").treat_m
    assert list(prepare(plan, new)) == ["zip_catP", "y_multi"]
    plan = mkCrossFrameMExperiment(x, ["zip"], "y_multi").treat_m
    assert list(prepare(plan, new, varRestriction="top_zip_catB")) == ["top_zip_catB", "y_multi"]
    assert list(prepare(plan, new, codeRestriction="catP")) == ["zip_catP", "y_multi"]


def test_times_are_converted_to_the_designs_unit():
    plan = designTreatmentsZ(pd.DataFrame({"d": pd.to_datetime(["1970-01-02", "1970-01-09"])}), "d")
    assert prepare(plan, pd.DataFrame({"d": pd.to_datetime(["1970-01-03 12:00"])}))["d"][0] == 2.5


def test_an_empty_column_is_missing_whatever_its_type(x):
    plan = designTreatmentsN(x, ["colour"], "y_num")
    for empty in None, np.nan:
        assert prepare(plan, pd.DataFrame({"colour": [empty]}))["colour_lev_NA"][0] == 1
    with pytest.raises(DataTypeError, match="'colour' was character in training"):
        prepare(plan, pd.DataFrame({"colour": [1.5]}))


@pytest.mark.parametrize(
    ("fill", "expected"),
    [(np.median, 2), (np.mean, 4), (statistics.median, 2), (max, 9), (-99, -99)],
)
def test_fills_are_accepted_and_escape_the_collar(fill, expected):
    x = pd.DataFrame({"v": [1, 2, 9, np.nan]})
    plan = designTreatmentsZ(x, ["v"], missingness_imputation=fill, collarProb=0.25)
    assert prepare(plan, x, doCollar=True)["v"].tolist() == [1.5, 2, 5.5, expected]


def test_no_rows_or_no_variables_give_an_empty_table(x):
    plan, new = designTreatmentsN(x, SOME, "y_num"), table("vt_mixed_new")
    assert prepare(plan, new[:0]).shape == (0, len(plan.scoreFrame) + 1)
    assert prepare(plan, new[SOME], pruneSig=0).shape == (len(new), 0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"varlist": ["zap"]}, DataError, "no column 'zap'. Did you mean 'zip'"),
        ({"codeRestriction": ["cat_N"]}, ConfigError, "unknown 'cat_N'. Did you mean 'catN'"),
        ({"imputation_map": {"nun": 0}}, ConfigError, "unknown 'nun'"),
        ({"splitFunction": lambda *_: None}, ConfigError, "splitFunction must give a list"),
        ({"splitFunction": lambda *_: 1 / 0}, ZeroDivisionError, "division"),
        (
            {"splitFunction": lambda n, *_: [{"train": range(n), "app": range(n)}]},
            ConfigError,
            "in both the train and the app rows",
        ),
        (
            {"splitFunction": lambda n, *_: [{"train": range(1, n), "app": [0]}]},
            ConfigError,
            "every row in the app rows",
        ),
        ({"customCoders": {"n.f.number": max}}, ConfigError, "has the key"),
        ({"customCoders": {"n.f": lambda *_: 1}}, ConfigError, "one finite number per row"),
        ({"missingness_imputation": lambda v: v}, ConfigError, "column 'num'"),
        ({"collarProb": 0.5}, ConfigError, "collarProb must be"),
        ({"outcomename": "y_bin"}, DataTypeError, "'y_bin' holds classes"),
    ],
)
def test_nothing_is_ignored_in_silence(x, options, error, message):
    with pytest.raises(error, match=message):
        mkCrossFrameNExperiment(x, **{"varlist": SOME, "outcomename": "y_num"} | options)


def test_prepare_knows_the_design_rows_in_any_order(x):
    plan = designTreatmentsN(x, SOME, "y_num")
    with pytest.warns(LeakageWarning, match="crossFrame"):
        prepare(plan, x.sample(frac=1, random_state=0)[SOME[::-1]])


def test_a_one_class_level_is_scaled_by_haldanes_slope():
    x = pd.DataFrame({"g": list("aaaabbb"), "y": [0, 1, 0, 1, 1, 1, 1]})
    scaled = on_design_rows(designTreatmentsC(x, ["g"], "y", 1), x, scale=True)["g_lev_x_b"]
    assert scaled.max() - scaled.min() == pytest.approx(np.log((3.5 / 0.5) / (2.5 / 2.5)))


def test_smfactor_shrinks_towards_a_half_as_in_r():
    x = pd.DataFrame({"g": ["one"] + ["a"] * 99 + ["b"] * 100, "y": [0] * 190 + [1] * 10})
    plan = designTreatmentsC(x, ["g"], "y", 1, smFactor=1)
    assert prepare(plan, x[:1])["g_catB"][0] == pytest.approx(2.16, abs=0.005)


def test_weights_are_counts(x):
    plan = designTreatmentsN(x, ["num"], "y_num", weights=np.full(len(x), 1 / len(x)))
    assert scores(plan).loc["num", "sig"] == 1


def test_special_labels_stay_distinct_and_what_is_dropped_is_reported():
    x = pd.DataFrame({"g": ["NA", None, "rare", "zap", ""], "none": np.nan, "same": "a"})
    plan = designTreatmentsZ(x, list(x), codeRestriction="lev")
    assert list(plan.scoreFrame["varName"].str.removeprefix("g_lev_")) == (
        ["NA", "x_", "x_NA", "x_rare", "x_zap"]
    )
    assert plan.dropped == {"none": "no values", "same": "one value"}
    with pytest.raises(DataError, match="at least 2 rows"):
        designTreatmentsZ(x[:1], list(x))
