"""Differences in learners that agree with R only statistically are named all the same."""

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from pyrtemis.parity import compare_with_r
from pyrtemis.parity.models import model_job
from tests.learners.fitting import fit, planted
from tests.parity.live import need_r

ROWS = np.arange(60)
X = pd.DataFrame({"a": np.sin(ROWS), "ward": np.resize(list("abc"), 60), "icu": ROWS % 3 == 2})
X["y"] = X["a"] ** 2 + ROWS % 3 + np.cos(7 * ROWS) / 2


def known(x, learner, test=None):
    job = model_job(fit(x, learner, dat_test=test), x, test, None)
    return " ".join(each.text for each in job.known)


def test_a_gam_s_aliased_term():
    assert "aliased" in known(X, rt.setup_GAM())
    assert "aliased" not in known(X.drop(columns="icu"), rt.setup_GAM())


@pytest.mark.filterwarnings("ignore::pyrtemis.UnseenLevelWarning")
def test_lightgbm_s_new_gap():
    learner, gappy = rt.setup_LightGBM(force_nrounds=5), X.assign(a=X["a"].mask(ROWS < 5))
    assert "('a') is scored as its median" in known(X, learner, gappy)
    assert "median" not in known(gappy, learner, gappy) + known(X, learner, X)


@pytest.mark.filterwarnings("ignore:The SVM found no boundary")
def test_an_svm_with_no_boundary():
    x = planted("binary", 400).drop(columns="day")
    assert "prevalence" in known(x.assign(y=np.arange(400) % 20 == 0), rt.setup_LinearSVM())
    assert "prevalence" not in known(x, rt.setup_LinearSVM())


def test_the_report_names_it_though_no_stage_is_judged():
    need_r("rtemis", "mgcv")
    test = X.assign(icu=~X["icu"])  # Only rows that break the alias are predicted otherwise.
    report = compare_with_r(fit(X, rt.setup_GAM(), dat_test=test), X, dat_test=test)
    assert report.agrees
    assert "leaves out a constant or aliased term" in str(report)
