"""Every case recorded from R's vtreat, from its seed alone."""

import numpy as np
import pandas as pd
import pytest

from pyrtemis import r, vtreat
from tests.recorded import as_dataframe, each_case, read_fixture, table

IMPUTERS = {"median": np.median, "weighted_rms": lambda x, w: np.sqrt(w @ x**2 / w.sum())}


def from_zero(plan):
    return [{part: [row - 1 for row in rows] for part, rows in fold.items()} for fold in plan]


def run(case):
    arguments = dict(case["args"])
    if (fill := arguments.get("missingness_imputation")) in IMPUTERS:
        arguments["missingness_imputation"] = IMPUTERS[fill]
    if "splitFunction" in arguments:
        arguments["splitFunction"] = getattr(vtreat, arguments["splitFunction"])
    if "splits" in case:
        arguments["splitFunction"] = lambda *_: from_zero(case["splits"])
    if "seed" in case:
        r.set_seed(case["seed"])
    return getattr(vtreat, case["function"])(table(case["data"]), **arguments)


def assert_matches(frame, recorded):
    expected = as_dataframe(recorded)
    assert list(frame.columns) == list(expected.columns)
    assert len(frame) == len(expected)
    for name, values in expected.items():
        if values.dtype.kind == "f":
            assert frame[name].to_numpy() == pytest.approx(values, rel=1e-8, abs=1e-8), name
        else:
            # R recommends impact codes that run against the outcome; those cells are missing.
            assert frame[name].tolist() == values.fillna(False).tolist(), name
    if "sig" in frame:
        np.testing.assert_allclose(frame["sig"], expected["sig"], rtol=1e-6)


def assert_plan(plan, case):
    assert_matches(plan.scoreFrame, case["expected"]["score_frame"])
    prepared = vtreat.prepare(plan, table(case["new_data"]), **case.get("prepare_args", {}))
    assert_matches(prepared, case["expected"]["prepared"])


@each_case("vtreat/design")
def test_design_matches_r(case):
    assert_plan(run(case), case)


@each_case("vtreat/cross_frame")
def test_cross_frame_matches_r(case):
    experiment = run(case)
    folds = [{part: rows.tolist() for part, rows in fold.items()} for fold in experiment.evalSets]
    assert folds == from_zero(case["expected"]["eval_sets"])
    assert_matches(experiment.crossFrame, case["expected"]["cross_frame"])
    assert_plan(experiment.treatments, case)


EXTRAS = read_fixture("vtreat/extras")


def test_plans_print_as_in_r():
    r.set_seed(11)
    experiment = vtreat.mkCrossFrameCExperiment(table("vt_mixed"), ["num", "size"], "y_bin", "yes")
    assert str(experiment) == EXTRAS["printed_experiment"]
    assert repr(experiment["treatments"]) == EXTRAS["printed_plan"]
    assert experiment.treatments.meanY == pytest.approx(EXTRAS["mean_y"])


def test_custom_coder_matches_r():
    def level_median(name, keys, y, weights):
        return pd.Series(y).groupby(keys).transform("median")

    r.set_seed(11)
    experiment = vtreat.mkCrossFrameNExperiment(
        table("vt_mixed"),
        "zip",
        "y_num",
        customCoders={"n.median.center": level_median},
        codeRestriction=["median", "catP"],
    )
    assert_matches(experiment.crossFrame, EXTRAS["custom_cross_frame"])
    prepared = vtreat.prepare(experiment.treatments, table("vt_mixed_new"))
    assert_matches(prepared, EXTRAS["custom_prepared"])


def test_separated_classes_score_as_in_r():
    x = table("vt_mixed")
    yes = x["y_bin"] == "yes"
    x = x.assign(perfect=np.where(yes, 1, -1) * (1 + x["skew"]), flagged=yes.astype(float))
    scores = vtreat.designTreatmentsC(x, ["perfect", "flagged"], "y_bin", "yes").scoreFrame
    np.testing.assert_allclose(scores["rsq"], EXTRAS["separated_rsq"], rtol=1e-8)
    np.testing.assert_allclose(scores["sig"], EXTRAS["separated_sig"], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "split", "n_folds"),
    [
        ("stratified", vtreat.kWayStratifiedY, 6),
        ("grouped", vtreat.makekWayCrossValidationGroupedByColumn("zip"), 4),
    ],
)
def test_split_functions_match_r(name, split, n_folds):
    x = table("vt_mixed")
    r.set_seed(11)
    plan = split(len(x), n_folds, x, x["y_num"])
    assert [(fold["app"] + 1).tolist() for fold in plan] == EXTRAS[name]
