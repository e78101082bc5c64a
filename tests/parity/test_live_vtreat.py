"""vtreat's coders, objects and simple plans, compared with the R on PATH."""

import pytest

from pyrtemis import ConfigError, r, vtreat
from pyrtemis.parity import compare_with_r, write_for_r
from tests.parity.live import need_r
from tests.recorded import table

X = table("vt_mixed")
CODERS = {"c.line.num": vtreat.solve_piecewisec, "c.window.num": vtreat.square_windowc}


def curves(columns):
    r.set_seed(3)
    return vtreat.mkCrossFrameCExperiment(X, columns, "y_bin", "yes", customCoders=CODERS)


def verdicts(made, **arguments):
    need_r("vtreat")
    return set(compare_with_r(made, X, **arguments).stages["verdict"])


def test_the_coders_of_vtreat_agree_from_a_seed(tmp_path):
    assert verdicts(curves(["skew", "size"]), seed=3) == {"same"}
    with pytest.raises(ConfigError, match="as seed="):
        write_for_r(curves("skew"), X, tmp_path)


def test_a_coder_that_r_drops_is_a_known_difference():
    need_r("vtreat")
    assert "column with gaps" in str(compare_with_r(curves("num"), X, seed=3))


def test_a_fitted_object_agrees():
    step = vtreat.NumericOutcomeTreatment(var_list=["num", "size"], outcome_name="y_num")
    assert verdicts(step.fit(X)) == {"same"}


@pytest.mark.parametrize("fills", [None, {"int": -1}])
def test_a_simple_plan_agrees(fills):
    columns = ["num", "int", "flag", "colour", "size"]
    plan = vtreat.design_missingness_treatment(X, varlist=columns, imputation_map=fills)
    assert verdicts(plan, dat_test=table("vt_mixed_new")) == {"same"}
