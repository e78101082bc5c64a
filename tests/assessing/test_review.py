import errno
import math
import os

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import pyrtemis as rt
from tests.printed import assert_numbers
from tests.public_data import public_file
from tests.recorded import case_by_id, each_case, floats, table
from tests.training.cases import trained

pytestmark = pytest.mark.filterwarnings("ignore::pyrtemis.PyrtemisWarning")
FOLDS = rt.setup_KFold(n_resamples=4, seed=1)


def fit(x, **arguments):
    arguments = {"hyperparameters": rt.setup_GLM(), **arguments}
    return rt.train(x, execution_config=rt.setup_SerialExecution(seed=1), verbosity=0, **arguments)


def found(mod, **arguments):
    return rt.review(mod, **arguments).findings.set_index("code")


def noise(n_rows, n_features, seed=0):
    x = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_features + 1)))
    return x.add_prefix("x").rename(columns={f"x{n_features}": "y"})


def flagged(hits, misses, rejections, false_alarms):
    """A table with this confusion matrix, under a model that follows its one feature."""
    sizes = [hits, misses, rejections, false_alarms]
    y = np.repeat(["Yes", "Yes", "No", "No"], sizes)
    return pd.DataFrame({"flag": np.repeat([1.0, 0, 0, 1], sizes), "y": y})


@each_case("base_r/review")
def test_intervals_and_tests_match_r(case):
    x, test = (table(case["data"] + suffix)[case["columns"]] for suffix in ("", "_test"))
    review = rt.review(fit(x, dat_test=test), case["confidence_level"])
    performance, baseline = (t.set_index("metric") for t in (review.performance, review.baseline))
    for metric, ends in case["expected"]["intervals"].items():
        assert_numbers(
            performance.loc[metric, ["lower", "upper"]].astype(float), floats(ends), 1e-6
        )
    for metric, values in case["expected"]["baseline"].items():
        assert baseline.loc[metric, list(values)].to_dict() == pytest.approx(values, rel=1e-6)


@each_case("rtemis/printed", lambda case: case["call"] == "describe")
def test_describe_prints_as_r(case, capsys):
    fitted = case_by_id("rtemis/train", case["train_case"])
    if "inner" in fitted["expected"]:  # No seed repeats R's search, so ours is led to its lambda.
        lambdas = rt.tune_over(fitted["expected"]["lambda"], 100)
        fitted = fitted | {"hyperparameters": {"lambda": lambdas}}
    text = rt.describe(trained(fitted))
    assert capsys.readouterr().out == case["expected"]["printed"] + "\n" == text + " \n"


def test_balanced_accuracy_interval_by_hand():
    review = rt.review(fit(flagged(20, 5, 30, 5), dat_test=flagged(6, 2, 15, 3)))
    margin = 1.959964 * math.sqrt(0.7 * 0.3 / 8 + 0.8 * 0.2 / 18) / 2
    middle = (6 / 8 + 15 / 18) / 2
    row = review.baseline.set_index("metric").loc["balanced_accuracy"]
    assert [row.model_lower, row.model_upper] == pytest.approx([middle - margin, middle + margin])
    assert (row.baseline, row.outcome) == (0.5, "better")
    assert review.class_counts.to_numpy().tolist() == [["No", 35, 18], ["Yes", 25, 8]]
    assert review.sample.cases_per_predictor == 25


def test_a_model_that_is_wrong_on_new_cases_is_worse_than_each_baseline():
    review = rt.review(fit(flagged(40, 5, 50, 5), dat_test=flagged(3, 30, 3, 40)))
    assert review.baseline["outcome"].tolist() == ["worse"] * 4
    warnings = set(review.findings.query("severity == 'warning'")["code"])
    assert warnings == {
        "GENERALIZATION_GAP",
        *(f"BASELINE_{name}" for name in ("ACCURACY", "BALANCED_ACCURACY", "AUC", "BRIER")),
    }


def test_a_model_that_agrees_with_the_majority_class():
    review = rt.review(fit(flagged(4, 2, 30, 20), dat_test=flagged(3, 2, 20, 10)))
    row = review.baseline.iloc[0]
    assert (row.metric, row.p_value, row.outcome) == ("accuracy", 1, "indistinguishable")
    findings = review.findings.set_index("code")["message"]
    assert findings["CLASS_NEVER_PREDICTED"] == "No test case was predicted as 'Yes'."
    assert "Test PPV and F1 are NA, because no case was predicted positive." in findings.tolist()


def test_constant_predictions_stand_in_for_a_class_never_predicted():
    review = rt.review(fit(flagged(20, 5, 30, 5), dat_test=flagged(0, 4, 9, 0)))
    assert "CONSTANT_PREDICTIONS" in review.findings["code"].tolist()
    assert "CLASS_NEVER_PREDICTED" not in review.findings["code"].tolist()
    assert math.isnan(review.performance.set_index("metric").loc["auc", "lower"])
    assert "BASELINE_AUC" not in review.findings["code"].tolist()


def test_a_test_set_of_one_class():
    findings = found(fit(flagged(20, 5, 30, 5), dat_test=flagged(0, 0, 9, 2)))["message"]
    assert findings["ABSENT_TEST_CLASSES"] == "The test set lacks 'Yes'."
    assert "TEST_PRECISION" not in findings
    assert "AUC are NA, because no case is positive" in findings["UNDEFINED_METRIC"]


def test_without_a_test_set():
    review = rt.review(fit(noise(50, 2)))
    assert review.findings["code"].tolist() == ["NO_TEST_SET"]
    assert review.baseline.empty
    assert review.performance["test"].isna().all()
    assert list(review.tables()) == ["Sample", "Performance", "Findings", "Limitations"]
    assert len(review.limitations) == 3


def test_the_chapters_missing_ppv_is_explained(monkeypatch):
    folder = public_file("heart_failure_clinical_records_dataset.csv").parent
    monkeypatch.setenv("PYRTEMIS_DATA", str(folder))
    mod = fit(rt.read_heart_failure(), outer_resampling_config=rt.setup_KFold(seed=2026))
    silent = [name for name, labels in mod.predicted_test.items() if "Yes" not in set(labels)]
    # The chapter's confusion matrix has 9 true and 9 false positives, of 54 deaths.
    assert found(mod).loc["UNDEFINED_METRIC", "message"] == (
        f"Mean test PPV and F1 are NA, because no case was predicted positive in "
        f"{', '.join(silent)}. Pooled over all resamples, PPV is 0.500 and F1 is 0.250."
    )


@pytest.mark.parametrize("seed", range(12))
def test_every_metric_that_is_na_is_explained(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation([0] * 18 + [1] * 3 + [2] * 3 * (seed % 3 > 0))
    x = noise(len(y), 2, seed).assign(y=y * 1.5 if seed % 3 == 2 else y.astype(str))
    outer = rt.setup_LOOCV() if seed > 8 else rt.setup_KFold(n_resamples=6, seed=seed)
    review = rt.review(fit(x, hyperparameters=rt.setup_KNN(k=5), outer_resampling_config=outer))
    messages = review.findings.query("code == 'UNDEFINED_METRIC'")["message"].str.lower()
    for sample in "training", "test":
        subjects = " ".join(m.split(" na,")[0] for m in messages if sample in m.split()[:2])
        for metric, value in zip(
            review.performance["metric"], review.performance[sample], strict=True
        ):
            name = {"rsq": "r²", "accuracy": "no such"}.get(metric, metric.replace("_", " "))
            assert math.isnan(value) == (name in subjects), (sample, metric)


def test_resamples_get_spreads_wins_and_pooled_values_but_no_tests():
    x = table("rt_reg")
    mod = fit(x, outer_resampling_config=FOLDS)
    review = rt.review(mod)
    guessed = [((m.y_test - m.y_training.mean()) ** 2).mean() for m in mod.models]
    errors = [((m.y_test - m.predicted_test) ** 2) for m in mod.models]
    mse = review.baseline.iloc[0]
    assert mse.baseline == pytest.approx(np.mean(guessed))
    assert mse.resamples_better == sum(e.mean() < g for e, g in zip(errors, guessed, strict=True))
    assert review.performance["pooled"][1] == pytest.approx(pd.concat(errors).mean())
    assert review.performance["test_sd"][1] == pytest.approx(
        np.std([e.mean() for e in errors], ddof=1)
    )
    assert review.baseline[["model_lower", "p_value", "outcome"]].isna().all(axis=None)
    assert "FOLD_VARIATION" in review.findings["code"].tolist()


def rare_events(n_rows=600):
    x = noise(n_rows, 2)
    return x.assign(y=np.where(x["x0"] + x["y"] > 2.2, "Yes", "No"))


def test_resamples_that_are_behind_their_baseline_get_a_warning():
    run = {"outer_resampling_config": FOLDS}
    behind = found(fit(rare_events(), hyperparameters=rt.setup_GLM(ifw=True), **run))
    assert behind.loc["BASELINE_BRIER", "severity"] == "warning"
    assert behind.loc["BASELINE_BRIER", "message"].endswith("ahead in 0 of 4 resamples.")
    assert "BASELINE_AUC" not in behind.index
    assert "BASELINE_BRIER" not in found(fit(rare_events(), **run)).index
    for outer in FOLDS, rt.setup_LOOCV():
        assert "BASELINE_MSE" in found(fit(noise(40, 15), outer_resampling_config=outer)).index


@pytest.mark.parametrize("outer", [None, FOLDS])
def test_a_class_weighted_model_is_said_to_give_no_risks(outer):
    def message(x, **arguments):
        mod = fit(x, outer_resampling_config=outer, **arguments)
        return found(mod)["message"].get("CLASS_WEIGHTED", "")

    x, weighted = rare_events(), rt.setup_GLM(ifw=True)
    assert "ifw=True, so its probabilities are no risks" in message(x, hyperparameters=weighted)
    rules = rt.setup_LightRuleFit(nrounds=3, lambda_glmnet=0.01, ifw_glmnet=True)
    assert "with ifw_glmnet=True, so" in message(x, hyperparameters=rules)
    assert "case weights" in message(x, weights=np.where(x["y"] == "Yes", 10, 1))
    estimator = make_pipeline(LogisticRegression(class_weight="balanced"))
    assert "class_weight" in message(x, hyperparameters=rt.setup_Sklearn(estimator))
    assert not message(x, hyperparameters=rt.setup_Sklearn(LogisticRegression()))
    assert not message(x, weights=np.resize([0, 1, 2], len(x)))
    assert not message(x)
    assert not message(noise(40, 2), hyperparameters=weighted)


def test_bootstraps_count_distinct_cases_and_are_not_pooled():
    mod = fit(noise(60, 2), outer_resampling_config=rt.setup_Bootstrap(seed=1))
    review = rt.review(mod)
    assert review.sample.n_training == min(len(set(rows)) for rows in mod.outer_resampler.resamples)
    assert review.sample.n_test == len(mod.out_of_fold)
    assert review.sample.n_test_cases == mod.out_of_fold.index.nunique()
    assert review.performance["pooled"].isna().all()


def test_leave_one_out_is_judged_on_its_pooled_predictions():
    review = rt.review(fit(flagged(12, 3, 12, 3), outer_resampling_config=rt.setup_LOOCV()))
    assert review.findings["code"].tolist() == ["FOLD_VARIATION"]
    assert review.baseline["model"][:2].tolist() == pytest.approx([0.8, 0.8])


@pytest.mark.parametrize(
    ("n_features", "learner", "least", "expected"),
    [
        (50, rt.setup_GLM(), None, {"DIM_P_GT_N": "warning", "PRESELECTION_RISK": "note"}),
        (50, rt.setup_LinearSVM(), None, {"DIM_P_GT_N": "note", "PRESELECTION_RISK": "note"}),
        (5, rt.setup_GLM(), None, {"FEW_CASES_PER_PREDICTOR": "note", "PRESELECTION_RISK": "note"}),
        (5, rt.setup_GLM(), 8, {}),
    ],
)
def test_findings_on_size(n_features, learner, least, expected):
    findings = found(
        fit(noise(40, n_features), hyperparameters=learner), min_cases_per_predictor=least
    )
    assert findings["severity"].drop("NO_TEST_SET").to_dict() == expected


@pytest.mark.parametrize("learner", [rt.setup_GLM(), rt.setup_GLMNET(lambda_=0.1), rt.setup_GAM()])
def test_a_linear_models_factor_counts_as_its_coefficients(learner):
    """One number and 8 levels take 1 + 7 slopes, for which 40 rows are 5 each."""
    x = noise(40, 2).assign(x1=list("abcdefgh") * 5)
    message = found(fit(x, hyperparameters=learner))["message"]["FEW_CASES_PER_PREDICTOR"]
    assert "8 columns (2 before factors are coded), with 5 training cases for each" in message
    assert "FEW_CASES_PER_PREDICTOR" not in found(fit(x, hyperparameters=rt.setup_CART())).index


def test_columns_are_counted_after_the_steps():
    sample = rt.review(fit(noise(40, 50), decomposition_config=rt.setup_PCA(k=2))).sample
    assert (sample.n_predictors, sample.n_learner_columns, sample.n_components) == (50, 2, 2)
    assert (sample.decomposition, sample.cases_per_predictor) == ("PCA", 20)


@pytest.mark.parametrize(
    ("n_signals", "grid", "selected", "n_at_edge"),
    [(6, (2, 3, 4), 4, 4), (6, (2, 4), 4, 0), (1, (1, 25, 30), 1, 0)],
)
def test_an_edge_needs_three_values_and_room_beyond(n_signals, grid, selected, n_at_edge):
    x = noise(200, 40)
    x["y"] += x.iloc[:, :n_signals].sum(axis=1)
    selection = rt.setup_FeatureSelection(k=rt.tune_over(grid))
    review = rt.review(fit(x, selection_config=selection, outer_resampling_config=FOLDS))
    [row] = review.tuning.to_numpy().tolist()
    assert row == ["selection_k", min(grid), max(grid), len(grid), selected, n_at_edge]
    assert ("TUNING_GRID_EDGE" in review.findings["code"].tolist()) == bool(n_at_edge)


@pytest.mark.parametrize("n_unscored", [3, 19, 20])
def test_unscored_cases_are_reported(n_unscored):
    test = noise(20, 2, seed=1)
    test.iloc[:n_unscored, 0] = np.nan
    review = rt.review(fit(noise(50, 2), dat_test=test))
    assert f"{n_unscored} of 20 test predictions are missing" in str(review)


@pytest.mark.parametrize(
    "name", ["glm_reg", "glm_bin", "glm_bin_stratboot", "glmnet_multinomial_lasso"]
)
def test_the_printed_form_fits_the_console(name):
    review = rt.review(trained(case_by_id("rtemis/train", name)))
    assert max(map(len, repr(review).splitlines())) <= 100
    assert [line for line in str(review).splitlines() if line.isalpha()] == list(review.tables())


def test_users_text_stays_text_in_markdown(tmp_path):
    odd = "<b>a</b> | *b* _c_ `d` [e](f) ~~g~~ &amp; \\"
    x = flagged(4, 2, 30, 20).replace({"y": {"Yes": odd}})
    review = rt.review(fit(x, dat_test=x, question=f"{odd}\n\n# more"))
    review.write_text(tmp_path / "review.md")
    text = (tmp_path / "review.md").read_text(encoding="utf-8")
    escaped = r"\<b\>a\</b\> \| \*b\* \_c\_ \`d\` \[e\](f) \~\~g\~\~ \&amp; \\"
    assert f"\nQuestion: {escaped} \\# more\n" in text
    assert f"\n| {escaped} |" in text
    assert "<b>" not in text


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path, review = tmp_path / "review.md", rt.review(fit(noise(30, 1)))
    path.write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(rt.FileError, match="No space left"):
            review.write_text(path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"review.md": "old"}
    review.write_text(path)
    assert path.read_text(encoding="utf-8").startswith("# Review of a regression model")


def test_bad_arguments_are_refused(tmp_path):
    mod = fit(noise(30, 1))
    with pytest.raises(rt.ConfigTypeError, match=r"review\(\) takes a model from train"):
        rt.review(noise(30, 1))
    with pytest.raises(rt.ConfigError, match="confidence_level must be a number"):
        rt.review(mod, 95)
    with pytest.raises(rt.FileError, match="there is no folder"):
        rt.review(mod).write_text(tmp_path / "absent" / "review.md")
