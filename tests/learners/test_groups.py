"""Standard errors of the GLM and the GAM when rows come in groups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyrtemis as rt
from pyrtemis import se, summary
from tests.learners.fitting import fit, planted
from tests.recorded import as_dataframe, each_case


def patients(rng, n_patients=30):
    """Visits of unequal number. The outcome is a patient's own level and noise: its mean is 0."""
    ids = np.arange(n_patients).repeat(rng.integers(2, 15, n_patients))
    age, level = rng.normal(size=(2, n_patients))[:, ids]
    y = level + rng.normal(size=len(ids))
    return pd.DataFrame({"id": ids, "treated": ids < 6, "age": age, "y": y})


@each_case("base_r/sandwich")
def test_errors_equal_those_of_rs_sandwich(case):
    x, expected = as_dataframe(case["table"]), case["expected"]
    mod = fit(x, rt.setup_GLM(), groups="id", weights="w")
    table = summary(mod)
    assert_allclose(table["Std. Error"], expected["std_error"], rtol=1e-6)
    assert_allclose(table["df"], np.broadcast_to(expected["df"], len(table)), rtol=1e-6)
    assert_allclose(table["Pr(>|t|)"], 2 * stats.t.sf(table["t value"].abs(), table["df"]))
    assert_allclose(se(mod, x.head()), expected["se_fit"], rtol=1e-6)


def test_intervals_cover_with_six_of_thirty_patients_treated():
    rng = np.random.default_rng(0)
    tables = [summary(fit(patients(rng), rt.setup_GLM(), groups="id")) for _ in range(300)]
    covered = np.mean([table["Pr(>|t|)"] > 0.05 for table in tables], axis=0)
    assert_allclose(covered, 0.95, atol=0.035)


@pytest.mark.parametrize("n_patients", [30, 120])
def test_an_offset_an_alias_and_weightless_groups_change_no_error(n_patients):
    x = patients(np.random.default_rng(1), n_patients)
    expected = summary(fit(x[x["id"] % 9 > 0], rt.setup_GLM(), groups="id"))
    x = x.assign(age=x["age"] + 1e6, again=x["treated"])[["id", "treated", "age", "again", "y"]]
    table = summary(fit(x, rt.setup_GLM(), groups="id", weights=1.0 * (x["id"] % 9 > 0)))
    assert_allclose(table[1:], expected[1:], rtol=1e-6)


@pytest.mark.parametrize("learner", [rt.setup_GLM(), rt.setup_GAM()], ids=["GLM", "GAM"])
@pytest.mark.parametrize("task", ["regression", "binary"])
def test_a_bootstrap_without_groups_has_rs_errors(learner, task):
    x = planted(task)[["ward", "flag", "y"]]
    folds = rt.setup_Custom(resamples=[np.arange(200), np.arange(200).repeat(4)])
    once, copied = fit(x, learner, outer_resampling_config=folds).models
    assert_allclose(se(copied, x), se(once, x) / 2, rtol=0.02)


def test_a_gams_bands_cover_with_groups():
    rng, new = np.random.default_rng(2), pd.DataFrame({"treated": False, "age": [-1.0, 0, 1]})
    models = [fit(patients(rng, 40), rt.setup_GAM(), groups="id") for _ in range(60)]
    assert np.mean([rt.predict(mod, new).abs() < 1.96 * se(mod, new) for mod in models]) > 0.9


def test_one_group_gives_no_errors():
    x = patients(np.random.default_rng(0)).assign(id=1)
    assert summary(fit(x, rt.setup_GLM(), groups="id"))["Std. Error"].isna().all()
