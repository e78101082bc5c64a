"""Every case recorded from R's vtreat, from its seed alone."""

import numpy as np
import pytest

from pyrtemis import r, vtreat
from tests.recorded import as_dataframe, each_case, table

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
