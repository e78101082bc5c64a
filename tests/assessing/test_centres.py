"""What a study of a few large centres, or of rare classes, is told."""

import numpy as np
import pandas as pd
import pytest

import pyrtemis as rt
from tests.assessing import sites


@pytest.mark.parametrize(("n_sites", "size"), [(5, 200), (15, 60)])
def test_centres_whose_risks_differ_leave_useful_intervals(monkeypatch, n_sites, size):
    metrics = ["balanced_accuracy", "oe_ratio", "calibration_intercept"]
    monkeypatch.setitem(sites.METRICS, "Two classes", metrics)
    coverage, excess = sites.simulate("Two classes", n_sites, size, 0.5, 150)
    assert coverage.min() > 0.92
    assert excess.max() < 1.5


def test_rare_classes_that_folds_lack_give_one_note_for_each_cause():
    y = np.repeat(["a", "b", "c", "d"], [60, 60, 7, 6])
    x = pd.DataFrame({"dose": np.random.default_rng(0).normal(size=133) + 3 * (y == "a"), "y": y})
    run = {"outer_resampling_config": rt.setup_KFold(seed=1), "verbosity": 0}
    mod = rt.train(x, hyperparameters=rt.setup_KNN(k=3), **run)
    messages = rt.review(mod).findings["message"]
    assert messages.str.startswith("Mean test").sum() == 2
    assert not messages.str.contains("mean NA").any()


def test_the_report_says_how_few_groups_its_intervals_rest_on(tmp_path):
    pytest.importorskip("matplotlib")
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["dose", "y"])
    x.insert(0, "site", np.repeat([1, 2, 3], [70, 20, 10]))
    run = {"outer_resampling_config": rt.setup_LOOCV(), "verbosity": 0}
    rt.report(
        rt.train(x, hyperparameters=rt.setup_GLM(), groups="site", **run), tmp_path / "a.html"
    )
    assert "3 groups, worth 1.9 of equal size" in (tmp_path / "a.html").read_text("utf-8")


def test_a_permutation_test_can_find_a_feature_of_whole_centres():
    def p_value(seed, effect):
        rng = np.random.default_rng(seed)
        centre = np.arange(24).repeat(rng.integers(5, 20, 24))
        x = pd.DataFrame({"centre": centre, "arm": centre % 2})
        x["y"] = effect * x["arm"] + rng.normal(size=24)[centre] + rng.normal(size=len(x))
        return rt.permutation_test(
            x,
            n_permutations=19,
            groups="centre",
            hyperparameters=rt.setup_GLM(),
            outer_resampling_config=rt.setup_KFold(n_resamples=3, seed=1),
            execution_config=rt.setup_SerialExecution(seed=seed),
            verbosity=0,
        ).p_value

    assert np.mean([p_value(seed, 2) <= 0.05 for seed in range(10)]) >= 0.8
    assert np.mean([p_value(seed, 0) <= 0.05 for seed in range(40)]) <= 0.125
