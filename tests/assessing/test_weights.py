"""Case weights reach every assessment, and each says so. The printed metrics stay R's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyrtemis as rt

RUN = {"hyperparameters": rt.setup_GLM(), "verbosity": 0}
RUN |= {"execution_config": rt.setup_SerialExecution(seed=1)}
FOLDS = rt.setup_KFold(n_resamples=4, seed=1)


def case_control(seed=0, n=4000):
    """All the cases, and a tenth of the others."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"a": rng.normal(size=n), "w": 1.0})
    x["y"] = x["a"] + rng.logistic(size=n) > 3
    x.loc[~x["y"], "w"] = 10
    return x[x["y"] | (rng.random(n) < 0.1)].reset_index(drop=True)


X, NEW = case_control(), case_control(1)


def brier(risks, x):
    return np.average((risks - x["y"]) ** 2, weights=x["w"])


def test_one_test_set_gets_the_same_weighted_score_from_every_verb():
    run = RUN | {"weights": "w", "dat_test": NEW}
    mod = rt.train(X, **run)
    risks = rt.predict(mod, NEW)
    table, review = rt.performance(mod, "brier_score"), rt.review(mod)
    test = rt.permutation_test(X, n_permutations=3, metric="brier_score", **run)
    versus = review.baseline.set_index("metric").loc["brier_score"]
    assert_allclose([table.iloc[0, 0], versus["model"], test.observed], brier(risks, NEW))
    assert_allclose(versus["baseline"], brier(np.average(X["y"], weights=X["w"]), NEW))
    assert versus["outcome"] == "better"
    assert all("weight" in str(each) for each in (table, review.description, test))

    plain = rt.performance(mod, "brier_score", weights=False)
    printed = mod.metrics_test.scores["brier_score"]
    assert_allclose([plain.iloc[0, 0], printed], np.mean((risks - NEW["y"]) ** 2))
    assert "weight" not in str(plain)


def test_the_baseline_of_leave_one_out_is_under_the_weights_too():
    # The weighted means of the other rows are 3, 2.6, 3 and 1.25.
    x = pd.DataFrame({"a": [0.0, 2, 1, 3], "w": [1, 1, 2, 2], "y": [0.0, 2, 1.5, 5]})
    mod = rt.train(x, weights="w", outer_resampling_config=rt.setup_LOOCV(), **RUN)
    baseline = rt.review(mod).baseline.set_index("metric").loc["mae", "baseline"]
    assert baseline == pytest.approx((3 + 0.6 + 2 * 1.5 + 2 * 3.75) / 6)


@pytest.mark.parametrize("outer", [FOLDS, rt.setup_LOOCV()], ids=["folds", "one_out"])
def test_resamples_get_the_same_weighted_score_from_every_verb(outer):
    x = X[:60].assign(w=np.resize([0, 1, 5, 2.5], 60) * X["w"][:60])
    run = RUN | {"weights": "w", "outer_resampling_config": outer}
    mod = rt.train(x, **run)
    each = mod.out_of_fold
    parts = each.groupby("resample", observed=True) if outer is FOLDS else [("all", each)]
    expected = np.mean([brier(own["prob_TRUE"], x.loc[own.index]) for _, own in parts])
    found = [
        rt.performance(mod, "brier_score").iloc[0, 0],
        rt.review(mod).performance.set_index("metric").loc["brier_score", "test"],
        rt.permutation_test(x, n_permutations=1, metric="brier_score", **run).observed,
    ]
    assert_allclose(found, expected)


def test_compare_prefers_the_model_that_is_right_for_the_population():
    run = RUN | {"outer_resampling_config": FOLDS}
    models = {
        "naive": rt.train(X.drop(columns="w"), **run),
        "right": rt.train(X, weights="w", **run),
    }
    result = rt.compare(models, "brier_score")
    assert result.ranking.index[0] == "right"
    assert result.table["p_value"].item() < 0.01
    assert "weighted cases" in str(result)
    assert rt.compare(models, "brier_score", weights=False).ranking.index[0] == "naive"

    models["other"] = rt.train(X.assign(w=X["w"] ** 0.5), weights="w", **run)
    with pytest.raises(rt.DataError, match="'right' and 'other' have different case weights"):
        rt.compare(models)
    assert rt.compare(models, "brier_score", weights=X["w"]).ranking.index[0] == "right"


def test_validate_scores_under_the_weights():
    table = rt.validate(X, 10, metrics=["brier_score", "oe_ratio"], weights="w", **RUN)
    risks = rt.predict(rt.train(X, weights="w", **RUN), X)
    # A weighted GLM's mean risk is the weighted share of events.
    assert_allclose(table["apparent"], [brier(risks, X), 1], rtol=1e-6)
    assert_allclose(table["corrected"], table["apparent"], rtol=0.1)
    assert table.columns.name == "weighted"


def test_class_weights_and_equal_weights_weigh_no_score():
    x, run = X.drop(columns="w"), RUN | {"outer_resampling_config": FOLDS}
    balanced = rt.train(x, **run | {"hyperparameters": rt.setup_GLM(ifw=True)})
    for mod in balanced, rt.train(x, weights=np.full(len(x), 2), **run):
        pd.testing.assert_frame_equal(rt.performance(mod), rt.performance(mod, weights=False))


def test_weights_that_follow_a_numeric_outcome_do_not_pass_for_signal():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "y"])
    weights = np.where(x["y"].abs() > 1, 1, 10)
    run = RUN | {"weights": weights, "outer_resampling_config": FOLDS}
    assert rt.permutation_test(x, n_permutations=39, metric="mse", **run).p_value > 0.05


def test_plots_of_risks_are_weighted_and_the_confusion_matrix_counts_cases():
    plt = pytest.importorskip("matplotlib.pyplot")
    mod = rt.train(X, weights="w", dat_test=NEW, **RUN)

    def words(ax):
        return " ".join(text.get_text() for text in ax.figure.findobj(plt.Text))

    shown = words(rt.plot_calibration(mod))
    assert f"Brier {brier(rt.predict(mod, NEW), NEW):.3f}" in shown
    assert "weighted predictions" in shown
    assert "weighted" not in words(rt.plot_true_pred(mod))
    plt.close("all")
